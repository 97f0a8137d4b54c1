//! The commands that tools started, so that any Baton process can find and stop them.

use anyhow::Result;
use rusqlite::{Row, params};

use super::{Db, Wake, from_json, to_json};
use crate::domain::{LenderId, Person, Request, RunnerId, SessionId, Time};

#[derive(Clone, Debug)]
pub struct Process {
    pub id: i64,
    /// The mark that every process of the command carries.
    pub tag: i64,
    pub session: Option<SessionId>,
    pub runner: RunnerId,
    pub person: Person,
    pub command: String,
    pub started_at: Time,
    /// `None` for as long as any of its processes may be alive.
    pub status: Option<String>,
    /// How the command ended. It may have left a daemon running.
    pub outcome: Option<String>,
    /// What is queued when the command ends. `None` once that has been reported, or if nobody is to be told.
    pub report: Option<Request>,
    /// Set if it runs on another machine.
    pub lender: Option<LenderId>,
}

impl Process {
    pub fn is_running(&self, db: &Db) -> bool {
        self.status.is_none() && (self.lender.is_some() || db.is_alive(self.runner))
    }
}

const SELECT: &str = "SELECT id, tag, runner, person, command, started_at, ending, outcome, coalesce(report, 'null'), \
                      lender, session FROM processes";

fn process(row: &Row) -> rusqlite::Result<Process> {
    let (id, tag, runner, person, command, started_at, status, outcome) = row.try_into()?;
    Ok(Process {
        id,
        tag,
        runner,
        person,
        command,
        started_at,
        status,
        outcome,
        report: from_json(row, 8)?,
        lender: row.get(9)?,
        session: row.get(10)?,
    })
}

impl Db {
    pub fn add_process(
        &self,
        tag: i64,
        session: Option<&SessionId>,
        person: &Person,
        command: &str,
    ) -> Result<i64> {
        let sql = "INSERT INTO processes (tag, session, runner, person, command, started_at) VALUES (?, ?, ?, ?, ?, ?)";
        self.run(sql, params![tag, session, self.me, person, command, Time::now()])?;
        Ok(self.connection.last_insert_rowid())
    }

    /// The first status stands.
    pub fn end_process(&self, id: i64, status: &str) -> Result<()> {
        let sql = "UPDATE processes SET ending = ? WHERE id = ? AND ending IS NULL RETURNING lender";
        if self.value::<LenderId>(sql, params![status, id])?.is_some() {
            self.wake(Wake::Lenders);
        }
        self.set_process_outcome(id, status)
    }

    /// The first outcome stands.
    pub fn set_process_outcome(&self, id: i64, outcome: &str) -> Result<()> {
        let sql = "UPDATE processes SET outcome = ? WHERE id = ? AND outcome IS NULL";
        if self.run(sql, params![outcome, id])? > 0 { self.queue_report(id) } else { Ok(()) }
    }

    /// Has `report` queued when the command ends, or now if it has ended.
    pub fn report_end_of(&self, id: i64, report: &Request) -> Result<()> {
        self.run("UPDATE processes SET report = ? WHERE id = ?", params![to_json(report)?, id])?;
        self.queue_report(id)
    }

    /// Commands that end before the turn has begun share it.
    fn queue_report(&self, id: i64) -> Result<()> {
        let sql = "SELECT runner, session, report FROM processes
                   WHERE id = ? AND session NOT NULL AND outcome NOT NULL AND report NOT NULL";
        let due = self.one(sql, [id], |row| Ok((row.get(0)?, row.get(1)?, from_json::<Request>(row, 2)?)))?;
        let Some((runner, session, report)) = due else { return Ok(()) };
        let is_queued = self.queue(&session)?.iter().any(|turn| !turn.has_begun() && turn.request == report);
        if is_queued { Ok(()) } else { self.enqueue_for(runner, &session, &report).map(drop) }
    }

    /// The person's commands that have ended, and of which they are yet to be told.
    pub fn unreported_processes(&self, session: &SessionId, person: &Person) -> Result<Vec<Process>> {
        let filter = "session = ? AND person = ? AND outcome NOT NULL AND report NOT NULL";
        self.all(&format!("{SELECT} WHERE {filter} ORDER BY id"), params![session, person], process)
    }

    pub fn cancel_reports(&self, ids: &[i64]) -> Result<()> {
        ids.iter()
            .try_for_each(|id| self.run("UPDATE processes SET report = NULL WHERE id = ?", [id]).map(drop))
    }

    pub fn forget_process(&self, id: i64) -> Result<()> {
        self.run("DELETE FROM processes WHERE id = ?", [id]).map(drop)
    }

    /// Forgets the ended ones that have no session, and all but the newest `keep` of those that need no report.
    pub fn prune_processes(&self, keep: u32) -> Result<()> {
        let sql = "DELETE FROM processes WHERE ending IS NOT NULL AND (session IS NULL
                   OR report IS NULL AND id NOT IN (SELECT id FROM processes WHERE ending IS NOT NULL ORDER BY id DESC LIMIT ?))";
        self.run(sql, [keep]).map(drop)
    }

    pub fn process_tagged(&self, tag: i64) -> Result<Option<Process>> {
        self.one(&format!("{SELECT} WHERE tag = ?"), [tag], process)
    }

    pub fn processes(&self) -> Result<Vec<Process>> {
        self.all(SELECT, [], process)
    }

    /// Those that `person` may see and stop: their own, and for the owner everyone's.
    pub fn processes_of(&self, session: &SessionId, person: &Person) -> Result<Vec<Process>> {
        let mut all = self.all(&format!("{SELECT} WHERE session = ? ORDER BY id"), [session], process)?;
        all.retain(|process| person.is_owner() || process.person == *person);
        Ok(all)
    }
}
