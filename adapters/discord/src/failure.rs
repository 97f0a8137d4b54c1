//! What each kind of failed call means, and when to try again.

use std::time::Duration;

use baton_api::http::{self, backoff};
use baton_api::{Refusal, SendError};
use serde_json::Value;

const LONGEST_FLOOD_WAIT: f64 = 24.0 * 3600.0;
/// How often a transient refusal is met before it is believed.
pub(crate) const REFUSALS_TO_CONFIRM: u32 = 3;

pub(crate) const BAD_TOKEN: &str = "Discord refused the bot token. Open https://discord.com/developers/applications, \
    choose the application, then Bot, then Reset Token, and put the new token in DISCORD_BOT_TOKEN or under \
    [discord] in bot.toml (`baton setup` does this for you).";

/// Discord's own error codes.
pub(crate) mod code {
    pub const UNKNOWN_CHANNEL: u64 = 10003;
    pub const UNKNOWN_MESSAGE: u64 = 10008;
    pub const UNKNOWN_USER: u64 = 10013;
    pub const ALREADY_ACKNOWLEDGED: u64 = 40060;
    pub const NOT_THE_AUTHOR: u64 = 50005;
    pub const CANNOT_MESSAGE_USER: u64 = 50007;
    pub const INVALID_WEBHOOK_TOKEN: u64 = 50027;
    pub const REPLY_NEEDS_HISTORY: u64 = 160002;
    pub const THREAD_EXISTS: u64 = 160004;
    pub const THREAD_LOCKED: u64 = 160005;
    /// Direct chats are opened too fast, sending is disabled for a while, or Discord's edge blocked the call.
    pub const TRANSIENT: [u64; 3] = [40003, 40004, 40333];
}

#[derive(Debug)]
pub(crate) struct Failure {
    /// Zero if Discord gave none.
    pub code: u64,
    pub bad_token: bool,
    pub error: SendError,
}

impl Failure {
    /// For a call with a permission of its own, whose refusal does not close the chat to messages.
    pub fn needing(self, permission: &str) -> SendError {
        match self.error {
            SendError::Blocked(why) => SendError::Rejected(format!("{why}. The bot needs {permission}")),
            error => error,
        }
    }

    pub fn refusal(&self) -> Refusal {
        if self.bad_token {
            return Refusal(BAD_TOKEN.into());
        }
        Refusal(format!("{}. Check the network and discord.api_url, then try again.", self.error))
    }
}

impl From<SendError> for Failure {
    fn from(error: SendError) -> Failure {
        Failure { code: 0, bad_token: false, error }
    }
}

impl From<Failure> for SendError {
    fn from(failure: Failure) -> SendError {
        failure.error
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Failure {
        http::unanswered("Discord", error).into()
    }
}

/// A wait that Discord gave in seconds.
pub(crate) fn wait_of(seconds: f64) -> Option<Duration> {
    seconds.is_finite().then(|| Duration::from_secs_f64(seconds.clamp(0.05, LONGEST_FLOOD_WAIT)))
}

pub(crate) fn classify(status: u16, retry_after: Option<f64>, body: &Value) -> Failure {
    let code = body["code"].as_u64().unwrap_or(0);
    let said = match body["message"].as_str() {
        Some(message) => format!("Discord answered {status}: {message}"),
        None => format!("Discord answered {status}"),
    };
    let bad_token = status == 401 && code != code::INVALID_WEBHOOK_TOKEN;
    let error = match (status, code) {
        (429, _) => {
            let wait = body["retry_after"].as_f64().or(retry_after).and_then(wait_of);
            SendError::Flood(wait.unwrap_or(Duration::from_secs(5)))
        }
        (500.., _) => SendError::Unknown(said),
        // The message keeps until the owner fixes the token.
        _ if bad_token => SendError::Unsent(said),
        _ if code::TRANSIENT.contains(&code) => SendError::Unsent(said),
        (_, code::NOT_THE_AUTHOR) => SendError::Rejected(said),
        (_, code::UNKNOWN_CHANNEL | code::UNKNOWN_USER | code::CANNOT_MESSAGE_USER | code::THREAD_LOCKED)
        | (403, 1..) => SendError::Blocked(said),
        // With no code, these come from something in between, and say nothing about the message.
        (..400 | 403 | 404 | 405 | 407 | 408, 0) => SendError::Unsent(said),
        _ => SendError::Rejected(said),
    };
    Failure { code, bad_token, error }
}

/// Repeats a call until it succeeds or fails for good.
pub(crate) async fn patiently<T, F>(what: &str, call: impl Fn() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    retry(what, call, |_, _| true).await
}

/// Repeats a call that meets a stray refusal, for a caller that would act on the first.
pub(crate) async fn confirming_refusal<T, F>(what: &str, call: impl Fn() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    let is_refusal = |failure: &Failure| failure.bad_token || code::TRANSIENT.contains(&failure.code);
    retry(what, call, |failure, failures| is_refusal(failure) && failures < REFUSALS_TO_CONFIRM).await
}

/// Repeats a call after each transient failure that `continues` accepts. It is given the count so far.
pub(crate) async fn retry<T, F>(
    what: &str,
    call: impl Fn() -> F,
    continues: impl Fn(&Failure, u32) -> bool,
) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    let mut failures = 0;
    loop {
        let failure = match call().await {
            Ok(value) => return Ok(value),
            Err(failure) => failure,
        };
        if !failure.error.is_transient() || !continues(&failure, failures + 1) {
            return Err(failure);
        }
        let pause = match failure.error {
            SendError::Flood(wait) => wait,
            error => {
                tracing::warn!("could not {what}, trying again: {error}");
                backoff(failures)
            }
        };
        failures += 1;
        tokio::time::sleep(pause).await;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn verdict(status: u16, code: u64) -> SendError {
        classify(status, None, &json!({ "code": code, "message": "why" })).error
    }

    #[test]
    fn a_flood_wait_comes_from_the_body_or_else_the_header() {
        let flood = |millis| SendError::Flood(Duration::from_millis(millis));
        assert_eq!(classify(429, Some(2.0), &json!({ "retry_after": 1.25 })).error, flood(1250));
        assert_eq!(classify(429, Some(600.0), &Value::Null).error, flood(600_000));
        assert_eq!(classify(429, Some(f64::NAN), &Value::Null).error, flood(5000));
        assert_eq!(classify(429, Some(-1.0), &Value::Null).error, flood(50));
    }

    #[test]
    fn refusals_are_told_apart_by_what_should_happen_next() {
        for (status, code) in [(403, 50001), (403, 50013), (403, 50007), (400, 160005), (404, 10003)] {
            assert!(matches!(verdict(status, code), SendError::Blocked(_)), "{code}");
        }
        for (status, code) in [(400, 50035), (404, 10008), (403, 50005), (413, 40005), (401, 50027)] {
            assert!(matches!(verdict(status, code), SendError::Rejected(_)), "{code}");
        }
        assert!(matches!(verdict(502, 0), SendError::Unknown(_)));
        assert!(matches!(classify(403, None, &Value::Null).error, SendError::Unsent(_)));
    }

    #[test]
    fn a_transient_refusal_keeps_the_message() {
        for (status, code) in [(401, 0), (403, 40333), (403, 40003), (400, 40003), (403, 40004)] {
            assert!(matches!(verdict(status, code), SendError::Unsent(_)), "{code}");
        }
    }
}
