//! What each call changed. The trees that a record names are files in the state folder.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use rusqlite::{Row, params};

use super::Db;
use crate::domain::{Moment, SessionId, Time, TurnId};

/// One call's changes. A turn's records together are its checkpoint.
#[derive(Clone, Debug)]
pub struct Record {
    pub id: i64,
    pub session: SessionId,
    pub turn: TurnId,
    pub folder: PathBuf,
    pub label: String,
    pub at: Time,
    pub kind: RecordKind,
    /// The whole workspace while a command runs, and otherwise only the changed paths.
    pub before: String,
    /// `None` while a command runs.
    pub after: Option<String>,
    /// Paragraphs on what the call did that a rollback cannot undo.
    pub notice: Option<String>,
    /// `None` until the call is over.
    pub ended: Option<Moment>,
}

/// How the changes are known to be the session's. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    /// They were seen while its command ran.
    Command = 0,
    /// The same, while another session's command was running too.
    Overlapped = 1,
    /// A file tool made them.
    Write = 2,
    /// It cannot be told who made them, so only a forced rollback undoes them.
    Doubtful = 3,
    /// Tools ran, and no change was seen.
    Unchanged = 4,
    Rollback = 5,
    /// A rollback that was finished after a restart, which whoever asked for it may not know.
    Resumed = 6,
}

impl RecordKind {
    pub fn is_rollback(self) -> bool {
        matches!(self, RecordKind::Rollback | RecordKind::Resumed)
    }
}

impl ToSql for RecordKind {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        (*self as i64).into_sql(to)
    }
}

impl FromSql for RecordKind {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        use RecordKind::*;
        let number = value.as_i64()?;
        let all = [Command, Overlapped, Write, Doubtful, Unchanged, Rollback, Resumed];
        all.into_iter().find(|kind| *kind as i64 == number).ok_or(FromSqlError::OutOfRange(number))
    }
}

/// A folder's latest scan.
pub struct LastScan {
    pub folder: PathBuf,
    pub at: Time,
    pub tree: String,
}

const SELECT: &str =
    "SELECT id, session, turn, folder, label, at, kind, before, after, notice, ended FROM checkpoints";

fn record(row: &Row) -> rusqlite::Result<Record> {
    let (id, session, turn, folder, label, at, kind, before, after, notice, ended) = row.try_into()?;
    Ok(Record { id, session, turn, folder: path(folder), label, at, kind, before, after, notice, ended })
}

fn path(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

impl Db {
    /// Adds a record whose id is 0, and otherwise replaces it. Gives its id.
    pub fn save_record(&self, record: &Record) -> Result<i64> {
        let Record { id, session, turn, folder, label, at, kind, before, after, notice, ended } = record;
        self.run(
            "INSERT OR REPLACE INTO checkpoints
             (id, session, turn, folder, label, at, kind, before, after, notice, ended)
             VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![id, session, turn, bytes(folder), label, at, kind, before, after, notice, ended],
        )?;
        Ok(self.connection.last_insert_rowid())
    }

    pub fn forget_record(&self, id: i64) -> Result<()> {
        self.run("DELETE FROM checkpoints WHERE id = ?", [id]).map(drop)
    }

    /// Oldest first, as all lists of records are.
    pub fn records_of(&self, turn: TurnId) -> Result<Vec<Record>> {
        self.all(&format!("{SELECT} WHERE turn = ? ORDER BY id"), [turn], record)
    }

    /// All in a folder, and all of a session's.
    pub fn records_around(&self, folder: &Path, session: &SessionId) -> Result<Vec<Record>> {
        let sql = format!("{SELECT} WHERE (folder = ? OR session = ?) AND after NOT NULL ORDER BY id");
        self.all(&sql, params![bytes(folder), session], record)
    }

    /// Other sessions' calls that were not over by `since`.
    pub fn records_beside(&self, session: &SessionId, since: Moment) -> Result<Vec<Record>> {
        let sql = format!("{SELECT} WHERE (ended IS NULL OR ended >= ?) AND session != ? ORDER BY +id");
        self.all(&sql, params![since, session], record)
    }

    pub fn records(&self) -> Result<Vec<Record>> {
        self.all(&format!("{SELECT} ORDER BY id"), [], record)
    }

    /// Where the other sessions that have a process running have worked.
    pub fn folders_with_processes(&self, except: &SessionId) -> Result<Vec<PathBuf>> {
        let sql = "SELECT DISTINCT folder FROM checkpoints
                   WHERE session IN (SELECT session FROM processes WHERE ending IS NULL AND session != ?)";
        self.all(sql, [except], |row| row.get(0).map(path))
    }

    pub fn last_scan(&self, folder: &Path) -> Result<Option<String>> {
        self.value("SELECT tree FROM checkpoint_scans WHERE folder = ?", [bytes(folder)])
    }

    pub fn last_scans(&self) -> Result<Vec<LastScan>> {
        self.all("SELECT folder, at, tree FROM checkpoint_scans", [], |row| {
            Ok(LastScan { folder: path(row.get(0)?), at: row.get(1)?, tree: row.get(2)? })
        })
    }

    pub fn save_scan(&self, folder: &Path, tree: &str) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO checkpoint_scans VALUES (?, ?, ?)";
        self.run(sql, params![bytes(folder), tree, Time::now()]).map(drop)
    }

    pub fn forget_scan(&self, folder: &Path) -> Result<()> {
        self.run("DELETE FROM checkpoint_scans WHERE folder = ?", [bytes(folder)]).map(drop)
    }

    /// Every scan leaves a record, so these are of folders where only deleted sessions have worked.
    pub fn forget_unused_scans(&self) -> Result<()> {
        self.run("DELETE FROM checkpoint_scans WHERE folder NOT IN (SELECT folder FROM checkpoints)", [])
            .map(drop)
    }

    /// The ids of those whose call is not over.
    pub fn open_records(&self) -> Result<Vec<i64>> {
        self.all("SELECT id FROM checkpoints WHERE ended IS NULL", [], |row| row.get(0))
    }

    pub fn forget_checkpoint(&self, turn: TurnId) -> Result<()> {
        self.run("DELETE FROM checkpoints WHERE turn = ?", [turn]).map(drop)
    }

    /// Notes bytes that were added to the object store.
    pub fn count_written(&self, bytes: u64) -> Result<()> {
        self.run("UPDATE checkpoint_sweep SET written_since = written_since + ?", [bytes as i64]).map(drop)
    }

    /// When garbage was last collected, and the bytes written since.
    pub fn last_sweep(&self) -> Result<(Time, u64)> {
        let sql = "SELECT at, written_since FROM checkpoint_sweep";
        Ok(self.one(sql, [], |row| Ok((row.get(0)?, row.get::<_, i64>(1)? as u64)))?.unwrap_or_default())
    }

    pub fn make_sweep_due(&self) -> Result<()> {
        self.run("UPDATE checkpoint_sweep SET at = 0", []).map(drop)
    }

    pub fn record_sweep(&self) -> Result<()> {
        self.run("DELETE FROM checkpoints WHERE after IS NULL AND turn NOT IN (SELECT id FROM inbox)", [])?;
        self.run("UPDATE checkpoint_sweep SET at = ?, written_since = 0", [Time::now()]).map(drop)
    }
}
