//! Baton on Matrix. This crate is an implementation detail of the `baton` binary.
#![doc(hidden)]

mod account;
mod api;
mod bot;
mod buttons;
mod chores;
mod direct;
mod event;
mod html;
mod inbound;
mod media;
mod mention;
mod room;
mod send;
mod sync;
mod threads;
mod timeline;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use baton_api::{
    Adapter, Attachment, Capabilities, Chat, ChatKind, Connection, Format, Host, Id, Outgoing, Part,
    PlatformSpec, Rate, Refusal, SecretSpec, SendError, UrlSpec,
};
use tokio::sync::OnceCell;

use crate::api::{Api, Failure};
use crate::bot::Bot;

pub static SPEC: PlatformSpec = PlatformSpec {
    key: "matrix",
    label: "Matrix",
    secrets: &[SecretSpec { key: "token", variable: "MATRIX_ACCESS_TOKEN", label: "access token" }],
    // No default, so that a token never goes to a server that was not named.
    url: UrlSpec { key: "homeserver", default: None },
    setup: "Register an account for the bot, apart from your own, on any homeserver.",
    manifest: None,
    sign_in: Some(|login| Box::pin(account::sign_in(login))),
    listening_needs: "The bot can read only rooms that are not encrypted.",
    capabilities: Capabilities {
        command_prefix: '!',
        // Synapse's default, for an account over all its rooms.
        rate: Rate { burst: 10, gap: Duration::from_secs(5), is_assumed: true },
        // A room has no limit of its own.
        direct_gap: Duration::from_secs(1),
        group_gap: Duration::from_secs(1),
        typing_lasts: send::TYPING_LASTS,
        // A redacted preview leaves a placeholder.
        preview_after: Duration::from_secs(3),
        draft_lasts: Duration::ZERO,
        // Synapse keeps a transaction id for a day, but the protocol promises no time.
        nonce_lasts: Duration::from_mins(30),
        max_upload_bytes: 50 << 20,
    },
    parse_account: account::parse,
    chat_kind,
    connect,
};

fn chat_kind(chat: &Chat) -> Option<ChatKind> {
    match chat.id.0.strip_prefix('!') {
        Some(rest) => (!rest.is_empty()).then_some(ChatKind::Group),
        None => account::parse(&chat.id.0).ok().map(|_| ChatKind::Direct),
    }
}

fn connect(connection: Connection) -> Arc<dyn Adapter> {
    let Connection { secrets, url, mention_only, http, .. } = connection;
    let api = Api::new(http, &url, secrets.into_iter().next());
    Arc::new(Matrix { api, mention_only, host: OnceLock::new(), bot: OnceCell::new() })
}

struct Matrix {
    api: Api,
    mention_only: bool,
    host: OnceLock<Arc<dyn Host>>,
    bot: OnceCell<Bot>,
}

impl Matrix {
    /// A send may come before `listen` has learnt who the bot is.
    async fn bot(&self) -> Result<&Bot, SendError> {
        let host = self.host.get().ok_or_else(|| SendError::Unsent("Matrix is not connected yet".into()))?;
        let identify = || Bot::identify(&self.api, host, self.mention_only);
        self.bot.get_or_try_init(identify).await.map_err(|failure| SendError::Unsent(failure.to_string()))
    }
}

#[async_trait]
impl Adapter for Matrix {
    async fn introduce(&self) -> Result<String, Refusal> {
        account::introduce(&self.api).await
    }

    async fn listen(&self, host: Arc<dyn Host>) -> Refusal {
        let host = self.host.get_or_init(|| host);
        let mut failures = 0;
        let bot = loop {
            match self.bot.get_or_try_init(|| Bot::identify(&self.api, host, self.mention_only)).await {
                Ok(bot) => break bot,
                Err(failure @ (Failure::Garbled | Failure::Status { status: ..500, .. })) => {
                    return account::explain(&self.api, failure).await;
                }
                Err(failure) => sync::back_off(&**host, &failure, &mut failures).await,
            }
        };
        if bot.serves(&bot.me) {
            return Refusal(format!(
                "The Matrix bot is {}, who is also in [users], and it does not answer itself. Register another \
                 account for the bot, and run `baton setup matrix`.",
                bot.me
            ));
        }
        tracing::info!(bot = bot.me, "connected to Matrix");
        tokio::select! {
            refusal = sync::run(bot) => refusal,
            never = chores::run(bot) => match never {},
        }
    }

    fn render(&self, text: &str, format: Format) -> Vec<Part> {
        html::render(text, format)
    }

    async fn send(&self, message: &Outgoing) -> Result<Id, SendError> {
        send::message(self.bot().await?, message).await
    }

    async fn edit(&self, id: &Id, message: &Outgoing) -> Result<(), SendError> {
        send::edit(self.bot().await?, id, message).await
    }

    async fn delete(&self, _chat: &Chat, id: &Id) -> Result<(), SendError> {
        send::redact(&self.api, id).await
    }

    async fn typing(&self, chat: &Chat) -> Result<(), SendError> {
        send::typing(self.bot().await?, chat).await
    }

    async fn react(&self, _chat: &Chat, input: &str) -> Result<(), SendError> {
        send::mark_seen(&self.api, input).await
    }

    async fn open_thread(&self, chat: &Chat, input: &str, name: &str) -> Result<Chat, SendError> {
        send::open_thread(self.bot().await?, chat, input, name).await
    }

    /// The person's room can change, so each send looks it up.
    async fn direct_chat(&self, user: &Id) -> Result<Chat, SendError> {
        Ok(Chat::new(user.clone()))
    }

    async fn download(&self, attachment: &Attachment, max_bytes: u64) -> Result<Vec<u8>, SendError> {
        media::download(&self.api, &attachment.source, max_bytes).await
    }
}
