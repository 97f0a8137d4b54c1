//! The inputs that have come before, since platforms and clients may send one twice.

use std::time::Duration;

use anyhow::Result;
use baton_api::Accepted;
use rusqlite::params;

use super::{Db, from_json, to_json};
use crate::domain::Time;

const RECEIPTS_KEPT_FOR: Duration = Duration::from_hours(24);

impl Db {
    /// `false` if this input has come before. `digest` stands for what it says.
    pub fn first_sight(&self, input: &str, digest: Option<i64>) -> Result<bool> {
        Ok(self.run("INSERT OR IGNORE INTO seen VALUES (?, ?, ?)", params![input, digest, Time::now()])? == 1)
    }

    pub fn keep_receipt(&self, input: &str, accepted: &Accepted) -> Result<()> {
        let now = Time::now();
        self.run("DELETE FROM receipts WHERE at < ?", [now.0 - RECEIPTS_KEPT_FOR.as_millis() as i64])?;
        self.run("INSERT INTO receipts VALUES (?, ?, ?)", params![input, to_json(accepted)?, now]).map(drop)
    }

    pub fn receipt(&self, input: &str) -> Result<Option<Accepted>> {
        self.one("SELECT accepted FROM receipts WHERE input = ?", [input], |row| from_json(row, 0))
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
