//! People on Matrix. All that they do is a call to the client API, so it works on the fake and on Synapse.

mod chat;
mod fake;
mod rooms;
mod routes;
mod synapse;
mod view;

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::world::{MEMBER, OWNER, STRANGER, World};
pub use fake::Fake;
use synapse::Synapse;
use view::View;

/// The bot's number, for doing something as the bot.
pub const BOT: i64 = 1;
/// Every account's.
pub const PASSWORD: &str = "heron-at-dusk";

pub struct Matrix {
    server: Homeserver,
    /// Makes the accounts on a shared server this test's own.
    suffix: String,
    /// The room of [`Place::Group`](super::chat::Place::Group).
    pub group: String,
    tokens: Mutex<HashMap<i64, String>>,
    view: Mutex<View>,
}

enum Homeserver {
    Fake(Fake),
    Synapse(&'static Synapse),
}

impl World {
    pub fn add_matrix(&self) -> Matrix {
        Matrix::set_up(self, Homeserver::Fake(Fake::start()), String::new())
    }

    pub fn add_synapse(&self) -> Matrix {
        Matrix::set_up(self, Homeserver::Synapse(Synapse::shared()), format!("-{}", unique()))
    }
}

fn unique() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

fn encode(id: &str) -> String {
    utf8_percent_encode(id, NON_ALPHANUMERIC).to_string()
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string")).into()
}

pub fn text(body: &str) -> Value {
    json!({"msgtype": "m.text", "body": body, "m.mentions": {}})
}

pub fn in_thread(root: &str, mut content: Value) -> Value {
    content["m.relates_to"] = json!({
        "rel_type": "m.thread", "event_id": root, "is_falling_back": true, "m.in_reply_to": {"event_id": root},
    });
    content
}

impl Matrix {
    fn set_up(world: &World, server: Homeserver, suffix: String) -> Matrix {
        let (group, tokens, view) = Default::default();
        let mut matrix = Matrix { server, suffix, group, tokens, view };
        matrix.group = matrix.create_room(OWNER, json!({"name": "Team"}));
        for user in [MEMBER, STRANGER, BOT] {
            matrix.invite(OWNER, &matrix.group, user);
            matrix.join(user, &matrix.group);
        }
        world.configure(&format!(
            "matrix = {{ homeserver = '{}', token = '{}' }}
             users.owner.matrix = '{}'
             users.sam.matrix = '{}'",
            matrix.url(),
            matrix.token(BOT),
            matrix.id(OWNER),
            matrix.id(MEMBER),
        ));
        matrix
    }

    #[track_caller]
    pub fn fake(&self) -> &Fake {
        let Homeserver::Fake(fake) = &self.server else { panic!("only the fake can do that") };
        fake
    }

    pub fn url(&self) -> &str {
        match &self.server {
            Homeserver::Fake(fake) => fake.url(),
            Homeserver::Synapse(synapse) => &synapse.url,
        }
    }

    /// It is the display name too.
    pub fn name(&self, user: i64) -> String {
        if user == BOT { format!("baton{}", self.suffix) } else { format!("user{user}{}", self.suffix) }
    }

    pub fn id(&self, user: i64) -> String {
        format!("@{}:localhost", self.name(user))
    }

    pub fn token(&self, user: i64) -> String {
        let register = || match &self.server {
            Homeserver::Fake(_) => fake::token_of(&self.name(user)),
            Homeserver::Synapse(synapse) => synapse.register(&self.name(user), user == BOT),
        };
        self.tokens.lock().unwrap().entry(user).or_insert_with(register).clone()
    }

    /// The status and the body. `path` follows `/_matrix/`.
    pub fn request(&self, user: i64, method: &str, path: &str, body: &[u8]) -> (u16, Vec<u8>) {
        let (token, path) = (self.token(user), format!("/_matrix/{path}"));
        match &self.server {
            Homeserver::Fake(fake) => fake.request(&token, method, &path, body),
            Homeserver::Synapse(synapse) => synapse.request(&token, method, &path, body),
        }
    }

    #[track_caller]
    fn bytes(&self, user: i64, method: &str, path: &str, body: &[u8]) -> Vec<u8> {
        let (status, answer) = self.request(user, method, path, body);
        assert_eq!(status, 200, "{method} {path}: {}", String::from_utf8_lossy(&answer));
        answer
    }

    #[track_caller]
    fn call(&self, user: i64, method: &str, path: &str, body: Value) -> Value {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        serde_json::from_slice(&self.bytes(user, method, &format!("client/v3/{path}"), body.as_bytes()))
            .unwrap()
    }

