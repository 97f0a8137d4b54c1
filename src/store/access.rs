//! Open groups, pairing codes and what strangers have tried.

use std::time::Duration;

use anyhow::Result;
use baton_api::Platform;
use rusqlite::params;

use super::{Db, blob_hash};
use crate::domain::{Address, Person, Time};

impl Db {
    pub fn is_open(&self, platform: Platform, space: i64) -> Result<bool> {
        self.exists(
            "SELECT 1 FROM open_spaces WHERE platform = ? AND space = ?",
            params![platform.key(), space],
        )
    }

    pub fn set_open(&self, platform: Platform, space: i64, open: bool) -> Result<()> {
        let sql = match open {
            true => "INSERT OR IGNORE INTO open_spaces VALUES (?, ?)",
            false => "DELETE FROM open_spaces WHERE platform = ? AND space = ?",
        };
        self.run(sql, params![platform.key(), space]).map(drop)
    }

    pub fn add_pair_code(&self, code: &str, person: &Person, expires_at: Time) -> Result<()> {
        self.run("DELETE FROM pair_codes WHERE expires_at < ?", [Time::now()])?;
        self.run(
            "INSERT INTO pair_codes VALUES (?, ?, ?)",
            params![blob_hash(code.as_bytes()), person, expires_at],
        )
        .map(drop)
    }

    /// Uses a code up, and says whom it was for.
    pub fn redeem_pair_code(&self, code: &str) -> Result<Option<Person>> {
        let sql = "DELETE FROM pair_codes WHERE hash = ? AND expires_at >= ? RETURNING person";
        self.value(sql, params![blob_hash(code.as_bytes()), Time::now()])
    }

    /// Counts a try at pairing, and gives the number in the current window.
    pub fn count_pair_try(&self, account: &Address, window: Duration) -> Result<u64> {
        self.count(
            "INSERT INTO strangers (account, tries, tries_since) VALUES (?1, 1, ?2) ON CONFLICT DO UPDATE SET
             tries = iif(tries_since + ?3 < ?2, 1, tries + 1), tries_since = iif(tries_since + ?3 < ?2, ?2, tries_since)
             RETURNING tries",
            params![account, Time::now(), window.as_millis() as i64],
        )
    }

    /// `true` only the first time for each account.
    pub fn take_hint(&self, account: &Address) -> Result<bool> {
        let sql = "INSERT INTO strangers (account, hinted) VALUES (?, 1) ON CONFLICT DO UPDATE SET hinted = 1 WHERE NOT hinted";
        Ok(self.run(sql, [account])? == 1)
    }
}
