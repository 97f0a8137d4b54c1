//! A session's goal, saved at every iteration.

use anyhow::Result;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{Db, Person, SessionId, Source, Wake, from_json, to_json};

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
        }
    }

    pub fn count_tokens(&mut self, session_tokens: u64) {
        self.tokens += session_tokens.saturating_sub(self.session_tokens);
        self.session_tokens = session_tokens;
    }

    /// The command of each `check:` line, in a list or in backticks too.
    pub fn checks(&self) -> Vec<&str> {
        let lines = std::iter::once(&self.text).chain(&self.subgoals).flat_map(|text| text.lines());
        let labelled =
            lines.filter_map(|line| line.trim_start_matches([' ', '\t', '-', '*']).split_once(':'));
        let commands = labelled
            .filter(|(label, _)| label.eq_ignore_ascii_case("check"))
            .map(|(_, command)| command.trim());
        let bare = commands.map(|command| {
            command.strip_prefix('`').and_then(|rest| rest.strip_suffix('`')).unwrap_or(command)
        });
        bare.filter(|command| !command.is_empty()).collect()
    }
}

impl Db {
    pub fn goal(&self, session: &SessionId) -> Result<Option<Goal>> {
        self.one("SELECT goal FROM goals WHERE session = ?", [session], |row| from_json(row, 0))
    }

    pub fn save_goal(&self, session: &SessionId, goal: &Goal) -> Result<()> {
        self.wake(Wake::Session(session.clone()));
        self.run("INSERT OR REPLACE INTO goals VALUES (?, ?)", params![session, to_json(goal)?]).map(drop)
    }

    pub fn clear_goal(&self, session: &SessionId) -> Result<()> {
        self.run("DELETE FROM goals WHERE session = ?", [session]).map(drop)
    }
}
