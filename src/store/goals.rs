//! A session's goal, saved at every iteration.

use anyhow::Result;
use rusqlite::params;

use super::{Db, Wake, from_json, to_json};
use crate::domain::{Goal, Person, SessionId};

impl Db {
    pub fn goal(&self, session: &SessionId) -> Result<Option<Goal>> {
        self.one("SELECT goal FROM goals WHERE session = ?", [session], |row| from_json(row, 0))
    }

    pub fn sessions_with_goals(&self) -> Result<Vec<SessionId>> {
        self.column("SELECT session FROM goals", [])
    }

    /// Those whose goal waits for this person's answer.
    pub fn sessions_asking(&self, person: &Person) -> Result<Vec<SessionId>> {
        self.column(
            "SELECT session FROM goals WHERE goal ->> 'question' NOT NULL AND goal ->> 'person' = ?",
            [person],
        )
    }

    pub fn save_goal(&self, session: &SessionId, goal: &Goal) -> Result<()> {
        self.wake(Wake::Session(session.clone()));
        self.run("INSERT OR REPLACE INTO goals VALUES (?, ?)", params![session, to_json(goal)?]).map(drop)
    }

    pub fn clear_goal(&self, session: &SessionId) -> Result<()> {
        self.run("DELETE FROM goals WHERE session = ?", [session]).map(drop)
    }
}
