//! A person's sessions at a glance: what runs, what waits, and what holds some words.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;
use baton_api::Approval;
use baton_api::markdown::without_markup;
use schemars::JsonSchema;
use serde::Serialize;

use crate::domain::{Body, Person, Seq, SessionId};
use crate::store::{Db, Session};
use crate::words;

const EXCERPT_CHARS: usize = 160;

/// Sessions are listed in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SessionState {
    /// A question to the owner is open.
    Approval,
    /// A goal waits for your answer.
    Question,
    /// Work waits at a spending cap.
    Held,
    /// A turn waits for a provider.
    Parked,
    Running,
    Idle,
}

pub struct Row {
    pub session: Session,
    pub state: SessionState,
    /// For the owner alone.
    pub approval: Option<Approval>,
    /// The newest entry that holds the words, with the text around them.
    pub hit: Option<(Seq, String)>,
}

/// The sessions that match `search`, if that has words: all that are not idle, then the newest others up to
/// `limit` in all. Also gives whether there are more.
pub fn read(db: &Db, person: &Person, search: &str, limit: u32) -> Result<(Vec<Row>, bool)> {
    let is_search = !search.trim().is_empty();
    let mut rows = not_idle(db, person)?;
    let listed = db.sessions_of(person, if is_search { u32::MAX } else { limit.saturating_add(1) })?;
    for session in listed {
        rows.entry(session.id.clone()).or_insert((session, SessionState::Idle));
    }
    let hits: HashMap<_, _> = db.newest_hits(person, search)?.into_iter().collect();
    let wanted = search.to_lowercase();
    let is_match =
        |session: &Session| !is_search || hits.contains_key(&session.id) || is_named(session, &wanted);
    let mut rows: Vec<_> = rows.into_values().filter(|(session, _)| is_match(session)).collect();
    rows.sort_by_cached_key(|(session, state)| (*state, Reverse(session.updated_at), session.id.clone()));

    let kept = rows.partition_point(|(_, state)| *state != SessionState::Idle).max(limit as usize);
    let more = rows.len() > kept;
    let row = |(session, state): (Session, SessionState)| {
        let is_asked = state == SessionState::Approval && person.is_owner();
        let approval = if is_asked { db.open_approval_in(&session.id)? } else { None };
        let hit = hits.get(&session.id).map(|seq| anyhow::Ok((*seq, excerpt(db, &session, *seq, search)?)));
        Ok(Row { hit: hit.transpose()?, session, state, approval })
    };
    Ok((rows.into_iter().take(kept).map(row).collect::<Result<_>>()?, more))
}

/// Those that wait for the owner outside the owner's own sessions.
pub fn other_approvals(db: &Db, person: &Person) -> Result<Vec<Approval>> {
    let mut others = Vec::new();
    for open in db.open_approvals()? {
        if person.is_owner()
            && db.find_session(&open.session)?.is_some_and(|session| session.owner != *person)
        {
            others.push(open.approval);
        }
    }
    Ok(others)
}

fn not_idle(db: &Db, person: &Person) -> Result<HashMap<SessionId, (Session, SessionState)>> {
    // A later state replaces an earlier one.
    let mut found = HashMap::new();
    let held = db.held_sessions()?.into_iter().map(|id| (id, SessionState::Held));
    for (id, state) in
        held.chain(db.sessions_asking(person)?.into_iter().map(|id| (id, SessionState::Question)))
    {
        found.extend(db.find_session(&id)?.map(|session| (id, (session, state))));
    }
    let approvals = db.open_approvals()?;
    for session in db.busy_sessions_of(person)? {
        let state = if approvals.iter().any(|open| open.session == session.id) {
            SessionState::Approval
        } else if db.front(&session.id)?.is_some_and(|turn| turn.parked_since.is_some()) {
            SessionState::Parked
        } else {
            SessionState::Running
        };
        found.insert(session.id.clone(), (session, state));
    }
    found.retain(|_, (session, _)| session.owner == *person && session.parent().is_none());
    Ok(found)
}

/// `wanted` is in lower case.
fn is_named(session: &Session, wanted: &str) -> bool {
    let labels: Vec<_> =
        session.name.iter().chain(&session.title).map(|label| label.to_lowercase()).collect();
    wanted.split_whitespace().all(|word| labels.iter().any(|label| label.contains(word)))
}

fn excerpt(db: &Db, session: &Session, seq: Seq, search: &str) -> Result<String> {
    let body = db.entries_after(&session.id, Seq(seq.0 - 1), 1)?.pop().map(|entry| entry.body);
    let text = match &body {
        Some(Body::Assistant { answer, .. }) => Some(&*without_markup(&answer.text)),
        Some(Body::User(message)) if !session.owner.is_owner() => message.own_words(),
        body => body.as_ref().and_then(Body::speech),
    };
    Ok(words::excerpt(text.unwrap_or_default(), search, EXCERPT_CHARS))
}
