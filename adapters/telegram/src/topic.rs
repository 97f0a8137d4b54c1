//! Opens topics.

use baton_api::{Chat, SendError};
use teloxide::payloads::CreateForumTopic;

use crate::api::Api;
use crate::failure::Failure;
use crate::send::chat_id;

/// Half of the limit, so that it holds for characters of two UTF-16 units.
const MAX_NAME_CHARS: usize = 64;
const IN_A_DIRECT_CHAT: &str = "Turn on Threaded Mode in the bot's settings at @BotFather";
const IN_A_GROUP: &str =
    "Turn on Topics in the group's settings, and make the bot an admin that may manage topics";

pub async fn open(api: &Api, chat: &Chat, name: &str) -> Result<Chat, SendError> {
    let name: String = name.chars().take(MAX_NAME_CHARS).collect();
    let fix = if chat_id(chat).is_user() { IN_A_DIRECT_CHAT } else { IN_A_GROUP };
    let topic = api.call(&CreateForumTopic::new(chat_id(chat), name)).await;
    let topic = topic.map_err(|failure| match failure.in_chat() {
        SendError::Rejected(why) => SendError::Rejected(format!("{why}. {fix}")),
        error => error,
    })?;
    let id = topic["message_thread_id"].as_i64().ok_or(Failure::Garbled(200))?;
    Ok(Chat { id: chat.id.clone(), topic: Some(id.into()) })
}
