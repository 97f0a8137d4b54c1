//! What each method of the Web API does, and what it refuses.

use serde_json::{Value, json};

use super::api::Arguments;
use super::state::{Channel, Kind, State, merged, thread_of};
use super::{BOT, markup};

type Outcome<T = Value> = Result<T, &'static str>;

/// Slack may give fewer than were asked for.
const MAX_PAGE: usize = 100;

pub fn kind_of_type(name: &str) -> &str {
    match name {
        "public_channel" => "channels",
        "private_channel" => "groups",
        other => other,
    }
}

struct Call<'a>(&'a Arguments);

impl Call<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    fn need(&self, name: &str) -> Outcome<&str> {
        self.get(name).ok_or("invalid_arguments")
    }

    fn is_on(&self, name: &str) -> bool {
        matches!(self.get(name), Some("true" | "1"))
    }

    fn json(&self, name: &str) -> Outcome {
        self.get(name).map_or(Ok(Value::Null), |text| serde_json::from_str(text).or(Err("invalid_arguments")))
    }

    fn blocks(&self) -> Outcome {
        Some(self.json("blocks")?).filter(|it| it.is_null() || markup::are_valid(it)).ok_or("invalid_blocks")
    }

    /// One page of `items`, which are in order. A cursor is the `id` of the page's first item.
    fn page<'a>(&self, key: &str, id: &str, items: impl Iterator<Item = &'a Value>) -> Value {
        let limit = self.get("limit").map_or(MAX_PAGE, |limit| limit.parse().unwrap()).min(MAX_PAGE);
        let mut items = items.skip_while(|item| self.get("cursor").is_some_and(|cursor| item[id] != cursor));
        let mut page: Vec<_> = items.by_ref().take(limit).cloned().collect();
        if !self.is_on("include_all_metadata") {
            page.iter_mut()
                .filter_map(|item| item.get_mut("metadata"))
                .for_each(|it| it["event_payload"] = json!({}));
        }
        let next = items.next().map_or("", |item| item[id].as_str().unwrap());
        json!({ key: page, "has_more": !next.is_empty(), "response_metadata": { "next_cursor": next } })
    }

    fn is_in_range(&self, message: &Value) -> bool {
        self.get("oldest").is_none_or(|oldest| message["ts"].as_str().unwrap() > oldest)
    }
}

fn joined<'a>(state: &'a mut State, id: &str) -> Outcome<&'a mut Channel> {
    let channel = state.channels.get_mut(id).ok_or("channel_not_found")?;
    if channel.has_bot { Ok(channel) } else { Err("not_in_channel") }
}

fn describe(id: &str, channel: &Channel) -> Value {
    let fields = match channel.kind {
        Kind::Direct => json!({ "is_im": true, "user": channel.user }),
        kind => json!({ "is_im": false, "is_mpim": kind == Kind::GroupDm, "is_member": channel.has_bot }),
    };
    merged(json!({ "id": id }), fields)
}

pub fn run(state: &mut State, method: &str, arguments: &Arguments) -> Outcome {
    let call = Call(arguments);
    Ok(match method {
        "auth.test" => {
            json!({ "team": "Acme", "team_id": state.team, "user": "baton", "user_id": BOT, "bot_id": "B0BATON" })
        }
        "apps.connections.open" => {
            json!({ "url": format!("{}/link?{}", state.origin.replacen("http", "ws", 1), state.sockets.ticket()) })
        }
        "bots.info" => json!({ "bot": { "id": call.need("bot")?, "app_id": state.app } }),
        "chat.postMessage" => post(state, &call)?,
        "chat.update" => update(state, &call)?,
        "chat.delete" => {
            let (channel, ts) = own_message(state, &call)?;
            state.channel(channel).messages.remove(ts);
            let event = json!({ "type": "message", "subtype": "message_deleted", "deleted_ts": ts });
            let event = merged(event, json!({ "ts": state.next_ts() }));
            state.announce(channel, event);
            json!({})
        }
        "conversations.history" => {
            let messages = joined(state, call.need("channel")?)?.messages.values().rev();
            let newer = messages.take_while(|it| call.is_in_range(it));
            call.page("messages", "ts", newer.filter(|it| thread_of(it).is_none()))
        }
        "conversations.replies" => {
            let (messages, ts) = (&joined(state, call.need("channel")?)?.messages, call.need("ts")?);
            let parent = messages.get(ts).ok_or("thread_not_found")?;
            let replies = messages.values().filter(|it| thread_of(it) == Some(ts) && call.is_in_range(it));
            call.page("messages", "ts", [parent].into_iter().chain(replies))
        }
        "conversations.info" => {
            let id = call.need("channel")?;
            json!({ "channel": describe(id, state.channels.get(id).ok_or("channel_not_found")?) })
        }
        "conversations.open" => {
            let user =
                Some(call.need("users")?).filter(|user| user.starts_with('U')).ok_or("user_not_found")?;
            json!({ "channel": { "id": state.open_direct(user) } })
        }
        "users.conversations" => {
            let kinds: Vec<_> =
                call.get("types").unwrap_or("public_channel").split(',').map(kind_of_type).collect();
            let chats = state.channels.iter().filter(|(_, it)| it.has_bot && kinds.contains(&it.kind.word()));
            call.page("channels", "id", chats.map(|(id, it)| describe(id, it)).collect::<Vec<_>>().iter())
        }
        "users.info" => {
            let name = format!("user{}", call.need("user")?.trim_start_matches(['U', '0']));
            json!({ "user": { "name": "handle", "real_name": name, "profile": { "display_name": "" } } })
        }
        "reactions.add" => {
            let messages = &mut joined(state, call.need("channel")?)?.messages;
            let message = messages.get_mut(call.need("timestamp")?).ok_or("message_not_found")?;
            if !message["reactions"].is_null() {
                return Err("already_reacted");
            }
            message["reactions"] = json!([{ "name": call.need("name")?, "users": [BOT] }]);
            json!({})
        }
        "files.getUploadURLExternal" => {
            let length =
                call.need("length")?.parse().ok().filter(|length| *length > 0).ok_or("missing_argument")?;
            let id = state.add_file(call.need("filename")?, "application/octet-stream", length, None);
            json!({ "file_id": id, "upload_url": format!("{}/upload/{id}", state.origin) })
        }
        "files.completeUploadExternal" => share(state, &call)?,
        "files.info" => {
            let id = Some(call.need("file")?)
                .filter(|id| state.files.contains_key(*id))
                .ok_or("file_not_found")?;
            json!({ "file": state.describe_file(id) })
        }
        _ => return Err("unknown_method"),
    })
}

