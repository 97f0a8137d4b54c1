//! Baton on Telegram. This crate is an implementation detail of the `baton` binary.
#![doc(hidden)]

mod api;
mod attachment;
mod failure;
mod html;
mod poll;
mod send;
mod update;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use baton_api::{
    Adapter, Attachment, Capabilities, Chat, Format, Host, Outgoing, Part, Platform, Refusal, SendError,
};
use secrecy::SecretString;

use crate::api::Api;

pub struct Telegram {
    api: Arc<Api>,
}

impl Telegram {
    pub fn new(token: SecretString, api_url: &str, http: reqwest::Client) -> Telegram {
        Telegram { api: Arc::new(Api::new(token, api_url, http)) }
    }
}

#[async_trait]
impl Adapter for Telegram {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            sends_per_second: 30,
            direct_gap: Duration::from_secs(1),
            group_gap: Duration::from_secs(3),
            typing_lasts: Duration::from_secs(5),
            nonce_lasts: Duration::ZERO,
            max_upload_bytes: 50_000_000,
        }
    }

    async fn introduce(&self) -> Result<String, Refusal> {
        match self.api.identity().await {
            Ok(bot) => Ok(format!("The Telegram bot is @{0}, at https://t.me/{0}", bot.username)),
            Err(failure) => Err(failure.refusal().unwrap_or_else(|| {
                Refusal(format!("{failure}. Check the network and telegram.api_url, then try again."))
            })),
        }
    }

    async fn listen(&self, host: Arc<dyn Host>) -> Refusal {
        poll::listen(&self.api, &*host).await
    }

    fn render(&self, text: &str, format: Format) -> Vec<Part> {
        html::render(text, format)
    }

    async fn send(&self, message: &Outgoing) -> Result<i64, SendError> {
        send::message(&self.api, message).await.map_err(|failure| failure.in_chat(&message.chat))
    }

    async fn edit(&self, id: i64, message: &Outgoing) -> Result<(), SendError> {
        send::edit(&self.api, id, message).await.map_err(|failure| failure.in_chat(&message.chat))
    }

    async fn delete(&self, chat: &Chat, id: i64) -> Result<(), SendError> {
        send::delete(&self.api, chat, id).await.map_err(|failure| failure.in_chat(chat))
    }

    async fn typing(&self, chat: &Chat) -> Result<(), SendError> {
        send::typing(&self.api, chat).await.map_err(|failure| failure.in_chat(chat))
    }

    /// A direct chat has the id of the person in it.
    async fn direct_chat(&self, user: i64) -> Result<Chat, SendError> {
        Ok(Chat::new(Platform::Telegram, user))
    }

    async fn download(&self, attachment: &Attachment, max_bytes: u64) -> Result<Vec<u8>, SendError> {
        attachment::download(&self.api, attachment, max_bytes).await
    }
}
