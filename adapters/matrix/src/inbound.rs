//! Turns a message, an edit or a reaction into an input.

use std::time::Duration;

use baton_api::{AttachmentKind, Chat, Input, Origin, Thread, commands};
use serde_json::Value;

use crate::api::Failure;
use crate::bot::Bot;
use crate::event::{Event, Located, MESSAGE, REACTION};
use crate::room::Room;
use crate::{buttons, media, mention, threads};

/// Clients send each of several files as a message of its own.
const MORE_FILES_WITHIN: Duration = Duration::from_secs(1);
/// The protocol has no mark for a forward, but some clients add one.
const FORWARD_MARKS: [&str; 2] = ["m.forwarded", "com.famedly.app.forwarded"];

/// A room, as it was when an event was sent.
pub struct Scene<'a> {
    pub bot: &'a Bot,
    pub id: &'a str,
    pub room: &'a Room,
}

impl Scene<'_> {
    pub async fn input(&self, event: &Event) -> Result<Option<Input>, Failure> {
        match &*event.kind {
            _ if event.sender == self.bot.me || event.state_key.is_some() => Ok(None),
            REACTION => self.press(event).await,
            MESSAGE if event.related("m.replace").is_some() => self.edit(event).await,
            MESSAGE => self.message(event, &event.content).await,
            _ => Ok(None),
        }
    }

    async fn fetch(&self, event: Option<&str>) -> Result<Option<Event>, Failure> {
        Event::fetch(&self.bot.api, self.id, event).await
    }

    /// Its id has no room, so nothing replies or reacts to it.
    async fn press(&self, reaction: &Event) -> Result<Option<Input>, Failure> {
        let key = reaction.content["m.relates_to"]["key"].as_str().and_then(buttons::key_of);
        let Some(key) = key else { return Ok(None) };
        let target = self.fetch(reaction.related("m.annotation")).await?;
        Ok(target.filter(|target| target.sender == self.bot.me).and_then(|target| {
            let command = buttons::command(target.latest_content(), key)?;
            let origin = self.origin(&reaction.sender, target.related("m.thread"));
            Some(Input::text(origin, &*self.bot.me, &reaction.id, command))
        }))
    }

    async fn edit(&self, edit: &Event) -> Result<Option<Input>, Failure> {
        let original = self.fetch(edit.related("m.replace")).await?;
        // Homeservers pass on an edit of someone else's message.
        let Some(original) = original.filter(|it| it.sender == edit.sender && it.kind == MESSAGE) else {
            return Ok(None);
        };
        let input = self.message(&original, &edit.content["m.new_content"]).await?;
        Ok(input.map(|input| Input { edited_at: Some(edit.id.clone()), more_within: None, ..input }))
    }

    /// `event` says where the message is, and `content` what it reads now.
    async fn message(&self, event: &Event, content: &Value) -> Result<Option<Input>, Failure> {
        // Bots send notices, and answering one could start a loop.
        if content["msgtype"].as_str().is_none_or(|kind| kind == "m.notice") {
            return Ok(None);
        }
        let me = &*self.bot.me;
        let thread = event.related("m.thread");
        let root = self.fetch(thread).await?;
        let replied = self.fetch(event.replies_to()).await?;
        let origin = self.origin(&event.sender, thread);
        let id = Located { room: self.id, event: &event.id }.id();
        let mut input = Input::text(origin, me, id, "");

        let written = text_of(content, event.replies_to().is_some());
        let mut is_addressed = replied.as_ref().is_some_and(|replied| replied.sender == me);
        if FORWARD_MARKS.iter().any(|mark| content.get(mark).is_some()) {
            input.quote = Some(format!("Forwarded: {written}"));
        } else {
            let rest =
                mention::without(&written, content, me, self.room.name_of(me), event.replies_to().is_some());
            let command = commands::with_slash(rest.as_ref().unwrap_or(&written));
            is_addressed |= rest.is_some() || command.is_some();
            input.text = command.or(rest).unwrap_or(written);
            input.quote = replied.as_ref().and_then(|replied| self.quoted(replied));
        }

        input.attachments.extend(media::attachment(content));
        if input.attachments.iter().any(|file| file.kind != AttachmentKind::Voice) {
            input.more_within = Some(MORE_FILES_WITHIN);
        }
        let replied = replied.filter(|replied| replied.sender != me);
        input.attachments.extend(replied.as_ref().and_then(|replied| media::attachment(&replied.content)));
        if input.text.is_empty() && input.attachments.is_empty() && input.quote.is_none() {
            if !is_addressed {
                return Ok(None);
            }
            input.text = Input::BARE_MENTION.into();
        }

        let is_for_another =
            mention::opens_with_one(content) || replied.is_some_and(|replied| replied.sender != event.sender);
        let is_followed = !is_for_another
            && thread.map_or(Ok(false), |id| threads::is_followed(self.bot, id, root.as_ref()))?;
        input.overheard = input.origin.space.is_some() && !is_addressed && !is_followed;
        input.thread = input.origin.chat.topic.is_some().then(|| Thread {
            parent: Chat::new(input.origin.chat.id.clone()),
            opening: root.and_then(|root| self.quoted(&root)),
        });
        Ok(Some(input))
    }

    fn origin(&self, sender: &str, root: Option<&str>) -> Origin {
        let is_direct = self.room.peer(&self.bot.me) == Some(sender);
        let chat = match is_direct {
            true => {
                Chat { id: sender.into(), topic: root.map(|event| Located { room: self.id, event }.id()) }
            }
            false => Chat { id: self.id.into(), topic: root.map(Into::into) },
        };
        let space = (!is_direct).then(|| self.id.into());
        Origin { chat, space, user: sender.into(), user_name: self.room.name_of(sender).into() }
    }

    fn quoted(&self, event: &Event) -> Option<String> {
        let content = event.latest_content();
        let file = media::attachment(content).map(|file| format!("[{}]", file.name)).unwrap_or_default();
        let said = format!("{file} {}", text_of(content, event.replies_to().is_some()));
        (!said.trim().is_empty()).then(|| format!("{}: {}", self.room.name_of(&event.sender), said.trim()))
    }
}

