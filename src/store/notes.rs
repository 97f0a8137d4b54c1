//! The model's notes about each person.

use anyhow::Result;
use rusqlite::params;

use super::Db;
use crate::domain::Person;

impl Db {
    pub fn add_note(&self, person: &Person, text: &str, private: bool) -> Result<i64> {
        self.run(
            "INSERT INTO notes (person, text, private) VALUES (?, ?, ?)",
            params![person, text, private],
        )?;
        Ok(self.connection.last_insert_rowid())
    }

    /// Each note's number and text. Those made in private are left out unless this is private too.
    pub fn notes(&self, person: &Person, in_private: bool) -> Result<Vec<(i64, String)>> {
        let sql = "SELECT id, text FROM notes WHERE person = ? AND (? OR NOT private) ORDER BY id";
        self.all(sql, params![person, in_private], |row| row.try_into())
    }

    /// Deletes one of the notes that [`Db::notes`] gives.
    pub fn forget_note(&self, person: &Person, in_private: bool, id: i64) -> Result<bool> {
        let sql = "DELETE FROM notes WHERE person = ? AND (? OR NOT private) AND id = ?";
        Ok(self.run(sql, params![person, in_private, id])? == 1)
    }
}
