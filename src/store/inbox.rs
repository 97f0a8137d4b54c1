//! The inbox: each session's work, in order. Only the row at the front may run, and only in the
//! process that the row names, so a session has one runner.

use anyhow::Result;
use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::{Db, Wake, from_json, to_json};
use crate::domain::{Address, Moment, Request, RunnerId, Seq, SessionId, Time, TurnId};

#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    pub id: TurnId,
    pub session: SessionId,
    pub request: Request,
    pub runner: RunnerId,
    /// How often it was begun. More than once means that a crash cut it short.
    pub attempts: u32,
    /// Its message is in the log.
    pub logged: bool,
    pub stop: Option<StopKind>,
    pub parked_since: Option<Moment>,
    /// Its first entry, once it has begun.
    pub first_seq: Option<Seq>,
    /// The chat that `/handoff` sent the session to meanwhile.
    pub handoff: Option<Address>,
    /// `None` in a row from before format 6.
    pub queued_at: Option<Time>,
}

/// The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum StopKind {
    /// The session's background processes end too.
    Stop = 1,
    /// Only the turn ends.
    Interrupt = 2,
}

impl Turn {
    pub fn has_begun(&self) -> bool {
        self.first_seq.is_some() || self.logged
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.is_some()
    }
}

const SELECT: &str = "SELECT id, session, runner, attempts, logged, nullif(stopped, 0), parked_since, \
                      first_seq, handoff, request, queued_at FROM inbox";

fn turn(row: &Row) -> rusqlite::Result<Turn> {
    let (id, session, runner, attempts, logged, stop, parked_since, first_seq, handoff) = row.try_into()?;
    let (request, queued_at) = (from_json(row, 9)?, row.get(10)?);
    Ok(Turn {
        id,
        session,
        request,
        runner,
        attempts,
        logged,
        stop,
        parked_since,
        first_seq,
        handoff,
        queued_at,
    })
}

impl Db {
    /// Queues work for this process to run.
    pub fn enqueue(&self, session: &SessionId, request: &Request) -> Result<TurnId> {
        self.enqueue_for(self.me, session, request)
    }

    pub(super) fn enqueue_for(
        &self,
        runner: RunnerId,
        session: &SessionId,
        request: &Request,
    ) -> Result<TurnId> {
        let sql = "INSERT INTO inbox (session, request, runner, queued_at) VALUES (?, ?, ?, ?)";
        self.run(sql, params![session, to_json(request)?, runner, Time::now()])?;
        self.wake(Wake::Session(session.clone()));
        let id = TurnId(self.connection.last_insert_rowid());
        let Request { person, source, work } = request;
        crate::trace::turn(Some(session), Some(id)).in_scope(|| {
            tracing::debug!(origin = %source.label(), chat = source.chat().map(display), %person, work = %work.kind(), "accepted")
        });
        Ok(id)
    }

    pub fn replace_request(&self, id: TurnId, request: &Request) -> Result<()> {
        self.run("UPDATE inbox SET request = ? WHERE id = ?", params![to_json(request)?, id]).map(drop)
    }

    pub fn turn(&self, id: TurnId) -> Result<Option<Turn>> {
        self.one(&format!("{SELECT} WHERE id = ?"), [id], turn)
    }

    pub fn front(&self, session: &SessionId) -> Result<Option<Turn>> {
        self.one(&format!("{SELECT} WHERE session = ? ORDER BY id LIMIT 1"), [session], turn)
    }

    pub fn queue(&self, session: &SessionId) -> Result<Vec<Turn>> {
        self.all(&format!("{SELECT} WHERE session = ? ORDER BY id"), [session], turn)
    }

    /// The messages that have steered `front`.
    pub fn logged_behind(&self, front: &Turn) -> Result<Vec<Turn>> {
        let sql = format!("{SELECT} WHERE session = ? AND id > ? AND logged ORDER BY id");
        self.all(&sql, params![front.session, front.id], turn)
    }

    /// Whether this process has queued work in the session, or has a person watching it.
    pub fn is_involved_in(&self, session: &SessionId) -> Result<bool> {
        let sql = "SELECT 1 FROM inbox WHERE session = ?1 AND runner = ?2
                   UNION ALL SELECT 1 FROM watchers WHERE session = ?1 AND runner = ?2 AND interactive";
        self.exists(sql, params![session, self.me])
    }

