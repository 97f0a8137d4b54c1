//! Which addresses become links, whether they are marked up or bare.

use url::Url;

use super::node::{MarkdownElement, MarkdownNode, MarkdownTag, joined};

/// The address as a browser will read it, if it is safe to follow. A user name before the host is a known
/// disguise.
pub fn href(target: &str) -> Option<String> {
    let url = Url::parse(target).ok()?;
    let is_disguised = !url.username().is_empty() || url.password().is_some();
    (matches!(url.scheme(), "http" | "https" | "mailto") && !is_disguised).then(|| url.into())
}

pub fn anchor(href: String, label: Vec<MarkdownNode>) -> MarkdownNode {
    MarkdownElement { href: Some(href), ..MarkdownTag::A.with(label) }.into()
}

/// Makes links of the web addresses in running text.
pub fn link_bare(nodes: Vec<MarkdownNode>) -> Vec<MarkdownNode> {
    let mut linked = Vec::with_capacity(nodes.len());
    for node in nodes {
        match node {
            MarkdownNode::Text(text) => linked.extend(link_text(&text)),
            MarkdownNode::Element(mut element) => {
                if !matches!(element.tag, MarkdownTag::A | MarkdownTag::Code) {
                    element.children = link_bare(element.children);
                }
                linked.push(element.into());
            }
        }
    }
    linked
}

fn link_text(text: &str) -> Vec<MarkdownNode> {
    let mut nodes = Vec::new();
    let mut rest = text;
    while let Some(start) = find_scheme(rest) {
        let (before, from) = rest.split_at(start);
        let (address, after) = from.split_at(address_length(from));
        nodes.push(before.into());
        nodes.push(href(address).map_or_else(|| address.into(), |href| anchor(href, vec![address.into()])));
        rest = after;
    }
    nodes.push(rest.into());
    joined(nodes)
}

fn find_scheme(text: &str) -> Option<usize> {
    text.match_indices("http").map(|(at, _)| at).find(|at| {
        let (before, from) = text.split_at(*at);
        (from.starts_with("http://") || from.starts_with("https://"))
            && !before.ends_with(|c: char| c.is_ascii_alphanumeric())
    })
}

/// It ends before a bracket that it did not open, and before the punctuation of its sentence.
fn address_length(text: &str) -> usize {
    let mut open = 0;
    let ends = |c: char| {
        match c {
            '(' | '[' => open += 1,
            ')' | ']' => open -= 1,
            _ => {}
        }
        open < 0
            || c.is_whitespace()
            || c.is_control()
            || "<>\"`“”‘’«»…、。，；：！？（）「」『』【】".contains(c)
    };
    let address = text.split(ends).next().unwrap_or_default();
    address.trim_end_matches(['.', ',', ':', ';', '!', '?', '\'', '*']).len()
}
