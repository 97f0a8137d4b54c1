//! A goal, and how far it has come.

use std::path::PathBuf;

use baton_api::Attachment;
use serde::{Deserialize, Serialize};

use super::{Person, Platform, Source, TurnId};

const CLARIFICATIONS_KEPT: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    pub text: String,
    pub subgoals: Vec<String>,
    /// Rises with each change to the criteria, which makes a verdict in progress stale.
    pub revision: u32,
    pub status: GoalStatus,
    /// Who set it, and from where. Each iteration has their rights and reports there.
    pub person: Person,
    pub source: Source,
    pub iterations: u32,
    pub tokens: u64,
    /// The session's own total when `tokens` was last brought up to date.
    pub session_tokens: u64,
    /// The iterations and tokens already spent when it was last resumed: limits count from there.
    pub resumed_at: (u32, u64),
    pub errors_in_a_row: u32,
    pub stalls_in_a_row: u32,
    pub best_attempt: Option<String>,
    pub best_failed_checks: usize,
    pub missing: Option<String>,
    /// A hash of the last iteration's outcome, to notice when nothing moves.
    pub last_outcome: Option<String>,
    /// What the worker changed and ran in earlier iterations, for the judge.
    pub evidence: String,
    /// Iterations since the last verdict, whose file changes are not in `evidence` yet.
    #[serde(default)]
    pub unjudged: Vec<TurnId>,
    /// The worker's report, if a cap held back its judge. The next iteration begins at the checks.
    #[serde(default)]
    pub unjudged_report: Option<String>,
    /// What was quoted or attached when it was set. No check is taken from here.
    #[serde(default)]
    pub material: String,
    /// Attachments that the next iteration reads into `material`.
    #[serde(default)]
    pub unread: Vec<Attached>,
    /// Set only while it is paused for an answer, which its person's next message gives.
    #[serde(default)]
    pub question: Option<Question>,
    #[serde(default)]
    pub clarifications: Vec<Clarification>,
    /// Hashes of the worker's latest tool calls with their results, to tell new work from old.
    #[serde(default)]
    pub calls_seen: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    /// What was in the queue when it was asked, and so cannot be the answer.
    pub earlier: Vec<TurnId>,
}

/// A question that has been answered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clarification {
    pub question: String,
    pub answer: String,
}

/// The files that came with one input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attached {
    /// Where `attachments` are downloaded from. Those of a client are in the store.
    pub platform: Option<Platform>,
    pub attachments: Vec<Attachment>,
    pub files: Vec<PathBuf>,
}

impl Attached {
    pub fn new(source: &Source, attachments: &[Attachment], files: &[PathBuf]) -> Option<Attached> {
        let platform = source.chat().map(|chat| chat.platform);
        let any = !attachments.is_empty() || !files.is_empty();
        any.then(|| Attached { platform, attachments: attachments.to_vec(), files: files.to_vec() })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GoalStatus {
    Active,
    Paused(String),
    Done(String),
}

impl Goal {
    pub fn new(text: &str, person: Person, source: Source) -> Goal {
        Goal {
            text: text.into(),
            subgoals: Vec::new(),
            revision: 0,
            status: GoalStatus::Active,
            person,
            source,
            iterations: 0,
            tokens: 0,
            session_tokens: 0,
            resumed_at: (0, 0),
            errors_in_a_row: 0,
            stalls_in_a_row: 0,
            best_attempt: None,
            best_failed_checks: 0,
            missing: None,
            last_outcome: None,
            evidence: String::new(),
            unjudged: Vec::new(),
            unjudged_report: None,
            material: String::new(),
            unread: Vec::new(),
            question: None,
            clarifications: Vec::new(),
            calls_seen: Vec::new(),
        }
    }

    /// Pauses until its person answers. `earlier` is what the session's queue holds now.
    pub fn ask(&mut self, why: String, text: String, earlier: Vec<TurnId>) {
        self.status = GoalStatus::Paused(why);
        self.question = Some(Question { text, earlier });
    }

    /// Whether this message of this person answers its question.
    pub fn is_answered_by(&self, person: &Person, message: TurnId) -> bool {
        self.person == *person
            && self.question.as_ref().is_some_and(|asked| !asked.earlier.contains(&message))
    }

    pub fn resume_with(&mut self, answer: String) {
        let question = self.question.take().map(|question| question.text).unwrap_or_default();
        self.clarifications.push(Clarification { question, answer });
        self.clarifications.drain(..self.clarifications.len().saturating_sub(CLARIFICATIONS_KEPT));
        self.status = GoalStatus::Active;
        self.stalls_in_a_row = 0;
    }

    pub fn count_tokens(&mut self, session_tokens: u64) {
        self.tokens += session_tokens.saturating_sub(self.session_tokens);
        self.session_tokens = session_tokens;
    }
}
