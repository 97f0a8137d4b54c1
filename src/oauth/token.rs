//! Calling a token endpoint, to trade a code or a refresh token.

use std::time::Duration;

use reqwest::header::ACCEPT;
use reqwest::{RequestBuilder, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Secret;
use crate::domain::Time;
use crate::{secrets, words};

const REQUEST_TIME: Duration = Duration::from_secs(30);
const LARGEST_ANSWER: usize = 1 << 20;
/// How long before its expiry a token is refreshed.
const MARGIN: Duration = Duration::from_mins(2);

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Tokens {
    pub access_token: Secret,
    pub refresh_token: Option<Secret>,
    /// What was granted. A server may leave it out if that is what was asked for.
    pub scope: Option<String>,
    pub issued_at: Time,
    pub expires_at: Option<Time>,
}

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("{0}")]
    Unreachable(String),
    #[error("the server answered {status}{detail}")]
    Refused { status: StatusCode, code: Option<String>, detail: String },
    #[error("the server's answer {0}")]
    Malformed(&'static str),
}

impl Tokens {
    /// Whether to refresh now. A short-lived token is used for half of its life.
    pub fn is_due(&self, now: Time) -> bool {
        self.expires_at.is_some_and(|end| end.since(now) <= MARGIN.min(end.since(self.issued_at) / 2))
    }

    /// The answer to a refresh leaves out what has not changed.
    pub fn after(self, old: &Tokens) -> Tokens {
        Tokens {
            refresh_token: self.refresh_token.or_else(|| old.refresh_token.clone()),
            scope: self.scope.or_else(|| old.scope.clone()),
            ..self
        }
    }

    fn read(body: &Value, now: Time) -> Option<Tokens> {
        let text = |name: &str| body[name].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let seconds = body["expires_in"].as_f64().or_else(|| text("expires_in")?.parse().ok());
        let lifetime = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Some(Tokens {
            access_token: text("access_token")?.into(),
            refresh_token: text("refresh_token").map(Secret::from),
            scope: text("scope"),
            issued_at: now,
            expires_at: lifetime.map(|lifetime| now + lifetime),
        })
    }
}

impl TokenError {
    /// Whether only a new sign-in can help. Any other failure may pass, so the tokens are worth keeping.
    pub fn needs_sign_in(&self) -> bool {
        let TokenError::Refused { status, code: Some(code), .. } = self else { return false };
        let is_final = ["invalid_grant", "invalid_client", "unauthorized_client", "token_expired"]
            .contains(&code.as_str());
        // OpenAI has codes of its own, such as `refresh_token_reused`.
        !status.is_server_error() && (is_final || code.contains("refresh_token"))
    }

    fn refused(status: StatusCode, body: &Value) -> TokenError {
        let first = |places: &[&str]| places.iter().find_map(|place| body.pointer(place)?.as_str());
        let code = first(&["/error", "/error/code"]);
        let description = first(&["/error_description", "/error/message", "/message"]);
        let said: Vec<_> = code.into_iter().chain(description).collect();
        let said = words::one_line(secrets::mask(&said.join(": ")).trim_end_matches('.'), 300);
        let detail = if said.is_empty() { said } else { format!(" ({said})") };
        TokenError::Refused { status, code: code.map(secrets::mask), detail }
    }

    fn unreachable(error: reqwest::Error) -> TokenError {
        let host = error.url().and_then(|url| url.host_str()).unwrap_or("the server").to_owned();
        TokenError::Unreachable(if error.is_timeout() {
            format!("{host} did not answer in time")
        } else {
            format!("{host} could not be reached ({})", anyhow::Error::new(error.without_url()).root_cause())
        })
    }
}

/// Sends `form` with `request`, which is a POST to the token endpoint with any client authentication.
/// An error may quote the form, so each secret in it must be masked already, as a [`Secret`] is.
pub async fn request_tokens(request: RequestBuilder, form: &[(&str, &str)]) -> Result<Tokens, TokenError> {
    let now = Time::now();
    Tokens::read(&post(request.form(form)).await?, now).ok_or(TokenError::Malformed("has no access token"))
}

/// The JSON that an authorization server answers with, within a time limit.
pub async fn post(request: RequestBuilder) -> Result<Value, TokenError> {
    let request = request.header(ACCEPT, "application/json").timeout(REQUEST_TIME);
    let mut response = request.send().await.map_err(TokenError::unreachable)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(TokenError::unreachable)? {
        bytes.extend(chunk);
        if bytes.len() > LARGEST_ANSWER {
            return Err(TokenError::Malformed("is over 1 MiB long"));
        }
    }
    let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    // Some servers refuse with status 200.
    if !response.status().is_success() || !body["error"].is_null() {
        return Err(TokenError::refused(response.status(), &body));
    }
    if body.is_object() { Ok(body) } else { Err(TokenError::Malformed("is not a JSON object")) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_token_is_due_shortly_before_it_expires() {
        let lasting =
            |life| Tokens::read(&json!({"access_token": "a", "expires_in": life}), Time(0)).unwrap();
        assert!(!lasting(json!(3600)).is_due(Time(3_479_000)));
        assert!(lasting(json!("3600")).is_due(Time(3_480_000)));
        assert!(!lasting(json!(60)).is_due(Time(29_000)));
        assert!(lasting(json!(60)).is_due(Time(30_000)));
        assert!(!lasting(json!(null)).is_due(Time(i64::MAX)));
    }

    #[test]
    fn a_refresh_token_that_is_not_replaced_is_kept() {
        let old = Tokens::read(&json!({"access_token": "a", "refresh_token": "r"}), Time(0)).unwrap();
        let new = Tokens::read(&json!({"access_token": "b"}), Time(0)).unwrap().after(&old);
        assert_eq!((new.access_token.expose(), new.refresh_token.unwrap().expose()), ("b", "r"));
    }

    #[test]
    fn only_a_refusal_of_the_grant_ends_a_sign_in() {
        let ends =
            |status, body| TokenError::refused(StatusCode::from_u16(status).unwrap(), &body).needs_sign_in();
        assert!(ends(400, json!({"error": "invalid_grant"})));
        assert!(ends(401, json!({"error": {"code": "refresh_token_reused"}})));
        assert!(!ends(400, json!({"error": "temporarily_unavailable"})));
        assert!(!ends(403, Value::Null));
        assert!(!ends(503, json!({"error": "invalid_grant"})));
    }
}
