//! The fake's HTTP API: its routes and planned faults. It refuses what Discord refuses.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, Multipart, Query, Request, State as Extract};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response as Reply};
use serde_json::{Value, json};

use super::limits::flood;
use super::state::{Kind, State, user};
use super::{BOT, Call, Fault, Shared, TOKEN, id, list, permission, text};

/// A status, Discord's own code and its message.
pub struct Refused(pub u16, pub u32, pub &'static str);

pub const UNKNOWN_MESSAGE: Refused = Refused(404, 10008, "Unknown Message");

pub fn require(holds: bool, rule: &'static str) -> Result<(), Refused> {
    holds.then_some(()).ok_or(Refused(400, 50035, rule))
}

pub fn length(value: &Value) -> usize {
    text(value).encode_utf16().count()
}

#[derive(Default)]
pub struct Asked {
    pub query: HashMap<String, String>,
    pub body: Value,
    /// The name, type and content of each.
    pub files: Vec<(String, String, Vec<u8>)>,
}

/// `None` if the client died in mid-request.
async fn read(request: Request) -> Option<Asked> {
    let mut asked = Asked { query: Query::try_from_uri(request.uri()).ok()?.0, ..Asked::default() };
    if !request.headers().get("content-type").is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/")) {
        asked.body =
            serde_json::from_slice(&Bytes::from_request(request, &()).await.ok()?).unwrap_or_default();
        return Some(asked);
    }
    let mut form = Multipart::from_request(request, &()).await.ok()?;
    while let Some(field) = form.next_field().await.ok()? {
        match field.file_name().map(str::to_owned) {
            Some(name) => {
                let mime = field.content_type().unwrap_or_default().to_owned();
                asked.files.push((name, mime, field.bytes().await.ok()?.into()));
            }
            None => asked.body = serde_json::from_slice(&field.bytes().await.ok()?).ok()?,
        }
    }
    Some(asked)
}

