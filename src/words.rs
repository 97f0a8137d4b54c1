//! Small helpers for text that people read.

use std::time::Duration;

use baton_api::commands::names_a_command;

/// At most `limit` characters, ending in an ellipsis if it was cut.
pub fn clip(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    let kept: String = text.chars().take(limit.saturating_sub(1)).collect();
    format!("{}…", kept.trim_end())
}

pub fn one_line(text: &str, limit: usize) -> String {
    clip(&text.split_whitespace().take(limit).collect::<Vec<_>>().join(" "), limit)
}

/// One line of `text`, from just before the first of `words` that it holds.
pub fn excerpt(text: &str, words: &str, limit: usize) -> String {
    let folded = text.to_lowercase();
    let found = words.to_lowercase().split_whitespace().find_map(|word| folded.find(word)).unwrap_or(0);
    let skipped = folded[..found].chars().count().saturating_sub(limit / 4);
    let rest = text.char_indices().nth(skipped).map_or(text, |(place, _)| &text[place..]);
    format!("{}{}", if skipped > 0 { "…" } else { "" }, one_line(rest, limit))
}

/// The start and end of a text that is longer than `max_bytes`, with a note of what is missing.
pub fn head_and_tail(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let head = &text[..text.floor_char_boundary(max_bytes / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - max_bytes / 2)..];
    format!("{head}\n[… {} bytes left out …]\n{tail}", text.len() - head.len() - tail.len())
}

/// Markdown that reads as `text` does.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        // A price cannot close a formula.
        let may_close_formula = c == '$' && !text[at + 1..].starts_with(|c: char| c.is_ascii_digit());
        // A chat may show a command in Baton's own words with another prefix.
        if may_close_formula || names_a_command(text, at) || "\\`*_[]<>~|&".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// Spells out what a screen would hide or act on, so that what is read is what would run.
pub fn visible(text: &str) -> String {
    let show = |c: char| match c {
        '\n' | '\t' => c.into(),
        '\0'..' ' | '\x7f'..='\u{9f}' | '\u{200b}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' => {
            c.escape_unicode().to_string()
        }
        // Tag characters, which a model reads as text.
        '\u{e0000}'..='\u{e007f}' => c.escape_unicode().to_string(),
        _ => c.into(),
    };
    text.chars().map(show).collect()
}

fn backticks_around(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

/// A Markdown code span.
pub fn code(text: &str) -> String {
    let ticks = backticks_around(text, 1);
    let text = text.replace(['\n', '\r'], " ");
    let pad = if ticks.len() > 1 { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// A Markdown code block that `text` cannot break out of.
pub fn fenced(language: &str, text: &str) -> String {
    let fence = backticks_around(text, 3);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// A Markdown block quote.
pub fn quoted(text: &str) -> String {
    format!("> {}", text.replace('\n', "\n> "))
}

/// "45 s", "12 min", "3 h", "9 d".
pub fn span(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ 0..120 => format!("{seconds} s"),
        seconds @ 120..7200 => format!("{} min", seconds / 60),
        seconds @ 7200..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} d", seconds / 86_400),
    }
}

/// "1 file", "12,000 tokens".
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// The candidate that `typed` is most likely a slip for, if any is close.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = clip(&typed.to_lowercase(), 100);
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let holds = typed.len() > 2 && (candidate.contains(&typed) || typed.contains(&candidate));
        strsim::normalized_damerau_levenshtein(&typed, &candidate).max(if holds { 0.6 } else { 0.0 })
    };
    let scored = candidates.into_iter().map(|candidate| (likeness(candidate), candidate));
    scored.filter(|(score, _)| *score >= 0.5).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, best)| best)
}

/// The first word, in lower case, and the rest.
pub fn first_word(text: &str) -> (String, &str) {
    let (word, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
    (word.to_lowercase(), rest.trim())
}

/// Pieces of Markdown as one text. A code block that one of them leaves open does not swallow the next.
pub fn paragraphs(pieces: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut joined = String::new();
    let mut in_open_fence = false;
    for piece in pieces.into_iter().filter(|piece| !piece.as_ref().trim().is_empty()) {
        if !joined.is_empty() {
            joined.truncate(joined.trim_end().len());
            joined += if in_open_fence { "\n```\n\n" } else { "\n\n" };
        }
        joined += piece.as_ref();
        in_open_fence = piece.as_ref().lines().filter(|line| line.starts_with("```")).count() % 2 == 1;
    }
    joined
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(clip("日本語のテキスト", 4), "日本語…");
        assert_eq!(head_and_tail("ééééé", 6), "é\n[… 6 bytes left out …]\né");
    }

    #[test]
    fn code_cannot_close_its_own_fence() {
        assert_eq!(fenced("sh", "a\n```\nb"), "````sh\na\n```\nb\n````");
        assert_eq!(code("a`b"), "`` a`b ``");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

        #[test]
        fn escaped_text_reads_as_it_was(text in r"x([ax1 ]|[\\`*_\[\]()<>~|&$^={}.]|\\frac|&lt;){0,24}x") {
            prop_assert_eq!(baton_api::markdown::without_markup(&escape(&text)), text);
        }
    }

    #[test]
    fn only_near_misses_get_a_suggestion() {
        assert_eq!(nearest("pya", ["other", "pay"]), Some("pay"));
        assert_eq!(nearest("payments", ["payments-refactor-2026"]), Some("payments-refactor-2026"));
        assert_eq!(nearest("zebra", ["other", "pay"]), None);
    }
}
