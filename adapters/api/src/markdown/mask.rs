//! Hides from the parser what it would mistake for structure. Every byte keeps its offset.

use std::collections::HashMap;
use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, LinkType, Parser, Tag};

use super::events::OPTIONS;
use super::formula::{self, Formula};

/// It means nothing to the parser.
const INERT: u8 = b'$';

pub(super) struct Masked {
    pub text: String,
    /// In order.
    pub formulas: Vec<Formula>,
    /// The targets of definitions such as `[1]: https://…`, by their label in lower case.
    pub references: HashMap<String, String>,
}

pub(super) fn mask(source: &str) -> Masked {
    let parsed = Parser::new_ext(source, OPTIONS).into_offset_iter();
    let definitions = parsed.reference_definitions().iter().filter(|(_, it)| it.dest.contains("://"));
    let references = definitions.map(|(label, it)| (label.to_lowercase(), it.dest.to_string())).collect();

    let mut bytes = source.as_bytes().to_vec();
    let mut verbatim: Vec<Range<usize>> = Vec::new();
    let mut starts_item = false;
    for (event, range) in parsed {
        if let Some(offset) = false_marker(&event, &source[range.clone()], starts_item) {
            bytes[range.start + offset] = INERT;
        } else if is_verbatim(&event) && verbatim.last().is_none_or(|last| last.end <= range.start) {
            verbatim.push(range);
        }
        starts_item = matches!(event, Event::Start(Tag::Item) | Event::TaskListMarker(_));
    }
    let is_text = |offset: usize| {
        let next = verbatim.get(verbatim.partition_point(|range| range.end <= offset));
        next.is_none_or(|range| offset < range.start)
    };
    // The parser swallows a definition, and takes `[Note]: careful` for one.
    for (offset, _) in source.match_indices("]:").filter(|(offset, _)| is_text(*offset)) {
        bytes[offset + 1] = INERT;
    }
    let formulas = formula::find_all(source, is_text);
    for Formula { range, .. } in &formulas {
        bytes[range.clone()].fill(b' ');
        bytes[range.start] = INERT;
        bytes[range.end - 1] = INERT;
    }
    let text = String::from_utf8_lossy(&bytes).into_owned();
    if text != source && shows_mask(&text, source) {
        return Masked { text: source.into(), formulas: Vec::new(), references };
    }
    Masked { text, formulas, references }
}

/// Masking can join blocks, and so put itself inside code or a link.
fn shows_mask(masked: &str, source: &str) -> bool {
    let mut parsed = Parser::new_ext(masked, OPTIONS).into_offset_iter();
    parsed.any(|(event, range)| is_verbatim(&event) && masked.get(range.clone()) != source.get(range))
}

/// Whether the parser's own text is shown for it, which must therefore not be masked.
fn is_verbatim(event: &Event) -> bool {
    match event {
        Event::Start(Tag::Link { link_type, .. } | Tag::Image { link_type, .. }) => {
            *link_type != LinkType::Shortcut
        }
        event => matches!(
            event,
            Event::Code(_) | Event::InlineHtml(_) | Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock)
        ),
    }
}

/// Where in a block is a character that makes it one, but was meant to be read.
fn false_marker(event: &Event, block: &str, starts_item: bool) -> Option<usize> {
    let text = block.trim_start();
    let is_false = match event {
        // `- > 100 ms`. A fence would no longer open a block of code.
        Event::Start(Tag::BlockQuote(_)) if starts_item => {
            let after = text.strip_prefix('>')?.trim_start();
            !after.starts_with("```") && !after.starts_with("~~~")
        }
        // `- # of requests`.
        Event::Start(Tag::Heading { .. }) if starts_item && text.split_whitespace().next() == Some("#") => {
            true
        }
        // `>5 ms`, `>= 3`, and Python's prompt.
        Event::Start(Tag::BlockQuote(_)) => {
            let after = text.strip_prefix('>')?;
            after.starts_with(|c: char| c.is_ascii_digit() || c == '=') || after.starts_with(">> ")
        }
        // A cron schedule.
        Event::Start(Tag::Item) => text.starts_with("* * "),
        Event::Rule => text.starts_with("* * * * *"),
        // A lone `=` or `-` between two lines is an operator, and no underline.
        Event::Start(Tag::Heading { level: HeadingLevel::H1 | HeadingLevel::H2, .. }) => {
            let (title, underline) = block.trim_end().rsplit_once('\n')?;
            let at = underline.find(['=', '-']).filter(|at| underline.len() - at < 3)?;
            return Some(title.len() + 1 + at);
        }
        _ => false,
    };
    is_false.then_some(block.len() - text.len())
}