    /// Whether this process has any turn to run.
    pub fn has_work(&self) -> Result<bool> {
        self.exists("SELECT 1 FROM inbox WHERE runner = ?", [self.me])
    }

    /// Whether the turn is still in the inbox, and no other process has taken it over.
    pub fn holds(&self, id: TurnId) -> Result<bool> {
        self.exists("SELECT 1 FROM inbox WHERE id = ? AND runner = ?", params![id, self.me])
    }

    /// A turn that this process no longer holds counts as interrupted.
    pub fn stop_kind(&self, id: TurnId) -> Result<Option<StopKind>> {
        let sql = "SELECT nullif(stopped, 0) FROM inbox WHERE id = ? AND runner = ?";
        Ok(self.one(sql, params![id, self.me], |row| row.get(0))?.unwrap_or(Some(StopKind::Interrupt)))
    }

    pub fn busy_session_count(&self) -> Result<u64> {
        self.count("SELECT count(DISTINCT session) FROM inbox", [])
    }

    pub fn queue_length(&self, session: &SessionId) -> Result<u64> {
        self.count("SELECT count(*) FROM inbox WHERE session = ?", [session])
    }

    pub fn inbox_length(&self) -> Result<u64> {
        self.count("SELECT count(*) FROM inbox", [])
    }

    pub fn busy_sessions(&self) -> Result<Vec<SessionId>> {
        self.column("SELECT DISTINCT session FROM inbox", [])
    }

    /// Takes a turn for this process, unless its row has changed hands or begun since it was read.
    pub fn claim(&self, seen: &Turn) -> Result<Option<Turn>> {
        let sql = "UPDATE inbox SET runner = ?, attempts = attempts + 1, first_seq = coalesce(first_seq, ?)
                   WHERE id = ? AND runner = ? AND first_seq IS ?";
        let next_seq = self.last_seq(&seen.session)?.0 + 1;
        if self.run(sql, params![self.me, next_seq, seen.id, seen.runner, seen.first_seq])? == 0 {
            return Ok(None);
        }
        self.withdraw_approvals(seen.id)?;
        self.turn(seen.id)
    }

    pub fn hand_off(&self, id: TurnId, chat: &Address) -> Result<()> {
        self.run("UPDATE inbox SET handoff = ? WHERE id = ?", params![chat, id]).map(drop)
    }

    pub fn mark_logged(&self, id: TurnId) -> Result<()> {
        self.run("UPDATE inbox SET logged = 1 WHERE id = ?", [id]).map(drop)
    }

    /// A turn that got as far as waiting for a provider is not what crashed the process.
    pub fn park(&self, id: TurnId, since: Moment) -> Result<()> {
        let sql = "UPDATE inbox SET parked_since = coalesce(parked_since, ?), attempts = 0 WHERE id = ?";
        self.run(sql, params![since, id]).map(drop)
    }

    pub fn unpark(&self, id: TurnId) -> Result<()> {
        let sql = "UPDATE inbox SET parked_since = NULL, attempts = max(attempts, 1) WHERE id = ? AND parked_since NOT NULL";
        self.run(sql, [id]).map(drop)
    }

    /// An interrupt does not soften an earlier stop.
    pub fn stop(&self, turn: &Turn, kind: StopKind) -> Result<()> {
        self.wake(Wake::Session(turn.session.clone()));
        let sql = "UPDATE inbox SET stopped = ? WHERE id = ? AND stopped != ?";
        self.run(sql, params![kind, turn.id, StopKind::Stop]).map(drop)
    }

    pub fn finish(&self, turn: &Turn) -> Result<()> {
        self.wake(Wake::Session(turn.session.clone()));
        self.withdraw_approvals(turn.id)?;
        self.restore_after(turn)?;
        self.run("DELETE FROM inbox WHERE id = ?", [turn.id]).map(drop)
    }

    /// Leaves this process's work to others. An orderly exit does not count against a turn.
    pub fn release_work(&self) -> Result<()> {
        let sql = "UPDATE inbox SET runner = ?, attempts = 0 WHERE runner = ? RETURNING session";
        for session in self.column(sql, [RunnerId::NOBODY, self.me])? {
            self.wake(Wake::Session(session));
        }
        self.run("DELETE FROM watchers WHERE runner = ?", [self.me]).map(drop)
    }
}
