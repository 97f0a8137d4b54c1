//! Markdown for chats: one parse and one splitter, under a thin renderer for each platform.
//!
//! A text becomes the characters that a reader sees, plus a flat list of styled runs. Nothing nests,
//! so any slice of it can be rendered alone and is balanced by construction.

mod emphasis;
mod events;
mod formula;
mod inline;
mod latex;
mod mask;
mod parse;
mod split;
mod table;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod value_tests;

use std::ops::Range;
use std::rc::Rc;

pub use events::events;
pub use split::{Draft, render};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Block {
    #[default]
    Prose,
    Quote,
    /// Monospace lines. The language may be empty, and needs no escaping.
    Code(Rc<str>),
}

/// Neither kind of code carries any other style: the platforms would not show it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Style {
    pub block: Block,
    pub bold: bool,
    pub italic: bool,
    pub strike: bool,
    pub code: bool,
    /// A web address of modest length, without spaces, quotes or angle brackets.
    pub link: Option<Rc<str>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Span<'a> {
    pub text: &'a str,
    pub style: &'a Style,
}

/// The length that the platforms' limits are safe to be compared with.
pub fn utf16_len(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().map(char::len_utf16).sum() }
}

/// What a reader sees of `markdown`, with no style.
pub fn without_markup(markdown: &str) -> String {
    parse::parse(markdown).text
}

#[derive(Default)]
struct Document {
    text: String,
    /// In order, covering all of `text`. Neighbours differ in style.
    runs: Vec<(Range<usize>, Style)>,
}

impl Document {
    /// Indentation and columns only survive in monospace.
    fn plain(text: &str) -> Document {
        let laid_out = text.starts_with(' ') || text.contains("  ") || text.contains('\t');
        let block = if laid_out && !text.contains("```") { Block::Code("".into()) } else { Block::Prose };
        let mut document = Document::default();
        document.push(text, Style { block, ..Style::default() });
        document
    }

    fn push(&mut self, text: &str, style: Style) {
        let start = self.text.len();
        self.text.push_str(text);
        match self.runs.last_mut() {
            _ if text.is_empty() => {}
            Some((range, last)) if *last == style => range.end = self.text.len(),
            _ => self.runs.push((start..self.text.len(), style)),
        }
    }

    /// The run that holds the byte at `offset`, and those after it.
    fn runs_from(&self, offset: usize) -> &[(Range<usize>, Style)] {
        &self.runs[self.runs.partition_point(|(run, _)| run.end <= offset)..]
    }

    fn spans(&self, range: Range<usize>) -> Vec<Span<'_>> {
        self.runs_from(range.start)
            .iter()
            .take_while(|(run, _)| run.start < range.end)
            .map(|(run, style)| Span {
                text: &self.text[run.start.max(range.start)..run.end.min(range.end)],
                style,
            })
            .collect()
    }
}
