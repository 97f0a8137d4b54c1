//! What happens in a session, as it happens. `--json` prints these, so names here are for ever.

use serde::{Deserialize, Serialize};

use crate::Button;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// The facts for a status line, sent at first and whenever they change.
    Session {
        id: String,
        name: Option<String>,
        model: String,
        context_percent: Option<u32>,
    },
    /// Someone wrote to the session from another surface. `origin` is a label such as "Telegram".
    Message {
        origin: String,
        speaker: String,
        text: String,
    },
    /// A turn has begun, here or elsewhere. `Idle` follows, however it ends.
    Busy,
    /// More of the text that the model is writing.
    Delta {
        text: String,
    },
    /// The deltas since the last `Tool` were cut short, and are not part of the answer.
    Discard,
    Fault(FaultReport),
    Waiting(Wait),
    /// A tool call begins. The deltas before it were a remark, and are complete.
    Tool {
        name: String,
        summary: String,
    },
    ToolDone {
        name: String,
        ok: bool,
        diff: Option<String>,
    },
    /// Baton's own words, in Markdown: a command's answer, a question, advice.
    Notice {
        text: String,
        buttons: Vec<Button>,
    },
    /// The whole answer, in Markdown. Deltas, if there were any, spelled out its start.
    Reply {
        session: String,
        text: String,
    },
    /// The turn or command failed or was stopped. `text` is Markdown with the cause and the fix.
    Failed {
        text: String,
    },
    Idle,
}

impl Event {
    pub fn notice(text: impl Into<String>) -> Event {
        Event::Notice { text: text.into(), buttons: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

/// A turn's wait for a provider. Times are Unix milliseconds, so that each surface keeps its own clock running.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    /// A few lines of plain text.
    pub text: String,
    /// When the model was first asked.
    pub since: i64,
    pub until: i64,
}

/// A running turn's events, folded into what there is to show at this moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// A line for each of the latest tool calls.
    pub steps: Vec<String>,
    pub draft: String,
    pub waiting: Option<Wait>,
}

impl Progress {
    const STEPS_KEPT: usize = 6;

    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Delta { text } => {
                self.waiting = None;
                self.draft.push_str(text);
            }
            Event::Discard => self.draft.clear(),
            Event::Waiting(wait) => self.waiting = Some(wait.clone()),
            Event::Tool { name, summary } => {
                self.waiting = None;
                self.draft.clear();
                self.steps.push(format!("{name} {summary}"));
                self.steps.drain(..self.steps.len().saturating_sub(Self::STEPS_KEPT));
            }
            Event::Reply { .. } | Event::Failed { .. } | Event::Idle => *self = Progress::default(),
            _ => {}
        }
    }
}
