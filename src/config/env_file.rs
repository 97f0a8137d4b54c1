//! `.env` files. A value is taken as written, so a key with `$`, `#` or a space in it survives.

use std::collections::BTreeMap;
use std::ops::Range;

pub struct Assignment {
    pub name: String,
    pub value: String,
    /// Where the value is in the text, with its quotes.
    place: Range<usize>,
}

/// Fails with the byte offset of the first line that is no assignment, and the fix.
pub fn parse(text: &str) -> Result<Vec<Assignment>, (usize, &'static str)> {
    let mut assignments = Vec::new();
    let mut known = BTreeMap::new();
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(is_blank);
        let start = text.len() - rest.len();
        let line = rest.lines().next().unwrap_or_default();
        if rest.is_empty() {
            return Ok(assignments);
        } else if line.starts_with('#') {
            rest = &rest[line.len()..];
            continue;
        }
        let (before, _) = line.split_once('=').ok_or((start, "expected NAME=value."))?;
        let name = name_in(before).ok_or((start, "a name is letters, digits and underscores."))?;
        let written = &rest[before.len() + 1..];
        let (value, within) = value_in(written).map_err(|fix| (start, fix))?;
        let value = if written[within.clone()].starts_with('\'') { value } else { expand(&value, &known) };
        let offset = text.len() - written.len();
        rest = &written[within.end..];
        known.insert(name.to_owned(), value.clone());
        let place = offset + within.start..offset + within.end;
        assignments.push(Assignment { name: name.to_owned(), value, place });
    }
}

/// Text copied from a web page may carry zero-width characters.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}')
}

fn name_in(text: &str) -> Option<&str> {
    let exported = text.strip_prefix("export").filter(|rest| rest.starts_with(is_blank));
    let name = exported.unwrap_or(text).trim_matches(is_blank);
    let fits = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    (!name.is_empty() && name.chars().all(fits)).then_some(name)
}

/// The value that `text` starts with, and the part of `text` that spells it.
fn value_in(text: &str) -> Result<(String, Range<usize>), &'static str> {
    let line = text.lines().next().unwrap_or_default();
    let start = line.len() - line.trim_start_matches(is_blank).len();
    let mut characters = text[start..].char_indices();
    let closing = match characters.next().map(|(_, opening)| opening) {
        Some(quote @ ('"' | '\'')) => quote,
        Some('“') => '”',
        Some('‘') => '’',
        _ => {
            let comment =
                line.match_indices('#').map(|(at, _)| at).find(|at| line[..*at].ends_with(is_blank));
            let value = line[..comment.unwrap_or(line.len())].trim_matches(is_blank);
            let start = if value.is_empty() { 0 } else { start };
            return Ok((value.to_owned(), start..start + value.len()));
        }
    };
    let mut value = String::new();
    while let Some((at, c)) = characters.next() {
        match c {
            _ if c == closing => {
                let end = start + at + c.len_utf8();
                let after = text[end..].lines().next().unwrap_or_default().trim_matches(is_blank);
                let is_last = after.is_empty() || after.starts_with('#');
                return is_last
                    .then_some((value, start..end))
                    .ok_or("a quote is unclosed, or text follows it.");
            }
            '\\' if closing == '"' => match characters.next().map(|(_, escaped)| escaped) {
                Some('n') => value.push('\n'),
                Some(plain @ ('"' | '\\' | '$')) => value.push(plain),
                other => value.extend([c].into_iter().chain(other)),
            },
            _ => value.push(c),
        }
    }
    Err("a quote is unclosed.")
}

/// Replaces each `${NAME}` that `known` or the environment has.
pub fn expand(text: &str, known: &BTreeMap<String, String>) -> String {
    let mut pieces = text.split("${");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |expanded, piece| {
        let filled = piece.split_once('}').and_then(|(name, rest)| {
            Some(known.get(name).cloned().or_else(|| std::env::var(name_in(name)?).ok())? + rest)
        });
        expanded + &filled.unwrap_or_else(|| format!("${{{piece}"))
    })
}

/// The text with this variable set, and everything else as it was.
pub fn with(text: &str, name: &str, value: &str) -> String {
    let written = match value {
        _ if value.chars().all(|c| c.is_ascii_alphanumeric() || "_-.:/+=,@".contains(c)) => value.to_owned(),
        _ if !value.contains('\'') => format!("'{value}'"),
        _ => format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$")),
    };
    let mut text = text.to_owned();
    match parse(&text).unwrap_or_default().into_iter().rfind(|assignment| assignment.name == name) {
        Some(assignment) => text.replace_range(assignment.place, &written),
        None => {
            let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            text += &format!("{gap}{name}={written}\n");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn values(text: &str) -> Vec<String> {
        parse(text).unwrap().into_iter().map(|assignment| assignment.value).collect()
    }

    #[test]
    fn values_are_read_as_people_write_them() {
        for (text, value) in [
            ("K=ab$cd#ef", "ab$cd#ef"),
            ("export\tK = two words  # note\r\n", "two words"),
            ("K=\u{a0}“curly”\u{200b}", "curly"),
            ("K=C:\\keys\\new", "C:\\keys\\new"),
            ("K=\"a \\\"b\\\"\nc\" # note", "a \"b\"\nc"),
            ("K= # none", ""),
            ("A=1\nK=${A}2", "12"),
            ("A=1\nK='${A}2'", "${A}2"),
        ] {
            assert_eq!(values(text).pop().unwrap(), value, "{text}");
        }
        assert_eq!(values("A=\nB=1"), ["", "1"]);
        assert_eq!(parse("A=1\nB=\"open\nC=\"x\"").err().map(|(at, _)| at), Some(4));
    }

    #[test]
    fn a_change_keeps_the_comments() {
        assert_eq!(with("# mine\nexport A='old' # why\nB=", "A", "new"), "# mine\nexport A=new # why\nB=");
        assert_eq!(with("A= # why\nB=", "A", "new"), "A=new # why\nB=");
        assert_eq!(with("A=1", "B", "2"), "A=1\nB=2\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

        #[test]
        fn what_is_written_is_read_back(value in "[a-c'\"\\\\$# =\n“é]{0,12}") {
            parse(&format!("A={value}")).ok();
            prop_assert_eq!(values(&with("A=old # note\nB=2\n", "A", &value)), [value, "2".into()]);
        }
    }
}
