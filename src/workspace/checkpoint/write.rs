//! Recording a file tool's change, which is known exactly.

use std::path::Path;

use anyhow::Result;

use super::capture::{capture, mode_of};
use super::changes::{Change, Changes};
use super::checkpointer::Checkpointer;
use super::tree::Node;
use crate::store::{Record, RecordKind};

/// A write that is on record, and may not have happened yet.
pub struct OpenWrite {
    record: Record,
    changes: Changes,
}

impl Checkpointer {
    /// The record comes first, so that neither a crash nor another session's scan finds a change without one.
    pub fn begin_write(&self, path: &Path, bytes: &[u8]) -> Result<OpenWrite> {
        let old = path.symlink_metadata().ok();
        let before = old.as_ref().map(|old| capture(path, old, &self.objects)).transpose()?;
        let after =
            Node::File { mode: old.as_ref().map_or(0o644, mode_of), content: self.objects.put(bytes)? };
        let mut changes = Changes::from([(self.key(path), Change { before, after: Some(after) })]);
        for folder in path.ancestors().skip(1).take_while(|folder| !folder.exists() && *folder != self.root) {
            changes
                .insert(self.key(folder), Change { before: None, after: Some(Node::Folder { mode: 0o755 }) });
        }
        let record = self.save(self.with_changes(self.new_record(RecordKind::Write)?, &changes)?)?;
        Ok(OpenWrite { record, changes })
    }

    pub fn end_write(&self, OpenWrite { record, mut changes }: OpenWrite, was_written: bool) -> Result<()> {
        changes.retain(|path, change| match (self.root.join(path).symlink_metadata(), &mut change.after) {
            // A write that failed may still have made its folders.
            (Ok(now), Some(Node::Folder { mode })) => {
                *mode = mode_of(&now);
                true
            }
            (Ok(now), Some(Node::File { mode, .. })) if was_written => {
                *mode = mode_of(&now);
                change.before != change.after
            }
            _ => false,
        });
        if changes.is_empty() {
            self.forget(&record)
        } else {
            self.close(self.with_changes(record, &changes)?)
        }
    }
}
