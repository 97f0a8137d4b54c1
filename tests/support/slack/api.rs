//! The Web API's HTTP side: tokens, scopes, rate limits and planned faults.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::{self, Path, RawQuery};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Redirect, Response};
use serde_json::{Value, json};

use super::state::{State, merged};
use super::{APP_TOKEN, Shared, TOKEN, lock, methods};
use crate::support::provider::Gate;

/// In place of a method's name, for whichever next shows a new message.
pub const ANY_SEND: &str = "any send";
const SENDS: [&str; 2] = ["chat.postMessage", "files.completeUploadExternal"];

pub type Arguments = HashMap<String, String>;

#[derive(Clone)]
pub enum Failure {
    Flood,
    /// A 429 that asks for an hour.
    LongFlood,
    Outage,
    LostResponse,
    Held(Gate),
    /// A 502, and the call takes effect only after the next read of a channel's history.
    Late,
    /// An answer with this error.
    Error(&'static str),
}

/// What a method needs, in a chat of this kind: `channels`, `groups`, `im` or `mpim`. `None` if there is no
/// such method.
pub fn scopes_for(method: &str, kind: &str) -> Option<Vec<String>> {
    Some(vec![match method {
        "auth.test" | "apps.connections.open" => return Some(Vec::new()),
        "chat.postMessage" | "chat.update" | "chat.delete" => "chat:write".into(),
        "conversations.history" | "conversations.replies" => format!("{kind}:history"),
        "conversations.info" | "users.conversations" => format!("{kind}:read"),
        "conversations.open" => "im:write".into(),
        "files.getUploadURLExternal" | "files.completeUploadExternal" => "files:write".into(),
        "files.info" => "files:read".into(),
        "reactions.add" => "reactions:write".into(),
        "users.info" | "bots.info" => "users:read".into(),
        _ => return None,
    }])
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    headers.get("authorization")?.to_str().ok()?.strip_prefix("Bearer ")
}

fn arguments(method: &str, headers: &HeaderMap, query: &str, body: &[u8]) -> Arguments {
    let is_json =
        headers.get("content-type").is_some_and(|it| it.as_bytes().starts_with(b"application/json"));
    let mut arguments: Arguments = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    if !is_json {
        arguments.extend(url::form_urlencoded::parse(body).into_owned());
    } else if method.starts_with("chat.") {
        // Methods that read ignore a JSON body.
        let fields: HashMap<String, Value> = serde_json::from_slice(body).unwrap();
        let text = |value: Value| value.as_str().map_or(value.to_string(), str::to_owned);
        arguments.extend(fields.into_iter().map(|(key, value)| (key, text(value))));
    }
    arguments
}

fn too_many(seconds: u64) -> Response {
    let body = Json(json!({ "ok": false, "error": "ratelimited" }));
    (StatusCode::TOO_MANY_REQUESTS, [("retry-after", seconds.to_string())], body).into_response()
}

pub async fn call(
    extract::State(state): extract::State<Shared>,
    Path(method): Path<String>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let arguments = arguments(&method, &headers, &query.unwrap_or_default(), &body);
    let (response, gate) = lock(&state).respond(&method, bearer(&headers), &arguments);
    if let Some(gate) = gate {
        gate.opened().await;
    }
    response
}

impl State {
    fn respond(
        &mut self,
        method: &str,
        token: Option<&str>,
        arguments: &Arguments,
    ) -> (Response, Option<Gate>) {
        *self.calls.entry(method.into()).or_default() += 1;
        let keys = [Some(method), SENDS.contains(&method).then_some(ANY_SEND)];
        let failure = keys.into_iter().flatten().find_map(|key| self.failures.get_mut(key)?.pop_front());
        let channel = arguments.get("channel").and_then(|id| self.channels.get(id));
        if method == "conversations.history" && channel.is_some_and(|channel| channel.is_broken) {
            return (StatusCode::SERVICE_UNAVAILABLE.into_response(), None);
        }
        let response = match &failure {
            Some(Failure::Flood) => too_many(1),
            Some(Failure::LongFlood) => too_many(3600),
            Some(Failure::Outage | Failure::Late) => {
                (StatusCode::BAD_GATEWAY, Html("<h1>Bad Gateway</h1>")).into_response()
            }
            Some(Failure::Error(error)) => Json(json!({ "ok": false, "error": error })).into_response(),
            _ => match self.wait_before(method, arguments) {
                Some(wait) => too_many(wait.as_secs() + 1),
                None => {
                    let answer = Json(self.answer(method, token, arguments));
                    ([("x-oauth-scopes", self.scopes.join(","))], answer).into_response()
                }
            },
        };
        if method == "conversations.history"
            && let Some((method, arguments)) = self.late.take()
        {
            self.answer(&method, token, &arguments);
        }
        match failure {
            Some(Failure::Late) => {
                self.late = Some((method.into(), arguments.clone()));
                (response, None)
            }
            Some(Failure::LostResponse) => {
                let cut = futures_util::stream::iter([Err::<Bytes, _>(std::io::Error::other("cut"))]);
                (Response::new(Body::from_stream(cut)), None)
            }
            Some(Failure::Held(gate)) => (response, Some(gate)),
            _ => (response, None),
        }
    }

