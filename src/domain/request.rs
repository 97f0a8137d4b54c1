//! What someone asks a session to do.

use std::path::PathBuf;

use baton_api::Attachment;
use serde::{Deserialize, Serialize};

use super::{Address, Person, RunnerId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub person: Person,
    pub source: Source,
    pub work: Work,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "from", rename_all = "snake_case")]
pub enum Source {
    Terminal {
        runner: RunnerId,
        interactive: bool,
    },
    Chat {
        chat: Address,
        input: String,
        space: Option<i64>,
        speaker: Option<String>,
    },
    /// One run of a scheduled job. `private` unless its result goes to a group.
    Job {
        run: i64,
        private: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Work {
    Message {
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        attachments: Vec<Attachment>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        files: Vec<PathBuf>,
    },
    /// A slash command that must not run beside a turn.
    Command { line: String },
    /// One iteration of the session's goal.
    Goal,
    /// Text for the log alone, which must not land in the middle of a turn.
    Note { text: String },
}

impl Work {
    pub fn text(text: impl Into<String>) -> Work {
        Work::Message { text: text.into(), attachments: Vec::new(), files: Vec::new() }
    }
}

impl Source {
    pub fn label(&self) -> String {
        match self {
            Source::Terminal { .. } => "terminal".into(),
            Source::Chat { chat, .. } => chat.platform.to_string(),
            Source::Job { .. } => "cron".into(),
        }
    }

    pub fn chat(&self) -> Option<&Address> {
        match self {
            Source::Chat { chat, .. } => Some(chat),
            _ => None,
        }
    }

    pub fn speaker(&self) -> Option<String> {
        match self {
            Source::Chat { speaker, .. } => speaker.clone(),
            _ => None,
        }
    }

    /// Whether it is the `baton -p` of this process, where nobody is there to wait or to answer.
    pub fn is_one_shot_of(&self, process: RunnerId) -> bool {
        *self == Source::Terminal { runner: process, interactive: false }
    }

    pub fn group(&self) -> Option<&Address> {
        self.chat().filter(|chat| !chat.direct)
    }
}
