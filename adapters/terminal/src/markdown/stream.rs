//! Markdown that is still being written.
//!
//! A printed row cannot be changed, but new text can change the rows just before it: a closing `**`
//! makes them bold. So the last few rows are held back, and drawn afresh each time.
//!
//! Only the open block is laid out again, and of a long one only its end.

use std::time::Instant;

use baton_api::markdown::events;
use pulldown_cmark::{Event, Tag};
use unicode_width::UnicodeWidthChar;

use super::code::Highlighter;
use super::layout::lay_out;
use crate::text::Line;

const HELD_ROWS: usize = 5;
/// Past this size, the printed start of an open block is dropped.
const LONG_BLOCK_BYTES: usize = 2048;
/// Of each kind: enough words to reach the start of a row.
const CUTS_TRIED: usize = 60;
/// A long block whose start cannot be dropped, such as a table, is laid out for one part in so many of the time.
const TIME_SHARE: u32 = 20;

#[derive(Default)]
pub struct Stream {
    text: String,
    /// The Markdown of the blocks that may still change.
    open: String,
    /// A block came before them.
    follows_a_block: bool,
    /// Their rows that were handed out already, and the width of those.
    printed: Vec<Line>,
    width: usize,
    held: Vec<Line>,
    highlighter: Highlighter,
    /// The size of `open` when its start last could not be dropped.
    uncut_bytes: usize,
    next_layout: Option<Instant>,
}

/// The start of an open block that may be dropped: all that lies before `at`, but for the first `fence` bytes.
#[derive(Clone, Copy)]
struct Cut {
    fence: usize,
    at: usize,
}

