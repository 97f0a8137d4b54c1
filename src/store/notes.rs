//! The notes about each person.

use anyhow::Result;
use rusqlite::params;

use super::Db;
use crate::domain::Person;
use crate::misuse::misuse;
use crate::{secrets, words};

pub const MAX_NOTE_CHARS: usize = 2500;
/// For each person, as is the next.
const MAX_NOTES: usize = 200;
const MAX_TOTAL_CHARS: usize = 20_000;

impl Db {
    /// Gives the note's number, which is the old one if it is there already. No note makes way for another.
    pub fn keep_note(&self, person: &Person, private: bool, text: &str) -> Result<i64> {
        let lines: Vec<_> = text.trim().lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
        let text = secrets::mask(&lines.join("\n"));
        let length = text.chars().count();
        let grouped = |number: usize| words::grouped(number as u64);
        if length > MAX_NOTE_CHARS {
            let (most, length) = (grouped(MAX_NOTE_CHARS), grouped(length));
            return Err(misuse!("A note has at most {most} characters, and this has {length}. Split it."));
        }
        if let Some((id, _)) = self.notes(person, private)?.into_iter().find(|(_, known)| *known == text) {
            return Ok(id);
        }
        let all = self.notes(person, true)?;
        let used: usize = all.iter().map(|(_, text)| text.chars().count()).sum();
        if all.len() >= MAX_NOTES || used + length > MAX_TOTAL_CHARS {
            return Err(misuse!(
                "The memory is full, so nothing was changed. It holds {MAX_NOTES} notes or {} characters for each \
                 person. Forget a note first.",
                grouped(MAX_TOTAL_CHARS)
            ));
        }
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
