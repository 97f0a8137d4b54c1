//! The API's tokens, browsers' sign-ins, and the codes that become those. Only hashes are kept.

use std::time::Duration;

use anyhow::Result;
use rusqlite::{Row, params};

use super::{Db, Wake};
use crate::domain::{Address, Moment, Person, Time};

const BROWSER_LAPSES_AFTER: Duration = Duration::from_hours(30 * 24);

#[derive(Clone, Debug)]
pub struct Token {
    pub name: String,
    pub person: Person,
    /// For a browser, that of its key.
    pub hash: Vec<u8>,
    /// Only a browser has one.
    pub cookie_hash: Option<Vec<u8>>,
    /// The direct chat that asked for a browser's link.
    pub chat: Option<Address>,
    pub created_at: Time,
    pub used_at: Option<Time>,
}

impl Token {
    pub fn is_browser(&self) -> bool {
        self.cookie_hash.is_some()
    }
}

/// What a code signs a browser in as.
pub struct SignInCode {
    pub person: Person,
    /// The hash of the token that asked for it.
    pub parent: Option<Vec<u8>>,
    /// The direct chat that asked for it.
    pub chat: Option<Address>,
}

const SELECT: &str = "SELECT name, person, hash, cookie_hash, chat, created_at, used_at FROM tokens";
/// Its parameter is [`lapsed_before`].
const HAS_LAPSED: &str = "(cookie_hash NOT NULL AND coalesce(used_at, created_at) < ?)";

fn lapsed_before() -> Time {
    Time(Time::now().0 - BROWSER_LAPSES_AFTER.as_millis() as i64)
}

fn token(row: &Row) -> rusqlite::Result<Token> {
    let (name, person, hash, cookie_hash, chat, created_at, used_at) = row.try_into()?;
    Ok(Token { name, person, hash, cookie_hash, chat, created_at, used_at })
}

impl Db {
    /// `false` if the name is taken.
    pub fn add_token(&self, name: &str, person: &Person, hash: &[u8]) -> Result<bool> {
        let sql = "INSERT OR IGNORE INTO tokens (name, person, hash, created_at) VALUES (?, ?, ?, ?)";
        Ok(self.run(sql, params![name, person, hash, Time::now()])? > 0)
    }

    pub fn token_with(&self, hash: &[u8]) -> Result<Option<Token>> {
        self.one(
            &format!("{SELECT} WHERE hash = ? AND NOT {HAS_LAPSED}"),
            params![hash, lapsed_before()],
            token,
        )
    }

    pub fn tokens(&self) -> Result<Vec<Token>> {
        self.all(&format!("{SELECT} WHERE NOT {HAS_LAPSED} ORDER BY created_at"), [lapsed_before()], token)
    }

    pub fn mark_token_used(&self, name: &str) -> Result<()> {
        self.run("UPDATE tokens SET used_at = ? WHERE name = ?", params![Time::now(), name]).map(drop)
    }

    /// Also ends the codes and the sign-ins that it asked for. `false` if there was none of this name.
    pub fn revoke_token(&self, name: &str) -> Result<bool> {
        self.wake(Wake::Tokens);
        for table in ["sign_in_codes", "tokens"] {
            self.run(
                &format!("DELETE FROM {table} WHERE parent = (SELECT hash FROM tokens WHERE name = ?)"),
                [name],
            )?;
        }
        Ok(self.run("DELETE FROM tokens WHERE name = ?", [name])? > 0)
    }

    /// Of that person's codes, only the newest `kept` stay.
    pub fn add_sign_in_code(
        &self,
        hash: &[u8],
        code: &SignInCode,
        expires_at: Moment,
        kept: u32,
    ) -> Result<()> {
        self.run(
            "INSERT INTO sign_in_codes (hash, person, parent, chat, expires_at) VALUES (?, ?, ?, ?, ?)",
            params![hash, code.person, code.parent, code.chat, expires_at],
        )?;
        let sql = "DELETE FROM sign_in_codes WHERE expires_at < ?
                   OR id IN (SELECT id FROM sign_in_codes WHERE person = ? ORDER BY id DESC LIMIT -1 OFFSET ?)";
        self.run(sql, params![Moment::now(), code.person, kept]).map(drop)
    }

    pub fn sign_in_code(&self, hash: &[u8]) -> Result<Option<SignInCode>> {
        let sql = "SELECT person, parent, chat FROM sign_in_codes WHERE hash = ? AND expires_at >= ?";
        self.one(sql, params![hash, Moment::now()], |row| {
            Ok(SignInCode { person: row.get(0)?, parent: row.get(1)?, chat: row.get(2)? })
        })
    }

    pub fn delete_sign_in_code(&self, hash: &[u8]) -> Result<()> {
        self.run("DELETE FROM sign_in_codes WHERE hash = ?", [hash]).map(drop)
    }

    /// `false` if the name is taken.
    pub fn add_browser(
        &self,
        name: &str,
        code: &SignInCode,
        key_hash: &[u8],
        cookie_hash: &[u8],
    ) -> Result<bool> {
        self.delete_lapsed_browsers()?;
        let sql = "INSERT OR IGNORE INTO tokens (name, person, parent, chat, hash, cookie_hash, created_at)
                   VALUES (?, ?, ?, ?, ?, ?, ?)";
        Ok(self.run(
            sql,
            params![name, code.person, code.parent, code.chat, key_hash, cookie_hash, Time::now()],
        )? > 0)
    }

    pub fn revoke_browser_with(&self, cookie_hash: &[u8]) -> Result<()> {
        self.wake(Wake::Tokens);
        self.run("DELETE FROM tokens WHERE cookie_hash = ?", [cookie_hash]).map(drop)
    }

    /// Also ends their unused codes. Gives the number of browsers.
    pub fn revoke_browsers_of(&self, person: &Person) -> Result<u64> {
        self.wake(Wake::Tokens);
        self.delete_lapsed_browsers()?;
        self.run("DELETE FROM sign_in_codes WHERE person = ?", [person])?;
        Ok(self.run("DELETE FROM tokens WHERE person = ? AND cookie_hash NOT NULL", [person])? as u64)
    }

    fn delete_lapsed_browsers(&self) -> Result<()> {
        self.run(&format!("DELETE FROM tokens WHERE {HAS_LAPSED}"), [lapsed_before()]).map(drop)
    }
}
