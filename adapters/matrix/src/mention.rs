//! Finds the bot's mention in a message. Clients write one in three places, and not all in each: as a
//! name in the text, as a link (a pill) in the HTML, and in `m.mentions`.

use std::ops::Range;

use serde_json::Value;

use crate::html;

const PERMALINK: &str = "https://matrix.to/#/";

/// `text` less its mention of `me`, whose display name is `name`. `None` if it has none outside a quote.
pub fn without(text: &str, content: &Value, me: &str, name: &str, is_reply: bool) -> Option<String> {
    let ids = content["m.mentions"]["user_ids"].as_array().map_or(&[][..], Vec::as_slice);
    let listed = ids.iter().any(|id| id == me);
    let markup = content["formatted_body"].as_str().unwrap_or_default();
    let pills = pills(markup, me);
    let typed = find(text, &format!("[{me}]({PERMALINK}{me})")).or_else(|| find(text, me));
    let found = match pills.iter().find(|pill| !pill.is_quoted) {
        // A forward may keep its pills and empty `m.mentions`. FluffyChat lists no name before a comma.
        Some(_) if ids.is_empty() && content["m.mentions"].is_object() => return None,
        Some(Pill { label, target, .. }) => {
            find(text, &format!("[{label}]({PERMALINK}{target})")).or(typed).or_else(|| find(text, label))
        }
        None if typed.is_some() => typed,
        // A reply lists those whom the message that it answers listed.
        None if listed && !is_reply && pills.is_empty() => find(text, name).filter(|found| found.start == 0),
        None => return None,
    };
    let Range { start, end } = found.unwrap_or_default();
    let after = if start == 0 && end > 0 { text[end..].trim_start_matches([':', ',']) } else { &text[end..] };
    Some(format!("{}{}", &text[..start], after.strip_prefix(' ').unwrap_or(after)).trim().into())
}

/// Whether a message begins with anyone's pill.
pub fn opens_with_one(content: &Value) -> bool {
    let markup = content["formatted_body"].as_str().unwrap_or_default();
    let first = markup.trim_start_matches("<p>").split('>').next();
    first.and_then(|tag| linked(tag.strip_prefix('<')?)).is_some_and(|id| decode(id).starts_with('@'))
}

/// The first place outside a quote where `word` is not a part of a longer name or address.
fn find(text: &str, word: &str) -> Option<Range<usize>> {
    let mut places = text.match_indices(word).map(|(start, _)| start..start + word.len());
    places.find(|place| {
        let (before, after) = (&text[..place.start], &text[place.end..]);
        let goes_on = after.strip_prefix(['.', '-', ':']).unwrap_or(after).starts_with(char::is_alphanumeric);
        let is_quoted = before.rsplit('\n').next().is_some_and(|line| line.starts_with('>'));
        !goes_on && !is_quoted && !before.ends_with(|c: char| c.is_alphanumeric() || c == '/' || c == '`')
    })
}

struct Pill<'a> {
    label: String,
    /// The id as the link has it.
    target: &'a str,
    is_quoted: bool,
}

fn pills<'a>(markup: &'a str, account: &str) -> Vec<Pill<'a>> {
    let (mut pills, mut depth) = (Vec::new(), 0_u32);
    for (tag, after) in markup.split('<').skip(1).filter_map(|piece| piece.split_once('>')) {
        match tag.split(' ').next() {
            Some("blockquote" | "mx-reply") => depth += 1,
            Some("/blockquote" | "/mx-reply") => depth = depth.saturating_sub(1),
            _ => {
                if let Some(target) = linked(tag).filter(|id| decode(id) == account) {
                    pills.push(Pill { label: html::unescape(after), target, is_quoted: depth > 0 });
                }
            }
        }
    }
    pills
}

/// The id that a tag links to.
fn linked(tag: &str) -> Option<&str> {
    let (_, rest) = tag.strip_prefix("a ")?.split_once(PERMALINK)?;
    rest.split(['"', '\'', '?']).next()
}

/// Clients differ in which of an id's characters they percent-encode.
fn decode(id: &str) -> String {
    ["@", ":", "/", "+", "="].iter().fold(id.into(), |id: String, character| {
        id.replace(&format!("%{:02X}", character.as_bytes()[0]), character)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    const ME: &str = "@bot:a.org";
    const PILL: &str = "<a href=\"https://matrix.to/#/%40bot%3Aa.org\">B &amp; Co</a>";

    #[test]
    fn a_mention_is_found_as_each_client_writes_it_and_not_in_a_quote_or_a_forward() {
        let (listed, nobody) = (&json!({"user_ids": [ME]}), &json!({}));
        let quote = &*format!("<blockquote>{PILL}: hi</blockquote>odd");
        for (text, markup, mentions, is_reply, expected) in [
            ("B & Co: !stop", PILL, listed, false, Some("!stop")),
            ("ask B & Co now", PILL, &Value::Null, true, Some("ask now")),
            ("[@bot:a.org](https://matrix.to/#/@bot:a.org) hi", PILL, listed, false, Some("hi")),
            ("@bot:a.org, hi", "", nobody, false, Some("hi")),
            ("Bot: hi", "", listed, false, Some("hi")),
            ("a Bot story", "", listed, false, Some("a Bot story")),
            ("B & Co", PILL, listed, false, Some("")),
            ("B & Co, why?", PILL, &json!({"user_ids": ["@sam:a.org"]}), true, Some("why?")),
            ("B & Co: forwarded", PILL, nobody, false, None),
            ("> B & Co: hi\n\nodd", quote, listed, false, None),
            ("> @bot:a.org hi\n\nodd", "", nobody, false, None),
            ("so true", "", listed, true, None),
            ("@bot:a.org.uk hi", "", nobody, false, None),
            ("Bot: hi", "", nobody, false, None),
        ] {
            let content = json!({"formatted_body": markup, "m.mentions": mentions});
            assert_eq!(without(text, &content, ME, "Bot", is_reply).as_deref(), expected, "{text}");
        }
    }

    #[test]
    fn a_link_to_an_encoded_id_is_removed_whole() {
        let (me, link) = ("@a/b+c=:a.org", "https://matrix.to/#/@a%2Fb%2Bc%3D:a.org");
        let content = json!({"formatted_body": format!("<a href=\"{link}\">{me}</a> !stop")});
        let rest = without(&format!("[{me}]({link}) !stop"), &content, me, "Bot", false);
        assert_eq!(rest.as_deref(), Some("!stop"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn removing_a_mention_keeps_every_other_word(
            text in r"([α-ω]{1,4}|😀|[ \n>:,`]|@bot:a\.org|Bot){0,12}",
            markup in r#"(<a href="https://matrix\.to/#/@bot:a\.org">|</a>|</?blockquote>|[<>"]|Bot|😀){0,8}"#,
        ) {
            let content = json!({"formatted_body": markup, "m.mentions": {"user_ids": [ME]}});
            let words = |text: &str| text.chars().filter(|c| ('α'..='ω').contains(c)).collect::<String>();
            let rest = without(&text, &content, ME, "Bot", false).unwrap_or(text.clone());
            prop_assert_eq!(words(&rest), words(&text));
        }
    }
}
