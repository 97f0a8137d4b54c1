//! Who follows a session's log, and the passing events that they get beside it.

use anyhow::Result;
use baton_api::Event;
use rusqlite::params;

use super::{Db, Turn, Wake, from_json, to_json};
use crate::domain::{RunnerId, Seq, SessionId, TurnId};

/// A passing event is dropped once this many entries have followed it.
const KEPT_FOR_ENTRIES: i64 = 20;

pub struct Watcher {
    pub runner: RunnerId,
    /// A person reads along, as opposed to a script that waits for its own turn.
    pub interactive: bool,
}

pub struct PassingEvent {
    pub id: i64,
    pub turn: TurnId,
    /// The last entry before it.
    pub after: Seq,
    pub event: Event,
}

impl Db {
    pub fn watch(&self, id: i64, session: &SessionId, interactive: bool) -> Result<()> {
        for runner in self.column::<RunnerId>("SELECT DISTINCT runner FROM watchers", [])? {
            if !self.is_alive(runner) {
                self.run("DELETE FROM watchers WHERE runner = ?", [runner])?;
            }
        }
        self.wake(Wake::Session(session.clone()));
        self.run("INSERT INTO watchers VALUES (?, ?, ?, ?)", params![id, session, self.me, interactive])
            .map(drop)
    }

    pub fn unwatch(&self, id: i64, session: &SessionId) -> Result<()> {
        self.wake(Wake::Session(session.clone()));
        self.run("DELETE FROM watchers WHERE id = ?", [id])?;
        if self.watchers(session)?.is_empty() {
            self.run("DELETE FROM passing_events WHERE session = ?", [session])?;
        }
        Ok(())
    }

    /// Those that are alive.
    pub fn watchers(&self, session: &SessionId) -> Result<Vec<Watcher>> {
        let sql = "SELECT runner, interactive FROM watchers WHERE session = ?";
        let mut watchers =
            self.all(sql, [session], |row| Ok(Watcher { runner: row.get(0)?, interactive: row.get(1)? }))?;
        watchers.retain(|watcher| self.is_alive(watcher.runner));
        Ok(watchers)
    }

    /// Whether a `baton -p` waits for this turn, so that nobody is there to approve or to sit out an outage.
    pub fn is_one_shot(&self, turn: &Turn) -> Result<bool> {
        let source = &turn.request.source;
        if source.remote().is_none() {
            return Ok(source.is_one_shot_of(self.me));
        }
        // The server's process outlives a remote one.
        let is_the_script = |watcher: &Watcher| !watcher.interactive && source.is_one_shot_of(watcher.runner);
        Ok(self.watchers(&turn.session)?.iter().any(is_the_script))
    }

    pub fn add_passing_event(&self, session: &SessionId, turn: TurnId, event: &Event) -> Result<()> {
        let after = self.last_seq(session)?;
        let sql = "DELETE FROM passing_events WHERE session = ? AND after < ?";
        self.run(sql, params![session, after.0 - KEPT_FOR_ENTRIES])?;
        self.wake(Wake::Log(session.clone()));
        let sql = "INSERT INTO passing_events (session, turn, after, event) VALUES (?, ?, ?, ?)";
        self.run(sql, params![session, turn, after, to_json(event)?]).map(drop)
    }

    /// Those that are newer than the one numbered `id`.
    pub fn passing_events(&self, session: &SessionId, id: i64) -> Result<Vec<PassingEvent>> {
        // Newest first, in the order of the index, so that a long draft is not read again for each token.
        let sql = "SELECT id, turn, after, event FROM passing_events WHERE session = ? ORDER BY after DESC, id DESC";
        let mut statement = self.connection.prepare_cached(sql)?;
        let (mut rows, mut newer) = (statement.query([session])?, Vec::new());
        while let Some(row) = rows.next()?
            && row.get::<_, i64>(0)? > id
        {
            let (id, turn, after) = row.try_into()?;
            newer.push(PassingEvent { id, turn, after, event: from_json(row, 3)? });
        }
        newer.reverse();
        Ok(newer)
    }
}
