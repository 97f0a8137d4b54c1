//! The commands that tools started, so that any Baton process can find and stop them.

use anyhow::Result;
use rusqlite::{Row, params};

use super::Db;
use crate::domain::{Person, RunnerId, SessionId, Time};

#[derive(Clone, Debug)]
pub struct Process {
    pub id: i64,
    /// The mark that every process of the command carries.
    pub tag: i64,
    pub runner: RunnerId,
    pub person: Person,
    pub command: String,
    pub started_at: Time,
    /// `None` for as long as any of its processes may be alive.
    pub status: Option<String>,
}

const SELECT: &str = "SELECT id, tag, runner, person, command, started_at, ending FROM processes";

fn process(row: &Row) -> rusqlite::Result<Process> {
    let (id, tag, runner, person, command, started_at, status) = row.try_into()?;
    Ok(Process { id, tag, runner, person, command, started_at, status })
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
        let sql = "UPDATE processes SET ending = ? WHERE id = ? AND ending IS NULL";
        self.run(sql, params![status, id]).map(drop)
    }

    pub fn forget_process(&self, id: i64) -> Result<()> {
        self.run("DELETE FROM processes WHERE id = ?", [id]).map(drop)
    }

    /// Forgets the ended ones that have no session, and all but the newest `keep` of the rest.
    pub fn prune_processes(&self, keep: u32) -> Result<()> {
        let sql = "DELETE FROM processes WHERE ending IS NOT NULL AND (session IS NULL
                   OR id NOT IN (SELECT id FROM processes WHERE ending IS NOT NULL ORDER BY id DESC LIMIT ?))";
        self.run(sql, [keep]).map(drop)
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
