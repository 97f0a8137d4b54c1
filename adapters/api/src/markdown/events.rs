//! Markdown as the parser's events, amended so that no value is changed.
//!
//! CommonMark reads `2*3*4`, `__init__.py` and `C:\_temp` as markup, and drops characters from them.
//! So the parser finds only blocks, code and links here, and the text between is read from the source.
//! Where a mark could be either, it is shown.

use std::ops::Range;

use pulldown_cmark::{BrokenLink, CowStr, Event, LinkType, Options, Parser, Tag, TagEnd};

use super::emphasis::{self, Piece};
use super::formula::Formula;
use super::inline;
use super::mask::{Masked, mask};

pub(super) const OPTIONS: Options = Options::ENABLE_TABLES.union(Options::ENABLE_TASKLISTS);

/// Each event with its place in `source`. A list item's first event is its marker, as `Event::Text`:
/// a number or a sign as it was typed, or nothing for a bullet.
pub fn events(source: &str) -> Vec<(Event<'static>, Range<usize>)> {
    let Masked { text, formulas, references } = mask(source);
    // `[1]` alone keeps its brackets, and only `[label][1]` is a link.
    let resolve = |link: BrokenLink| {
        let target = references.get(&link.reference.to_lowercase())?;
        (link.link_type == LinkType::Reference).then(|| (CowStr::from(target.clone()), CowStr::from("")))
    };
    let mut parsed = Parser::new_with_broken_link_callback(&text, OPTIONS, Some(resolve)).into_offset_iter();
    let mut reader = Reader { source, formulas: &formulas, ..Reader::default() };
    while let Some((event, range)) = parsed.next() {
        match &event {
            Event::Start(Tag::Link { link_type, dest_url, .. })
                if !is_meant_as_link(*link_type, dest_url, &source[..range.start]) =>
            {
                parsed.find(|(event, end)| matches!(event, Event::End(TagEnd::Link)) && *end == range);
                reader.end_text();
                reader.literal(&source[range.clone()], range);
            }
            _ => reader.read(event.into_static(), range),
        }
    }
    reader.end_text();
    emphasis::resolve(source, reader.pieces)
}

/// `Vec<std::string>` and `handlers[0](event)` are links to CommonMark.
fn is_meant_as_link(kind: LinkType, target: &str, before: &str) -> bool {
    let follows_a_name = before.ends_with(|c: char| c.is_ascii_alphanumeric() || matches!(c, ']' | ')'));
    target.contains("://") || !(follows_a_name || matches!(kind, LinkType::Autolink | LinkType::Email))
}

#[derive(Default)]
struct Reader<'a> {
    source: &'a str,
    /// Those that are still to come.
    formulas: &'a [Formula],
    pieces: Vec<Piece>,
    /// The running text that has not been read yet. It lies within one line.
    text: Option<Range<usize>>,
    /// Inside a block of code or HTML, or a link that is its own label.
    verbatim: bool,
    /// Where the open table row ends.
    row_end: Option<usize>,
    /// The latest list item began with `+`, or with `-` after one that did.
    signed_items: bool,
}

impl Reader<'_> {
    fn read(&mut self, event: Event<'static>, range: Range<usize>) {
        match event {
            Event::Text(_) if !self.verbatim => self.extend_text(range),
            Event::Start(Tag::Emphasis) => self.extend_text(range.start..range.start + 1),
            Event::Start(Tag::Strong) => self.extend_text(range.start..range.start + 2),
            Event::End(TagEnd::Emphasis) => self.extend_text(range.end - 1..range.end),
            Event::End(TagEnd::Strong) => self.extend_text(range.end - 2..range.end),
            event => {
                self.end_text();
                self.structure(event, range);
            }
        }
    }

    fn structure(&mut self, event: Event<'static>, range: Range<usize>) {
        let written = &self.source[range.clone()];
        match &event {
            Event::Start(
                Tag::CodeBlock(_) | Tag::HtmlBlock | Tag::Link { link_type: LinkType::Autolink, .. },
            ) => self.verbatim = true,
            Event::End(TagEnd::CodeBlock | TagEnd::HtmlBlock | TagEnd::Link) => self.verbatim = false,
            Event::Start(Tag::Item) => {
                let marker = self.marker(written);
                self.pieces.push(Piece::Event(event, range.clone()));
                return self.literal(marker, range);
            }
            Event::Start(Tag::TableRow) => self.row_end = Some(range.end),
            Event::End(TagEnd::TableRow) => self.keep_surplus_cells(),
            Event::HardBreak if written.starts_with('\\') => self.literal("\\", range.clone()),
            // After a space, it is the tag that is being talked about.
            Event::InlineHtml(tag)
                if matches!(&**tag, "<br>" | "<br/>" | "<br />")
                    && (self.row_end.is_some() || !self.source[..range.start].ends_with(' ')) =>
            {
                return self.pieces.push(Piece::Event(Event::HardBreak, range));
            }
            _ => {}
        }
        self.pieces.push(Piece::Event(event, range));
    }

    fn marker<'a>(&mut self, item: &'a str) -> &'a str {
        let marker = item
            .trim_start_matches([' ', '\t', '\r', '\n', '>'])
            .split_whitespace()
            .next()
            .unwrap_or_default();
        self.signed_items = marker == "+" || (marker == "-" && self.signed_items);
        if self.signed_items || marker.starts_with(|c: char| c.is_ascii_digit()) { marker } else { "" }
    }

    /// The parser drops the cells that the header has no column for. They join the last one.
    fn keep_surplus_cells(&mut self) {
        let (Some(row_end), Some(Piece::Event(_, cell))) = (self.row_end.take(), self.pieces.last()) else {
            return;
        };
        let range = cell.end.min(row_end)..row_end;
        let rest = self.source[range.clone()].trim_end();
        let surplus = rest.strip_suffix('|').unwrap_or(rest).trim_end();
        if !surplus.is_empty() {
            let gap = if self.source[..range.start].ends_with(' ') { " " } else { "" };
            let text = Piece::Event(Event::Text(format!("{gap}{surplus}").into()), range);
            self.pieces.insert(self.pieces.len() - 1, text);
        }
    }

    fn extend_text(&mut self, range: Range<usize>) {
        // The parser leaves an escape's backslash out of the range.
        let start = range.start - usize::from(self.source[..range.start].ends_with('\\'));
        self.text.get_or_insert(start..range.end).end = range.end;
    }

    fn end_text(&mut self) {
        let Some(Range { mut start, end }) = self.text.take() else { return };
        while let [formula, later @ ..] = self.formulas
            && formula.range.start < end
        {
            self.formulas = later;
            if formula.range.start >= start {
                inline::read(self.source, start..formula.range.start, &mut self.pieces);
                self.formula(formula);
                start = formula.range.end.min(end);
            }
        }
        inline::read(self.source, start..end, &mut self.pieces);
    }

    fn formula(&mut self, Formula { range, text }: &Formula) {
        for (index, line) in text.lines().enumerate() {
            if index > 0 {
                self.pieces.push(Piece::Event(Event::HardBreak, range.clone()));
            }
            self.literal(line, range.clone());
        }
    }

    fn literal(&mut self, text: &str, range: Range<usize>) {
        self.pieces.push(Piece::Event(Event::Text(text.to_owned().into()), range));
    }
}
