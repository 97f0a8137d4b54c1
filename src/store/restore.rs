//! Copying the database, and taking sessions, goals and jobs back from such a copy.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use baton_api::Event;
use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags, Params, params, params_from_iter};
use serde::{Deserialize, Serialize};

use super::batches::{COPIED, weight};
use super::sessions::{DELETED, STAGED};
use super::{Db, Job, Session, Store, Turn, from_json, is_damage, to_json};
use crate::domain::{Body, Goal, GoalStatus, Person, Seq, SessionId, Work};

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
pub(super) fn open_read_only(path: &Path) -> Result<Connection> {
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

impl Store {
    /// Deliveries, what has been seen, access and the jobs' clocks are not touched. The long work
    /// comes first and out of sight, so that the restore itself is one short transaction.
    pub(super) async fn restore_from(&self, saved: Store) -> Result<Restored> {
        saved.finish_forks().await?;
        self.write(|db| db.run("UPDATE sessions SET owner = ? WHERE owner = ?", [DELETED, STAGED])).await?;
        self.purge_deleted().await?;
        let copy = saved.clone();
        let affected = self.read_aside(move |db| copy.read(|saved| db.affected_by(saved))).await?;
        for id in affected.clone() {
            if self.read(|db| db.find_session(&id))?.is_none() {
                let copy = saved.clone();
                self.in_batches(move |db| copy.read(|saved| db.stage(saved, &id))).await?;
            }
        }
        self.write(move |db| saved.read(|saved| db.restore(saved, affected))).await
    }
}

impl Db {
    /// The saved sessions that are deleted, busy or not as they were.
    fn affected_by(&self, saved: &Db) -> Result<Vec<SessionId>> {
        let mut affected = Vec::new();
        for id in saved.session_ids()? {
            let is_as_saved = self.find_session(&id)?.is_some()
                && self.front(&id)?.is_none()
                && self.position(&id)? == saved.position(&id)?
                && self.has_head_of(saved, &saved.session(&id)?)?;
            if !is_as_saved {
                affected.push(id);
            }
        }
        Ok(affected)
    }

    fn restore(&self, saved: &Db, sessions: Vec<SessionId>) -> Result<Restored> {
        let mut restored = Restored::default();
        for id in sessions {
            let then = saved.session(&id)?;
            let is_deleted = self.find_session(&id)?.is_none();
            let head = if is_deleted { self.revive(saved, &then)? } else { self.same_head(saved, &then)? };
            let mut position = Position { head, model: then.model, goal: saved.goal(&id)? };
            restored.paused_goals += u64::from(position.goal.as_mut().is_some_and(pause));
            let differs = position != self.position(&id)?;
            match self.front(&id)?.filter(Turn::has_begun) {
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
            let is_unedited =
                |today: &&Job| today.declared == job.declared && today.edited_at == job.edited_at;
            if let Some(today) = today.as_ref().filter(is_unedited) {
                (job.destination, job.space) = (today.destination.clone(), today.space.clone());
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

    pub(super) fn session_ids(&self) -> Result<Vec<SessionId>> {
        self.column("SELECT id FROM sessions WHERE owner NOT LIKE ':%'", [])
    }

    fn position(&self, id: &SessionId) -> Result<Position> {
        let Session { head, model, .. } = self.session(id)?;
        Ok(Position { head, model, goal: self.goal(id)? })
    }

    fn take_position(&self, id: &SessionId, position: Position) -> Result<()> {
        let session = self.session(id)?;
        if session.head != position.head {
            self.move_head(id, position.head)?;
            let notice =
                Event::notice("A snapshot was restored, which put this session back to an earlier point.");
            self.append(id, &session.origin, Body::shown(notice))?;
        }
        self.set_model(id, position.model.as_deref())?;
        position.goal.map_or_else(|| self.clear_goal(id), |goal| self.save_goal(id, &goal))
    }

    /// The saved head, in this log's numbering. Logs only grow, so it is nearly always the same
    /// number. But a session that came back from an older snapshot has grown another way.
    fn same_head(&self, saved: &Db, then: &Session) -> Result<Option<Seq>> {
        if self.has_head_of(saved, then)? { Ok(then.head) } else { self.copy_history(saved, then) }
    }

    fn has_head_of(&self, saved: &Db, then: &Session) -> Result<bool> {
        let entry = |db: &Db| {
            let sql = "SELECT at, body FROM entries WHERE session = ? AND seq = ?";
            db.one(sql, params![then.id, then.head], |row| <(i64, String)>::try_from(row))
        };
        Ok(entry(self)? == entry(saved)?)
    }

    /// Copies the next part of a deleted session's log, where nobody finds it yet. `true` if there is more.
    fn stage(&self, saved: &Db, id: &SessionId) -> Result<bool> {
        if !self.exists("SELECT 1 FROM sessions WHERE id = ?", [id])? {
            self.create_session(&Session { owner: Person(STAGED.into()), name: None, ..saved.session(id)? })?;
        }
        let mut bytes = 0;
        while bytes < COPIED {
            let Some(entry) = saved.entries_after(id, self.last_seq(id)?, 1)?.pop() else { return Ok(false) };
            self.insert_entry_at(None, id, &entry)?;
            bytes += weight(&entry) + self.copy_saved_blobs(saved, id, &entry.body)?;
        }
        Ok(true)
    }

    /// Gives the number of bytes copied.
    fn copy_saved_blobs(&self, saved: &Db, id: &SessionId, body: &Body) -> Result<u64> {
        let mut copied = 0;
        for hash in body.blobs() {
            if !self.exists("SELECT 1 FROM blobs WHERE session = ? AND hash = ?", params![id, hash])?
                && let Some(bytes) = saved.blob(id, hash)?
            {
                self.keep_blob(id, &bytes)?;
                copied += bytes.len() as u64;
            }
        }
        Ok(copied)
    }

    pub(super) fn revive(&self, saved: &Db, then: &Session) -> Result<Option<Seq>> {
        while self.stage(saved, &then.id)? {}
        self.run("UPDATE sessions SET owner = ? WHERE id = ?", params![then.owner, then.id])?;
        if let Some(name) = &then.name {
            let is_taken = self.session_named(&then.owner, name)?.is_some();
            let name = if is_taken { &format!("{name}-{}", then.id) } else { name };
            self.name_session(&then.id, &then.owner, name)?;
        }
        self.copy_rows(saved, "usage", Some(&then.id))?;
        // A group's own sessions are found through these. A person's comes back private.
        if then.owner.is_group() {
            self.copy_rows(saved, "shares", Some(&then.id))?;
        }
        Ok(then.head)
    }

    /// Adds a saved history after the last entry of this log, and gives its head.
    fn copy_history(&self, saved: &Db, then: &Session) -> Result<Option<Seq>> {
        let offset = self.last_seq(&then.id)?.0;
        let shift = |seq: Seq| Seq(seq.0 + offset);
        for mut entry in saved.history_after(&then.id, Seq(0))? {
            (entry.seq, entry.parent, entry.turn) = (shift(entry.seq), entry.parent.map(shift), None);
            match &mut entry.body {
                Body::Summary { keep_from: Some(seq), .. } | Body::Trimmed { through: seq, .. } => {
                    *seq = shift(*seq)
                }
                _ => {}
            }
            self.insert_entry_at(None, &then.id, &entry)?;
            self.copy_saved_blobs(saved, &then.id, &entry.body)?;
        }
        Ok(then.head.map(shift))
    }

    pub(super) fn copy_rows(
        &self,
        from: &Db,
        table: &'static str,
        session: Option<&SessionId>,
    ) -> Result<()> {
        let filter = if session.is_some() { "session = ?" } else { "true" };
        self.copy_rows_where(from, table, filter, params_from_iter(session))
    }

    pub(super) fn copy_rows_where(
        &self,
        from: &Db,
        table: &'static str,
        filter: &str,
        values: impl Params,
    ) -> Result<()> {
        let mut select = from.connection.prepare(&format!("SELECT * FROM {table} WHERE {filter}"))?;
        let width = select.column_count();
        let insert = format!("INSERT OR REPLACE INTO {table} VALUES ({})", vec!["?"; width].join(", "));
        let mut rows = select.query(values)?;
        while let Some(row) = rows.next()? {
            let values = (0..width).map(|column| row.get::<_, Value>(column));
            self.run(&insert, params_from_iter(values.collect::<Result<Vec<_>, _>>()?))?;
        }
        Ok(())
    }
}

/// Work never starts again merely because it was running when a snapshot was taken.
pub(super) fn pause(goal: &mut Goal) -> bool {
    let was_active = goal.status == GoalStatus::Active;
    if was_active {
        goal.status = GoalStatus::Paused("it was restored from a snapshot".into());
    }
    was_active
}
