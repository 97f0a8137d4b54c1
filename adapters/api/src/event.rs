//! What happens in a session. `--json` prints these and the log stores them, so names here are for ever.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Approval, Button, InputId};

/// An event, with its place in the session's log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Envelope {
    #[serde(flatten)]
    pub event: Event,
    /// Only passing events have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seq: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<i64>,
    /// When it was logged, in Unix milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<i64>,
    /// The hashes of the pictures in a message or in a tool's result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pictures: Vec<String>,
}

impl From<Event> for Envelope {
    fn from(event: Event) -> Envelope {
        Envelope { event, seq: None, turn: None, at: None, pictures: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// `TurnEnded` follows, however it ends.
    TurnStarted,
    /// A person's message or command. `origin` is a label such as "Telegram".
    Message {
        origin: String,
        speaker: String,
        text: String,
        /// Set if it came through a client, which may have shown it already.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        input: Option<InputId>,
    },
    /// More of the text that the model is writing.
    Delta {
        text: String,
    },
    /// More of the model's reasoning, where its provider shares that.
    Reasoning {
        text: String,
    },
    /// The deltas since the last `Remark` or `Reply` were cut short, and are not part of the answer.
    Discard,
    Fault(FaultReport),
    Waiting(Wait),
    /// What the model wrote beside its tool calls. Deltas, if there were any, spelled out its start.
    Remark {
        text: String,
    },
    Tool {
        id: String,
        name: String,
        summary: String,
        /// More of what the call does, if `summary` had to be cut to one short line.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        detail: Option<String>,
        /// For a subagent's call, the id of the call that began that subagent.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent: Option<String>,
    },
    /// The last lines that a running command has printed. They replace those of the event before.
    ToolOutput {
        id: String,
        text: String,
    },
    ToolDone {
        id: String,
        name: String,
        ok: bool,
        diff: Option<String>,
        /// The result, as the model got it.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        output: String,
    },
    /// A file that the model sent to the web page. The API serves it under this event's `seq`.
    File {
        name: String,
        bytes: u64,
        hash: String,
    },
    /// It stays open until `ApprovalAnswered` or the end of the turn.
    Approval(Approval),
    ApprovalAnswered {
        id: i64,
        allowed: bool,
    },
    /// Baton's own words, in Markdown.
    Notice {
        text: String,
        buttons: Vec<Button>,
    },
    /// In Markdown. `input` is set if the client that sent the command was answered directly.
    CommandResult {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        input: Option<InputId>,
    },
    /// The whole answer, in Markdown. Deltas, if there were any, spelled out its start.
    Reply {
        session: String,
        text: String,
    },
    /// The turn failed or was stopped. `text` is Markdown with the cause and the fix.
    Failed {
        text: String,
    },
    /// Where a goal stands after an iteration, in Markdown.
    Verdict {
        text: String,
    },
    /// The history now ends at `head`: after `/undo`, `/retry` or a snapshot's restore.
    HeadMoved {
        head: Option<i64>,
    },
    TurnEnded {
        outcome: TurnOutcome,
        /// The goal's next iteration.
        next: Option<i64>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TurnOutcome {
    Done,
    /// An iteration ran, and its goal is not met.
    NotDone,
    Stopped,
    Failed,
    /// The request was at fault, and its sender has to change it.
    Refused,
}

impl Event {
    /// How the `Notice` after a reply begins, if the model ran out of tokens.
    pub const OUTPUT_LIMIT: &str = "The reply reached the output limit.";
    /// How `Failed` begins, if the turn ran out of steps.
    pub const STEP_LIMIT: &str = "Stopped at the limit of";
    /// What a client says after a `Discard`, if it cannot take back what it has shown.
    pub const CUT_SHORT: &str = "↻ That was cut short, and is not part of the answer.";

    pub fn notice(text: impl Into<String>) -> Event {
        Event::Notice { text: text.into(), buttons: Vec::new() }
    }

    /// Whether it matters only while its turn runs, and so is no entry of the log.
    pub fn is_passing(&self) -> bool {
        use Event::*;
        matches!(self, Delta { .. } | Reasoning { .. } | Discard | ToolOutput { .. } | Waiting(_))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FaultReport {
    pub reason: String,
    pub provider: String,
    pub model: String,
    pub action: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after_s: Option<serde_json::Number>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_limit: Option<u64>,
}

impl FaultReport {
    /// The fault and what is done about it, in words.
    pub fn summary(&self) -> String {
        format!("{} → {}", self.reason, self.action).replace('_', " ")
    }
}

/// A turn's wait for a provider. Times are Unix milliseconds, so that each surface keeps its own clock running.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Wait {
    /// A few lines of plain text.
    pub text: String,
    /// When the model was first asked.
    pub since: i64,
    pub until: i64,
}