    /// Slack publishes rates, and allows bursts of a size that it does not publish.
    fn wait_before(&mut self, method: &str, arguments: &Arguments) -> Option<Duration> {
        let (key, a_minute, burst) = match method {
            _ if !self.has_rate_limits => return None,
            "chat.postMessage" => (format!("{method} {:?}", arguments.get("channel")), 60, 10),
            "auth.test" | "users.info" | "files.info" => (method.into(), 100, 100),
            _ => (method.into(), 50, 50),
        };
        let (gap, now) = (Duration::from_mins(1) / a_minute, Instant::now());
        let full_at = self.full_at.entry(key).or_insert(now);
        let wait = full_at.saturating_duration_since(now).checked_sub(gap * (burst - 1));
        if wait.is_none() {
            *full_at = now.max(*full_at) + gap;
        } else if method == "chat.postMessage" {
            self.refuse(method, "ratelimited");
        }
        wait
    }

    fn refuse(&mut self, method: &str, error: &str) {
        if !self.expected.contains(&error) {
            self.refusals.push(format!("{method}: {error}"));
        }
    }

    fn answer(&mut self, method: &str, token: Option<&str>, arguments: &Arguments) -> Value {
        let needed = self.missing_scope(method, arguments);
        let outcome = match token {
            None => Err("not_authed"),
            Some(token) if token != TOKEN && token != APP_TOKEN => Err("invalid_auth"),
            Some(token) if (token == APP_TOKEN) != (method == "apps.connections.open") => {
                Err("not_allowed_token_type")
            }
            _ if needed.is_some() => Err("missing_scope"),
            _ => methods::run(self, method, arguments),
        };
        match outcome {
            Ok(fields) => merged(json!({ "ok": true }), fields),
            Err(error) => {
                // A crash or a lost response makes Baton repeat these, which does no harm.
                if error != "already_reacted" && (method, error) != ("chat.delete", "message_not_found") {
                    self.refuse(method, error);
                }
                merged(json!({ "ok": false, "error": error }), json!({ "needed": needed }))
            }
        }
    }

    fn missing_scope(&self, method: &str, arguments: &Arguments) -> Option<String> {
        let channel = arguments.get("channel").and_then(|id| self.channels.get(id));
        let kinds: Vec<_> = match arguments.get("types") {
            Some(types) => types.split(',').map(methods::kind_of_type).collect(),
            None => vec![channel.map_or("channels", |channel| channel.kind.word())],
        };
        let mut needed = kinds.into_iter().flat_map(|kind| scopes_for(method, kind).unwrap_or_default());
        needed.find(|scope| !self.scopes.contains(scope))
    }
}

pub async fn upload(
    extract::State(state): extract::State<Shared>,
    Path(id): Path<String>,
    body: Bytes,
) -> Response {
    let mut state = lock(&state);
    match state.files.get_mut(&id).filter(|file| file.length == body.len() && file.bytes.is_none()) {
        Some(file) => {
            file.bytes = Some(body.into());
            format!("OK - {}", file.length).into_response()
        }
        None => {
            state.refuse("upload", "not the announced file");
            StatusCode::BAD_REQUEST.into_response()
        }
    }
}

pub async fn download(
    extract::State(state): extract::State<Shared>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Response {
    let state = lock(&state);
    let may_read = bearer(&headers) == Some(TOKEN) && state.scopes.iter().any(|scope| scope == "files:read");
    let file = &state.files[&id];
    match &file.moved_to {
        _ if !may_read => Html("<!DOCTYPE html><title>Sign in | Slack</title>").into_response(),
        Some(url) => Redirect::to(url).into_response(),
        None => ([("content-type", file.mime.clone())], file.bytes.clone().unwrap()).into_response(),
    }
}
