//! The fields that Baton uses of Discord's objects. serenity's models refuse a whole object over any
//! field that they do not expect.

use std::time::Duration;

use chrono::DateTime;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serenity::model::prelude::{
    ApplicationFlags, ApplicationId, ChannelId, ChannelType, GuildId, InteractionId, InteractionType,
    MessageId, MessageType, Permissions, RoleId, TargetId, UserId, WebhookId,
};

/// A null counts as a missing field. The error is dropped, because it may quote a message.
pub(crate) fn parse<T: DeserializeOwned>(mut data: Value) -> Option<T> {
    drop_nulls(&mut data);
    serde_json::from_value(data).ok()
}

/// As [`parse`], and logs a failure.
pub(crate) fn read<T: DeserializeOwned>(what: &str, data: Value) -> Option<T> {
    let id = data["id"].as_str().unwrap_or_default().to_owned();
    let parsed = parse(data);
    if parsed.is_none() {
        tracing::warn!(id, "skipped an unreadable {what}");
    }
    parsed
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

/// For a field that must not take the rest of its object with it.
fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(field: D) -> Result<T, D::Error> {
    Ok(serde_json::from_value(Value::deserialize(field)?).unwrap_or_default())
}

/// Leaves out the items that cannot be read.
pub(crate) fn readable<'de, D: Deserializer<'de>, T: DeserializeOwned>(list: D) -> Result<Vec<T>, D::Error> {
    let items: Vec<Value> = or_default(list)?;
    Ok(items.into_iter().filter_map(|item| serde_json::from_value(item).ok()).collect())
}

#[derive(Deserialize)]
pub(crate) struct Application {
    pub id: ApplicationId,
    #[serde(default, deserialize_with = "or_default")]
    pub flags: ApplicationFlags,
    #[serde(default)]
    pub interactions_endpoint_url: String,
}

#[derive(Clone, Deserialize)]
pub(crate) struct User {
    pub id: UserId,
    #[serde(default)]
    pub username: String,
    global_name: Option<String>,
    #[serde(default)]
    pub bot: bool,
    #[serde(default)]
    pub system: bool,
}

impl User {
    pub fn display_name(&self) -> &str {
        self.global_name.as_deref().unwrap_or(&self.username)
    }
}

#[derive(Deserialize)]
pub(crate) struct Member {
    pub user: User,
    #[serde(default, deserialize_with = "readable")]
    pub roles: Vec<RoleId>,
}

/// A channel, a thread or a direct chat.
#[derive(Clone, Deserialize)]
pub(crate) struct Channel {
    pub id: ChannelId,
    #[serde(rename = "type")]
    pub kind: ChannelType,
    pub guild_id: Option<GuildId>,
    /// A thread's channel, or a channel's category.
    parent_id: Option<ChannelId>,
    pub owner_id: Option<UserId>,
    #[serde(default)]
    pub name: String,
    #[serde(default, deserialize_with = "or_default")]
    last_message_id: Option<MessageId>,
    #[serde(default, deserialize_with = "readable")]
    pub permission_overwrites: Vec<Overwrite>,
}

impl Channel {
    pub fn thread_parent(&self) -> Option<ChannelId> {
        match self.kind {
            ChannelType::PublicThread | ChannelType::PrivateThread | ChannelType::NewsThread => {
                self.parent_id
            }
            _ => None,
        }
    }

    /// It holds threads, and no messages of its own.
    pub fn is_forum(&self) -> bool {
        const MEDIA: ChannelType = ChannelType::Unknown(16);
        matches!(self.kind, ChannelType::Forum | MEDIA)
    }

    /// Zero if it has no messages.
    pub fn latest(&self) -> u64 {
        self.last_message_id.map_or(0, u64::from)
    }
}

#[derive(Clone, Deserialize)]
pub(crate) struct Overwrite {
    /// A role or a member.
    pub id: TargetId,
    pub allow: Permissions,
    pub deny: Permissions,
}

#[derive(Deserialize)]
pub(crate) struct Message {
    pub id: MessageId,
    pub channel_id: ChannelId,
    pub guild_id: Option<GuildId>,
    pub author: User,
    #[serde(default, rename = "type")]
    pub kind: MessageType,
    pub webhook_id: Option<WebhookId>,
    pub edited_timestamp: Option<String>,
    #[serde(default, deserialize_with = "readable")]
    pub mention_roles: Vec<RoleId>,
    #[serde(default, deserialize_with = "or_default")]
    pub referenced_message: Option<Box<Message>>,
    #[serde(default, deserialize_with = "readable")]
    message_snapshots: Vec<Snapshot>,
    #[serde(flatten)]
    pub body: Body,
}

impl Message {
    pub fn forwarded(&self) -> Option<&Body> {
        self.message_snapshots.first().map(|snapshot| &snapshot.message)
    }

    /// The time since 1970 of its latest edit.
    pub fn edited_at(&self) -> Option<Duration> {
        let time = DateTime::parse_from_rfc3339(self.edited_timestamp.as_deref()?).ok()?;
        time.timestamp_millis().try_into().ok().map(Duration::from_millis)
    }

    pub fn is_by_a_person(&self) -> bool {
        !self.author.bot && !self.author.system && self.webhook_id.is_none()
    }
}

#[derive(Deserialize)]
struct Snapshot {
    message: Body,
}

/// What a message has in common with a forwarded copy of it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Body {
    pub content: String,
    #[serde(deserialize_with = "readable")]
    pub mentions: Vec<User>,
    #[serde(deserialize_with = "readable")]
    pub attachments: Vec<File>,
    #[serde(deserialize_with = "readable")]
    pub embeds: Vec<Embed>,
    #[serde(deserialize_with = "readable")]
    pub components: Vec<Component>,
    #[serde(deserialize_with = "readable")]
    pub sticker_items: Vec<Named>,
    #[serde(deserialize_with = "or_default")]
    pub poll: Option<Poll>,
}

