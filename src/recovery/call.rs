//! What a caller gives recovery, and what it gets back.

use async_trait::async_trait;
use baton_api::Event;

use super::Meter;
use crate::config::Config;
use crate::domain::{Answer, Moment, Prompt, Usage};

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub config: &'a Config,
    pub task: Task,
    /// The session's own model, in place of `model.default`.
    pub model: Option<&'a str>,
    pub patience: Patience,
    /// A subscription answers nobody else.
    pub for_owner: bool,
    pub audience: &'a dyn Audience,
    pub meter: &'a dyn Meter,
    /// Gets `Delta`, `Reasoning`, `Discard`, `Fault`, `Waiting` and `Notice`.
    pub emit: &'a (dyn Fn(Event) + Send + Sync),
}

/// Who may read what a call reports.
pub trait Audience: Sync {
    /// Asked each time, since a session may be shared while a call waits.
    fn is_owner_alone(&self) -> bool;

    /// Gets what was left out because others could read it.
    fn withhold(&self, detail: Detail);
}

/// Something about a provider that is for the owner alone.
pub struct Detail {
    /// `provider/model`.
    pub model: String,
    pub reason: &'static str,
    /// Markdown.
    pub text: String,
    /// It concerns the account, so it lasts until the owner acts.
    pub needs_owner: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    Chat,
    Judge,
    Compress,
    Cron,
}

impl Task {
    /// Its answer is for Baton, and not for a person.
    pub fn is_aside(self) -> bool {
        matches!(self, Task::Judge | Task::Compress)
    }
}

/// What to do once every route has had its retries.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patience {
    GiveUp,
    /// Keep trying for as long as any fault may pass.
    Until(Moment),
}

/// What the route about to be tried can take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fit {
    /// The tokens that the prompt may use, if the window is known. Room for the reply is set aside.
    pub room: Option<u64>,
    /// The size that a history should stay under, whatever the room, so that requests stay cheap.
    pub compress_at: u64,
    /// The user's limit on a reply, which is never raised.
    pub max_tokens: Option<u64>,
    pub tools: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Repair {
    /// The prompt was too long: make it clearly smaller, whatever `Fit` suggests.
    Shrink(Fit),
    DropNewImages,
    DropImages,
    DropReasoning,
}

/// What is being asked, which may have to change to suit a route.
#[async_trait]
pub trait Subject: Send {
    /// Called before each request.
    async fn prompt(&mut self, fit: Fit) -> anyhow::Result<Prompt>;

    /// `false` if there is nothing left to repair. It turns false after a bounded number of calls.
    async fn repair(&mut self, repair: Repair) -> anyhow::Result<bool>;

    /// Roughly how large the prompt is before fitting, in tokens.
    fn size(&self) -> u64;
}

/// A prompt that cannot be repaired.
#[async_trait]
impl Subject for Prompt {
    async fn prompt(&mut self, _: Fit) -> anyhow::Result<Prompt> {
        Ok(self.clone())
    }

    async fn repair(&mut self, _: Repair) -> anyhow::Result<bool> {
        Ok(false)
    }

    fn size(&self) -> u64 {
        self.estimate_tokens()
    }
}

#[derive(Clone, Debug)]
pub struct Completion {
    /// Has text or calls, unless it follows a tool's result. No leading `<think>` block is left in the text.
    pub answer: Answer,
    /// Estimated where the provider gave none.
    pub usage: Usage,
    /// `provider/model`.
    pub model: String,
    /// Another model than the first choice answered.
    pub fell_back: bool,
    /// The text ran into the output limit. An answer with calls never has.
    pub cut_short: bool,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{advice}")]
pub struct Failure {
    /// Markdown with the cause and the fix.
    pub advice: String,
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Failure {
        let other = |error| Failure { advice: crate::secrets::mask(&format!("{error:#}")) };
        error.downcast().unwrap_or_else(other)
    }
}
