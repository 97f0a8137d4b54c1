//! Calls to Discord's HTTP API.

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use baton_api::http::{self, header};
use baton_api::{Id, SendError};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, RETRY_AFTER, USER_AGENT};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use serenity::constants;

use crate::failure::{BAD_TOKEN, Failure, REFUSALS_TO_CONFIRM, classify, wait_of};
use crate::limiter::{Limiter, Limits, Target};
use crate::model::{self, Channel};
use crate::request::Request;

const CALL_TIMEOUT: Duration = Duration::from_secs(20);
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(180);

fn parse<T: DeserializeOwned>(body: Value) -> Result<T, Failure> {
    model::parse(body).ok_or_else(|| SendError::Unknown("Discord's answer could not be read".into()).into())
}

fn limits_in(headers: &HeaderMap) -> Limits {
    let is_empty = header(headers, "x-ratelimit-remaining") == Some(0);
    let reset_after = header(headers, "x-ratelimit-reset-after").and_then(wait_of);
    Limits {
        bucket: header(headers, "x-ratelimit-bucket"),
        bucket_wait: if is_empty { reset_after } else { None },
        global_wait: None,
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

#[derive(Clone)]
pub(crate) struct Rest {
    pub http: reqwest::Client,
    pub token: SecretString,
    pub limiter: Arc<Limiter>,
    base: String,
    /// By route: the 401s since a call last worked.
    unauthorized: Arc<Mutex<HashMap<String, u32>>>,
}

impl Rest {
    pub fn new(token: &SecretString, api_url: &str, http: reqwest::Client, limiter: Limiter) -> Rest {
        let token = token.expose_secret().trim().trim_start_matches("Bot ").into();
        let base = api_url.trim_end_matches('/').trim_end_matches("/v10").trim_end_matches("/api").into();
        Rest { http, token, limiter: Arc::new(limiter), base, unauthorized: Arc::default() }
    }

    pub async fn fetch<T: DeserializeOwned>(&self, request: Request) -> Result<T, Failure> {
        parse(self.exchange(request).await?)
    }

    /// For a call whose answer says nothing more than that it worked.
    pub async fn perform(&self, request: Request) -> Result<(), Failure> {
        self.exchange(request).await.map(drop)
    }

    async fn exchange(&self, request: Request) -> Result<Value, Failure> {
        let target = Target::of(&request.method, &request.path);
        let route = target.route.clone();
        let mut result = self.call(request, target).await;
        let mut unauthorized = self.unauthorized.lock().unwrap();
        match &mut result {
            Ok(_) => unauthorized.clear(),
            // One 401 does not show that the token is bad, so its advice is held back.
            Err(failure) if failure.bad_token => {
                let count = unauthorized.entry(route).or_default();
                *count = count.saturating_add(1);
                if *count >= REFUSALS_TO_CONFIRM {
                    failure.error = SendError::Unsent(BAD_TOKEN.into());
                }
            }
            Err(_) => {}
        }
        result
    }

    async fn call(&self, request: Request, target: Target) -> Result<Value, Failure> {
        let Ok(authorization) = HeaderValue::try_from(format!("Bot {}", self.token.expose_secret())) else {
            return Err(classify(401, None, &Value::Null));
        };
        let timeout = if request.has_file() { TRANSFER_TIMEOUT } else { CALL_TIMEOUT };
        let request = request.build(&self.http, &self.base)?;
        let request = request.header(AUTHORIZATION, authorization).header(USER_AGENT, constants::USER_AGENT);
        let interaction_token = target.token();
        let permit = self.limiter.admit(target).await.map_err(SendError::Flood)?;
        let response = request.timeout(timeout).send().await?;
        let (status, headers) = (response.status(), response.headers().clone());
        let mut limits = limits_in(&headers);
        permit.learn(&limits);
        let mut body: Value = serde_json::from_slice(&response.bytes().await?).unwrap_or_default();
        if status.is_success() {
            return Ok(body);
        }
        // A proxy may echo the path of the request.
        if let (Some(token), Some(Value::String(message))) = (interaction_token, body.get_mut("message")) {
            *message = message.replace(&token, "[token]");
        }
        let failure = classify(status.as_u16(), header(&headers, RETRY_AFTER.as_str()), &body);
        if let SendError::Flood(wait) = failure.error {
            tracing::warn!("Discord asks for a wait of {wait:.1?}");
            if body["global"] == true || header(&headers, "x-ratelimit-global") == Some(true) {
                limits.global_wait = Some(wait);
            } else {
                limits.bucket_wait = Some(wait);
            }
            permit.learn(&limits);
        }
        Err(failure)
    }

    pub async fn direct_channel(&self, user: &Id) -> Result<Channel, Failure> {
        let body = json!({ "recipient_id": user.to_string() });
        self.fetch(Request::post("users/@me/channels", &body)).await
    }

    /// Attachment links are signed and outside the API, so this needs neither the token nor the limiter.
    pub async fn download(&self, url: &str, max_bytes: u64) -> Result<Vec<u8>, SendError> {
        let response = self.http.get(url).timeout(TRANSFER_TIMEOUT).send().await.map_err(Failure::from)?;
        let response =
            http::follow_redirects(&self.http, response, TRANSFER_TIMEOUT).await.map_err(Failure::from)?;
        match response.status().as_u16() {
            200 => {}
            403 | 404 | 410 => return Err(SendError::Rejected("Discord no longer has the file".into())),
            status => return Err(classify(status, None, &Value::Null).into()),
        }
        let body = http::body_within(response, max_bytes).await.map_err(Failure::from)?;
        body.ok_or(SendError::too_large(max_bytes))
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn an_error_that_echoes_the_path_does_not_quote_the_interactions_token() {
        let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", proxy.local_addr().unwrap());
        let echo = async {
            let mut lines = BufReader::new(proxy.accept().await.unwrap().0).lines();
            let body = json!({ "message": lines.next_line().await.unwrap() });
            while lines.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
            let response = format!("HTTP/1.1 404 Not Found\r\n\r\n{body}");
            lines.get_mut().write_all(response.as_bytes()).await.unwrap();
        };
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let rest = Rest::new(&"bot".into(), &url, http, Limiter::new(1));
        let (result, ()) = tokio::join!(rest.perform(Request::get("webhooks/7/secret/messages")), echo);
        let expected = "Discord answered 404: GET /api/v10/webhooks/7/[token]/messages HTTP/1.1";
        assert_eq!(result.unwrap_err().error.to_string(), expected);
    }
}
