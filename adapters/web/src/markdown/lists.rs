//! Lists whose numbers and signs stay as they were typed.

use super::node::{MarkdownClass, MarkdownElement, MarkdownNode, MarkdownTag, joined};

/// A list of this one item. `marker` is empty for a bullet.
pub fn of_one(marker: &str, mut content: Vec<MarkdownNode>) -> MarkdownNode {
    let start = number(marker);
    let is_typed = start.is_none() && !marker.is_empty();
    if is_typed {
        let first_line = match content.first_mut() {
            Some(MarkdownNode::Element(first)) if first.tag == MarkdownTag::P => &mut first.children,
            _ => &mut content,
        };
        *first_line = joined([marker.into(), " ".into()].into_iter().chain(first_line.drain(..)));
    }
    let tag = if start.is_some() { MarkdownTag::Ol } else { MarkdownTag::Ul };
    let class = is_typed.then_some(MarkdownClass::Typed);
    MarkdownElement { start, class, ..tag.with(vec![MarkdownTag::Li.with(content).into()]) }.into()
}

/// Only one that a browser would write the same, which `007` is not.
fn number(marker: &str) -> Option<u32> {
    let digits = marker.strip_suffix(['.', ')'])?;
    digits.parse().ok().filter(|number: &u32| number.to_string() == digits)
}

/// Joins each list to the one before it, unless that would change its number.
pub fn join(lists: Vec<MarkdownNode>) -> Vec<MarkdownNode> {
    let mut all = Vec::new();
    for list in lists {
        match (all.last_mut(), list) {
            (Some(MarkdownNode::Element(last)), MarkdownNode::Element(next)) if continues(last, &next) => {
                last.children.extend(next.children)
            }
            (_, list) => all.push(list),
        }
    }
    all
}

fn continues(list: &MarkdownElement, next: &MarkdownElement) -> bool {
    let next_number = list.start.map(|start| start + list.children.len() as u32);
    list.class == next.class && next_number == next.start
}
