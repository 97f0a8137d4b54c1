//! Copying the database, and taking sessions, goals and jobs back from such a copy.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags, params, params_from_iter};
use serde::{Deserialize, Serialize};

use super::{Db, Goal, GoalStatus, Session, Turn, from_json, is_damage, to_json};
use crate::domain::{Body, RunnerId, Seq, SessionId, Time, Work};

/// What a restore did, as counts.
#[derive(Default)]
pub struct Restored {
    pub moved: u64,
    pub revived: u64,
    pub busy: u64,
    pub paused_goals: u64,
    pub jobs_put_back: u64,
    pub jobs_removed: u64,
}

/// The part of a session that a restore puts back.
#[derive(PartialEq, Serialize, Deserialize)]
struct Position {
    head: Option<Seq>,
    model: Option<String>,
    goal: Option<Goal>,
}

/// Such a connection never writes to the file, not even to fold in the write-ahead log.
fn open_read_only(path: &Path) -> Result<Connection> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.busy_timeout(Duration::from_secs(5))?;
    Ok(connection)
}

/// A consistent copy, taken through SQLite while others go on writing.
pub fn copy_database(from: &Path, to: &Path) -> Result<()> {
    let copy = || -> Result<()> {
        // SQLite would let everyone read it, and a copy may be carried out of the state folder.
        File::options().write(true).create_new(true).mode(0o600).open(to)?;
        open_read_only(from)?.execute("VACUUM INTO ?", [to.to_string_lossy()])?;
        Ok(File::open(to)?.sync_all()?)
    };
    copy().with_context(|| format!("Cannot copy {}", from.display()))
}

/// Reads all of a database. One that is missing or empty is not sound.
pub fn is_sound(path: &Path) -> Result<bool> {
    if !path.metadata().is_ok_and(|file| file.len() > 0) {
        return Ok(false);
    }
    let check = || -> Result<String> {
        Ok(open_read_only(path)?.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?)
    };
    match check() {
        Err(error) if is_damage(&error) => Ok(false),
        verdict => Ok(verdict.with_context(|| format!("Cannot check {}", path.display()))? == "ok"),
    }
}

impl Db {
    /// Deliveries, what has been seen, access and the jobs' clocks are not touched.
    pub fn restore_from(&self, saved: &Db) -> Result<Restored> {
        let mut restored = Restored::default();
        for id in saved.session_ids()? {
            let then = saved.session(&id)?;
            let is_deleted = self.find_session(&id)?.is_none();
            let head = if is_deleted { self.revive(saved, &then)? } else { self.same_head(saved, &then)? };
            let mut position = Position { head, model: then.model, goal: saved.goal(&id)? };
            restored.paused_goals += u64::from(position.goal.as_mut().is_some_and(pause));
            let differs = position != self.position(&id)?;
            match self.front(&id)?.filter(|turn| turn.attempts > 0 || turn.logged) {
                // A head must not move under a running turn.
                Some(turn) => {
                    let sql = "INSERT OR REPLACE INTO restores VALUES (?, ?)";
                    self.run(sql, params![turn.id, to_json(&position)?])?;
                    if !matches!(turn.request.work, Work::Command { .. }) {
                        restored.busy += 1;
                        continue;
                    }
                }
                None if differs => self.take_position(&id, position)?,
                None => {}
            }
            restored.revived += u64::from(is_deleted);
            restored.moved += u64::from(differs && !is_deleted);
        }
        self.restore_jobs(saved, &mut restored)?;
        Ok(restored)
    }

    fn restore_jobs(&self, saved: &Db, restored: &mut Restored) -> Result<()> {
        for job in self.jobs()? {
            if saved.job(&job.id)?.is_none() {
                self.delete_job(&job.id)?;
                restored.jobs_removed += 1;
            }
        }
        for mut job in saved.jobs()? {
            let today = self.job(&job.id)?;
            // Its chat may have moved since.
            if let Some(today) = today.as_ref().filter(|today| today.declared == job.declared) {
                (job.destination, job.space) = (today.destination.clone(), today.space);
            }
            if today.as_ref() != Some(&job) {
                self.save_job(&job)?;
                restored.jobs_put_back += 1;
            }
        }
        Ok(())
    }

    /// Carries out a restore that was waiting for this turn to end.
    pub(super) fn restore_after(&self, turn: &Turn) -> Result<()> {
        let waiting =
            self.one("SELECT position FROM restores WHERE turn = ?", [turn.id], |row| from_json(row, 0))?;
        waiting.map_or(Ok(()), |position| self.take_position(&turn.session, position))
    }

    fn session_ids(&self) -> Result<Vec<SessionId>> {
        self.column("SELECT id FROM sessions", [])
    }

    fn position(&self, id: &SessionId) -> Result<Position> {
        let Session { head, model, .. } = self.session(id)?;
        Ok(Position { head, model, goal: self.goal(id)? })
    }

