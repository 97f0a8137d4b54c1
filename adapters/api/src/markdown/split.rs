//! Cuts a text into messages, measuring each as it will be sent.

use std::ops::Range;

use super::parse::parse;
use super::{Block, Document, Span};
use crate::{Format, Outgoing, Part};

/// The mark, with the line breaks and any markup around it.
const ROOM_FOR_MARK: usize = Outgoing::REPEAT_MARK.len() + 8;
const BLANK: &str = "(empty)";

/// Some spans in a platform's markup.
pub struct Draft {
    pub markup: String,
    /// What counts against the platform's length limit, in UTF-16 units.
    pub length: usize,
    /// The largest share that it uses of any other limit, where 1 is all of it.
    pub load: f64,
}

/// Splits `text` into parts of at most `limit`, less room for the mark of a repeat. `write` is the
/// platform's renderer, and has to fit any single character in a message.
pub fn render(text: &str, format: Format, limit: usize, write: impl Fn(&[Span]) -> Draft) -> Vec<Part> {
    let document = match format {
        Format::Markdown => parse(text),
        Format::Plain => Document::plain(text),
    };
    // Markup with nothing in it, such as a lone `#`, is better shown as it was written.
    let document = if is_blank(&document.text) { Document::plain(text.trim()) } else { document };
    let splitter = Splitter { document: &document, room: limit - ROOM_FOR_MARK, write: &write };

    let (mut parts, mut start) = (Vec::new(), 0);
    while start < document.text.len() {
        let (end, markup) = splitter.part_from(start);
        if !is_blank(&document.text[start..end]) {
            parts.push(Part(markup));
        }
        start = end;
    }
    if parts.is_empty() { vec![Part(BLANK.to_owned())] } else { parts }
}

struct Splitter<'a> {
    document: &'a Document,
    room: usize,
    write: &'a dyn Fn(&[Span]) -> Draft,
}

impl Splitter<'_> {
    /// Starts with as many characters as could ever fit, and shrinks by as much as they overflow.
    fn part_from(&self, start: usize) -> (usize, String) {
        let rest = &self.document.text[start..];
        let one_character = rest.ceil_char_boundary(1);
        let mut reach = rest.char_indices().nth(self.room).map_or(rest.len(), |(offset, _)| offset);
        loop {
            let end = self.cut(start..start + reach);
            let (markup, load) = self.measure(start..end);
            if load <= 1.0 || end - start == one_character {
                return (end, markup);
            }
            reach =
                rest.floor_char_boundary(((end - start) as f64 / load * 0.99) as usize).max(one_character);
        }
    }

    fn measure(&self, range: Range<usize>) -> (String, f64) {
        let text = self.document.text[range.clone()].trim_end();
        let end = range.start + text.len();
        let start = end - text.trim_start_matches('\n').len();
        let draft = (self.write)(&self.document.spans(start..end));
        (draft.markup, draft.load.max(draft.length as f64 / self.room as f64))
    }

    /// The best place in `window` to end a message. Code and links stay whole if they can.
    fn cut(&self, window: Range<usize>) -> usize {
        if window.end == self.document.text.len() {
            return window.end;
        }
        let cut = window.start + natural_break(&self.document.text[window.clone()]);
        let (run, style) = &self.document.runs_from(cut)[0];
        let is_one_thing = style.code || style.link.is_some() || matches!(style.block, Block::Code(_));
        if !is_one_thing || run.start == cut {
            cut
        } else if run.end <= window.end {
            run.end
        } else if run.start > window.start && run.len() <= 4 * self.room && self.measure(run.clone()).1 <= 1.0
        {
            run.start
        } else {
            cut
        }
    }
}

/// After a paragraph or a line, or else a word, unless that leaves most of the message unused.
fn natural_break(text: &str) -> usize {
    let after = |separator: &str, at_least: usize| {
        text.rfind(separator).map(|offset| offset + separator.len()).filter(|end| *end > at_least)
    };
    after("\n\n", text.len() * 3 / 4)
        .or_else(|| after("\n", text.len() / 3))
        .or_else(|| after(" ", text.len() / 2))
        .unwrap_or(text.len())
}

/// The platforms refuse a message in which nothing shows.
fn is_blank(text: &str) -> bool {
    let is_invisible =
        |c| matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2800}' | '\u{feff}');
    text.chars().all(|c| c.is_whitespace() || c.is_control() || is_invisible(c))
}
