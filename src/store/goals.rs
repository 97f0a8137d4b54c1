//! A session's goal, saved at every iteration.

use anyhow::Result;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{Db, Person, SessionId, Source, Wake, from_json, to_json};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    pub text: String,
    pub subgoals: Vec<String>,
    /// Rises with each change to the criteria, which makes a verdict in progress stale.
    pub revision: u32,
    pub status: GoalStatus,
    /// Who set it, and from where. Each iteration has their rights and reports there.
    pub person: Person,
    pub source: Source,
    pub iterations: u32,
    pub tokens: u64,
    /// The iterations and tokens already spent when it was last resumed: limits count from there.
    pub resumed_at: (u32, u64),
    pub errors_in_a_row: u32,
    pub stalls_in_a_row: u32,
    pub best_attempt: Option<String>,
    pub missing: Option<String>,
    /// A hash of the last iteration's outcome, to notice when nothing moves.
    pub last_outcome: Option<String>,
    /// What the worker changed and ran in earlier iterations, for the judge.
    pub evidence: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GoalStatus {
    Active,
    Paused(String),
    Done(String),
}

impl Db {
    pub fn goal(&self, session: &SessionId) -> Result<Option<Goal>> {
        self.one("SELECT goal FROM goals WHERE session = ?", [session], |row| from_json(row, 0))
    }

    pub fn save_goal(&self, session: &SessionId, goal: &Goal) -> Result<()> {
        self.wake(Wake::Session(session.clone()));
        self.run("INSERT OR REPLACE INTO goals VALUES (?, ?)", params![session, to_json(goal)?]).map(drop)
    }

    pub fn clear_goal(&self, session: &SessionId) -> Result<()> {
        self.run("DELETE FROM goals WHERE session = ?", [session]).map(drop)
    }
}
