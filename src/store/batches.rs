//! Long work, done a little at a time so that the write lock is never held for long: copying a
//! fork's history and purging a deleted session. What is left to do is stored, and survives a crash.

use std::time::{Duration, Instant};

use anyhow::Result;
use rusqlite::params;

use super::log::{COLUMNS, entry};
use super::sessions::{DELETED, UNINDEXED};
use super::{Db, Session, Store, Wake};
use crate::domain::{Body, Entry, Seq, SessionId};

/// Roughly the bytes that one batch copies.
pub(super) const COPIED: u64 = 512 << 10;
/// Overwriting words in the search index costs far more than adding them.
const PURGED: u64 = 8 << 10;
/// Bounds a batch of short entries.
const ENTRY_OVERHEAD: u64 = 256;

impl Store {
    /// Repeats `batch` for as long as it says that there is more.
    pub(super) async fn in_batches(
        &self,
        batch: impl Fn(&Db) -> Result<bool> + Clone + Send + Sync + 'static,
    ) -> Result<()> {
        loop {
            let began = Instant::now();
            if !self.write_lazily(batch.clone()).await? {
                return Ok(());
            }
            // Other processes only poll for the lock, so it stays free for as long as it was held.
            tokio::time::sleep(began.elapsed().clamp(Duration::from_millis(5), Duration::from_millis(250)))
                .await;
        }
    }

    pub async fn finish_forks(&self) -> Result<()> {
        if self.read(Db::oldest_unfinished_fork)?.is_none() {
            return Ok(());
        }
        self.in_batches(|db| {
            db.oldest_unfinished_fork()?.map_or(Ok(false), |fork| db.copy_batch(&fork).map(|()| true))
        })
        .await
    }

    /// Overwrites the text of deleted sessions, and gives their space back. [`Store::scrub`] removes the last copies.
    pub async fn purge_deleted(&self) -> Result<()> {
        self.finish_forks().await?;
        if self.read(Db::next_to_purge)?.is_none() {
            return Ok(());
        }
        // Two processes would fill each other's pauses, and leave no room for a third.
        let _only_purger = self.0.process.exclusive("purge").await?;
        loop {
            self.finish_forks().await?;
            self.in_batches(Db::continue_index_rebuild).await?;
            let Some(session) = self.read(Db::next_to_purge)? else { return Ok(()) };
            if self.read_aside(Db::is_worth_rebuilding_index).await? {
                self.write_lazily(Db::begin_index_rebuild).await?;
            } else {
                self.in_batches(move |db| db.purge_batch(&session)).await?;
            }
        }
    }
}

impl Db {
    /// Creates `fork` with its own copy of a history, so that either can be deleted. Of a long
    /// history only the end is copied here, and [`Store::finish_forks`] does the rest.
    pub fn fork(&self, source: &SessionId, fork: &Session) -> Result<()> {
        self.create_session(fork)?;
        let Some(head) = fork.head else { return Ok(()) };
        let sql = "INSERT INTO forks (session, source, next, first_row) SELECT ?, ?, ?, max(id) FROM entries";
        self.run(sql, params![fork.id, source, head])?;
        self.copy_batch(&fork.id)
    }

    pub fn is_being_copied(&self, session: &SessionId) -> Result<bool> {
        self.exists("SELECT 1 FROM forks WHERE session = ?", [session])
    }

    /// A fork of a fork needs the first to be whole.
    fn oldest_unfinished_fork(&self) -> Result<Option<SessionId>> {
        self.value("SELECT session FROM forks ORDER BY id LIMIT 1", [])
    }

    /// Goes from the head backwards. The head's row number, being the highest, reserves those of
    /// the older entries, so that search still finds the newest first.
    fn copy_batch(&self, fork: &SessionId) -> Result<()> {
        let sql = "SELECT source, next, first_row FROM forks WHERE session = ?";
        let found = self.one(sql, [fork], |row| <(SessionId, Option<Seq>, i64)>::try_from(row))?;
        let Some((source, mut next, first_row)) = found else { return Ok(()) };
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while let Some(seq) = next
            && bytes < COPIED
            && let Some(entry) = self.parent_in_history(&source, seq)?
        {
            bytes += weight(&entry) + self.copy_blobs(&source, fork, &entry.body)?;
            next = entry.parent;
            batch.push(Entry { turn: None, ..entry });
        }
        for entry in batch.iter().rev() {
            self.insert_entry_at(Some(first_row + entry.seq.0), fork, entry)?;
        }
        match next {
            Some(next) => self.run("UPDATE forks SET next = ? WHERE session = ?", params![next, fork]),
            None => self.run("DELETE FROM forks WHERE session = ?", [fork]),
        }
        .map(drop)
    }

