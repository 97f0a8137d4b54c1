//! The entries of a session's log.

use serde::{Deserialize, Serialize};

use super::{Answer, Person, RunnerId, Seq, Time, Usage};

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub seq: Seq,
    pub parent: Option<Seq>,
    pub at: Time,
    /// A label for people: "terminal", "Telegram", "cron".
    pub origin: String,
    pub writer: RunnerId,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Body {
    User {
        person: Person,
        /// Set in groups, where the model is told who speaks.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        speaker: Option<String>,
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<ImageRef>,
        /// It joined a running turn instead of starting one.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        steers: bool,
    },
    Assistant {
        #[serde(flatten)]
        answer: Answer,
        model: String,
        usage: Usage,
        /// The hash of the system prompt, which is among the session's blobs.
        system: String,
    },
    ToolResult {
        call_id: String,
        name: String,
        text: String,
        ok: bool,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<ImageRef>,
    },
    /// Something that the model should know: a rollback, a scheduled job's message.
    Note {
        text: String,
    },
    /// The turn was stopped or failed.
    Unfinished {
        why: String,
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
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trim {
    ToolOutput,
    Images,
    Reasoning,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImageRef {
    pub mime: String,
    pub hash: String,
}

impl Body {
    pub fn starts_turn(&self) -> bool {
        matches!(self, Body::User { steers: false, .. })
    }

    /// What a person or the model said.
    pub fn speech(&self) -> Option<&str> {
        match self {
            Body::User { text, .. }
            | Body::Assistant { answer: Answer { text, .. }, .. }
            | Body::Note { text } => Some(text.as_str()).filter(|text| !text.is_empty()),
            _ => None,
        }
    }
}
