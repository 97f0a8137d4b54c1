//! The part of the system prompt that changes with the day, the folder and the person.

use serde::{Deserialize, Serialize};

use super::Person;

/// Each text is blank if there is nothing to tell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Briefing {
    /// Whose turn it was written for.
    pub person: Person,
    /// Nobody else could read the session.
    pub private: bool,
    pub folder: String,
    /// The folder's `AGENTS.md`.
    pub rules: String,
    pub skills: String,
    pub notes: String,
    pub today: String,
}
