//! Keeps other people's text from acting on the terminal.

use std::iter::Peekable;
use std::str::Chars;

const ESCAPE: char = '\x1b';

/// The text without its escape sequences and control characters. Newlines and tabs stay.
pub fn printable(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            ESCAPE => skip_sequence(&mut chars),
            '\n' | '\t' => kept.push(c),
            _ if c.is_control() || reorders(c) => {}
            _ => kept.push(c),
        }
    }
    kept
}

fn skip_sequence(chars: &mut Peekable<Chars>) {
    match chars.next_if(|c| "[]P^_".contains(*c)) {
        Some('[') => {
            while chars.next_if(|c| (' '..='?').contains(c)).is_some() {}
            chars.next_if(|c| ('@'..='~').contains(c));
        }
        // A string, such as a window title, runs up to the next control character.
        Some(_) => while chars.next_if(|c| !c.is_control()).is_some() {},
        None => {
            chars.next_if_eq(&'\\');
        }
    }
}

/// One row of text with each control character shown as a symbol. The chat hides nothing, so that
/// a command that waits for approval is seen whole.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => shown.push_str("    "),
            '\0'..='\x1f' => shown.extend(char::from_u32('␀' as u32 + c as u32)),
            _ if c.is_control() || reorders(c) => shown.push(char::REPLACEMENT_CHARACTER),
            _ => shown.push(c),
        }
    }
    shown
}

/// Bidirectional overrides make text read in another order than it has.
fn reorders(c: char) -> bool {
    matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn printable_drops_whole_sequences() {
        assert_eq!(printable("a\x1b[1;31mb\x1b]0;title\x07c\x1b]8;;x\x1b\\d\r\n\te\u{9b}\x1b"), "abcd\n\te");
    }

    #[test]
    fn visible_hides_nothing() {
        assert_eq!(visible("ls\x1b[;rm x\r\u{202E}"), "ls␛[;rm x␍\u{FFFD}");
    }
}
