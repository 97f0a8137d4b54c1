//! Reads running text from the source: its escapes, and the marks that may be emphasis.
//!
//! An entity stays as it is, since a model writes `&lt;` to be read as that.

use std::mem;
use std::ops::Range;

use pulldown_cmark::Event;

use super::emphasis::Piece;
use crate::prefix::starts_with_a_command;

/// What is worth escaping anywhere in a line.
const MARKUP: &str = "\\`*_[]<>~|&$#";

pub(super) fn read(source: &str, range: Range<usize>, pieces: &mut Vec<Piece>) {
    let written = &source[range.clone()];
    let has_escapes = backslashes_escape(written);
    let (mut text, mut rest) = (String::new(), written);
    let mut flush = |text: &mut String, marks: Option<Range<usize>>| {
        if !text.is_empty() {
            pieces.push(Piece::Event(Event::Text(mem::take(text).into()), range.clone()));
        }
        pieces.extend(marks.map(Piece::Marks));
    };
    while let Some(at) = rest.find(['\\', '*', '_', '~']) {
        text += &rest[..at];
        rest = &rest[at..];
        if let Some(escaped) = rest.strip_prefix('\\') {
            let (shown, after) = if has_escapes { escaped.split_at(1) } else { ("\\", escaped) };
            text += shown;
            rest = after;
        } else {
            let after = rest.trim_start_matches(char::from(rest.as_bytes()[0]));
            flush(&mut text, Some(range.end - rest.len()..range.end - after.len()));
            rest = after;
        }
    }
    text += rest;
    flush(&mut text, None);
}

/// Whether each backslash escapes a mark. One that does not shows the text to be a path or a pattern,
/// whose other backslashes are to be read as well.
fn backslashes_escape(text: &str) -> bool {
    let mut characters = text.char_indices();
    while let Some((at, _)) = characters.find(|(_, c)| *c == '\\') {
        let before = &text[..at];
        let is_escape = match characters.next() {
            Some((_, '_' | '*')) if ends_with_drive(before) => false,
            Some((_, '-' | '+' | '=')) => before.is_empty(),
            Some((_, '.' | ')')) => {
                let ends_word = text[at + 2..].chars().next().is_none_or(char::is_whitespace);
                ends_word && !before.is_empty() && before.bytes().all(|byte| byte.is_ascii_digit())
            }
            Some((slash, '/')) => !before.ends_with('^') && starts_with_a_command(&text[slash..]),
            Some((_, c)) => MARKUP.contains(c),
            None => false,
        };
        if !is_escape {
            return false;
        }
    }
    true
}

fn ends_with_drive(text: &str) -> bool {
    let before = text.strip_suffix(':').and_then(|text| text.strip_suffix(|c| matches!(c, 'C'..='Z')));
    before.is_some_and(|before| !before.ends_with(char::is_alphanumeric))
}
