//! What a thread began from, and opening a new one.

use std::time::Duration;

use baton_api::commands;
use baton_api::{Chat, Id, SendError, Thread, until_stored};
use serde::Deserialize;
use serde_json::json;
use serenity::builder::CreateThread;
use serenity::model::prelude::{ChannelId, ChannelType, GuildId, MessageId};
use tokio::time::{Instant, timeout};

use crate::bot::Bot;
use crate::content::{self, lines};
use crate::failure::{Failure, code, patiently};
use crate::interactions::{message_id, snowflake_of_input};
use crate::model::{Channel, Message, readable};
use crate::outbound::{quiet_edit, shorten};
use crate::request::{Request, message_path};
use crate::rest::{id_of, snowflake};

/// How long an input may wait for what its thread began from.
const LOOK_UP_WITHIN: Duration = Duration::from_secs(4);
const COOLDOWN: Duration = Duration::from_secs(30);
const NAME_LENGTH: usize = 100;
/// Under this, by channel: the latest input for which a thread was asked without a message. It is not JSON.
const ATTEMPT_PREFIX: &str = "thread-attempt/";

/// Finds out once what a channel branched off from, if anything.
#[derive(Default)]
pub(crate) struct Ancestry {
    thread: Option<Thread>,
    is_complete: bool,
    cooldown_until: Option<Instant>,
}

impl Ancestry {
    /// As much as can be learnt in a short time. `input` is the id of the input that it is for.
    pub async fn thread(&mut self, bot: &Bot, channel: ChannelId, input: &str) -> Option<Thread> {
        if !self.is_complete && self.cooldown_until.is_none_or(|until| until <= Instant::now()) {
            self.is_complete = timeout(LOOK_UP_WITHIN, self.look_up(bot, channel)).await.is_ok();
            self.cooldown_until = Some(Instant::now() + COOLDOWN);
        }
        let mut thread = self.thread.clone()?;
        // A forum's first post has its thread's id, and is not to be shown twice.
        if input == channel.to_string() {
            thread.opening = bot.known_channel(channel).map(|post| title(&post));
        }
        Some(thread)
    }

    /// A lasting refusal, or a first message that was deleted, leaves out what it concerns.
    async fn look_up(&mut self, bot: &Bot, id: ChannelId) -> Option<()> {
        let look_up = |id| patiently("look up a channel", move || bot.channel(id));
        let channel = look_up(id).await.ok()?;
        let parent = channel.thread_parent()?;
        let thread = self.thread.insert(Thread { parent: Chat::new(id_of(parent)), opening: None });
        if channel.kind == ChannelType::PrivateThread {
            return None;
        }
        let in_forum = look_up(parent).await.ok()?.is_forum();
        thread.opening = in_forum.then(|| title(&channel));

        let channel_id = if in_forum { id } else { parent };
        let path = message_path(channel_id, MessageId::new(id.get()));
        let first: Message =
            patiently("fetch a thread's first message", || bot.rest.fetch(Request::get(&path))).await.ok()?;
        let me = bot.me_in(channel.guild_id.map(i64::from));
        // A thread that `/thread` opened begins from that command.
        if commands::command_in(&me.removed_from(&first.body.content)).is_none() {
            let files = content::attachments(&first).map(|file| format!("[Attached: {}]", file.name));
            let opening =
                lines(thread.opening.take().into_iter().chain([content::quoted(&first)]).chain(files));
            thread.opening = Some(opening).filter(|opening| !opening.is_empty());
        }
        Some(())
    }
}

fn title(post: &Channel) -> String {
    format!("Title: {}", post.name)
}

/// Gives the thread and its server. Asked again for the same input, it gives the same thread.
pub(crate) async fn open(
    bot: &Bot,
    chat: &Id,
    input: &str,
    name: &str,
) -> Result<(ChannelId, GuildId), SendError> {
    let refuse = |why: &str| Err(SendError::Rejected(why.into()));
    let asked_in = bot.channel(snowflake(chat)?).await.map_err(|it| it.needing("View Channel here"))?;
    let Some(server) = asked_in.guild_id else {
        return refuse(
            "Discord has no threads in a direct chat. Use /thread in a channel of a server, or /new here",
        );
    };
    let parent = match asked_in.thread_parent() {
        _ if asked_in.kind == ChannelType::PrivateThread => {
            return refuse(
                "This thread is private, and the new one would be public. Use /thread in a channel",
            );
        }
        Some(parent) => bot.channel(parent).await.map_err(|it| it.needing("View Channel here"))?,
        None => asked_in.clone(),
    };
    if !matches!(parent.kind, ChannelType::Text | ChannelType::News) && !parent.is_forum() {
        return refuse("Discord has no threads in this kind of channel. Use /thread in a text channel");
    }

    let name = shorten(Some(name.trim()).filter(|name| !name.is_empty()).unwrap_or("Thread"), NAME_LENGTH);
    let opened = match message_id(input) {
        Some(message) if parent.id == asked_in.id => open_on_message(bot, parent.id, message, &name).await,
        _ => open_once(bot, server, &parent, input, &name).await,
    };
    let permission = if parent.is_forum() { "Create Posts" } else { "Create Public Threads" };
    let thread = opened.map_err(|failure| failure.needing(&format!("the {permission} permission here")))?;
    Ok((thread, server))
}

async fn open_on_message(
    bot: &Bot,
    channel_id: ChannelId,
    message_id: MessageId,
    name: &str,
) -> Result<ChannelId, Failure> {
    let path = format!("{}/threads", message_path(channel_id, message_id));
    match bot.rest.perform(Request::post(path, &CreateThread::new(name))).await {
        Err(failure) if failure.code != code::THREAD_EXISTS => Err(failure),
        _ => Ok(ChannelId::new(message_id.get())),
    }
}

/// Discord takes no nonce here, so a second attempt first looks for what the first may have made.
async fn open_once(
    bot: &Bot,
    server: GuildId,
    parent: &Channel,
    input: &str,
    name: &str,
) -> Result<ChannelId, Failure> {
    let host = &*bot.host;
    let key = bot.store.key(&format!("{ATTEMPT_PREFIX}{}/", parent.id));
    if until_stored(host, || async { host.recall(&key) })
        .await
        .iter()
        .any(|(_, attempted)| attempted == input)
    {
        let is_it = |thread: &Channel| {
            thread.owner_id == Some(bot.id)
                && thread.thread_parent() == Some(parent.id)
                && thread.name == name
                && Some(thread.id.get()) > snowflake_of_input(input)
        };
        let active: ActiveThreads =
            bot.rest.fetch(Request::get(format!("guilds/{server}/threads/active"))).await?;
        if let Some(thread) = active.threads.into_iter().find(is_it) {
            return Ok(thread.id);
        }
    }
    until_stored(host, || host.save(&key, Some(input.into()))).await;
    let body = match parent.kind {
        ChannelType::Text => json!(CreateThread::new(name).kind(ChannelType::PublicThread)),
        ChannelType::News => json!(CreateThread::new(name).kind(ChannelType::NewsThread)),
        // A post needs a first message, which takes only the fields that an edit does.
        _ => json!({ "name": name, "message": quiet_edit(name) }),
    };
    let path = format!("channels/{}/threads", parent.id);
    Ok(bot.rest.fetch::<Channel>(Request::post(path, &body)).await?.id)
}

#[derive(Deserialize)]
struct ActiveThreads {
    #[serde(deserialize_with = "readable")]
    threads: Vec<Channel>,
}
