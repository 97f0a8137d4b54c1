//! Standing approvals, and what each covers.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Person, SessionId};

/// What a standing approval has to match, besides the text that names the action.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// Set if a prefix could cover it.
    pub command: Option<SimpleCommand>,
    /// Phrases for what it does that the same words do not always do, such as "overwrites the remote".
    pub risks: BTreeSet<String>,
    /// Digests of the files and settings that it would run outside the sandbox.
    pub runs: BTreeSet<String>,
    /// A plain yes holds for the session.
    pub lasts: bool,
    /// No standing approval covers it, and a yes makes none.
    pub once: bool,
}

/// One program and its arguments, with nothing for a shell to expand or to chain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SimpleCommand {
    /// The folder, and the side of the sandbox.
    pub place: String,
    pub words: Vec<String>,
    /// The prefix that is offered.
    pub suggested: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    /// Whose turns it covers.
    pub person: Person,
    /// `None` holds for good.
    pub session: Option<SessionId>,
    /// Names the action or, with a prefix, the place.
    pub subject: String,
    pub prefix: Vec<String>,
    /// Those of the action that was approved. Release 1 kept none.
    pub terms: Option<Terms>,
}

impl Grant {
    pub fn covers(&self, subject: &str, wanted: &Terms) -> bool {
        let matches = match &wanted.command {
            _ if self.prefix.is_empty() => self.subject == subject,
            Some(command) => self.subject == command.place && command.words.starts_with(&self.prefix),
            None => false,
        };
        let is_within = match &self.terms {
            Some(approved) => {
                wanted.risks.is_subset(&approved.risks) && wanted.runs.is_subset(&approved.runs)
            }
            None => wanted.runs.is_empty(),
        };
        matches && is_within && !wanted.once
    }
}
