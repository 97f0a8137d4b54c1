//! What the fake Discord remembers, in the shapes that the real one sends.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Instant;

use chrono::Utc;
use serde_json::{Value, json};

use super::gateway::{Outbound, Session, intent};
use super::{BOT, Call, Fault, OTHER_BOT, SERVER, id, list, text};

const EPOCH_MS: i64 = 1_420_070_400_000;
const DIRECT_CHANNELS_FROM: i64 = 500_000_000_000_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Direct(i64),
    Text,
    Thread,
}

pub enum Response {
    /// Deferred, with the id of the placeholder.
    Thinking(i64),
    Shown(i64),
    Choices(Vec<String>),
    Done,
}

pub struct Interaction {
    pub kind: u64,
    pub user: i64,
    pub channel: i64,
    pub made: Instant,
    pub response: Option<Response>,
}

#[derive(Default)]
pub struct State {
    pub url: String,
    pub content_withheld: bool,
    pub server_unavailable: bool,
    pub heartbeat_ms: Option<u64>,
    pub channels: BTreeMap<i64, Kind>,
    pub closed: HashSet<i64>,
    pub messages: BTreeMap<i64, Value>,
    pub files: HashMap<i64, Vec<u8>>,
    pub nonces: HashMap<String, Value>,
    pub commands: Vec<Value>,
    /// By token.
    pub interactions: HashMap<String, Interaction>,
    pub whispers: Vec<(i64, String)>,
    pub session: Option<Session>,
    pub identifies: usize,
    pub calls: Vec<Call>,
    pub planned_faults: Vec<(Call, Fault)>,
    /// When each flooded route opens again.
    pub floods: HashMap<String, Instant>,
    pub refusals: Vec<String>,
    pub expected_refusals: Vec<&'static str>,
    latest_id: i64,
    /// The ids of each channel's messages, deleted ones too.
    history: HashMap<i64, Vec<i64>>,
}

pub fn user(id: i64) -> Value {
    let name = if id == BOT { "baton".into() } else { format!("user{id}") };
    json!({ "id": id.to_string(), "username": name, "discriminator": "0", "bot": id == BOT || id == OTHER_BOT })
}

pub fn buttons(message: &Value) -> impl Iterator<Item = &Value> {
    list(&message["components"]).iter().flat_map(|row| list(&row["components"]))
}

fn merged(mut base: Value, extra: Value) -> Value {
    if let (Value::Object(base), Value::Object(extra)) = (&mut base, extra) {
        base.extend(extra);
    }
    base
}

impl State {
    pub fn next_id(&mut self) -> i64 {
        self.latest_id = ((Utc::now().timestamp_millis() - EPOCH_MS) << 22).max(self.latest_id + 1);
        self.latest_id
    }

    pub fn direct_channel(&mut self, user: i64) -> i64 {
        self.channels.insert(DIRECT_CHANNELS_FROM + user, Kind::Direct(user));
        DIRECT_CHANNELS_FROM + user
    }

    fn is_direct(&self, channel: i64) -> bool {
        matches!(self.channels.get(&channel), Some(Kind::Direct(_)))
    }

    pub fn channel(&self, channel: i64) -> Value {
        let latest = self.history.get(&channel).and_then(|ids| ids.last()).map(i64::to_string);
        let own = match self.channels[&channel] {
            Kind::Direct(person) => json!({ "type": 1, "recipients": [user(person)] }),
            Kind::Text => json!({ "type": 0, "guild_id": SERVER.to_string(), "name": "general" }),
            Kind::Thread => json!({ "type": 11, "guild_id": SERVER.to_string(), "name": "a thread" }),
        };
        merged(json!({ "id": channel.to_string(), "last_message_id": latest }), own)
    }

    pub fn in_channel(&self, channel: i64) -> impl DoubleEndedIterator<Item = &Value> {
        self.history.get(&channel).into_iter().flatten().filter_map(|id| self.messages.get(id))
    }

    pub fn by_bot(&self, channel: i64) -> impl DoubleEndedIterator<Item = &Value> {
        self.in_channel(channel).filter(|message| id(&message["author"]["id"]) == BOT)
    }

