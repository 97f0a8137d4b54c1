//! Keeping the full-text index in step with the log.
//!
//! Adding to the index costs about as much for one short message as for dozens, so the newest entries
//! wait for a batch, and a search reads them directly. An index's mark says how far it reaches.
//!
//! Deleted words are overwritten in place, which is slow. After a large deletion a new index is built
//! beside the old one instead, and then takes its place.

use anyhow::Result;
use rusqlite::{Connection, params};

use super::Db;
use super::batches::{COPIED, weight};
use super::log::{COLUMNS, entry};
use super::sessions::{DELETED, UNINDEXED};
use crate::domain::Body;

const LIVE: &str = "search";
const NEXT: &str = "search_next";
/// As in the first migration.
const DEFINITION: &str = "fts5 (words, content = '', tokenize = 'unicode61 remove_diacritics 2')";

/// With the next, it bounds what a search has to read beside the index.
const MAX_WAITING: i64 = 64;
const MAX_WAITING_BYTES: usize = 2048;

/// Overwriting a word in the index costs about this many times as much as adding it.
const OVERWRITING_COST: u64 = 40;
/// Less than this is overwritten within a second.
const LEAST_WORTH_A_REBUILD: u64 = 64 << 10;
/// Each has about 4 kB.
const OLD_BLOCKS_A_BATCH: usize = 256;

impl Db {
    pub(super) fn index_entry(&self, id: i64, body: &Body) -> Result<()> {
        for (index, through) in self.marks()? {
            let is_long = body.speech().is_some_and(|text| text.len() > MAX_WAITING_BYTES);
            if id <= through {
                // A fork's older entries get rows below the mark, and so do those that follow a deletion.
                self.add_words(&index, id, body)?;
            } else if index == LIVE && (is_long || id - through >= MAX_WAITING) {
                while self.extend(LIVE)? {}
            }
        }
        Ok(())
    }

    /// The index keeps no copy of the text, so it must be told again which words to remove.
    pub(super) fn unindex_entry(&self, id: i64, body: &Body) -> Result<()> {
        let Some(text) = body.speech() else { return Ok(()) };
        for (index, _) in self.marks()?.into_iter().filter(|(_, through)| id <= *through) {
            let sql = format!("INSERT INTO {index} ({index}, rowid, words) VALUES ('delete', ?, ?)");
            self.run(&sql, params![id, spaced(text)])?;
        }
        Ok(())
    }

