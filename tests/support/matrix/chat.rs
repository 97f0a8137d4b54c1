//! Matrix in the suite that every platform passes.

use serde_json::Value;

use super::view::Message;
use super::{Matrix, in_thread, string, text};
use crate::support::chat::{ChatPlatform, Fault, Place};
use crate::support::wait_for;
use crate::support::world::World;

impl Matrix {
    fn post(&self, user: i64, place: &Place, content: Value) {
        match place {
            Place::Direct(person) => self.send(user, &self.direct(*person), content),
            Place::Group => self.send(user, &self.group, content),
            Place::Thread(root) => self.send(user, &self.group, in_thread(root, content)),
        };
    }

    /// Each with its room.
    fn messages_at(&self, place: &Place) -> Vec<(String, Message)> {
        let (rooms, thread) = match place {
            Place::Direct(person) => (self.direct_rooms(*person), None),
            Place::Group => (vec![self.group.clone()], None),
            Place::Thread(root) => (vec![self.group.clone()], Some(&**root)),
        };
        let all = rooms.iter().flat_map(|room| self.messages(room).into_iter().map(|it| (room.clone(), it)));
        all.filter(|(_, message)| message.thread() == thread).collect()
    }
}

/// Without `m.mentions`, a homeserver looks for names in the text.
fn pings(content: &Value) -> bool {
    match &content["m.mentions"] {
        Value::Object(mentions) => !mentions.is_empty(),
        _ => content["body"].as_str().is_some_and(|body| body.contains("@room") || body.contains("user")),
    }
}

impl ChatPlatform for Matrix {
    fn add_to(world: &World) -> Matrix {
        world.add_matrix()
    }

    fn key(&self) -> &'static str {
        "matrix"
    }

    fn command_prefix(&self) -> char {
        '!'
    }

    fn lift_limits(&self, world: &World) {
        self.fake().lift_rate_limit();
        world.configure("matrix.sends_per_second = 1000");
    }

    fn account(&self, user: i64) -> String {
        self.id(user)
    }

    fn say(&self, user: i64, place: &Place, body: &str) {
        self.post(user, place, text(body));
    }

    fn command(&self, user: i64, place: &Place, line: &str) {
        self.post(user, place, text(&format!("!{line}")));
    }

    fn mention(&self, user: i64, place: &Place, body: &str) {
        self.post(user, place, self.mentioning(body));
    }

    fn send_file(&self, user: i64, name: &str, bytes: &[u8], caption: &str) {
        let mut content = self.file(user, "m.file", name, bytes);
        if !caption.is_empty() {
            content["body"] = caption.into();
        }
        self.post(user, &Place::Direct(user), content);
    }

    /// Reads the key off the legend, as a person does.
    fn choose(&self, user: i64, place: &Place, label: &str) {
        let key_in = |line: &str| {
            let (key, rest) = line.split_once(' ')?;
            (rest.rsplit_once(" · !")?.0 == label).then(|| key.to_owned())
        };
        let (key, room, event) = wait_for(&format!("{label:?} in a legend"), || {
            let mut newest_first = self.messages_at(place).into_iter().rev();
            newest_first
                .find_map(|(room, message)| Some((message.text.lines().find_map(key_in)?, room, message.id)))
        });
        self.join(user, &room);
        self.react(user, &room, &event, &key);
    }

    fn texts(&self, place: &Place) -> Vec<String> {
        self.messages_at(place).into_iter().map(|(_, message)| message.text).collect()
    }

    fn files(&self, place: &Place) -> Vec<(String, Vec<u8>)> {
        let contents = self.messages_at(place).into_iter().map(|(_, message)| message.content);
        contents
            .filter(|it| it["url"].is_string())
            .map(|it| (string(&it["filename"]), self.download(&it)))
            .collect()
    }

    fn threads(&self) -> Vec<Place> {
        let mut threads = Vec::new();
        for message in self.messages(&self.group) {
            let thread = message.thread().map(|root| Place::Thread(root.into()));
            threads.extend(thread.filter(|thread| !threads.contains(thread)));
        }
        threads
    }

    fn pings(&self) -> usize {
        let events = self.bots_rooms().into_iter().flat_map(|room| self.sent(&room));
        events.filter(|event| pings(&event["content"]) || pings(&event["content"]["m.new_content"])).count()
    }

    fn break_next_send(&self, fault: Fault) {
        self.fake().break_next_send(fault);
    }
}
