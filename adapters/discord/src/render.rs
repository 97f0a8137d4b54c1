//! Writes text in Discord's own Markdown, which has no tables and forgives nothing left open.

use baton_api::markdown::{self, Block, Draft, Span, Style, utf16_len};
use baton_api::{Format, Part};

const MAX_LENGTH: usize = 2000;
/// Keeps apart two marks that Discord would read as one. Code has no other way to escape.
const ZERO_WIDTH_SPACE: char = '\u{200b}';

#[derive(Clone, Copy)]
struct Escaping {
    format: Format,
    /// Numbers that begin a line must not become a list.
    numbers: bool,
}

pub(crate) fn render(text: &str, format: Format) -> Vec<Part> {
    markdown::render(text, format, MAX_LENGTH, |spans| {
        let escaping = Escaping { format, numbers: format == Format::Plain || !numbers_count_up(spans) };
        let mut markup = String::new();
        for block in spans.chunk_by(|a, b| a.style.block == b.style.block) {
            match &block[0].style.block {
                Block::Prose => markup += &inline(block, escaping),
                Block::Quote => markup += &format!("> {}", inline(block, escaping).replace('\n', "\n> ")),
                Block::Code(language) => {
                    markup += &format!("```{language}\n{}\n```", defuse(block[0].text, "```"))
                }
            }
        }
        Draft { length: utf16_len(&markup), markup, load: 0.0 }
    })
}

/// Discord numbers a list itself, counting on from its first item.
fn numbers_count_up(spans: &[Span]) -> bool {
    let text: String = spans.iter().map(|span| span.text).collect();
    let numbers: Vec<_> = text.lines().filter_map(|line| list_number(line.trim_start())).collect();
    let flat: Vec<_> = text.lines().filter_map(list_number).collect();
    numbers == flat && (1..).zip(numbers).all(|(place, number): (u32, _)| number == place.to_string())
}

fn list_number(line: &str) -> Option<&str> {
    let (number, after) = line.split_at(line.find(|c: char| !c.is_ascii_digit())?);
    (!number.is_empty() && after.starts_with(". ")).then_some(number)
}

fn inline(spans: &[Span], escaping: Escaping) -> String {
    let mut markup = String::new();
    for span in spans {
        for line in span.text.split_inclusive('\n') {
            // Marks only count when they touch the text that they enclose.
            let (indent, rest) = line.split_at(line.len() - line.trim_start().len());
            let (text, trail) = rest.split_at(rest.trim_end().len());
            let starts_line = markup.trim_end_matches(' ').chars().next_back().is_none_or(|c| c == '\n');
            markup += indent;
            if !text.is_empty() {
                let piece = styled(text, span.style, starts_line, escaping);
                if ['*', '~', '`'].iter().any(|mark| markup.ends_with(*mark) && piece.starts_with(*mark)) {
                    markup.push(ZERO_WIDTH_SPACE);
                }
                markup += &piece;
            }
            markup += trail;
        }
    }
    markup
}

fn styled(text: &str, style: &Style, starts_line: bool, escaping: Escaping) -> String {
    let mut piece = match style.link.as_deref() {
        _ if style.code && text.contains('`') => format!("`` {} ``", defuse(text, "``")),
        _ if style.code => format!("`{text}`"),
        Some(target) if target != text => {
            format!("[{}](<{target}>)", escape(text, false, escaping).replace(']', "\\]"))
        }
        _ => escape(text, starts_line, escaping),
    };
    for (mark, wanted) in [("*", style.italic), ("**", style.bold), ("~~", style.strike)] {
        if wanted {
            piece = format!("{mark}{piece}{mark}");
        }
    }
    piece
}

/// Breaks up the backticks that would end code early.
fn defuse(code: &str, fence: &str) -> String {
    let mut defused = String::with_capacity(code.len());
    for piece in code.split_inclusive('`') {
        if piece == "`" && defused.ends_with(&fence[1..]) {
            defused.push(ZERO_WIDTH_SPACE);
        }
        defused += piece;
    }
    defused
}

