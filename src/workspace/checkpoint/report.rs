//! Wording for what checkpoints cover and what they leave out.

use std::ffi::OsStr;

use super::changes::Changes;
use super::tree::{Tree, Why};
use crate::words;

/// A path as text that no terminal will act on.
pub fn name(path: &OsStr) -> String {
    path.to_string_lossy().replace(char::is_control, "\u{fffd}")
}

/// "`a`, `b` and 3 more".
pub fn names(paths: impl IntoIterator<Item = impl AsRef<OsStr>>, shown: usize) -> String {
    let mut paths = paths.into_iter();
    let span = |path: &OsStr| words::code(&words::clip(&name(path), 200));
    let first: Vec<_> = paths.by_ref().take(shown).map(|path| span(path.as_ref())).collect();
    match paths.count() {
        0 => first.join(", "),
        more => format!("{} and {} more", first.join(", "), words::grouped(more as u64)),
    }
}

pub fn summary(changes: &Changes) -> String {
    names(changes.keys(), 3)
}

pub fn is_partial(tree: &Tree) -> bool {
    tree.values().any(|item| item.node.skipped() == Some(Why::OverBudget))
}

/// A list item for each reason that something was skipped.
pub fn skipped(tree: &Tree) -> Vec<String> {
    let reasons = [
        (Why::TooLarge, "larger than `checkpoints.max_file_mib`"),
        (Why::OverBudget, "past the limits of one checkpoint"),
        (Why::Unreadable, "unreadable"),
        (Why::Ignored, "ignored"),
    ];
    let line = |(why, reason)| {
        let paths = tree.iter().filter(|(_, item)| item.node.skipped() == Some(why));
        let paths = names(paths.map(|(path, _)| path), 4);
        (!paths.is_empty()).then(|| format!("- {reason}: {paths}"))
    };
    reasons.into_iter().filter_map(line).collect()
}
