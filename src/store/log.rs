//! A session's log: entries that are only ever added, each naming the one before it.

use std::ops::ControlFlow;

use anyhow::Result;
use rusqlite::{Row, params};

use super::{Db, Session, from_json, to_json};
use crate::domain::{Body, Entry, Image, ImageRef, Seq, SessionId, Time};

pub(super) const COLUMNS: &str = "seq, parent, at, entries.origin, writer, body";

pub(super) fn entry(row: &Row) -> rusqlite::Result<Entry> {
    let (seq, parent, at, origin, writer) = row.try_into()?;
    Ok(Entry { seq, parent, at, origin, writer, body: from_json(row, 5)? })
}

impl Db {
    /// Adds an entry after the session's head, and makes it the head.
    pub fn append(&self, session: &SessionId, origin: &str, body: Body) -> Result<Entry> {
        self.append_at(session, origin, body, Time::now())
    }

    pub fn append_at(&self, session: &SessionId, origin: &str, body: Body, at: Time) -> Result<Entry> {
        let seq = Seq(self.last_seq(session)?.0 + 1);
        let entry = Entry {
            seq,
            parent: self.session(session)?.head,
            at,
            origin: origin.into(),
            writer: self.me,
            body,
        };
        self.insert_entry(session, &entry)?;
        let sql = "UPDATE sessions SET head = ?, origin = ?, updated_at = ? WHERE id = ?";
        self.run(sql, params![seq, origin, at, session])?;
        Ok(entry)
    }

    /// Appends without making the session the latest, since nobody has been at work in it.
    pub fn append_aside(&self, session: &SessionId, origin: &str, body: Body) -> Result<()> {
        let before = self.session(session)?;
        self.append(session, origin, body)?;
        let sql = "UPDATE sessions SET origin = ?, updated_at = ? WHERE id = ?";
        self.run(sql, params![before.origin, before.updated_at, session]).map(drop)
    }

    pub(super) fn insert_entry(&self, session: &SessionId, entry: &Entry) -> Result<()> {
        self.run(
            "INSERT INTO entries (session, seq, parent, at, origin, writer, body) VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![session, entry.seq, entry.parent, entry.at, entry.origin, entry.writer, to_json(&entry.body)?],
        )?;
        self.index_entry(self.connection.last_insert_rowid(), &entry.body)
    }

    /// Zero for an empty log.
    pub fn last_seq(&self, session: &SessionId) -> Result<Seq> {
        Ok(self.value("SELECT max(seq) FROM entries WHERE session = ?", [session])?.unwrap_or(Seq(0)))
    }

    /// Visits the history from its head backwards, reading no more of it than is asked for.
    pub fn walk_back(
        &self,
        session: &SessionId,
        mut visit: impl FnMut(Entry) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut next = self.session(session)?.head;
        let sql = format!("SELECT {COLUMNS} FROM entries WHERE session = ? AND seq = ?");
        let mut statement = self.connection.prepare_cached(&sql)?;
        while let Some(seq) = next {
            let found = statement.query_row(params![session, seq], entry)?;
            next = found.parent;
            if visit(found).is_break() {
                break;
            }
        }
        Ok(())
    }

    /// The newest entry of the history for which `wanted` holds.
    pub fn latest(&self, session: &SessionId, wanted: impl Fn(&Body) -> bool) -> Result<Option<Entry>> {
        let mut found = None;
        self.walk_back(session, |entry| {
            found = Some(entry).filter(|entry| wanted(&entry.body));
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(found)
    }

    /// The whole history, oldest first, without what was undone.
    pub fn history(&self, session: &SessionId) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        self.walk_back(session, |entry| {
            entries.push(entry);
            ControlFlow::Continue(())
        })?;
        entries.reverse();
        Ok(entries)
    }

    /// Every entry written after `seq`, undone or not.
    pub fn entries_after(&self, session: &SessionId, seq: Seq) -> Result<Vec<Entry>> {
        let sql = format!("SELECT {COLUMNS} FROM entries WHERE session = ? AND seq > ? ORDER BY seq");
        self.all(&sql, params![session, seq], entry)
    }

    /// Creates `fork` with its own copy of a history, so that either can be deleted.
    pub fn fork(&self, of: &SessionId, fork: &Session) -> Result<()> {
        self.create_session(fork)?;
        for entry in self.history(of)? {
            self.insert_entry(&fork.id, &entry)?;
        }
        self.run("INSERT INTO blobs SELECT ?, hash, bytes FROM blobs WHERE session = ?", [&fork.id, of])
            .map(drop)
    }

    pub fn keep_blob(&self, session: &SessionId, bytes: &[u8]) -> Result<String> {
        let hash = blob_hash(bytes);
        self.run("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)", params![session, hash, bytes])?;
        Ok(hash)
    }

    pub fn blob(&self, session: &SessionId, hash: &str) -> Result<Option<Vec<u8>>> {
        self.value("SELECT bytes FROM blobs WHERE session = ? AND hash = ?", params![session, hash])
    }

    pub fn keep_images(&self, session: &SessionId, images: &[Image]) -> Result<Vec<ImageRef>> {
        let keep = |image: &Image| {
            Ok(ImageRef { mime: image.mime.clone(), hash: self.keep_blob(session, &image.bytes)? })
        };
        images.iter().map(keep).collect()
    }
}

pub fn blob_hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}
