//! What a reader sees in the rooms that the bot has joined.

use std::collections::HashMap;

use serde_json::Value;

use super::{BOT, Matrix, encode, string};
use crate::support::{until, wait_for};

#[derive(Default)]
pub struct View {
    rooms: HashMap<String, Timeline>,
    /// Each account's rooms that began as direct chats, oldest first.
    direct: HashMap<String, Vec<String>>,
    /// The room that each person writes in.
    writes_in: HashMap<i64, String>,
}

#[derive(Default)]
struct Timeline {
    events: Vec<Value>,
    end: Option<String>,
}

/// A message of the bot's, after any edits.
#[derive(Clone, Debug)]
pub struct Message {
    pub id: String,
    pub text: String,
    pub content: Value,
    /// Its `m.relates_to`.
    pub relation: Value,
}

impl Message {
    pub fn thread(&self) -> Option<&str> {
        self.relation["event_id"].as_str().filter(|_| self.relation["rel_type"] == "m.thread")
    }
}

impl Matrix {
    /// Reads only what is new, so that waiting stays cheap in a long room.
    fn with_events<T>(&self, room: &str, read: impl FnOnce(&[Value]) -> T) -> T {
        let mut view = self.view.lock().unwrap();
        let mut timeline = view.rooms.remove(room).unwrap_or_default();
        loop {
            let from = timeline.end.as_ref().map(|end| format!("&from={}", encode(end))).unwrap_or_default();
            let path = format!("client/v3/rooms/{}/messages?dir=f&limit=500{from}", encode(room));
            let page: Value = serde_json::from_slice(&self.request(BOT, "GET", &path, b"").1).unwrap();
            let Some(chunk) = page["chunk"].as_array().filter(|chunk| !chunk.is_empty()) else { break };
            timeline.events.extend(chunk.iter().cloned());
            timeline.end = Some(string(&page["end"]));
        }
        let found = read(&timeline.events);
        if !timeline.events.is_empty() {
            view.rooms.insert(room.into(), timeline);
        }
        found
    }

    /// All that the bot sent in a room, edits and reactions included.
    pub fn sent(&self, room: &str) -> Vec<Value> {
        let bot = self.id(BOT);
        self.with_events(room, |events| {
            events.iter().filter(|event| event["sender"] == bot).cloned().collect()
        })
    }

    /// Those in threads too.
    pub fn messages(&self, room: &str) -> Vec<Message> {
        let mut messages: Vec<Message> = Vec::new();
        for event in self.sent(room) {
            let (content, relation) = (&event["content"], &event["content"]["m.relates_to"]);
            if event["type"] == "m.room.redaction" {
                let is_target = |it: &Message| event["redacts"] == it.id || content["redacts"] == it.id;
                if let Some(place) = messages.iter().rposition(is_target) {
                    messages.remove(place);
                }
            } else if relation["rel_type"] == "m.replace" {
                if let Some(message) = messages.iter_mut().rfind(|message| relation["event_id"] == message.id)
                {
                    message.content = content["m.new_content"].clone();
                    message.text = string(&message.content["body"]);
                }
            } else if let Some(text) = content["body"].as_str() {
                let id = string(&event["event_id"]);
                messages.push(Message {
                    id,
                    text: text.into(),
                    content: content.clone(),
                    relation: relation.clone(),
                });
            }
        }
        messages
    }

    pub fn screen(&self, room: &str) -> String {
        self.messages(room).into_iter().map(|message| message.text).collect::<Vec<_>>().join("\n")
    }

    /// The newest message with this text in it.
    #[track_caller]
    pub fn wait_for(&self, room: &str, text: &str) -> Message {
        wait_for(&format!("{text:?} in {room}"), || {
            self.messages(room).into_iter().rfind(|it| it.text.contains(text))
        })
    }

    #[track_caller]
    pub fn wait_for_bot(&self, reader: i64, room: &str, membership: &str) {
        until(&format!("the bot to {membership} {room}"), || {
            self.membership(reader, room, BOT) == membership
        });
    }

    /// The keys of the bot's reactions to an event.
    pub fn reactions(&self, room: &str, event: &str) -> Vec<String> {
        let relations = self.sent(room).into_iter().map(|sent| sent["content"]["m.relates_to"].clone());
        relations
            .filter(|it| it["event_id"] == event)
            .filter_map(|it| it["key"].as_str().map(Into::into))
            .collect()
    }

    pub fn bots_rooms(&self) -> Vec<String> {
        let joined = self.call(BOT, "GET", "joined_rooms", Value::Null);
        joined["joined_rooms"].as_array().unwrap().iter().map(string).collect()
    }

    /// The rooms that began as this person's direct chat, whoever created them, and that the bot has joined.
    pub fn direct_rooms(&self, user: i64) -> Vec<String> {
        let bot = self.id(BOT);
        let partner = |events: &[Value]| {
            let is_direct = |event: &&Value| {
                event["content"]["is_direct"] == true && event["content"]["membership"] == "invite"
            };
            let invitation = events.iter().find(is_direct)?;
            Some(string(&invitation[if invitation["sender"] == bot { "state_key" } else { "sender" }]))
        };
        for room in self.bots_rooms() {
            let is_known = self.view.lock().unwrap().direct.values().flatten().any(|known| *known == room);
            if !is_known && let Some(person) = self.with_events(&room, partner) {
                let mut view = self.view.lock().unwrap();
                let rooms = view.direct.entry(person).or_default();
                if !rooms.contains(&room) {
                    rooms.push(room);
                }
            }
        }
        self.view.lock().unwrap().direct.get(&self.id(user)).cloned().unwrap_or_default()
    }

    /// The room of [`Place::Direct`](crate::support::chat::Place::Direct): the one that the bot has invited
    /// the person to, or else a new one.
    pub fn direct(&self, user: i64) -> String {
        if let Some(room) = self.view.lock().unwrap().writes_in.get(&user) {
            return room.clone();
        }
        let offered = self.direct_rooms(user).pop().inspect(|room| self.join(user, room));
        let room = offered.unwrap_or_else(|| self.start_chat(user, false));
        self.view.lock().unwrap().writes_in.insert(user, room.clone());
        room
    }
}
