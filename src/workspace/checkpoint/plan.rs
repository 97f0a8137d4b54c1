//! Deciding what a rollback will write, and saving whatever it is about to replace.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;

use super::capture::{OffLimits, capture, mode_of};
use super::changes::{Change, Changes, Sum, differs_from_record};
use super::objects::Objects;
use super::tree::{Node, Why, parents};

/// Paths that stay as they are, each with the reason.
pub type Left = BTreeMap<OsString, String>;

#[derive(Default)]
pub struct Plan {
    /// From what is there now to what will be.
    pub steps: Changes,
    /// Steps that also undo what someone else did to the same file.
    pub shared: Vec<OsString>,
    pub left: Left,
}

pub struct Planner<'a> {
    pub root: &'a Path,
    pub objects: &'a Objects,
    pub off_limits: &'a OffLimits,
    /// A file that is about to be replaced is saved even above the usual limit, up to this one.
    pub largest_file: u64,
}

impl Planner<'_> {
    pub fn undo(&self, sum: &Sum) -> Result<Plan> {
        let mut plan = Plan::default();
        for (path, change) in &sum.changes {
            let (now, wanted) = (self.now_at(path)?, &change.before);
            if now == *wanted {
                continue;
            }
            if let Some(reason) = self.obstacle(&now, wanted) {
                plan.left.insert(path.clone(), reason.into());
                continue;
            }
            if sum.interleaved.contains(path) || differs_from_record(&change.after, &now) {
                plan.shared.push(path.clone());
            }
            plan.steps.insert(path.clone(), Change { before: now, after: wanted.clone() });
        }
        self.provide_folders(&mut plan.steps)?;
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
        let mut location = self.root.to_owned();
        let mut found: Option<Metadata> = None;
        for name in Path::new(path) {
            if found.is_some_and(|above| !above.is_dir()) {
                return Ok(None);
            }
            location.push(name);
            found = match location.symlink_metadata() {
                Ok(here) if self.off_limits.holds(&here) => return Ok(Some(Node::Skipped(Why::OffLimits))),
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
