//! Slack's encoding of text: three entities, and mentions and links in angle brackets.

use std::collections::HashMap;

use baton_api::entities::unescape;

/// People's names, by account.
pub type Names = HashMap<String, String>;

enum Piece<'a> {
    Text(&'a str),
    /// `<target>` or `<target|label>`. It is given whole, too.
    Tag {
        target: &'a str,
        label: Option<&'a str>,
        whole: &'a str,
    },
}

fn pieces(mut rest: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let tag = rest.find('<').and_then(|start| Some((start, start + rest[start..].find('>')?)));
        let (piece, after) = rest.split_at(match tag {
            Some((0, end)) => end + 1,
            Some((start, _)) => start,
            None => rest.len(),
        });
        rest = after;
        let Some((0, end)) = tag else { return (!piece.is_empty()).then_some(Piece::Text(piece)) };
        let inside = &piece[1..end];
        let (target, label) = inside.split_once('|').unwrap_or((inside, ""));
        Some(Piece::Tag { target, label: Some(label).filter(|label| !label.is_empty()), whole: piece })
    })
}

/// The accounts that a text mentions.
pub fn mentions(text: &str) -> impl Iterator<Item = &str> {
    pieces(text).filter_map(|piece| match piece {
        Piece::Tag { target, .. } => target.strip_prefix('@'),
        Piece::Text(_) => None,
    })
}

/// The text without its mentions of `user`, if it has any outside a quote.
pub fn without_mention(text: &str, user: &str) -> Option<String> {
    let (mut kept, mut is_found) = (String::new(), false);
    for line in text.split_inclusive('\n') {
        let is_quote = line.starts_with("&gt;");
        for piece in pieces(line) {
            match piece {
                Piece::Tag { target, .. } if !is_quote && target.strip_prefix('@') == Some(user) => {
                    is_found = true
                }
                Piece::Tag { whole: text, .. } | Piece::Text(text) => kept += text,
            }
        }
    }
    is_found.then_some(kept)
}

pub fn readable(text: &str, names: &Names) -> String {
    let read = |piece| match piece {
        Piece::Text(text) => unescape(text),
        Piece::Tag { target, label, .. } => tag(&unescape(target), label.map(unescape), names),
    };
    pieces(text).map(read).collect()
}

fn tag(target: &str, label: Option<String>, names: &Names) -> String {
    match (target.split_at_checked(1), label) {
        (Some(("@", user)), label) => {
            format!("@{}", names.get(user).cloned().or(label).unwrap_or(user.into()))
        }
        (Some(("#", channel)), label) => format!("#{}", label.unwrap_or(channel.into())),
        (Some(("!", name @ ("here" | "channel" | "everyone"))), _) => format!("@{name}"),
        (Some(("!", name)), label) => label.unwrap_or(format!("@{name}")),
        (_, None) => target.into(),
        (_, Some(label)) => match target.strip_suffix(&label) {
            // Slack made a link of what was typed.
            Some("" | "http://" | "mailto:") => label,
            _ if target.starts_with("tel:") => label,
            // A client shows a pasted address without its scheme.
            Some("https://") => target.into(),
            _ => format!("{label} ({target})"),
        },
    }
}

#[cfg(test)]
mod tests {
    use baton_api::entities::escape;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn mentions_and_links_are_readable_and_typed_addresses_come_back_as_typed() {
        let names = Names::from([("U1".into(), "Kim".into())]);
        for (text, expected) in [
            ("<@U1>, <@U2|sam> and <@U3>", "@Kim, @sam and @U3"),
            ("<#C1|general> <#C2|> <!here|here> <!subteam^S1|@ops>", "#general #C2 @here @ops"),
            ("<https://a.test/?x=1&amp;y=2>", "https://a.test/?x=1&y=2"),
            ("!cd <http://box.example|box.example>:/srv", "!cd box.example:/srv"),
            ("<mailto:kim@a.test|kim@a.test> <tel:5550100|555-0100>", "kim@a.test 555-0100"),
            (
                "<https://a.test/x|a.test/x> <https://a.test|the docs>",
                "https://a.test/x the docs (https://a.test)",
            ),
            ("&lt;@U1&gt; &amp;lt; a < b", "<@U1> &lt; a < b"),
        ] {
            assert_eq!(readable(text, &names), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn what_was_typed_is_read_back_and_mentions_nobody(typed in "([<>|@#!&é😀 \n]|U1|amp;|lt;){0,40}") {
            prop_assert_eq!(readable(&escape(&typed), &Names::new()), &*typed);
            prop_assert_eq!(without_mention(&escape(&typed), "U1"), None);
        }

        #[test]
        fn stray_brackets_lose_no_text(text in "[<>@#!é😀 \n]{0,40}") {
            prop_assert_eq!(without_mention(&format!("<@U1>{text}"), "U1"), Some(text.clone()));
            prop_assert_eq!(readable(&text, &Names::new()).matches('é').count(), text.matches('é').count());
        }
    }
}
