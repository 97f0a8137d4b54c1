//! The inbox: each session's work, in order. Only the row at the front may run, and only in the
//! process that the row names, so a session has one runner.

use anyhow::Result;
use rusqlite::{Row, params};

use super::{Db, Wake, from_json, to_json};
use crate::domain::{Request, RunnerId, SessionId, Time, TurnId};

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
    pub stopped: bool,
    /// More pieces of the message may come until then.
    pub held_until: Time,
    pub parked_since: Option<Time>,
}

impl Turn {
    pub fn has_begun(&self) -> bool {
        self.attempts > 0 || self.logged
    }
}

const SELECT: &str =
    "SELECT id, session, runner, attempts, logged, stopped, held_until, parked_since, request FROM inbox";

fn turn(row: &Row) -> rusqlite::Result<Turn> {
    let (id, session, runner, attempts, logged, stopped, held_until, parked_since) = row.try_into()?;
    Ok(Turn {
        id,
        session,
        request: from_json(row, 8)?,
        runner,
        attempts,
        logged,
        stopped,
        held_until,
        parked_since,
    })
}

impl Db {
    /// `false` if this input has come before.
    pub fn first_sight(&self, input: &str) -> Result<bool> {
        Ok(self.run("INSERT OR IGNORE INTO seen VALUES (?)", [input])? == 1)
    }

    /// Queues work for this process to run.
    pub fn enqueue(&self, session: &SessionId, request: &Request) -> Result<TurnId> {
        let sql = "INSERT INTO inbox (session, request, runner) VALUES (?, ?, ?)";
        self.run(sql, params![session, to_json(request)?, self.me])?;
        self.wake(Wake::Session(session.clone()));
        Ok(TurnId(self.connection.last_insert_rowid()))
    }

    /// Replaces a waiting request, and holds it back for more pieces.
    pub fn hold(&self, id: TurnId, request: &Request, until: Time) -> Result<()> {
        self.run(
            "UPDATE inbox SET request = ?, held_until = ? WHERE id = ?",
            params![to_json(request)?, until, id],
        )
        .map(drop)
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

    pub fn held(&self, session: &SessionId) -> Result<Vec<Turn>> {
        let sql = format!("{SELECT} WHERE session = ? AND held_until > ? ORDER BY id");
        self.all(&sql, params![session, Time::now()], turn)
    }

    pub fn has_work(&self, session: &SessionId, runner: RunnerId) -> Result<bool> {
        self.exists("SELECT 1 FROM inbox WHERE session = ? AND runner = ?", params![session, runner])
    }

    /// A turn that is gone counts as stopped.
    pub fn is_stopped(&self, id: TurnId) -> Result<bool> {
        Ok(self.value("SELECT stopped FROM inbox WHERE id = ?", [id])?.unwrap_or(true))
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

    /// Takes a turn from `runner`, which is this process or a dead one, unless another was quicker.
    pub fn claim(&self, id: TurnId, runner: RunnerId) -> Result<Option<Turn>> {
        let sql = "UPDATE inbox SET runner = ?, attempts = attempts + 1 WHERE id = ? AND runner = ? AND held_until <= ?";
        if self.run(sql, params![self.me, id, runner, Time::now()])? == 0 {
            return Ok(None);
        }
        self.run("DELETE FROM approvals WHERE turn = ?", [id])?;
        self.turn(id)
    }

    pub fn mark_logged(&self, id: TurnId) -> Result<()> {
        self.run("UPDATE inbox SET logged = 1 WHERE id = ?", [id]).map(drop)
    }

    /// A turn that got as far as waiting for a provider is not what crashed the process.
    pub fn park(&self, id: TurnId, since: Time) -> Result<()> {
        let sql = "UPDATE inbox SET parked_since = coalesce(parked_since, ?), attempts = 0 WHERE id = ?";
        self.run(sql, params![since, id]).map(drop)
    }

    pub fn unpark(&self, id: TurnId) -> Result<()> {
        let sql = "UPDATE inbox SET parked_since = NULL, attempts = max(attempts, 1) WHERE id = ? AND parked_since NOT NULL";
        self.run(sql, [id]).map(drop)
    }

    pub fn stop(&self, turn: &Turn) -> Result<()> {
        self.wake(Wake::Session(turn.session.clone()));
        self.run("UPDATE inbox SET stopped = 1 WHERE id = ?", [turn.id]).map(drop)
    }

    pub fn finish(&self, turn: &Turn) -> Result<()> {
        self.wake(Wake::Session(turn.session.clone()));
        self.restore_after(turn)?;
        self.run("DELETE FROM inbox WHERE id = ?", [turn.id]).map(drop)
    }

    /// Leaves this process's work to others. An orderly exit does not count against a turn.
    pub fn release_work(&self) -> Result<()> {
        let sql = "UPDATE inbox SET runner = ?, attempts = 0 WHERE runner = ?";
        self.run(sql, [RunnerId::NOBODY, self.me])?;
        self.run("DELETE FROM watchers WHERE runner = ?", [self.me]).map(drop)
    }
}
