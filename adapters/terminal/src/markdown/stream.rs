//! Markdown that is still being written.
//!
//! A printed row cannot be changed, but new text can change the rows just before it: a closing `**`
//! makes them bold. So the last few rows are held back, and drawn afresh each time.

use baton_api::markdown::events;
use pulldown_cmark::{Event, Tag};

use super::code::Highlighter;
use super::layout::lay_out;
use crate::text::Line;

const HELD_ROWS: usize = 5;

#[derive(Default)]
pub struct Stream {
    text: String,
    /// Where the blocks that may still change begin.
    open_from: usize,
    /// Their rows that were handed out already, and the width of those.
    printed: Vec<Line>,
    width: usize,
    held: Vec<Line>,
    highlighter: Highlighter,
}

impl Stream {
    pub fn push(&mut self, more: &str) {
        self.text.push_str(more);
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The rows that follow the printed ones, as they stand.
    pub fn held(&self) -> &[Line] {
        &self.held
    }

    pub fn has_printed(&self) -> bool {
        self.open_from > 0 || !self.printed.is_empty()
    }

    /// The rows that have become final since the last call.
    pub fn advance(&mut self, width: usize) -> Vec<Line> {
        let mut fresh = Vec::new();
        let last_block = self.open_from + last_block_start(&self.text[self.open_from..]);
        if last_block > self.open_from {
            let closed = self.rows(last_block, width);
            // A long first line of the new block may be partly printed already.
            let beyond = self.printed.split_off(closed.len().min(self.printed.len()));
            fresh = self.unprinted(closed);
            self.printed = beyond;
            self.open_from = last_block;
            self.highlighter = Highlighter::default();
        }
        let end = self.open_from + without_half_a_marker(&self.text[self.open_from..]).len();
        let open = self.rows(end, width);
        self.held = self.unprinted(open);
        // Any new row can change the columns of a table.
        if !events(&self.text[self.open_from..end])
            .iter()
            .any(|(event, _)| matches!(event, Event::Start(Tag::Table(_))))
        {
            let settled: Vec<Line> = self.held.drain(..self.held.len().saturating_sub(HELD_ROWS)).collect();
            self.printed.extend_from_slice(&settled);
            fresh.extend(settled);
        }
        fresh
    }

    pub fn finish(mut self, width: usize) -> Vec<Line> {
        let rows = self.rows(self.text.len(), width);
        self.unprinted(rows)
    }

    fn rows(&mut self, end: usize, width: usize) -> Vec<Line> {
        if self.printed.is_empty() {
            self.width = width;
        }
        let mut rows = lay_out(&self.text[self.open_from..end], self.width, &mut self.highlighter);
        if self.open_from > 0 && !rows.is_empty() {
            rows.insert(0, Line::default());
        }
        rows
    }

    /// Should a printed row have changed after all, it comes again: text may repeat, but is never lost.
    fn unprinted(&mut self, mut rows: Vec<Line>) -> Vec<Line> {
        let unchanged = self.printed.iter().zip(&rows).take_while(|(printed, row)| printed == row).count();
        self.printed.truncate(unchanged);
        rows.split_off(unchanged)
    }
}

/// The start of the line on which the last top-level block begins. Only whole lines count, since
/// half a line can pass for the start of a block that it is not.
fn last_block_start(text: &str) -> usize {
    let line_start = |offset: usize| text[..offset].rfind('\n').map_or(0, |end| end + 1);
    let (mut depth, mut starts) = (0, Vec::new());
    for (event, range) in events(&text[..line_start(text.len())]) {
        if depth == 0 {
            starts.push(range.start);
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    starts.iter().skip(1).next_back().map_or(0, |start| line_start(*start))
}

/// A last line that is all punctuation so far may be half a fence, a bullet or a table's rule.
fn without_half_a_marker(text: &str) -> &str {
    let (whole, last) = text.split_at(text.rfind('\n').map_or(0, |end| end + 1));
    if last.chars().all(|c| c.is_ascii_punctuation() || c == ' ') { whole } else { text }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::markdown::render;
    use crate::text::paint;

    fn streamed(markdown: &str, step: usize, width: usize) -> String {
        let mut stream = Stream::default();
        let mut rows = Vec::new();
        for piece in markdown.chars().collect::<Vec<_>>().chunks(step) {
            stream.push(&String::from_iter(piece));
            rows.extend(stream.advance(width));
        }
        rows.extend(stream.finish(width));
        paint(&rows, true)
    }

    fn block() -> impl Strategy<Value = String> {
        let words = || "[a-zé]{1,7}( ([a-z日]{1,7}|\\*\\*[a-z]{3} [a-z]{3}\\*\\*|`[a-z]{4}`)){0,30}";
        let lines = || prop::collection::vec(words(), 1..5);
        prop_oneof![
            words(),
            lines().prop_map(|lines| format!(
                "$$\nx^2\n- {}\n$$",
                lines.iter().map(|line| line.len().to_string()).collect::<Vec<_>>().join("\n- ")
            )),
            words().prop_map(|text| format!("## {text}")),
            lines().prop_map(|lines| format!("> {}", lines.join("\n> "))),
            lines().prop_map(|lines| format!("- {}", lines.join("\n  - "))),
            lines().prop_map(|lines| format!("1. {}", lines.join("\n\n1. "))),
            lines().prop_map(|lines| format!("```\n{}\n```", lines.join("\n\n"))),
            lines().prop_map(|lines| format!("| a | b |\n|---|---|\n| x | {} |", lines.join(" |\n| y | "))),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(2), ..ProptestConfig::default() })]

        #[test]
        fn streaming_prints_what_rendering_at_once_does(
            blocks in prop::collection::vec(block(), 1..5), step in 3..40usize, width in 24..100usize,
        ) {
            let markdown = blocks.join("\n\n");
            prop_assert_eq!(streamed(&markdown, step, width), paint(&render(&markdown, width), true));
        }

        #[test]
        fn no_text_gets_a_control_character_through(
            markdown in "([-*_`|>#\\[\\]()<\\\\ \n\r\t\x07\x1b\u{9b}a1.日]|&#27;|```|\n\n){0,120}", width in 0..40usize,
        ) {
            let shown = paint(&render(&markdown, width), false);
            prop_assert!(!shown.chars().any(|c| c.is_control() && c != '\n'), "{shown:?}");
            let streamed = streamed(&markdown, 5, width);
            prop_assert!(!streamed.contains(['\r', '\x07', '\u{9b}']), "{streamed:?}");
        }
    }

    #[test]
    fn a_long_block_is_printed_while_it_is_still_open() {
        let mut stream = Stream::default();
        stream.push(&format!("```\n{}", "line\n".repeat(20)));
        assert_eq!(paint(&stream.advance(40), false).matches("line").count(), 20 + 1 - HELD_ROWS);
    }
}
