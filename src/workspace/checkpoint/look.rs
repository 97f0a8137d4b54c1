//! Reading checkpoints as data. It takes no turn and writes nothing, so it may run beside a turn.

use std::ffi::{OsStr, OsString};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::changes::{Change, Sum};
use super::checkpointer::Checkpointer;
use super::history::{Checkpoint, History};
use super::objects::Objects;
use super::tree::Node;
use super::views::{CheckpointDiff, CheckpointList, CheckpointRow, FileChange, FileDiff};
use super::{diff, listing, report};
use crate::domain::TurnId;
use crate::workspace::Local;
use crate::{secrets, words};

const MAX_ROWS: usize = 200;
const PATHS_IN_A_ROW: usize = 3;
const MAX_FILES: usize = 1000;
const FILE_BYTES: usize = 200_000;
const TOTAL_BYTES: usize = 2_000_000;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Look {
    /// Gives a [`CheckpointList`].
    List,
    /// Gives a [`CheckpointRow`], or null if there is none.
    Row(TurnId),
    /// Gives a [`CheckpointDiff`], or null.
    Diff(TurnId),
}

impl Look {
    /// Secrets may be left in names and labels.
    pub async fn take(self, local: Local) -> Result<Value> {
        let read = move || {
            let checkpointer = Checkpointer::open(&local)?;
            let history = History::load(&checkpointer)?;
            let find = |id| history.numbered.iter().zip(1..).find(|(checkpoint, _)| checkpoint.id() == id);
            Ok(match self {
                Look::List => json!(list(&history, local.config().checkpoints.enabled)?),
                Look::Row(id) => json!(find(id).map(|found| row(&history, found))),
                Look::Diff(id) => json!(find(id).map(|found| diff_of(&history, found)).transpose()?),
            })
        };
        tokio::task::spawn_blocking(read).await?
    }
}

fn list(history: &History, is_enabled: bool) -> Result<CheckpointList> {
    let last = history.numbered.len();
    let off = (!is_enabled).then(|| report::OFF.to_owned());
    let older = (last > MAX_ROWS)
        .then(|| format!("Older ones go on to number {last}. `/rollback diff N` shows one."));
    Ok(CheckpointList {
        folder: report::name(history.checkpointer.root.as_os_str()),
        checkpoints: history.numbered.iter().zip(1..=MAX_ROWS).map(|it| row(history, it)).collect(),
        notes: as_notes(off.into_iter().chain(older).chain(listing::not_covered(history)?).collect()),
    })
}

fn row(history: &History, (checkpoint, number): (&Checkpoint, usize)) -> CheckpointRow {
    let sum = listing::own_work(history, &checkpoint.0);
    let paths: Vec<_> = sum.iter().flat_map(files_in).map(|(path, _)| path).collect();
    CheckpointRow {
        id: checkpoint.id().0,
        number,
        label: history.label(checkpoint).into(),
        at: checkpoint.first().at.0,
        own: history.is_own(checkpoint),
        rollback: checkpoint.first().kind.is_rollback(),
        damaged: sum.is_err(),
        files: paths.len(),
        paths: paths.iter().take(PATHS_IN_A_ROW).map(|path| report::name(path)).collect(),
    }
}

fn diff_of(history: &History, (checkpoint, number): (&Checkpoint, usize)) -> Result<CheckpointDiff> {
    let sum = listing::own_work(history, &checkpoint.0)?;
    let (mut files, mut bytes) = (Vec::new(), 0);
    for (path, changes) in files_in(&sum).take(MAX_FILES) {
        let file = file_diff(&history.checkpointer.objects, path, changes);
        bytes += file.diff.len();
        if bytes > TOTAL_BYTES {
            break;
        }
        files.push(file);
    }
    Ok(CheckpointDiff {
        checkpoint: row(history, (checkpoint, number)),
        omitted: files_in(&sum).count() - files.len(),
        files,
        notes: as_notes(listing::left_out(history, &checkpoint.0)?),
    })
}

/// Without the folders that only came or went with what they hold.
fn files_in(sum: &Sum) -> impl Iterator<Item = (&OsString, &Vec<Change>)> {
    let came_or_went = |change: &Change| sole_node(change).is_some_and(Node::is_folder);
    let holds_changes = |folder: &OsString| {
        let mut prefix = folder.clone();
        prefix.push("/");
        let next = sum.range(prefix.clone()..).next();
        next.is_some_and(|(path, _)| path.as_encoded_bytes().starts_with(prefix.as_encoded_bytes()))
    };
    sum.iter().filter(move |(path, changes)| !(changes.iter().all(came_or_went) && holds_changes(path)))
}

/// What came or went, if nothing was replaced.
fn sole_node(change: &Change) -> Option<&Node> {
    change.before.as_ref().xor(change.after.as_ref())
}

fn file_diff(objects: &Objects, path: &OsStr, changes: &[Change]) -> FileDiff {
    let (mut hunks, mut notes, mut added, mut removed) = (String::new(), Vec::new(), 0, 0);
    for change in changes {
        let is_ordinary = matches!(sole_node(change), Some(Node::File { mode, .. }) if mode & 0o111 == 0);
        if !is_ordinary {
            notes.extend(diff::change_of_kind(change));
        }
        let compared = diff::compare(objects, change);
        notes.extend(compared.remark);
        hunks += &compared.hunks;
        added += compared.added;
        removed += compared.removed;
    }
    if changes.len() > 1 {
        notes.push("someone else changed it meanwhile, so these changes are shown one after another".into());
    }
    // Before the cut, which could leave half of a secret.
    let mut diff = secrets::mask(&hunks);
    if diff.len() > FILE_BYTES {
        let kept = diff[..diff.floor_char_boundary(FILE_BYTES)].rfind('\n').map_or(0, |end| end + 1);
        let cut = words::count(diff[kept..].lines().count() as u64, "more line");
        notes.push(format!("cut short, with {cut} not shown"));
        diff.truncate(kept);
    }
    let change = match (changes.first(), changes.last()) {
        (_, Some(Change { after: None, .. })) => FileChange::Deleted,
        (Some(Change { before: None, .. }), _) => FileChange::Added,
        _ => FileChange::Modified,
    };
    let note = (!notes.is_empty()).then(|| notes.join("; "));
    FileDiff { path: report::name(path), change, added, removed, note, diff }
}

fn as_notes(paragraphs: Vec<String>) -> Option<String> {
    (!paragraphs.is_empty()).then(|| words::paragraphs(paragraphs))
}
