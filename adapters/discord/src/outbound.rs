//! Posts and edits messages. No text that the bot writes can ping anyone.

use base64::prelude::{BASE64_STANDARD, Engine};
use baton_api::{Button, Id, Outgoing, SendError, Upload};
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use serenity::builder::{
    CreateActionRow, CreateAllowedMentions, CreateAttachment, CreateButton, CreateMessage, EditMessage,
};
use serenity::model::prelude::{
    ButtonStyle, ChannelId, MessageFlags, MessageId, MessageReference, MessageReferenceKind, Nonce,
};

use crate::failure::{Failure, code};
use crate::interactions::message_id;
use crate::model::Message;
use crate::request::{Request, message_path};
use crate::rest::{Rest, id_of, snowflake};
use crate::voice::{self, Voice};

const BUTTONS_IN_A_ROW: usize = 5;
const ROWS: usize = 5;
const LABEL_LENGTH: usize = 80;
/// The name gives the upload its audio type.
const VOICE_FILE: &str = "voice-message.ogg";

/// As much of Discord's answer as matters here.
#[derive(Deserialize)]
pub(crate) struct Posted {
    pub id: MessageId,
    #[serde(default)]
    content: String,
    #[serde(default)]
    components: Vec<serde::de::IgnoredAny>,
    #[serde(default)]
    pub flags: MessageFlags,
}

/// One way of posting a message.
#[derive(Clone, Copy)]
struct Attempt<'a> {
    message: &'a Outgoing,
    replies_to: Option<MessageId>,
    voice: Option<&'a Voice>,
    enforce_nonce: bool,
}

pub(crate) async fn post(rest: &Rest, message: &Outgoing) -> Result<Id, SendError> {
    // A voice message can carry no buttons.
    let voice = match &message.file {
        Some(file) if message.is_voice && message.buttons.is_empty() => voice::measure(&file.bytes),
        _ => None,
    };
    let replies_to = if message.as_reply { message.answers.as_deref().and_then(message_id) } else { None };
    let attempt = Attempt { message, replies_to, voice: voice.as_ref(), enforce_nonce: true };
    let posted = create(rest, attempt).await?;
    let as_asked = posted.content.trim() == content(message).trim()
        && posted.components.len() == rows(&message.buttons).len();
    if as_asked || posted.flags.contains(MessageFlags::IS_VOICE_MESSAGE) {
        return Ok(id_of(posted.id));
    }
    // The nonce brought back an earlier attempt, such as a preview from before a crash.
    match edit(rest, posted.id, message).await {
        Ok(()) => Ok(id_of(posted.id)),
        Err(failure) if failure.code == code::UNKNOWN_MESSAGE => {
            Ok(id_of(create(rest, Attempt { enforce_nonce: false, ..attempt }).await?.id))
        }
        Err(failure) => Err(failure.into()),
    }
}

/// Does without the reply, or the voice message, where Discord refuses that.
async fn create(rest: &Rest, mut attempt: Attempt<'_>) -> Result<Posted, SendError> {
    loop {
        let failure = match attempt.make(rest).await {
            Ok(posted) => return Ok(posted),
            Err(failure) => failure,
        };
        if failure.code == code::REPLY_NEEDS_HISTORY && attempt.replies_to.is_some() {
            attempt.replies_to = None;
        } else if !failure.error.is_transient() && attempt.voice.is_some() {
            attempt.voice = None;
        } else if attempt.message.file.is_some() {
            // A channel that takes no files may well take text.
            return Err(failure.needing("the Attach Files permission"));
        } else {
            return Err(failure.into());
        }
    }
}

