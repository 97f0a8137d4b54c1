//! Reads a Discord message: whom it addresses, and what it says.

use baton_api::commands::{self, Command};
use baton_api::{Attachment, AttachmentKind, Chat, Id, Input, Origin};
use serenity::model::prelude::{self as model, ChannelId, Embed, Message, MessageType, RoleId, User, UserId};

use crate::rest::id_of;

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
}

fn tags(user: UserId) -> [String; 2] {
    [format!("<@{user}>"), format!("<@!{user}>")]
}

#[derive(Debug, PartialEq)]
pub(crate) enum Aim {
    AtBot,
    /// In a thread that the bot follows, this is for the bot too.
    AtNobody,
    Elsewhere,
}

pub(crate) fn aim(message: &Message, space: Option<i64>, me: Me) -> Aim {
    let by_a_person = !message.author.bot && !message.author.system && message.webhook_id.is_none();
    if !by_a_person || !matches!(message.kind, MessageType::Regular | MessageType::InlineReply) {
        return Aim::Elsewhere;
    }
    if space.is_none() || me.is_named_in(&message.content) {
        return Aim::AtBot;
    }
    let opens_with = |user: &User| tags(user.id).iter().any(|tag| message.content.starts_with(tag));
    if message.mentions.iter().any(|user| user.id != me.id && (user.bot || opens_with(user))) {
        return Aim::Elsewhere;
    }
    match message.referenced_message.as_ref().map(|replied| replied.author.id) {
        Some(author) if author == me.id => Aim::AtBot,
        Some(author) if author != message.author.id => Aim::Elsewhere,
        _ if message.mentions_user_id(me.id) => Aim::AtBot,
        _ => Aim::AtNobody,
    }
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

/// Blank if Discord withheld the message's content.
pub(crate) fn input(message: &Message, space: Option<i64>, me: Me) -> Input {
    let unaddressed = me.tags().fold(message.content.clone(), |text, tag| text.replace(&tag, ""));
    let text = with_names(unaddressed.trim(), &message.mentions);
    let mut input =
        Input::text(origin(message.channel_id, space, &message.author), id_of(me.id), message.id, text);

    let unsupported = |what: &str| Attachment {
        kind: AttachmentKind::Unsupported,
        name: what.into(),
        mime: None,
        size: None,
        source: String::new(),
    };
    input.attachments.extend(message.attachments.iter().map(attachment));
    input.attachments.extend(message.sticker_items.iter().map(|_| unsupported("sticker")));
    input.attachments.extend(message.poll.iter().map(|_| unsupported("poll")));

    if let Some(forwarded) = message.message_snapshots.first() {
        input.quote = words(&forwarded.content, &forwarded.mentions, &forwarded.embeds)
            .map(|words| format!("Forwarded: {words}"));
        input.attachments.extend(forwarded.attachments.iter().map(attachment));
    } else if let Some(replied) = &message.referenced_message
        && !(message.content.is_empty() && input.attachments.is_empty())
    {
        input.quote = words(&replied.content, &replied.mentions, &replied.embeds)
            .map(|words| format!("{}: {words}", replied.author.display_name()));
        if replied.author.id != me.id {
            input.attachments.extend(replied.attachments.iter().map(attachment));
        }
    }

    let says_nothing = input.text.is_empty() && input.quote.is_none() && input.attachments.is_empty();
    if says_nothing && me.is_named_in(&message.content) {
        input.text = "/help".into();
    }
    input
}

/// All that a quoted message says. Other bots often speak in embeds alone.
fn words(content: &str, mentions: &[User], embeds: &[Embed]) -> Option<String> {
    let embedded = embeds.iter().flat_map(|embed| [embed.title.as_deref(), embed.description.as_deref()]);
    let lines: Vec<_> =
        [Some(content)].into_iter().chain(embedded).flatten().filter(|line| !line.is_empty()).collect();
    (!lines.is_empty()).then(|| with_names(&lines.join("\n"), mentions))
}

fn with_names(text: &str, mentions: &[User]) -> String {
    let mut text = text.to_owned();
    for user in mentions {
        for tag in tags(user.id) {
            text = text.replace(&tag, &format!("@{}", user.display_name()));
        }
    }
    text
}

fn attachment(file: &model::Attachment) -> Attachment {
    let mime = file.content_type.as_deref().and_then(|mime| mime.split(';').next()).map(str::to_owned);
    let kind = match mime.as_deref().unwrap_or_default() {
        "image/png" | "image/jpeg" | "image/gif" | "image/webp" => AttachmentKind::Photo,
        mime if mime.starts_with("audio/") => AttachmentKind::Voice,
        _ => AttachmentKind::Document,
    };
    Attachment {
        kind,
        name: file.filename.clone(),
        mime,
        size: Some(file.size.into()),
        source: file.url.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ME: Me = Me { id: UserId::new(1), role: Some(RoleId::new(77)) };
    const SERVER: Option<i64> = Some(5);

    fn user(id: u64, bot: bool) -> User {
        let mut user = User::default();
        (user.id, user.bot, user.name) = (UserId::new(id), bot, format!("user{id}"));
        user
    }

    fn message(text: &str, mentions: &[User], replies_to: Option<User>) -> Message {
        let mut message = Message::default();
        (message.author, message.content, message.mentions) = (user(10, false), text.into(), mentions.into());
        message.referenced_message = replies_to.map(|author| {
            let mut replied = Message::default();
            (replied.author, replied.content) = (author, "earlier".into());
            Box::new(replied)
        });
        message
    }

    #[test]
    fn whom_a_server_message_addresses() {
        let (me, other_bot, person) = (|| user(1, true), || user(2, true), || user(11, false));
        let cases = [
            (message("hi <@!1>", &[me()], None), Aim::AtBot),
            (message("<@&77> hi", &[], None), Aim::AtBot),
            (message("<@1> is <@2> right?", &[me(), other_bot()], None), Aim::AtBot),
            (message("go on", &[], Some(me())), Aim::AtBot),
            (message("<@2> check this", &[me(), other_bot()], Some(me())), Aim::Elsewhere),
            (message("your turn <@2>", &[other_bot()], None), Aim::Elsewhere),
            (message("<@11> lunch?", &[person()], None), Aim::Elsewhere),
            (message("yes", &[], Some(person())), Aim::Elsewhere),
            (message("what did <@11> mean?", &[person()], None), Aim::AtNobody),
        ];
        for (message, expected) in cases {
            assert_eq!(aim(&message, SERVER, ME), expected, "{}", message.content);
        }
    }

    #[test]
    fn the_bots_mention_goes_and_other_people_get_their_names() {
        let written = message("<@1> /title <@11>'s plan", &[user(1, true), user(11, false)], None);
        assert_eq!(input(&written, SERVER, ME).text, "/title @user11's plan");
    }

    #[test]
    fn a_bare_mention_asks_for_help_unless_it_points_at_a_message() {
        assert_eq!(input(&message("<@1>", &[], None), SERVER, ME).text, "/help");
        let pointing = input(&message("<@1>", &[], Some(user(11, false))), SERVER, ME);
        assert_eq!((pointing.text.as_str(), pointing.quote.as_deref()), ("", Some("user11: earlier")));
    }

    #[test]
    fn a_withheld_reply_is_blank_rather_than_a_lone_quote() {
        let withheld = input(&message("", &[], Some(user(1, true))), SERVER, ME);
        assert_eq!((withheld.text.as_str(), withheld.quote), ("", None));
    }
}
