//! Carrying one change of a text file over to another version of that file.

use anyhow::Result;
use similar::TextMerge;

use super::objects::Objects;
use super::tree::Node;

const LARGEST_MERGED: u64 = 256 << 10;

/// `onto`, with the change that leads `from` one version `to` another. `None` if their lines conflict.
pub fn merge(
    objects: &Objects,
    (from, to): (&Option<Node>, &Option<Node>),
    onto: &Option<Node>,
) -> Result<Option<Node>> {
    let read = |node: &Option<Node>| match node {
        Some(Node::File { mode, content }) => Some((*mode, objects.text(*content, LARGEST_MERGED)?)),
        _ => None,
    };
    let (Some((from_mode, from)), Some((to_mode, to)), Some((mode, onto))) =
        (read(from), read(to), read(onto))
    else {
        return Ok(None);
    };
    let merged = TextMerge::from_lines(&from, &onto, &to);
    if merged.is_conflicted() {
        return Ok(None);
    }
    let mode = if mode == from_mode { to_mode } else { mode };
    Ok(Some(Node::File { mode, content: objects.put(merged.to_string().as_bytes())? }))
}
