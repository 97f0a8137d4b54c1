//! Calls to Discord's HTTP API, and what each kind of failure means.

use std::error::Error;
use std::num::NonZeroU64;
use std::time::Duration;

use baton_api::{Id, Refusal, SendError};
use reqwest::header::RETRY_AFTER;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serenity::http::{LightMethod, Multipart, Request, Route};
use serenity::model::prelude::{ChannelId, ChannelType, MessageId};

const CALL_TIMEOUT: Duration = Duration::from_secs(20);
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(180);
const LONGEST_FLOOD_WAIT: f64 = 24.0 * 3600.0;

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
    pub const THREAD_LOCKED: u64 = 160005;
}

#[derive(Debug)]
pub(crate) struct Failure {
    /// Zero if Discord gave none.
    pub code: u64,
    pub bad_token: bool,
    pub error: SendError,
}

impl Failure {
    /// How long to wait before another try, if one could help.
    pub fn pause(&self, failures: u32) -> Option<Duration> {
        match self.error {
            _ if self.bad_token => None,
            SendError::Flood(wait) => Some(wait),
            SendError::Unsent(_) | SendError::Unknown(_) => Some(backoff(failures)),
            _ => None,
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
        let never_left = error.is_connect() || error.is_builder();
        let cause = root_cause(error);
        Failure::from(match never_left {
            true => SendError::Unsent(format!("Discord could not be reached ({cause})")),
            false => SendError::Unknown(format!("Discord's answer did not arrive ({cause})")),
        })
    }
}

/// Without the URL, which may hold an interaction's token.
fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
    causes.last().unwrap_or(&error).to_string()
}

fn classify(status: u16, retry_after: Option<f64>, body: &[u8]) -> Failure {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let code = body["code"].as_u64().unwrap_or(0);
    let said = match body["message"].as_str() {
        Some(message) => format!("Discord answered {status}: {message}"),
        None => format!("Discord answered {status}"),
    };
    let bad_token = status == 401 && code != code::INVALID_WEBHOOK_TOKEN;
    let error = match (status, code) {
        (429, _) => {
            let seconds = body["retry_after"].as_f64().or(retry_after).filter(|seconds| seconds.is_finite());
            SendError::Flood(Duration::from_secs_f64(seconds.unwrap_or(5.0).clamp(0.05, LONGEST_FLOOD_WAIT)))
        }
        (500.., _) => SendError::Unknown(said),
        // The message keeps until the owner fixes the token.
        _ if bad_token => SendError::Unsent(BAD_TOKEN.into()),
        (_, code::NOT_THE_AUTHOR) => SendError::Rejected(said),
        (_, code::UNKNOWN_CHANNEL | code::UNKNOWN_USER | code::CANNOT_MESSAGE_USER | code::THREAD_LOCKED)
        | (403, 1..) => SendError::Blocked(said),
        // With no code, these come from something in between, and say nothing about the message.
        (..400 | 403 | 404 | 405 | 407 | 408, 0) => SendError::Unsent(said),
        _ => SendError::Rejected(said),
    };
    Failure { code, bad_token, error }
}

/// serde's own words are left out, because they may quote a message.
fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(body).map_err(|error| {
        SendError::Unknown(format!("Discord's answer could not be read at byte {}", error.column())).into()
    })
}

/// From a quarter of a second, doubling up to a minute.
pub(crate) fn backoff(failures: u32) -> Duration {
    (Duration::from_millis(250) * (1 << failures.min(8))).min(Duration::from_secs(60))
}

/// Repeats a call until it succeeds or fails for good.
pub(crate) async fn patiently<T, F>(what: &str, call: impl Fn() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    let mut failures = 0;
    loop {
        let failure = match call().await {
            Ok(value) => return Ok(value),
            Err(failure) => failure,
        };
        let Some(pause) = failure.pause(failures) else { return Err(failure) };
        tracing::warn!("could not {what}, trying again: {}", failure.error);
        failures += 1;
        tokio::time::sleep(pause).await;
    }
}

/// serenity's own constructors panic on zero.
pub(crate) fn snowflake<T: From<NonZeroU64>>(id: &Id) -> Result<T, SendError> {
    let valid = id.0.parse::<NonZeroU64>().ok();
    valid.map(T::from).ok_or_else(|| SendError::Rejected(format!("{id} is not a Discord id")))
}

pub(crate) fn id_of(snowflake: impl Into<i64>) -> Id {
    snowflake.into().into()
}

pub(crate) fn get(route: Route<'_>) -> Request<'_> {
    Request::new(route, LightMethod::Get)
}

pub(crate) fn with_json<'a>(method: LightMethod, route: Route<'a>, body: &impl Serialize) -> Request<'a> {
    Request::new(route, method).body(serde_json::to_vec(body).ok())
}

