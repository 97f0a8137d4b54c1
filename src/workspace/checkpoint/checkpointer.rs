//! Taking and reading checkpoints: trees go to the object store, and their names to the database.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::capture::OffLimits;
use super::changes::{self, Changes};
use super::objects::Objects;
use super::report;
use super::scan::{Limits, Scan};
use super::tree::Tree;
use crate::config::{Approval, Config, Paths};
use crate::domain::{SessionId, TurnId};
use crate::store::{Checkpoint, Outcome, Store};
use crate::sync::wait;
use crate::words;
use crate::workspace::credentials::credentials;

/// Its methods block.
pub struct Checkpointer {
    pub store: Store,
    pub objects: Objects,
    pub off_limits: OffLimits,
    pub limits: Limits,
    pub store_bytes: u64,
}

impl Checkpointer {
    /// Runs `work` on a thread that may block. It goes on to its end even if the caller gives up.
    pub async fn with<T: Send + 'static>(
        store: &Store,
        config: &Config,
        work: impl FnOnce(Checkpointer) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (store, paths) = (store.clone(), config.paths.clone());
        let sizes = [config.checkpoints.max_file_mib, config.checkpoints.max_store_mib];
        let [file_bytes, store_bytes] = sizes.map(|mib| mib.saturating_mul(1 << 20));
        let confined = config.tools.approval != Approval::Off;
        tokio::task::spawn_blocking(move || {
            // What the tools may not read must not reach the judge or a chat by way of a diff.
            let hidden: Vec<_> = credentials().filter(|_| confined).collect();
            work(Checkpointer::open(store, &paths, &hidden, file_bytes, store_bytes)?)
        })
        .await?
    }

    fn open(
        store: Store,
        paths: &Paths,
        hidden: &[PathBuf],
        file_bytes: u64,
        store_bytes: u64,
    ) -> Result<Checkpointer> {
        let time = Duration::from_secs(5);
        let limits = Limits { file_bytes, bytes: store_bytes / 2, entries: 50_000, time, time_to_grow: time };
        Ok(Checkpointer {
            store,
            objects: Objects::open(paths)?,
            off_limits: OffLimits::new(paths, hidden),
            limits,
            store_bytes,
        })
    }

    /// The name and content of a folder's latest scan.
    pub fn last_scan(&self, root: &Path) -> Result<Option<(String, Tree)>> {
        let name = self.store.read(|db| db.last_scan(root))?;
        Ok(name.and_then(|name| self.objects.tree(&name).ok().map(|tree| (name, tree))))
    }

    fn scan(&self, root: &Path, earlier: &Tree, same_cover: bool) -> Result<Tree> {
        let (Checkpointer { objects, off_limits, .. }, mut limits) = (self, self.limits);
        // A folder that is known to be too large must not cost every turn the whole allowance.
        if !same_cover && report::is_partial(earlier) {
            limits.time_to_grow = Duration::from_millis(500);
        }
        Scan { root, objects, off_limits, limits, earlier, same_cover }.run()
    }

    pub fn begin(&self, session: SessionId, turn: TurnId, root: &Path, label: String) -> Result<()> {
        let (name, earlier) = self.last_scan(root)?.unwrap_or_default();
        let tree = self.scan(root, &earlier, false)?;
        let before = if tree == earlier && !name.is_empty() { name } else { self.objects.put_tree(&tree)? };
        let notice = (report::is_partial(&tree) && !report::is_partial(&earlier)).then(|| {
            format!(
                "{} is too large for checkpoints to cover all of it. /rollback lists what is left out, and \
                 /cd moves to a smaller folder.",
                words::code(&report::name(root.as_os_str()))
            )
        });
        let (root, written) = (root.to_owned(), self.objects.written());
        wait(self.store.write_lazily(move |db| {
            db.record_scan(&root, &before, written)?;
            db.open_checkpoint(&session, turn, &root, &label, &before, notice.as_deref())
        }))
    }

    pub fn end(&self, open: Checkpoint) -> Result<Option<String>> {
        let before = self.objects.tree(&open.before)?;
        let after = self.scan(&open.folder, &before, true)?;
        let latest = if after == before { open.before } else { self.objects.put_tree(&after)? };
        let comparison = changes::compare(&before, &after);
        let loss = (!comparison.beyond_undo.is_empty()).then(|| {
            format!(
                "A rollback cannot undo the change to {}: too large or unreadable, so no copy was kept.",
                report::names(&comparison.beyond_undo, 5)
            )
        });
        let notices: Vec<String> = open.notice.into_iter().chain(loss.clone()).collect();
        // Builds change ignored files all the time, so only a rollback or a diff mentions them.
        let ignored = (!comparison.ignored.is_empty()).then(|| {
            format!(
                "The turn also changed {}: ignored, so no copy was kept.",
                report::names(&comparison.ignored, 5)
            )
        });
        let uncovered = loss.into_iter().chain(ignored).reduce(|a, b| format!("{a}\n\n{b}"));
        let (outcome, written) = (self.outcome(&comparison.changes, uncovered)?, self.objects.written());
        wait(self.store.write_lazily(move |db| {
            db.record_scan(&open.folder, &latest, written)?;
            db.close_checkpoint(open.id, outcome.as_ref())
        }))?;
        Ok((!notices.is_empty()).then(|| notices.join("\n\n")))
    }

    /// Saves a set of changes, unless it is empty.
    pub fn outcome(&self, changes: &Changes, notice: Option<String>) -> Result<Option<Outcome>> {
        if changes.is_empty() {
            return Ok(None);
        }
        let [before, after] = changes::split(changes).map(|tree| self.objects.put_tree(&tree));
        Ok(Some(Outcome { before: before?, after: after?, summary: report::summary(changes), notice }))
    }

    pub fn sum(&self, newest_first: &[Checkpoint]) -> Result<changes::Sum> {
        let read = |checkpoint: &Checkpoint| {
            let after = checkpoint.after.as_ref().unwrap_or(&checkpoint.before);
            Ok(changes::join(&self.objects.tree(&checkpoint.before)?, &self.objects.tree(after)?))
        };
        Ok(changes::sum(newest_first.iter().rev().map(read).collect::<Result<Vec<_>>>()?))
    }
}
