//! The cookie that is one half of a browser's sign-in.

use anyhow::Result;
use axum::http::HeaderMap;
use axum::http::header::{COOKIE, ORIGIN};

use crate::store::Store;

/// The longest that browsers allow. The store decides when a sign-in lapses.
const KEPT_FOR_SECONDS: u32 = 400 * 24 * 60 * 60;
/// A browser has one for each path, and another server on this host can add more.
const MAX_READ: usize = 16;

pub struct Cookie {
    name: String,
}

impl Cookie {
    /// All ports of a host share their cookies, so each Baton needs a name of its own.
    pub async fn of(store: &Store) -> Result<Cookie> {
        Ok(Cookie { name: format!("baton-{:.8}", store.identity().await?) })
    }

    pub fn values_in(&self, request: &HeaderMap) -> Vec<String> {
        // Another server's cookie need not be ASCII.
        let lines =
            request.get_all(COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        let pairs = lines.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='));
        pairs
            .filter(|(name, _)| *name == self.name)
            .map(|(_, value)| value.to_owned())
            .take(MAX_READ)
            .collect()
    }

    /// The `Set-Cookie` that answers `request`.
    pub fn set(&self, value: &str, request: &HeaderMap) -> String {
        self.line(value, KEPT_FOR_SECONDS, request)
    }

    pub fn clear(&self, request: &HeaderMap) -> String {
        self.line("", 0, request)
    }

    /// With no `Path`, it goes to `…/v1` alone, under whatever prefix a proxy adds.
    fn line(&self, value: &str, seconds: u32, request: &HeaderMap) -> String {
        let is_https = request.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https://"));
        let secure = if is_https { "; Secure" } else { "" };
        format!("{}={value}; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}", self.name)
    }
}
