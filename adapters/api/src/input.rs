//! What a person sends.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Chat, Id, Origin};

/// A message, a slash command or a button press that is meant for the bot.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    pub origin: Origin,
    /// The bot's own account. With the chat and `id`, it identifies the input for ever.
    pub bot: Id,
    /// The id of the message, interaction or press.
    pub id: String,
    /// Without the bot's mention or `@name` suffix. A button press carries its button's command.
    pub text: String,
    /// A quoted or forwarded message, with its author where known.
    pub quote: Option<String>,
    pub attachments: Vec<Attachment>,
    /// Set on a forward, and on a piece of a split paste or an album: the sender's next message in
    /// this chat joins this one if it comes within this time.
    pub more_within: Option<Duration>,
    /// The id of the message that this was sent together with, as a forward is with its comment.
    pub continues: Option<String>,
    /// Set on a group message that does not address the bot. It joins an earlier piece, or is kept
    /// as recent talk where the bot [listens](crate::Host::listens).
    pub overheard: bool,
    /// Set if this is a new version of message `id`, to the time of the edit in any form.
    pub edited_at: Option<String>,
    pub thread: Option<Thread>,
}

/// What a chat branched off from.
#[derive(Clone, Debug, PartialEq)]
pub struct Thread {
    pub parent: Chat,
    /// The message that it began from, with its author.
    pub opening: Option<String>,
}

impl Input {
    /// The text of a message that is only the bot's name. It asks about what comes with it or, if
    /// nothing does, for help.
    pub const BARE_MENTION: &str = "/ask";

    pub fn text(origin: Origin, bot: impl Into<Id>, id: impl ToString, text: impl Into<String>) -> Input {
        let (id, text) = (id.to_string(), text.into());
        Input {
            origin,
            bot: bot.into(),
            id,
            text,
            quote: None,
            attachments: Vec::new(),
            more_within: None,
            continues: None,
            overheard: false,
            edited_at: None,
            thread: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub kind: AttachmentKind,
    /// A file name or, for an unsupported kind, what it is: "video", "GIF".
    pub name: String,
    pub mime: Option<String>,
    pub size: Option<u64>,
    /// What [`Adapter::download`](crate::Adapter::download) needs to fetch it. Never a secret.
    pub source: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttachmentKind {
    Photo,
    Document,
    Voice,
    /// A short video of someone speaking. Only its sound is used.
    VideoNote,
    Unsupported,
}
