//! What the bot writes in a room: messages, edits, redactions and reactions.

use std::time::Duration;

use baton_api::{Chat, Id, Outgoing, SendError};
use serde_json::{Value, json};

use crate::api::{Api, Failure};
use crate::bot::Bot;
use crate::event::{Event, Located, MESSAGE, REACTION};
use crate::room::Room;
use crate::{buttons, direct, html, media, threads};

pub const TYPING_LASTS: Duration = Duration::from_secs(5);
/// Of an edit's text for clients that show no edits. All of it would double the event.
const FALLBACK_CHARS: usize = 300;

/// A room, and the root of a thread in it.
struct Place<'a> {
    room: String,
    root: Option<&'a str>,
}

fn person_of(chat: &Chat) -> Option<&str> {
    Some(&*chat.id.0).filter(|id| id.starts_with('@'))
}

/// A direct thread whose room is direct no more goes on at the top level of the person's room.
async fn place<'a>(bot: &Bot, chat: &'a Chat) -> Result<Place<'a>, Failure> {
    let topic = chat.topic.as_ref().map(|topic| &*topic.0);
    let Some(person) = person_of(chat) else { return Ok(Place { room: chat.id.0.clone(), root: topic }) };
    if let Some(root) = topic.and_then(Located::parse)
        && direct::is_direct(bot, root.room, person).await?
    {
        return Ok(Place { room: root.room.into(), root: Some(root.event) });
    }
    Ok(Place { room: direct::room(bot, person).await?, root: None })
}

fn located(id: &str) -> Result<Located<'_>, SendError> {
    Located::parse(id).ok_or_else(|| SendError::Rejected("that is no message".into()))
}

pub async fn message(bot: &Bot, message: &Outgoing) -> Result<Id, SendError> {
    let mut content = content(message);
    if let Some(file) = &message.file {
        let fields = media::upload(&bot.api, file, message.is_voice).await?;
        if message.is_voice {
            content = json!({"body": file.name, "m.mentions": {}});
        }
        fields.as_object().into_iter().flatten().for_each(|(key, value)| content[key] = value.clone());
    }
    // After the upload, so that the room is checked at the last moment.
    let place = place(bot, &message.chat).await.map_err(SendError::before_sending)?;
    if let Some(relation) = relation(&place, message) {
        content["m.relates_to"] = relation;
    }
    if let (Some(root), None) = (place.root, person_of(&message.chat)) {
        threads::follow(bot, root).await.map_err(Failure::from)?;
    }
    let event = post(bot, &place.room, &message.nonce, &content).await?;
    let sent = Located { room: &place.room, event: &event };
    // The homeserver ignores the content of a repeated transaction, and a preview's may have changed.
    if message.unsure_for.is_some()
        && !message.maybe_repeat
        && let Some(found) = Event::fetch(&bot.api, sent.room, Some(sent.event)).await?
        && found.latest_content()["msgtype"] == "m.notice"
        && found.latest_content()["body"] != content["body"]
    {
        replace(bot, sent, message).await?;
    }
    offer_reactions(&bot.api, sent, message);
    Ok(sent.id())
}

/// A spam filter refuses one message with the error of a closed room. That must not block the next ones.
async fn post(bot: &Bot, room: &str, transaction: &str, content: &Value) -> Result<String, SendError> {
    let sent = bot.api.send(room, MESSAGE, transaction, content).await;
    if let Err(failure @ Failure::Status { status: 403, code, .. }) = &sent
        && code == "M_FORBIDDEN"
        && let Some(room) = Room::fetch(&bot.api, room).await.map_err(SendError::before_sending)?
        && room.may_write(&bot.me)
    {
        return Err(SendError::Rejected(failure.to_string()));
    }
    Ok(sent?)
}

/// An empty `m.mentions` keeps names and `@room` in the text from pinging anyone.
fn content(message: &Outgoing) -> Value {
    let mut markup = message.part.0.clone();
    if message.maybe_repeat {
        markup += &format!("<p>{}</p>", Outgoing::REPEAT_MARK);
    }
    let kind = if message.silent { "m.notice" } else { "m.text" };
    let mut content = json!({"msgtype": kind, "format": "org.matrix.custom.html", "m.mentions": {}});
    if !message.buttons.is_empty() {
        markup += &format!("<p>{}</p>", buttons::legend(&message.buttons));
        content[buttons::FIELD] = buttons::commands(&message.buttons);
    }
    content["body"] = html::to_plain(&markup).into();
    content["formatted_body"] = markup.into();
    content
}

fn relation(place: &Place, message: &Outgoing) -> Option<Value> {
    let answered = message.answers.as_deref().and_then(Located::parse);
    let answered = answered.filter(|it| message.as_reply && it.room == place.room).map(|it| it.event);
    let reply = json!({"event_id": answered.or(place.root)?});
    Some(match place.root {
        Some(root) => json!({
            "rel_type": "m.thread", "event_id": root, "is_falling_back": answered.is_none(), "m.in_reply_to": reply,
        }),
        None => json!({"m.in_reply_to": reply}),
    })
}

