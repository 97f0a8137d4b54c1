//! Small facts under a key, for state that needs no table of its own.

use anyhow::Result;

use super::Db;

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
