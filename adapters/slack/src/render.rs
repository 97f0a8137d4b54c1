//! Writes text in Slack's own markup, which has no tables, headings or escapes.

use baton_api::markdown::{self, Block, Draft, Span, Style};
use baton_api::{Format, Part};

use crate::text::escape;

/// A message with buttons has its text in a section, which takes 3,000. `chat.update` takes 4,000.
const MAX_BYTES: usize = 3000;
/// Slack reads a mark only at the edge of a word. This invisible character makes such an edge,
const EDGE: char = '\u{200b}';
/// and this one takes it away.
const JOINER: char = '\u{ad}';

pub fn render(text: &str, format: Format) -> Vec<Part> {
    markdown::render(text, format, MAX_BYTES, |spans| {
        let mut markup = String::new();
        for block in spans.chunk_by(|a, b| a.style.block == b.style.block) {
            markup += &match &block[0].style.block {
                Block::Prose => inline(block),
                Block::Quote => format!("> {}", inline(block).replace('\n', "\n> ")),
                Block::Code(_) => format!("```\n{}\n```", without_fences(&escape(block[0].text))),
            };
        }
        Draft { length: markup.len(), markup, load: 0.0 }
    })
}

fn without_fences(code: &str) -> String {
    if code.contains("```") { code.replace('`', &format!("`{EDGE}")) } else { code.into() }
}

fn inline(spans: &[Span]) -> String {
    let mut lines = vec![Vec::new()];
    for span in spans {
        for (number, text) in span.text.split('\n').enumerate() {
            if number > 0 {
                lines.push(Vec::new());
            }
            lines.last_mut().into_iter().for_each(|line| line.push(Span { text, style: span.style }));
        }
    }
    lines.iter().map(|spans| line(spans)).collect::<Vec<_>>().join("\n")
}

fn marks(style: &Style) -> impl Iterator<Item = char> {
    let marks = [('`', style.code), ('_', style.italic), ('*', style.bold), ('~', style.strike)];
    marks.into_iter().filter(|(_, is_on)| *is_on).map(|(mark, _)| mark)
}

/// No style goes on past the end of a line.
fn line(spans: &[Span]) -> String {
    let uses = |mark: char| -> usize {
        let in_span = |span: &Span| {
            span.text.matches(mark).count() + marks(span.style).filter(|it| *it == mark).count()
        };
        spans.iter().map(in_span).sum()
    };
    let paired: Vec<_> = ['`', '_', '*', '~'].into_iter().filter(|mark| uses(*mark) > 1).collect();
    let mut markup = String::new();
    let mut follows_mark = false;
    for Span { text, style } in spans.iter().filter(|span| !span.text.is_empty()) {
        // Marks only count when they touch the text that they enclose.
        let (indent, rest) = text.split_at(text.len() - text.trim_start().len());
        let (words, trail) = rest.split_at(rest.trim_end().len());
        markup += indent;
        let is_marked = !words.is_empty() && marks(style).next().is_some();
        let touches_word = markup.ends_with(|c: char| !c.is_whitespace() && !"([\"".contains(c))
            && words.starts_with(|c: char| is_marked || !".,:;!?)]\"".contains(c));
        if (is_marked || follows_mark) && touches_word {
            markup.push(EDGE);
        }
        if !words.is_empty() {
            markup += &styled(words, style, &paired);
        }
        markup += trail;
        follows_mark = is_marked;
    }
    if markup.starts_with("&gt;") { format!("{JOINER}{markup}") } else { markup }
}

fn styled(text: &str, style: &Style, paired: &[char]) -> String {
    let piece = match style.link.as_deref() {
        // Code cannot hold a backtick.
        _ if style.code && text.contains('`') => return literal(text, &['`', '_', '*', '~']),
        _ if style.code => escape(text),
        Some(target) if target == text && !target.contains('|') => format!("<{}>", escape(target)),
        Some(target) => format!("<{}|{}>", escape(target).replace('|', "%7C"), literal(text, paired)),
        None => literal(text, paired),
    };
    marks(style).fold(piece, |piece, mark| format!("{mark}{piece}{mark}"))
}

/// Disarms the marks that could pair up, and no more, since what is added is copied with the text.
fn literal(text: &str, paired: &[char]) -> String {
    let mut shown = String::with_capacity(text.len());
    for word in text.split_inclusive(' ') {
        let is_address = word.contains("://") && !word.contains('`');
        for (at, c) in word.char_indices() {
            let (before, after) = (&word[..at], &word[at + c.len_utf8()..]);
            let is_inside_word = before.ends_with(|c: char| c.is_ascii_alphanumeric())
                && after.starts_with(|c: char| c.is_ascii_alphanumeric());
            let is_harmless = c != '`' && (is_inside_word || (is_address && before.contains("://")));
            match paired.contains(&c) && !is_harmless {
                true => shown.extend([JOINER, c, JOINER]),
                false => shown.push(c),
            }
        }
    }
    escape(&shown)
}

#[cfg(test)]
mod tests {
    use baton_api::Outgoing;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn one(text: &str, format: Format) -> String {
        let [Part(markup)] = &render(text, format)[..] else { panic!("not one part") };
        markup.replace(EDGE, "|").replace(JOINER, "^")
    }

    #[test]
    fn markdown_becomes_slacks_markup() {
        for (text, expected) in [
            ("**a** *b* ~~c~~ `d<e`, (**f**).", "*a* _b_ ~c~ `d&lt;e`, (*f*)."),
            ("# Title\n\n> one\n> two", "*Title*\n\n> one\n> two"),
            ("[the docs](https://a.test/?x=1&y=2)", "<https://a.test/?x=1&amp;y=2|the docs>"),
            ("```rust\na && b\n```", "```\na &amp;&amp; b\n```"),
            ("two `Vec`s", "two `Vec`|s"),
            ("snake_case_name, 2 * 3", "snake_case_name, 2 * 3"),
            ("<!channel> <@U1>", "&lt;!channel&gt; &lt;@U1&gt;"),
        ] {
            assert_eq!(one(text, Format::Markdown), expected);
        }
    }

    #[test]
    fn plain_text_is_not_styled() {
        assert_eq!(one("> *a* https://a.test/_b_", Format::Plain), "^&gt; ^*^a^*^ https://a.test/_b_");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn parts_fit_ping_nobody_close_their_fences_and_keep_the_words(
            text in r"x([α-ω]{1,60}|😀{1,40}|[ \n]{1,3}|[*_`~>&<|]{1,3}|<!here>|<@U1>|\n```rs\n|\[λ\]\(https://a\.bc\)|\[a\]\(!here\)){0,500}",
            format in prop_oneof![Just(Format::Markdown), Just(Format::Plain)],
        ) {
            // What follows an opening fence names a language, and is not shown.
            let text = text.replace("~~~", "~~~\n").replace("```", "```\n");
            let parts = render(&text, format);
            for Part(markup) in &parts {
                prop_assert!(markup.len() + Outgoing::REPEAT_MARK.len() + 2 <= MAX_BYTES);
                prop_assert!(markup.split('<').skip(1).all(|tag| tag.starts_with("https://")), "{markup}");
                prop_assert!(markup.matches("```").count() % 2 == 0, "{markup}");
            }
            let words = |text: &str| text.chars().filter(|c| ('α'..='ω').contains(c)).collect::<String>();
            prop_assert_eq!(parts.iter().map(|part| words(&part.0)).collect::<String>(), words(&text));
        }
    }
}
