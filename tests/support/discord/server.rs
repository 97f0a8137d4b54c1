//! The fake's one server: the bot's permissions in it, and its threads.

use serde_json::{Value, json};

use super::api::{Refused, UNKNOWN_MESSAGE, length, require};
use super::state::{Kind, State, user};
use super::{BOT, ROLE, SERVER, id, text};

pub mod permission {
    pub const ADD_REACTIONS: u64 = 1 << 6;
    pub const VIEW_CHANNEL: u64 = 1 << 10;
    pub const SEND_MESSAGES: u64 = 1 << 11;
    pub const ATTACH_FILES: u64 = 1 << 15;
    pub const READ_HISTORY: u64 = 1 << 16;
    pub const CREATE_THREADS: u64 = 1 << 35;
    pub const SEND_IN_THREADS: u64 = 1 << 38;
    pub const SEND_VOICE: u64 = 1 << 46;

    /// What the bot's role has.
    pub const GRANTED: u64 = ADD_REACTIONS
        | VIEW_CHANNEL
        | SEND_MESSAGES
        | ATTACH_FILES
        | READ_HISTORY
        | CREATE_THREADS
        | SEND_IN_THREADS
        | SEND_VOICE;
}

const WRONG_KIND: Refused = Refused(400, 50024, "Cannot execute action on this channel type");

pub struct Thread {
    pub parent: i64,
    pub owner: i64,
    pub name: String,
    pub is_archived: bool,
}

impl State {
    /// A thread has its channel's permissions.
    pub fn may(&self, channel: i64, permission: u64) -> bool {
        let channel = self.threads.get(&channel).map_or(channel, |thread| thread.parent);
        self.denied.get(&channel).is_none_or(|denied| denied & permission == 0)
    }

    pub fn demand(&self, channel: i64, permission: u64) -> Result<(), Refused> {
        self.may(channel, permission).then_some(()).ok_or(Refused(403, 50013, "Missing Permissions"))
    }

    pub fn overwrites(&self, channel: i64) -> Value {
        let overwrite = |denied: &u64| json!({ "id": ROLE.to_string(), "type": 0, "allow": "0", "deny": denied.to_string() });
        self.denied.get(&channel).map(overwrite).into_iter().collect()
    }

    /// GUILD_CREATE, which lists hidden channels too.
    pub fn described(&self) -> Value {
        let is_listed = |kind: &Kind| matches!(kind, Kind::Text | Kind::Forum);
        let channels = self.channels.iter().filter(|(_, kind)| is_listed(kind));
        json!({
            "id": SERVER.to_string(),
            "channels": Vec::from_iter(channels.map(|(&id, _)| self.channel(id))),
            "threads": self.active_threads(),
            "roles": [
                { "id": SERVER.to_string(), "permissions": "0" },
                { "id": ROLE.to_string(), "permissions": permission::GRANTED.to_string(), "tags": { "bot_id": BOT.to_string() } },
            ],
            "members": [{ "user": user(BOT), "roles": [ROLE.to_string()] }],
        })
    }

    pub fn active_threads(&self) -> Vec<Value> {
        self.threads
            .iter()
            .filter(|(_, thread)| !thread.is_archived)
            .map(|(&id, _)| self.channel(id))
            .collect()
    }

    pub fn add_thread(&mut self, id: i64, parent: i64, owner: i64, name: &str) -> i64 {
        self.channels.entry(parent).or_insert(Kind::Text);
        self.channels.insert(id, Kind::Thread);
        self.threads.insert(id, Thread { parent, owner, name: name.into(), is_archived: false });
        self.dispatch("THREAD_CREATE", self.channel(id));
        id
    }

    /// A forum's thread has the id of its first message.
    pub fn add_post(&mut self, forum: i64, author: i64, title: &str, content: &str) -> i64 {
        self.channels.insert(forum, Kind::Forum);
        let id = self.next_id();
        self.add_thread(id, forum, author, title);
        self.post_as(id, author, id, json!({ "content": content }))
    }

    /// The bot asks for a thread, on a message or without one.
    pub fn open_thread(&mut self, channel: i64, on: Option<i64>, body: &Value) -> Result<Value, Refused> {
        require((1..=100).contains(&length(&body["name"])), "a thread's name is 1 to 100 characters")?;
        let name = text(&body["name"]);
        let thread = match (self.channels[&channel], on) {
            (Kind::Text, Some(message)) => {
                self.demand(channel, permission::CREATE_THREADS)?;
                self.in_channel(channel).find(|found| id(&found["id"]) == message).ok_or(UNKNOWN_MESSAGE)?;
                if self.threads.contains_key(&message) {
                    return Err(Refused(400, 160004, "A thread has already been created for this message"));
                }
                self.add_thread(message, channel, BOT, name)
            }
            (Kind::Text, None) => {
                self.demand(channel, permission::CREATE_THREADS)?;
                require(body["type"] == 11, "without a type the thread is private, and nobody sees it")?;
                let id = self.next_id();
                self.add_thread(id, channel, BOT, name)
            }
            (Kind::Forum, None) => {
                self.demand(channel, permission::SEND_MESSAGES)?;
                self.check(&body["message"])?;
                require(length(&body["message"]["content"]) > 0, "a post needs a message")?;
                self.add_post(channel, BOT, name, text(&body["message"]["content"]))
            }
            _ => return Err(WRONG_KIND),
        };
        Ok(self.channel(thread))
    }
}