pub fn reply(status: u16, body: Value) -> Reply {
    (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
}

fn kind_of(method: &str, path: &[&str]) -> Call {
    match (method, path) {
        ("POST", ["channels", _, "messages"]) => Call::Send,
        ("GET", ["channels", _, "messages"]) => Call::History,
        ("GET", ["channels", _, "messages", _]) => Call::FetchMessage,
        ("POST", ["channels", .., "threads"]) => Call::OpenThread,
        ("PATCH", _) => Call::Edit,
        ("DELETE", ["channels", _, "messages", _]) => Call::Delete,
        ("PUT", ["channels", _, "messages", _, "reactions", ..]) => Call::React,
        (_, ["interactions", ..]) => Call::Callback,
        ("POST", ["users", "@me", "channels"]) => Call::OpenDirectChat,
        ("GET", ["users", "@me"]) => Call::SignIn,
        ("GET", ["gateway", "bot"]) => Call::FindGateway,
        _ => Call::Other,
    }
}

pub async fn serve(Extract(state): Extract<Shared>, request: Request) -> Reply {
    let (method, path) = (request.method().to_string(), request.uri().path().to_owned());
    let authorization = request.headers().get("authorization").cloned();
    let Some(asked) = read(request).await else { return StatusCode::BAD_REQUEST.into_response() };
    while state.lock().unwrap().stalled.contains(&format!("{method} {path}")) {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let mut state = state.lock().unwrap();
    if let Some(file) = path.strip_prefix("/attachments/") {
        if authorization.is_some() {
            state.refusals.push("the token was sent along with a download".into());
        }
        return state
            .files
            .get(&file.parse().unwrap_or(0))
            .cloned()
            .ok_or(StatusCode::NOT_FOUND)
            .into_response();
    }
    if authorization.is_none_or(|given| given != format!("Bot {TOKEN}")) {
        return reply(401, json!({ "message": "401: Unauthorized", "code": 0 }));
    }

    let parts: Vec<_> = path.strip_prefix("/api/v10/").unwrap_or_default().split('/').collect();
    let (call, route) = (kind_of(&method, &parts), format!("{method} {path}"));
    state.calls.push((call, route.clone()));
    if call == Call::SignIn {
        state.limits.forget_recent_calls();
    }
    let is_interaction = matches!(parts[0], "interactions" | "webhooks");
    if let Some((rule, answer)) = state.limits.count(&route, is_interaction) {
        state.refusals.push(format!("{route}: {rule}"));
        return answer;
    }
    let headers = if call == Call::Send { state.limits.count_send(&route) } else { HeaderMap::new() };
    // A client that rounds the wait to milliseconds is not early.
    let end_of = |seconds: f64| Instant::now() + Duration::from_secs_f64(seconds * 0.95);
    let planned = state.planned_faults.iter().position(|(aimed_at, _)| *aimed_at == call);
    let answer = match planned.map(|index| state.planned_faults.remove(index).1) {
        Some(Fault::Flood(seconds)) => {
            state.limits.floods.insert(route, end_of(seconds));
            flood(seconds, false)
        }
        Some(Fault::GlobalFlood(seconds)) => {
            state.limits.global_flood = Some(end_of(seconds));
            flood(seconds, true)
        }
        Some(Fault::Status(status)) => reply(status, json!({ "message": "Something went wrong", "code": 0 })),
        Some(Fault::Refusal(status, code)) => reply(status, json!({ "message": "Not now", "code": code })),
        Some(Fault::LostResponse) => {
            state.answer(&route, &method, &parts, asked);
            let cut = futures_util::stream::iter([Err::<Bytes, _>(std::io::Error::other("lost"))]);
            Body::from_stream(cut).into_response()
        }
        None => state.answer(&route, &method, &parts, asked),
    };
    (headers, answer).into_response()
}

impl State {
    fn answer(&mut self, route: &str, method: &str, path: &[&str], asked: Asked) -> Reply {
        match self.act(method, path, asked) {
            Ok(Value::Null) => StatusCode::NO_CONTENT.into_response(),
            Ok(result) => reply(200, result),
            Err(Refused(status, code, message)) => {
                // Only asking tells whether a thread has a first message.
                if (method, code) != ("GET", UNKNOWN_MESSAGE.1) {
                    self.refusals.push(format!("{route}: {message}"));
                }
                reply(status, json!({ "message": message, "code": code }))
            }
        }
    }

    fn act(&mut self, method: &str, path: &[&str], asked: Asked) -> Result<Value, Refused> {
        let body = &asked.body;
        match (method, path) {
            ("GET", ["users", "@me"]) => Ok(user(BOT)),
            ("GET", ["oauth2", "applications", "@me"]) => Ok(json!({
                "id": BOT.to_string(), "name": "baton", "description": "", "verify_key": "00",
                "bot_public": false, "bot_require_code_grant": false, "interactions_endpoint_url": null,
                "install_params": { "scopes": ["openid"], "permissions": "0" },
                "flags": if self.content_withheld { 0 } else { 1 << 19 },
            })),
            ("GET", ["gateway", "bot"]) => {
                let used = if self.identifies_are_free { 0 } else { self.identifies };
                let remaining = 1000usize.saturating_sub(used);
                let limit = json!({ "total": 1000, "remaining": remaining, "reset_after": 86_400_000, "max_concurrency": 1 });
                Ok(json!({ "url": self.gateway_url(), "shards": 1, "session_start_limit": limit }))
            }
            ("PUT", ["applications", _, "commands"]) => self.register(body),
            ("POST", ["users", "@me", "channels"]) => {
                let channel = self.direct_channel(id(&body["recipient_id"]));
                Ok(self.channel(channel))
            }
            ("GET", ["guilds", _, "threads", "active"]) => Ok(json!({ "threads": self.active_threads() })),
            (_, ["channels", channel, rest @ ..]) => {
                self.act_in_channel(method, channel.parse().unwrap_or(0), rest, asked)
            }
            ("POST", ["interactions", _, token, "callback"]) => self.call_back(token, body),
            (_, ["webhooks", _, token, rest @ ..]) => self.follow_up(method, token, rest, body),
            _ => Err(Refused(404, 0, "404: Not Found")),
        }
    }

    fn act_in_channel(
        &mut self,
        method: &str,
        channel: i64,
        path: &[&str],
        asked: Asked,
    ) -> Result<Value, Refused> {
        match self.channels.get(&channel) {
            None => return Err(Refused(404, 10003, "Unknown Channel")),
            Some(Kind::Direct(_)) if !self.may(channel, permission::VIEW_CHANNEL) => {
                return Err(Refused(403, 50007, "Cannot send messages to this user"));
            }
            _ if !self.may(channel, permission::VIEW_CHANNEL) => {
                return Err(Refused(403, 50001, "Missing Access"));
            }
            _ => {}
        }
        let number = |id: &str| id.parse().unwrap_or(0);
        match (method, path) {
            ("GET", []) => Ok(self.channel(channel)),
            ("POST", ["typing"]) => Ok(Value::Null),
            ("GET", ["messages"]) => self.page(channel, &asked.query),
            ("POST", ["messages"]) => self.create(channel, asked),
            ("GET", ["messages", message]) => self.message(channel, number(message)),
            ("PATCH", ["messages", message]) => self.edit(number(message), &asked.body),
            ("DELETE", ["messages", message]) => {
                self.messages.remove(&number(message)).map(|_| Value::Null).ok_or(UNKNOWN_MESSAGE)
            }
            ("PUT", ["messages", message, "reactions", emoji, "@me"]) => {
                self.react(channel, number(message), emoji)
            }
            ("POST", ["messages", message, "threads"]) => {
                self.open_thread(channel, Some(number(message)), &asked.body)
            }
            ("POST", ["threads"]) => self.open_thread(channel, None, &asked.body),
            _ => Err(Refused(404, 0, "404: Not Found")),
        }
    }

    fn register(&mut self, commands: &Value) -> Result<Value, Refused> {
        require(list(commands).len() <= 100, "at most 100 commands")?;
        for part in
            list(commands).iter().flat_map(|command| list(&command["options"]).iter().chain([command]))
        {
            let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
            let is_name =
                (1..=32).contains(&length(&part["name"])) && text(&part["name"]).chars().all(is_allowed);
            require(is_name, "a name is 1 to 32 lowercase characters")?;
            require(
                (1..=100).contains(&length(&part["description"])),
                "a description is 1 to 100 characters",
            )?;
        }
        self.commands = list(commands).into();
        Ok(commands.clone())
    }
}
