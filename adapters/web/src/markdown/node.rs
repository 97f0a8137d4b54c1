//! What a document is made of.

use baton_api::highlight::Kind;
use schemars::JsonSchema;
use serde::Serialize;

/// Plain text, or an element.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum MarkdownNode {
    Text(String),
    Element(MarkdownElement),
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct MarkdownElement {
    pub tag: MarkdownTag,
    pub children: Vec<MarkdownNode>,
    /// Of an `a`: an absolute address, with the scheme http, https or mailto.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub href: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<MarkdownClass>,
    /// Of an `ol`: its first number. Where the typed numbers do not count up, another `ol` begins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<u32>,
    /// Of a `pre`: the language that it names, as plain text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
}

/// The name of an HTML element.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MarkdownTag {
    P,
    H1,
    H2,
    H3,
    H4,
    H5,
    H6,
    Blockquote,
    Ul,
    Ol,
    Li,
    Pre,
    Code,
    Span,
    Em,
    Strong,
    Del,
    A,
    Hr,
    Br,
    Table,
    Thead,
    Tbody,
    Tr,
    Th,
    Td,
}

/// `center` and `right` align a cell. A `ul` that is `typed` needs no bullets, since its items begin with
/// their own signs, such as `+`. The others colour a `span` of code.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MarkdownClass {
    Center,
    Right,
    Typed,
    #[serde(untagged)]
    Code(Kind),
}

impl MarkdownTag {
    pub fn with(self, children: Vec<MarkdownNode>) -> MarkdownElement {
        MarkdownElement { tag: self, children, href: None, class: None, start: None, language: None }
    }
}

impl From<MarkdownElement> for MarkdownNode {
    fn from(element: MarkdownElement) -> MarkdownNode {
        MarkdownNode::Element(element)
    }
}

impl From<&str> for MarkdownNode {
    fn from(text: &str) -> MarkdownNode {
        MarkdownNode::Text(text.into())
    }
}

/// Joins texts that are neighbours, and drops empty ones.
pub fn joined(nodes: impl IntoIterator<Item = MarkdownNode>) -> Vec<MarkdownNode> {
    let mut all = Vec::new();
    for node in nodes {
        match (all.last_mut(), node) {
            (_, MarkdownNode::Text(text)) if text.is_empty() => {}
            (Some(MarkdownNode::Text(last)), MarkdownNode::Text(text)) => last.push_str(&text),
            (_, node) => all.push(node),
        }
    }
    all
}
