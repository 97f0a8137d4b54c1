//! The fake's client API, and what it refuses.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::PASSWORD;
use super::fake::{State, token_of};
use super::rooms::{MEMBER, Page};

const BOT: &str = "@baton:localhost";
const MAX_UPLOAD_BYTES: usize = 1 << 20;
/// 65,536, less the event's ids, hashes and signature.
const MAX_CONTENT_BYTES: usize = 65_000;
const BURST: u32 = 10;
const GAP: Duration = Duration::from_secs(5);

pub struct Call {
    pub user: Option<String>,
    pub method: String,
    pub path: Vec<String>,
    query: HashMap<String, String>,
    body: Vec<u8>,
    pub json: Value,
}

type Refusal = (u16, Value);

fn refusal(status: u16, code: &str, message: &str) -> Refusal {
    (status, json!({"errcode": code, "error": message}))
}

fn ensure(holds: bool, status: u16, code: &str, message: &str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(refusal(status, code, message)) }
}

fn has_float(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_float),
        Value::Object(fields) => fields.values().any(has_float),
        other => other.is_f64(),
    }
}

impl Call {
    pub fn new(token: &str, method: &str, address: &str, body: &[u8]) -> Call {
        let (path, query) = address.split_once('?').unwrap_or((address, ""));
        Call {
            user: token.strip_prefix(&token_of("")).map(|name| format!("@{name}:localhost")),
            method: method.into(),
            path: path
                .split('/')
                .skip(1)
                .map(|part| percent_decode_str(part).decode_utf8_lossy().into())
                .collect(),
            query: url::form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
            body: body.into(),
            json: serde_json::from_slice(body).unwrap_or_default(),
        }
    }

    pub fn number(&self, name: &str) -> Option<usize> {
        self.query.get(name)?.parse().ok()
    }

    fn token(&self, name: &str) -> Result<Option<usize>, Refusal> {
        let read = |token: &String| token.strip_prefix('s')?.parse().ok();
        self.query
            .get(name)
            .map(|token| read(token).ok_or(refusal(400, "M_UNKNOWN", "Invalid stream token")))
            .transpose()
    }

    fn filter(&self) -> Value {
        self.query.get("filter").map(|filter| serde_json::from_str(filter).unwrap()).unwrap_or_default()
    }
}

impl State {
    pub fn answer(&mut self, call: &Call) -> (u16, Vec<u8>) {
        let path: Vec<_> = call.path.iter().map(String::as_str).collect();
        if let ["_matrix", "client", "v1", "media", "download", "localhost", id] = path[..]
            && let Some(bytes) = id.parse().ok().and_then(|id: usize| self.media.get(id))
            && call.user.is_some()
        {
            return (200, bytes.clone());
        }
        let (status, body) = self.route(call, &path).map_or_else(|refusal| refusal, |body| (200, body));
        (status, body.to_string().into())
    }

    fn route(&mut self, call: &Call, path: &[&str]) -> Result<Value, Refusal> {
        let user =
            || call.user.as_deref().ok_or(refusal(401, "M_UNKNOWN_TOKEN", "Invalid access token passed."));
        let body = &call.json;
        match (&*call.method, path) {
            ("GET", ["_matrix", "client", "versions"]) => Ok(json!({"versions": ["v1.11"]})),
            ("POST", ["_matrix", "client", "v3", "login"]) => {
                let is_right = body["type"] == "m.login.password" && body["password"] == PASSWORD;
                ensure(is_right, 403, "M_FORBIDDEN", "Invalid username or password")?;
                let name = body["identifier"]["user"].as_str().unwrap().trim_start_matches('@');
                Ok(json!({"access_token": token_of(name.trim_end_matches(":localhost"))}))
            }
            ("GET", ["_matrix", "client", "v1", "media", "config"]) => {
                user().map(|_| json!({"m.upload.size": MAX_UPLOAD_BYTES}))
            }
            ("POST", ["_matrix", "media", "v3", "upload"]) => {
                user()?;
                ensure(
                    call.body.len() <= MAX_UPLOAD_BYTES,
                    413,
                    "M_TOO_LARGE",
                    "Upload request body is too large",
                )?;
                self.media.push(call.body.clone());
                Ok(json!({"content_uri": format!("mxc://localhost/{}", self.media.len() - 1)}))
            }
            (_, ["_matrix", "client", "v3", "rooms", room, rest @ ..]) => {
                self.in_room(call, user()?, room, rest)
            }
            ("GET", ["_matrix", "client", "v3", "account", "whoami"]) => Ok(json!({"user_id": user()?})),
            ("GET", ["_matrix", "client", "v3", "joined_rooms"]) => {
                Ok(json!({"joined_rooms": self.rooms.joined_by(user()?)}))
            }
            ("GET", ["_matrix", "client", "v3", "sync"]) => {
                Ok(self.rooms.sync(user()?, call.token("since")?, &call.filter()["room"]))
            }
            ("POST", ["_matrix", "client", "v3", "createRoom"]) => {
                let mut options = body.clone();
                if self.encrypts_new_rooms {
                    options["initial_state"] = json!([{"type": "m.room.encryption", "content": {}}]);
                }
                Ok(json!({"room_id": self.rooms.create(user()?, &options)}))
            }
            _ => Err(refusal(404, "M_UNRECOGNIZED", "Unrecognized request")),
        }
    }

