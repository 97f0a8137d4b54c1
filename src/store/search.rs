//! Full-text search over what was said.

use anyhow::Result;
use rusqlite::params;

use super::Db;
use super::log::{COLUMNS, entry};
use crate::domain::{Address, Body, Entry, Person, Seq, SessionId};

impl Db {
    pub(super) fn index_entry(&self, id: i64, body: &Body) -> Result<()> {
        if let Some(text) = body.speech() {
            self.run("INSERT INTO search (rowid, words) VALUES (?, ?)", params![id, spaced(text)])?;
        }
        Ok(())
    }

    /// The index keeps no copy of the text, so it must be told again which words to remove.
    pub(super) fn unindex_entry(&self, id: i64, body: &Body) -> Result<()> {
        if let Some(text) = body.speech() {
            self.run(
                "INSERT INTO search (search, rowid, words) VALUES ('delete', ?, ?)",
                params![id, spaced(text)],
            )?;
        }
        Ok(())
    }

    /// The newest entries that hold every word, from the sessions that have been in `group` or,
    /// without one, from those of `person`.
    pub fn search(
        &self,
        person: &Person,
        group: Option<&Address>,
        words: &str,
        limit: u32,
    ) -> Result<Vec<(SessionId, Entry)>> {
        let Some(query) = query(words) else { return Ok(Vec::new()) };
        let sql = format!(
            "SELECT {COLUMNS}, session FROM search
             CROSS JOIN entries ON entries.id = search.rowid CROSS JOIN sessions ON sessions.id = session
             WHERE search MATCH ?1 AND iif(?3 IS NULL, owner = ?2, session IN (SELECT session FROM shares WHERE chat = ?3))
             ORDER BY search.rowid DESC LIMIT ?4"
        );
        self.all(&sql, params![query, person, group, limit], |row| Ok((row.get(6)?, entry(row)?)))
    }

    /// For each of a person's sessions, the newest entry that holds every word. Baton's notes and prompts
    /// count only for the owner, since they may quote what the owner's tools gave.
    pub fn newest_hits(&self, person: &Person, words: &str) -> Result<Vec<(SessionId, Seq)>> {
        let Some(query) = query(words) else { return Ok(Vec::new()) };
        let sql = "SELECT session, max(seq) FROM search
                   CROSS JOIN entries ON entries.id = search.rowid CROSS JOIN sessions ON sessions.id = session
                   WHERE search MATCH ?1 AND owner = ?2
                   AND iif(?3, 1, body ->> 'kind' != 'note' AND body ->> 'internal' IS NULL)
                   GROUP BY session";
        self.all(sql, params![query, person, person.is_owner()], |row| row.try_into())
    }
}

/// Each word as a quoted prefix, so that nothing typed is taken for query syntax.
fn query(words: &str) -> Option<String> {
    let words = words.split_whitespace().filter(|word| word.chars().any(char::is_alphanumeric)).take(32);
    let terms: Vec<_> =
        words.map(|word| format!("\"{}\"*", spaced(&word.replace(['"', '\0'], " ")))).collect();
    (!terms.is_empty()).then(|| terms.join(" "))
}

/// Makes a word of each character in scripts that do not put spaces between words. Removal from
/// the index depends on this, so a change here needs a migration that rebuilds it.
fn spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\u{0e00}'..='\u{109f}'
            | '\u{1780}'..='\u{17ff}'
            | '\u{2e80}'..='\u{d7af}'
            | '\u{f900}'..='\u{faff}'
            | '\u{ff66}'..='\u{ff9f}'
            | '\u{20000}'..='\u{3ffff}' => spaced.extend([' ', c, ' ']),
            _ => spaced.push(c),
        }
    }
    spaced
}
