//! Writes text in the HTML that Telegram takes.

use baton_api::entities::{escape, unescape};
use baton_api::markdown::{self, Block, Draft, Span, utf16_len};
use baton_api::{Format, Part};

/// Counted on the text that is left once the tags are parsed.
pub const MAX_LENGTH: usize = 4096;
/// Telegram drops formatting past 100 entities, and adds some of its own for bare addresses.
const MAX_ENTITIES: usize = 90;
/// It refuses a message with about 9.5 kB of entities, or 32 KiB of markup.
const MAX_LINK_BYTES: usize = 6000;
const MAX_MARKUP_BYTES: usize = 32_000;

pub fn render(text: &str, format: Format) -> Vec<Part> {
    markdown::render(text, format, MAX_LENGTH, write)
}

fn write(spans: &[Span]) -> Draft {
    let mut html = Html::default();
    for block in spans.chunk_by(|a, b| a.style.block == b.style.block) {
        let outside = html.open.len();
        match &block[0].style.block {
            Block::Prose => {}
            Block::Quote => html.open("blockquote", ""),
            Block::Code(language) => {
                html.open("pre", "");
                if !language.is_empty() {
                    html.open("code", &format!(" class=\"language-{language}\""));
                }
            }
        }
        block.iter().for_each(|span| html.span(span));
        html.close_to(outside);
    }
    let link_bytes = spans.iter().filter_map(|span| span.style.link.as_deref()).map(str::len).sum();
    let shares =
        [(html.entities, MAX_ENTITIES), (link_bytes, MAX_LINK_BYTES), (html.markup.len(), MAX_MARKUP_BYTES)];
    Draft {
        markup: html.markup,
        length: spans.iter().map(|span| utf16_len(span.text)).sum(),
        load: shares.into_iter().map(|(used, limit)| used as f64 / limit as f64).fold(0.0, f64::max),
    }
}

#[derive(Default)]
struct Html {
    markup: String,
    open: Vec<&'static str>,
    entities: usize,
}

impl Html {
    fn span(&mut self, Span { text, style }: &Span) {
        let outside = self.open.len();
        if let Some(target) = &style.link {
            self.open("a", &format!(" href=\"{}\"", escape(target)));
        }
        for (tag, wanted) in
            [("b", style.bold), ("i", style.italic), ("s", style.strike), ("code", style.code)]
        {
            if wanted {
                self.open(tag, "");
            }
        }
        self.markup += &escape(text);
        self.close_to(outside);
    }

    fn open(&mut self, tag: &'static str, attributes: &str) {
        self.markup.extend(["<", tag, attributes, ">"]);
        self.open.push(tag);
        self.entities += 1;
    }

    fn close_to(&mut self, depth: usize) {
        for tag in self.open.drain(depth..).rev() {
            self.markup.extend(["</", tag, ">"]);
        }
    }
}

/// A part without its tags, for when Telegram refuses them. Links are spelled out if there is room.
pub fn to_plain(html: &str) -> String {
    let spelled_out = strip_tags(html, true);
    if utf16_len(&spelled_out) <= MAX_LENGTH { spelled_out } else { strip_tags(html, false) }
}

fn strip_tags(html: &str, spell_out_links: bool) -> String {
    let mut pieces = html.split('<');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    let mut target = "";
    for (tag, after) in pieces.filter_map(|piece| piece.split_once('>')) {
        if let Some(quoted) = tag.strip_prefix("a href=") {
            target = quoted.trim_matches('"');
        } else if tag == "/a" && spell_out_links && !text.ends_with(target) {
            text.extend([" (", target, ")"]);
        }
        text += after;
    }
    unescape(&text)
}

#[cfg(test)]
mod tests {
    use baton_api::Outgoing;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Panics unless Telegram would take the part, mark and all. Gives the visible text.
    fn checked(Part(html): &Part) -> String {
        let (mut open, mut entities) = (Vec::new(), 0);
        for piece in html.split('<').skip(1) {
            let name = piece.split([' ', '>']).next().unwrap();
            if let Some(name) = name.strip_prefix('/') {
                assert_eq!(open.pop(), Some(name), "{html}");
                continue;
            }
            assert!(["a", "b", "i", "s", "code", "pre", "blockquote"].contains(&name), "{html}");
            assert!(!open.contains(&name) && !open.contains(&"code"), "{html}");
            open.push(name);
            entities += 1;
        }
        let text = strip_tags(html, false);
        assert!(
            open.is_empty() && entities <= 100 && html.len() < 32_700 && !text.trim().is_empty(),
            "{html}"
        );
        assert!(utf16_len(&text) + utf16_len(Outgoing::REPEAT_MARK) + 2 <= MAX_LENGTH);
        text
    }

    #[test]
    fn markdown_becomes_telegrams_tags() {
        for (text, expected) in [
            ("**a *b* c** ~~d~~", "<b>a </b><b><i>b</i></b><b> c</b> <s>d</s>"),
            ("**`x < y`** <script>", "<code>x &lt; y</code> &lt;script&gt;"),
            ("> a\n> > b\n\nc", "<blockquote>a\n\nb</blockquote>\n\nc"),
            ("```c++\na && b\n```", "<pre><code class=\"language-c++\">a &amp;&amp; b</code></pre>"),
            ("```\"><b>\nx\n```", "<pre>x</pre>"),
            ("[`a`](https://example.com/?b&c)", "<a href=\"https://example.com/?b&amp;c\">a</a>"),
            ("[a](https://example.com/\"x)", "a (https://example.com/\"x)"),
        ] {
            assert_eq!(render(text, Format::Markdown), [Part(expected.to_owned())]);
        }
    }

    #[test]
    fn the_plain_form_keeps_text_and_links() {
        let parts = render("**a** `&lt;` [b](https://example.com/?c&d)", Format::Markdown);
        assert_eq!(to_plain(&parts[0].0), "a &lt; b (https://example.com/?c&d)");
    }

    #[test]
    fn dense_formatting_is_spread_over_messages() {
        let link = format!("[x](https://example.com/{}) ", "a".repeat(500));
        for (text, count) in [("**x** ".repeat(1000), 1000), (link.repeat(80), 80), ("x&".repeat(9000), 9000)]
        {
            let parts = render(&text, Format::Markdown);
            assert_eq!(parts.iter().map(checked).collect::<String>().matches('x').count(), count);
            assert!(parts.len() < 15 && parts.iter().all(|part| part.0.matches("href").count() * 520 < 9000));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn parts_are_valid_and_keep_the_words(
            text in r"x([α-ω]{1,90}|😀{1,60}|[ \n]{1,3}|[*_`~>#&<-]{1,3}|<b>|\n```rs\n|\n- |\[λ\]\(https://a\.bc\)){0,700}",
        ) {
            // What follows an opening fence names a language, and is not shown.
            let text = text.replace("~~~", "~~~\n").replace("```", "```\n");
            let shown = |format| render(&text, format).iter().map(checked).collect::<String>();
            let words = |text: &str| text.chars().filter(|c| ('α'..='ω').contains(c)).collect::<String>();
            prop_assert_eq!(words(&shown(Format::Markdown)), words(&text));
            let ink = |text: &str| text.split_whitespace().collect::<String>();
            prop_assert_eq!(ink(&shown(Format::Plain)), ink(&text));
        }
    }
}
