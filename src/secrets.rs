//! Every key and token that this process has seen, so that no text leaves with one in it.

use std::sync::{PoisonError, RwLock};

static KNOWN: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// Anything shorter is a placeholder such as "none", and masking it would garble ordinary words.
const SHORTEST: usize = 8;

pub fn remember(secret: &str) {
    let secret = secret.trim();
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    if secret.len() >= SHORTEST && !known.iter().any(|other| other == secret) {
        known.push(secret.to_owned());
        // Longest first, in case one holds another.
        known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    }
}

pub fn mask(text: &str) -> String {
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    let present = known.iter().filter(|secret| text.contains(secret.as_str()));
    present.fold(text.to_owned(), |text, secret| text.replace(secret, "[secret]"))
}

/// Whether an environment variable's name suggests a credential.
pub fn is_secret_name(name: &str) -> bool {
    const ENDINGS: [&str; 8] =
        ["KEY", "KEYS", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "CREDENTIALS", "APIKEY"];
    name.to_ascii_uppercase().split('_').any(|word| ENDINGS.contains(&word) || word.ends_with("PASSWORD"))
}
