//! The workspace: its channels, messages and files, and the events that they cause.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Instant;

use serde_json::{Value, json};

use super::api::Arguments;
use super::socket::Sockets;
use super::{BOT, Failure, GROUP};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Public,
    Direct,
    GroupDm,
}

pub struct Channel {
    pub kind: Kind,
    /// The other person in a direct chat.
    pub user: Option<String>,
    pub has_bot: bool,
    pub is_broken: bool,
    /// By `ts`, with the replies.
    pub messages: BTreeMap<String, Value>,
}

pub struct File {
    pub name: String,
    pub mime: String,
    pub length: usize,
    pub bytes: Option<Vec<u8>>,
    pub is_shared: bool,
    pub moved_to: Option<String>,
}

#[derive(Default)]
pub struct State {
    pub origin: String,
    pub team: &'static str,
    pub app: &'static str,
    pub scopes: Vec<String>,
    subscriptions: Vec<String>,
    pub channels: BTreeMap<String, Channel>,
    pub files: HashMap<String, File>,
    pub sockets: Sockets,
    pub failures: HashMap<String, VecDeque<Failure>>,
    /// A call that is yet to take effect.
    pub late: Option<(String, Arguments)>,
    pub calls: HashMap<String, usize>,
    pub has_rate_limits: bool,
    /// When each rate limit's allowance is full again.
    pub full_at: HashMap<String, Instant>,
    pub refusals: Vec<String>,
    pub expected: Vec<&'static str>,
    pub pings: usize,
    last_ts: i64,
}

/// The list of strings at this place in the app's manifest.
pub fn manifest(pointer: &str) -> Vec<String> {
    let manifest: Value = serde_json::from_str(baton_slack::SPEC.manifest.unwrap()).unwrap();
    serde_json::from_value(manifest.pointer(pointer).unwrap().clone()).unwrap()
}

pub fn direct_id(account: &str) -> String {
    format!("D{}", &account[1..])
}

pub fn thread_of(message: &Value) -> Option<&str> {
    message["thread_ts"].as_str().filter(|parent| message["ts"] != *parent)
}

/// `base`, with the fields of `more`.
pub fn merged(mut base: Value, more: Value) -> Value {
    let fields = more.as_object().unwrap().clone().into_iter();
    base.as_object_mut().unwrap().extend(fields.filter(|(_, value)| !value.is_null()));
    base
}

impl Kind {
    /// As scopes and subscriptions name it.
    pub fn word(self) -> &'static str {
        match self {
            Kind::Public => "channels",
            Kind::Direct => "im",
            Kind::GroupDm => "mpim",
        }
    }

    pub fn type_name(self) -> &'static str {
        if self == Kind::Public { "channel" } else { self.word() }
    }
}

impl State {
    pub fn new() -> State {
        let mut state = State {
            team: "T0ACME",
            app: "A0BATON",
            scopes: manifest("/oauth_config/scopes/bot"),
            subscriptions: manifest("/settings/event_subscriptions/bot_events"),
            has_rate_limits: true,
            // A wrong token is the doing of the test.
            expected: vec!["invalid_auth"],
            ..State::default()
        };
        state.add_channel(GROUP, Kind::Public, None);
        state
    }

    pub fn next_ts(&mut self) -> String {
        self.last_ts = chrono::Utc::now().timestamp_micros().max(self.last_ts + 1);
        format!("{}.{:06}", self.last_ts / 1_000_000, self.last_ts % 1_000_000)
    }

    pub fn add_channel(&mut self, id: &str, kind: Kind, user: Option<String>) {
        let channel = Channel { kind, user, has_bot: true, is_broken: false, messages: BTreeMap::new() };
        self.channels.entry(id.into()).or_insert(channel);
    }

    pub fn open_direct(&mut self, account: &str) -> String {
        self.add_channel(&direct_id(account), Kind::Direct, Some(account.into()));
        direct_id(account)
    }

    #[track_caller]
    pub fn channel(&mut self, id: &str) -> &mut Channel {
        self.channels.get_mut(id).unwrap()
    }

    pub fn add_file(&mut self, name: &str, mime: &str, length: usize, bytes: Option<Vec<u8>>) -> String {
        let id = format!("F{:08}", self.files.len());
        let file =
            File { name: name.into(), mime: mime.into(), length, bytes, is_shared: false, moved_to: None };
        self.files.insert(id.clone(), file);
        id
    }

    pub fn describe_file(&self, id: &str) -> Value {
        let (file, url) = (&self.files[id], format!("{}/files-pri/{id}", self.origin));
        json!({ "id": id, "name": file.name, "mimetype": file.mime, "size": file.length, "url_private": url })
    }

    pub fn add_message(&mut self, channel: &str, message: Value) -> Value {
        let ts = self.next_ts();
        let mut message = merged(json!({ "type": "message", "ts": ts, "text": "" }), message);
        let messages = &mut self.channel(channel).messages;
        if let Some(parent) = thread_of(&message).and_then(|parent| messages.get_mut(parent)) {
            parent["thread_ts"] = parent["ts"].clone();
            parent["reply_count"] = (parent["reply_count"].as_u64().unwrap_or(0) + 1).into();
            parent["latest_reply"] = ts.clone().into();
            message["parent_user_id"] = parent["user"].clone();
        }
        messages.insert(ts, message.clone());
        let is_mention = message["text"].as_str().unwrap().contains(&format!("<@{BOT}>"));
        if is_mention && self.channel(channel).kind != Kind::Direct {
            self.announce(channel, merged(message.clone(), json!({ "type": "app_mention" })));
        }
        self.announce(channel, message.clone());
        message
    }

    pub fn change_message(&mut self, channel: &str, ts: &str, change: impl FnOnce(&mut Value)) {
        let message = self.channel(channel).messages.get_mut(ts).unwrap();
        let previous = message.clone();
        change(message);
        let event = json!({
            "type": "message", "subtype": "message_changed", "hidden": true,
            "message": message.clone(), "previous_message": previous,
        });
        let event = merged(event, json!({ "ts": self.next_ts() }));
        self.announce(channel, event);
    }

    /// Only to an app that is in the channel, and has subscribed.
    pub fn announce(&mut self, channel: &str, event: Value) {
        let Channel { kind, has_bot, .. } = *self.channel(channel);
        let (subscription, channel_type) = match event["type"] == "message" {
            true => (format!("message.{}", kind.word()), Some(kind.type_name())),
            false => ("app_mention".into(), None),
        };
        if has_bot && self.subscriptions.contains(&subscription) {
            let place = json!({ "channel": channel, "channel_type": channel_type, "event_ts": event["ts"] });
            self.send_event(merged(event, place));
        }
    }

    pub fn send_event(&mut self, event: Value) -> Option<String> {
        let id = format!("Ev{}", self.next_ts().replace('.', ""));
        let payload =
            json!({ "type": "event_callback", "team_id": self.team, "event_id": id, "event": event });
        self.sockets.send("events_api", payload)
    }
}
