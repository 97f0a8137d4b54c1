//! What someone asks a session to do.

use std::path::PathBuf;

use baton_api::{Attachment, AttachmentKind, ClientKind, Event, Id, InputId};
use serde::{Deserialize, Serialize};

use super::{Address, LenderId, Person, RunnerId, UserMessage};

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
        #[serde(default)]
        kind: ClientKind,
        #[serde(default)]
        input: Option<InputId>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        remote: Option<Remote>,
    },
    Chat {
        chat: Address,
        input: String,
        space: Option<Id>,
        speaker: Option<String>,
    },
    /// One run of a scheduled job. `private` unless its result goes to a group.
    Job {
        run: i64,
        private: bool,
        /// The webhook's name, if the run is for a delivery. Then a stranger wrote part of the prompt.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        webhook: Option<String>,
    },
}

/// A client that came over a connection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remote {
    /// Such as "API".
    pub label: String,
    /// Set for a terminal that lends its folder.
    pub lender: Option<LenderId>,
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
        /// Paragraphs that follow the message for the model alone.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        context: Vec<String>,
    },
    /// A slash command that must not run beside a turn.
    Command { line: String },
    /// One iteration of the session's goal.
    Goal,
    /// Text for the log alone, which must not land in the middle of a turn.
    Note { text: String },
    /// A reply that the chat has as text, and is to get as a voice message too.
    Speech { text: String },
    /// Tells the model and the person of their background processes that have ended.
    ProcessEnded,
}

/// Where a turn's output goes besides the log.
#[derive(Clone, Debug, PartialEq)]
pub enum ReplyTo {
    /// Nowhere, for as long as someone follows the log.
    Subscribers,
    /// `input` is the chat's message that it answers.
    Chat {
        chat: Address,
        input: String,
    },
    CronRun(i64),
}

impl Request {
    /// The request's sender saying `text`.
    pub fn message(&self, text: impl Into<String>) -> UserMessage {
        let mut message = UserMessage::new(self.person.clone(), text);
        if let Work::Message { context, .. } = &self.work
            && !context.is_empty()
        {
            message.written = Some(message.text.clone());
            message.text = format!("{}\n\n{}", message.text, context.join("\n\n"));
        }
        match &self.source {
            _ if self.work == Work::Goal => UserMessage { internal: true, ..message },
            _ if self.work == Work::ProcessEnded => UserMessage { internal: true, wakes: true, ..message },
            Source::Terminal { input, .. } => UserMessage { input: input.clone(), ..message },
            Source::Chat { speaker, .. } => UserMessage { speaker: speaker.clone(), ..message },
            Source::Job { .. } => UserMessage { internal: true, ..message },
        }
    }

    /// The same for a command, which people are shown and the model is not.
    pub fn as_event(&self, line: &str) -> Event {
        let UserMessage { speaker, input, text, .. } = self.message(line);
        Event::Message {
            origin: self.source.label(),
            speaker: speaker.unwrap_or(self.person.to_string()),
            text,
            input,
        }
    }
}

impl Work {
    /// For the log, which must not hold its text.
    pub fn kind(&self) -> &'static str {
        match self {
            Work::Message { .. } => "message",
            Work::Command { .. } => "command",
            Work::Goal => "goal",
            Work::Note { .. } => "note",
            Work::Speech { .. } => "speech",
            Work::ProcessEnded => "process_ended",
        }
    }

    /// The text of a message that came with nothing else.
    pub fn plain_text(&self) -> Option<&str> {
        match self {
            Work::Message { text, attachments, files, .. } if attachments.is_empty() && files.is_empty() => {
                Some(text)
            }
            _ => None,
        }
    }

    pub fn text(text: impl Into<String>) -> Work {
        Work::Message { text: text.into(), attachments: Vec::new(), files: Vec::new(), context: Vec::new() }
    }

    pub fn is_spoken(&self) -> bool {
        let is_speech =
            |file: &Attachment| matches!(file.kind, AttachmentKind::Voice | AttachmentKind::VideoNote);
        matches!(self, Work::Message { attachments, .. } if attachments.iter().any(is_speech))
    }

    /// Whether Baton queued it for itself, so that nobody waits for an answer.
    pub fn is_chore(&self) -> bool {
        matches!(self, Work::Note { .. } | Work::Speech { .. })
    }
}

impl Source {
    pub const WEBHOOK_LABEL: &str = "webhook";
    pub const PAGE_LABEL: &str = "web";

    pub fn label(&self) -> String {
        match self {
            Source::Terminal { remote: Some(remote), .. } => remote.label.clone(),
            Source::Terminal { kind, .. } => kind.label().into(),
            Source::Chat { chat, .. } => chat.platform.to_string(),
            Source::Job { webhook: None, .. } => "cron".into(),
            Source::Job { webhook: Some(_), .. } => Source::WEBHOOK_LABEL.into(),
        }
    }

    pub fn webhook(&self) -> Option<&str> {
        match self {
            Source::Job { webhook, .. } => webhook.as_deref(),
            _ => None,
        }
    }

    pub fn chat(&self) -> Option<&Address> {
        match self {
            Source::Chat { chat, .. } => Some(chat),
            _ => None,
        }
    }

    pub fn remote(&self) -> Option<&Remote> {
        match self {
            Source::Terminal { remote, .. } => remote.as_ref(),
            _ => None,
        }
    }

    pub fn is_page(&self) -> bool {
        self.remote().is_some_and(|remote| remote.label == Source::PAGE_LABEL)
    }

    pub fn reply_to(&self) -> ReplyTo {
        match self {
            Source::Terminal { .. } => ReplyTo::Subscribers,
            Source::Chat { chat, input, .. } => ReplyTo::Chat { chat: chat.clone(), input: input.clone() },
            Source::Job { run, .. } => ReplyTo::CronRun(*run),
        }
    }

    /// Whether it is the `baton -p` of this process, where nobody is there to wait or to answer.
    pub fn is_one_shot_of(&self, process: RunnerId) -> bool {
        matches!(self, Source::Terminal { runner, interactive: false, .. } if *runner == process)
    }

    pub fn group(&self) -> Option<&Address> {
        self.chat().filter(|chat| !chat.direct)
    }
}
