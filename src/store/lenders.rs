//! The processes on other machines that lend folders, and the commands that they keep running.

use std::path::PathBuf;

use anyhow::Result;
use rusqlite::{Row, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Db, Wake, from_json, to_json};
use crate::domain::{Folder, LenderId, Moment, Person, RunnerId, SessionId, Time, TurnId};

/// What a lender says of itself when it connects.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Offer {
    pub machine: String,
    /// Tells apart two machines that were given one name.
    pub identity: String,
    pub kind: LenderKind,
    /// Absolute, and free of links.
    pub folders: Vec<PathBuf>,
    /// What `~` stands for.
    pub home: PathBuf,
    pub has_browser: bool,
    /// It shows checkpoints as data, and rolls back to one by its id. Older versions do neither.
    #[serde(default)]
    pub has_checkpoint_ids: bool,
}

/// In the order of how long it is likely to stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LenderKind {
    /// `baton -p`.
    Script,
    Terminal,
    /// `baton lend`.
    Service,
}

#[derive(Clone, Debug)]
pub struct LenderRow {
    pub id: LenderId,
    pub offer: Offer,
    /// The process that holds its connection.
    pub runner: RunnerId,
    /// Opens that process's relay. Each connection has a new one.
    pub key: String,
    /// When it was last heard, if it has since gone without a word.
    pub dropped_at: Option<Moment>,
}

/// A command on a lender's machine that is running, or whose output is kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LentProcess {
    pub tag: i64,
    pub session: SessionId,
    pub command: String,
    pub status: Option<String>,
    pub outcome: Option<String>,
}

impl Offer {
    pub fn covers(&self, folder: &Folder) -> bool {
        folder.machine.as_ref() == Some(&self.machine)
            && self.folders.iter().any(|lent| folder.path.starts_with(lent))
    }
}

impl LenderRow {
    pub fn is_connected(&self, db: &Db) -> bool {
        self.dropped_at.is_none() && db.is_alive(self.runner)
    }
}

fn lender(row: &Row) -> rusqlite::Result<LenderRow> {
    let (id, runner, key, dropped_at) = row.try_into()?;
    Ok(LenderRow { id, runner, key, dropped_at, offer: from_json(row, 4)? })
}

impl Db {
    /// Oldest first.
    pub fn lenders(&self) -> Result<Vec<LenderRow>> {
        self.all("SELECT id, runner, key, dropped_at, offer FROM lenders ORDER BY connected_at", [], lender)
    }

    /// This process holds its connection from now on.
    pub fn connect_lender(&self, id: LenderId, offer: &Offer, key: &str) -> Result<()> {
        self.wake(Wake::Lenders);
        let sql = "INSERT OR REPLACE INTO lenders VALUES (?, ?, ?, ?, ?, NULL)";
        self.run(sql, params![id, to_json(offer)?, self.me, key, Time::now()]).map(drop)
    }

    /// Does nothing if it has connected again since.
    pub fn drop_lender(&self, key: &str, last_heard: Moment) -> Result<()> {
        self.wake(Wake::Lenders);
        let sql = "UPDATE lenders SET dropped_at = ? WHERE key = ? AND dropped_at IS NULL";
        self.run(sql, params![last_heard, key]).map(drop)
    }

    /// For one that has exited. Its commands ended with it.
    pub fn forget_lender(&self, id: LenderId) -> Result<()> {
        self.wake(Wake::Lenders);
        let sql = "SELECT id FROM processes WHERE lender = ? AND ending IS NULL";
        let running: Vec<i64> = self.column(sql, [id])?;
        // Whoever closes a terminal expects its commands to end. A chat is told.
        let sql = "UPDATE processes SET report = NULL
                   WHERE lender = ?1 AND ending IS NULL AND report ->> '$.source.remote.lender' = ?1";
        self.run(sql, [id])?;
        running
            .into_iter()
            .try_for_each(|id| self.end_process(id, "cut off when Baton exited on its machine"))?;
        self.run("DELETE FROM lenders WHERE id = ?", [id]).map(drop)
    }

    pub fn lender_of(&self, turn: TurnId) -> Result<Option<LenderId>> {
        self.value("SELECT lender FROM inbox WHERE id = ?", [turn])
    }

    pub fn set_lender_of(&self, turn: TurnId, lender: LenderId) -> Result<()> {
        self.run("UPDATE inbox SET lender = ? WHERE id = ?", params![lender, turn]).map(drop)
    }

    /// Brings the record of a lender's command up to date.
    pub fn track_lent_process(&self, lender: LenderId, process: &LentProcess) -> Result<()> {
        let LentProcess { tag, session, command, status, outcome } = process;
        let id = match self.process_tagged(*tag)? {
            Some(known) => known.id,
            None if self.find_session(session)?.is_none() => return Ok(()),
            None => {
                let id = self.add_process(*tag, Some(session), &Person::owner(), command)?;
                self.run(
                    "UPDATE processes SET runner = ?, lender = ? WHERE id = ?",
                    params![RunnerId::NOBODY, lender, id],
                )?;
                id
            }
        };
        outcome.iter().try_for_each(|outcome| self.set_process_outcome(id, outcome))?;
        status.iter().try_for_each(|status| self.end_process(id, status))
    }
}
