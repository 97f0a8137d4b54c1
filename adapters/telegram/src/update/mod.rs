//! Turns Telegram's raw updates into inputs. A field that is missing or new costs only itself.

mod data;
mod rich;
#[cfg(test)]
mod tests;
mod text;
mod together;

use baton_api::commands::{self, Line};
use baton_api::{Attachment, AttachmentKind, Chat, Id, Input, Origin};
use serde_json::Value;

use crate::api::Identity;
use crate::attachment;
use text::Addressee;
pub use together::Chains;

/// People cannot edit an older message, so the update is about something else, such as a reaction.
const EDITABLE_SECONDS: u64 = 48 * 3600;

pub fn inputs(updates: &[Value], bot: &Identity, chains: &mut Chains) -> Vec<Input> {
    let mut inputs = Vec::new();
    for update in updates {
        if let Some(query) = update.get("callback_query") {
            inputs.extend(press(query, bot));
        } else if let Some(edited) = update.get("edited_message") {
            inputs.extend(edit(edited, bot));
        } else if let Some(input) = message(&update["message"], bot) {
            chains.add(input, &update["message"], &mut inputs);
        }
    }
    inputs
}

/// A group's old and new id. Both chats get a notice, in either order.
pub fn migration(update: &Value) -> Option<(i64, i64)> {
    let message = &update["message"];
    let here = message["chat"]["id"].as_i64()?;
    let to = message["migrate_to_chat_id"].as_i64().map(|to| (here, to));
    to.or_else(|| Some((message["migrate_from_chat_id"].as_i64()?, here)))
}

fn press(query: &Value, bot: &Identity) -> Option<Input> {
    let origin = origin(&query["message"], &query["from"])?;
    // The prefix keeps the ids of presses apart from those of messages.
    Some(Input::text(origin, bot.id, format!("press-{}", query["id"].as_str()?), query["data"].as_str()?))
}

/// Plain data cannot be edited: it changes by itself, as when a live location moves.
fn edit(edited: &Value, bot: &Identity) -> Option<Input> {
    let [sent, changed] = ["date", "edit_date"].map(|date| edited[date].as_u64().unwrap_or_default());
    if data::describe(edited).is_some() || changed.saturating_sub(sent) > EDITABLE_SECONDS {
        return None;
    }
    Some(Input { edited_at: Some(changed.to_string()), ..message(edited, bot)? })
}

fn message(message: &Value, bot: &Identity) -> Option<Input> {
    // For an anonymous admin or a channel, `from` is a placeholder that everyone shares.
    if message.get("sender_chat").is_some() {
        return None;
    }
    let mut input =
        Input::text(origin(message, &message["from"])?, bot.id, message["message_id"].as_i64()?, "");
    let (content, in_group) = (text::content(message), input.origin.space.is_some());
    input.attachments = attachments(message);
    if content.is_empty() && input.attachments.is_empty() {
        return None;
    }

    // Someone else's words are context: a command or a mention in them is not the sender's.
    if let Some(source) = message.get("forward_origin") {
        input.quote = Some(format!("Forwarded from {}: {content}", author(source)));
        input.overheard = in_group;
        return Some(input);
    }

    // Every message in a topic is formally a reply to the topic's creation.
    let replied =
        message.get("reply_to_message").filter(|replied| replied.get("forum_topic_created").is_none());
    let replies_to_bot = replied.is_some_and(|replied| replied["from"]["id"] == bot.id);
    let (addressee, words) = text::addressed(&text::written(message), &bot.username);
    let is_command = matches!(commands::parse(&words), Line::Command(..));
    input.overheard = match addressee {
        Addressee::AnotherBot => return None,
        Addressee::Us => false,
        Addressee::Nobody => in_group && !is_command && !replies_to_bot,
    };
    input.text = if is_command { words } else { text::addressed(&content, &bot.username).1 };
    input.quote = quote(message, replied);
    if input.attachments.is_empty() && !replies_to_bot {
        let asked_about = replied.into_iter().flat_map(attachments);
        input.attachments.extend(asked_about.filter(|file| file.kind != AttachmentKind::Unsupported));
    }
    if input.text.is_empty() && input.quote.is_none() && input.attachments.is_empty() {
        input.text = Input::BARE_MENTION.to_owned();
    }
    Some(input)
}

/// A formatted paste has its files in its blocks.
fn attachments(message: &Value) -> Vec<Attachment> {
    std::iter::once(message)
        .chain(rich::all_blocks(&message["rich_message"]))
        .filter_map(attachment::of)
        .collect()
}

fn origin(message: &Value, sender: &Value) -> Option<Origin> {
    let id = message["chat"]["id"].as_i64()?;
    // Reply chains in ordinary groups have a thread id too.
    let topic = message["message_thread_id"].as_i64().filter(|_| message["is_topic_message"] == true);
    Some(Origin {
        chat: Chat { id: id.into(), topic: topic.map(Id::from) },
        space: (message["chat"]["type"] != "private").then(|| id.into()),
        user: sender["id"].as_i64().filter(|_| sender["is_bot"] != true)?.into(),
        user_name: name(sender)?,
    })
}

/// The words that the sender picked out, or else all of the message replied to.
fn quote(message: &Value, replied: Option<&Value>) -> Option<String> {
    let words =
        message["quote"]["text"].as_str().map(str::to_owned).or_else(|| replied.map(text::content))?;
    let author = author(replied.unwrap_or(&message["external_reply"]["origin"]));
    (!words.is_empty()).then(|| format!("{author}: {words}"))
}

/// Who wrote a message, or the original of a forwarded one.
fn author(source: &Value) -> String {
    let named =
        ["sender_chat", "sender_user", "from", "chat"].into_iter().find_map(|field| name(&source[field]));
    named.unwrap_or_else(|| source["sender_user_name"].as_str().unwrap_or("someone").to_owned())
}

/// Of a person or a chat.
fn name(who: &Value) -> Option<String> {
    let words: Vec<_> =
        ["title", "first_name", "last_name"].into_iter().filter_map(|field| who[field].as_str()).collect();
    (!words.is_empty()).then(|| words.join(" "))
}
