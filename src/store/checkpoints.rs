//! The list of checkpoints. The trees that it names are files in the state folder.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rusqlite::{Row, params};

use super::Db;
use crate::domain::{SessionId, Time, TurnId};

#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub id: i64,
    pub session: SessionId,
    pub folder: PathBuf,
    pub label: String,
    pub at: Time,
    /// The whole workspace while the turn runs, and then only the paths that it changed.
    pub before: String,
    /// `None` while the turn runs.
    pub after: Option<String>,
    pub summary: String,
    pub notice: Option<String>,
}

/// How a checkpoint that changed something ends.
pub struct Outcome {
    pub before: String,
    pub after: String,
    pub summary: String,
    pub notice: Option<String>,
}

/// A record that keeps objects in the store.
pub struct Holding {
    pub holder: Holder,
    pub at: Time,
    pub trees: Vec<String>,
}

pub enum Holder {
    /// One that is still running.
    Turn,
    Checkpoint(i64),
    /// A folder's latest scan.
    Folder(PathBuf),
}

const SELECT: &str = "SELECT id, session, folder, label, at, before, after, summary, notice FROM checkpoints";

fn checkpoint(row: &Row) -> rusqlite::Result<Checkpoint> {
    let (id, session, folder, label, at, before, after, summary, notice) = row.try_into()?;
    Ok(Checkpoint { id, session, folder: path(folder), label, at, before, after, summary, notice })
}

fn path(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

impl Db {
    pub fn open_checkpoint(
        &self,
        session: &SessionId,
        turn: TurnId,
        folder: &Path,
        label: &str,
        before: &str,
        notice: Option<&str>,
    ) -> Result<()> {
        self.run(
            "INSERT INTO checkpoints (session, turn, folder, label, at, before, notice)
             VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![session, turn, bytes(folder), label, Time::now(), before, notice],
        )
        .map(drop)
    }

    pub fn add_rollback(
        &self,
        session: &SessionId,
        folder: &Path,
        label: &str,
        intent: &Outcome,
        written: u64,
    ) -> Result<i64> {
        self.count_written(written)?;
        self.run(
            "INSERT INTO checkpoints (session, folder, label, at, before, after, summary) VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![session, bytes(folder), label, Time::now(), intent.before, intent.after, intent.summary],
        )?;
        Ok(self.connection.last_insert_rowid())
    }

    /// Without an outcome nothing changed, and the checkpoint is dropped.
    pub fn close_checkpoint(&self, id: i64, outcome: Option<&Outcome>) -> Result<()> {
        match outcome {
            Some(Outcome { before, after, summary, notice }) => self.run(
                "UPDATE checkpoints SET before = ?, after = ?, summary = ?, notice = ? WHERE id = ?",
                params![before, after, summary, notice, id],
            ),
            None => self.run("DELETE FROM checkpoints WHERE id = ?", [id]),
        }
        .map(drop)
    }

    pub fn open_checkpoint_of(&self, turn: TurnId) -> Result<Option<Checkpoint>> {
        self.one(&format!("{SELECT} WHERE turn = ? AND after IS NULL"), [turn], checkpoint)
    }

    /// Newest first. A turn has several if it went on after a crash.
    pub fn checkpoints_of(&self, turn: TurnId) -> Result<Vec<Checkpoint>> {
        self.all(&format!("{SELECT} WHERE turn = ? AND after NOT NULL ORDER BY id DESC"), [turn], checkpoint)
    }

    /// Newest first, with those of `session` ahead of the rest.
    pub fn checkpoints_in(&self, folder: &Path, session: &SessionId) -> Result<Vec<Checkpoint>> {
        let sql = format!("{SELECT} WHERE folder = ? AND after NOT NULL ORDER BY session = ? DESC, id DESC");
        self.all(&sql, params![bytes(folder), session], checkpoint)
    }

    pub fn other_checkpoint_folders(&self, session: &SessionId, than: &Path) -> Result<Vec<PathBuf>> {
        let sql =
            "SELECT DISTINCT folder FROM checkpoints WHERE session = ? AND folder != ? AND after NOT NULL";
        self.all(sql, params![session, bytes(than)], |row| row.get(0).map(path))
    }

    pub fn last_scan(&self, folder: &Path) -> Result<Option<String>> {
        self.value("SELECT tree FROM checkpoint_scans WHERE folder = ?", [bytes(folder)])
    }

    /// `written` is the number of bytes that it added to the store.
    pub fn record_scan(&self, folder: &Path, tree: &str, written: u64) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO checkpoint_scans VALUES (?, ?, ?)";
        self.run(sql, params![bytes(folder), tree, Time::now()])?;
        self.count_written(written)
    }

    fn count_written(&self, bytes: u64) -> Result<()> {
        self.run("UPDATE checkpoint_sweep SET written_since = written_since + ?", [bytes as i64]).map(drop)
    }

    /// When garbage was last collected, and the bytes written since.
    pub fn last_sweep(&self) -> Result<(Time, u64)> {
        let sql = "SELECT at, written_since FROM checkpoint_sweep";
        Ok(self.one(sql, [], |row| Ok((row.get(0)?, row.get::<_, i64>(1)? as u64)))?.unwrap_or_default())
    }

    /// Running turns, then the newest checkpoint, then everything else from the newest down.
    pub fn checkpoint_holdings(&self) -> Result<Vec<Holding>> {
        let sql = format!("{SELECT} WHERE after NOT NULL OR turn IN (SELECT id FROM inbox) ORDER BY id DESC");
        let (mut running, mut done) = (Vec::new(), Vec::new());
        for Checkpoint { id, at, before, after, .. } in self.all(&sql, [], checkpoint)? {
            match after {
                Some(after) => {
                    done.push(Holding { holder: Holder::Checkpoint(id), at, trees: vec![before, after] })
                }
                None => running.push(Holding { holder: Holder::Turn, at, trees: vec![before] }),
            }
        }
        let scans = self.all("SELECT folder, at, tree FROM checkpoint_scans", [], |row| {
            Ok(Holding {
                holder: Holder::Folder(path(row.get(0)?)),
                at: row.get(1)?,
                trees: vec![row.get(2)?],
            })
        })?;
        let mut rest = done.split_off(done.len().min(1));
        rest.extend(scans);
        rest.sort_by_key(|holding| std::cmp::Reverse(holding.at));
        Ok(running.into_iter().chain(done).chain(rest).collect())
    }

    pub fn record_sweep(&self, dropped: &[Holder]) -> Result<()> {
        for holder in dropped {
            match holder {
                Holder::Turn => 0,
                Holder::Checkpoint(id) => self.run("DELETE FROM checkpoints WHERE id = ?", [id])?,
                Holder::Folder(folder) => {
                    self.run("DELETE FROM checkpoint_scans WHERE folder = ?", [bytes(folder)])?
                }
            };
        }
        self.run("DELETE FROM checkpoints WHERE after IS NULL AND turn NOT IN (SELECT id FROM inbox)", [])?;
        self.run("UPDATE checkpoint_sweep SET at = ?, written_since = 0", [Time::now()]).map(drop)
    }
}
