//! The fake's HTTP API. It refuses what Discord refuses.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, Multipart, Query, Request, State as Extract};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response as Reply};
use serde_json::{Value, json};

use super::state::{Kind, Response, State, buttons, user};
use super::{BOT, Call, Fault, Shared, TOKEN, id, list, text};

const EPHEMERAL: u64 = 64;

/// A status, Discord's own code and its message.
struct Refused(u16, u32, &'static str);

const UNKNOWN_MESSAGE: Refused = Refused(404, 10008, "Unknown Message");

fn require(holds: bool, rule: &'static str) -> Result<(), Refused> {
    holds.then_some(()).ok_or(Refused(400, 50035, rule))
}

fn length(value: &Value) -> usize {
    text(value).encode_utf16().count()
}

#[derive(Default)]
struct Asked {
    query: HashMap<String, String>,
    body: Value,
    files: Vec<(String, Vec<u8>)>,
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
            Some(name) => asked.files.push((name, field.bytes().await.ok()?.into())),
            None => asked.body = serde_json::from_slice(&field.bytes().await.ok()?).ok()?,
        }
    }
    Some(asked)
}

fn reply(status: u16, body: Value) -> Reply {
    (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
}

fn flood(seconds: f64) -> Reply {
    reply(429, json!({ "message": "You are being rate limited.", "retry_after": seconds, "global": false }))
}

pub async fn serve(Extract(state): Extract<Shared>, request: Request) -> Reply {
    let (method, path) = (request.method().to_string(), request.uri().path().to_owned());
    let authorization = request.headers().get("authorization").cloned();
    let Some(asked) = read(request).await else { return StatusCode::BAD_REQUEST.into_response() };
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
    let call = match (method.as_str(), &parts[..]) {
        ("POST", ["channels", _, "messages"]) => Call::Send,
        ("GET", ["channels", _, "messages"]) => Call::History,
        ("PATCH", _) => Call::Edit,
        (_, ["interactions", ..]) => Call::Callback,
        ("POST", ["users", "@me", "channels"]) => Call::OpenDirectChat,
        _ => Call::Other,
    };
    state.calls.push(call);
    let route = format!("{method} {path}");
    if let Some(left) =
        state.floods.get(&route).and_then(|until| until.checked_duration_since(Instant::now()))
    {
        state.refusals.push(format!("{route}: called again during a flood wait"));
        return flood(left.as_secs_f64());
    }
    let planned = state.planned_faults.iter().position(|(aimed_at, _)| *aimed_at == call);
    match planned.map(|index| state.planned_faults.remove(index).1) {
        Some(Fault::Flood(seconds)) => {
            // A client that rounds the wait to milliseconds is not early.
            state.floods.insert(route, Instant::now() + Duration::from_secs_f64(seconds * 0.95));
            flood(seconds)
        }
        Some(Fault::Status(status)) => reply(status, json!({ "message": "Something went wrong", "code": 0 })),
        Some(Fault::LostResponse) => {
            state.answer(&route, &method, &parts, asked);
            let cut = futures_util::stream::iter([Err::<Bytes, _>(std::io::Error::other("lost"))]);
            Body::from_stream(cut).into_response()
        }
        None => state.answer(&route, &method, &parts, asked),
    }
}

impl State {
    fn answer(&mut self, route: &str, method: &str, path: &[&str], asked: Asked) -> Reply {
        match self.act(method, path, asked) {
            Ok(Value::Null) => StatusCode::NO_CONTENT.into_response(),
            Ok(result) => reply(200, result),
            Err(Refused(status, code, message)) => {
                self.refusals.push(format!("{route}: {message}"));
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
                "bot_public": false, "bot_require_code_grant": false,
                "flags": if self.content_withheld { 0 } else { 1 << 19 },
            })),
            ("GET", ["gateway", "bot"]) => {
                let remaining = 1000usize.saturating_sub(self.identifies);
                let limit = json!({ "total": 1000, "remaining": remaining, "reset_after": 86_400_000, "max_concurrency": 1 });
                Ok(json!({ "url": self.gateway_url(), "shards": 1, "session_start_limit": limit }))
            }
            ("PUT", ["applications", _, "commands"]) => self.register(body),
            ("POST", ["users", "@me", "channels"]) => {
                let channel = self.direct_channel(id(&body["recipient_id"]));
                Ok(self.channel(channel))
            }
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
            Some(Kind::Direct(_)) if self.closed.contains(&channel) => {
                return Err(Refused(403, 50007, "Cannot send messages to this user"));
            }
            _ if self.closed.contains(&channel) => return Err(Refused(403, 50001, "Missing Access")),
            _ => {}
        }
        match (method, path) {
            ("GET", []) => Ok(self.channel(channel)),
            ("POST", ["typing"]) => Ok(Value::Null),
            ("GET", ["messages"]) => self.page(channel, &asked.query),
            ("POST", ["messages"]) => self.create(channel, asked),
            ("PATCH", ["messages", message]) => self.edit(message.parse().unwrap_or(0), &asked.body),
            ("DELETE", ["messages", message]) => self
                .messages
                .remove(&message.parse().unwrap_or(0))
                .map(|_| Value::Null)
                .ok_or(UNKNOWN_MESSAGE),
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

    /// The oldest messages after the cursor, listed newest first.
    fn page(&self, channel: i64, query: &HashMap<String, String>) -> Result<Value, Refused> {
        let number = |name: &str| query.get(name).and_then(|value| value.parse::<i64>().ok());
        let limit = number("limit").unwrap_or(50);
        require((1..=100).contains(&limit), "limit is 1 to 100")?;
        let after = number("after").ok_or(Refused(400, 50035, "the fake pages forwards only"))?;
        let newer = self.in_channel(channel).filter(|message| id(&message["id"]) > after);
        let page: Vec<_> = newer.take(limit as usize).collect();
        Ok(page.iter().rev().map(|message| self.as_seen(message, !self.content_withheld)).collect())
    }

    /// Checks what every kind of message has in common.
    fn check(&mut self, body: &Value) -> Result<(), Refused> {
        require(length(&body["content"]) <= 2000, "content is at most 2000 characters")?;
        let rows = list(&body["components"]);
        let rows_fit = rows.iter().all(|row| (1..=5).contains(&list(&row["components"]).len()));
        require(rows.len() <= 5 && rows_fit, "at most five rows of one to five buttons")?;
        let mut ids = HashSet::new();
        for button in buttons(body) {
            require((1..=80).contains(&length(&button["label"])), "a label is 1 to 80 characters")?;
            require((1..=100).contains(&length(&button["custom_id"])), "a custom id is 1 to 100 characters")?;
            require(ids.insert(text(&button["custom_id"])), "custom ids are unique")?;
        }
        let allowed = &body["allowed_mentions"];
        if !allowed.is_object()
            || ["parse", "users", "roles"].iter().any(|key| !list(&allowed[key]).is_empty())
        {
            self.refusals.push(format!("mentions were left on for {}", body["content"]));
        }
        Ok(())
    }

    fn create(&mut self, channel: i64, Asked { body, files, .. }: Asked) -> Result<Value, Refused> {
        self.check(&body)?;
        require(length(&body["nonce"]) <= 25, "a nonce is at most 25 characters")?;
        let content = text(&body["content"]).trim();
        if content.is_empty() && files.is_empty() {
            return Err(Refused(400, 50006, "Cannot send an empty message"));
        }
        if files.iter().any(|(_, bytes)| bytes.len() > 10 << 20) {
            return Err(Refused(413, 40005, "Request entity too large"));
        }
        if let Some(first) = self.nonces.get(text(&body["nonce"])).filter(|_| body["enforce_nonce"] == true) {
            return Ok(self.messages.get(&id(&first["id"])).unwrap_or(first).clone());
        }
        let hosted =
            files.into_iter().map(|(name, bytes)| self.host_file(&name, "application/octet-stream", bytes));
        let attachments: Vec<_> = hosted.collect();
        let fields = json!({ "content": content, "components": list(&body["components"]), "attachments": attachments });
        let id = self.post(BOT, channel, fields);
        if let Some(nonce) = body["nonce"].as_str() {
            self.nonces.insert(nonce.into(), self.messages[&id].clone());
        }
        Ok(self.messages[&id].clone())
    }

    fn edit(&mut self, message: i64, body: &Value) -> Result<Value, Refused> {
        self.check(body)?;
        let message = self.messages.get_mut(&message).ok_or(UNKNOWN_MESSAGE)?;
        if id(&message["author"]["id"]) != BOT {
            return Err(Refused(403, 50005, "Cannot edit a message authored by another user"));
        }
        if let Some(content) = body["content"].as_str().map(str::trim) {
            if content.is_empty() && list(&message["attachments"]).is_empty() {
                return Err(Refused(400, 50006, "Cannot send an empty message"));
            }
            message["content"] = content.into();
        }
        if body["components"].is_array() {
            message["components"] = body["components"].clone();
        }
        Ok(message.clone())
    }

    fn call_back(&mut self, token: &str, body: &Value) -> Result<Value, Refused> {
        const UNKNOWN: Refused = Refused(404, 10062, "Unknown interaction");
        let interaction = self.interactions.get(token).ok_or(UNKNOWN)?;
        if interaction.response.is_some() {
            return Err(Refused(400, 40060, "Interaction has already been acknowledged."));
        }
        if interaction.made.elapsed() > Duration::from_secs(3) {
            return Err(UNKNOWN);
        }
        let (person, channel, data) = (interaction.user, interaction.channel, &body["data"]);
        let response = match (interaction.kind, body["type"].as_u64()) {
            (2 | 3, Some(4)) => self.show(person, channel, data)?.map_or(Response::Done, Response::Shown),
            (2 | 3, Some(5)) => Response::Thinking(self.post(BOT, channel, json!({ "type": 20 }))),
            (3, Some(6)) => Response::Done,
            (4, Some(8)) => {
                let choices = list(&data["choices"]);
                let fits = |choice: &Value| {
                    ["name", "value"].iter().all(|key| (1..=100).contains(&length(&choice[key])))
                };
                require(
                    choices.len() <= 25 && choices.iter().all(fits),
                    "at most 25 choices of 1 to 100 characters",
                )?;
                Response::Choices(choices.iter().map(|choice| text(&choice["value"]).into()).collect())
            }
            _ => return Err(Refused(400, 50035, "that response does not fit the interaction")),
        };
        self.interactions.get_mut(token).unwrap().response = Some(response);
        Ok(Value::Null)
    }

    /// Gives the message's id, unless only `person` sees it.
    fn show(&mut self, person: i64, channel: i64, data: &Value) -> Result<Option<i64>, Refused> {
        self.check(data)?;
        if data["flags"].as_u64().unwrap_or(0) & EPHEMERAL == 0 {
            return Ok(Some(self.post(BOT, channel, json!({ "content": data["content"] }))));
        }
        self.whispers.push((person, text(&data["content"]).into()));
        Ok(None)
    }

    fn follow_up(
        &mut self,
        method: &str,
        token: &str,
        path: &[&str],
        body: &Value,
    ) -> Result<Value, Refused> {
        let acknowledged = self.interactions.get(token).filter(|interaction| interaction.response.is_some());
        let interaction = acknowledged.ok_or(Refused(404, 10015, "Unknown Webhook"))?;
        match (method, path, &interaction.response) {
            ("PATCH", ["messages", "@original"], &Some(Response::Thinking(id) | Response::Shown(id))) => {
                let edited = self.edit(id, body)?;
                self.interactions.get_mut(token).unwrap().response = Some(Response::Shown(id));
                Ok(edited)
            }
            ("POST", [], _) => self.show(interaction.user, interaction.channel, body).map(|_| json!({})),
            _ => Err(UNKNOWN_MESSAGE),
        }
    }
}
