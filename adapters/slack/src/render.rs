//! Writes text as Slack's rich text. Its older markup has no escapes, so a `_` or `*` in a path would need
//! invisible characters around it, and those are copied with the path.

use baton_api::entities::escape;
use baton_api::markdown::{self, Block, Draft, Span, Style};
use baton_api::{Format, Part};
use reqwest::Url;
use serde_json::{Map, Value, json};

/// Of the text that goes beside the blocks. `chat.update` takes 4,000, and Slack adds markup to links.
const MAX_BYTES: usize = 3000;
/// Slack publishes no limit. Blocks of about 13,000 characters are reported to fail.
const MAX_JSON_BYTES: usize = 12_000;

/// Each part is the JSON of a rich text block's elements.
pub fn render(text: &str, format: Format) -> Vec<Part> {
    markdown::render(text, format, MAX_BYTES, |spans| {
        let sections: Vec<_> =
            spans.chunk_by(|a, b| a.style.block == b.style.block).filter_map(section).collect();
        let markup = json!(sections).to_string();
        Draft { length: fallback(&sections).len(), load: markup.len() as f64 / MAX_JSON_BYTES as f64, markup }
    })
}

/// The part that stands for a blank text is no JSON.
pub fn sections(Part(markup): &Part) -> Vec<Value> {
    serde_json::from_str(markup).unwrap_or_else(|_| vec![paragraph(markup)])
}

pub fn paragraph(text: &str) -> Value {
    json!({ "type": "rich_text_section", "elements": [{ "type": "text", "text": text }] })
}

/// The words alone, for notifications and screen readers.
pub fn fallback(sections: &[Value]) -> String {
    let words = |section: &Value| -> String {
        let elements = section["elements"].as_array().into_iter().flatten();
        elements.filter_map(|element| element["text"].as_str()).collect()
    };
    escape(&sections.iter().map(words).collect::<Vec<_>>().join("\n"))
}

/// Slack refuses an empty one, and starts each on a line of its own.
fn section(spans: &[Span]) -> Option<Value> {
    let mut elements = Vec::new();
    for (number, &Span { text, style }) in spans.iter().enumerate() {
        let text = if number == 0 { text.trim_start_matches('\n') } else { text };
        let text = if number + 1 == spans.len() { text.trim_end_matches('\n') } else { text };
        let pieces = pieces(text, style).into_iter().filter(|(text, _)| !text.is_empty());
        elements.extend(pieces.map(|(text, url)| element(text, url, style)));
    }
    let kind = match spans[0].style.block {
        Block::Prose => "rich_text_section",
        Block::Quote => "rich_text_quote",
        Block::Code(_) => "rich_text_preformatted",
    };
    (!elements.is_empty()).then(|| json!({ "type": kind, "elements": elements }))
}

/// Each piece of a text with the address that it links to. Slack makes no link of a bare address here.
fn pieces<'a>(mut text: &'a str, style: &'a Style) -> Vec<(&'a str, Option<&'a str>)> {
    if style.link.is_some() || style.code || matches!(style.block, Block::Code(_)) {
        return vec![(text, style.link.as_deref())];
    }
    let is_address = |text: &str| text.starts_with("https://") || text.starts_with("http://");
    let mut pieces = Vec::new();
    while let Some((start, _)) = text.match_indices("http").find(|(at, _)| is_address(&text[*at..])) {
        let address = address_at(&text[start..]);
        pieces.extend([(&text[..start], None), (address, Url::parse(address).is_ok().then_some(address))]);
        text = &text[start + address.len()..];
    }
    pieces.push((text, None));
    pieces
}

/// Without the punctuation of the sentence around it.
fn address_at(text: &str) -> &str {
    let is_inside = |c: char| c.is_alphanumeric() || (c.is_ascii_graphic() && !"<>\"`".contains(c));
    let word = text.split(|c| !is_inside(c)).next().unwrap_or(text);
    word.trim_end_matches(|c| ".,:;!?']".contains(c) || (c == ')' && !word.contains('(')))
}

fn element(text: &str, url: Option<&str>, style: &Style) -> Value {
    let mut element = match url {
        Some(url) => json!({ "type": "link", "url": url, "text": text }),
        None => json!({ "type": "text", "text": text }),
    };
    let styles =
        [("bold", style.bold), ("italic", style.italic), ("strike", style.strike), ("code", style.code)];
    let used: Map<_, _> =
        styles.into_iter().filter(|(_, is_on)| *is_on).map(|(name, _)| (name.into(), true.into())).collect();
    if !used.is_empty() {
        element["style"] = used.into();
    }
    element
}

#[cfg(test)]
mod tests {
    use baton_api::Outgoing;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn one(text: &str) -> Vec<Value> {
        let [part] = &render(text, Format::Markdown)[..] else { panic!("not one part") };
        sections(part)
    }

    #[test]
    fn markdown_becomes_rich_text() {
        let expected = json!([
            { "type": "rich_text_section", "elements": [
                { "type": "link", "url": "https://a.test/?x=1&y=2", "text": "docs", "style": { "bold": true } },
                { "type": "text", "text": " <!here> " },
                { "type": "text", "text": "a`b", "style": { "code": true } },
            ]},
            { "type": "rich_text_quote", "elements": [{ "type": "text", "text": "one\ntwo" }] },
            { "type": "rich_text_preformatted", "elements": [{ "type": "text", "text": "  curl https://a.test" }] },
        ]);
        let sections = one(
            "**[docs](https://a.test/?x=1&y=2)** <!here> `` a`b ``\n\n> one\n> two\n\n```sh\n  curl https://a.test\n```",
        );
        assert_eq!(json!(sections), expected);
        assert_eq!(fallback(&sections), "docs &lt;!here&gt; a`b\none\ntwo\n  curl https://a.test");
        assert_eq!(one(" "), [paragraph("(empty)")]);
    }

    #[test]
    fn a_bare_address_is_a_link_without_the_punctuation_around_it() {
        let text =
            "See https://a.test/x_y, (http://b.test:81/a). https://a.test/A_(b)。 Not https:// or httpd.";
        let sections = one(text);
        let urls = sections[0]["elements"].as_array().unwrap().iter().filter_map(|it| it["url"].as_str());
        assert_eq!(
            Vec::from_iter(urls),
            ["https://a.test/x_y", "http://b.test:81/a", "https://a.test/A_(b)"]
        );
        assert_eq!(fallback(&sections), text);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn parts_fit_have_nothing_empty_and_keep_the_words(
            text in r"x([α-ω]{1,60}|😀{1,40}|[ \n]{1,3}|[*_`~>&<|]{1,3}|http://|\n```rs\n|\[λ\]\(https://a\.bc\)|\[a\]\(!here\)){0,500}",
            format in prop_oneof![Just(Format::Markdown), Just(Format::Plain)],
        ) {
            // What follows an opening fence names a language, and is not shown.
            let text = text.replace("~~~", "~~~\n").replace("```", "```\n");
            let mut shown = String::new();
            for part in render(&text, format) {
                let words = fallback(&sections(&part));
                prop_assert!(words.len() + Outgoing::REPEAT_MARK.len() + 2 <= MAX_BYTES);
                prop_assert!(part.0.len() <= MAX_JSON_BYTES && !part.0.contains(r#""text":"""#), "{}", part.0);
                shown += &words;
            }
            let words = |text: &str| text.chars().filter(|c| ('α'..='ω').contains(c)).collect::<String>();
            prop_assert_eq!(words(&shown), words(&text));
        }
    }
}
