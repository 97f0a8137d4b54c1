//! Ways through a parsed page. None recurses, since a page may be nested to any depth.

use htmd::node::Node;

/// Their content is no part of what a page says.
pub const UNSEEN: [&str; 7] = ["script", "style", "noscript", "template", "svg", "iframe", "title"];

pub fn is(node: &Node, tags: &[&str]) -> bool {
    node.tag_name().is_some_and(|tag| tags.contains(&tag))
}

pub fn has_attribute(node: &Node, name: &str, values: &[&str]) -> bool {
    node.attr(name).is_some_and(|value| values.contains(&value.trim()))
}

pub fn children<'a>(node: &Node<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    std::iter::successors(node.first_child(), Node::next_sibling)
}

/// What lies below `root`, in the page's order and with its depth. Nothing inside an unseen node, or
/// inside one that `is_closed`, is visited.
pub fn walk<'a>(
    root: &Node<'a>,
    is_closed: fn(&Node) -> bool,
) -> impl Iterator<Item = (Node<'a>, usize)> + use<'a> {
    let mut pending = Vec::from_iter(root.first_child().map(|child| (child, 1)));
    std::iter::from_fn(move || {
        let (node, depth) = pending.pop()?;
        pending.extend(node.next_sibling().map(|next| (next, depth)));
        if !is(&node, &UNSEEN) && !is_closed(&node) {
            pending.extend(node.first_child().map(|child| (child, depth + 1)));
        }
        Some((node, depth))
    })
}

pub fn descendants<'a>(root: &Node<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    walk(root, |_| false).map(|(node, _)| node)
}

/// The matches that lie in no other match.
pub fn outermost<'a>(
    root: &Node<'a>,
    matches: fn(&Node) -> bool,
) -> impl Iterator<Item = Node<'a>> + use<'a> {
    walk(root, matches).map(|(node, _)| node).filter(move |node| matches(node))
}

/// On one line.
pub fn text(root: &Node) -> String {
    let mut text = String::new();
    for node in descendants(root) {
        if let Some(words) = node.text() {
            text.extend(words.split_whitespace().flat_map(|word| [word, " "]));
        }
    }
    text.trim_end().to_owned()
}

/// In bytes, without white space and what lies in a node that `is_closed`.
pub fn text_size(root: &Node, is_closed: fn(&Node) -> bool) -> usize {
    let size =
        |(node, _): (Node, usize)| node.text().map_or(0, |text| text.split_whitespace().map(str::len).sum());
    walk(root, is_closed).map(size).sum()
}
