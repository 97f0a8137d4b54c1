//! Posts and edits messages. Nothing that the bot writes can ping anyone.

use baton_api::{Button, Id, Outgoing, SendError};
use serde::Deserialize;
use serenity::builder::{
    CreateActionRow, CreateAllowedMentions, CreateAttachment, CreateButton, CreateMessage, EditMessage,
};
use serenity::http::{LightMethod, Multipart, MultipartUpload, Route};
use serenity::model::prelude::{ButtonStyle, ChannelId, MessageFlags, MessageId, Nonce};

use crate::rest::{Failure, Rest, code, id_of, snowflake, with_json};

const BUTTONS_IN_A_ROW: usize = 5;
const ROWS: usize = 5;
const LABEL_LENGTH: usize = 80;

/// As much of Discord's answer as matters here.
#[derive(Deserialize)]
pub(crate) struct Posted {
    pub id: MessageId,
    #[serde(default)]
    content: String,
    #[serde(default)]
    components: Vec<serde::de::IgnoredAny>,
}

pub(crate) async fn post(rest: &Rest, message: &Outgoing) -> Result<Id, SendError> {
    let posted = create(rest, message, true).await?;
    let as_asked = posted.content.trim() == content(message).trim()
        && posted.components.len() == rows(&message.buttons).len();
    if as_asked {
        return Ok(id_of(posted.id));
    }
    // The nonce brought back an earlier attempt, such as a preview from before a crash.
    match edit(rest, posted.id, message).await {
        Ok(()) => Ok(id_of(posted.id)),
        Err(failure) if failure.code == code::UNKNOWN_MESSAGE => {
            Ok(id_of(create(rest, message, false).await?.id))
        }
        Err(failure) => Err(failure.into()),
    }
}

async fn create(rest: &Rest, message: &Outgoing, enforce_nonce: bool) -> Result<Posted, SendError> {
    let route = Route::ChannelMessages { channel_id: snowflake(&message.chat.id)? };
    let body = quiet_message(&content(message))
        .components(rows(&message.buttons))
        .nonce(Nonce::String(message.nonce.clone()))
        .enforce_nonce(enforce_nonce);
    let Some(file) = &message.file else {
        return Ok(rest.fetch(with_json(LightMethod::Post, route, &body)).await?);
    };
    let listed = body.add_file(CreateAttachment::bytes([], &file.name));
    let form = Multipart {
        upload: MultipartUpload::Attachments(vec![CreateAttachment::bytes(file.bytes.clone(), &file.name)]),
        fields: Vec::new(),
        payload_json: serde_json::to_string(&listed).ok(),
    };
    rest.upload(route, form).await.map_err(|failure| match failure.error {
        // A channel that takes no files may well take text.
        SendError::Blocked(why) => {
            SendError::Rejected(format!("{why}. The bot needs the Attach Files permission"))
        }
        error => error,
    })
}

pub(crate) async fn edit(rest: &Rest, message_id: MessageId, message: &Outgoing) -> Result<(), Failure> {
    let route = Route::ChannelMessage { channel_id: snowflake(&message.chat.id)?, message_id };
    rest.perform(with_json(LightMethod::Patch, route, &rewrite(message))).await
}

/// The adapter's own few words, which are not worth a retry.
pub(crate) async fn remark(rest: &Rest, channel_id: ChannelId, text: &str) -> Result<(), Failure> {
    rest.perform(with_json(LightMethod::Post, Route::ChannelMessages { channel_id }, &quiet_message(text)))
        .await
}

/// No link is unfurled either: Discord would fetch whatever address the model was led to write.
fn quiet_message(text: &str) -> CreateMessage {
    let message = CreateMessage::new().content(text);
    message.allowed_mentions(CreateAllowedMentions::new()).flags(MessageFlags::SUPPRESS_EMBEDS)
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