impl Attempt<'_> {
    async fn make(self, rest: &Rest) -> Result<Posted, Failure> {
        let channel_id = snowflake(&self.message.chat.id)?;
        let path = format!("channels/{channel_id}/messages");
        let body = self.body(channel_id);
        let request = match &self.message.file {
            Some(file) => self.with_file(path, body, file),
            None => Request::post(path, &body),
        };
        rest.fetch(request).await
    }

    fn body(self, channel: ChannelId) -> CreateMessage {
        let Outgoing { silent, buttons, nonce, .. } = self.message;
        let body = match self.voice {
            Some(_) => flagged(MessageFlags::IS_VOICE_MESSAGE, *silent),
            None => quiet_message(&content(self.message), *silent).components(rows(buttons)),
        };
        let body = body.nonce(Nonce::String(nonce.clone())).enforce_nonce(self.enforce_nonce);
        let Some(question) = self.replies_to else { return body };
        let reference = MessageReference::new(MessageReferenceKind::Default, channel);
        // Most people are notified in a server only when pinged, so a reply pings the one who asked.
        body.reference_message(reference.message_id(question).fail_if_not_exists(false))
            .allowed_mentions(CreateAllowedMentions::new().replied_user(!silent))
    }

    fn with_file(self, path: String, body: CreateMessage, file: &Upload) -> Request {
        let name = if self.voice.is_some() { VOICE_FILE } else { &file.name };
        let mut payload = json!(body.add_file(CreateAttachment::bytes([], name)));
        // serenity writes a number, where Discord's spec has a string.
        payload["attachments"][0]["id"] = json!("0");
        if let Some(Voice { seconds, waveform }) = self.voice {
            payload["attachments"][0]["duration_secs"] = json!(seconds);
            payload["attachments"][0]["waveform"] = json!(BASE64_STANDARD.encode(waveform));
        }
        Request::post(path, &payload).file(Upload { name: name.into(), bytes: file.bytes.clone() })
    }
}

pub(crate) async fn edit(rest: &Rest, message_id: MessageId, message: &Outgoing) -> Result<(), Failure> {
    let path = message_path(snowflake(&message.chat.id)?, message_id);
    rest.perform(Request::new(Method::PATCH, path).json(&rewrite(message))).await
}

/// The adapter's own few words about a message, which are not worth a retry.
pub(crate) async fn notice(rest: &Rest, about: &Message, text: &str) -> Result<(), Failure> {
    // A catch-up may read the message a second time.
    let body = quiet_message(text, false).nonce(Nonce::String(about.id.to_string())).enforce_nonce(true);
    rest.perform(Request::post(format!("channels/{}/messages", about.channel_id), &body)).await
}

/// No link is unfurled either: Discord would fetch whatever address the model was led to write.
fn quiet_message(text: &str, silent: bool) -> CreateMessage {
    flagged(MessageFlags::SUPPRESS_EMBEDS, silent).content(text)
}

fn flagged(mut flags: MessageFlags, silent: bool) -> CreateMessage {
    flags.set(MessageFlags::SUPPRESS_NOTIFICATIONS, silent);
    CreateMessage::new().allowed_mentions(CreateAllowedMentions::new()).flags(flags)
}

pub(crate) fn quiet_edit(text: &str) -> EditMessage {
    let edit = EditMessage::new().content(text);
    edit.allowed_mentions(CreateAllowedMentions::new()).flags(MessageFlags::SUPPRESS_EMBEDS)
}

pub(crate) fn rewrite(message: &Outgoing) -> EditMessage {
    quiet_edit(&content(message)).components(rows(&message.buttons))
}

fn content(message: &Outgoing) -> String {
    match message.maybe_repeat {
        true => format!("{}\n{}", message.part.0, Outgoing::REPEAT_MARK),
        false => message.part.0.clone(),
    }
}

fn rows(buttons: &[Button]) -> Vec<CreateActionRow> {
    // Discord refuses the whole message if two buttons share an id.
    let is_first =
        |&(index, button): &(usize, &Button)| buttons[..index].iter().all(|b| b.command != button.command);
    let buttons: Vec<_> = (buttons.iter().enumerate().filter(is_first))
        .map(|(_, Button { label, command })| {
            let label = if label.trim().is_empty() { command } else { label };
            CreateButton::new(command).label(shorten(label, LABEL_LENGTH)).style(ButtonStyle::Secondary)
        })
        .collect();
    buttons.chunks(BUTTONS_IN_A_ROW).take(ROWS).map(|row| CreateActionRow::Buttons(row.into())).collect()
}

/// Counts in UTF-16, the stricter of the ways in which Discord may count.
pub(crate) fn shorten(text: &str, limit: usize) -> String {
    if text.encode_utf16().count() <= limit {
        return text.into();
    }
    let mut length = 0;
    let fits = |c: &char| {
        length += c.len_utf16();
        length < limit
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buttons_are_fitted_to_discords_limits() {
        let buttons: Vec<_> =
            (0..60).map(|n| Button::new("🦀".repeat(50), format!("/resume {}", n / 2))).collect();
        let rows = serde_json::to_value(rows(&buttons)).unwrap();
        assert_eq!(rows.as_array().unwrap().len(), 5);
        let last = &rows[4]["components"][4];
        assert_eq!(last["custom_id"], "/resume 24");
        assert_eq!(last["label"], "🦀".repeat(39) + "…");
    }
}
