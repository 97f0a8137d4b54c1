//! Sends, edits and deletes messages.

use baton_api::{Button, Chat, Id, Outgoing, Upload};
use reqwest::multipart::{Form, Part};
use serde_json::{Value, json};
use teloxide::payloads::{DeleteMessage, EditMessageText, SendChatAction, SendDocument, SendMessage};
use teloxide::types::{
    ChatAction, ChatId, InlineKeyboardButton, InlineKeyboardMarkup, LinkPreviewOptions, MessageId, ParseMode,
    ReplyParameters, ThreadId,
};

use crate::api::Api;
use crate::failure::Failure;
use crate::html;

const MAX_BUTTONS: usize = 100;
/// Buttons share a row while their labels fit across a phone.
const MAX_ROW_CHARS: usize = 32;
/// Half of the limit, so that it holds for characters of two UTF-16 units.
const MAX_CAPTION_CHARS: usize = 512;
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

pub async fn message(api: &Api, message: &Outgoing) -> Result<Id, Failure> {
    let sent = as_html_or_plain(message, |text, parse_mode| async move {
        let payload = SendMessage {
            parse_mode,
            message_thread_id: thread(&message.chat),
            reply_parameters: reply_to(message),
            reply_markup: keyboard(&message.buttons).map(Into::into),
            link_preview_options: Some(NO_PREVIEW),
            ..SendMessage::new(chat_id(&message.chat), text)
        };
        match &message.file {
            Some(file) => api.upload::<SendDocument>(document(payload, file)).await,
            None => api.call(&payload).await,
        }
    });
    sent.await?["message_id"].as_i64().map(Id::from).ok_or(Failure::Garbled(200))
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

/// `sendDocument` takes the fields of `sendMessage` as a form, with the text as a caption.
fn document(payload: SendMessage, file: &Upload) -> Form {
    let caption = match payload.parse_mode {
        Some(_) => payload.text.clone(),
        None => payload.text.chars().take(MAX_CAPTION_CHARS).collect(),
    };
    let mut form = Form::new().text("caption", caption);
    for (name, value) in json!(payload).as_object().into_iter().flatten() {
        if name != "text" && name != "link_preview_options" {
            form = form.text(name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        }
    }
    form.part("document", Part::bytes(file.bytes.clone()).file_name(file.name.replace(char::is_control, " ")))
}

/// Only a group needs to be shown which message is being answered.
fn reply_to(message: &Outgoing) -> Option<ReplyParameters> {
    let id = message.answers.as_ref().filter(|_| !chat_id(&message.chat).is_user())?.parse().ok()?;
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
fn chat_id(chat: &Chat) -> ChatId {
    ChatId(chat.id.number().unwrap_or_default())
}

fn thread(chat: &Chat) -> Option<ThreadId> {
    chat.topic.as_ref().map(|topic| ThreadId(message_id(topic)))
}

/// Telegram's message ids have 32 bits; any other id names no message.
fn message_id(id: &Id) -> MessageId {
    MessageId(id.0.parse().unwrap_or_default())
}
