//! The API's tokens. Only their hashes are kept.

use anyhow::Result;
use rusqlite::{Row, params};

use super::{Db, Wake};
use crate::domain::{Person, Time};

#[derive(Clone, Debug)]
pub struct Token {
    pub name: String,
    pub person: Person,
    pub hash: Vec<u8>,
    pub created_at: Time,
    pub used_at: Option<Time>,
}

const SELECT: &str = "SELECT name, person, hash, created_at, used_at FROM tokens";

fn token(row: &Row) -> rusqlite::Result<Token> {
    let (name, person, hash, created_at, used_at) = row.try_into()?;
    Ok(Token { name, person, hash, created_at, used_at })
}

impl Db {
    /// `false` if the name is taken.
    pub fn add_token(&self, name: &str, person: &Person, hash: &[u8]) -> Result<bool> {
        let sql = "INSERT OR IGNORE INTO tokens (name, person, hash, created_at) VALUES (?, ?, ?, ?)";
        Ok(self.run(sql, params![name, person, hash, Time::now()])? > 0)
    }

    pub fn token_with(&self, hash: &[u8]) -> Result<Option<Token>> {
        self.one(&format!("{SELECT} WHERE hash = ?"), [hash], token)
    }

    pub fn tokens(&self) -> Result<Vec<Token>> {
        self.all(&format!("{SELECT} ORDER BY created_at"), [], token)
    }

    pub fn mark_token_used(&self, name: &str) -> Result<()> {
        self.run("UPDATE tokens SET used_at = ? WHERE name = ?", params![Time::now(), name]).map(drop)
    }

    /// `false` if there was none of this name.
    pub fn revoke_token(&self, name: &str) -> Result<bool> {
        self.wake(Wake::Tokens);
        Ok(self.run("DELETE FROM tokens WHERE name = ?", [name])? > 0)
    }
}
