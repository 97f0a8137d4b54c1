//! `/approve` and `/deny`.

use anyhow::Result;
use baton_api::commands::Command;

use super::{Caller, CommandResult, usage};
use crate::misuse::misuse;
use crate::store::{Db, Decision};
use crate::words;

pub fn approve(db: &Db, caller: &Caller, argument: &str) -> Result<CommandResult> {
    let (mut number, mut for_session) = (None, false);
    for word in argument.to_lowercase().split_whitespace() {
        match word {
            "once" => {}
            "session" => for_session = true,
            _ => number = Some(word.parse().map_err(|_| usage(Command::Approve))?),
        }
    }
    decide(db, caller, number, Decision::Allowed, for_session)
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
        false,
    )
}

fn decide(
    db: &Db,
    caller: &Caller,
    number: Option<i64>,
    decision: Decision,
    for_session: bool,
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
    db.decide(open.approval.id, &decision)?;
    let verdict = match decision {
        Decision::Allowed if for_session => {
            db.grant(&open.session, &open.grants).map(|()| "Allowed for this session.")?
        }
        Decision::Allowed => "Allowed once.",
        Decision::Denied { reason: None } => "Denied.",
        Decision::Denied { reason: Some(_) } => "Denied, and the model is told why.",
    };
    // A bare answer from another session shows what it has just decided.
    let unseen = number.is_none() && open.session != caller.session;
    let text = if unseen { format!("{}\n\n{verdict}", open.approval.text) } else { verdict.into() };
    Ok(CommandResult { unlogged: open.session != caller.session, ..text.into() })
}
