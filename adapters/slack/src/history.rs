//! Reading what was said: to catch up, and to find a message whose response was lost.

use std::collections::BTreeSet;
use std::time::Duration;

use baton_api::SendError;
use serde_json::{Value, json};

use crate::api::{Api, next_cursor};
use crate::event::Event;
use crate::failure::Failure;
use crate::message::Message;
use crate::state::Channel;
use crate::ts::Ts;

const PAGE: usize = 200;
/// How many older messages are read too, for their edits and new replies.
const LOOK_BACK: usize = 100;
/// A thread further back costs a call of its own, so it must have been in use lately.
const ACTIVE_WITHIN: Duration = Duration::from_hours(30 * 24);

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub api: &'a Api,
    /// Waits out a 429, so that a long read need not start again.
    pub is_patient: bool,
}

pub struct Missed {
    pub events: Vec<Event>,
    /// Nothing up to here is left out. Threads are read later than the channel, and may go further.
    pub complete_to: Ts,
}

impl Reader<'_> {
    /// Reads the list `key` page by page, until `is_enough` or the end.
    async fn list(
        self,
        method: &'static str,
        mut arguments: Value,
        key: &str,
        is_enough: impl Fn(&[Value]) -> bool,
    ) -> Result<Vec<Value>, Failure> {
        arguments["limit"] = PAGE.into();
        let mut items = Vec::new();
        loop {
            let mut page = match self.api.call(method, arguments.clone()).await {
                Err(Failure { error: SendError::Flood(wait), .. }) if self.is_patient => {
                    tokio::time::sleep(wait).await;
                    continue;
                }
                page => page?,
            };
            if let Value::Array(more) = page[key].take() {
                items.extend(more);
            }
            let cursor = next_cursor(&page);
            if cursor.is_null() || cursor == arguments["cursor"] || is_enough(&items) {
                return Ok(items);
            }
            arguments["cursor"] = cursor;
        }
    }

    /// The chats of these types that the bot is in.
    pub async fn chats(self, types: &str) -> Result<Vec<Value>, Failure> {
        let arguments = json!({ "types": types, "exclude_archived": true });
        self.list("users.conversations", arguments, "channels", |_| false).await
    }

    /// All of a channel's messages after `since`, and some before. Newest first.
    pub async fn channel(self, channel: &str, since: Ts) -> Result<Vec<Message>, Failure> {
        let is_old = |item: &Value| item["ts"].as_str().and_then(Ts::parse).is_some_and(|ts| ts <= since);
        let is_enough = |items: &[Value]| items.iter().rev().nth(LOOK_BACK).is_some_and(is_old);
        let arguments = json!({ "channel": channel, "include_all_metadata": true });
        let items = self.list("conversations.history", arguments, "messages", is_enough).await?;
        Ok(items.iter().filter_map(Message::read).collect())
    }

    /// A thread's replies after `since`. A deleted thread has none.
    pub async fn replies(self, channel: &str, thread: Ts, since: Ts) -> Result<Vec<Message>, Failure> {
        let arguments =
            json!({ "channel": channel, "ts": thread, "oldest": since, "include_all_metadata": true });
        let items = match self.list("conversations.replies", arguments, "messages", |_| false).await {
            Err(failure) if failure.code == "thread_not_found" => Vec::new(),
            items => items?,
        };
        Ok(items.iter().filter_map(Message::read).filter(|message| message.ts != thread).collect())
    }

    pub async fn missed(self, me: &str, id: &str, channel: &Channel) -> Result<Missed, Failure> {
        let began = self.api.now();
        let mut messages = self.channel(id, channel.cursor).await?;
        // A later page may tell of a reply that is newer than a message which the first page lacked.
        let complete_to =
            messages.iter().map(|it| it.latest_reply.unwrap_or(it.ts)).max().unwrap_or_default().min(began);
        for thread in threads_to_read(&messages, channel) {
            messages.extend(self.replies(id, thread, channel.cursor).await?);
        }
        Ok(Missed { events: news(messages, me, channel.cursor), complete_to })
    }
}

pub async fn first_of_thread(api: &Api, channel: &str, thread: Ts) -> Option<Message> {
    let arguments = json!({ "channel": channel, "ts": thread, "limit": 1, "include_all_metadata": true });
    Message::read(&api.call("conversations.replies", arguments).await.ok()?["messages"][0])
}

fn threads_to_read(messages: &[Message], channel: &Channel) -> BTreeSet<Ts> {
    let has_news = |it: &&Message| it.reply_count > 0 && it.latest_reply.is_none_or(|ts| ts > channel.cursor);
    let oldest_read = messages.iter().map(|message| message.ts).min().unwrap_or_default();
    let lately = channel.cursor.minus(ACTIVE_WITHIN);
    let further_back = channel.threads.range(..oldest_read).filter(|(_, joined)| joined.active > lately);
    messages.iter().filter(has_news).map(|it| it.ts).chain(further_back.map(|(thread, _)| *thread)).collect()
}

/// What was said before the bot was invited was not said to it.
fn news(messages: Vec<Message>, me: &str, cursor: Ts) -> Vec<Event> {
    let is_invitation =
        |it: &&Message| it.is_by(me) && matches!(it.subtype.as_deref(), Some("channel_join" | "group_join"));
    let since = messages.iter().filter(is_invitation).map(|message| message.ts).fold(cursor, Ts::max);
    let events =
        messages.into_iter().map(|it| if it.ts > since { Event::Message(it) } else { Event::Edit(it) });
    events.filter(|event| event.time() > since).collect()
}