pub async fn edit(bot: &Bot, id: &Id, message: &Outgoing) -> Result<(), SendError> {
    let target = located(&id.0)?;
    if let Some(person) = person_of(&message.chat)
        && !direct::is_direct(bot, target.room, person).await.map_err(SendError::before_sending)?
    {
        return Err(SendError::Rejected("the message's room is no longer private".into()));
    }
    replace(bot, target, message).await?;
    offer_reactions(&bot.api, target, message);
    Ok(())
}

async fn replace(bot: &Bot, target: Located<'_>, message: &Outgoing) -> Result<(), SendError> {
    let transaction = format!("edit-{:x}", fastrand::u128(..));
    post(bot, target.room, &transaction, &replacement(target.event, message)).await.map(drop)
}

fn replacement(event: &str, message: &Outgoing) -> Value {
    let new = content(message);
    let fallback: String = new["body"].as_str().unwrap_or_default().chars().take(FALLBACK_CHARS).collect();
    json!({
        "msgtype": "m.notice",
        "body": format!("* {fallback}"),
        "m.mentions": {},
        "m.new_content": new,
        "m.relates_to": {"rel_type": "m.replace", "event_id": event},
    })
}

pub async fn redact(api: &Api, id: &Id) -> Result<(), SendError> {
    let Located { room, event } = located(&id.0)?;
    api.put(&["rooms", room, "redact", event, &format!("redact-{event}")], &json!({})).await?;
    Ok(())
}

pub async fn typing(bot: &Bot, chat: &Chat) -> Result<(), SendError> {
    let room = match person_of(chat) {
        Some(person) => direct::last_room(bot, person).map_err(Failure::from)?,
        None => Some(chat.id.0.clone()),
    };
    if let Some(room) = room {
        let typing = json!({"typing": true, "timeout": TYPING_LASTS.as_millis() as u64});
        bot.api.put(&["rooms", &room, "typing", &bot.me], &typing).await?;
    }
    Ok(())
}

pub async fn mark_seen(api: &Api, input: &str) -> Result<(), SendError> {
    Ok(react(api, located(input)?, "👀").await?)
}

async fn react(api: &Api, target: Located<'_>, key: &str) -> Result<(), Failure> {
    let code = key.chars().next().map_or(0, u32::from);
    let content = json!({"m.relates_to": {"rel_type": "m.annotation", "event_id": target.event, "key": key}});
    api.send(target.room, REACTION, &format!("react-{code:x}-{}", target.event), &content).await.map(drop)
}

/// In the background, and only until one fails: a person can add any of them by hand.
fn offer_reactions(api: &Api, target: Located, message: &Outgoing) {
    if message.buttons.is_empty() {
        return;
    }
    let keys = buttons::reactions(&message.buttons);
    let (api, room, event) = (api.clone(), target.room.to_owned(), target.event.to_owned());
    tokio::spawn(async move {
        for key in keys {
            if let Err(failure) = react(&api, Located { room: &room, event: &event }, key).await {
                return tracing::debug!("a message did not get all its reactions: {failure}");
            }
        }
    });
}

/// A room shows only the first.
pub async fn encryption_notice(api: &Api, room: &str, text: &str) -> Result<(), Failure> {
    let content = json!({"msgtype": "m.text", "body": text, "m.mentions": {}});
    api.send(room, MESSAGE, &format!("encrypted-{room}"), &content).await.map(drop)
}

/// A thread hangs from a message, so this sends one. The transaction follows from `input`.
pub async fn open_thread(bot: &Bot, chat: &Chat, input: &str, name: &str) -> Result<Chat, SendError> {
    let Place { room, .. } = place(bot, chat).await.map_err(SendError::before_sending)?;
    let content = json!({"msgtype": "m.notice", "body": format!("🧵 {name}"), "m.mentions": {}});
    let transaction = format!("thread-{}", Located::parse(input).map_or(input, |input| input.event));
    // Trying again is safe, so the outcome is never left as unknown.
    let event =
        bot.api.send(&room, MESSAGE, &transaction, &content).await.map_err(SendError::before_sending)?;
    let topic =
        if person_of(chat).is_some() { Located { room: &room, event: &event }.id() } else { Id(event) };
    Ok(Chat { id: chat.id.clone(), topic: Some(topic) })
}

#[cfg(test)]
mod tests {
    use baton_api::{Button, Format};

    use super::*;

    #[test]
    fn the_largest_edit_fits_in_an_event() {
        // JSON takes six bytes for this character.
        let text = "a\u{1}".repeat(20_000);
        let part = html::render(&text, Format::Plain).remove(0);
        let button = Button::new("\u{1}".repeat(500), "\u{1}".repeat(Button::MAX_COMMAND_BYTES));
        let message = Outgoing {
            buttons: vec![button; 30],
            maybe_repeat: true,
            ..Outgoing::new(Chat::new("!a"), part)
        };
        // The rest is for the event's ids, hashes and signatures.
        assert!(replacement("$a", &message).to_string().len() < 62_000);
    }
}
