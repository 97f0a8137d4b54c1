//! A room's state: who is in it, and who else could read it.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::api::{Api, Failure};
use crate::event::{ENCRYPTION, Event, MEMBER, MESSAGE};

const HISTORY: &str = "m.room.history_visibility";
const JOIN_RULES: &str = "m.room.join_rules";
const CREATE: &str = "m.room.create";
const TOMBSTONE: &str = "m.room.tombstone";
const POWER_LEVELS: &str = "m.room.power_levels";
/// The state that matters here, besides the members.
pub const SETTINGS: [&str; 6] = [HISTORY, JOIN_RULES, ENCRYPTION, CREATE, TOMBSTONE, POWER_LEVELS];

#[derive(Default)]
pub struct Room {
    /// Everyone who has ever been joined or invited.
    members: BTreeMap<String, Member>,
    settings: BTreeMap<String, Value>,
    encrypted_by: Option<String>,
}

struct Member {
    /// Joined or invited.
    is_present: bool,
    name: Option<String>,
}

impl Room {
    /// `None` if the bot has never been in it. One that it has left is as it was then.
    pub async fn fetch(api: &Api, id: &str) -> Result<Option<Room>, Failure> {
        match api.get::<Vec<Event>>(&["rooms", id, "state"]).await {
            Err(failure) if !failure.is_transient() => Ok(None),
            state => Ok(Some(Room::of(&state?))),
        }
    }

    pub fn of(state: &[Event]) -> Room {
        let mut room = Room::default();
        state.iter().for_each(|event| room.apply(event));
        room
    }

    pub fn apply(&mut self, event: &Event) {
        self.set(event, Some(&event.content));
        if event.kind == ENCRYPTION {
            self.encrypted_by = Some(event.sender.clone());
        }
    }

    pub fn undo(&mut self, event: &Event) {
        self.set(event, event.unsigned.get("prev_content"));
    }

    fn set(&mut self, event: &Event, content: Option<&Value>) {
        match (&*event.kind, event.state_key.as_deref(), content) {
            (MEMBER, Some(account), Some(content)) => {
                let is_present = !matches!(content["membership"].as_str(), Some("leave" | "ban" | "knock"));
                let name = content["displayname"].as_str().map(str::to_owned);
                self.members.insert(account.into(), Member { is_present, name });
            }
            (MEMBER, Some(account), None) => _ = self.members.remove(account),
            (kind, Some(""), Some(content)) if SETTINGS.contains(&kind) => {
                self.settings.insert(kind.into(), content.clone());
            }
            (kind, Some(""), None) => _ = self.settings.remove(kind),
            _ => {}
        }
    }

    pub fn name_of<'a>(&'a self, account: &'a str) -> &'a str {
        self.members.get(account).and_then(|member| member.name.as_deref()).unwrap_or(account)
    }

    pub fn has(&self, account: &str) -> bool {
        self.members.get(account).is_some_and(|member| member.is_present)
    }

    pub fn may_write(&self, account: &str) -> bool {
        let levels = self.settings.get(POWER_LEVELS).unwrap_or(&Value::Null);
        let level = |own: &Value, default: &str| own.as_i64().or(levels[default].as_i64()).unwrap_or(0);
        self.has(account)
            && level(&levels["users"][account], "users_default")
                >= level(&levels["events"][MESSAGE], "events_default")
    }

    pub fn others(&self, me: &str) -> impl Iterator<Item = &str> {
        let present =
            self.members.iter().filter(move |(account, member)| member.is_present && *account != me);
        present.map(|(account, _)| &**account)
    }

    /// The one person besides the bot, if nobody else can read the room.
    pub fn peer(&self, me: &str) -> Option<&str> {
        let mut others = self.others(me);
        others.next().filter(|_| others.next().is_none() && self.is_private())
    }

    /// Whether what is meant for `person` alone may be sent here.
    pub fn is_direct(&self, me: &str, person: &str) -> bool {
        self.is_usable(me) && self.peer(me) == Some(person)
    }

    /// Whether nobody but the bot has ever been in it.
    pub fn is_unused(&self, me: &str) -> bool {
        self.is_usable(me) && self.is_private() && self.members.len() == 1
    }

    fn is_usable(&self, me: &str) -> bool {
        self.has(me) && !self.is_encrypted() && self.successor().is_none()
    }

    /// Whoever can join without an invitation can read the history too.
    fn is_private(&self) -> bool {
        let is_among = |kind, key: &str, values: &[&str]| {
            self.settings.get(kind).is_none_or(|content| values.iter().any(|value| content[key] == *value))
        };
        is_among(HISTORY, "history_visibility", &["shared", "invited", "joined"])
            && is_among(JOIN_RULES, "join_rule", &["invite", "knock"])
    }

    pub fn is_encrypted(&self) -> bool {
        self.settings.contains_key(ENCRYPTION)
    }

    /// The bot never turns encryption on, so its homeserver did that in its name.
    pub fn was_created_encrypted(&self, me: &str) -> bool {
        self.encrypted_by.as_deref() == Some(me)
    }

    pub fn predecessor(&self) -> Option<&str> {
        self.settings.get(CREATE)?["predecessor"]["room_id"].as_str()
    }

    pub fn successor(&self) -> Option<&str> {
        self.settings.get(TOMBSTONE)?["replacement_room"].as_str()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn state(kind: &str, key: &str, content: Value) -> Event {
        Event { kind: kind.into(), state_key: Some(key.into()), content, ..Event::default() }
    }

    #[test]
    fn a_room_is_direct_only_while_nobody_else_can_read_it() {
        let member = |account, membership| state(MEMBER, account, json!({"membership": membership}));
        for (change, expected) in [
            (member("@sam", "leave"), true),
            (member("@sam", "knock"), true),
            (member("@kim", "invite"), true),
            (state(HISTORY, "", json!({"history_visibility": "invited"})), true),
            (state(HISTORY, "other", json!({"history_visibility": "world_readable"})), true),
            (member("@sam", "invite"), false),
            (member("@sam", "join"), false),
            (state(MEMBER, "@sam", Value::Null), false),
            (member("@kim", "leave"), false),
            (member("@bot", "ban"), false),
            (state(HISTORY, "", json!({"history_visibility": "world_readable"})), false),
            (state(JOIN_RULES, "", json!({"join_rule": "public"})), false),
            (state(JOIN_RULES, "", json!({"join_rule": "restricted"})), false),
            (state(ENCRYPTION, "", json!({})), false),
            (state(TOMBSTONE, "", json!({"replacement_room": "!new"})), false),
        ] {
            let room = Room::of(&[member("@bot", "join"), member("@kim", "join"), change.clone()]);
            assert_eq!(room.is_direct("@bot", "@kim"), expected, "{change:?}");
        }
    }
}
