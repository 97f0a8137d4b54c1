//! Open groups, pairing codes and what strangers have tried.

use std::time::Duration;

use anyhow::Result;
use baton_api::Id;
use rusqlite::params;

use super::{Db, blob_hash};
use crate::domain::{Address, Moment, Person, Platform, Time};

impl Db {
    pub fn is_open(&self, platform: Platform, space: &Id) -> Result<bool> {
        self.exists(
            "SELECT 1 FROM open_spaces WHERE platform = ? AND space = ?",
            params![platform.key(), space.0],
        )
    }

    pub fn set_open(&self, platform: Platform, space: &Id, open: bool) -> Result<()> {
        let sql = match open {
            true => "INSERT OR IGNORE INTO open_spaces VALUES (?, ?)",
            false => "DELETE FROM open_spaces WHERE platform = ? AND space = ?",
        };
        self.run(sql, params![platform.key(), space.0]).map(drop)
    }

    pub fn add_pair_code(&self, code: &str, person: &Person, expires_at: Moment) -> Result<()> {
        self.run("DELETE FROM pair_codes WHERE expires_at < ?", [Moment::now()])?;
        self.run("INSERT INTO pair_codes VALUES (?, ?, ?)", params![hash_of(code), person, expires_at])
            .map(drop)
    }

    pub fn has_pair_code(&self) -> Result<bool> {
        Ok(self.count("SELECT count(*) FROM pair_codes WHERE expires_at >= ?", [Moment::now()])? > 0)
    }

    /// Uses a code up, and says whom it was for.
    pub fn redeem_pair_code(&self, code: &str) -> Result<Option<Person>> {
        let sql = "DELETE FROM pair_codes WHERE hash = ? AND expires_at >= ? RETURNING person";
        self.value(sql, params![hash_of(code), Moment::now()])
    }

    /// Counts a try at pairing, and gives the number in the current window.
    pub fn count_pair_try(&self, account: &Address, window: Duration) -> Result<u64> {
        self.count(
            "INSERT INTO strangers (account, tries, tries_since, at) VALUES (?1, 1, ?2, ?4) ON CONFLICT DO UPDATE SET
             tries = iif(tries_since + ?3 < ?2, 1, tries + 1), tries_since = iif(tries_since + ?3 < ?2, ?2, tries_since)
             RETURNING tries",
            params![account, Moment::now(), window.as_millis() as i64, Time::now()],
        )
    }

    /// `true` only the first time for each account.
    pub fn take_hint(&self, account: &Address) -> Result<bool> {
        let sql = "INSERT INTO strangers (account, hinted, at) VALUES (?, 1, ?)
                   ON CONFLICT DO UPDATE SET hinted = 1 WHERE NOT hinted";
        Ok(self.run(sql, params![account, Time::now()])? == 1)
    }
}

/// However the code was typed: in either case, with dashes or with spaces.
fn hash_of(code: &str) -> String {
    let bare: String =
        code.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_uppercase()).collect();
    blob_hash(bare.as_bytes())
}
