//! `/usage` and `/budget`, and continuing the work that a cap held back.

use std::ops::ControlFlow;

use anyhow::Result;
use baton_api::Button;
use baton_api::commands::Command;

use super::{Caller, CommandResult, usage};
use crate::budget::{self, describe_raise};
use crate::domain::{Body, Person, Request, SessionId, Time, UserMessage, Work};
use crate::misuse::misuse;
use crate::store::{Db, Hold, Raise};
use crate::{goal, words};

/// In a group, even the owner sees only their own.
pub fn spending(db: &Db, caller: &Caller) -> Result<CommandResult> {
    let sees_all = caller.person.is_owner() && caller.in_private();
    let person = (!sees_all).then_some(&caller.person);
    Ok(budget::usage_report(db, Some(("This session", &caller.session)), person)?.into())
}

pub fn budget(db: &Db, caller: &Caller, argument: &str) -> Result<CommandResult> {
    let open = db.open_raise(&caller.session)?;
    let (word, id) = words::first_word(argument);
    let raise = match (word.as_str(), id.parse()) {
        ("", _) => {
            let button = |raise: Raise| {
                Button::new(format!("Allow {}", describe_raise(&raise)), format!("/budget more {}", raise.id))
            };
            let buttons = open.filter(is_current).map(button).into_iter().collect();
            let text = match caller.in_private() {
                true => budget::caps_report(db, &caller.config.budget)?,
                false => {
                    "Send /budget in a direct chat or the terminal to see what everyone has spent.".into()
                }
            };
            return Ok(CommandResult { buttons, ..text.into() });
        }
        ("more", _) if id.is_empty() => open,
        ("more", Ok(id)) => db.raise(id)?,
        _ => return Err(usage(Command::Budget)),
    };
    match raise {
        Some(raise) if raise.granted => Ok("That has been allowed already.".into()),
        Some(raise) => grant(db, caller, &raise),
        None => Err(misuse!(
            "No such refusal is open. /budget shows the caps, and `[budget]` in bot.toml sets them."
        )),
    }
}

/// `/retry` for a message that a cap refused before it reached the history, such as a voice note.
pub fn retry_held(db: &Db, caller: &Caller) -> Result<Option<CommandResult>> {
    let mut started = None;
    for request in db.take_held_messages(&caller.session, &caller.person)? {
        // Its attachments can be fetched only from the platform that it came from.
        let is_from_here = request.source.chat() == caller.source.chat();
        let request = if is_from_here { caller.request(request.work) } else { request };
        started = Some(db.enqueue(&caller.session, &request)?);
    }
    Ok(started.map(|_| CommandResult { started, .."Continuing what a cap held back.".into() }))
}

fn is_current(raise: &Raise) -> bool {
    Time::now().local_day().starts_with(&raise.cap.period)
}

fn grant(db: &Db, caller: &Caller, raise: &Raise) -> Result<CommandResult> {
    let mut resumed = Vec::new();
    for hold in db.grant_raise(raise.id)? {
        resumed.extend(work_for(db, &hold)?.map(|work| (hold, work)));
    }
    // `/retry` takes up the latest message, so it must run before another is added.
    resumed.sort_by_key(|(hold, work)| !(hold.logged && matches!(work, Work::Command { .. })));
    let (count, mut started) = (resumed.len() as u64, None);
    for (Hold { session, request, .. }, work) in resumed {
        // Attachments can be fetched only from the platform that they came from.
        let needs_its_chat = matches!(&work, Work::Message { attachments, .. } if !attachments.is_empty());
        let is_callers = session == caller.session && request.person == caller.person && !needs_its_chat;
        let source = if is_callers { caller.source.clone() } else { request.source };
        let turn = db.enqueue(&session, &Request { person: request.person, source, work })?;
        started = started.or(is_callers.then_some(turn));
    }
    let whom = raise
        .cap
        .person
        .as_ref()
        .map(|person| format!(" for {}", words::code(&person.0)))
        .unwrap_or_default();
    let mut text = match is_current(raise) {
        true => format!("Allowed {}{whom}.", describe_raise(raise)),
        false => "That cap has started afresh since, so it needs no raise.".into(),
    };
    if count > 0 {
        text += &format!(" Continuing {}.", words::count(count, "turn"));
    }
    Ok(CommandResult { started, ..text.into() })
}

/// `None` if the work has been taken up or taken back meanwhile.
fn work_for(db: &Db, Hold { session, request, logged }: &Hold) -> Result<Option<Work>> {
    if request.work == Work::Goal {
        return Ok(goal::resume_after_cap(db, session, &request.person)?.then_some(Work::Goal));
    }
    if !logged {
        return Ok(Some(request.work.clone()));
    }
    let queue = db.queue(session)?;
    let mut messages =
        queue.iter().filter(|turn| matches!(turn.request.work, Work::Message { .. } | Work::Goal));
    if messages.clone().any(|turn| turn.request.person == request.person) {
        return Ok(None);
    }
    Ok(match turns_since_hold(db, session, &request.person)? {
        None => None,
        Some(0) if messages.next().is_none() => Some(Work::Command { line: "/retry".into() }),
        Some(_) => Some(Work::text("Continue with my last message, which a spending cap held back.")),
    })
}

/// How many turns have followed this person's latest, if a cap held that one back.
fn turns_since_hold(db: &Db, session: &SessionId, person: &Person) -> Result<Option<u32>> {
    let (mut turns, mut held, mut found) = (0, false, None);
    db.walk_back(session, |entry| {
        match entry.body {
            Body::Unfinished { held: true, .. } => held = true,
            Body::User(UserMessage { person: sender, steers: false, .. }) if sender == *person => {
                found = held.then_some(turns);
                return ControlFlow::Break(());
            }
            Body::User(UserMessage { steers: false, .. }) => (turns, held) = (turns + 1, false),
            Body::Reset => return ControlFlow::Break(()),
            _ => {}
        }
        ControlFlow::Continue(())
    })?;
    Ok(found)
}