/// What the sender typed. A file's `body` is only its name, unless it has a `filename` that differs.
fn text_of(content: &Value, is_reply: bool) -> String {
    let body = content["body"].as_str().unwrap_or_default();
    let body = if is_reply { without_fallback(body) } else { body };
    match content["msgtype"].as_str() {
        Some("m.emote") => format!("* {body}"),
        Some("m.location") => {
            format!("Location: {body} ({})", content["geo_uri"].as_str().unwrap_or_default())
        }
        _ if media::attachment(content).is_some()
            && content["filename"].as_str().is_none_or(|name| name == body) =>
        {
            String::new()
        }
        _ => body.trim().into(),
    }
}

/// Older clients begin a reply with a copy of the message that it answers.
fn without_fallback(body: &str) -> &str {
    if !body.starts_with("> <@") && !body.starts_with("> * <@") {
        return body;
    }
    let copy = body.split_inclusive('\n').take_while(|line| line.starts_with('>'));
    body[copy.map(str::len).sum()..].trim_start_matches('\n')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_text_is_what_the_sender_typed() {
        let file = |filename: Value| json!({"msgtype": "m.file", "body": "a.txt", "url": "mxc://a/b", "filename": filename});
        for (content, is_reply, expected) in [
            (json!({"body": "> <@sam:a.org> !stop\n> more\n\n> mine\nwhy?"}), true, "> mine\nwhy?"),
            (json!({"body": "> my own quote\n\nwhy?"}), true, "> my own quote\n\nwhy?"),
            (json!({"body": "> <@sam:a.org> pasted\n\nwhy?"}), false, "> <@sam:a.org> pasted\n\nwhy?"),
            (json!({"msgtype": "m.emote", "body": "!stop"}), false, "* !stop"),
            (json!({"body": 7}), false, ""),
            (file(Value::Null), false, ""),
            (file("a.txt".into()), false, ""),
            (file("b.txt".into()), false, "a.txt"),
        ] {
            assert_eq!(text_of(&content, is_reply), expected);
        }
    }
}
