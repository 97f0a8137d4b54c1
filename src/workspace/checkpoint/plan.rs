//! Deciding what a rollback will write, and saving whatever it is about to replace.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::capture::{OffLimits, capture, mode_of};
use super::changes::{Change, Changes, Sum, differs_from_record};
use super::merge::merge;
use super::objects::Objects;
use super::tree::{Node, Why, parents};

/// Paths that stay as they are, each with the reason.
pub type Left = BTreeMap<OsString, String>;

#[derive(Default)]
pub struct Plan {
    /// From what is there now to what will be.
    pub steps: Changes,
    /// Paths that someone else has changed too, and whose changes stay.
    pub merged: Vec<OsString>,
    /// The same, but their changes go.
    pub overwritten: Vec<OsString>,
    pub left: Left,
}

impl Plan {
    /// Takes out the steps that failed.
    pub fn leave(&mut self, failed: Left) {
        self.steps.retain(|path, _| !failed.contains_key(path));
        self.merged.retain(|path| !failed.contains_key(path));
        self.overwritten.retain(|path| !failed.contains_key(path));
        self.left.extend(failed);
    }
}

pub struct Planner<'a> {
    pub root: &'a Path,
    pub objects: &'a Objects,
    pub off_limits: &'a OffLimits,
    /// These are reached even through a folder that is off limits.
    pub instructions: &'a [PathBuf],
    /// A file that is about to be replaced is saved even above the usual limit, up to this one.
    pub largest_file: u64,
}

impl Planner<'_> {
    pub fn undo(&self, sum: &Sum) -> Result<Plan> {
        let mut plan = Plan::default();
        for (path, changes) in sum {
            let now = self.now_at(path)?;
            let (mut wanted, mut merged, mut overwritten) = (now.clone(), false, false);
            for change in changes.iter().rev() {
                if wanted == change.before || !differs_from_record(&change.after, &wanted) {
                    wanted = change.before.clone();
                } else if let Some(without) = merge(self.objects, (&change.after, &change.before), &wanted)? {
                    wanted = Some(without);
                    merged = true;
                } else {
                    wanted = change.before.clone();
                    overwritten = true;
                }
            }
            if now == wanted {
                continue;
            } else if let Some(reason) = self.obstacle(&now, &wanted) {
                plan.left.insert(path.clone(), reason.into());
                continue;
            } else if overwritten {
                plan.overwritten.push(path.clone());
            } else if merged {
                plan.merged.push(path.clone());
            }
            plan.steps.insert(path.clone(), Change { before: now, after: wanted });
        }
        self.provide_folders(&mut plan.steps)?;
        Ok(plan)
    }

    /// The steps that an interrupted rollback has yet to take. What was changed meanwhile stays.
    pub fn rest_of(&self, intent: &Changes) -> Result<Plan> {
        let mut plan = Plan::default();
        let is_folder = |node: &Option<Node>| node.as_ref().is_some_and(Node::is_folder);
        for (path, step) in intent {
            let now = self.now_at(path)?;
            // A file and a folder cannot swap in one move, and a folder gets its mode last.
            let is_halfway = match &now {
                None => is_folder(&step.before) != is_folder(&step.after),
                Some(now) => now.is_folder() && (is_folder(&step.before) || is_folder(&step.after)),
            };
            if now == step.after {
                continue;
            } else if now == step.before || is_halfway {
                plan.steps.insert(path.clone(), Change { before: now, after: step.after.clone() });
            } else {
                plan.left.insert(path.clone(), "it was changed while the rollback was interrupted".into());
            }
        }
        Ok(plan)
    }

    fn obstacle(&self, now: &Option<Node>, wanted: &Option<Node>) -> Option<&'static str> {
        let is_lost = |content| !self.objects.is_intact(content);
        match now.as_ref().and_then(Node::skipped) {
            Some(Why::TooLarge) => Some("it is too large to save first"),
            Some(_) => Some("it cannot be saved first"),
            None if wanted.as_ref().and_then(Node::content).is_some_and(is_lost) => {
                Some("its saved copy is missing or damaged")
            }
            None => None,
        }
    }

    /// Whatever is put back needs the folders above it, even those that someone else has removed.
    fn provide_folders(&self, steps: &mut Changes) -> Result<()> {
        let kept = steps.iter().filter(|(_, step)| step.after.is_some());
        let mut needed: Vec<OsString> = kept.flat_map(|(path, _)| parents(path)).map(Into::into).collect();
        needed.sort_unstable();
        needed.dedup();
        for folder in needed {
            let before = match steps.get(&folder) {
                Some(Change { before, after: None }) => before.clone(),
                None if self.now_at(&folder)?.is_none() => None,
                _ => continue,
            };
            if before.as_ref().is_some_and(Node::is_folder) {
                steps.remove(&folder);
            } else {
                steps.insert(folder, Change { before, after: Some(Node::Folder { mode: 0o755 }) });
            }
        }
        Ok(())
    }

    /// What lies behind a link is not in the workspace, so it counts as absent.
    fn now_at(&self, path: &OsStr) -> Result<Option<Node>> {
        let is_instruction = self.instructions.iter().any(|place| self.root.join(path).starts_with(place));
        let is_closed = |here: &Metadata| self.off_limits.holds(here) && !(is_instruction && here.is_dir());
        let mut location = self.root.to_owned();
        let mut found: Option<Metadata> = None;
        for name in Path::new(path) {
            if found.is_some_and(|above| !above.is_dir()) {
                return Ok(None);
            }
            location.push(name);
            found = match location.symlink_metadata() {
                Ok(here) if is_closed(&here) => return Ok(Some(Node::Skipped(Why::OffLimits))),
                Ok(here) => Some(here),
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                Err(_) => return Ok(Some(Node::Skipped(Why::Unreadable))),
            };
        }
        found.map(|metadata| self.save(&location, &metadata)).transpose()
    }

    fn save(&self, location: &Path, metadata: &Metadata) -> Result<Node> {
        if metadata.is_file() && metadata.len() > self.largest_file {
            return Ok(Node::Skipped(Why::TooLarge));
        }
        // A stray `chmod` is among the things to undo.
        let set_mode = |mode| fs::set_permissions(location, Permissions::from_mode(mode)).is_ok();
        let mode = mode_of(metadata);
        let opened_up = metadata.is_file() && mode & 0o400 == 0 && set_mode(mode | 0o400);
        let node = capture(location, metadata, self.objects);
        if opened_up {
            set_mode(mode);
        }
        node
    }
}
