//! Moving a group off a session, and making a session private again.

use anyhow::Result;
use baton_api::Event;

use super::{Caller, CommandResult};
use crate::domain::{Body, GoalStatus, Person};
use crate::misuse::misuse;
use crate::session::lookup;
use crate::store::{Db, OutboundMessage, Process, Session, StopKind};
use crate::{goal, words};

const LEFT_THE_GROUP: &str = "The session that was here is private now. The next message starts a new one.";

/// `/stop`, `/approve` and a bare yes go to the session that a chat is on. So while the owner or an
/// operator has work in a session, only the owner moves a group off it.
pub fn check_may_leave(db: &Db, caller: &Caller, session: &Session) -> Result<()> {
    if caller.person.is_owner() {
        return Ok(());
    }
    let has_host_tools = |person: &Person| caller.config.has_host_tools(person);
    let has_turn = db
        .queue(&session.id)?
        .iter()
        .any(|turn| has_host_tools(&turn.request.person) && !turn.request.work.is_chore());
    let is_running = |process: &Process| process.status.is_none();
    let work = if has_turn || db.has_current_hold(&session.id, &Person::owner())? {
        "a turn or a goal under way"
    } else if db.processes_of(&session.id, &Person::owner())?.iter().any(is_running) {
        "a background process running"
    } else {
        return Ok(());
    };
    Err(misuse!(
        "The owner or an operator has {work} in this session. Until that ends, only the owner can move the group to another."
    ))
}

pub fn unshare(db: &Db, caller: &Caller, name: &str) -> Result<CommandResult> {
    let session = match name {
        "" => db.session(&caller.session)?,
        name => lookup::find(db, &caller.person, caller.source.group(), name)?,
    };
    check_may_unshare(caller, &session)?;
    if !session.shared {
        return Ok(CommandResult { unlogged: true, .."No group can read that session.".into() });
    }
    check_may_leave(db, caller, &session)?;
    let mut groups: Vec<_> = db.chats_on(&session.id)?.into_iter().map(|(chat, _)| chat).collect();
    groups.retain(|chat| !chat.direct);
    let stopped = stop_groups_work(db, &session)?;
    db.unshare(&session.id)?;
    let (here, others): (Vec<_>, Vec<_>) = groups.iter().partition(|chat| caller.source.chat() == Some(chat));
    others.iter().try_for_each(|chat| db.post(chat, &OutboundMessage::markdown(LEFT_THE_GROUP)))?;

    let mut text = format!(
        "**{}** is private now: no group can read or search it. Messages already sent to a group stay there.",
        words::escape(session.label())
    );
    if stopped {
        text += " What was asked in a group is stopped.";
    }
    if !here.is_empty() {
        text += " The next message here starts a new session.";
    }
    let forks: Vec<_> = db.shared_forks_of(&session.id)?.iter().map(|id| words::code(&id.0)).collect();
    if !forks.is_empty() {
        text += &format!("\n\nThese forks keep their copy, and are still shared: {}.", forks.join(", "));
    }
    let is_elsewhere = session.id != caller.session;
    if is_elsewhere {
        announce(db, caller, &session, "This session is private again.")?;
    }
    Ok(CommandResult { unlogged: is_elsewhere, ..text.into() })
}

fn check_may_unshare(caller: &Caller, session: &Session) -> Result<()> {
    match (session.owner.is_group(), caller.person.is_owner()) {
        _ if session.owner == caller.person => Ok(()),
        (true, true) => {
            Err(misuse!("That session is the group's own. Make it yours with `/title NAME` there first."))
        }
        (true, false) => Err(misuse!("That session is the group's own, so it stays with the group.")),
        (false, _) => Err(misuse!("Only the person who brought that session here can make it private.")),
    }
}

/// Its replies would go to a group. Says whether there was any.
fn stop_groups_work(db: &Db, session: &Session) -> Result<bool> {
    let mut turns = db.queue(&session.id)?;
    turns.retain(|turn| turn.request.source.group().is_some());
    turns.iter().try_for_each(|turn| db.stop(turn, StopKind::Interrupt))?;
    if let Some(goal) = db.goal(&session.id)?
        && goal.status == GoalStatus::Active
        && goal.source.group().is_some()
    {
        goal::pause(db, &session.id, goal, "the session left its group")?;
    }
    Ok(!turns.is_empty())
}

/// Tells the terminals on a session of a change that was made from another.
pub fn announce(db: &Db, caller: &Caller, session: &Session, text: &str) -> Result<()> {
    let event = Event::CommandResult { text: text.into(), input: None };
    db.append(&session.id, &caller.source.label(), Body::shown(event))
}
