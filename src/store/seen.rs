//! The inputs that have come before, since platforms and clients may send one twice.

use anyhow::Result;
use rusqlite::params;

use super::Db;

impl Db {
    /// `false` if this input has come before. `digest` stands for what it says.
    pub fn first_sight(&self, input: &str, digest: Option<i64>) -> Result<bool> {
        Ok(self.run("INSERT OR IGNORE INTO seen VALUES (?, ?)", params![input, digest])? == 1)
    }

    pub fn has_seen(&self, input: &str) -> Result<bool> {
        self.exists("SELECT 1 FROM seen WHERE input = ?", [input])
    }

    /// `false` if the input says what it said before.
    pub fn change_digest(&self, input: &str, digest: i64) -> Result<bool> {
        let sql = "UPDATE seen SET digest = ?2 WHERE input = ?1 AND digest IS NOT ?2";
        Ok(self.run(sql, params![input, digest])? == 1)
    }
}
