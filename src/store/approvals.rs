//! Questions to the owner about what a tool may do, and standing answers.

use anyhow::Result;
use rusqlite::params;

use super::{Db, Wake};
use crate::domain::{SessionId, TurnId};

#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    pub id: i64,
    pub session: SessionId,
    /// Markdown.
    pub text: String,
    /// What an answer "for this session" allows from then on.
    pub grants: String,
}

impl Db {
    pub fn ask(&self, turn: TurnId, text: &str, grants: &str) -> Result<i64> {
        self.run(
            "INSERT INTO approvals (turn, question, grants) VALUES (?, ?, ?)",
            params![turn, text, grants],
        )?;
        Ok(self.connection.last_insert_rowid())
    }

    pub fn open_questions(&self) -> Result<Vec<Question>> {
        let sql =
            "SELECT approvals.id, session, question, grants FROM approvals JOIN inbox ON inbox.id = turn
                   WHERE allowed IS NULL ORDER BY approvals.id";
        self.all(sql, [], |row| {
            let (id, session, text, grants) = row.try_into()?;
            Ok(Question { id, session, text, grants })
        })
    }

    /// The first answer wins.
    pub fn answer(&self, id: i64, session: &SessionId, allowed: bool) -> Result<bool> {
        self.wake(Wake::Session(session.clone()));
        Ok(self
            .run("UPDATE approvals SET allowed = ? WHERE id = ? AND allowed IS NULL", params![allowed, id])?
            == 1)
    }

    pub fn answer_to(&self, id: i64) -> Result<Option<bool>> {
        self.value("SELECT allowed FROM approvals WHERE id = ?", [id])
    }

    pub fn grant(&self, session: &SessionId, grants: &str) -> Result<()> {
        self.run("INSERT OR IGNORE INTO grants VALUES (?, ?)", params![session, grants]).map(drop)
    }

    pub fn is_granted(&self, session: &SessionId, grants: &str) -> Result<bool> {
        self.exists("SELECT 1 FROM grants WHERE session = ? AND grants = ?", params![session, grants])
    }
}
