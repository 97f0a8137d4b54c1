//! Small facts under a key, for state that needs no table of its own.

use anyhow::Result;

use super::{Db, Store};
use crate::domain::random_hex;

impl Db {
    pub fn fact(&self, key: &str) -> Result<Option<String>> {
        self.value("SELECT value FROM facts WHERE key = ?", [key])
    }

    pub fn facts_under(&self, prefix: &str) -> Result<Vec<(String, String)>> {
        let sql = "SELECT key, value FROM facts WHERE key >= ?1 AND key < ?1 || char(1114111) ORDER BY key";
        self.all(sql, [prefix], |row| row.try_into())
    }

    pub fn set_fact(&self, key: &str, value: Option<&str>) -> Result<()> {
        match value {
            Some(value) => self.run("INSERT OR REPLACE INTO facts VALUES (?, ?)", [key, value]).map(drop),
            None => self.run("DELETE FROM facts WHERE key = ?", [key]).map(drop),
        }
    }
}

impl Store {
    /// A random name for this database, by which other machines tell it from any other.
    pub async fn identity(&self) -> Result<String> {
        const KEY: &str = "identity";
        let create = |db: &Db| {
            let identity = db.fact(KEY)?.unwrap_or_else(|| random_hex(16));
            db.set_fact(KEY, Some(&identity)).map(|()| identity)
        };
        match self.read(|db| db.fact(KEY))? {
            Some(identity) => Ok(identity),
            None => self.write(create).await,
        }
    }
}
