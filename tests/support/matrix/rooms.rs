//! The fake's rooms. All events are in one stream, and the token `sN` stands before the one at N.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

pub const MEMBER: &str = "m.room.member";

#[derive(Default)]
pub struct Rooms {
    stream: Vec<Value>,
    rooms: BTreeMap<String, Room>,
    /// The events that relate to each.
    relations: HashMap<String, Vec<usize>>,
    /// By a thread's root and an account.
    participation: HashMap<(String, String), bool>,
}

#[derive(Default)]
struct Room {
    events: Vec<usize>,
    state: BTreeMap<(String, String), usize>,
    /// When each account last joined.
    joins: HashMap<String, usize>,
}

pub struct Page {
    pub from: Option<usize>,
    pub to: Option<usize>,
    pub is_backwards: bool,
    pub limit: usize,
}

fn passes(filter: &Value, event: &Value) -> bool {
    filter["not_types"] != json!(["*"])
        && filter["types"].as_array().is_none_or(|kinds| kinds.contains(&event["type"]))
}

impl Room {
    fn between(&self, start: usize, end: usize) -> &[usize] {
        let index = |position| self.events.partition_point(|at| *at < position);
        &self.events[index(start)..index(end.max(start))]
    }

    fn member(&self, user: &str) -> Option<usize> {
        self.state.get(&(MEMBER.into(), user.into())).copied()
    }
}

impl Rooms {
    /// Its id has no server, as in room version 12.
    pub fn create(&mut self, user: &str, options: &Value) -> String {
        let id = format!("!room{:05}", self.rooms.len());
        self.rooms.insert(id.clone(), Room::default());
        self.add(
            &id,
            user,
            "m.room.create",
            Some(""),
            options.get("creation_content").cloned().unwrap_or(json!({})),
        );
        self.set_membership(&id, user, user, "join");
        self.add(&id, user, "m.room.join_rules", Some(""), json!({"join_rule": "invite"}));
        self.add(&id, user, "m.room.history_visibility", Some(""), json!({"history_visibility": "shared"}));
        for event in options["initial_state"].as_array().into_iter().flatten() {
            self.add(&id, user, event["type"].as_str().unwrap(), Some(""), event["content"].clone());
        }
        for guest in options["invite"].as_array().into_iter().flatten() {
            let content = json!({"membership": "invite", "is_direct": options["is_direct"]});
            self.add(&id, user, MEMBER, guest.as_str(), content);
        }
        id
    }

    pub fn add(
        &mut self,
        room: &str,
        sender: &str,
        kind: &str,
        state_key: Option<&str>,
        content: Value,
    ) -> String {
        let (at, room) = (self.stream.len(), self.rooms.get_mut(room).unwrap());
        let (id, time) = (format!("${at}"), chrono::Utc::now().timestamp_millis());
        if let Some(target) = content["m.relates_to"]["event_id"].as_str() {
            self.relations.entry(target.into()).or_default().push(at);
        }
        let mut event = json!({"event_id": id, "type": kind, "sender": sender, "origin_server_ts": time, "content": content});
        if let Some(key) = state_key {
            event["state_key"] = key.into();
            if let Some(old) = room.state.insert((kind.into(), key.into()), at) {
                event["unsigned"] = json!({"prev_content": self.stream[old]["content"]});
            }
            if event["content"]["membership"] == "join" {
                room.joins.insert(key.into(), at);
            }
        }
        room.events.push(at);
        self.stream.push(event);
        id
    }

    pub fn set_membership(&mut self, room: &str, sender: &str, user: &str, membership: &str) {
        let name = user[1..].split(':').next();
        self.add(room, sender, MEMBER, Some(user), json!({"membership": membership, "displayname": name}));
    }

    pub fn membership(&self, room: &str, user: &str) -> &str {
        let at = self.rooms.get(room).and_then(|room| room.member(user));
        at.and_then(|at| self.stream[at]["content"]["membership"].as_str()).unwrap_or_default()
    }

    pub fn is_muted(&self, room: &str, user: &str) -> bool {
        let levels = self.rooms[room].state.get(&("m.room.power_levels".into(), String::new()));
        levels
            .and_then(|at| self.stream[*at]["content"]["users"][user].as_i64())
            .is_some_and(|level| level < 0)
    }

    pub fn has_ever_joined(&self, room: &str, user: &str) -> bool {
        self.rooms.get(room).is_some_and(|room| room.joins.contains_key(user))
    }