impl Stream {
    pub fn push(&mut self, more: &str) {
        self.text.push_str(more);
        self.open.push_str(more);
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The rows that follow the printed ones, as they stand.
    pub fn held(&self) -> &[Line] {
        &self.held
    }

    pub fn has_printed(&self) -> bool {
        self.follows_a_block || !self.printed.is_empty()
    }

    /// Whether [`Stream::advance`] is worth its cost by now.
    pub fn is_due(&self) -> bool {
        self.next_layout.is_none_or(|at| at <= Instant::now())
    }

    /// The rows that have become final since the last call.
    pub fn advance(&mut self, width: usize) -> Vec<Line> {
        let began = Instant::now();
        let mut fresh = self.close_blocks(width);
        let end = without_half_a_marker(&self.open).len();
        let open = self.rows(end, width);
        self.held = self.unprinted(open);
        // Any new row can change the columns of a table.
        if !events(&self.open[..end]).iter().any(|(event, _)| matches!(event, Event::Start(Tag::Table(_)))) {
            let settled: Vec<Line> = self.held.drain(..self.held.len().saturating_sub(HELD_ROWS)).collect();
            self.printed.extend_from_slice(&settled);
            fresh.extend(settled);
        }
        let took = began.elapsed();
        if end > LONG_BLOCK_BYTES.max(self.uncut_bytes * 2) && !self.printed.is_empty() {
            let was_cut = cuts(&self.open[..end]).into_iter().any(|cut| self.try_cut(cut, end));
            self.uncut_bytes = if was_cut { 0 } else { end };
        }
        self.next_layout = (self.open.len() > LONG_BLOCK_BYTES * 2).then(|| began + took * TIME_SHARE);
        fresh
    }

    pub fn finish(mut self, width: usize) -> Vec<Line> {
        let rows = self.rows(self.open.len(), width);
        self.unprinted(rows)
    }

    /// Gives the unprinted rows of all blocks but the last, and forgets those blocks.
    fn close_blocks(&mut self, width: usize) -> Vec<Line> {
        let last_block = last_block_start(&self.open);
        if last_block == 0 {
            return Vec::new();
        }
        let closed = self.rows(last_block, width);
        // A long first line of the new block may be partly printed already.
        let beyond = self.printed.split_off(closed.len().min(self.printed.len()));
        let fresh = self.unprinted(closed);
        self.printed = beyond;
        self.open.drain(..last_block);
        self.follows_a_block = true;
        self.highlighter = Highlighter::default();
        self.uncut_bytes = 0;
        fresh
    }

    /// Makes the cut only if the rest, up to `end`, gives the same rows by itself. So none falls within a row, a
    /// nested block or a pair of marks.
    fn try_cut(&mut self, Cut { fence, at }: Cut, end: usize) -> bool {
        let mut highlighter = self.highlighter.clone();
        if fence > 0 {
            highlighter.forget_lines(self.open[fence..at].matches('\n').count());
        }
        let mut rows =
            lay_out(&[&self.open[..fence], &self.open[at..end]].concat(), self.width, &mut highlighter);
        let rule = usize::from(fence > 0);
        let printed = rows.strip_suffix(&self.held[..]).and_then(|printed| printed.get(rule..));
        if !printed.is_some_and(|printed| !printed.is_empty() && self.printed.ends_with(printed)) {
            return false;
        }
        rows.truncate(rows.len() - self.held.len());
        self.printed = self.after_gap(rows);
        self.open.drain(fence..at);
        self.highlighter = highlighter;
        true
    }

    fn rows(&mut self, end: usize, width: usize) -> Vec<Line> {
        if self.printed.is_empty() {
            self.width = width;
        }
        let rows = lay_out(&self.open[..end], self.width, &mut self.highlighter);
        self.after_gap(rows)
    }

    fn after_gap(&self, mut rows: Vec<Line>) -> Vec<Line> {
        if self.follows_a_block && !rows.is_empty() {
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

/// The cuts that would leave about half of `block`, the likeliest first: at a line, then at a word.
fn cuts(block: &str) -> Vec<Cut> {
    let middle = block.floor_char_boundary(block.len() / 2);
    let after = |is_break: fn(char) -> bool| {
        let breaks = block[middle..].match_indices(is_break).take(CUTS_TRIED);
        breaks.map(move |(offset, found)| middle + offset + found.len())
    };
    // An answer may begin with blank lines.
    let text = block[..middle].trim_start();
    let is_fenced = text.starts_with("```") || text.starts_with("~~~");
    let fence = text.split_once('\n').filter(|_| is_fenced).map(|(_, code)| middle - code.len());
    let in_code = fence.zip(after(|c| c == '\n').next()).map(|(fence, at)| Cut { fence, at });
    // Chinese and Japanese have no spaces.
    let in_text = after(|c| c == '\n').chain(after(|c| c == ' ' || c.width() > Some(1)));
    in_code.into_iter().chain(in_text.map(|at| Cut { fence: 0, at })).collect()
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
    fn only_the_end_of_a_long_block_is_laid_out_again_and_the_rows_stay_the_same() {
        let repeated = |count, part: fn(usize) -> String| (0..count).map(part).collect::<String>();
        for (block, can_be_cut) in [
            (repeated(300, |n| format!("word{n} **in bold** `a b` ")), true),
            (repeated(400, |n| format!("日本語の文{n}")), true),
            (repeated(400, |n| format!("> quoted line {n}\n")), true),
            (repeated(200, |n| format!("{n}. an item\n     - and its part\n")), true),
            (format!("```c\n/*\n{}*/ int a;\n```", repeated(500, |n| format!("int a{n} = 1;\n"))), true),
            (format!("- code:\n  ```\n{}  ```", repeated(350, |n| format!("  - line {n}\n"))), false),
        ] {
            let markdown = format!("Before.\n\n{block}\n\nAfter.");
            let (mut stream, mut rows, mut most_open) = (Stream::default(), Vec::new(), 0);
            for piece in markdown.chars().collect::<Vec<_>>().chunks(149) {
                stream.push(&String::from_iter(piece));
                rows.extend(stream.advance(50));
                most_open = most_open.max(stream.open.len());
            }
            rows.extend(stream.finish(50));
            assert_eq!(paint(&rows, true), paint(&render(&markdown, 50), true));
            assert_eq!(most_open <= LONG_BLOCK_BYTES * 2, can_be_cut, "{most_open} bytes of {block:.40}");
        }
    }

    #[test]
    fn long_code_is_cut_even_if_blank_lines_come_before_it() {
        let markdown = format!("\n\n```\n{}", "a line of code\n".repeat(200));
        let mut stream = Stream::default();
        stream.push(&markdown);
        let mut rows = stream.advance(50);
        assert!(stream.open.len() < LONG_BLOCK_BYTES);
        rows.extend(stream.finish(50));
        assert_eq!(rows, render(&markdown, 50));
    }

    #[test]
    fn a_long_block_is_printed_while_it_is_still_open() {
        let mut stream = Stream::default();
        stream.push(&format!("```\n{}", "line\n".repeat(20)));
        assert_eq!(paint(&stream.advance(40), false).matches("line").count(), 20 + 1 - HELD_ROWS);
    }
}