/// The fields that every new message of the bot has.
fn from_bot(state: &mut State, channel: &str, call: &Call) -> Outcome {
    let (messages, thread) = (&joined(state, channel)?.messages, call.get("thread_ts"));
    if thread.is_some_and(|ts| messages.get(ts).is_none_or(|parent| thread_of(parent).is_some())) {
        return Err("thread_not_found");
    }
    Ok(merged(
        json!({ "user": BOT, "bot_id": "B0BATON" }),
        json!({ "thread_ts": thread, "blocks": call.blocks()? }),
    ))
}

/// A new message that is longer would be cut in two, and an edit is refused.
fn text<'a>(call: &'a Call) -> Outcome<&'a str> {
    let text = call.get("text").filter(|text| !text.trim().is_empty()).ok_or("no_text")?;
    if text.len() > 4000 { Err("msg_too_long") } else { Ok(text) }
}

fn post(state: &mut State, call: &Call) -> Outcome {
    let (channel, text) = (call.need("channel")?, text(call)?);
    let message = from_bot(state, channel, call)?;
    let links_names = call.is_on("link_names") || call.get("parse") == Some("full");
    state.pings += markup::pings(text, links_names) + markup::pings_in_blocks(&message["blocks"]);
    let mut fields = json!({ "text": text, "metadata": call.json("metadata")? });
    let has_link = text.contains("http") || message["blocks"].to_string().contains("http");
    if has_link && (call.is_on("unfurl_links") || call.get("unfurl_media") != Some("false")) {
        fields["attachments"] = json!([{ "title": "A preview" }]);
    }
    let message = state.add_message(channel, merged(message, fields));
    Ok(json!({ "channel": channel, "ts": message["ts"], "message": message }))
}

fn own_message<'a>(state: &mut State, call: &'a Call) -> Outcome<(&'a str, &'a str)> {
    let (channel, ts) = (call.need("channel")?, call.need("ts")?);
    let message = joined(state, channel)?.messages.get(ts).ok_or("message_not_found")?;
    if message["user"] == BOT { Ok((channel, ts)) } else { Err("cant_update_message") }
}

fn update(state: &mut State, call: &Call) -> Outcome {
    let ((channel, ts), text, blocks) = (own_message(state, call)?, text(call)?, call.blocks()?);
    let links_names = call.is_on("link_names") || call.get("parse") != Some("none");
    state.pings += markup::pings(text, links_names) + markup::pings_in_blocks(&blocks);
    let fields = json!({ "text": text, "blocks": blocks, "edited": { "user": BOT, "ts": state.next_ts() } });
    state.change_message(channel, ts, |message| *message = merged(message.take(), fields));
    Ok(json!({ "channel": channel, "ts": ts }))
}

fn share(state: &mut State, call: &Call) -> Outcome {
    let (channel, given) = (call.need("channel_id")?, &call.json("files")?[0]);
    let (mut message, id) =
        (from_bot(state, channel, call)?, given["id"].as_str().ok_or("invalid_arguments")?);
    let file = state.files.get_mut(id).filter(|file| file.bytes.is_some() && !file.is_shared);
    file.ok_or("file_not_found")?.is_shared = true;
    let comment = call.get("initial_comment");
    if comment.is_some() {
        message["blocks"].take();
    }
    state.pings += markup::pings(comment.unwrap_or_default(), true)
        + markup::pings(given["title"].as_str().unwrap_or_default(), false)
        + markup::pings_in_blocks(&message["blocks"]);
    let files = [state.describe_file(id)];
    state.add_message(
        channel,
        merged(message, json!({ "subtype": "file_share", "text": comment, "files": files })),
    );
    Ok(json!({ "files": files }))
}
