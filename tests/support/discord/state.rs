//! What the fake Discord remembers, in the shapes that the real one sends.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Instant;

use chrono::Utc;
use serde_json::{Value, json};

use super::gateway::{Outbound, Session, intent};
use super::limits::Limits;
use super::server::Thread;
use super::{BOT, Call, Fault, OTHER_BOT, SERVER, id, list, permission, text};

const EPOCH_MS: i64 = 1_420_070_400_000;
const CATEGORY: i64 = 7;
const DIRECT_CHANNELS_FROM: i64 = 500_000_000_000_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Direct(i64),
    Text,
    Forum,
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
    pub id: i64,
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
    pub threads: BTreeMap<i64, Thread>,
    /// The permissions that the bot lacks, by channel.
    pub denied: HashMap<i64, u64>,
    pub messages: BTreeMap<i64, Value>,
    pub files: HashMap<i64, Vec<u8>>,
    pub nonces: HashMap<String, Value>,
    pub commands: Vec<Value>,
    /// By token.
    pub interactions: HashMap<String, Interaction>,
    pub whispers: Vec<(i64, String)>,
    /// The channel and text of each message of the bot that made a sound, as it was posted.
    pub notifications: Vec<(i64, String)>,
    pub session: Option<Session>,
    pub identifies: usize,
    /// As if each came on a new day.
    pub identifies_are_free: bool,
    /// With the method and path of each.
    pub calls: Vec<(Call, String)>,
    pub planned_faults: Vec<(Call, Fault)>,
    /// Routes whose calls are left waiting.
    pub stalled: HashSet<String>,
    pub limits: Limits,
    pub refusals: Vec<String>,
    pub expected_refusals: Vec<&'static str>,
    latest_id: i64,
    /// The ids of each channel's messages, deleted ones too.
    history: HashMap<i64, BTreeSet<i64>>,
}

/// With fields that Discord's spec allows and that stricter libraries refuse.
pub fn user(id: i64) -> Value {
    let name = if id == BOT { "baton".into() } else { format!("user{id}") };
    json!({
        "id": id.to_string(), "username": name, "global_name": null, "discriminator": "0",
        "bot": id == BOT || id == OTHER_BOT, "flags": 1u64 << 44,
        "avatar_decoration_data": { "asset": "a_1", "sku_id": null },
    })
}

pub fn buttons(message: &Value) -> impl Iterator<Item = &Value> {
    list(&message["components"]).iter().flat_map(|row| list(&row["components"]))
}

/// The fields that Discord works out from a message's text.
pub fn mentions_in(content: &str) -> Value {
    let tags = || content.split("<@").skip(1).filter_map(|rest| Some(rest.split_once('>')?.0));
    json!({
        "content": content,
        "mentions": Vec::from_iter(tags().filter_map(|tag| tag.parse().ok()).map(user)),
        "mention_roles": Vec::from_iter(tags().filter_map(|tag| tag.strip_prefix('&'))),
    })
}

pub fn merged(mut base: Value, extra: Value) -> Value {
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
            Kind::Thread => {
                let Thread { parent, owner, name, .. } = &self.threads[&channel];
                json!({
                    "type": 11, "guild_id": SERVER.to_string(), "name": name,
                    "parent_id": parent.to_string(), "owner_id": owner.to_string(),
                })
            }
            kind => json!({
                "type": if kind == Kind::Forum { 15 } else { 0 }, "guild_id": SERVER.to_string(), "name": "general",
                "parent_id": CATEGORY.to_string(), "permission_overwrites": self.overwrites(channel),
            }),
        };
        merged(json!({ "id": channel.to_string(), "last_message_id": latest }), own)
    }

    pub fn in_channel(&self, channel: i64) -> impl DoubleEndedIterator<Item = &Value> {
        self.since(channel, 0)
    }

    /// The channel's messages from this id on.
    pub fn since(&self, channel: i64, first: i64) -> impl DoubleEndedIterator<Item = &Value> {
        let ids = self.history.get(&channel).into_iter().flat_map(move |ids| ids.range(first..));
        ids.filter_map(|id| self.messages.get(id))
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
        let id = self.next_id();
        self.post_as(id, author, channel, fields)
    }

    pub fn post_as(&mut self, id: i64, author: i64, channel: i64, fields: Value) -> i64 {
        self.channels.entry(channel).or_insert(Kind::Text);
        let defaults = json!({
            "id": id.to_string(), "channel_id": channel.to_string(), "author": user(author), "type": 0,
            "content": "", "mention_everyone": false, "edited_timestamp": null, "flags": 0,
            "attachments": [], "embeds": [], "components": [], "pinned": false, "tts": false,
            "timestamp": Utc::now().to_rfc3339(),
        });
        let message = merged(merged(defaults, mentions_in(text(&fields["content"]))), fields);
        self.history.entry(channel).or_default().insert(id);
        self.messages.insert(id, message.clone());
        self.announce("MESSAGE_CREATE", &message);
        id
    }

    pub fn forward(&mut self, person: i64, channel: i64, original: i64) -> i64 {
        self.post(person, channel, json!({ "message_snapshots": [{ "message": self.messages[&original] }] }))
    }

    /// Changes a message and tells the bot.
    pub fn update(&mut self, message: i64, fields: Value) -> Value {
        let updated = merged(self.messages[&message].clone(), fields);
        self.messages.insert(message, updated.clone());
        self.announce("MESSAGE_UPDATE", &updated);
        updated
    }

    fn announce(&mut self, event: &str, message: &Value) {
        let channel = id(&message["channel_id"]);
        let intents = self.session.as_ref().map_or(0, |session| session.intents);
        let seen = self.as_seen(message, intents & intent::MESSAGE_CONTENT != 0);
        if self.is_direct(channel) && intents & intent::DIRECT_MESSAGES != 0 {
            self.dispatch(event, seen);
        } else if !self.is_direct(channel)
            && intents & intent::GUILD_MESSAGES != 0
            && self.may(channel, permission::VIEW_CHANNEL)
        {
            self.dispatch(event, merged(seen, json!({ "guild_id": SERVER.to_string() })));
        }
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
        merged(
            message.clone(),
            json!({ "content": "", "attachments": [], "embeds": [], "components": [], "poll": null, "message_snapshots": [] }),
        )
    }

    /// Gives the interaction's token.
    pub fn interact(&mut self, person: i64, channel: i64, fields: Value) -> String {
        self.channels.entry(channel).or_insert(Kind::Text);
        let id = self.next_id();
        let token = format!("interaction-token-{id}");
        let kind = fields["type"].as_u64().unwrap();
        let interaction =
            Interaction { id, kind, user: person, channel, made: Instant::now(), response: None };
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
