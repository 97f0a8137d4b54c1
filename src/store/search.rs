//! Full-text search over what was said.

use anyhow::Result;
use rusqlite::params;

use super::log::{COLUMNS, entry};
use super::search_index::spaced;
use super::{Db, to_json};
use crate::domain::{Address, Entry, Person, Seq, SessionId};

/// The rows that match `?1`, a query.
const INDEXED: &str = "SELECT rowid AS hit FROM search WHERE search MATCH ?1";
/// The rows in `?2`, which are the matches that are not in the index yet.
const WAITING: &str = "SELECT value AS hit FROM json_each(?2)";
const JOINED: &str = "CROSS JOIN entries ON entries.id = hit CROSS JOIN sessions ON sessions.id = session";

impl Db {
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
        let (waiting, mut found) = (to_json(&self.waiting_hits(&query)?)?, Vec::new());
        // Apart, so that the index is read no further than the limit.
        for hits in [WAITING, INDEXED] {
            let sql = format!(
                "SELECT {COLUMNS}, session FROM ({hits}) {JOINED}
                 WHERE iif(?4 IS NULL, owner = ?3, session IN (SELECT session FROM shares WHERE chat = ?4))
                 ORDER BY hit DESC LIMIT ?5"
            );
            let values = params![query, waiting, person, group, limit - found.len() as u32];
            found.extend(self.all(&sql, values, |row| Ok((row.get(6)?, entry(row)?)))?);
        }
        Ok(found)
    }

    /// For each of a person's sessions, the newest entry that holds every word. Baton's notes and prompts
    /// count only for the owner, since they may quote what the owner's tools gave.
    pub fn newest_hits(&self, person: &Person, words: &str) -> Result<Vec<(SessionId, Seq)>> {
        let Some(query) = query(words) else { return Ok(Vec::new()) };
        let sql = format!(
            "SELECT session, max(seq) FROM ({WAITING} UNION ALL {INDEXED}) {JOINED}
             WHERE owner = ?3 AND iif(?4, 1, body ->> 'kind' != 'note' AND body ->> 'internal' IS NULL)
             GROUP BY session"
        );
        let waiting = to_json(&self.waiting_hits(&query)?)?;
        self.all(&sql, params![query, waiting, person, person.is_owner()], |row| row.try_into())
    }
}

/// Each word as a quoted prefix, so that nothing typed is taken for query syntax.
fn query(words: &str) -> Option<String> {
    let words = words.split_whitespace().filter(|word| word.chars().any(char::is_alphanumeric)).take(32);
    let terms: Vec<_> =
        words.map(|word| format!("\"{}\"*", spaced(&word.replace(['"', '\0'], " ")))).collect();
    (!terms.is_empty()).then(|| terms.join(" "))
}
