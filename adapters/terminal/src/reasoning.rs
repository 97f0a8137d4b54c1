//! The model's reasoning, which is hidden until the user asks for it.

use crate::text::{Line, paint, paragraphs};
use crate::theme::{FAINT, PLAIN};

/// Of the line that is being written.
const LIVE_ROWS: usize = 4;
/// A longer line is printed before it is complete, so that it is not wrapped again for each token.
const LONG_LINE_BYTES: usize = 1024;

#[derive(Default)]
pub struct Reasoning {
    pub is_shown: bool,
    /// The model is still at it.
    is_open: bool,
    /// What has not been printed of the latest.
    unprinted: String,
}

impl Reasoning {
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    pub fn push(&mut self, text: &str) {
        if !std::mem::replace(&mut self.is_open, true) {
            self.unprinted.clear();
        }
        self.unprinted.push_str(text);
    }

    pub fn close(&mut self) {
        self.is_open = false;
    }

    /// The lines that are complete, if reasoning is shown.
    pub fn take_rows(&mut self, width: usize) -> Vec<Line> {
        if !self.is_shown {
            return Vec::new();
        }
        let text = &mut self.unprinted;
        let complete = if self.is_open { text.rfind('\n').map_or(0, |end| end + 1) } else { text.len() };
        let mut printed = rows(text.drain(..complete).as_str(), width);
        if text.len() > LONG_LINE_BYTES {
            let line = Line::new(text, PLAIN);
            let mut wrapped = line.wrap(width.saturating_sub(2));
            // A link stays whole, but a word that is the whole of a long line must be broken.
            if wrapped.len() == 1 {
                wrapped = line.chop(width.saturating_sub(2));
            }
            let (settled, last) = wrapped.split_at(wrapped.len() - 1);
            printed.extend(rows(&paint(settled, false), width));
            *text = paint(last, false).trim_end().to_owned() + &text[text.trim_end().len()..];
        }
        printed
    }

    pub fn live(&self, width: usize) -> Vec<Line> {
        let mut rows = if self.is_shown { rows(&self.unprinted, width) } else { Vec::new() };
        rows.split_off(rows.len().saturating_sub(LIVE_ROWS))
    }
}

fn rows(text: &str, width: usize) -> Vec<Line> {
    let rows = paragraphs(text, FAINT.italic(), width.saturating_sub(2));
    rows.iter()
        .filter(|row| !row.is_empty())
        .map(|row| Line::new("┆", FAINT).with(" ", PLAIN).then(row))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_is_printed_as_it_grows_and_its_links_stay_whole() {
        let words: String = (0..500).map(|number| format!("word{number} ")).collect();
        let text = format!("{words}https://example.com/{} {words}", "a".repeat(60));
        assert_eq!(streamed(&text), rows(&text, 40));
    }

    #[test]
    fn a_word_that_never_ends_is_broken() {
        assert_eq!(paint(&streamed(&"a".repeat(3000)), false).matches('a').count(), 3000);
    }

    fn streamed(text: &str) -> Vec<Line> {
        let mut reasoning = Reasoning { is_shown: true, ..Reasoning::default() };
        let mut printed = Vec::new();
        for piece in text.as_bytes().chunks(7) {
            reasoning.push(str::from_utf8(piece).unwrap());
            printed.extend(reasoning.take_rows(40));
            assert!(reasoning.unprinted.len() <= LONG_LINE_BYTES);
        }
        reasoning.close();
        printed.extend(reasoning.take_rows(40));
        printed
    }
}