    #[track_caller]
    fn in_room(&self, user: i64, method: &str, room: &str, path: &str, body: Value) -> Value {
        self.call(user, method, &format!("rooms/{}/{path}", encode(room)), body)
    }

    pub fn create_room(&self, user: i64, mut options: Value) -> String {
        options["preset"] = "private_chat".into();
        string(&self.call(user, "POST", "createRoom", options)["room_id"])
    }

    /// Starts a direct chat with the bot, as Element does unless `is_encrypted` is off.
    pub fn start_chat(&self, user: i64, is_encrypted: bool) -> String {
        let encryption =
            json!({"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}});
        let state = Vec::from_iter(is_encrypted.then_some(encryption));
        self.create_room(user, json!({"is_direct": true, "invite": [self.id(BOT)], "initial_state": state}))
    }

    pub fn invite(&self, user: i64, room: &str, guest: i64) {
        self.token(guest);
        self.in_room(user, "POST", room, "invite", json!({"user_id": self.id(guest)}));
    }

    pub fn kick(&self, user: i64, room: &str, guest: i64) {
        self.in_room(user, "POST", room, "kick", json!({"user_id": self.id(guest)}));
    }

    pub fn join(&self, user: i64, room: &str) {
        self.in_room(user, "POST", room, "join", json!({}));
    }

    pub fn leave(&self, user: i64, room: &str) {
        self.in_room(user, "POST", room, "leave", json!({}));
    }

    /// Gives the new room.
    pub fn upgrade(&self, user: i64, room: &str) -> String {
        string(&self.in_room(user, "POST", room, "upgrade", json!({"new_version": "11"}))["replacement_room"])
    }

    pub fn set_state(&self, user: i64, room: &str, kind: &str, content: Value) {
        self.in_room(user, "PUT", room, &format!("state/{kind}"), content);
    }

    /// `user`'s membership, as `reader` sees it. It is empty if there has never been one.
    pub fn membership(&self, reader: i64, room: &str, user: i64) -> String {
        let state = self.in_room(reader, "GET", room, "state", Value::Null);
        let event = state.as_array().unwrap().iter().find(|event| event["state_key"] == self.id(user));
        event.map(|event| string(&event["content"]["membership"])).unwrap_or_default()
    }

    /// Gives the event's id.
    pub fn send_event(&self, user: i64, room: &str, kind: &str, content: Value) -> String {
        string(
            &self.in_room(user, "PUT", room, &format!("send/{kind}/test{}", unique()), content)["event_id"],
        )
    }

    pub fn send(&self, user: i64, room: &str, content: Value) -> String {
        self.send_event(user, room, "m.room.message", content)
    }

    pub fn write(&self, user: i64, room: &str, body: &str) -> String {
        self.send(user, room, text(body))
    }

    /// A message that opens with the bot's pill, as Element writes it.
    pub fn mentioning(&self, body: &str) -> Value {
        let (id, name) = (self.id(BOT), self.name(BOT));
        json!({
            "msgtype": "m.text",
            "body": format!("{name}: {body}"),
            "format": "org.matrix.custom.html",
            "formatted_body": format!("<a href=\"https://matrix.to/#/{id}\">{name}</a>: {body}"),
            "m.mentions": {"user_ids": [id]},
        })
    }

    pub fn edit(&self, user: i64, room: &str, event: &str, new: Value) {
        let mut content = text(&format!("* {}", string(&new["body"])));
        content["m.new_content"] = new;
        content["m.relates_to"] = json!({"rel_type": "m.replace", "event_id": event});
        self.send(user, room, content);
    }

    pub fn react(&self, user: i64, room: &str, event: &str, key: &str) {
        let relation = json!({"rel_type": "m.annotation", "event_id": event, "key": key});
        self.send_event(user, room, "m.reaction", json!({"m.relates_to": relation}));
    }

    /// Uploads a file, and gives a message with it and no caption.
    pub fn file(&self, user: i64, kind: &str, name: &str, bytes: &[u8]) -> Value {
        let answer = self.bytes(user, "POST", &format!("media/v3/upload?filename={}", encode(name)), bytes);
        let url = &serde_json::from_slice::<Value>(&answer).unwrap()["content_uri"];
        json!({"msgtype": kind, "body": name, "filename": name, "url": url, "info": {"size": bytes.len()}})
    }

    pub fn download(&self, content: &Value) -> Vec<u8> {
        let path = string(&content["url"]).replace("mxc://", "client/v1/media/download/");
        self.bytes(OWNER, "GET", &path, b"")
    }
}