/// As much of a channel, thread or direct chat as matters here.
#[derive(Debug, Deserialize)]
pub(crate) struct Channel {
    pub id: ChannelId,
    #[serde(rename = "type")]
    pub kind: ChannelType,
    pub last_message_id: Option<MessageId>,
}

#[derive(Clone)]
pub(crate) struct Rest {
    pub http: reqwest::Client,
    pub token: SecretString,
    base: String,
}

impl Rest {
    pub fn new(token: &SecretString, api_url: &str, http: reqwest::Client) -> Rest {
        let token = token.expose_secret().trim().trim_start_matches("Bot ").into();
        let base = api_url.trim_end_matches('/').trim_end_matches("/v10").trim_end_matches("/api").into();
        Rest { http, token, base }
    }

    pub async fn fetch<T: DeserializeOwned>(&self, request: Request<'_>) -> Result<T, Failure> {
        parse(&self.exchange(request, CALL_TIMEOUT).await?)
    }

    pub async fn upload<T: DeserializeOwned>(&self, route: Route<'_>, form: Multipart) -> Result<T, Failure> {
        let request = Request::new(route, LightMethod::Post).multipart(Some(form));
        parse(&self.exchange(request, TRANSFER_TIMEOUT).await?)
    }

    /// For a call whose answer says nothing more than that it worked.
    pub async fn perform(&self, request: Request<'_>) -> Result<(), Failure> {
        self.exchange(request, CALL_TIMEOUT).await.map(drop)
    }

    async fn exchange(&self, request: Request<'_>, timeout: Duration) -> Result<Vec<u8>, Failure> {
        let authorization = format!("Bot {}", self.token.expose_secret());
        let request =
            request.build(&self.http, &authorization, Some(&self.base)).map_err(|error| match error {
                serenity::Error::Http(serenity::http::HttpError::InvalidHeader(_)) => {
                    classify(401, None, b"")
                }
                _ => SendError::Rejected("discord.api_url is not a valid URL".into()).into(),
            })?;
        let response = request.timeout(timeout).send().await?;
        let status = response.status();
        let retry_after =
            response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let body = response.bytes().await?;
        if status.is_success() { Ok(body.into()) } else { Err(classify(status.as_u16(), retry_after, &body)) }
    }

    pub async fn direct_channel(&self, user: &Id) -> Result<Channel, Failure> {
        let body = json!({ "recipient_id": user.to_string() });
        self.fetch(with_json(LightMethod::Post, Route::UserMeDmChannels, &body)).await
    }

    /// Attachment links are signed, so the token stays at home.
    pub async fn download(&self, url: &str, max_bytes: u64) -> Result<Vec<u8>, SendError> {
        let too_large = || SendError::Rejected(format!("the file is larger than {max_bytes} bytes"));
        let mut response =
            self.http.get(url).timeout(TRANSFER_TIMEOUT).send().await.map_err(Failure::from)?;
        match response.status().as_u16() {
            200 => {}
            403 | 404 | 410 => return Err(SendError::Rejected("Discord no longer has the file".into())),
            status => return Err(classify(status, None, b"").into()),
        }
        if response.content_length().is_some_and(|length| length > max_bytes) {
            return Err(too_large());
        }
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(Failure::from)? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() as u64 > max_bytes {
                return Err(too_large());
            }
        }
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(status: u16, code: u64) -> SendError {
        classify(status, None, json!({ "code": code, "message": "why" }).to_string().as_bytes()).error
    }

    #[test]
    fn a_flood_wait_comes_from_the_body_or_else_the_header() {
        let flood = |millis| SendError::Flood(Duration::from_millis(millis));
        assert_eq!(classify(429, Some(2.0), br#"{"retry_after": 1.25}"#).error, flood(1250));
        assert_eq!(classify(429, Some(600.0), b"<html>banned</html>").error, flood(600_000));
        assert_eq!(classify(429, Some(f64::NAN), b"").error, flood(5000));
        assert_eq!(classify(429, Some(-1.0), b"").error, flood(50));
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
        assert!(matches!(classify(403, None, b"<html>proxy</html>").error, SendError::Unsent(_)));
    }

    #[test]
    fn a_bad_token_keeps_the_message_and_is_not_hammered() {
        let failure = classify(401, None, br#"{"code": 0, "message": "401: Unauthorized"}"#);
        assert!(matches!(failure.error, SendError::Unsent(_)));
        assert_eq!(failure.pause(0), None);
    }
}
