//! Changes as a unified diff of bounded size.

use std::ffi::OsStr;
use std::time::Duration;

use similar::TextDiff;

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

fn one(objects: &Objects, path: &OsStr, Change { before, after }: &Change) -> String {
    let path = name(path);
    let (was, is) = (kind(before), kind(after));
    let mut text = match (before, after) {
        (None, _) => format!("# {path}: new {is}\n"),
        (_, None) => format!("# {path}: deleted {was}\n"),
        _ if was != is => format!("# {path}: was {was}, now {is}\n"),
        _ => String::new(),
    };
    let content = |node: &Option<Node>| node.as_ref().and_then(Node::content);
    if content(before) == content(after) || matches!(after, Some(Node::Skipped(_))) {
        return text;
    }
    let bytes = |node| match content(node) {
        Some(hash) => objects.get(hash, LARGEST_COMPARED),
        None => Some(Vec::new()),
    };
    let lines = |node| bytes(node).map(|bytes| text::decode(&bytes, None)).filter(|it| !it.is_binary());
    let side = |prefix, node| content(node).map_or("/dev/null".into(), |_| format!("{prefix}/{path}"));
    text += &match lines(before).zip(lines(after)) {
        Some((old, new)) => {
            let diff =
                TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(&old.text, &new.text);
            let diff = diff.unified_diff().header(&side("a", before), &side("b", after)).to_string();
            match new.fault().or_else(|| old.fault()) {
                Some(fault) => format!("# {path}: a version {fault}, so some changes may not show\n{diff}"),
                None if old.text == new.text && !old.text.is_empty() => {
                    format!("# {path}: only its encoding changed\n")
                }
                None => diff,
            }
        }
        None => format!("# {path}: the content is binary or too large to show\n"),
    };
    text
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
