//! Standing approvals.

use anyhow::Result;
use rusqlite::{Row, params};

use super::{Db, from_json, to_json};
use crate::domain::{Grant, Person, SessionId, Terms};

const SELECT: &str = "SELECT id, person, session, subject, prefix, terms FROM grants";

impl Db {
    /// Gives its number. One for the same thing gets the new terms, and keeps its number.
    pub fn grant(&self, Grant { person, session, subject, prefix, terms }: &Grant) -> Result<i64> {
        let (prefix, terms) = (to_json(prefix)?, to_json(terms)?);
        let values = params![terms, person, session, subject, prefix];
        let sql =
            "UPDATE grants SET terms = ? WHERE person = ? AND session IS ? AND subject = ? AND prefix = ?
                   RETURNING id";
        if let Some(id) = self.value(sql, values)? {
            return Ok(id);
        }
        self.run(
            "INSERT INTO grants (terms, person, session, subject, prefix) VALUES (?, ?, ?, ?, ?)",
            values,
        )?;
        Ok(self.connection.last_insert_rowid())
    }

    pub fn grants_covering(
        &self,
        person: &Person,
        session: &SessionId,
        subject: &str,
        terms: &Terms,
    ) -> Result<Vec<Grant>> {
        let sql = format!("{SELECT} WHERE person = ? AND (session = ? OR session IS NULL)");
        let grants = self.all(&sql, params![person, session], numbered)?.into_iter().map(|(_, grant)| grant);
        Ok(grants.filter(|grant| grant.covers(subject, terms)).collect())
    }

    pub fn grants(&self) -> Result<Vec<(i64, Grant)>> {
        self.all(&format!("{SELECT} ORDER BY id"), [], numbered)
    }

    /// `false` if there was none with this number.
    pub fn revoke(&self, id: i64) -> Result<bool> {
        Ok(self.run("DELETE FROM grants WHERE id = ?", [id])? > 0)
    }

    /// Gives how many there were.
    pub fn revoke_all(&self) -> Result<usize> {
        self.run("DELETE FROM grants", [])
    }
}

fn numbered(row: &Row) -> rusqlite::Result<(i64, Grant)> {
    let grant = Grant {
        person: row.get(1)?,
        session: row.get(2)?,
        subject: row.get(3)?,
        prefix: from_json(row, 4)?,
        terms: from_json(row, 5)?,
    };
    Ok((row.get(0)?, grant))
}