    pub fn host_file(&mut self, name: &str, mime: &str, bytes: Vec<u8>) -> Value {
        let (id, size) = (self.next_id(), bytes.len());
        self.files.insert(id, bytes);
        let url = format!("{}/attachments/{id}?hm=signature", self.url);
        json!({ "id": id.to_string(), "filename": name, "content_type": mime, "size": size, "url": url, "proxy_url": url })
    }

    /// Adds a message, with `fields` in place of the defaults, and tells the bot.
    pub fn post(&mut self, author: i64, channel: i64, fields: Value) -> i64 {
        self.channels.entry(channel).or_insert(Kind::Text);
        let tagged = text(&fields["content"]).split("<@").skip(1);
        let mentions: Vec<_> =
            tagged.filter_map(|rest| rest.split_once('>')?.0.parse().ok()).map(user).collect();
        let id = self.next_id();
        let defaults = json!({
            "id": id.to_string(), "channel_id": channel.to_string(), "author": user(author), "type": 0,
            "content": "", "mentions": mentions, "mention_roles": [], "mention_everyone": false,
            "attachments": [], "embeds": [], "components": [], "pinned": false, "tts": false,
            "timestamp": Utc::now().to_rfc3339(),
        });
        let message = merged(defaults, fields);
        self.history.entry(channel).or_default().push(id);
        self.messages.insert(id, message.clone());

        let intents = self.session.as_ref().map_or(0, |session| session.intents);
        let seen = self.as_seen(&message, intents & intent::MESSAGE_CONTENT != 0);
        if self.is_direct(channel) && intents & intent::DIRECT_MESSAGES != 0 {
            self.dispatch("MESSAGE_CREATE", seen);
        } else if !self.is_direct(channel)
            && intents & intent::GUILD_MESSAGES != 0
            && !self.closed.contains(&channel)
        {
            self.dispatch("MESSAGE_CREATE", merged(seen, json!({ "guild_id": SERVER.to_string() })));
        }
        id
    }

    /// Without the intent, a bot may read only direct messages, its own, and those that mention it.
    pub fn as_seen(&self, message: &Value, has_intent: bool) -> Value {
        let mut involved = list(&message["mentions"]).iter().chain([&message["author"]]);
        if has_intent
            || self.is_direct(id(&message["channel_id"]))
            || involved.any(|user| id(&user["id"]) == BOT)
        {
            return message.clone();
        }
        merged(message.clone(), json!({ "content": "", "attachments": [], "message_snapshots": [] }))
    }

    /// Gives the interaction's token.
    pub fn interact(&mut self, person: i64, channel: i64, fields: Value) -> String {
        self.channels.entry(channel).or_insert(Kind::Text);
        let id = self.next_id();
        let token = format!("interaction-token-{id}");
        let kind = fields["type"].as_u64().unwrap();
        let interaction = Interaction { kind, user: person, channel, made: Instant::now(), response: None };
        self.interactions.insert(token.clone(), interaction);
        let member = json!({ "user": user(person), "roles": [], "deaf": false, "mute": false, "flags": 0 });
        let who = match self.is_direct(channel) {
            true => json!({ "user": user(person) }),
            false => json!({ "member": member, "guild_id": SERVER.to_string() }),
        };
        let common = json!({
            "id": id.to_string(), "application_id": BOT.to_string(), "token": token, "version": 1,
            "channel_id": channel.to_string(), "channel": self.channel(channel), "locale": "en-GB",
            "entitlements": [], "attachment_size_limit": 10 << 20,
        });
        self.dispatch("INTERACTION_CREATE", merged(merged(common, who), fields));
        token
    }

    /// An event waits in the session while the bot is away, and is lost if there is no session.
    pub fn dispatch(&mut self, name: &str, data: Value) {
        let Some(session) = &mut self.session else { return };
        let frame = json!({ "op": 0, "t": name, "s": session.events.len() + 1, "d": data }).to_string();
        session.events.push(frame.clone());
        if let Some(socket) = &session.socket {
            drop(socket.send(Outbound::Frame(frame)));
        }
    }

    pub fn hang_up(&mut self, how: Outbound) {
        if let Some(socket) = self.session.as_mut().and_then(|session| session.socket.take()) {
            drop(socket.send(how));
        }
    }
}
