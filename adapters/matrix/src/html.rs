//! Writes text in the HTML that Matrix clients show, and in the plain form that goes with it.

use baton_api::entities::{self, escape};
use baton_api::markdown::{self, Block, Draft, Span};
use baton_api::{Format, Part};
use serde_json::Value;

/// Of the HTML, in JSON. An event may have 65,536 bytes, and also holds the plain form and any legend.
const MAX_BYTES: usize = 16_000;

pub fn render(text: &str, format: Format) -> Vec<Part> {
    markdown::render(text, format, MAX_BYTES, write)
}

fn write(spans: &[Span]) -> Draft {
    let markup: String = spans.chunk_by(|a, b| a.style.block == b.style.block).map(block).collect();
    Draft { length: Value::from(&*markup).to_string().len(), markup, load: 0.0 }
}

fn block(spans: &[Span]) -> String {
    let code = || spans.iter().map(|span| escape(span.text)).collect::<String>();
    // A block begins on a line of its own anyway.
    let prose = || {
        spans
            .iter()
            .map(inline)
            .collect::<String>()
            .trim_start_matches("<br>")
            .trim_end_matches("<br>")
            .to_owned()
    };
    match &spans[0].style.block {
        Block::Prose => prose(),
        Block::Quote => format!("<blockquote>{}</blockquote>", prose()),
        Block::Code(language) if language.is_empty() => format!("<pre><code>{}</code></pre>", code()),
        Block::Code(language) => format!("<pre><code class=\"language-{language}\">{}</code></pre>", code()),
    }
}

fn inline(Span { text, style }: &Span) -> String {
    // HTML folds white space, which indents a nested list.
    let mut html = escape(text).replace("  ", "&nbsp; ").replace("\n ", "\n&nbsp;").replace('\n', "<br>");
    for (tag, wanted) in
        [("code", style.code), ("del", style.strike), ("em", style.italic), ("strong", style.bold)]
    {
        if wanted {
            html = format!("<{tag}>{html}</{tag}>");
        }
    }
    match &style.link {
        Some(target) => format!("<a href=\"{}\">{html}</a>", escape(target)),
        None => html,
    }
}

pub fn unescape(html: &str) -> String {
    entities::unescape(&html.replace("&nbsp;", " ").replace("&quot;", "\"").replace("&#39;", "'"))
}

/// This crate's own HTML without its tags, and with its links spelled out.
pub fn to_plain(html: &str) -> String {
    let mut pieces = html.split('<');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    let mut target = "";
    for (tag, after) in pieces.filter_map(|piece| piece.split_once('>')) {
        match tag.trim_start_matches('/') {
            "br" => text.push('\n'),
            "p" | "pre" | "blockquote" if !text.is_empty() && !text.ends_with("\n\n") => text += "\n\n",
            "a" if !text.ends_with(target) => text.extend([" (", target, ")"]),
            tag => target = tag.strip_prefix("a href=").map_or(target, |quoted| quoted.trim_matches('"')),
        }
        text += after;
    }
    unescape(text.trim_end())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Panics unless the part is balanced, fits, and has only known tags. Gives its plain form.
    fn checked(Part(html): &Part) -> String {
        let mut open = Vec::new();
        for name in html.split('<').skip(1).map(|piece| piece.split([' ', '>']).next().unwrap()) {
            match name.strip_prefix('/') {
                Some(name) => assert_eq!(open.pop(), Some(name), "{html}"),
                None if name == "br" => {}
                None => {
                    assert!(
                        ["a", "strong", "em", "del", "code", "pre", "blockquote"].contains(&name),
                        "{html}"
                    );
                    open.push(name);
                }
            }
        }
        let text = to_plain(html);
        assert!(open.is_empty() && !text.trim().is_empty(), "{html}");
        assert!([html, &text].iter().all(|it| Value::from(it.as_str()).to_string().len() <= MAX_BYTES));
        text
    }

    #[test]
    fn markdown_becomes_html_and_plain_text() {
        for (text, html, plain) in [
            ("**a** ~~b~~\nc", "<strong>a</strong> <del>b</del><br>c", "a b\nc"),
            ("`&lt;` <mx-reply>", "<code>&amp;lt;</code> &lt;mx-reply&gt;", "&lt; <mx-reply>"),
            ("a\n\n> b\n\nc", "a<blockquote>b</blockquote>c", "a\n\nb\n\nc"),
            ("```c\na  &\nb\n```", "<pre><code class=\"language-c\">a  &amp;\nb</code></pre>", "a  &\nb"),
            (
                "[*a*](https://b.c/?d&e)",
                "<a href=\"https://b.c/?d&amp;e\"><em>a</em></a>",
                "a (https://b.c/?d&e)",
            ),
        ] {
            assert_eq!(render(text, Format::Markdown), [Part(html.into())]);
            assert_eq!(to_plain(html), plain);
        }
    }

    #[test]
    fn a_nested_list_keeps_its_indent() {
        assert!(render("- a\n  - b", Format::Markdown)[0].0.contains("<br>&nbsp;"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn parts_are_valid_and_keep_the_words(
            text in r#"x([α-ω]{1,90}|😀{1,60}|["\\\x01]{1,40}|[ \n]{1,3}|[*_`~>#&<-]{1,3}|<b>|\n```rs\n|\n- |\[λ\]\(https://a\.bc\)){0,900}"#,
        ) {
            // What follows an opening fence names a language, and is not shown.
            let text = text.replace("~~~", "~~~\n").replace("```", "```\n");
            let words = |text: &str| text.chars().filter(|c| ('α'..='ω').contains(c)).collect::<String>();
            for format in [Format::Markdown, Format::Plain] {
                let shown: String = render(&text, format).iter().map(checked).collect();
                prop_assert_eq!(words(&shown), words(&text));
            }
        }
    }
}