    /// Gives the number of bytes copied.
    fn copy_blobs(&self, source: &SessionId, fork: &SessionId, body: &Body) -> Result<u64> {
        let sql =
            "INSERT OR IGNORE INTO blobs SELECT ?, hash, bytes FROM blobs WHERE session = ? AND hash = ?
                   RETURNING length(bytes)";
        body.blobs().into_iter().map(|hash| self.count(sql, params![fork, source, hash])).sum()
    }

    /// Takes a session and its subagents' out of reach at once. [`Store::purge_deleted`] overwrites their text.
    pub fn delete_session(&self, id: &SessionId) -> Result<()> {
        self.child_sessions(id)?.iter().try_for_each(|child| self.delete_session(child))?;
        for table in [
            "inbox",
            "chat_messages",
            "edit_offers",
            "goals",
            "grants",
            "shares",
            "usage",
            "holds",
            "checkpoints",
            "watchers",
            "passing_events",
            "sent_files",
        ] {
            self.run(&format!("DELETE FROM {table} WHERE session = ?"), [id])?;
        }
        // The answer to a command may quote any session.
        self.run("DELETE FROM receipts WHERE accepted ->> 'type' = 'answered'", [])?;
        self.run("DELETE FROM outbox WHERE message ->> 'session' = ?", [id])?;
        self.wake_chats_with_stale_buttons()?;
        self.set_members_model(id, None)?;
        self.run("UPDATE processes SET report = NULL WHERE session = ?", [id])?;
        self.run("UPDATE chats SET session = NULL WHERE session = ?", [id])?;
        let sql = "UPDATE sessions SET owner = ?, name = NULL, folded_name = NULL, title = NULL WHERE id = ? AND owner != ?";
        self.run(sql, params![DELETED, id, UNINDEXED])?;
        [Wake::Session(id.clone()), Wake::Log(id.clone()), Wake::Purge, Wake::Lenders, Wake::Jobs]
            .into_iter()
            .for_each(|wake| self.wake(wake));
        Ok(())
    }

    /// Purges too, however long that takes, so that the id can be used again in the same transaction.
    pub fn delete_session_at_once(&self, id: &SessionId) -> Result<()> {
        while let Some(fork) = self.oldest_unfinished_fork()? {
            self.copy_batch(&fork)?;
        }
        self.delete_session(id)?;
        while self.continue_index_rebuild()? || self.purge_batch(id)? {}
        Ok(())
    }

    /// Not one that a fork is still being copied from.
    fn next_to_purge(&self) -> Result<Option<SessionId>> {
        self.value(
            "SELECT id FROM sessions WHERE owner IN (?, ?) AND id NOT IN (SELECT source FROM forks) LIMIT 1",
            [DELETED, UNINDEXED],
        )
    }

    /// `false` if it is gone. No rebuild of the index may be under way.
    fn purge_batch(&self, session: &SessionId) -> Result<bool> {
        let sql = "SELECT owner = ?2 FROM sessions WHERE id = ?1 AND owner IN (?2, ?3)";
        let Some(is_indexed) = self.value(sql, params![session, DELETED, UNINDEXED])? else {
            return Ok(false);
        };
        let sql = format!("SELECT {COLUMNS}, id FROM entries WHERE session = ? ORDER BY seq LIMIT 1");
        let mut bytes = 0;
        while bytes < if is_indexed { PURGED } else { COPIED } {
            if let Some((entry, id)) = self.one(&sql, [session], |row| Ok((entry(row)?, row.get("id")?)))? {
                if is_indexed {
                    self.unindex_entry(id, &entry.body)?;
                }
                self.run("DELETE FROM entries WHERE id = ?", [id])?;
                bytes += weight(&entry);
            } else {
                let sql =
                    "DELETE FROM blobs WHERE rowid IN (SELECT rowid FROM blobs WHERE session = ? LIMIT 4)";
                if self.run(sql, [session])? < 4 {
                    self.run("DELETE FROM sessions WHERE id = ?", [session])?;
                }
                break;
            }
        }
        Ok(true)
    }
}

pub(super) fn weight(entry: &Entry) -> u64 {
    let length = match &entry.body {
        // Tools' output is not indexed, which makes it cheap.
        Body::ToolResult { text, .. } => text.len() / 16,
        body => body.speech().map_or(0, str::len),
    };
    length as u64 + ENTRY_OVERHEAD
}