    /// The rows of the entries that match and are not in the index yet.
    pub(super) fn waiting_hits(&self, query: &str) -> Result<Vec<i64>> {
        let sql = format!("SELECT {COLUMNS}, id FROM entries WHERE id > ?");
        let waiting =
            self.all(&sql, [self.mark(LIVE)?], |row| Ok((row.get::<_, i64>(6)?, entry(row).ok())))?;
        // An index of their own makes them match by the same rules.
        let scratch = Connection::open_in_memory()?;
        scratch.execute_batch(&format!("CREATE VIRTUAL TABLE waiting USING {DEFINITION}; BEGIN"))?;
        let mut add = scratch.prepare("INSERT INTO waiting (rowid, words) VALUES (?, ?)")?;
        for (id, entry) in waiting {
            if let Some(text) = entry.as_ref().and_then(|entry| entry.body.speech()) {
                add.execute(params![id, spaced(text)])?;
            }
        }
        let mut find = scratch.prepare("SELECT rowid FROM waiting WHERE waiting MATCH ?")?;
        Ok(find.query_map([query], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    fn marks(&self) -> Result<Vec<(String, i64)>> {
        self.all("SELECT name, through FROM search_marks", [], |row| row.try_into())
    }

    fn mark(&self, index: &str) -> Result<Option<i64>> {
        self.value("SELECT through FROM search_marks WHERE name = ?", [index])
    }

    fn add_words(&self, index: &str, id: i64, body: &Body) -> Result<()> {
        let Some(text) = body.speech() else { return Ok(()) };
        let sql = format!("INSERT INTO {index} (rowid, words) VALUES (?, ?)");
        self.run(&sql, params![id, spaced(text)]).map(drop)
    }

    /// Adds a batch of the entries after the mark. `true` if there may be more.
    fn extend(&self, index: &str) -> Result<bool> {
        let sql = format!(
            "SELECT {COLUMNS}, entries.id, owner = ? FROM entries CROSS JOIN sessions ON sessions.id = session
             WHERE entries.id > ? ORDER BY entries.id"
        );
        let (mut through, mut bytes) = (self.mark(index)?, 0);
        let mut select = self.connection.prepare_cached(&sql)?;
        let mut rows = select.query(params![UNINDEXED, through])?;
        while bytes < COPIED
            && let Some(row) = rows.next()?
        {
            let (id, is_left_out): (i64, bool) = (row.get(6)?, row.get(7)?);
            through = Some(id);
            // One that cannot be read must not fail the turns of other sessions.
            let Ok(entry) = entry(row) else { continue };
            if !is_left_out {
                self.add_words(index, id, &entry.body)?;
            }
            bytes += weight(&entry);
        }
        self.run("UPDATE search_marks SET through = ? WHERE name = ?", params![through, index])?;
        Ok(bytes >= COPIED)
    }

    /// Whether a new index is the quicker way to be rid of the deleted sessions' words. It reads them all.
    pub(super) fn is_worth_rebuilding_index(&self) -> Result<bool> {
        let sql = "SELECT sum(octet_length(body ->> 'text')) FROM entries
                   WHERE session IN (SELECT id FROM sessions WHERE owner = ?)
                   AND body ->> 'kind' IN ('user', 'assistant', 'note')";
        let deleted = self.count(sql, [DELETED])?;
        let whole =
            self.count("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", [])?;
        Ok(deleted >= LEAST_WORTH_A_REBUILD && deleted * OVERWRITING_COST > whole)
    }

    /// The new index leaves out the sessions that are deleted by now. No rebuild may be under way.
    pub(super) fn begin_index_rebuild(&self) -> Result<()> {
        // A fork that is still being copied would go on adding words.
        let sql = "UPDATE sessions SET owner = ? WHERE owner = ? AND id NOT IN (SELECT session FROM forks)";
        self.run(sql, [UNINDEXED, DELETED])?;
        Ok(self.connection.execute_batch(&format!(
            "CREATE VIRTUAL TABLE {NEXT} USING {DEFINITION};
             INSERT INTO {NEXT} ({NEXT}, rank) VALUES ('secure-delete', 1);
             INSERT INTO search_marks VALUES ('{NEXT}', 0);"
        ))?)
    }

    /// Does one batch of a rebuild. `false` if none is under way.
    pub(super) fn continue_index_rebuild(&self) -> Result<bool> {
        if let Some(through) = self.mark(NEXT)? {
            let is_behind = "SELECT 1 FROM entries WHERE id > ?1 AND id <= ?2";
            if self.exists(is_behind, params![through, self.mark(LIVE)?])? {
                self.extend(NEXT)?;
            } else {
                self.replace_index()?;
            }
        } else if self.exists("SELECT 1 FROM sqlite_schema WHERE name = 'old_index'", [])? {
            let sql = "DELETE FROM old_index WHERE id IN (SELECT id FROM old_index LIMIT ?)";
            if self.run(sql, [OLD_BLOCKS_A_BATCH as i64])? < OLD_BLOCKS_A_BATCH {
                self.connection.execute_batch("DROP TABLE old_index")?;
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// The old index's blocks are set aside first, since dropping them at once would hold the lock for long.
    fn replace_index(&self) -> Result<()> {
        Ok(self.connection.execute_batch(&format!(
            "ALTER TABLE {LIVE}_data RENAME TO old_index;
             CREATE TABLE {LIVE}_data (id INTEGER PRIMARY KEY, block BLOB);
             DROP TABLE {LIVE};
             ALTER TABLE {NEXT} RENAME TO {LIVE};
             UPDATE OR REPLACE search_marks SET name = '{LIVE}' WHERE name = '{NEXT}';"
        ))?)
    }
}

/// Makes a word of each character in scripts that do not put spaces between words. Removal from
/// the index depends on this, so a change here needs a migration that rebuilds it.
pub(super) fn spaced(text: &str) -> String {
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
