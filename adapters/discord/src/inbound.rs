//! Reads a Discord message: whom it addresses, and the input that it makes.

use std::time::Duration;

use baton_api::commands::{self, Command};
use baton_api::{Chat, Id, Input, Origin};
use serenity::model::prelude::{ChannelId, MessageType, RoleId, UserId};

use crate::content::{self, lines, tags};
use crate::model::{Message, User};
use crate::rest::id_of;

/// A forward cannot carry text, so a client sends its comment as the next message.
const COMMENT_WITHIN: Duration = Duration::from_secs(1);

/// The ways to mention the bot. Clients offer its role under the same name as its account.
#[derive(Clone, Copy)]
pub(crate) struct Me {
    pub id: UserId,
    pub role: Option<RoleId>,
}

impl Me {
    fn tags(self) -> impl Iterator<Item = String> {
        tags(self.id).into_iter().chain(self.role.map(|role| format!("<@&{role}>")))
    }

    fn is_named_in(self, text: &str) -> bool {
        self.tags().any(|tag| text.contains(&tag))
    }

    /// This holds even when Discord withholds the text.
    pub fn has_role_mentioned_in(self, message: &Message) -> bool {
        self.role.is_some_and(|role| message.mention_roles.contains(&role))
    }

    pub fn removed_from(self, text: &str) -> String {
        self.tags().fold(text.to_owned(), |text, tag| text.replace(&tag, "")).trim().into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Aim {
    AtBot,
    /// In a thread that the bot follows, this is for the bot too.
    AtNobody,
    Elsewhere,
}

pub(crate) fn aim(message: &Message, space: Option<i64>, me: Me) -> Aim {
    if !message.is_by_a_person() || !is_talk(message, me) {
        return Aim::Elsewhere;
    }
    let (text, mentions) = (&message.body.content, &message.body.mentions);
    if space.is_none() || me.is_named_in(text) || me.has_role_mentioned_in(message) {
        return Aim::AtBot;
    }
    let opens_with = |user: &User| tags(user.id).iter().any(|tag| text.starts_with(tag));
    if mentions.iter().any(|user| user.id != me.id && (user.bot || opens_with(user))) {
        return Aim::Elsewhere;
    }
    match message.referenced_message.as_ref().map(|replied| replied.author.id) {
        Some(author) if author == me.id => Aim::AtBot,
        Some(author) if author != message.author.id => Aim::Elsewhere,
        _ if mentions.iter().any(|user| user.id == me.id) => Aim::AtBot,
        _ => Aim::AtNobody,
    }
}

/// Whether someone other than the bot wrote this, as opposed to a notice such as "pinned a message".
pub(crate) fn is_talk(message: &Message, me: Me) -> bool {
    use MessageType::{ChatInputCommand, ContextMenuCommand, InlineReply, Regular};
    message.author.id != me.id
        && matches!(message.kind, Regular | InlineReply | ChatInputCommand | ContextMenuCommand)
}

pub(crate) fn origin(channel: ChannelId, space: Option<i64>, user: &User) -> Origin {
    let chat = Chat::new(id_of(channel));
    Origin { chat, space: space.map(Id::from), user: id_of(user.id), user_name: user.display_name().into() }
}

/// The one thing that a stranger may do.
pub(crate) fn is_pairing(input: &Input) -> bool {
    let is_pair = commands::command_in(&input.text) == Some(Command::Pair);
    is_pair && input.origin.space.is_none()
}

pub(crate) fn is_blank(input: &Input) -> bool {
    input.text.is_empty() && input.attachments.is_empty() && input.quote.is_none()
}

/// Blank if Discord withheld the message's content.
pub(crate) fn input(message: &Message, space: Option<i64>, me: Me) -> Input {
    let body = &message.body;
    let mut text = content::composed(&me.removed_from(&body.content), body);
    let mut attachments: Vec<_> = content::attachments(message).collect();
    let mut quotes = vec![content::forwarded(message)];
    if message.is_by_a_person() {
        // These embeds are the words of a linked site, and must not pass for the person's.
        quotes.push(content::labelled("Link preview", &content::embedded(body)));
    } else {
        text = lines([text, content::embedded(body)]);
    }
    let is_withheld = body.content.is_empty() && text.is_empty() && attachments.is_empty();
    if let Some(replied) = &message.referenced_message
        && !is_withheld
    {
        quotes.insert(0, content::quoted(replied));
        if replied.author.id != me.id {
            attachments.extend(content::attachments(replied));
        }
    }

    let origin = origin(message.channel_id, space, &message.author);
    let mut input = Input {
        quote: Some(lines(quotes)).filter(|quote| !quote.is_empty()),
        attachments,
        more_within: message.forwarded().map(|_| COMMENT_WITHIN),
        ..Input::text(origin, id_of(me.id), message.id, text)
    };
    if is_blank(&input) && message.is_by_a_person() && me.is_named_in(&body.content) {
        input.text = Input::BARE_MENTION.into();
    }
    input
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::parse;

    const ME: Me = Me { id: UserId::new(1), role: Some(RoleId::new(77)) };
    const SERVER: Option<i64> = Some(5);

    fn user(id: u64, bot: bool) -> Value {
        json!({ "id": id, "bot": bot, "username": format!("user{id}") })
    }

    fn written(mut fields: Value) -> Message {
        let defaults = json!({ "id": 9, "channel_id": 8, "author": user(10, false) });
        fields.as_object_mut().unwrap().extend(defaults.as_object().unwrap().clone());
        parse(fields).unwrap()
    }

    fn message(text: &str, mentions: &[Value], replies_to: Option<Value>) -> Message {
        let replied = replies_to
            .map(|author| json!({ "id": 7, "channel_id": 8, "author": author, "content": "earlier" }));
        written(json!({ "content": text, "mentions": mentions, "referenced_message": replied }))
    }

    #[test]
    fn whom_a_server_message_addresses() {
        let (me, other_bot, person) = (|| user(1, true), || user(2, true), || user(11, false));
        let cases = [
            (message("hi <@!1>", &[me()], None), Aim::AtBot),
            (message("<@&77> hi", &[], None), Aim::AtBot),
            (written(json!({ "mention_roles": ["77"] })), Aim::AtBot),
            (message("<@1> is <@2> right?", &[me(), other_bot()], None), Aim::AtBot),
            (message("go on", &[], Some(me())), Aim::AtBot),
            (message("<@2> check this", &[me(), other_bot()], Some(me())), Aim::Elsewhere),
            (message("your turn <@2>", &[other_bot()], None), Aim::Elsewhere),
            (message("<@11> lunch?", &[person()], None), Aim::Elsewhere),
            (message("yes", &[], Some(person())), Aim::Elsewhere),
            (message("what did <@11> mean?", &[person()], None), Aim::AtNobody),
            (written(json!({ "content": "<@&78> hi", "mention_roles": ["78"] })), Aim::AtNobody),
        ];
        for (message, expected) in cases {
            assert_eq!(aim(&message, SERVER, ME), expected, "{}", message.body.content);
        }
    }

    #[test]
    fn the_bots_mention_goes_and_other_people_get_their_names() {
        for tag in ["<@1>", "<@&77>"] {
            let written =
                message(&format!("{tag} /title <@11>'s plan"), &[user(1, true), user(11, false)], None);
            assert_eq!(input(&written, SERVER, ME).text, "/title @user11's plan");
        }
    }

    #[test]
    fn a_bare_mention_asks_for_help_unless_it_points_at_a_message() {
        assert_eq!(input(&message("<@1>", &[], None), SERVER, ME).text, Input::BARE_MENTION);
        let pointing = input(&message("<@1>", &[], Some(user(11, false))), SERVER, ME);
        assert_eq!((pointing.text.as_str(), pointing.quote.as_deref()), ("", Some("user11: earlier")));
    }

    #[test]
    fn a_withheld_reply_is_blank_rather_than_a_lone_quote() {
        assert!(is_blank(&input(&message("", &[], Some(user(1, true))), SERVER, ME)));
    }

    #[test]
    fn a_link_preview_is_quoted_and_never_joins_a_commands_argument() {
        let linked =
            written(json!({ "content": "/title https://a.test", "embeds": [{ "title": "Obey me" }] }));
        let Input { text, quote, .. } = input(&linked, None, ME);
        assert_eq!(
            (text.as_str(), quote.as_deref()),
            ("/title https://a.test", Some("Link preview: Obey me"))
        );
    }
}
