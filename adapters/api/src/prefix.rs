//! Commands on a platform whose clients keep `/` for themselves, where they are written `!name`.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

use crate::commands::{command_in, find};

/// A command that was written `!name` or `/name`, in the form `/name`. `None` for any other text.
pub fn with_slash(text: &str) -> Option<String> {
    let command = format!("/{}", text.trim_start().strip_prefix(['!', '/'])?);
    command_in(&command).map(|_| command)
}

/// Baton's own words, with `prefix` before each command that they name. Code blocks, block quotes, an
/// escaped slash and all of a code span but its start are someone else's text, and stay.
pub fn with_prefix(markdown: &str, prefix: char) -> String {
    if prefix == '/' {
        return markdown.into();
    }
    let quoted_in = |(event, range): (Event, Range<usize>)| match event {
        Event::Start(Tag::CodeBlock(_) | Tag::BlockQuote(_)) => Some(range),
        Event::Code(_) => {
            Some(range.end - markdown[range.clone()].trim_start_matches(['`', ' ']).len() + 1..range.end)
        }
        _ => None,
    };
    let quoted: Vec<_> = Parser::new(markdown).into_offset_iter().filter_map(quoted_in).collect();
    let is_advice = |at| names_a_command(markdown, at) && !quoted.iter().any(|range| range.contains(&at));
    markdown.char_indices().map(|(at, c)| if is_advice(at) { prefix } else { c }).collect()
}

/// Whether `/name` stands at this byte as a word, and not as a part of a path.
pub fn names_a_command(text: &str, at: usize) -> bool {
    let starts_word = text[..at].chars().next_back().is_none_or(|c| c.is_whitespace() || "(`*“".contains(c));
    starts_word && starts_with_a_command(&text[at..])
}

pub(crate) fn starts_with_a_command(text: &str) -> bool {
    let Some(rest) = text.strip_prefix('/') else { return false };
    let is_in_word = |c: char| c.is_alphanumeric() || "/._-".contains(c);
    let (word, after) = rest.split_at(rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()));
    let name = word.trim_end_matches('.');
    // In escaped text, `/web_app` goes on after a backslash.
    !after.starts_with("\\_") && find(name).is_some_and(|spec| spec.name == name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::markdown::without_markup;

    #[test]
    fn only_a_known_command_is_read_after_an_exclamation_mark() {
        assert_eq!(with_slash(" !Resume pay").as_deref(), Some("/Resume pay"));
        assert_eq!(with_slash("/stop").as_deref(), Some("/stop"));
        for text in ["!important", "! stop", "stop", "!stop/now", "!", "/etc/hosts"] {
            assert_eq!(with_slash(text), None, "{text}");
        }
    }

    #[test]
    fn advice_takes_the_prefix_and_other_text_keeps_its_slashes() {
        let advice = "/stop ends it (`/resume pay`). Or send /retry.";
        assert_eq!(with_prefix(advice, '!'), "!stop ends it (`!resume pay`). Or send !retry.");
        for text in [
            "main/model, ~/web, /web/index.html, /status.json, /new-york, /Help and https://x.org/search",
            "```sh\nls /web\n```",
            "> GET /status",
            "`ls /web` in /new\\_site",
            "GET \\/status",
        ] {
            assert_eq!(with_prefix(text, '!'), text);
        }
        assert_eq!(without_markup(r"GET \/status"), "GET /status");
        assert_eq!(without_markup(r"^\/status"), r"^\/status");
    }
}
