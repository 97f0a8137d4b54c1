//! What all work on checkpoints shares: trees go to the object store, and their names to the database.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::TurnFacts;
use super::capture::{OffLimits, resolve};
use super::changes::{self, Changes, Sum};
use super::index::Index;
use super::objects::Objects;
use super::scan::Limits;
use crate::config::Approval;
use crate::domain::{Moment, SessionId, Time, TurnId};
use crate::store::{Record, RecordKind, Store};
use crate::sync::{lock, wait};
use crate::workspace::Local;
use crate::workspace::bounds::{self, Bounds};
use crate::workspace::credentials::credentials;
use crate::workspace::lending::Loan;

/// Its methods block.
pub struct Checkpointer {
    pub store: Store,
    pub session: SessionId,
    pub turn: TurnId,
    pub root: PathBuf,
    pub objects: Objects,
    pub off_limits: OffLimits,
    /// Inside what is off limits, the places that the file tools can change for the owner.
    pub instructions: Vec<PathBuf>,
    pub limits: Limits,
    /// An operator's. They neither see nor undo what the owner changed outside these.
    pub bounds: Option<Bounds>,
    pub loan: Option<Arc<Loan>>,
}

impl Checkpointer {
    pub fn open(local: &Local) -> Result<Checkpointer> {
        let config = local.config();
        let sizes = [config.checkpoints.max_file_mib, config.checkpoints.max_store_mib];
        let [file_bytes, store_bytes] = sizes.map(|mib| mib.saturating_mul(1 << 20));
        let time = Duration::from_secs(15);
        // What the tools may not read must not reach the judge or a chat by way of a diff.
        let hidden: Vec<_> = match local.approval() {
            Approval::Off => Vec::new(),
            _ => credentials().collect(),
        };
        Ok(Checkpointer {
            store: local.store.clone(),
            session: local.session.clone(),
            turn: local.turn,
            root: resolve(&local.folder),
            objects: Objects::open(local.store.paths())?,
            off_limits: OffLimits::new(&config.paths, &hidden),
            instructions: bounds::instructions(&config.paths),
            limits: Limits { file_bytes, bytes: store_bytes / 2, entries: 200_000, time, time_to_grow: time },
            bounds: (!local.person.is_owner()).then(|| local.bounds()),
            loan: local.loan.clone(),
        })
    }

    /// The folder's latest scan. Empty if there is none, or it is damaged.
    pub fn last_scan(&self) -> Result<Index> {
        let name = self.store.read(|db| db.last_scan(&self.root))?;
        Ok(name.and_then(|name| Index::load(&self.objects, &name).ok()).unwrap_or_default())
    }

    pub fn own_records(&self) -> Result<Vec<Record>> {
        self.store.read(|db| db.records_of(self.turn))
    }

    /// A record for this turn, with no changes yet.
    pub fn new_record(&self, kind: RecordKind) -> Result<Record> {
        Ok(Record {
            id: 0,
            session: self.session.clone(),
            turn: self.turn,
            folder: self.root.clone(),
            label: self.facts()?.label,
            at: Time::now(),
            kind,
            before: String::new(),
            after: Some(String::new()),
            notice: None,
            ended: None,
        })
    }

    pub fn facts(&self) -> Result<TurnFacts> {
        match &self.loan {
            Some(loan) => Ok(lock(&loan.facts).clone()),
            None => self.store.read(|db| TurnFacts::read(db, &self.session, self.turn)),
        }
    }

    pub fn with_changes(&self, record: Record, changes: &Changes) -> Result<Record> {
        let [before, after] = changes::split(changes).map(|tree| self.objects.put_tree(&tree));
        Ok(Record { before: before?, after: Some(after?), ..record })
    }

    /// Safe from a crash once it returns, and from a power cut once the turn's next step is. A running
    /// command's scan becomes the folder's latest.
    pub fn save(&self, record: Record) -> Result<Record> {
        let written = self.objects.take_written();
        wait(self.store.write_lazily(move |db| {
            db.count_written(written)?;
            if record.after.is_none() {
                db.save_scan(&record.folder, &record.before)?;
            }
            Ok(Record { id: db.save_record(&record)?, ..record })
        }))
    }

    pub fn close(&self, record: Record) -> Result<()> {
        self.save(Record { ended: Some(Moment::now()), ..record }).map(drop)
    }

    pub fn forget(&self, record: &Record) -> Result<()> {
        let id = record.id;
        wait(self.store.write_lazily(move |db| db.forget_record(id)))
    }

    pub fn changes_of(&self, record: &Record) -> Result<Changes> {
        let Some(after) = &record.after else { return Ok(Changes::new()) };
        let mut changes = changes::join(&self.objects.tree(&record.before)?, &self.objects.tree(after)?);
        if let Some(bounds) = &self.bounds {
            changes.retain(|path, _| bounds.lets_write(&record.folder.join(path)));
        }
        Ok(changes)
    }

    pub fn sum<'a>(&self, oldest_first: impl IntoIterator<Item = &'a Record>) -> Result<Sum> {
        let all: Result<Vec<_>> = oldest_first.into_iter().map(|record| self.changes_of(record)).collect();
        Ok(changes::sum(all?))
    }

    /// A path as records hold it: relative inside the folder, and absolute outside.
    pub fn key(&self, path: &Path) -> std::ffi::OsString {
        path.strip_prefix(&self.root).unwrap_or(path).into()
    }
}
