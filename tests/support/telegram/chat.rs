//! The fake Telegram, for the tests that all platforms share.

use std::time::Duration;

use serde_json::{Value, json};

use super::{BOT_NAME, Message, Setting, Telegram};
use crate::support::chat::{ChatPlatform, Fault, Place};
use crate::support::wait_for;
use crate::support::world::World;

const GROUP: i64 = -100_500;

fn chat_and_topic(place: &Place) -> (i64, Option<i64>) {
    match place {
        Place::Direct(user) => (*user, None),
        Place::Group => (GROUP, None),
        Place::Thread(topic) => (GROUP, Some(topic.parse().unwrap())),
    }
}

impl Telegram {
    fn send_in(&self, user: i64, place: &Place, mut fields: Value) {
        let (chat, topic) = chat_and_topic(place);
        if let Some(topic) = topic {
            fields["message_thread_id"] = topic.into();
            fields["is_topic_message"] = true.into();
        }
        self.send(chat, user, fields);
    }

    fn messages_in(&self, place: &Place) -> impl DoubleEndedIterator<Item = Message> {
        let (chat, topic) = chat_and_topic(place);
        self.messages(chat).into_iter().filter(move |message| message.topic == topic)
    }
}

impl ChatPlatform for Telegram {
    fn add_to(world: &World) -> Telegram {
        let telegram = world.add_telegram();
        telegram.set(GROUP, Setting::Topics);
        telegram
    }

    fn key(&self) -> &'static str {
        "telegram"
    }

    fn account(&self, user: i64) -> String {
        user.to_string()
    }

    fn say(&self, user: i64, place: &Place, text: &str) {
        self.send_in(user, place, json!({"text": text}));
    }

    fn command(&self, user: i64, place: &Place, line: &str) {
        self.say(user, place, &format!("/{line}"));
    }

    fn mention(&self, user: i64, place: &Place, text: &str) {
        let entities = json!([{"type": "mention", "offset": 0, "length": BOT_NAME.len() + 1}]);
        self.send_in(user, place, json!({"text": format!("@{BOT_NAME} {text}"), "entities": entities}));
    }

    fn send_file(&self, user: i64, name: &str, bytes: &[u8], caption: &str) {
        let mut document = self.file(bytes, Duration::ZERO);
        document["file_name"] = name.into();
        self.send(user, user, json!({"document": document, "caption": caption}));
    }

    fn choose(&self, user: i64, place: &Place, label: &str) {
        let (message, button) = wait_for(&format!("a button that says {label:?}"), || {
            self.messages_in(place).rev().find_map(|message| {
                let button = message.buttons.iter().find(|button| button.label.contains(label))?.clone();
                Some((message, button))
            })
        });
        self.press(user, &message, &button);
    }

    fn texts(&self, place: &Place) -> Vec<String> {
        self.messages_in(place).map(|message| message.text).collect()
    }

    fn files(&self, place: &Place) -> Vec<(String, Vec<u8>)> {
        self.messages_in(place).filter_map(|message| message.file).collect()
    }

    fn threads(&self) -> Vec<Place> {
        self.topics(GROUP).into_iter().map(|(id, _)| Place::Thread(id.to_string())).collect()
    }

    /// Telegram has no mention of everyone, and links to an account with `tg://user`.
    fn pings(&self) -> usize {
        self.messages(GROUP).iter().filter(|message| message.html.contains("href=\"tg://user")).count()
    }

    fn break_next_send(&self, fault: Fault) {
        let fault = match fault {
            Fault::Flood => super::Fault::Flood(1),
            Fault::Outage => super::Fault::Error(502, "Bad Gateway"),
            Fault::LostResponse => super::Fault::LostResponse,
        };
        self.fail("sendMessage", [fault]);
    }

    fn shown(&self, place: &Place) -> String {
        let draft = self.draft(chat_and_topic(place).0);
        self.texts(place).into_iter().chain(draft).collect::<Vec<_>>().join("\n")
    }
}
