//! `/stop`, which ends everything, and Ctrl-C, which ends the turn.

use anyhow::Result;
use baton_api::commands::{self as table, Command};

use super::{Caller, CommandResult, FollowUp};
use crate::domain::{GoalStatus, Person, SessionId, TurnId, Work};
use crate::goal;
use crate::misuse::misuse;
use crate::store::{Db, StopKind, Store, Turn, Wake};
use crate::workspace::process;

pub fn is_stop(text: &str) -> bool {
    table::command_in(text) == Some(Command::Stop)
}

/// Waiting messages stay: they are answered next.
pub fn stop(db: &Db, caller: &Caller) -> Result<CommandResult> {
    let (is_owner, mut done) = (caller.person.is_owner(), Vec::new());
    if let Some(turn) = target(db, caller, None)? {
        db.stop(&turn, StopKind::Stop)?;
        done.push("Stopping.");
    }
    if pause_goal(db, caller, "stopped with /stop")? {
        done.push("The goal is paused; `/goal resume` continues.");
    }
    db.cut_messages(caller.source.chat(), &caller.session, (!is_owner).then_some(&caller.person))?;
    if done.is_empty() {
        done.push("No turn is running. Any background processes are stopped.");
    }
    let follow_up = Some(FollowUp::StopProcesses(caller.session.clone(), caller.person.clone()));
    Ok(CommandResult { follow_up, ..done.join(" ").into() })
}

/// Ends `turn`, or else the running one. A goal is paused, or its next iteration would start at once.
pub fn interrupt(db: &Db, caller: &Caller, turn: Option<TurnId>) -> Result<()> {
    let Some(target) = target(db, caller, turn)? else { return Ok(()) };
    db.stop(&target, StopKind::Interrupt)?;
    if turn.is_none() || target.request.work == Work::Goal {
        pause_goal(db, caller, "interrupted")?;
    }
    Ok(())
}

/// For when the database takes no writes. A runaway command may be what filled the disk.
pub async fn stop_without_writing(
    store: &Store,
    caller: &Caller,
    kind: StopKind,
    turn: Option<TurnId>,
) -> Result<()> {
    if let Some(turn) = store.read(|db| target(db, caller, turn))? {
        store.announce(Wake::Stop(turn.session, turn.id, kind));
    }
    if kind == StopKind::Stop {
        stop_processes(store, &caller.session, &caller.person).await;
    }
    Ok(())
}

pub async fn stop_processes(store: &Store, session: &SessionId, person: &Person) {
    if let Err(error) = process::stop_session_processes(store, session, person).await {
        tracing::error!(%session, "cannot stop background processes, or record that they ended: {error:#}");
    }
}

fn target(db: &Db, caller: &Caller, turn: Option<TurnId>) -> Result<Option<Turn>> {
    let target = turn.map_or_else(|| db.front(&caller.session), |turn| db.turn(turn))?;
    let target = target.filter(|turn| turn.session == caller.session);
    match target.as_ref().map(|turn| &turn.request.person) {
        Some(person) if *person == caller.person || caller.person.is_owner() => Ok(target),
        Some(person) if person.is_owner() => {
            Err(misuse!("This turn is the owner's, and only they can stop it."))
        }
        Some(person) if caller.config.has_host_tools(person) => {
            Err(misuse!("This turn is an operator's, and only they or the owner can stop it."))
        }
        _ => Ok(target),
    }
}

fn pause_goal(db: &Db, caller: &Caller, why: &str) -> Result<bool> {
    match db.goal(&caller.session)? {
        Some(goal)
            if (goal.status == GoalStatus::Active || goal::is_waiting(&goal))
                && super::goals::may_change(caller, &goal) =>
        {
            goal::pause(db, &caller.session, goal, why).map(|()| true)
        }
        _ => Ok(false),
    }
}
