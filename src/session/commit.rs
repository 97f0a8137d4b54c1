//! The transactions that begin and end a turn.

use anyhow::Result;
use baton_api::{Event, TurnOutcome};

use super::TurnOutput;
use super::access;
use crate::agent;
use crate::config::Config;
use crate::domain::{Body, Request, Seq, UserMessage, Work};
use crate::log::envelope_of;
use crate::store::{Db, Turn};

/// Takes the front row. A plain message enters the log in the same transaction.
///
/// The turn comes back as it was found: `logged` tells one that is resumed from one that is fresh.
pub fn claim(db: &Db, config: &Config, front: &Turn) -> Result<Option<Turn>> {
    let Some(turn) = db.claim(front)? else { return Ok(None) };
    let request = &turn.request;
    let is_report = request.work == Work::ProcessEnded && !front.has_begun();
    if is_report && db.unreported_processes(&turn.session, &request.person)?.is_empty() {
        // The model has seen the end meanwhile.
        return db.finish(&turn).map(|()| None);
    }
    if front.has_begun() {
        if !db.watchers(&turn.session)?.is_empty() {
            db.add_passing_event(&turn.session, turn.id, &Event::Discard)?;
        }
    } else {
        db.append_to(&turn, Body::shown(Event::TurnStarted))?;
        if let Work::Command { line } = &request.work {
            db.append_to(&turn, Body::shown(request.as_event(line.trim_end())))?;
        }
    }
    if turn.logged {
        // Another machine may still have a result, which the turn then asks for.
        if access::folder_of(config, &request.person, &db.session(&turn.session)?).here().is_some() {
            agent::close_crashed_calls(db, &turn)?;
        }
    } else if let Some(text) = request.work.plain_text() {
        log_message(db, config, &turn, request.message(text))?;
    }
    Ok(Some(turn))
}

pub fn log_message(db: &Db, config: &Config, turn: &Turn, message: UserMessage) -> Result<()> {
    db.title_if_untitled(&turn.session, message.own_words().unwrap_or(&message.text))?;
    let stamp = Some(agent::stamp(db, config, turn)?);
    db.append_to(turn, Body::User(UserMessage { stamp, ..message }))?;
    db.mark_logged(turn.id)
}

pub struct TurnEnd {
    pub entries: Vec<Body>,
    pub outcome: TurnOutcome,
    /// Queued behind whatever came meanwhile.
    pub next: Option<Request>,
}

impl TurnEnd {
    pub fn done(entries: Vec<Body>) -> TurnEnd {
        TurnEnd { entries, outcome: TurnOutcome::Done, next: None }
    }
}

pub struct EndedTurn {
    pub turn: Turn,
    /// The messages that joined it, and end with it.
    pub steering: Vec<Turn>,
    pub output: TurnOutput,
    pub outcome: TurnOutcome,
    pub has_next: bool,
}

/// Writes a turn's last entries, and takes it out of the inbox.
pub fn commit(db: &Db, turn: Turn, end: TurnEnd) -> Result<EndedTurn> {
    let TurnEnd { entries, outcome, next } = end;
    entries.into_iter().try_for_each(|body| db.append_to(&turn, body))?;
    let before = Seq(turn.first_seq.map_or(i64::MAX, |first| first.0 - 1));
    let entries = db.entries_after(&turn.session, before, u32::MAX)?.into_iter();
    let output = TurnOutput::of(entries.filter_map(|entry| envelope_of(&turn.session, entry)));

    let steering = db.logged_behind(&turn)?;
    std::iter::once(&turn).chain(&steering).try_for_each(|turn| db.finish(turn))?;
    let next = next.map(|request| db.enqueue(&turn.session, &request)).transpose()?;
    if let (Some(next), Some(chat)) = (next, &turn.handoff) {
        db.hand_off(next, chat)?;
    }
    db.append_to(&turn, Body::shown(Event::TurnEnded { outcome, next: next.map(|next| next.0) }))?;
    Ok(EndedTurn { turn, steering, output, outcome, has_next: next.is_some() })
}
