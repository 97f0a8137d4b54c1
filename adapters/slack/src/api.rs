//! Calls to the Web API.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use baton_api::http::{header, unanswered};
use baton_api::{Connection, SendError};
use chrono::{DateTime, Utc};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use crate::failure::Failure;
use crate::ts::Ts;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_WAIT_SECONDS: u64 = 3600;
/// A smaller difference between the clocks cannot be told from the rounding and delay of a `Date` header.
const MIN_SKEW_MICROS: i64 = 5_000_000;

pub struct Api {
    pub http: reqwest::Client,
    pub url: String,
    pub token: SecretString,
    pub app_token: SecretString,
    /// Until when each method is not to be called, after a 429.
    paused: Mutex<HashMap<&'static str, Instant>>,
    /// How far Slack's clock is ahead of this machine's, in microseconds.
    skew: AtomicI64,
}

impl Api {
    pub fn new(connection: Connection) -> Api {
        Api {
            http: connection.http,
            url: connection.url.trim_end_matches('/').into(),
            token: connection.secrets[0].clone(),
            app_token: connection.secrets[1].clone(),
            paused: Mutex::default(),
            skew: AtomicI64::new(0),
        }
    }

    /// The time by Slack's clock.
    pub fn now(&self) -> Ts {
        Ts((Utc::now().timestamp_micros() + self.skew.load(Ordering::Relaxed)).max(0) as u64)
    }

    pub async fn call(&self, method: &'static str, arguments: Value) -> Result<Value, Failure> {
        self.call_with(&self.token, method, arguments).await.map(|(answer, _)| answer)
    }

    pub async fn call_with(
        &self,
        token: &SecretString,
        method: &'static str,
        arguments: Value,
    ) -> Result<(Value, HeaderMap), Failure> {
        let until = self.paused.lock().unwrap().get(method).copied();
        if let Some(wait) = until.and_then(|until| until.checked_duration_since(Instant::now())) {
            return Err(SendError::Flood(wait).into());
        }
        let request = self.http.post(format!("{}/{method}", self.url)).timeout(TIMEOUT);
        let request = request.bearer_auth(token.expose_secret()).form(&form(&arguments));
        let response = request.send().await.map_err(|error| unanswered("Slack", error))?;
        let (status, headers) = (response.status(), response.headers().clone());
        self.note_time(&headers);
        if status == StatusCode::TOO_MANY_REQUESTS {
            let seconds = header(&headers, "retry-after").unwrap_or(30_u64);
            let wait = Duration::from_secs(seconds.clamp(1, MAX_WAIT_SECONDS));
            // New messages are limited by channel, which the outbox sees to.
            if method != "chat.postMessage" {
                self.paused.lock().unwrap().insert(method, Instant::now() + wait);
            }
            return Err(SendError::Flood(wait).into());
        }
        let body = response.bytes().await.map_err(|error| unanswered("Slack", error))?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        match answer["ok"].as_bool() {
            Some(true) => Ok((answer, headers)),
            Some(false) => Err(Failure::of(&answer)),
            None => {
                Err(SendError::Unknown(format!("Slack's answer could not be read (HTTP {status})")).into())
            }
        }
    }

    fn note_time(&self, headers: &HeaderMap) {
        if let Some(Ok(date)) = header::<String>(headers, "date").as_deref().map(DateTime::parse_from_rfc2822)
        {
            let skew = date.timestamp_micros() - Utc::now().timestamp_micros();
            self.skew.store(if skew.abs() < MIN_SKEW_MICROS { 0 } else { skew }, Ordering::Relaxed);
        }
    }
}

/// The cursor for the page after this one, or null.
pub fn next_cursor(page: &Value) -> Value {
    page["response_metadata"]["next_cursor"].as_str().filter(|cursor| !cursor.is_empty()).into()
}

/// Methods that read ignore a JSON body. In a form, nested values are JSON strings.
fn form(arguments: &Value) -> Vec<(&str, String)> {
    let fields = arguments.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    fields
        .map(|(key, value)| (&**key, value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
        .collect()
}
