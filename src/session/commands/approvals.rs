//! `/approve` and `/deny`.

use anyhow::Result;
use baton_api::commands::Command;

use super::{Answer, Caller, usage};
use crate::misuse::misuse;
use crate::session::approvals::buttons;
use crate::store::Db;

pub fn answer(db: &Db, caller: &Caller, argument: &str, allowed: bool) -> Result<Answer> {
    let (mut number, mut for_session) = (None, false);
    for word in argument.to_lowercase().split_whitespace() {
        match word {
            "once" => {}
            "session" => for_session = allowed,
            _ => {
                number = Some(
                    word.parse::<i64>()
                        .map_err(|_| usage(if allowed { Command::Approve } else { Command::Deny }))?,
                )
            }
        }
    }
    let mut open = db.open_questions()?;
    let any_here = open.iter().any(|question| question.session == caller.session);
    match number {
        Some(number) => open.retain(|question| question.id == number),
        None if any_here || !caller.in_private() => {
            open.retain(|question| question.session == caller.session)
        }
        None => {}
    }
    let question = match &open[..] {
        [] => {
            return Err(misuse!(
                "Nothing is waiting for that answer. It may have been given already, or have expired."
            ));
        }
        [question] => question,
        [first, ..] => {
            let text = format!(
                "{} questions are waiting, so nothing was decided. The oldest:\n\n{}",
                open.len(),
                first.text
            );
            return Ok(Answer { buttons: buttons(first.id), ..text.into() });
        }
    };
    db.answer(question.id, &question.session, allowed)?;
    if for_session {
        db.grant(&question.session, &question.grants)?;
    }
    let verdict = if for_session {
        "Allowed for this session."
    } else if allowed {
        "Allowed once."
    } else {
        "Denied."
    };
    // A bare answer from another session shows what it has just decided.
    let unseen = number.is_none() && question.session != caller.session;
    Ok(if unseen { format!("{}\n\n{verdict}", question.text) } else { verdict.into() }.into())
}
