//! Baton on Slack, over Socket Mode. This crate is an implementation detail of the `baton` binary.
//!
//! Events flow `socket` → `router` → one `lane` a channel → the host.
#![doc(hidden)]

mod api;
mod blocks;
mod event;
mod failure;
mod files;
mod history;
mod identity;
mod inbound;
mod lane;
mod message;
mod names;
mod render;
mod router;
mod send;
mod socket;
mod state;
mod text;
mod ts;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use baton_api::{
    Adapter, Attachment, Capabilities, Chat, ChatKind, Connection, Format, Host, Id, Outgoing, Part,
    PlatformSpec, Rate, Refusal, SecretSpec, SendError, UrlSpec,
};
use serde_json::json;

use crate::api::Api;
use crate::ts::Ts;

const MANIFEST: &str = include_str!("manifest.json");

pub static SPEC: PlatformSpec = PlatformSpec {
    key: "slack",
    label: "Slack",
    secrets: &[
        SecretSpec { key: "token", variable: "SLACK_BOT_TOKEN", label: "bot token" },
        SecretSpec { key: "app_token", variable: "SLACK_APP_TOKEN", label: "app-level token" },
    ],
    url: UrlSpec { key: "api_url", default: Some("https://slack.com/api") },
    setup: "At https://api.slack.com/apps choose Create New App, From a manifest, and paste the manifest. \
            Install App then gives the bot token (xoxb-). Under Basic Information, generate an app-level \
            token (xapp-) with the scope connections:write.",
    manifest: Some(MANIFEST),
    sign_in: None,
    listening_needs: "Slack passes on the talk of every channel that the bot has been invited to.",
    capabilities: Capabilities {
        command_prefix: '!',
        // Edits are limited to about 50 a minute. The limit on new messages is higher, and unpublished.
        rate: Rate { burst: 20, gap: Duration::from_millis(1200), is_assumed: true },
        direct_gap: Duration::from_secs(1),
        group_gap: Duration::from_secs(1),
        typing_lasts: Duration::ZERO,
        // No message is silent, so with a preview a turn notifies twice. But nothing else shows that the bot works.
        preview_after: Duration::from_secs(3),
        draft_lasts: Duration::ZERO,
        // A nonce is looked up in history, which a workspace may keep for as little as a day.
        nonce_lasts: Duration::from_hours(24),
        max_upload_bytes: 50 << 20,
    },
    parse_account,
    chat_kind,
    connect,
};

fn is_id(text: &str, initials: &[char]) -> bool {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
    text.len() > 2 && text.starts_with(initials) && is_plain
}

fn parse_account(text: &str) -> Result<Id, &'static str> {
    match is_id(text, &['U', 'W']) {
        true => Ok(text.into()),
        false => Err("an account is its member ID, such as U012AB3CD: choose Copy member ID in the profile"),
    }
}

/// A direct chat goes by its person's account, since its own id does not say whose it is.
fn chat_kind(chat: &Chat) -> Option<ChatKind> {
    if chat.topic.as_ref().is_some_and(|topic| Ts::parse(&topic.0).is_none()) {
        None
    } else if is_id(&chat.id.0, &['U', 'W']) {
        Some(ChatKind::Direct)
    } else {
        is_id(&chat.id.0, &['C', 'G']).then_some(ChatKind::Group)
    }
}

fn connect(connection: Connection) -> Arc<dyn Adapter> {
    let mention_only = connection.mention_only;
    Arc::new(Slack { api: Arc::new(Api::new(connection)), mention_only, misses: send::Misses::default() })
}

struct Slack {
    api: Arc<Api>,
    mention_only: bool,
    misses: send::Misses,
}

#[async_trait]
impl Adapter for Slack {
    async fn introduce(&self) -> Result<String, Refusal> {
        identity::introduce(&self.api).await
    }

    async fn listen(&self, host: Arc<dyn Host>) -> Refusal {
        let me = match identity::sign_in(&self.api, &*host).await {
            Ok(me) => me,
            Err(refusal) => return refusal,
        };
        let (arrivals, queue) = tokio::sync::mpsc::unbounded_channel();
        let router = router::Router::start(self.api.clone(), host.clone(), me, self.mention_only).await;
        tokio::select! {
            refusal = socket::run(&self.api, host, arrivals) => refusal,
            never = router.run(queue) => match never {},
        }
    }

    fn render(&self, text: &str, format: Format) -> Vec<Part> {
        render::render(text, format)
    }

    async fn send(&self, message: &Outgoing) -> Result<Id, SendError> {
        send::send(&self.api, &self.misses, message).await
    }

    async fn edit(&self, id: &Id, message: &Outgoing) -> Result<(), SendError> {
        send::edit(&self.api, id, message).await
    }

    async fn delete(&self, chat: &Chat, id: &Id) -> Result<(), SendError> {
        match self.api.call("chat.delete", json!({ "channel": chat.id, "ts": id })).await {
            Err(failure) if failure.code != "message_not_found" => Err(failure.without_pausing_the_chat()),
            _ => Ok(()),
        }
    }

    async fn typing(&self, _chat: &Chat) -> Result<(), SendError> {
        Ok(())
    }

    async fn react(&self, chat: &Chat, input: &str) -> Result<(), SendError> {
        let ts = Ts::parse(input).ok_or(SendError::Rejected("only a message takes a reaction".into()))?;
        let reaction = json!({ "channel": chat.id, "timestamp": ts, "name": "eyes" });
        match self.api.call("reactions.add", reaction).await {
            Err(failure) if failure.code != "already_reacted" => Err(failure.without_pausing_the_chat()),
            _ => Ok(()),
        }
    }

    async fn open_thread(&self, chat: &Chat, input: &str, name: &str) -> Result<Chat, SendError> {
        send::open_thread(&self.api, &chat.id, input, name).await
    }

    async fn direct_chat(&self, user: &Id) -> Result<Chat, SendError> {
        let opened = self.api.call("conversations.open", json!({ "users": user })).await;
        let opened = opened.map_err(SendError::before_sending)?;
        let id = opened["channel"]["id"].as_str();
        id.map(Chat::new).ok_or(SendError::Unsent("Slack did not name the direct chat".into()))
    }

    async fn download(&self, attachment: &Attachment, max_bytes: u64) -> Result<Vec<u8>, SendError> {
        files::download(&self.api, attachment, max_bytes).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_told_apart_by_their_first_letter() {
        assert!(["U012AB3CD", "W012AB3CD"].iter().all(|text| parse_account(text).is_ok()));
        assert!(["@kim", "Ursula", "C012AB3CD", "1001", "U"].iter().all(|text| parse_account(text).is_err()));
        let kind =
            |id: &str, topic: Option<&str>| chat_kind(&Chat { id: id.into(), topic: topic.map(Id::from) });
        assert_eq!(kind("U012", None), Some(ChatKind::Direct));
        assert_eq!(kind("C012", Some("1700000000.000100")), Some(ChatKind::Group));
        assert_eq!([kind("D012", None), kind("general", None), kind("C012", Some("7"))], [None; 3]);
    }
}
