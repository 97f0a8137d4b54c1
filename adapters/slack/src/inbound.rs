//! The input that an event makes, and whether it is meant for the bot.

use baton_api::commands::with_slash;
use baton_api::{Chat, Id, Input, Origin, Thread};
use serde_json::Value;

use crate::event::Event;
use crate::message::Message;
use crate::text::{self, Names};
use crate::ts::Ts;

/// Where an event is read.
pub struct Context<'a> {
    pub me: &'a str,
    pub channel: &'a str,
    /// The event is in a thread where the bot needs no mention.
    pub is_joined: bool,
    pub names: &'a Names,
}

/// A group DM has an id as a channel has, so only a chat of two has this letter.
pub fn is_direct(channel: &str) -> bool {
    channel.starts_with('D')
}

/// `None` unless a person said something.
pub fn input(event: &Event, context: &Context) -> Option<Input> {
    match event {
        Event::Message(message) => written(message, context),
        Event::Edit(message) => {
            let edited_at = message.edited.as_ref().map(|edit| edit.ts.to_string());
            Some(Input { edited_at, ..written(message, context)? })
        }
        Event::Action(action) => Some(plain(context, action.thread, &action.user, &action.id, &action.text)),
    }
}

fn plain(context: &Context, thread: Option<Ts>, user: &str, id: &str, text: &str) -> Input {
    let origin = Origin {
        chat: Chat { id: context.channel.into(), topic: thread.map(Id::from) },
        space: (!is_direct(context.channel)).then(|| context.channel.into()),
        user: user.into(),
        user_name: context.names.get(user).map_or(user, String::as_str).into(),
    };
    let thread = thread.map(|_| Thread { parent: Chat::new(context.channel), opening: None });
    Input { thread, ..Input::text(origin, context.me, id, text) }
}

fn written(message: &Message, context: &Context) -> Option<Input> {
    let user = message.person().filter(|user| *user != context.me)?;
    let addressed = text::without_mention(&message.text, context.me);
    let words = text::readable(addressed.as_ref().unwrap_or(&message.text), context.names);
    let is_addressed = is_direct(context.channel) || addressed.is_some();
    // Advice that is copied keeps its style. Among other people, that may be advice to them.
    let pasted = in_backticks(words.trim()).filter(|_| is_addressed);
    let command = with_slash(pasted.unwrap_or(words.trim()));
    let is_for_another = message.text.starts_with("<@");
    let is_for_the_bot = is_addressed || command.is_some() || (context.is_joined && !is_for_another);

    let quotes: Vec<_> = message.shared().map(|shared| quote(shared, context.names)).collect();
    let text = command.as_deref().unwrap_or(words.trim());
    let mut input = Input {
        quote: (!quotes.is_empty()).then(|| quotes.join("\n")),
        attachments: message.all_files(),
        overheard: !is_for_the_bot,
        ..plain(context, message.thread(), user, &message.ts.to_string(), text)
    };
    if input.text.is_empty() && input.quote.is_none() && input.attachments.is_empty() {
        input.text = addressed.map(|_| Input::BARE_MENTION.into())?;
    }
    Some(input)
}

fn in_backticks(text: &str) -> Option<&str> {
    text.strip_prefix('`')?.strip_suffix('`').filter(|code| !code.contains('`'))
}

fn quote(shared: &Value, names: &Names) -> String {
    let first =
        |keys: [&str; 2]| keys.into_iter().find_map(|key| shared[key].as_str().filter(|it| !it.is_empty()));
    let author = first(["author_name", "author_subname"]).unwrap_or("Forwarded");
    format!("{author}: {}", text::readable(first(["text", "fallback"]).unwrap_or_default(), names))
}

/// The accounts whose names a message needs, its author's first.
pub fn people(message: &Message) -> Vec<&str> {
    let texts = [&*message.text].into_iter().chain(message.shared().filter_map(|it| it["text"].as_str()));
    message.user.as_deref().into_iter().chain(texts.flat_map(text::mentions)).collect()
}

/// A thread's first message with its author. An alert from an app has its words in attachments.
pub fn opening(message: &Message, names: &Names) -> String {
    let author = message.user.as_ref().map_or("An app", |user| names.get(user).unwrap_or(user));
    let attached =
        message.attachments.iter().flat_map(|it| ["pretext", "title", "text"].map(|key| it[key].as_str()));
    let texts = [&*message.text].into_iter().chain(attached.flatten()).filter(|text| !text.is_empty());
    let files = message.all_files().into_iter().map(|file| format!("[File: {}]", file.name));
    let lines: Vec<_> = texts.map(|text| text::readable(text, names)).chain(files).collect();
    format!("{author}: {}", lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The text, and whether it is for the bot.
    fn read(mut fields: Value, is_joined: bool) -> Option<(String, bool)> {
        (fields["ts"], fields["user"]) = ("1.000001".into(), "U1".into());
        let context = Context { me: "UBOT", channel: "C1", is_joined, names: &Names::new() };
        written(&Message::read(&fields)?, &context).map(|input| (input.text, !input.overheard))
    }

    #[test]
    fn what_addresses_the_bot_in_a_group() {
        for (text, is_joined, expected, is_for_the_bot) in [
            ("hi <@UBOT|baton>", false, "hi", true),
            ("<@UBOT> !title a &amp; b", false, "/title a & b", true),
            (" /stop", false, "/stop", true),
            ("<@UBOT>", false, Input::BARE_MENTION, true),
            ("<@UBOT> `!resume pay`", false, "/resume pay", true),
            ("<@UBOT> `!reset` or `!new`", false, "`!reset` or `!new`", true),
            ("`!reset`", false, "`!reset`", false),
            ("!important", false, "!important", false),
            ("&gt; <@UBOT> !reset\nwhy?", false, "> @UBOT !reset\nwhy?", false),
            ("&gt; !reset", false, "> !reset", false),
            ("<@UBOT2> hi", false, "@UBOT2 hi", false),
            ("ask <@U2>", true, "ask @U2", true),
            ("<@U2> lunch?", true, "@U2 lunch?", false),
        ] {
            assert_eq!(
                read(json!({ "text": text }), is_joined),
                Some((expected.into(), is_for_the_bot)),
                "{text}"
            );
        }
    }

    #[test]
    fn bots_notices_and_empty_messages_make_no_input() {
        for fields in [
            json!({ "text": "<@UBOT> hi", "bot_id": "B1" }),
            json!({ "text": "<@UBOT> has joined", "subtype": "channel_join" }),
            json!({ "text": "" }),
            json!({ "text": 7 }),
        ] {
            assert_eq!(read(fields, true), None);
        }
    }
}
