//! What holds for the tree of any text. `tests/web/render.rs` has the examples.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulldown_cmark::Event;

use super::node::MarkdownTag::{self, *};
use super::{MarkdownNode, render};

const PIECES: &[&str] = &[
    "\n",
    "\n\n",
    "\r\n",
    " ",
    "   ",
    "\t",
    "*",
    "**",
    "_",
    "~~",
    "`",
    "\\",
    "$",
    "# ",
    "> ",
    "- ",
    "+ ",
    "1. ",
    "07) ",
    "- [x] ",
    "\n```\n",
    "\n---\n",
    "|",
    "\n|-|:-:|\n",
    "[",
    "![",
    "]",
    "(",
    ")",
    "<",
    "<b>",
    "<div>",
    "<br>",
    "](https://example.org)",
    "](javascript:go)",
    "](data:,)",
    "](//example.org)",
    "https://",
    "https://example.org/",
    "<https://example.org>",
    "> > > > > > > > > > > > ",
    "- - - + 1. - - - ",
    "é",
    "😀",
];

fn markdown() -> impl Strategy<Value = String> {
    let piece =
        prop_oneof![3 => prop::sample::select(PIECES), 1 => prop::sample::select(&["a", "word", "я"][..])];
    prop::collection::vec(piece, 0..60).prop_map(|pieces| pieces.concat())
}

fn shown(nodes: &[MarkdownNode]) -> String {
    let text = |node: &MarkdownNode| match node {
        MarkdownNode::Text(text) => text.clone(),
        MarkdownNode::Element(it) => shown(&it.children),
    };
    nodes.iter().map(text).collect()
}

fn check(nodes: &[MarkdownNode], around: &[MarkdownTag]) {
    assert!(around.len() <= 32);
    for node in nodes {
        let tag = if let MarkdownNode::Element(element) = node { Some(element.tag) } else { None };
        let fits = match around.last() {
            Some(Ul | Ol) => tag == Some(Li),
            Some(Table) => matches!(tag, Some(Thead | Tbody)),
            Some(Thead | Tbody) => tag == Some(Tr),
            Some(Tr) => matches!(tag, Some(Th | Td)),
            Some(Pre) => tag == Some(Code),
            Some(Br | Hr) => false,
            _ => !matches!(tag, Some(Li | Thead | Tbody | Tr | Th | Td)),
        };
        assert!(fits, "{node:?} in {around:?}");
        let MarkdownNode::Element(element) = node else { continue };
        assert_eq!(element.href.is_some(), element.tag == A);
        if let Some(href) = &element.href {
            assert!(
                ["http://", "https://", "mailto:"].iter().any(|scheme| href.starts_with(scheme)),
                "{href}"
            );
            assert!(!around.contains(&A));
        }
        check(&element.children, &[around, &[element.tag]].concat());
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_tree_is_shallow_and_well_formed_and_its_links_are_safe(text in markdown()) {
        check(&render(&[text])[0], &[]);
    }

    #[test]
    fn all_text_is_shown_in_its_order(text in markdown()) {
        let page = shown(&render(std::slice::from_ref(&text))[0]);
        let mut rest = page.chars();
        for (event, _) in baton_api::markdown::events(&text) {
            let (Event::Text(text) | Event::Code(text) | Event::Html(text) | Event::InlineHtml(text)) = event else {
                continue;
            };
            // Line breaks become elements, and a list's number an attribute.
            for wanted in text.chars().filter(|c| !c.is_whitespace() && !"017.)".contains(*c)) {
                prop_assert!(rest.any(|c| c == wanted), "{text:?} is not in {page:?}");
            }
        }
    }
}
