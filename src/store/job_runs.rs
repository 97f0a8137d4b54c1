//! The record of each scheduled job's runs.

use anyhow::Result;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use rusqlite::{Row, params};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Db, Wake};
use crate::domain::{Moment, RunnerId, SessionId, Time};

/// How many ended runs of a job are kept.
pub(super) const KEPT: u32 = 100;

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub id: i64,
    pub job: String,
    /// `None` for a run that someone asked for, and for a webhook's.
    pub due_at: Option<Time>,
    pub started_at: Time,
    /// The same start, for its timeout.
    pub timer: Moment,
    pub late: bool,
    pub state: RunState,
    /// The result, the error or the reason for a skip.
    pub detail: String,
    /// Skips in a row for one reason share a record.
    pub times: u32,
    pub runner: RunnerId,
    /// Where an agent job does its work.
    pub session: Option<SessionId>,
    /// Set for a webhook's delivery, and blank if its sender names no event.
    pub event: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    Waiting,
    Running,
    Done,
    Silent,
    Failed,
    Skipped,
    Interrupted,
}

impl RunState {
    pub fn word(self) -> &'static str {
        match self {
            RunState::Waiting => "waiting",
            RunState::Running => "running",
            RunState::Done => "done",
            RunState::Silent => "silent",
            RunState::Failed => "failed",
            RunState::Skipped => "skipped",
            RunState::Interrupted => "interrupted",
        }
    }

    pub fn is_open(self) -> bool {
        matches!(self, RunState::Waiting | RunState::Running)
    }
}

impl ToSql for RunState {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        self.word().into_sql(to)
    }
}

impl FromSql for RunState {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        use RunState::*;
        let (word, all) = (value.as_str()?, [Waiting, Running, Done, Silent, Failed, Skipped, Interrupted]);
        all.into_iter().find(|state| state.word() == word).ok_or(FromSqlError::InvalidType)
    }
}

const SELECT: &str = "SELECT id, job, due_at, started_at, late, state, detail, times, runner, session, timer, event FROM job_runs";
pub(super) const OPEN: &str = "state IN ('waiting', 'running')";

fn run(row: &Row) -> rusqlite::Result<Run> {
    let (id, job, due_at, started_at, late, state, detail, times, runner, session, timer, event) =
        row.try_into()?;
    Ok(Run { id, job, due_at, started_at, late, state, detail, times, runner, session, timer, event })
}

impl Db {
    /// Records a waiting run, unless this occurrence has a record.
    pub fn add_run(&self, job: &str, due_at: Option<Time>, late: bool) -> Result<Option<Run>> {
        self.wake(Wake::Jobs);
        let sql = "INSERT OR IGNORE INTO job_runs (job, due_at, started_at, late, state, runner) VALUES (?, ?, ?, ?, ?, ?)";
        match self.run(sql, params![job, due_at, Time::now(), late, RunState::Waiting, self.me])? {
            0 => Ok(None),
            _ => self.job_run(self.connection.last_insert_rowid()),
        }
    }

    pub fn skip_run(&self, job: &str, due_at: Time, times: u32, why: &str) -> Result<()> {
        let again = "UPDATE job_runs SET times = times + ?3 WHERE state = 'skipped' AND detail = ?2
                     AND id = (SELECT max(id) FROM job_runs WHERE job = ?1)";
        if self.run(again, params![job, why, times])? == 0 {
            self.run(
                "INSERT OR IGNORE INTO job_runs (job, due_at, started_at, state, detail, times, runner)
                 VALUES (?, ?, ?, 'skipped', ?, ?, ?)",
                params![job, due_at, Time::now(), why, times, self.me],
            )?;
        }
        Ok(())
    }

    pub fn start_run(&self, id: i64) -> Result<()> {
        let sql = "UPDATE job_runs SET state = 'running', started_at = ?, timer = ?, runner = ? WHERE id = ?";
        self.run(sql, params![Time::now(), Moment::now(), self.me, id]).map(drop)
    }

    pub fn set_run_session(&self, id: i64, session: &SessionId) -> Result<()> {
        self.wake(Wake::Jobs);
        self.run("UPDATE job_runs SET session = ? WHERE id = ?", params![session, id]).map(drop)
    }

    pub fn end_run(&self, run: &Run, state: RunState, detail: &str) -> Result<()> {
        self.wake(Wake::Jobs);
        self.run("UPDATE job_runs SET state = ?, detail = ? WHERE id = ?", params![state, detail, run.id])?;
        self.empty_webhook_delivery(run.id)?;
        self.forget_runs(&run.job, if self.job(&run.job)?.is_some() { KEPT } else { 0 })
    }

    pub fn job_run(&self, id: i64) -> Result<Option<Run>> {
        self.one(&format!("{SELECT} WHERE id = ?"), [id], run)
    }

    /// The runs of all jobs that are waiting or running, oldest first.
    pub fn open_runs(&self) -> Result<Vec<Run>> {
        self.all(&format!("{SELECT} WHERE {OPEN} ORDER BY id"), [], run)
    }

    /// Newest first.
    pub fn runs_of(&self, job: &str, limit: u32) -> Result<Vec<Run>> {
        self.all(&format!("{SELECT} WHERE job = ? ORDER BY id DESC LIMIT ?"), params![job, limit], run)
    }

    /// Deletes old runs, and their sessions unless someone has gone on with one.
    pub(super) fn forget_runs(&self, job: &str, keep: u32) -> Result<()> {
        let sql = format!("{SELECT} WHERE job = ? AND NOT {OPEN} ORDER BY id DESC LIMIT -1 OFFSET ?");
        for old in self.all(&sql, params![job, keep], run)? {
            self.run("DELETE FROM job_runs WHERE id = ?", [old.id])?;
            let Some(session) = old.session else { continue };
            let untouched =
                "SELECT 1 FROM sessions WHERE id = ?1 AND origin IN ('cron', 'webhook') AND name IS NULL
                             AND NOT EXISTS (SELECT 1 FROM inbox WHERE session = ?1)
                             AND NOT EXISTS (SELECT 1 FROM chats WHERE session = ?1)";
            if self.exists(untouched, [&session])? {
                self.delete_session(&session)?;
            }
        }
        Ok(())
    }
}
