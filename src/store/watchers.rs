//! Open terminals, and the drafts through which they follow turns that run elsewhere.

use anyhow::Result;
use baton_api::Progress;
use rusqlite::params;

use super::{Db, from_json, to_json};
use crate::domain::{RunnerId, SessionId, TurnId};

impl Db {
    pub fn watch(&self, session: &SessionId) -> Result<()> {
        self.run("INSERT OR REPLACE INTO watchers VALUES (?, ?)", params![self.me, session]).map(drop)
    }

    /// Some of them may have died.
    pub fn watchers(&self, session: &SessionId) -> Result<Vec<RunnerId>> {
        self.column("SELECT runner FROM watchers WHERE session = ?", [session])
    }

    pub fn save_draft(&self, turn: TurnId, progress: &Progress) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO drafts SELECT id, ? FROM inbox WHERE id = ?";
        self.run(sql, params![to_json(progress)?, turn]).map(drop)
    }

    pub fn draft(&self, turn: TurnId) -> Result<Option<Progress>> {
        self.one("SELECT progress FROM drafts WHERE turn = ?", [turn], |row| from_json(row, 0))
    }
}
