//! Walks the parser's events and builds the tree.

use baton_api::highlight::language;
use baton_api::markdown::events;
use pulldown_cmark::{Alignment, Event, HeadingLevel, Tag};

use super::code::Highlighter;
use super::node::{MarkdownClass, MarkdownElement, MarkdownNode, MarkdownTag, joined};
use super::{links, lists};

/// Deeper quotes, lists and emphasis keep their text and lose their element. Nothing else nests in itself.
const MAX_NESTING: usize = 24;

pub fn build(markdown: &str, highlighter: &mut Highlighter) -> Vec<MarkdownNode> {
    let mut tree = Tree::default();
    let mut events = events(markdown).into_iter().map(|(event, _)| event);
    while let Some(event) = events.next() {
        match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                let code: String = events.by_ref().map_while(text_of).collect();
                tree.nodes.push(highlighter.block(language(&kind), &code));
            }
            Event::Start(Tag::Item) => tree.open_item(events.next().and_then(text_of).unwrap_or_default()),
            Event::Start(tag) => tree.open(tag),
            Event::End(_) => tree.close(),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => tree.write(&text),
            Event::Code(code) => tree.add(MarkdownTag::Code, vec![(*code).into()]),
            // As in a chat, a line break is a line break.
            Event::SoftBreak | Event::HardBreak => tree.end_line(),
            Event::TaskListMarker(done) => tree.write(if done { "☑ " } else { "☐ " }),
            Event::Rule => tree.add(MarkdownTag::Hr, Vec::new()),
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }
    links::link_bare(joined(tree.nodes))
}

fn text_of(event: Event) -> Option<String> {
    if let Event::Text(text) = event { Some(text.into_string()) } else { None }
}

/// What becomes of an open tag's content at its end.
enum Open {
    Element(MarkdownTag),
    /// It stays where it is.
    Flat,
    Html,
    List,
    /// With its marker.
    Item(String),
    Table,
    Head,
    Cell(MarkdownTag, Option<MarkdownClass>),
    Link {
        href: String,
        target: String,
    },
    /// A link that cannot be one, with its target.
    Mention(String),
}

#[derive(Default)]
struct Tree {
    /// The finished nodes. Those of the innermost open tag come last.
    nodes: Vec<MarkdownNode>,
    /// Each with the place in `nodes` where its content starts.
    open: Vec<(Open, usize)>,
    in_link: bool,
    /// Of the open table's columns.
    alignments: Vec<Alignment>,
}

impl Tree {
    fn open(&mut self, tag: Tag) {
        let is_too_deep = self.open.len() >= MAX_NESTING;
        let open = match tag {
            Tag::Paragraph => Open::Element(MarkdownTag::P),
            Tag::Heading { level, .. } => Open::Element(heading(level)),
            Tag::HtmlBlock => Open::Html,
            Tag::Table(alignments) => {
                self.alignments = alignments;
                Open::Table
            }
            Tag::TableHead => Open::Head,
            Tag::TableRow => Open::Element(MarkdownTag::Tr),
            Tag::TableCell => self.cell(),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => self.link(dest_url.into_string()),
            _ if is_too_deep => Open::Flat,
            Tag::BlockQuote(_) => Open::Element(MarkdownTag::Blockquote),
            Tag::List(_) => Open::List,
            Tag::Emphasis => Open::Element(MarkdownTag::Em),
            Tag::Strong => Open::Element(MarkdownTag::Strong),
            Tag::Strikethrough => Open::Element(MarkdownTag::Del),
            _ => Open::Flat,
        };
        self.open.push((open, self.nodes.len()));
    }

    fn open_item(&mut self, marker: String) {
        if let Some((Open::List, _)) = self.open.last() {
            return self.open.push((Open::Item(marker), self.nodes.len()));
        }
        self.write(&format!("\n{} ", if marker.is_empty() { "•" } else { &marker }));
        self.open.push((Open::Flat, self.nodes.len()));
    }

    fn cell(&self) -> Open {
        let (tag, row_start) = match self.open.last() {
            Some((Open::Head, start)) => (MarkdownTag::Th, *start),
            row => (MarkdownTag::Td, row.map_or(0, |(_, start)| *start)),
        };
        let class = match self.alignments.get(self.nodes.len() - row_start) {
            Some(Alignment::Center) => Some(MarkdownClass::Center),
            Some(Alignment::Right) => Some(MarkdownClass::Right),
            _ => None,
        };
        Open::Cell(tag, class)
    }

    /// An image is a link too, so that it is never fetched unasked.
    fn link(&mut self, target: String) -> Open {
        match links::href(&target) {
            Some(href) if !self.in_link => {
                self.in_link = true;
                Open::Link { href, target }
            }
            _ => Open::Mention(target),
        }
    }

    fn close(&mut self) {
        let Some((open, start)) = self.open.pop() else { return };
        let mut content = || joined(self.nodes.drain(start..));
        let node = match open {
            Open::Flat => return,
            Open::Mention(target) => return self.mention(start, &target),
            Open::List => {
                let lists = lists::join(content());
                return self.nodes.extend(lists);
            }
            Open::Item(marker) => lists::of_one(&marker, content()),
            Open::Element(tag) => tag.with(content()).into(),
            Open::Html => {
                let mut lines = content();
                lines.pop_if(|last| matches!(last, MarkdownNode::Element(_)));
                MarkdownTag::P.with(lines).into()
            }
            Open::Table => table(content()),
            Open::Head => MarkdownTag::Thead.with(vec![MarkdownTag::Tr.with(content()).into()]).into(),
            Open::Cell(tag, class) => MarkdownElement { class, ..tag.with(content()) }.into(),
            Open::Link { href, target } => {
                let label = content();
                self.in_link = false;
                links::anchor(href, if is_blank(&label) { vec![MarkdownNode::Text(target)] } else { label })
            }
        };
        self.nodes.push(node);
    }

    fn mention(&mut self, start: usize, target: &str) {
        match &self.nodes[start..] {
            [] => self.write(target),
            [MarkdownNode::Text(label)] if label == target => {}
            _ if target.is_empty() => {}
            _ => self.write(&format!(" ({target})")),
        }
    }

    fn write(&mut self, text: &str) {
        for (index, line) in text.split('\n').enumerate() {
            if index > 0 {
                self.end_line();
            }
            self.nodes.push(line.trim_end_matches('\r').into());
        }
    }

    fn end_line(&mut self) {
        self.add(MarkdownTag::Br, Vec::new());
    }

    fn add(&mut self, tag: MarkdownTag, children: Vec<MarkdownNode>) {
        self.nodes.push(tag.with(children).into());
    }
}

fn heading(level: HeadingLevel) -> MarkdownTag {
    match level {
        HeadingLevel::H1 => MarkdownTag::H1,
        HeadingLevel::H2 => MarkdownTag::H2,
        HeadingLevel::H3 => MarkdownTag::H3,
        HeadingLevel::H4 => MarkdownTag::H4,
        HeadingLevel::H5 => MarkdownTag::H5,
        HeadingLevel::H6 => MarkdownTag::H6,
    }
}

/// The head comes first, and then the rows.
fn table(mut parts: Vec<MarkdownNode>) -> MarkdownNode {
    if parts.len() > 1 {
        let body = MarkdownTag::Tbody.with(parts.split_off(1));
        parts.push(body.into());
    }
    MarkdownTag::Table.with(parts).into()
}

fn is_blank(label: &[MarkdownNode]) -> bool {
    label.iter().all(|node| matches!(node, MarkdownNode::Text(text) if text.trim().is_empty()))
}
