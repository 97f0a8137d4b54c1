//! Baton on Discord.
//!
//! serenity supplies the builders, ids and flags. Its client is not used: that hands out events
//! in no order, hides how long a 429 asks to wait, and falls back to discord.com unasked.
//!
//! Events flow `gateway` → `router` → one `lane` a channel → the host.

mod bot;
mod channels;
mod content;
mod cursor;
mod direct;
mod failure;
mod gateway;
mod identify;
mod inbound;
mod interactions;
mod lane;
mod limiter;
mod menu;
mod model;
mod outbound;
mod pending;
mod reader;
mod render;
mod request;
mod rest;
mod router;
mod server;
mod threads;
mod together;
mod voice;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use baton_api::{
    Adapter, Attachment, Capabilities, Chat, ChatKind, Connection, Format, Host, Id, Outgoing, Part,
    PlatformSpec, Rate, Refusal, SecretSpec, SendError, UrlSpec, numeric_account,
};
use reqwest::Method;
use serenity::model::prelude::ChannelId;
use tokio::sync::{mpsc, oneshot};

use crate::bot::{Bot, Profile};
use crate::failure::code;
use crate::gateway::Event;
use crate::interactions::{Responder, message_id};
use crate::limiter::Limiter;
use crate::pending::Thinking;
use crate::request::{Request, message_path};
use crate::rest::{Rest, id_of, snowflake};
use crate::router::Arrival;

/// 👀, as it is written in a path.
const SEEN: &str = "%F0%9F%91%80";
/// The longest that a chat's answers wait for a thread to be allowed.
const THREAD_WAIT: Duration = Duration::from_secs(5);

pub static SPEC: PlatformSpec = PlatformSpec {
    key: "discord",
    label: "Discord",
    secrets: &[SecretSpec { key: "token", variable: "DISCORD_BOT_TOKEN", label: "bot token" }],
    url: UrlSpec { key: "api_url", default: Some("https://discord.com") },
    setup: "At https://discord.com/developers/applications choose New Application, Bot, Reset Token.",
    manifest: None,
    sign_in: None,
    listening_needs: "Discord passes the talk on only if the bot's Message Content intent is on.",
    capabilities: Capabilities {
        command_prefix: '/',
        // Of Discord's 50, some are left for typing and for fetching history.
        rate: Rate::per_second(40),
        direct_gap: Duration::from_secs(1),
        group_gap: Duration::from_secs(1),
        typing_lasts: Duration::from_secs(10),
        preview_after: Duration::from_millis(700),
        draft_lasts: Duration::ZERO,
        // Discord promises "a few minutes".
        nonce_lasts: Duration::from_secs(120),
        max_upload_bytes: 10 << 20,
    },
    parse_account: numeric_account,
    chat_kind,
    connect,
};

/// A channel's id does not tell whether it is a direct chat.
fn chat_kind(chat: &Chat) -> Option<ChatKind> {
    chat.id.number().map(|_| ChatKind::Group)
}

fn connect(connection: Connection) -> Arc<dyn Adapter> {
    let limiter = Limiter::new(connection.rate.burst);
    let rest = Rest::new(&connection.secrets[0], &connection.url, connection.http, limiter);
    Arc::new(Discord {
        rest,
        mention_only: connection.mention_only,
        thinking: Mutex::default(),
        signed_in: Mutex::default(),
    })
}

struct Discord {
    rest: Rest,
    mention_only: bool,
    /// The slash commands that wait for an answer. Known once `listen` has begun.
    thinking: Mutex<Option<Arc<Thinking>>>,
    signed_in: Mutex<Option<SignedIn>>,
}

#[derive(Clone)]
struct SignedIn {
    bot: Arc<Bot>,
    router: mpsc::UnboundedSender<Arrival>,
}

impl Discord {
    /// The wait, if it holds only for the route that was called. The core pauses the whole chat on a
    /// `Flood`, so a call that has a bucket of its own reports this as something else.
    fn route_wait(&self, error: &SendError) -> Option<Duration> {
        match error {
            SendError::Flood(wait) if !self.rest.limiter.is_paused() => Some(*wait),
            _ => None,
        }
    }
}

fn rate_limited(wait: Duration) -> String {
    format!("Discord limits how often that can be done, so try again in {} s", wait.as_secs_f64().ceil())
}

#[async_trait]
impl Adapter for Discord {
    async fn introduce(&self) -> Result<String, Refusal> {
        let profile = Profile::fetch(&self.rest).await.map_err(|failure| failure.refusal())?;
        Ok(profile.introduction())
    }

