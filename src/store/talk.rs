//! What people said to each other in the chats that Baton listens to.

use std::time::Duration;

use anyhow::Result;
use rusqlite::params;

use super::Db;
use crate::domain::{Address, Time};

impl Db {
    /// Keeps no more than the chat's last `limit` lines.
    pub fn add_talk(&self, chat: &Address, input: &str, line: &str, limit: u32) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO talk (chat, input, line, at) VALUES (?, ?, ?, ?)";
        self.run(sql, params![chat, input, line, Time::now()])?;
        let older = "SELECT id FROM talk WHERE chat = ? ORDER BY id DESC LIMIT -1 OFFSET ?";
        self.run(&format!("DELETE FROM talk WHERE id IN ({older})"), params![chat, limit]).map(drop)
    }

    pub fn edit_talk(&self, chat: &Address, input: &str, line: &str) -> Result<()> {
        self.run("UPDATE talk SET line = ? WHERE chat = ? AND input = ?", params![line, chat, input])
            .map(drop)
    }

    /// Oldest first.
    pub fn talk(&self, chat: &Address) -> Result<Vec<String>> {
        self.column("SELECT line FROM talk WHERE chat = ? ORDER BY id", [chat])
    }

    pub fn forget_talk(&self, chat: &Address) -> Result<()> {
        self.run("DELETE FROM talk WHERE chat = ?", [chat]).map(drop)
    }

    pub fn forget_line(&self, chat: &Address, input: &str) -> Result<()> {
        self.run("DELETE FROM talk WHERE chat = ? AND input = ?", params![chat, input]).map(drop)
    }

    pub fn oldest_talk(&self) -> Result<Option<Time>> {
        Ok(self.value("SELECT min(at) FROM talk", [])?.flatten())
    }

    pub fn forget_talk_older_than(&self, age: Duration) -> Result<()> {
        let age = i64::try_from(age.as_millis())?;
        self.run("DELETE FROM talk WHERE at <= ? - ?", params![Time::now(), age]).map(drop)
    }
}
