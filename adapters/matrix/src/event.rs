//! A room's events. Anyone in the room chooses their content, so none may make a whole answer unreadable.

use baton_api::Id;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::api::{Api, Failure};

pub const MESSAGE: &str = "m.room.message";
pub const REACTION: &str = "m.reaction";
pub const MEMBER: &str = "m.room.member";
pub const ENCRYPTION: &str = "m.room.encryption";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Event {
    #[serde(rename = "event_id")]
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub sender: String,
    pub state_key: Option<String>,
    /// In milliseconds.
    #[serde(rename = "origin_server_ts", deserialize_with = "or_default")]
    pub time: u64,
    #[serde(deserialize_with = "or_default")]
    pub content: Value,
    #[serde(deserialize_with = "or_default")]
    pub unsigned: Value,
}

/// For what does not parse, such as content that is nested too deeply.
fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(input: D) -> Result<T, D::Error> {
    Ok(serde_json::from_str(Box::<RawValue>::deserialize(input)?.get()).unwrap_or_default())
}

/// A list, less the items that are no events.
pub fn readable<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Event>, D::Error> {
    let items = Vec::<Box<RawValue>>::deserialize(input)?;
    Ok(items.iter().filter_map(|item| serde_json::from_str(item.get()).ok()).collect())
}

impl Event {
    /// `None` if there is none that the bot may see.
    pub async fn fetch(api: &Api, room: &str, id: Option<&str>) -> Result<Option<Event>, Failure> {
        // The id is a sender's word. One that is no event's could fail every time.
        let Some(id) =
            id.filter(|id| id.starts_with('$') && id.len() <= 255 && !id.contains(char::is_control))
        else {
            return Ok(None);
        };
        match api.get(&["rooms", room, "event", id]).await {
            Err(failure) if !failure.is_transient() => Ok(None),
            fetched => fetched.map(Some),
        }
    }

    /// The event that this one is related to in this way.
    pub fn related(&self, relation: &str) -> Option<&str> {
        let relates_to = &self.content["m.relates_to"];
        relates_to["event_id"].as_str().filter(|_| relates_to["rel_type"] == relation)
    }

    /// In a thread, clients add a reply that is only meant for those that show no threads.
    pub fn replies_to(&self) -> Option<&str> {
        let relates_to = &self.content["m.relates_to"];
        relates_to["m.in_reply_to"]["event_id"].as_str().filter(|_| relates_to["is_falling_back"] != true)
    }

    /// The content after its sender's last edit.
    pub fn latest_content(&self) -> &Value {
        let edit = &self.unsigned["m.relations"]["m.replace"];
        let new = &edit["content"]["m.new_content"];
        if edit["sender"] == *self.sender && new.is_object() { new } else { &self.content }
    }

    /// The membership that this gives `account`, unless it only changes a name or a picture.
    pub fn new_membership(&self, account: &str) -> Option<&str> {
        let is_about = self.kind == MEMBER && self.state_key.as_deref() == Some(account);
        self.content["membership"]
            .as_str()
            .filter(|new| is_about && self.unsigned["prev_content"]["membership"] != *new)
    }
}

/// An event with its room, which the id of a direct chat does not tell.
#[derive(Clone, Copy)]
pub struct Located<'a> {
    pub room: &'a str,
    pub event: &'a str,
}

impl Located<'_> {
    pub fn parse(id: &str) -> Option<Located<'_>> {
        let at = id.find("|$")?;
        Some(Located { room: &id[..at], event: &id[at + 1..] })
    }

    pub fn id(self) -> Id {
        Id(format!("{}|{}", self.room, self.event))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unreadable_event_spoils_no_other() {
        let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
        let list = format!(
            r#"[{{"event_id": "$1", "content": {{"a": {deep}}}}}, 7, {{"type": 1}},
                {{"event_id": "$2", "origin_server_ts": -1, "content": {{"body": "hi"}}}}]"#
        );
        let events = readable(&mut serde_json::Deserializer::from_str(&list)).unwrap();
        let read: Vec<_> = events.iter().map(|event| (&*event.id, event.content["body"].as_str())).collect();
        assert_eq!(read, [("$1", None), ("$2", Some("hi"))]);
    }
}
