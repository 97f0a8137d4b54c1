//! What the bot sends to a chat.

use std::time::Duration;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Chat;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Markdown,
    /// Shown character for character.
    Plain,
}

/// Pressing a button is the same as typing its command, and passes the same access check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Button {
    pub label: String,
    /// At most [`Button::MAX_COMMAND_BYTES`].
    pub command: String,
}

impl Button {
    pub const MAX_COMMAND_BYTES: usize = 64;

    pub fn new(label: impl Into<String>, command: impl Into<String>) -> Button {
        Button { label: label.into(), command: command.into() }
    }
}

/// One message's worth of text, in the platform's own markup. It fits the platform's limit with
/// room to spare for the mark of a possible repeat.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part(pub String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Upload {
    pub name: String,
    pub bytes: Bytes,
}

#[derive(Clone, Debug)]
pub struct Outgoing {
    pub chat: Chat,
    pub part: Part,
    pub buttons: Vec<Button>,
    /// Sent with `part` as its short caption.
    pub file: Option<Upload>,
    /// `file` is speech, asked for as Ogg Opus. It goes as a voice message, without `part`, or else as a file.
    pub is_voice: bool,
    /// It makes no sound and shows no notification.
    pub silent: bool,
    /// The same for every attempt at this message, and at most 25 characters. An adapter that
    /// finds the message already sent leaves it reading as `part` does.
    pub nonce: String,
    /// The [`Input::id`](crate::Input::id) that this message answers.
    pub answers: Option<String>,
    /// It is shown as a reply to `answers`, if that is a message.
    pub as_reply: bool,
    /// Set if an earlier attempt may have arrived, to how long ago the first such was.
    pub unsure_for: Option<Duration>,
    /// That is longer than a nonce lasts: the adapter adds [`Outgoing::REPEAT_MARK`].
    pub maybe_repeat: bool,
}

impl Outgoing {
    pub const REPEAT_MARK: &str = "↻ This may be a repeat.";

    pub fn new(chat: Chat, part: Part) -> Outgoing {
        Outgoing {
            chat,
            part,
            buttons: Vec::new(),
            file: None,
            is_voice: false,
            silent: false,
            nonce: String::new(),
            answers: None,
            as_reply: false,
            unsure_for: None,
            maybe_repeat: false,
        }
    }
}

/// Why a call failed, in terms of what the outbox should do next. No text here holds a secret.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SendError {
    #[error("the platform asks for a wait of {} s", .0.as_secs())]
    Flood(Duration),
    /// Certainly not delivered, and worth another try.
    #[error("{0}")]
    Unsent(String),
    /// It may or may not have been delivered.
    #[error("{0}")]
    Unknown(String),
    /// The chat takes no messages from the bot: it is blocked, kicked out or lacks a permission.
    #[error("{0}")]
    Blocked(String),
    /// The chat lives on elsewhere: a group was upgraded.
    #[error("the chat has moved")]
    Moved(Chat),
    /// This message will never be taken, or the message to edit is gone.
    #[error("{0}")]
    Rejected(String),
}

impl SendError {
    /// For a download.
    pub fn too_large(max_bytes: u64) -> SendError {
        SendError::Rejected(format!("it is larger than the limit of {} MB", max_bytes.div_ceil(1 << 20)))
    }

    /// Whether another try could help.
    pub fn is_transient(&self) -> bool {
        matches!(self, SendError::Flood(_) | SendError::Unsent(_) | SendError::Unknown(_))
    }

    /// For a call that cannot have delivered the message, or that is safe to repeat if it did.
    pub fn before_sending(error: impl Into<SendError>) -> SendError {
        match error.into() {
            SendError::Unknown(why) => SendError::Unsent(why),
            error => error,
        }
    }

    /// For the log. The platform's own words may quote the message that it rejects.
    pub fn kind(&self) -> &'static str {
        match self {
            SendError::Flood(_) => "flood",
            SendError::Unsent(_) => "unsent",
            SendError::Unknown(_) => "unknown",
            SendError::Blocked(_) => "blocked",
            SendError::Moved(_) => "moved",
            SendError::Rejected(_) => "rejected",
        }
    }
}
