//! Replacing exact text, and leaving every other byte alone.

use anyhow::{Result, bail, ensure};

use super::encoding::with_line_ends_of;
use crate::text::with_newlines;
use crate::workspace::MAX_FILE_BYTES;

/// Any kind of line end matches any other.
pub fn replace(text: &str, old: &str, new: &str, all: bool) -> Result<(String, usize)> {
    ensure!(!old.is_empty(), "Bad arguments: `old` is empty.");
    ensure!(old != new, "Bad arguments: `old` and `new` are the same.");
    let (unified, old, new) = (with_newlines(text), with_newlines(old), with_line_ends_of(text, new));
    let starts: Vec<_> = unified.match_indices(&old).map(|(start, _)| start).collect();
    match starts.len() {
        0 if words_of(&unified).contains(&words_of(&old)) => {
            bail!("`old` matches only with different spaces or indentation. Copy it exactly from read_file.")
        }
        0 => bail!("`old` is not in the file. Read the file again and copy the text exactly."),
        places @ 2.. if !all => bail!("`old` occurs {places} times. Include more lines, or set `all`."),
        places => ensure!((places * new.len()) as u64 <= MAX_FILE_BYTES, "The file would grow too large."),
    }
    let dropped: Vec<_> =
        text.match_indices("\r\n").enumerate().map(|(earlier, (at, _))| at - earlier).collect();
    let in_text = |at: usize| at + dropped.partition_point(|dropped| *dropped < at);
    let (mut edited, mut copied) = (String::with_capacity(text.len()), 0);
    for start in &starts {
        edited.extend([&text[copied..in_text(*start)], &new]);
        copied = in_text(start + old.len());
    }
    Ok((edited + &text[copied..], starts.len()))
}

fn words_of(text: &str) -> String {
    text.split_whitespace().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_ends_outside_the_edit_are_kept() {
        let edit = |text, old, new| replace(text, old, new, true).unwrap().0;
        assert_eq!(edit("a\r\nb\r\nc\nd\r\n", "b\nc", "x\ny"), "a\r\nx\r\ny\nd\r\n");
        assert_eq!(edit("a\r\nb\r\na\r\n", "a\n", ""), "b\r\n");
        assert_eq!(edit("a\r\nb", "\nb", "c"), "ac");
        assert_eq!(edit("é\rb\r", "é\nb", "1\n2"), "1\r2\r");
    }

    #[test]
    fn a_miss_says_what_to_do() {
        let error = |old| replace("\tone\n\ttwo two\n", old, "x", false).unwrap_err().to_string();
        assert!(error("two").contains("2 times"));
        assert!(error("  one\n  two").contains("indentation"));
        assert!(error("three").contains("not in the file"));
    }
}