    fn take_position(&self, id: &SessionId, position: Position) -> Result<()> {
        self.move_head(id, position.head)?;
        self.set_model(id, position.model.as_deref())?;
        position.goal.map_or_else(|| self.clear_goal(id), |goal| self.save_goal(id, &goal))
    }

    /// The saved head, in this log's numbering. Logs only grow, so it is nearly always the same
    /// number. But a session that came back from an older snapshot has grown another way.
    fn same_head(&self, saved: &Db, then: &Session) -> Result<Option<Seq>> {
        let entry = |db: &Db| {
            let sql = "SELECT at, body FROM entries WHERE session = ? AND seq = ?";
            db.one(sql, params![then.id, then.head], |row| <(i64, String)>::try_from(row))
        };
        if entry(self)? == entry(saved)? { Ok(then.head) } else { self.copy_log(saved, then) }
    }

    fn revive(&self, saved: &Db, then: &Session) -> Result<Option<Seq>> {
        let mut session = then.clone();
        if let Some(name) = &then.name
            && self.session_named(&then.owner, name)?.is_some()
        {
            session.name = Some(format!("{name}-{}", then.id));
        }
        self.create_session(&session)?;
        self.copy_rows(saved, "usage", Some(&then.id))?;
        // A group's own sessions are found through these. A person's comes back private.
        if then.owner.is_group() {
            self.copy_rows(saved, "shares", Some(&then.id))?;
        }
        self.copy_log(saved, then)
    }

    /// Adds a saved log after the last entry of this one, and gives its head.
    fn copy_log(&self, saved: &Db, then: &Session) -> Result<Option<Seq>> {
        let offset = self.last_seq(&then.id)?.0;
        let shift = |seq: Seq| Seq(seq.0 + offset);
        for mut entry in saved.entries_after(&then.id, Seq(0))? {
            (entry.seq, entry.parent) = (shift(entry.seq), entry.parent.map(shift));
            match &mut entry.body {
                Body::Summary { keep_from: Some(seq), .. } | Body::Trimmed { through: seq, .. } => {
                    *seq = shift(*seq)
                }
                _ => {}
            }
            self.insert_entry(&then.id, &entry)?;
        }
        self.copy_rows(saved, "blobs", Some(&then.id))?;
        Ok(then.head.map(shift))
    }

    fn copy_rows(&self, from: &Db, table: &'static str, session: Option<&SessionId>) -> Result<()> {
        let filter = if session.is_some() { "WHERE session = ?" } else { "" };
        let mut select = from.connection.prepare(&format!("SELECT * FROM {table} {filter}"))?;
        let width = select.column_count();
        let insert = format!("INSERT OR REPLACE INTO {table} VALUES ({})", vec!["?"; width].join(", "));
        let mut rows = select.query(params_from_iter(session))?;
        while let Some(row) = rows.next()? {
            let values = (0..width).map(|column| row.get::<_, Value>(column));
            self.run(&insert, params_from_iter(values.collect::<Result<Vec<_>, _>>()?))?;
        }
        Ok(())
    }

    /// Readies a snapshot's copy to take the place of a damaged database. Nothing that was in hand
    /// is done again, and no access comes back, but what can still be read of the damaged file is
    /// carried over. Gives the number of newer sessions that were rescued.
    pub fn succeed(&self, damaged: &Path) -> Result<u64> {
        const STALE: [&str; 10] = [
            "inbox",
            "outbox",
            "previews",
            "watchers",
            "grants",
            "pair_codes",
            "open_spaces",
            "facts",
            "checkpoints",
            "checkpoint_scans",
        ];
        for table in STALE {
            self.run(&format!("DELETE FROM {table}"), [])?;
        }
        let mut rescued = 0;
        if let Ok(connection) = open_read_only(damaged) {
            let damaged = Db { connection, me: RunnerId::NOBODY, wakes: Default::default() };
            for id in damaged.session_ids().unwrap_or_default() {
                if self.find_session(&id)?.is_none() {
                    rescued +=
                        u64::from(self.atomically(|db| db.revive(&damaged, &damaged.session(&id)?)).is_ok());
                }
            }
            for table in ["seen", "facts", "outbox", "open_spaces", "chats"] {
                self.copy_rows(&damaged, table, None).ok();
            }
        }
        for id in self.column("SELECT session FROM goals", [])? {
            if let Some(mut goal) = self.goal(&id)? {
                pause(&mut goal);
                self.save_goal(&id, &goal)?;
            }
        }
        for job in self.jobs()? {
            self.set_job_clock(&job.id, Time::now())?;
        }
        Ok(rescued)
    }
}

/// Work never starts again merely because it was running when a snapshot was taken.
fn pause(goal: &mut Goal) -> bool {
    let was_active = goal.status == GoalStatus::Active;
    if was_active {
        goal.status = GoalStatus::Paused("it was restored from a snapshot".into());
    }
    was_active
}
