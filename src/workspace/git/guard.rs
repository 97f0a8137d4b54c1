//! Puts back what a confined command did to git's hooks and settings, until the owner allows it.
//!
//! Everyday git writes `.git/config`, so the sandbox cannot make it read-only. Nothing is deleted
//! here, since the change may be the user's own: it is moved to where git does not look.

use std::io;
use std::path::{Path, PathBuf};

use super::changes::{Change, Snapshot};
use super::entry::{Entry, remove, rename};
use super::inspect::without_passwords;
use super::repository::Repository;
use crate::domain::random_hex;
use crate::sync::lock;
use crate::words;
use crate::workspace::bounds::Bounds;
use crate::workspace::{CallId, Local, Permission, Workspace};

const MAX_ASKED_BYTES: usize = 3000;
const WHY: &str = "While a command ran, git's hooks or settings changed, and git may later run them outside the \
    sandbox. It may be a change of your own. They are back as they were, unless you allow this.";

/// Dropped with no approval, as when the turn is stopped, it puts things back and says so.
pub struct Guard<'a> {
    local: &'a Local,
    bounds: Bounds,
    snapshots: Vec<Snapshot>,
    held: Vec<Held>,
}

/// A change that was taken back.
struct Held {
    change: Change,
    /// Where the changed file is now.
    aside: PathBuf,
    /// Where the command had moved the `.git` folder.
    moved_to: Option<PathBuf>,
    outcome: io::Result<()>,
}

impl<'a> Guard<'a> {
    /// For the repositories around the workspace and `workdir`.
    pub fn new(local: &'a Local, bounds: Bounds, workdir: Option<&Path>) -> Guard<'a> {
        let folders = [Some(&*bounds.workspace), workdir].into_iter().flatten();
        let mut repositories: Vec<_> = folders.filter_map(Repository::around).collect();
        repositories.dedup();
        repositories.retain(|it| !bounds.hides(&it.common_dir));
        Guard {
            local,
            snapshots: repositories.into_iter().map(Snapshot::of).collect(),
            held: Vec::new(),
            bounds,
        }
    }

    /// Once the command has ended. Gives what the model is told, if anything changed.
    pub async fn review(mut self, call: CallId) -> Option<String> {
        self.put_back();
        if self.held.is_empty() {
            return None;
        }
        // What is saved while the question is open is not the command's work.
        self.local.end_call(call).await;
        let verdict = match self.local.approver.approve(self.permission()).await {
            Ok(()) => match self.held.iter().rev().try_for_each(Held::apply) {
                Ok(()) => format!("The owner allowed the change to {}.", self.names()),
                Err(error) => format!("{} The owner allowed it, but it failed: {error}.", self.summary()),
            },
            // What is still held is reported on drop, since nobody may have seen a question.
            Err(refusal) => return Some(format!("{} {refusal}", self.summary())),
        };
        self.held.clear();
        Some(verdict)
    }

    fn put_back(&mut self) {
        for snapshot in std::mem::take(&mut self.snapshots) {
            let Repository { work_tree, common_dir, .. } = &snapshot.repository;
            let folder = format!("unapproved-{}", random_hex(6));
            let mut changes = snapshot.changes(&self.bounds);
            if let Some(at) = changes.iter().position(|change| change.path == work_tree.join(".git")) {
                self.hold(changes.remove(at), work_tree.join(format!(".git.{folder}")), snapshot.moved_to());
                // It decides where the other files are.
                changes = snapshot.changes(&self.bounds);
                changes.retain(|change| change.path != work_tree.join(".git"));
            }
            for change in changes {
                let inside = change.path.strip_prefix(common_dir).unwrap_or(Path::new("file"));
                let aside = common_dir.join(&folder).join(inside);
                self.hold(change, aside, None);
            }
        }
    }

    fn hold(&mut self, change: Change, aside: PathBuf, moved_to: Option<PathBuf>) {
        let outcome = take_back(&change, &aside, moved_to.as_deref());
        self.held.push(Held { change, aside, moved_to, outcome });
    }

    fn permission(&self) -> Permission {
        let diffs: String =
            self.held.iter().map(|held| held.change.diff(&self.bounds.name(&held.change.path))).collect();
        let action = words::head_and_tail(&without_passwords(&diffs), MAX_ASKED_BYTES);
        let digest = &blake3::hash(diffs.as_bytes()).to_hex()[..32];
        let grants = format!("change {digest} to {} in {}", self.names(), self.bounds.workspace.display());
        Permission::new(action, format!("{WHY}{}", words::escape(&self.failures())), grants)
    }

    fn names(&self) -> String {
        let names: Vec<_> = self.held.iter().map(|held| self.bounds.name(&held.change.path)).collect();
        words::clip(&names.join(", "), 500)
    }

    fn failures(&self) -> String {
        let failure = |held: &Held| {
            let error = held.outcome.as_ref().err()?;
            Some(format!(" But {} could not be put back: {error}.", self.bounds.name(&held.change.path)))
        };
        self.held.iter().filter_map(failure).collect()
    }

    fn summary(&self) -> String {
        let kept = self.held.iter().filter(|held| held.aside.symlink_metadata().is_ok());
        let kept: Vec<_> = kept.map(|held| self.bounds.name(&held.aside)).collect();
        let mut text = format!(
            "Git's hooks and settings change only with approval, so Baton put back {}.{}",
            self.names(),
            self.failures()
        );
        if !kept.is_empty() {
            text += &format!(" What was written is kept as {}.", words::clip(&kept.join(", "), 500));
        }
        text
    }
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.put_back();
        if !self.held.is_empty() {
            lock(&self.local.notices).push(words::escape(&self.summary()));
        }
    }
}

fn take_back(Change { path, old, new }: &Change, aside: &Path, moved_to: Option<&Path>) -> io::Result<()> {
    if new.is_some() {
        rename(path, aside)?;
    }
    match (old, moved_to) {
        (Some(Entry::Folder), Some(moved_to)) => rename(moved_to, path),
        (Some(old), _) => old.create(path),
        (None, _) => Ok(()),
    }
}

impl Held {
    /// What the owner saw, and nothing that was written since.
    fn apply(&self) -> io::Result<()> {
        let Change { path, old, new } = &self.change;
        let now = Entry::at(path);
        if now == *new {
            return Ok(());
        }
        // A folder is left from putting back the files in it.
        let is_as_left = now == *old || now.is_none() || (old.is_none() && now == Some(Entry::Folder));
        if !is_as_left || Entry::at(&self.aside) != *new {
            return Err(io::Error::other(format!("{} changed while the question was open", path.display())));
        }
        match &self.moved_to {
            Some(moved_to) => rename(path, moved_to)?,
            None if now.is_some() => remove(path)?,
            None => {}
        }
        if new.is_some() {
            rename(&self.aside, path)?;
            let emptied = self.aside.ancestors().skip(1).take_while(|folder| !path.starts_with(folder));
            emptied.for_each(|folder| _ = remove(folder));
        }
        Ok(())
    }
}
