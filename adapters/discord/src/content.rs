//! What a message holds, as text and attachments for the model.

use baton_api::{Attachment, AttachmentKind};
use serenity::model::prelude::UserId;

use crate::model::{Body, Component, Embed, File, Message, Poll, User};

/// The ways in which a mention of this account is written.
pub(crate) fn tags(user: UserId) -> [String; 2] {
    [format!("<@{user}>"), format!("<@!{user}>")]
}

/// One piece a line, without the blank ones.
pub(crate) fn lines(pieces: impl IntoIterator<Item = String>) -> String {
    pieces.into_iter().filter(|piece| !piece.trim().is_empty()).collect::<Vec<_>>().join("\n")
}

/// What the author composed, with `text` in place of the message's own.
pub(crate) fn composed(text: &str, body: &Body) -> String {
    let components = body.components.iter().map(component);
    let stickers = body.sticker_items.iter().map(|sticker| format!("[Sticker: {}]", sticker.name));
    let pieces = [text.to_owned()].into_iter().chain(components).chain(stickers);
    with_names(lines(pieces.chain(body.poll.iter().map(poll))), &body.mentions)
}

pub(crate) fn embedded(body: &Body) -> String {
    with_names(lines(body.embeds.iter().map(embed)), &body.mentions)
}

pub(crate) fn forwarded(message: &Message) -> String {
    labelled("Forwarded", &message.forwarded().map(words).unwrap_or_default())
}

/// All that a message says, after its author's name. Blank if it says nothing.
pub(crate) fn quoted(message: &Message) -> String {
    labelled(message.author.display_name(), &lines([words(&message.body), forwarded(message)]))
}

/// Blank if `text` is.
pub(crate) fn labelled(label: &str, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{label}: {text}") }
}

pub(crate) fn attachments(message: &Message) -> impl Iterator<Item = Attachment> {
    let forwarded = message.forwarded().into_iter().flat_map(|body| &body.attachments);
    message.body.attachments.iter().chain(forwarded).map(attachment)
}

fn words(body: &Body) -> String {
    lines([composed(&body.content, body), embedded(body)])
}

fn embed(embed: &Embed) -> String {
    let head = [&embed.author.name, &embed.title, &embed.url, &embed.description].map(String::clone);
    let fields = embed.fields.iter().map(|field| format!("{}: {}", field.name, field.value));
    let text = lines(head.into_iter().chain(fields).chain([embed.footer.text.clone()]));
    // Beside words, a thumbnail is only decoration.
    let image = if text.is_empty() && embed.image.url.is_empty() { &embed.thumbnail } else { &embed.image };
    lines([text, bracketed("Image", &image.url)])
}

fn component(outer: &Component) -> String {
    let own = [
        outer.content.clone(),
        bracketed("Button", format!("{} {}", outer.label, outer.url).trim()),
        bracketed("Image", &outer.media.url),
        outer.description.clone(),
    ];
    let inner = outer.components.iter().chain(&outer.items).chain(outer.accessory.as_deref());
    lines(own.into_iter().chain(inner.map(component)))
}

/// Blank if `text` is.
fn bracketed(kind: &str, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("[{kind}: {text}]") }
}

fn poll(poll: &Poll) -> String {
    let answers = poll.answers.iter().map(|answer| format!("- {}", answer.poll_media.text));
    lines([format!("[Poll: {}]", poll.question.text)].into_iter().chain(answers))
}

fn with_names(mut text: String, mentions: &[User]) -> String {
    for user in mentions {
        for tag in tags(user.id) {
            text = text.replace(&tag, &format!("@{}", user.display_name()));
        }
    }
    text
}

fn attachment(file: &File) -> Attachment {
    let mime = file.content_type.as_deref().and_then(|mime| mime.split(';').next()).map(str::to_owned);
    let kind = match mime.as_deref().unwrap_or_default() {
        "image/png" | "image/jpeg" | "image/gif" | "image/webp" => AttachmentKind::Photo,
        mime if mime.starts_with("audio/") => AttachmentKind::Voice,
        _ => AttachmentKind::Document,
    };
    Attachment { kind, name: file.filename.clone(), mime, size: file.size, source: file.url.clone() }
}
