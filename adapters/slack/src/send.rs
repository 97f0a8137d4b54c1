//! Sends each message once. Slack has no idempotency key, so a message carries its nonce, and history is
//! searched for that before another attempt.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use baton_api::{Chat, Format, Id, Outgoing, SendError};
use serde_json::{Value, json};

use crate::api::Api;
use crate::blocks::{block_id, blocks};
use crate::failure::Failure;
use crate::files;
use crate::history::Reader;
use crate::message::Message;
use crate::render::{fallback, paragraph, render, sections};
use crate::ts::Ts;

/// Allows for a clock that is wrong.
const MARGIN: Duration = Duration::from_mins(10);
/// Slack may still be at work on a call whose response was lost.
const TEXT_SHOWS_WITHIN: Duration = Duration::from_secs(1);
/// It checks a file before it shows it, too.
const FILE_SHOWS_WITHIN: Duration = Duration::from_secs(5);
const THREAD_NONCE: &str = "thread:";

/// When each unsure file was first not found, by its nonce. The time of the attempt would not do, since
/// the upload itself may have taken minutes.
#[derive(Default)]
pub struct Misses(Mutex<HashMap<String, Instant>>);

impl Misses {
    /// Whether a message that is not in history may yet show there.
    fn is_too_soon(&self, message: &Outgoing, unsure_for: Duration) -> bool {
        if message.file.is_none() {
            return unsure_for < TEXT_SHOWS_WITHIN;
        }
        let mut misses = self.0.lock().unwrap();
        misses.retain(|_, at| at.elapsed() < MARGIN);
        let since = misses.remove(&message.nonce).unwrap_or_else(Instant::now);
        let is_too_soon = since.elapsed() < FILE_SHOWS_WITHIN;
        if is_too_soon {
            misses.insert(message.nonce.clone(), since);
        }
        is_too_soon
    }
}

pub async fn send(api: &Api, misses: &Misses, message: &Outgoing) -> Result<Id, SendError> {
    let mut maybe_repeat = message.maybe_repeat;
    if let Some(unsure_for) = message.unsure_for {
        match find(api, message, unsure_for).await {
            Ok(Some(found)) => return bring_up_to_date(api, &found, message).await,
            Ok(None) if misses.is_too_soon(message, unsure_for) => {
                return Err(SendError::Unsent("Slack may yet show the earlier attempt".into()));
            }
            Ok(None) => {}
            Err(failure) if failure.error.is_transient() => return Err(SendError::before_sending(failure)),
            Err(_) => maybe_repeat = true,
        }
    }
    let mut text = sections(&message.part);
    text.extend(maybe_repeat.then(|| paragraph(&format!("\n{}", Outgoing::REPEAT_MARK))));
    match &message.file {
        Some(file) => files::upload(api, message, file, &text).await,
        None => post(api, message, &text).await,
    }
}

fn nonce_of(message: &Message) -> Option<&str> {
    message.metadata["event_payload"]["nonce"].as_str()
}

async fn find(api: &Api, message: &Outgoing, unsure_for: Duration) -> Result<Option<Message>, Failure> {
    let reader = Reader { api, is_patient: false };
    let (channel, since) = (&message.chat.id.0, api.now().minus(unsure_for).minus(MARGIN));
    let recent = match message.chat.topic.as_ref().and_then(|topic| Ts::parse(&topic.0)) {
        Some(thread) => reader.replies(channel, thread, thread).await?,
        None => reader.channel(channel, since).await?,
    };
    // An upload takes no metadata, so its nonce is in its caption's block.
    let block_id = block_id(&message.nonce);
    Ok(recent
        .into_iter()
        .find(|it| nonce_of(it) == Some(&message.nonce) || it.blocks[0]["block_id"] == block_id))
}

async fn bring_up_to_date(api: &Api, found: &Message, message: &Outgoing) -> Result<Id, SendError> {
    if message.file.is_none() && found.blocks[0]["elements"] != json!(sections(&message.part)) {
        match edit(api, &found.ts.into(), message).await {
            Ok(()) | Err(SendError::Rejected(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(found.ts.into())
}

fn content(message: &Outgoing, text: &[Value]) -> Value {
    let blocks = blocks(text, &message.buttons, &message.nonce);
    json!({ "channel": message.chat.id, "text": fallback(text), "blocks": blocks, "link_names": false })
}

async fn post(api: &Api, message: &Outgoing, text: &[Value]) -> Result<Id, SendError> {
    let mut arguments = content(message, text);
    arguments["thread_ts"] = json!(message.chat.topic);
    arguments["metadata"] =
        json!({ "event_type": "baton_message", "event_payload": { "nonce": message.nonce } });
    arguments["unfurl_links"] = false.into();
    arguments["unfurl_media"] = false.into();
    let posted = api.call("chat.postMessage", arguments).await.map_err(|failure| match failure.error {
        // No other message would be taken either.
        SendError::Rejected(why) if failure.code == "missing_scope" => SendError::Blocked(why),
        error => error,
    })?;
    posted["ts"].as_str().map(Id::from).ok_or(SendError::Unknown("Slack did not name the message".into()))
}

pub async fn edit(api: &Api, id: &Id, message: &Outgoing) -> Result<(), SendError> {
    let mut arguments = content(message, &sections(&message.part));
    arguments["ts"] = json!(id);
    // Unlike a new message, an edit is parsed as if a person had typed it, unless it says otherwise.
    arguments["parse"] = "none".into();
    api.call("chat.update", arguments).await.map(drop).map_err(Failure::without_pausing_the_chat)
}

/// A thread is the replies to a message, so this posts one with the thread's name.
pub async fn open_thread(api: &Api, channel: &Id, input: &str, name: &str) -> Result<Chat, SendError> {
    let title = render(&format!("🧵 {name}"), Format::Plain).swap_remove(0);
    let text = sections(&title);
    let nonce = format!("{THREAD_NONCE}{input}");
    let message = Outgoing { nonce, ..Outgoing::new(Chat::new(channel.clone()), title) };
    let first = match find(api, &message, Duration::ZERO).await {
        Ok(Some(found)) => found.ts.into(),
        Err(failure) if failure.error.is_transient() => return Err(SendError::before_sending(failure)),
        Err(_) => post(api, &message, &text).await?,
        // Another attempt finds the message if this one sent it.
        Ok(None) => post(api, &message, &text).await.map_err(SendError::before_sending)?,
    };
    Ok(Chat { id: channel.clone(), topic: Some(first) })
}

pub fn is_thread_title(message: &Message) -> bool {
    nonce_of(message).is_some_and(|nonce| nonce.starts_with(THREAD_NONCE))
}
