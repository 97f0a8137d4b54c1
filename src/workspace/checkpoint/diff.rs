//! Changes as a unified diff of bounded size.

use std::ffi::OsStr;
use std::time::Duration;

use blake3::Hash;
use similar::{ChangeTag, TextDiff};

use super::changes::{Change, Sum};
use super::objects::Objects;
use super::report::name;
use super::tree::Node;
use crate::{secrets, text, words};

const LARGEST_COMPARED: u64 = 1 << 20;

pub fn unified(objects: &Objects, sum: &Sum, max_bytes: usize) -> String {
    let changes: Vec<_> = sum.iter().flat_map(|(path, all)| all.iter().map(move |one| (path, one))).collect();
    // One long file must not crowd out the others.
    let share = (max_bytes / changes.len().max(1)).max(max_bytes / 4);
    let mut text = String::new();
    for (done, (path, change)) in changes.iter().enumerate() {
        if text.len() >= max_bytes {
            text += &format!("[… and {} …]\n", words::count((changes.len() - done) as u64, "more change"));
            break;
        }
        text += &words::head_and_tail(&secrets::mask(&one(objects, path, change)), share);
    }
    text
}

fn one(objects: &Objects, path: &OsStr, change: &Change) -> String {
    let (path, Compared { remark, hunks, .. }) = (name(path), compare(objects, change));
    let notes = change_of_kind(change).into_iter().chain(remark);
    let notes: String = notes.map(|note| format!("# {path}: {note}\n")).collect();
    if hunks.is_empty() {
        return notes;
    }
    let side = |prefix, node| content(node).map_or("/dev/null".into(), |_| format!("{prefix}/{path}"));
    format!("{notes}--- {}\n+++ {}\n{hunks}", side("a", &change.before), side("b", &change.after))
}

/// How a file's content differs.
#[derive(Default)]
pub struct Compared {
    /// Why the hunks do not show all of the change.
    pub remark: Option<String>,
    /// From the first `@@` line on. Secrets are not masked yet.
    pub hunks: String,
    pub added: usize,
    pub removed: usize,
}

pub fn compare(objects: &Objects, Change { before, after }: &Change) -> Compared {
    if content(before) == content(after) || matches!(after, Some(Node::Skipped(_))) {
        return Compared::default();
    }
    let bytes = |node| match content(node) {
        Some(hash) => objects.get(hash, LARGEST_COMPARED),
        None => Some(Vec::new()),
    };
    let lines = |node| bytes(node).map(|bytes| text::decode(&bytes, None)).filter(|it| !it.is_binary());
    let Some((old, new)) = lines(before).zip(lines(after)) else {
        let remark = Some("the content is binary or too large to show".into());
        return Compared { remark, ..Compared::default() };
    };
    let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(&old.text, &new.text);
    let count = |tag| diff.iter_all_changes().filter(|line| line.tag() == tag).count();
    Compared {
        remark: match new.fault().or_else(|| old.fault()) {
            Some(fault) => Some(format!("a version {fault}, so some changes may not show")),
            None if old.text == new.text && !old.text.is_empty() => Some("only its encoding changed".into()),
            None => None,
        },
        hunks: diff.unified_diff().to_string(),
        added: count(ChangeTag::Insert),
        removed: count(ChangeTag::Delete),
    }
}

/// What came or went, or how the type, the mode or a link's target changed.
pub fn change_of_kind(Change { before, after }: &Change) -> Option<String> {
    let (was, is) = (kind(before), kind(after));
    match (before, after) {
        (None, _) => Some(format!("new {is}")),
        (_, None) => Some(format!("deleted {was}")),
        _ => (was != is).then(|| format!("was {was}, now {is}")),
    }
}

fn content(node: &Option<Node>) -> Option<Hash> {
    node.as_ref().and_then(Node::content)
}

fn kind(node: &Option<Node>) -> String {
    match node {
        Some(Node::File { mode, .. }) => format!("file ({mode:o})"),
        Some(Node::Folder { mode }) => format!("folder ({mode:o})"),
        Some(Node::Link(target)) => format!("link to {}", name(target.as_os_str())),
        Some(Node::Skipped(_)) => "content that was not saved".into(),
        None => String::new(),
    }
}
