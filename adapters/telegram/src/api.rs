//! Carries teloxide's payloads to the Bot API.
//!
//! teloxide's own `Bot` is left out: it sleeps 10 s on every 5xx and discards the status code, so
//! the outbox could not tell a message that was refused from one that may have arrived.

use std::time::Duration;

use baton_api::http;
use reqwest::multipart::Form;
use reqwest::{RequestBuilder, Response};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde_json::Value;
use teloxide::payloads::GetMe;
use teloxide::requests::Payload;

use crate::failure::Failure;

const CALL_TIMEOUT: Duration = Duration::from_secs(20);
const FILE_TIMEOUT: Duration = Duration::from_secs(300);

pub struct Api {
    token: SecretString,
    url: String,
    http: reqwest::Client,
}

pub struct Identity {
    pub id: i64,
    pub username: String,
    /// In groups, Telegram withholds all but commands and replies.
    pub in_privacy_mode: bool,
}

impl Api {
    pub fn new(token: &SecretString, url: &str, http: reqwest::Client) -> Api {
        let token = token.expose_secret().trim().into();
        Api { token, url: url.trim_end_matches('/').to_owned(), http }
    }

    /// Results stay raw JSON: teloxide's types drop a message's text over one field they do not know.
    pub async fn call<P: Payload + Serialize>(&self, payload: &P) -> Result<Value, Failure> {
        let timeout = CALL_TIMEOUT + payload.timeout_hint().unwrap_or_default();
        self.result(self.post(P::NAME).json(payload).timeout(timeout)).await
    }

    pub async fn upload(&self, method: &str, form: Form) -> Result<Value, Failure> {
        self.result(self.post(method).multipart(form).timeout(FILE_TIMEOUT)).await
    }

    pub async fn identity(&self) -> Result<Identity, Failure> {
        let me = self.call(&GetMe::new()).await?;
        match (me["id"].as_i64(), me["username"].as_str()) {
            (Some(id), Some(username)) => Ok(Identity {
                id,
                username: username.to_owned(),
                in_privacy_mode: me["can_read_all_group_messages"] == false,
            }),
            _ => Err(Failure::Garbled(200)),
        }
    }

    /// Gives `None` as soon as the file proves larger than `max_bytes`.
    pub async fn file(&self, path: &str, max_bytes: u64) -> Result<Option<Vec<u8>>, Failure> {
        let url = format!("{}/file/bot{}/{path}", self.url, self.token.expose_secret());
        let response = self.start(self.http.get(url).timeout(FILE_TIMEOUT)).await?;
        let response = http::follow_redirects(&self.http, response, FILE_TIMEOUT).await;
        let response = response.map_err(|error| self.network(error))?;
        if !response.status().is_success() {
            return Err(Failure::Garbled(response.status().as_u16()));
        }
        http::body_within(response, max_bytes).await.map_err(|error| self.network(error))
    }

    pub fn is_self_hosted(&self) -> bool {
        self.url != crate::DEFAULT_URL
    }

    /// What a self-hosted server calls this bot's folder. It is the token.
    pub fn folder_name(&self) -> &str {
        self.token.expose_secret()
    }

    fn post(&self, method: &str) -> RequestBuilder {
        self.http.post(format!("{}/bot{}/{method}", self.url, self.token.expose_secret()))
    }

    async fn start(&self, request: RequestBuilder) -> Result<Response, Failure> {
        request.send().await.map_err(|error| self.network(error))
    }

    async fn result(&self, request: RequestBuilder) -> Result<Value, Failure> {
        let response = self.start(request).await?;
        let status = response.status().as_u16();
        let body = response.bytes().await.map_err(|error| self.network(error))?;
        let mut body: Value = serde_json::from_slice(&body).unwrap_or_default();
        if body["ok"] == true {
            return Ok(body["result"].take());
        }
        let Some(description) = body["description"].as_str() else { return Err(Failure::Garbled(status)) };
        Err(Failure::Refused {
            status: body["error_code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(status),
            description: self.redact(description),
            retry_after: body["parameters"]["retry_after"].as_u64().map(Duration::from_secs),
            migrated_to: body["parameters"]["migrate_to_chat_id"].as_i64(),
        })
    }

    fn network(&self, error: reqwest::Error) -> Failure {
        let never_left = error.is_connect() || error.is_builder();
        let failure = if never_left { Failure::Unreachable } else { Failure::Interrupted };
        failure(self.redact(&http::root_cause(error)))
    }

    /// A proxy may echo the path of the request, with the token's colon encoded or not.
    fn redact(&self, text: &str) -> String {
        match self.token.expose_secret().rsplit(':').next() {
            Some(secret) if secret.len() >= 8 => text.replace(secret, "[token]"),
            _ => text.to_owned(),
        }
    }
}