    pub fn joined_by(&self, user: &str) -> Vec<&String> {
        self.rooms.keys().filter(|room| self.membership(room, user) == "join").collect()
    }

    pub fn state(&self, room: &str) -> Value {
        self.rooms[room].state.values().map(|at| self.stream[*at].clone()).collect()
    }

    pub fn event(&self, room: &str, id: &str) -> Option<&Value> {
        let at = id.strip_prefix('$')?.parse().ok()?;
        self.rooms[room].events.binary_search(&at).ok().map(|_| &self.stream[at])
    }

    pub fn related(&self, id: &str) -> impl Iterator<Item = &Value> {
        self.relations.get(id).into_iter().flatten().map(|at| &self.stream[*at])
    }

    /// An event with its sender's last edit, and word of its thread. As in Synapse, whether the user has
    /// written in the thread is cached from the first time that they ask.
    pub fn with_relations(&mut self, room: &str, id: &str, user: &str) -> Option<Value> {
        let mut event = self.event(room, id)?.clone();
        let mut has_written = None;
        for other in self.related(id) {
            match other["content"]["m.relates_to"]["rel_type"].as_str() {
                Some("m.replace") if other["sender"] == event["sender"] => {
                    event["unsigned"]["m.relations"]["m.replace"] = other.clone();
                }
                Some("m.thread") => *has_written.get_or_insert(false) |= other["sender"] == user,
                _ => {}
            }
        }
        if let Some(has_written) = has_written {
            let cached = *self.participation.entry((id.into(), user.into())).or_insert(has_written);
            event["unsigned"]["m.relations"]["m.thread"]["current_user_participated"] =
                (cached || event["sender"] == user).into();
        }
        Some(event)
    }

    pub fn page(&self, room: &str, Page { from, to, is_backwards, limit }: Page, filter: &Value) -> Value {
        let (start, end) = if is_backwards { (to, from) } else { (from, to) };
        let range = self.rooms[room].between(start.unwrap_or(0), end.unwrap_or(usize::MAX));
        let wanted = range.iter().filter(|at| passes(filter, &self.stream[**at]));
        let found: Vec<_> =
            if is_backwards { wanted.rev().take(limit).collect() } else { wanted.take(limit).collect() };
        let mut page = json!({"chunk": Vec::from_iter(found.iter().map(|at| &self.stream[**at]))});
        if let Some(last) = found.last() {
            page["end"] = format!("s{}", **last + usize::from(!is_backwards)).into();
        }
        page
    }

    pub fn sync(&self, user: &str, since: Option<usize>, filter: &Value) -> Value {
        let mut answer = json!({"next_batch": format!("s{}", self.stream.len())});
        let start = since.unwrap_or(0);
        for (id, room) in self.rooms.iter().filter(|(_, room)| room.events.last() >= Some(&start)) {
            let is_news = room.member(user) >= Some(start);
            match self.membership(id, user) {
                "join" => {
                    // A room that is new to the user comes with its recent history, whenever that was.
                    let is_new = room.joins[user] >= start;
                    let update =
                        self.update(room.between(if is_new { 0 } else { start }, usize::MAX), is_new, filter);
                    if update["timeline"]["events"] != json!([]) {
                        answer["rooms"]["join"][id] = update;
                    }
                }
                "invite" if is_news => {
                    let invitation = &self.stream[room.member(user).unwrap()];
                    answer["rooms"]["invite"][id] = json!({"invite_state": {"events": [invitation]}});
                }
                "leave" if is_news && since.is_some() => answer["rooms"]["leave"][id] = json!({}),
                _ => {}
            }
        }
        answer
    }

    fn update(&self, positions: &[usize], is_new: bool, filter: &Value) -> Value {
        let all = positions.iter().map(|at| &self.stream[*at]);
        let events: Vec<_> = all.filter(|event| passes(&filter["timeline"], event)).collect();
        let limit = filter["timeline"]["limit"].as_u64().unwrap_or(10) as usize;
        let (gap, timeline) = events.split_at(events.len().saturating_sub(limit));
        let state =
            gap.iter().filter(|event| event["state_key"].is_string() && passes(&filter["state"], event));
        json!({"state": {"events": Vec::from_iter(state)}, "timeline": {"events": timeline, "limited": is_new || !gap.is_empty()}})
    }
}
