//! Baton on Telegram. This crate is an implementation detail of the `baton` binary.
#![doc(hidden)]

mod api;
mod attachment;
mod failure;
mod html;
mod poll;
mod send;
mod topic;
mod update;
mod upload;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use baton_api::{
    Adapter, Attachment, Capabilities, Chat, ChatKind, Connection, Format, Host, Id, Outgoing, Part,
    PlatformSpec, Rate, Refusal, SecretSpec, SendError, UrlSpec, numeric_account,
};

use crate::api::Api;
use crate::failure::Failure;

const DEFAULT_URL: &str = "https://api.telegram.org";

pub static SPEC: PlatformSpec = PlatformSpec {
    key: "telegram",
    label: "Telegram",
    secrets: &[SecretSpec { key: "token", variable: "TELEGRAM_BOT_TOKEN", label: "bot token" }],
    url: UrlSpec { key: "api_url", default: Some(DEFAULT_URL) },
    setup: "Send /newbot to https://t.me/BotFather, which answers with a token.",
    manifest: None,
    sign_in: None,
    listening_needs: "Telegram passes the talk on only if the bot is an admin here, or its privacy mode is off.",
    capabilities: Capabilities {
        command_prefix: '/',
        rate: Rate::per_second(30),
        direct_gap: Duration::from_secs(1),
        group_gap: Duration::from_secs(3),
        typing_lasts: Duration::from_secs(5),
        preview_after: Duration::from_millis(700),
        draft_lasts: Duration::from_secs(30),
        nonce_lasts: Duration::ZERO,
        max_upload_bytes: 50 << 20,
    },
    parse_account: numeric_account,
    chat_kind,
    connect,
};

/// The ids of people are positive, and those of groups negative.
fn chat_kind(chat: &Chat) -> Option<ChatKind> {
    let kind = if chat.id.number()? > 0 { ChatKind::Direct } else { ChatKind::Group };
    chat.topic.as_ref().is_none_or(|topic| topic.number().is_some()).then_some(kind)
}

fn connect(connection: Connection) -> Arc<dyn Adapter> {
    let api = Arc::new(Api::new(&connection.secrets[0], &connection.url, connection.http));
    Arc::new(Telegram { api, files_dir: connection.files_dir })
}

struct Telegram {
    api: Arc<Api>,
    files_dir: Option<PathBuf>,
}

#[async_trait]
impl Adapter for Telegram {
    async fn introduce(&self) -> Result<String, Refusal> {
        match self.api.identity().await {
            Ok(bot) => Ok(format!("The Telegram bot is @{0}, at https://t.me/{0}", bot.username)),
            Err(failure) => Err(failure.refusal().unwrap_or_else(|| {
                Refusal(format!("{failure}. Check the network and telegram.api_url, then try again."))
            })),
        }
    }

    async fn pairing_link(&self, code: &str) -> Option<String> {
        let bot = self.api.identity().await.ok()?;
        Some(format!("https://t.me/{}?start={code}", bot.username))
    }

    async fn listen(&self, host: Arc<dyn Host>) -> Refusal {
        poll::listen(&self.api, &*host).await
    }

    fn render(&self, text: &str, format: Format) -> Vec<Part> {
        html::render(text, format)
    }

    async fn send(&self, message: &Outgoing) -> Result<Id, SendError> {
        send::message(&self.api, message).await.map_err(Failure::in_chat)
    }

    async fn edit(&self, id: &Id, message: &Outgoing) -> Result<(), SendError> {
        send::edit(&self.api, id, message).await.map_err(Failure::in_chat)
    }

    async fn delete(&self, chat: &Chat, id: &Id) -> Result<(), SendError> {
        send::delete(&self.api, chat, id).await.map_err(Failure::in_chat)
    }

    async fn typing(&self, chat: &Chat) -> Result<(), SendError> {
        send::typing(&self.api, chat).await.map_err(Failure::in_chat)
    }

    async fn draft(&self, chat: &Chat, id: i64, part: &Part) -> Result<(), SendError> {
        send::draft(&self.api, chat, id, part).await.map_err(Failure::of_an_extra)
    }

    async fn react(&self, chat: &Chat, input: &str) -> Result<(), SendError> {
        let message =
            input.parse().map_err(|_| SendError::Rejected("a button press takes no reaction".into()))?;
        send::react(&self.api, chat, message).await.map_err(Failure::of_an_extra)
    }

    async fn open_thread(&self, chat: &Chat, _input: &str, name: &str) -> Result<Chat, SendError> {
        topic::open(&self.api, chat, name).await
    }

    /// A direct chat has the id of the person in it.
    async fn direct_chat(&self, user: &Id) -> Result<Chat, SendError> {
        Ok(Chat::new(user.clone()))
    }

    async fn download(&self, attachment: &Attachment, max_bytes: u64) -> Result<Vec<u8>, SendError> {
        attachment::download(&self.api, self.files_dir.as_deref(), attachment, max_bytes).await
    }
}
