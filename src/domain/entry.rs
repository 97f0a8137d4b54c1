//! The entries of a session's log.

use baton_api::{Event, InputId};
use serde::{Deserialize, Serialize};

use super::{Answer, Message, Person, Seq, Time, TurnId, Usage, estimate_tokens};

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub seq: Seq,
    pub parent: Option<Seq>,
    pub at: Time,
    /// A label for people: "terminal", "Telegram", "cron".
    pub origin: String,
    pub turn: Option<TurnId>,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Body {
    User(UserMessage),
    Assistant {
        #[serde(flatten)]
        answer: Answer,
        model: String,
        usage: Usage,
        /// The hash of the system prompt, which is among the session's blobs.
        system: String,
        /// The hash of the [`Briefing`](super::Briefing) that held, which is a blob too.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        briefing: Option<String>,
    },
    ToolResult {
        call_id: String,
        name: String,
        text: String,
        ok: bool,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<ImageRef>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        diff: Option<String>,
    },
    /// Something that the model should know: a rollback, a scheduled job's message.
    Note {
        text: String,
    },
    /// The time, when much of it has passed since the last message. It is sent with the entry before it.
    Clock {
        text: String,
    },
    /// The turn was stopped or failed.
    Unfinished {
        why: String,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        stopped: bool,
        /// A cap on spending refused it, so its message still awaits an answer.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        held: bool,
    },
    /// Stands for everything earlier, except the entries from `keep_from` on.
    Summary {
        text: String,
        keep_from: Option<Seq>,
    },
    /// Leaves something out of the entries up to `through` when they are sent.
    Trimmed {
        what: Trim,
        through: Seq,
    },
    Reset,
    /// For people alone. It never becomes the head, so no history holds it and no model sees it.
    Shown {
        event: Event,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UserMessage {
    pub person: Person,
    /// Set in groups, where the model is told who speaks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speaker: Option<String>,
    /// The line that tells the model the time and the surface.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stamp: Option<String>,
    /// As the model gets it.
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<ImageRef>,
    /// It joined a running turn instead of starting one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub steers: bool,
    /// What the person wrote, where Baton has added to it for the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written: Option<String>,
    /// Baton wrote all of it, to start a goal's iteration, a scheduled job or the like.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub internal: bool,
    /// It wakes the model for a background process that has ended.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wakes: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<InputId>,
    /// `/retry` added it again, so people have seen it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeated: bool,
}

impl UserMessage {
    pub fn new(person: Person, text: impl Into<String>) -> UserMessage {
        UserMessage {
            person,
            speaker: None,
            stamp: None,
            text: text.into(),
            images: Vec::new(),
            steers: false,
            written: None,
            internal: false,
            wakes: false,
            input: None,
            repeated: false,
        }
    }

    /// What may be shown as the person's words.
    pub fn own_words(&self) -> Option<&str> {
        (!self.internal).then(|| self.written.as_deref().unwrap_or(&self.text))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trim {
    ToolOutput,
    Images,
    /// The images of the entry `through` alone.
    OwnImages,
    Reasoning,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImageRef {
    pub mime: String,
    pub hash: String,
}

impl Body {
    pub fn shown(event: Event) -> Body {
        Body::Shown { event }
    }

    pub fn images(&self) -> &[ImageRef] {
        match self {
            Body::User(UserMessage { images, .. }) | Body::ToolResult { images, .. } => images,
            _ => &[],
        }
    }

    pub fn estimate_tokens(&self) -> u64 {
        let text = match self {
            Body::User(UserMessage { stamp, text, .. }) => {
                stamp.as_deref().map_or(0, estimate_tokens) + estimate_tokens(text)
            }
            Body::ToolResult { text, .. } | Body::Note { text } => estimate_tokens(text),
            Body::Assistant { answer, .. } => answer.estimate_tokens(),
            _ => 0,
        };
        text + Message::FRAMING_TOKENS + self.images().len() as u64 * Message::IMAGE_TOKENS
    }

    /// The hashes of the blobs that it names.
    pub fn blobs(&self) -> Vec<&str> {
        match self {
            Body::Assistant { system, briefing, .. } => {
                briefing.iter().chain([system]).map(String::as_str).collect()
            }
            Body::Shown { event: Event::File { hash, .. } } => vec![hash],
            body => body.images().iter().map(|image| &*image.hash).collect(),
        }
    }

    pub fn starts_turn(&self) -> bool {
        matches!(self, Body::User(UserMessage { steers: false, .. }))
    }

    /// What a person or the model said.
    pub fn speech(&self) -> Option<&str> {
        match self {
            Body::User(UserMessage { text, .. })
            | Body::Assistant { answer: Answer { text, .. }, .. }
            | Body::Note { text } => Some(text.as_str()).filter(|text| !text.is_empty()),
            _ => None,
        }
    }
}
