//! The keys and tokens that this process has seen, so that no text leaves with one in it.

mod shape;
mod variables;

use std::sync::{Arc, PoisonError, RwLock};
use std::time::Instant;

pub use shape::{is_path, is_random};
pub use variables::{credential_variables, is_secret_name};

const MASK: &str = "[secret]";

/// Anything shorter is a placeholder such as "none", and masking it would garble ordinary words.
const SHORTEST: usize = 8;

/// What the guides of local servers say to give as a key.
const PLACEHOLDERS: [&str; 7] =
    ["lm-studio", "lmstudio", "not-needed", "not-required", "no-key-required", "placeholder", "anything"];

/// How many tokens stay masked after their last [`Hold`] is dropped.
const MAX_OLD_TOKENS: usize = 200;

static KNOWN: RwLock<Vec<Secret>> = RwLock::new(Vec::new());

struct Secret {
    text: String,
    /// It could be part of a longer word by chance, and is left alone there.
    whole_word: bool,
    /// `None` for one that is never forgotten.
    hold: Option<Hold>,
    seen: Instant,
}

/// While a clone of it lives, its token stays masked.
#[derive(Clone, Debug, Default)]
pub struct Hold(Arc<()>);

/// For a value that Baton itself uses as a key, whatever it looks like.
pub fn remember(secret: &str) {
    add_key(secret, None);
}

/// For a token that refreshing replaces, of which a long-lived process sees any number.
pub fn hold(token: &str) -> Hold {
    add_key(token, Some(Hold::default())).unwrap_or_default()
}

fn add_key(key: &str, hold: Option<Hold>) -> Option<Hold> {
    let key = key.trim();
    if PLACEHOLDERS.contains(&key) { None } else { add(key, shape::is_word(key), hold) }
}

/// For other programs' settings, of which only what looks secret is masked.
pub fn remember_variables<'a>(variables: impl IntoIterator<Item = (&'a str, &'a str)>) {
    variables::secrets_among(&variables.into_iter().collect::<Vec<_>>())
        .into_iter()
        .for_each(remember_unless_ordinary);
}

/// For a value that may be a secret.
pub fn remember_unless_ordinary(value: &str) {
    if !shape::is_ordinary(value) {
        add(value, value.len() < shape::UNMISTAKABLE, None);
    }
}

/// Gives the hold that the secret has by now, which is the earlier one if it was known.
fn add(text: &str, whole_word: bool, hold: Option<Hold>) -> Option<Hold> {
    if text.len() < SHORTEST {
        return None;
    }
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    if let Some(secret) = known.iter_mut().find(|secret| secret.text == text) {
        secret.whole_word &= whole_word;
        secret.hold = hold.and(secret.hold.take());
        secret.seen = Instant::now();
        return secret.hold.clone();
    }
    forget_old_tokens(&mut known);
    // Longest first, in case one holds another.
    let place = known.partition_point(|secret| secret.text.len() >= text.len());
    known.insert(place, Secret { text: text.into(), whole_word, hold: hold.clone(), seen: Instant::now() });
    hold
}

fn forget_old_tokens(known: &mut Vec<Secret>) {
    let is_old = |secret: &Secret| secret.hold.as_ref().is_some_and(|hold| Arc::strong_count(&hold.0) == 1);
    let mut times: Vec<_> = known.iter().filter(|secret| is_old(secret)).map(|secret| secret.seen).collect();
    times.sort();
    if let Some(&oldest_kept) = times.iter().nth_back(MAX_OLD_TOKENS - 1) {
        known.retain(|secret| !is_old(secret) || secret.seen >= oldest_kept);
    }
}

pub fn mask(text: &str) -> String {
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    let present = known.iter().filter(|secret| text.contains(&secret.text));
    present.fold(text.to_owned(), |text, secret| match secret.whole_word {
        true => mask_whole_word(&text, &secret.text),
        false => text.replace(&secret.text, MASK),
    })
}

/// Those of this process's secrets that `text` holds, for another process that gets the text whole.
pub fn known_in(text: &str) -> Vec<String> {
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    known.iter().map(|secret| &secret.text).filter(|secret| text.contains(*secret)).cloned().collect()
}

fn mask_whole_word(text: &str, word: &str) -> String {
    let mut masked = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(word) {
        let before = &text[..start];
        let after = &text[start + word.len()..];
        if !ends_in_a_word(before) && !after.starts_with(|c: char| c.is_ascii_alphanumeric()) {
            masked.extend([&text[copied..start], MASK]);
            copied = start + word.len();
        }
    }
    masked + &text[copied..]
}

/// An escape such as `\n` or `%3D`, a colour code and an option such as `-p` are no part of what follows.
fn ends_in_a_word(text: &str) -> bool {
    match text.as_bytes() {
        [.., b'\\', _] | [.., b'%', _, _] | [.., b' ', b'-', _] | [.., b'0'..=b'9' | b'[', b'm'] => false,
        bytes => bytes.last().is_some_and(u8::is_ascii_alphanumeric),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tokens_that_were_replaced_long_ago_are_forgotten() {
        drop(hold("token-replaced-1"));
        drop(hold("token-and-key-1"));
        remember("token-and-key-1");
        drop(hold("token-and-key-1"));
        drop(hold("token-in-use-1"));
        let _in_use = hold("token-in-use-1");
        (0..1000).for_each(|number| drop(hold(&format!("token-{number:04}"))));
        assert_eq!(
            mask("token-replaced-1 token-and-key-1 token-in-use-1 token-0100 token-0900"),
            "token-replaced-1 [secret] [secret] token-0100 [secret]"
        );
    }

    #[test]
    fn a_short_secret_is_masked_only_as_a_whole_word() {
        let text = r"release1 release10 prerelease1 x=release1, a\nrelease1 mysql -prelease1 release1";
        let masked = r"[secret] release10 prerelease1 x=[secret], a\n[secret] mysql -p[secret] [secret]";
        assert_eq!(mask_whole_word(text, "release1"), masked);
    }
}
