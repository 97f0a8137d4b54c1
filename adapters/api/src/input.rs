//! What a person sends.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Id, Origin};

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
    /// Set on a piece of a split paste or an album: the sender's next message in this chat joins
    /// this one if it comes within this time.
    pub more_within: Option<Duration>,
    /// Set on a group message that does not address the bot. It only ever joins an earlier piece.
    pub overheard: bool,
}

impl Input {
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
            overheard: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub kind: AttachmentKind,
    /// A file name or, for an unsupported kind, what it is: "sticker", "location".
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
    Unsupported,
}
