//! `/approve` and `/deny`.

use anyhow::{Context, Result};
use baton_api::commands::Command;

use super::{Caller, CommandResult, grants, usage};
use crate::domain::Grant;
use crate::misuse::misuse;
use crate::store::{Db, Decision, OpenApproval};
use crate::words;

#[derive(Clone, Copy, Default, PartialEq)]
enum Lifetime {
    #[default]
    Once,
    Session,
    Always,
}

/// How far a yes goes.
#[derive(Default)]
struct Reach {
    lifetime: Lifetime,
    prefix: Vec<String>,
}

pub fn approve(db: &Db, caller: &Caller, argument: &str) -> Result<CommandResult> {
    let (mut number, mut reach) = (None, Reach::default());
    for word in argument.split_whitespace() {
        match (word.to_lowercase().as_str(), word.parse()) {
            _ if !reach.prefix.is_empty() => reach.prefix.push(word.into()),
            ("once", _) => {}
            ("session", _) => reach.lifetime = Lifetime::Session,
            ("always", _) => reach.lifetime = Lifetime::Always,
            (_, Ok(id)) => number = Some(id),
            _ if reach.lifetime == Lifetime::Once => return Err(usage(Command::Approve)),
            _ => reach.prefix.push(word.into()),
        }
    }
    decide(db, caller, number, Decision::Allowed, reach)
}

pub fn deny(db: &Db, caller: &Caller, argument: &str) -> Result<CommandResult> {
    let (first, rest) = words::first_word(argument);
    // A reason may start with a number too.
    let open = db.open_approvals()?;
    let number =
        first.parse().ok().filter(|id| rest.is_empty() || open.iter().any(|open| open.approval.id == *id));
    let reason = if number.is_some() { rest } else { argument };
    decide(
        db,
        caller,
        number,
        Decision::Denied { reason: (!reason.is_empty()).then(|| reason.into()) },
        Reach::default(),
    )
}

fn decide(
    db: &Db,
    caller: &Caller,
    number: Option<i64>,
    decision: Decision,
    reach: Reach,
) -> Result<CommandResult> {
    let mut candidates = db.open_approvals()?;
    let any_here = candidates.iter().any(|open| open.session == caller.session);
    match number {
        Some(number) => candidates.retain(|open| open.approval.id == number),
        None if any_here || !caller.in_private() => candidates.retain(|open| open.session == caller.session),
        None => {}
    }
    let open = match &candidates[..] {
        [] => {
            return Err(misuse!(
                "Nothing is waiting for that answer. It may have been given already, or have expired."
            ));
        }
        [open] => open,
        [first, ..] => {
            let text = format!(
                "{} questions are waiting, so nothing was decided. The oldest:\n\n{}",
                candidates.len(),
                first.approval.text
            );
            return Ok(CommandResult {
                asks: Some(first.approval.id),
                unlogged: true,
                buttons: first.approval.buttons(),
                ..text.into()
            });
        }
    };
    let verdict = match &decision {
        Decision::Allowed => allow(db, caller, open, reach)?,
        Decision::Denied { reason: None } => "Denied.".into(),
        Decision::Denied { reason: Some(_) } => "Denied, and the model is told why.".into(),
    };
    db.decide(open.approval.id, &decision)?;
    // A bare answer from another session shows what it has just decided.
    let unseen = number.is_none() && open.session != caller.session;
    let text = if unseen { format!("{}\n\n{verdict}", open.approval.text) } else { verdict };
    Ok(CommandResult { unlogged: open.session != caller.session, ..text.into() })
}

/// Stores any standing approval, and says what is now allowed.
fn allow(db: &Db, caller: &Caller, open: &OpenApproval, Reach { lifetime, prefix }: Reach) -> Result<String> {
    let (session, verdict) = match lifetime {
        Lifetime::Once if !open.terms.lasts => return Ok("Allowed once.".into()),
        _ if open.terms.once => return Ok("Allowed once. Each change of this kind is asked about.".into()),
        Lifetime::Once | Lifetime::Session => (Some(open.session.clone()), "Allowed for this session"),
        Lifetime::Always => (None, "Allowed for good, in every session and scheduled job"),
    };
    let subject = match &open.terms.command {
        _ if prefix.is_empty() => open.grants.clone(),
        Some(command) if command.words.starts_with(&prefix) => command.place.clone(),
        Some(_) => {
            let prefix = words::code(&prefix.join(" "));
            return Err(misuse!("The waiting command does not start with {prefix}, so nothing was decided."));
        }
        None => {
            return Err(misuse!(
                "A prefix covers only one plain command, with nothing chained, substituted or redirected. \
                 This is not one, so nothing was decided. Answer without a prefix."
            ));
        }
    };
    let person = db.turn(open.turn)?.context("The turn that asked has ended.")?.request.person;
    let grant = Grant { person, session, subject, prefix, terms: Some(open.terms.clone()) };
    let undo = format!("`/approvals revoke {}` takes it back.", db.grant(&grant)?);
    // A group is not told what another session does.
    if !caller.in_private() && open.session != caller.session {
        return Ok(format!("{verdict}. {undo}"));
    }
    Ok(format!("{verdict}. That covers {}. {undo}", grants::describe(&grant)))
}