    fn in_room(&mut self, call: &Call, user: &str, room: &str, path: &[&str]) -> Result<Value, Refusal> {
        let (rooms, body) = (&mut self.rooms, &call.json);
        let membership = rooms.membership(room, user);
        let may = match (&*call.method, path) {
            ("GET", _) => rooms.has_ever_joined(room, user),
            (_, ["join" | "leave"]) => matches!(membership, "invite" | "join"),
            _ => membership == "join",
        };
        ensure(may, 403, "M_FORBIDDEN", &format!("User {user} not in room {room}"))?;
        let target = body["user_id"].as_str().unwrap_or(user);
        match (&*call.method, path) {
            ("GET", ["state"]) => return Ok(rooms.state(room)),
            ("GET", ["event", id]) => {
                return rooms.with_relations(room, id, user).ok_or(refusal(
                    404,
                    "M_NOT_FOUND",
                    "Event not found.",
                ));
            }
            ("GET", ["messages"]) => {
                let is_backwards = call.query["dir"] == "b";
                let limit = call.number("limit").unwrap_or(10).min(100);
                let page = Page { from: call.token("from")?, to: call.token("to")?, is_backwards, limit };
                return Ok(rooms.page(room, page, &call.filter()));
            }
            ("PUT", ["send" | "redact", _, _]) => return self.transact(call, user, room, path),
            ("PUT", ["typing", typist]) => {
                ensure(*typist == user, 403, "M_FORBIDDEN", "Not your typing state")?
            }
            ("PUT", ["state", kind]) => _ = rooms.add(room, user, kind, Some(""), body.clone()),
            ("POST", ["join"]) if membership == "join" => {}
            ("POST", ["join"]) => rooms.set_membership(room, user, user, "join"),
            ("POST", ["leave" | "kick"]) => rooms.set_membership(room, user, target, "leave"),
            ("POST", ["invite"]) => {
                ensure(rooms.membership(room, target) != "join", 403, "M_FORBIDDEN", "Already in the room")?;
                rooms.set_membership(room, user, target, "invite");
            }
            ("POST", ["upgrade"]) => {
                let new =
                    rooms.create(user, &json!({"creation_content": {"predecessor": {"room_id": room}}}));
                rooms.add(room, user, "m.room.tombstone", Some(""), json!({"replacement_room": new}));
                return Ok(json!({"replacement_room": new}));
            }
            _ => return Err(refusal(404, "M_UNRECOGNIZED", "Unrecognized request")),
        }
        Ok(json!({}))
    }

    /// A transaction that was used before gets its first answer, whatever its content.
    fn transact(&mut self, call: &Call, user: &str, room: &str, path: &[&str]) -> Result<Value, Refusal> {
        let key = (user.to_owned(), call.path.join("/"));
        if let Some(answer) = self.transactions.get(&key) {
            return Ok(answer.clone());
        }
        let (kind, content) = match path[0] {
            "redact" => ("m.room.redaction", json!({"redacts": path[1]})),
            _ => (path[1], call.json.clone()),
        };
        ensure(!path[2].is_empty() && kind != MEMBER, 400, "M_UNKNOWN", "Not an event to send")?;
        self.check(user, room, kind, &content)?;
        self.take_allowance(user)?;
        let answer = json!({"event_id": self.rooms.add(room, user, kind, None, content)});
        self.transactions.insert(key, answer.clone());
        Ok(answer)
    }

    fn check(&self, user: &str, room: &str, kind: &str, content: &Value) -> Result<(), Refusal> {
        ensure(content.is_object() && !has_float(content), 400, "M_BAD_JSON", "Bad JSON value")?;
        ensure(content.to_string().len() <= MAX_CONTENT_BYTES, 413, "M_TOO_LARGE", "event too large")?;
        let is_whole = content["body"].is_string() && content["msgtype"].is_string();
        ensure(kind != "m.room.message" || is_whole, 400, "M_UNKNOWN", "'body' or 'msgtype' not in content")?;
        let is_spam = content["body"].as_str().is_some_and(|body| body.contains("buy-now"));
        ensure(!is_spam, 403, "M_FORBIDDEN", "This message has been rejected as probable spam")?;
        ensure(!self.rooms.is_muted(room, user), 403, "M_FORBIDDEN", "user_level < send_level")?;
        let relation = &content["m.relates_to"];
        let Some(id) = relation["event_id"].as_str() else { return Ok(()) };
        let target = self.rooms.event(room, id).ok_or(refusal(
            400,
            "M_UNKNOWN",
            "Can't send relation to unknown event",
        ))?;
        let is_nested =
            relation["rel_type"] == "m.thread" && target["content"]["m.relates_to"]["rel_type"].is_string();
        ensure(!is_nested, 400, "M_UNKNOWN", "Cannot start threads from an event with a relation")?;
        let is_repeat = kind == "m.reaction"
            && self.rooms.related(id).any(|it| it["sender"] == user && it["content"] == *content);
        ensure(!is_repeat, 400, "M_DUPLICATE_ANNOTATION", "Can't send same reaction twice")
    }

    fn take_allowance(&mut self, user: &str) -> Result<(), Refusal> {
        if user != BOT || self.is_unlimited {
            return Ok(());
        }
        let now = Instant::now();
        let full_at = self.full_at.unwrap_or(now).max(now) + GAP;
        let wait = full_at.duration_since(now).saturating_sub(GAP * BURST);
        if !wait.is_zero() {
            return Err((
                429,
                json!({"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": wait.as_millis() as u64 + 1}),
            ));
        }
        self.full_at = Some(full_at);
        Ok(())
    }
}