    async fn listen(&self, host: Arc<dyn Host>) -> Refusal {
        // Before any network call, so that an answer left over from a crash finds its command.
        let thinking = Thinking::restore(self.rest.clone(), host.clone()).await;
        *self.thinking.lock().unwrap() = Some(thinking.clone());

        let bot = match Bot::sign_in(self.rest.clone(), host, self.mention_only).await {
            Ok(bot) => Arc::new(bot),
            Err(refusal) => return refusal,
        };
        direct::mark_first_start(&bot).await;
        let responder = Responder::new(bot.clone(), thinking);
        let (queue, events) = mpsc::unbounded_channel();
        *self.signed_in.lock().unwrap() = Some(SignedIn { bot: bot.clone(), router: queue.clone() });
        // An interaction's three seconds must not be spent in the router's queue.
        let on_event = |event| match event {
            Event::Interaction(interaction) => responder.receive(*interaction, &queue),
            Event::Ordered(arrival) => drop(queue.send(arrival)),
        };
        let background = async {
            tokio::join!(menu::register(&bot), router::run(bot.clone(), events));
            std::future::pending().await
        };
        tokio::select! {
            refusal = gateway::run(&bot, &on_event) => refusal,
            never = background => never,
        }
    }

    fn render(&self, text: &str, format: Format) -> Vec<Part> {
        render::render(text, format)
    }

    async fn send(&self, message: &Outgoing) -> Result<Id, SendError> {
        let thinking = self.thinking.lock().unwrap().clone();
        let Some(thinking) = thinking else { return outbound::post(&self.rest, message).await };
        if let Some(id) = thinking.resolve(message).await? {
            return Ok(id);
        }
        let posted = outbound::post(&self.rest, message).await;
        if let Err(SendError::Blocked(why)) = &posted {
            thinking.explain_silence(message, why).await;
        }
        posted
    }

    async fn edit(&self, id: &Id, message: &Outgoing) -> Result<(), SendError> {
        Ok(outbound::edit(&self.rest, snowflake(id)?, message).await?)
    }

    async fn delete(&self, chat: &Chat, id: &Id) -> Result<(), SendError> {
        let path = message_path(snowflake(&chat.id)?, snowflake(id)?);
        match self.rest.perform(Request::new(Method::DELETE, path)).await {
            Err(failure) if failure.code != code::UNKNOWN_MESSAGE => match self.route_wait(&failure.error) {
                Some(wait) => Err(SendError::Unsent(rate_limited(wait))),
                None => Err(failure.into()),
            },
            _ => Ok(()),
        }
    }

    async fn typing(&self, chat: &Chat) -> Result<(), SendError> {
        let path = format!("channels/{}/typing", snowflake::<ChannelId>(&chat.id)?);
        Ok(self.rest.perform(Request::new(Method::POST, path)).await?)
    }

    async fn react(&self, chat: &Chat, input: &str) -> Result<(), SendError> {
        let Some(message_id) = message_id(input) else {
            return Err(SendError::Rejected("only a message takes a reaction".into()));
        };
        let path = format!("{}/reactions/{SEEN}/@me", message_path(snowflake(&chat.id)?, message_id));
        let reacted = self.rest.perform(Request::new(Method::PUT, path)).await;
        reacted.map_err(|failure| match self.route_wait(&failure.error) {
            Some(wait) => SendError::Rejected(rate_limited(wait)),
            None => failure.needing("the Add Reactions permission"),
        })
    }

    async fn open_thread(&self, chat: &Chat, input: &str, name: &str) -> Result<Chat, SendError> {
        let offline = || SendError::Unsent("the bot is not signed in to Discord".into());
        let SignedIn { bot, router } = self.signed_in.lock().unwrap().clone().ok_or_else(offline)?;
        let opened = threads::open(&bot, &chat.id, input, name).await;
        let (thread, server) = opened.map_err(|error| match self.route_wait(&error) {
            Some(wait) if wait > THREAD_WAIT => SendError::Rejected(rate_limited(wait)),
            // Another attempt finds the thread if this one made it.
            _ => SendError::before_sending(error),
        })?;
        let (saved, is_saved) = oneshot::channel();
        router.send(Arrival::Opened { thread, server, saved }).map_err(|_| offline())?;
        is_saved.await.map_err(|_| offline())?;
        Ok(Chat::new(id_of(thread)))
    }

    async fn direct_chat(&self, user: &Id) -> Result<Chat, SendError> {
        let channel = self.rest.direct_channel(user).await?;
        Ok(Chat::new(id_of(channel.id)))
    }

    async fn download(&self, attachment: &Attachment, max_bytes: u64) -> Result<Vec<u8>, SendError> {
        self.rest.download(&attachment.source, max_bytes).await
    }
}
