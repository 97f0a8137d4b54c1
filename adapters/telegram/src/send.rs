//! Sends, edits and deletes messages, and shows what is under way.

use baton_api::{Button, Chat, Id, Outgoing, Part};
use serde::Serialize;
use serde_json::Value;
use teloxide::payloads::{DeleteMessage, EditMessageText, SendChatAction, SendMessage, SetMessageReaction};
use teloxide::requests::Payload;
use teloxide::types::{
    ChatAction, ChatId, InlineKeyboardButton, InlineKeyboardMarkup, LinkPreviewOptions, MessageId, ParseMode,
    ReactionType, ReplyParameters, ThreadId, True,
};

use crate::api::Api;
use crate::failure::Failure;
use crate::{html, upload};

const MAX_BUTTONS: usize = 100;
/// Buttons share a row while their labels fit across a phone.
const MAX_ROW_CHARS: usize = 32;
/// Refusals that the same words without tags would not get.
const BAD_MARKUP: [&str; 4] = ["entities", "entity", "url", "caption is too long"];
/// For a preview Telegram fetches the address, which would leak whatever a model was led to put in it.
const NO_PREVIEW: LinkPreviewOptions = LinkPreviewOptions {
    is_disabled: true,
    url: None,
    prefer_small_media: false,
    prefer_large_media: false,
    show_above_text: false,
};

/// teloxide does not have this method yet.
#[derive(Serialize)]
struct SendMessageDraft<'a> {
    chat_id: ChatId,
    #[serde(skip_serializing_if = "Option::is_none")]
    message_thread_id: Option<ThreadId>,
    draft_id: i64,
    text: &'a str,
    parse_mode: ParseMode,
}

impl Payload for SendMessageDraft<'_> {
    type Output = True;
    const NAME: &'static str = "SendMessageDraft";
}

/// If its topic is not found, this one message goes to the chat itself.
pub async fn message(api: &Api, message: &Outgoing) -> Result<Id, Failure> {
    let sent = match send(api, message).await {
        Err(failure) if message.chat.topic.is_some() && failure.is_lost_topic() => {
            let chat = Chat::new(message.chat.id.clone());
            send(api, &Outgoing { chat, as_reply: false, ..message.clone() }).await
        }
        sent => sent,
    };
    sent?["message_id"].as_i64().map(Id::from).ok_or(Failure::Garbled(200))
}

async fn send(api: &Api, message: &Outgoing) -> Result<Value, Failure> {
    let sent = as_html_or_plain(message, |text, parse_mode| async move {
        let payload = SendMessage {
            parse_mode,
            message_thread_id: thread(&message.chat),
            disable_notification: message.silent.then_some(true),
            reply_parameters: reply_to(message),
            reply_markup: keyboard(&message.buttons).map(Into::into),
            link_preview_options: Some(NO_PREVIEW),
            ..SendMessage::new(chat_id(&message.chat), text)
        };
        match &message.file {
            Some(file) => upload::send(api, &payload, file, message.is_voice).await,
            None => api.call(&payload).await,
        }
    });
    sent.await
}

pub async fn edit(api: &Api, id: &Id, message: &Outgoing) -> Result<(), Failure> {
    let edited = as_html_or_plain(message, |text, parse_mode| async move {
        let payload = EditMessageText {
            parse_mode,
            reply_markup: keyboard(&message.buttons),
            link_preview_options: Some(NO_PREVIEW),
            ..EditMessageText::new(chat_id(&message.chat), message_id(id), text)
        };
        api.call(&payload).await
    });
    done_unless(edited.await, "message is not modified")
}

pub async fn delete(api: &Api, chat: &Chat, id: &Id) -> Result<(), Failure> {
    done_unless(
        api.call(&DeleteMessage::new(chat_id(chat), message_id(id))).await,
        "message to delete not found",
    )
}

pub async fn typing(api: &Api, chat: &Chat) -> Result<(), Failure> {
    let action = SendChatAction::new(chat_id(chat), ChatAction::Typing);
    api.call(&SendChatAction { message_thread_id: thread(chat), ..action }).await.map(drop)
}

pub async fn draft(api: &Api, chat: &Chat, draft_id: i64, part: &Part) -> Result<(), Failure> {
    let draft = SendMessageDraft {
        chat_id: chat_id(chat),
        message_thread_id: thread(chat),
        draft_id,
        text: &part.0,
        parse_mode: ParseMode::Html,
    };
    api.call(&draft).await.map(drop)
}

pub async fn react(api: &Api, chat: &Chat, message: i32) -> Result<(), Failure> {
    let reaction = Some(vec![ReactionType::Emoji { emoji: "👀".into() }]);
    let payload =
        SetMessageReaction { reaction, ..SetMessageReaction::new(chat_id(chat), MessageId(message)) };
    api.call(&payload).await.map(drop)
}

async fn as_html_or_plain<F>(
    message: &Outgoing,
    call: impl Fn(String, Option<ParseMode>) -> F,
) -> Result<Value, Failure>
where
    F: Future<Output = Result<Value, Failure>>,
{
    let mut markup = message.part.0.clone();
    if message.maybe_repeat {
        markup.extend(["\n\n", Outgoing::REPEAT_MARK]);
    }
    match call(markup.clone(), Some(ParseMode::Html)).await {
        Err(failure) if failure.status() == Some(400) && failure.says(&BAD_MARKUP) => {
            tracing::warn!(
                chat = %message.chat.id,
                "Telegram refused a message's formatting; sending it as plain text"
            );
            call(html::to_plain(&markup), None).await
        }
        result => result,
    }
}

/// Counts as success the refusal that says there was nothing to do.
fn done_unless(result: Result<Value, Failure>, already_done: &str) -> Result<(), Failure> {
    match result {
        Err(failure) if !failure.says(&[already_done]) => Err(failure),
        _ => Ok(()),
    }
}

fn reply_to(message: &Outgoing) -> Option<ReplyParameters> {
    let id = message.answers.as_ref().filter(|_| message.as_reply)?.parse().ok()?;
    Some(ReplyParameters::new(MessageId(id)).allow_sending_without_reply())
}

/// Leaves out a button that Telegram would refuse the whole message for.
fn keyboard(buttons: &[Button]) -> Option<InlineKeyboardMarkup> {
    let usable =
        buttons.iter().filter(|button| (1..=Button::MAX_COMMAND_BYTES).contains(&button.command.len()));
    let keys: Vec<_> = usable
        .take(MAX_BUTTONS)
        .map(|button| InlineKeyboardButton::callback(&button.label, &button.command))
        .collect();
    let one_row =
        keys.len() <= 3 && keys.iter().map(|key| key.text.chars().count()).sum::<usize>() <= MAX_ROW_CHARS;
    let rows = keys.chunks(if one_row { 3 } else { 1 }).map(<[_]>::to_vec);
    (!keys.is_empty()).then(|| InlineKeyboardMarkup::new(rows))
}

/// Zero names no chat, so Telegram refuses an id that is not a number.
pub fn chat_id(chat: &Chat) -> ChatId {
    ChatId(chat.id.number().unwrap_or_default())
}

fn thread(chat: &Chat) -> Option<ThreadId> {
    chat.topic.as_ref().map(|topic| ThreadId(message_id(topic)))
}

/// Telegram's message ids have 32 bits; any other id names no message.
fn message_id(id: &Id) -> MessageId {
    MessageId(id.0.parse().unwrap_or_default())
}