/// Escapes what Discord would act on in one line, and no more, so that previews stay readable.
fn escape(line: &str, starts_line: bool, escaping: Escaping) -> String {
    let has_link = line.contains("](");
    let is_word = |c: char| c.is_ascii_alphanumeric();
    let mut escaped = String::with_capacity(line.len());
    let mut in_address = false;
    for (offset, c) in line.char_indices() {
        let (before, after) = (&line[..offset], &line[offset + c.len_utf8()..]);
        // Discord takes a web address as it stands, backslashes included.
        in_address = match c {
            'h' if after.starts_with("ttp://") || after.starts_with("ttps://") => true,
            _ => in_address && !c.is_whitespace() && !"<`*\\".contains(c),
        };
        let is_mark = match c {
            _ if in_address => false,
            '\\' | '*' | '`' => true,
            '_' => !(before.ends_with(is_word) && after.starts_with(is_word)),
            '~' | '|' => before.ends_with(c) || after.starts_with(c),
            '[' => has_link,
            '<' => after.chars().take(40).take_while(|c| !" <>".contains(*c)).any(|c| "@#:".contains(c)),
            '#' | '>' | '-' => starts_line && before.is_empty(),
            // A list's marker may end its span, so that the space after it is not seen here.
            '.' if escaping.numbers => {
                let is_number = !before.is_empty() && before.bytes().all(|byte| byte.is_ascii_digit());
                starts_line && is_number && (after.is_empty() || after.starts_with(' '))
            }
            // In Markdown an emoji's name is meant, unless it is inside a word such as `0a:ab:cd`.
            ':' if escaping.format == Format::Plain || before.ends_with(is_word) => {
                after.split_once(':').is_some_and(|(name, _)| is_emoji_name(name))
            }
            _ => false,
        };
        if is_mark {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

fn is_emoji_name(name: &str) -> bool {
    (name.starts_with(|c: char| c.is_ascii_lowercase()) || matches!(name, "100" | "1234"))
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use baton_api::Outgoing;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn one(text: &str, format: Format) -> String {
        let [Part(markup)] = &render(text, format)[..] else { panic!("not one part") };
        markup.clone()
    }

    #[test]
    fn markdown_is_rewritten_in_what_discord_shows() {
        for (text, expected) in [
            ("# Title\n**a *b* c** ~~d~~ `e`", "**Title**\n\n**a** ***b*** **c** ~~d~~ `e`"),
            ("> one\n> two\n\nthree", "> one\n> two\n\nthree"),
            (
                "[a](https://example.com/a_(b)) https://example.com/_x_y",
                "[a](<https://example.com/a_(b)>) https://example.com/_x_y",
            ),
            ("|a|b|\n|-|-|\n|1|22|", "```\na | b\n--+---\n1 | 22\n```"),
            ("snake_case, 2 * 3 and ``a`b``", "snake_case, 2 \\* 3 and `` a`b ``"),
            ("````md\n```\n````", "```md\n``\u{200b}`\n```"),
        ] {
            assert_eq!(one(text, Format::Markdown), expected);
        }
    }

    #[test]
    fn discord_is_left_no_value_to_change() {
        for (text, expected) in [
            ("2*3*4, 2**10 and __init__.py", r"2\*3\*4, 2\*\*10 and \_\_init\_\_.py"),
            (r"C:\_temp\a", r"C:\\\_temp\\a"),
            ("1. a\n2. b", "1. a\n2. b"),
            ("1999. **a**\n2024. b", "1999\\. **a**\n2024\\. b"),
            ("1. a\n1. b", "1\\. a\n1\\. b"),
            (">5 ms", "\\>5 ms"),
            ("0a:ab:cd 1:100:1 :tada:", r"0a\:ab:cd 1\:100:1 :tada:"),
        ] {
            assert_eq!(one(text, Format::Markdown), expected);
        }
    }

    #[test]
    fn plain_text_is_shown_exactly() {
        let text = "# *a* <@1> ||b||\n1. fe:b:1 at 12:30:45";
        assert_eq!(one(text, Format::Plain), "\\# \\*a\\* \\<@1> \\|\\|b\\|\\|\n1\\. fe\\:b:1 at 12:30:45");
        assert_eq!(one("Size  Used\n 10G   *4G\n", Format::Plain), "```\nSize  Used\n 10G   *4G\n```");
    }

    #[test]
    fn a_long_fence_is_closed_and_reopened() {
        let code = "print(1 * 2)\n".repeat(700);
        let parts = render(&format!("```py\n{code}```"), Format::Markdown);
        let inside =
            parts.iter().map(|part| part.0.strip_prefix("```py\n").unwrap().strip_suffix("```").unwrap());
        assert_eq!(inside.collect::<String>(), code);
        assert_eq!(parts.len(), 5);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn parts_fit_close_their_fences_and_keep_the_words(
            text in r"x([α-ω]{1,60}|😀{1,40}|[ \n]{1,3}|[*_`~>#\\<-]{1,3}|\n```rs\n|\n- |\[λ\]\(https://a\.bc\)){0,500}",
            format in prop_oneof![Just(Format::Markdown), Just(Format::Plain)],
        ) {
            // What follows an opening fence names a language, and is not shown.
            let text = text.replace("~~~", "~~~\n").replace("```", "```\n");
            let parts = render(&text, format);
            for Part(markup) in &parts {
                prop_assert!(utf16_len(markup) + utf16_len(Outgoing::REPEAT_MARK) + 2 <= MAX_LENGTH);
                prop_assert!(markup.matches("```").count() % 2 == 0, "{markup}");
            }
            let words = |text: &str| text.chars().filter(|c| ('α'..='ω').contains(c)).collect::<String>();
            prop_assert_eq!(parts.iter().map(|part| words(&part.0)).collect::<String>(), words(&text));
        }
    }
}
