//! The two signature schemes. Both are HMAC-SHA256 over the raw body, compared in constant time.

use std::time::Duration;

use axum::http::HeaderMap;
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use ring::hmac;
use secrecy::{ExposeSecret, SecretString};

use crate::config::{STANDARD_SECRET_PREFIX, WebhookKind};
use crate::domain::Time;

const TOLERANCE: Duration = Duration::from_mins(5);
/// A sender adds one for each key that it is retiring. Each costs a pass over the body.
const MAX_SIGNATURES: usize = 8;

pub struct Key {
    kind: WebhookKind,
    key: hmac::Key,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unverified {
    #[error(
        "The header {0} is missing. Check that the sender has a secret, and the webhook the right `kind`."
    )]
    Missing(&'static str),
    #[error("The signature is wrong. Check that both sides have the same secret.")]
    Wrong,
    #[error("The timestamp is not within 5 minutes of now. Check both clocks.")]
    Stale,
}

impl Key {
    /// The error is a cause and a fix, which never quote the secret.
    pub fn new(kind: WebhookKind, secret: &SecretString) -> Result<Key, &'static str> {
        let secret = secret.expose_secret().trim();
        let bytes = match kind {
            WebhookKind::Github => secret.as_bytes().to_vec(),
            WebhookKind::Standard => from_base64(
                secret.strip_prefix(STANDARD_SECRET_PREFIX).unwrap_or(secret),
            )
            .ok_or(
                "Its secret is not base64. Copy the whole of the sender's, which starts with whsec_, or make \
                     one with `echo whsec_$(openssl rand -base64 32)`.",
            )?,
        };
        if bytes.is_empty() {
            return Err("Its secret is empty, so anyone could sign. Give it the sender's secret.");
        }
        Ok(Key { kind, key: hmac::Key::new(hmac::HMAC_SHA256, &bytes) })
    }

    /// Gives the id that the sender keeps when it sends the delivery again, if there is one.
    pub fn verify<'a>(
        &self,
        headers: &'a HeaderMap,
        body: &[u8],
        now: Time,
    ) -> Result<Option<&'a str>, Unverified> {
        match self.kind {
            WebhookKind::Github => {
                self.verify_github(headers, body).map(|()| header(headers, "x-github-delivery"))
            }
            WebhookKind::Standard => self.verify_standard(headers, body, now).map(Some),
        }
    }

    fn verify_github(&self, headers: &HeaderMap, body: &[u8]) -> Result<(), Unverified> {
        let signature = required(headers, "x-hub-signature-256")?.strip_prefix("sha256=").and_then(from_hex);
        hmac::verify(&self.key, body, &signature.ok_or(Unverified::Wrong)?).map_err(|_| Unverified::Wrong)
    }

    fn verify_standard<'a>(
        &self,
        headers: &'a HeaderMap,
        body: &[u8],
        now: Time,
    ) -> Result<&'a str, Unverified> {
        let (id, timestamp) = (required(headers, "webhook-id")?, required(headers, "webhook-timestamp")?);
        let signatures = required(headers, "webhook-signature")?.split_whitespace();
        let signed = [id.as_bytes(), b".", timestamp.as_bytes(), b".", body].concat();
        let is_signed = signatures
            .filter_map(|signature| from_base64(signature.strip_prefix("v1,")?))
            .take(MAX_SIGNATURES)
            .any(|signature| hmac::verify(&self.key, &signed, &signature).is_ok());
        if !is_signed {
            return Err(Unverified::Wrong);
        }
        let is_fresh = |seconds: i64| seconds.abs_diff(now.0 / 1000) <= TOLERANCE.as_secs();
        if timestamp.parse().is_ok_and(is_fresh) { Ok(id) } else { Err(Unverified::Stale) }
    }
}

/// Blank counts as missing.
pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().filter(|value| !value.is_empty())
}

fn required<'a>(headers: &'a HeaderMap, name: &'static str) -> Result<&'a str, Unverified> {
    header(headers, name).ok_or(Unverified::Missing(name))
}

fn from_base64(text: &str) -> Option<Vec<u8>> {
    STANDARD_NO_PAD.decode(text.trim_end_matches('=')).ok()
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(*pair.first()?)? * 16 + digit(*pair.get(1)?)?) as u8);
    text.as_bytes().chunks(2).map(byte).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const BODY: &[u8] = br#"{"a":1}"#;
    const SIGNED_AT: i64 = 1_700_000_000;
    const STANDARD: &str = "v1,DY/FOsqsGbPA46PeXHtGONqhNZiwf2jKlnTP9iUpmaU=";
    const GITHUB: &str = "sha256=c5f553eaff80901f4e65b26266a97a6f4d95a56f804d00ebe119cb0755e8581a";

    fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    fn standard(id: &str, signature: &str, body: &[u8], seconds_later: i64) -> Result<(), Unverified> {
        let key = Key::new(WebhookKind::Standard, &"whsec_aGVyb24taGVyb24taGVyb24taGVyb24h".into()).unwrap();
        let sent =
            [("webhook-id", id), ("webhook-timestamp", "1700000000"), ("webhook-signature", signature)];
        key.verify(&headers(&sent), body, Time((SIGNED_AT + seconds_later) * 1000)).map(drop)
    }

    fn github(signature: &str, body: &[u8]) -> Result<(), Unverified> {
        let key = Key::new(WebhookKind::Github, &"heron".into()).unwrap();
        key.verify(&headers(&[("x-hub-signature-256", signature)]), body, Time(0)).map(drop)
    }

    #[test]
    fn a_standard_signature_covers_the_id_and_the_body_for_five_minutes_each_way() {
        for (later, expected) in
            [(-301, Err(Unverified::Stale)), (-300, Ok(())), (300, Ok(())), (301, Err(Unverified::Stale))]
        {
            assert_eq!(standard("m1", STANDARD, BODY, later), expected, "{later}");
        }
        assert_eq!(standard("m2", STANDARD, BODY, 0), Err(Unverified::Wrong));
        assert_eq!(standard("m1", STANDARD, br#"{"a": 1}"#, 0), Err(Unverified::Wrong));
    }

    #[test]
    fn any_one_of_several_standard_signatures_is_enough() {
        assert_eq!(standard("m1", &format!("v1a,AAAA v1,AAAA v1,!! {STANDARD}"), BODY, 0), Ok(()));
        for signature in ["v1,", "v1", &STANDARD.replace("v1", "v2"), &STANDARD[..23]] {
            assert_eq!(standard("m1", signature, BODY, 0), Err(Unverified::Wrong), "{signature}");
        }
    }

    #[test]
    fn a_github_signature_must_be_whole() {
        assert_eq!(github(GITHUB, BODY), Ok(()));
        assert_eq!(github(GITHUB, br#"{"a":2}"#), Err(Unverified::Wrong));
        for signature in ["sha256=", &GITHUB[..39], &GITHUB[..70], &GITHUB[7..], &format!("{GITHUB}0")] {
            assert_eq!(github(signature, BODY), Err(Unverified::Wrong), "{signature}");
        }
    }

    #[test]
    fn a_standard_secret_may_lack_its_prefix_and_its_padding() {
        let is_taken = |secret: &str| Key::new(WebhookKind::Standard, &secret.into()).is_ok();
        assert!(["whsec_aGVyb24=", "whsec_aGVyb24", "aGVyb24="].into_iter().all(is_taken));
        assert!(!["whsec_", "", "whsec_not base64"].into_iter().any(is_taken));
    }
}
