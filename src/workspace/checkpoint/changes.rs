//! The difference between two trees, and the sum of several such differences.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::ignores::is_repository;
use super::index::Rescan;
use super::tree::{Item, Node, Stamp, Tree, Why, parents};

pub type Changes = BTreeMap<OsString, Change>;

/// `None` means that nothing was there. `before` is never `Skipped`, so it can always be put back.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Change {
    pub before: Option<Node>,
    pub after: Option<Node>,
}

#[derive(Debug, Default)]
pub struct Comparison {
    pub changes: Changes,
    /// Paths that were changed, moved or deleted without a copy of what they held.
    pub beyond_undo: Vec<OsString>,
    /// The same, because the ignore files leave them out.
    pub ignored: Vec<OsString>,
    /// Of both kinds, the old and new names of those that were renamed.
    pub renamed: Vec<(OsString, OsString)>,
}

/// `skipped` is what the index now skips.
pub fn compare(scan: &Rescan, skipped: &Tree) -> Comparison {
    let (before, after) = (|path: &OsStr| scan.before(path), |path: &OsStr| scan.after(path));
    let skipped_before: HashMap<_, _> = (skipped.keys().chain(scan.replaced.keys()))
        .filter_map(|path| Some((path, before(path)?)))
        .filter(|(_, item)| item.node.skipped().is_some() && item.stamp != Stamp::default())
        .map(|(path, item)| (item.stamp.identity, path))
        .collect();
    // What was skipped and then renamed looks new, but a rollback must not delete the only copy.
    let old_name = |path: &OsStr| {
        let item = after(path).filter(|_| before(path).is_none())?;
        skipped_before.get(&item.stamp.identity).copied()
    };
    let was_moved_here = |path: &OsStr| old_name(path).is_some();

    let mut comparison = Comparison::default();
    for path in scan.replaced.keys().filter(|path| !path.is_empty()) {
        let (old, new) = (before(path), after(path));
        let from = old_name(path).filter(|from| after(from).is_none());
        comparison.renamed.extend(from.map(|from| (from.clone(), path.clone())));
        let change = Change { before: node(old), after: node(new) };
        let undoable = match (&change.before, &change.after) {
            // A repository's own files change all the time, so only its coming or going counts.
            (Some(Node::Skipped(Why::Ignored)), Some(_)) if is_repository(Path::new(path)) => false,
            (Some(Node::Skipped(Why::Ignored)), _) | (None, Some(Node::Skipped(Why::Ignored))) => {
                comparison.ignored.push(path.clone());
                false
            }
            (Some(Node::Skipped(Why::OffLimits)), _) => false,
            (Some(Node::Skipped(_)), _) => {
                comparison.beyond_undo.push(path.clone());
                false
            }
            (None, Some(Node::Skipped(Why::OffLimits))) => false,
            (None, _) => !is_hidden(before, path) && !parents(path).chain([&**path]).any(was_moved_here),
            (_, None) => !is_hidden(after, path),
            (old, new) => old != new,
        };
        if undoable {
            comparison.changes.insert(path.clone(), change);
        }
    }
    comparison
}

/// Whether both scans could see a path, and found the same there.
pub fn is_known_unchanged(scan: &Rescan, path: &OsStr) -> bool {
    let in_both = |path: &Path| [scan.before(path.as_os_str()), scan.after(path.as_os_str())];
    let mut items = Path::new(path).ancestors().flat_map(in_both).flatten();
    Path::new(path).is_relative()
        && !items.any(|item| item.node.skipped().is_some())
        && node(scan.before(path)) == node(scan.after(path))
}

fn node(item: Option<&Item>) -> Option<Node> {
    item.map(|item| item.node.clone())
}

/// Whether a path lies in a folder that the scan did not enter.
fn is_hidden<'a>(item_at: impl Fn(&OsStr) -> Option<&'a Item>, path: &OsStr) -> bool {
    parents(path).find_map(item_at).is_some_and(|item| item.node.skipped().is_some())
}

/// Changes are kept as two trees that hold the changed paths alone.
pub fn split(changes: &Changes) -> [Tree; 2] {
    let side = |pick: fn(&Change) -> &Option<Node>| {
        let item = |change| pick(change).clone().map(|node| Item { node, stamp: Stamp::default() });
        changes.iter().filter_map(|(path, change)| Some((path.clone(), item(change)?))).collect()
    };
    [side(|change| &change.before), side(|change| &change.after)]
}

pub fn join(before: &Tree, after: &Tree) -> Changes {
    let change = |path| Change { before: node(before.get(path)), after: node(after.get(path)) };
    before.keys().chain(after.keys()).map(|path| (path.clone(), change(path))).collect()
}

/// Each path's changes, oldest first. A path has several if someone else changed it in between.
pub type Sum = BTreeMap<OsString, Vec<Change>>;

pub fn sum(oldest_first: impl IntoIterator<Item = Changes>) -> Sum {
    let mut sum = Sum::new();
    for (path, mut change) in oldest_first.into_iter().flatten() {
        let so_far = sum.entry(path).or_default();
        if let Some(last) = so_far.pop_if(|last| !differs_from_record(&last.after, &change.before)) {
            change.before = last.before;
        }
        so_far.extend((change.before != change.after).then_some(change));
    }
    sum.retain(|_, changes| !changes.is_empty());
    sum
}

/// Nothing is known to differ from what was skipped.
pub fn differs_from_record(recorded: &Option<Node>, found: &Option<Node>) -> bool {
    !matches!(recorded, Some(Node::Skipped(_))) && recorded != found
}
