//! A session's log: entries that are only ever added, each naming the one before it.

use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use rusqlite::{Row, params};

use super::{Db, Turn, Wake, from_json, to_json};
use crate::domain::{Body, Entry, Image, ImageRef, Seq, SessionId, Time, TurnId, UserMessage};

pub(super) const COLUMNS: &str = "seq, parent, at, entries.origin, turn, body";

pub(super) fn entry(row: &Row) -> rusqlite::Result<Entry> {
    let (seq, parent, at, origin, turn) = row.try_into()?;
    Ok(Entry { seq, parent, at, origin, turn, body: from_json(row, 5)? })
}

impl Db {
    /// Adds an entry of a turn after the session's head. Unless it is only shown, it becomes the head.
    pub fn append_to(&self, turn: &Turn, body: Body) -> Result<()> {
        self.append_in(&turn.session, Some(turn.id), &turn.request.source.label(), body, Time::now())
    }

    /// The same for an entry that belongs to no turn.
    pub fn append(&self, session: &SessionId, origin: &str, body: Body) -> Result<()> {
        self.append_in(session, None, origin, body, Time::now())
    }

    pub fn append_in(
        &self,
        session: &SessionId,
        turn: Option<TurnId>,
        origin: &str,
        body: Body,
        at: Time,
    ) -> Result<()> {
        let seq = Seq(self.last_seq(session)?.0 + 1);
        let entry = Entry { seq, parent: self.head(session)?, at, origin: origin.into(), turn, body };
        self.insert_entry_at(None, session, &entry)?;
        self.wake(Wake::Log(session.clone()));
        match entry.body {
            Body::Shown { .. } => Ok(0),
            // Nobody has been at work in the session, so it does not become the latest.
            Body::Note { .. } => self.run("UPDATE sessions SET head = ? WHERE id = ?", params![seq, session]),
            _ => {
                let sql = "UPDATE sessions SET head = ?, origin = ?, updated_at = ? WHERE id = ?";
                self.run(sql, params![seq, origin, at, session])
            }
        }
        .map(drop)
    }

    /// `row` orders search results. By default it is the newest.
    pub(super) fn insert_entry_at(&self, row: Option<i64>, session: &SessionId, entry: &Entry) -> Result<()> {
        let Entry { seq, parent, at, origin, turn, body } = entry;
        let sql = "INSERT INTO entries (id, session, seq, parent, at, origin, writer, turn, body)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
        self.run(sql, params![row, session, seq, parent, at, origin, self.me, turn, to_json(body)?])?;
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
        let mut next = self.head(session)?;
        while let Some(seq) = next
            && let Some(found) = self.parent_in_history(session, seq)?
        {
            next = found.parent;
            if visit(found).is_break() {
                break;
            }
        }
        Ok(())
    }

    /// An entry that the head or another entry points to. Only a fork that is being copied lacks one.
    pub(super) fn parent_in_history(&self, session: &SessionId, seq: Seq) -> Result<Option<Entry>> {
        let sql = format!("SELECT {COLUMNS} FROM entries WHERE session = ? AND seq = ?");
        let found = self.one(&sql, params![session, seq], entry)?;
        ensure!(
            found.is_some() || self.is_being_copied(session)?,
            "Entry {seq} of this session's log is missing."
        );
        Ok(found)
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

    /// The message that began the history's last turn.
    pub fn latest_request(&self, session: &SessionId) -> Result<Option<UserMessage>> {
        Ok(match self.latest(session, Body::starts_turn)?.map(|entry| entry.body) {
            Some(Body::User(request)) => Some(request),
            _ => None,
        })
    }

    /// The model's answer, if the history ends with it.
    pub fn final_answer(&self, session: &SessionId) -> Result<Option<String>> {
        Ok(match self.latest(session, |_| true)?.map(|entry| entry.body) {
            Some(Body::Assistant { answer, .. }) if answer.calls.is_empty() => Some(answer.text),
            _ => None,
        })
    }

    /// The history after the entry `seq`, oldest first.
    pub fn history_after(&self, session: &SessionId, seq: Seq) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        self.walk_back(session, |entry| {
            if entry.seq <= seq {
                return ControlFlow::Break(());
            }
            entries.push(entry);
            ControlFlow::Continue(())
        })?;
        entries.reverse();
        Ok(entries)
    }

    /// The entries written after `seq`, undone or not, up to `limit` of them.
    pub fn entries_after(&self, session: &SessionId, seq: Seq, limit: u32) -> Result<Vec<Entry>> {
        let sql = format!("SELECT {COLUMNS} FROM entries WHERE session = ? AND seq > ? ORDER BY seq LIMIT ?");
        self.all(&sql, params![session, seq, limit], entry)
    }

    /// The last `limit` entries written before `seq`, undone or not, oldest first.
    pub fn entries_before(&self, session: &SessionId, seq: Seq, limit: u32) -> Result<Vec<Entry>> {
        let sql =
            format!("SELECT {COLUMNS} FROM entries WHERE session = ? AND seq < ? ORDER BY seq DESC LIMIT ?");
        let mut entries = self.all(&sql, params![session, seq, limit], entry)?;
        entries.reverse();
        Ok(entries)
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