#[derive(Deserialize)]
pub(crate) struct File {
    pub url: String,
    #[serde(default)]
    pub filename: String,
    pub content_type: Option<String>,
    pub size: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Embed {
    pub author: Named,
    pub title: String,
    pub url: String,
    pub description: String,
    pub fields: Vec<EmbedField>,
    pub footer: Text,
    #[serde(deserialize_with = "or_default")]
    pub image: Media,
    #[serde(deserialize_with = "or_default")]
    pub thumbnail: Media,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Media {
    pub url: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct EmbedField {
    pub name: String,
    pub value: String,
}

/// A component of any kind, or an item of a gallery. Each kind has only some of these fields.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Component {
    /// A text display's.
    pub content: String,
    /// A button's.
    pub label: String,
    pub url: String,
    /// A thumbnail's, or a gallery item's.
    #[serde(deserialize_with = "or_default")]
    pub media: Media,
    pub description: String,
    #[serde(deserialize_with = "readable")]
    pub components: Vec<Component>,
    #[serde(deserialize_with = "readable")]
    pub items: Vec<Component>,
    #[serde(deserialize_with = "or_default")]
    pub accessory: Option<Box<Component>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Poll {
    pub question: Text,
    pub answers: Vec<PollAnswer>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct PollAnswer {
    pub poll_media: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Named {
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Text {
    pub text: String,
}

/// A slash command, a request for autocomplete or a button press.
#[derive(Deserialize)]
pub(crate) struct Interaction {
    pub id: InteractionId,
    pub token: String,
    #[serde(rename = "type")]
    pub kind: InteractionType,
    pub guild_id: Option<GuildId>,
    channel_id: Option<ChannelId>,
    #[serde(default, deserialize_with = "or_default")]
    pub channel: Option<Channel>,
    member: Option<Member>,
    user: Option<User>,
    #[serde(default)]
    pub data: InteractionData,
}

impl Interaction {
    pub fn channel_id(&self) -> Option<ChannelId> {
        self.channel_id.or(self.channel.as_ref().map(|channel| channel.id))
    }

    pub fn user(&self) -> Option<&User> {
        self.member.as_ref().map(|member| &member.user).or(self.user.as_ref())
    }

    pub fn argument(&self) -> &str {
        self.data.options.first().map_or("", |option| &option.value)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct InteractionData {
    /// A command's.
    pub name: String,
    /// A button's.
    pub custom_id: String,
    #[serde(deserialize_with = "readable")]
    options: Vec<TextOption>,
}

#[derive(Deserialize)]
struct TextOption {
    value: String,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_part_that_cannot_be_read_does_not_take_its_message_with_it() {
        let message: Message = parse(json!({
            "id": "3", "channel_id": "2", "content": "hello",
            "author": { "id": "1", "username": "kim", "global_name": null, "bot": null },
            "mentions": [{ "id": "0" }, { "id": "4" }], "attachments": null, "components": "none",
            "embeds": [{ "title": 5 }, { "title": "kept", "footer": null }],
            "referenced_message": { "id": "1" }, "poll": { "answers": 7 }, "message_snapshots": [{}],
        }))
        .unwrap();
        let Body { content, mentions, embeds, .. } = &message.body;
        assert_eq!((content.as_str(), message.author.display_name()), ("hello", "kim"));
        assert_eq!((mentions.len(), embeds.len(), embeds[0].title.as_str()), (1, 1, "kept"));
    }
}
