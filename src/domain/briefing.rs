//! The part of the system prompt that changes with the owner's files, the folder and the person.

use serde::{Deserialize, Serialize};

use super::Person;

/// Each text is blank if there is nothing to tell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Briefing {
    /// Whose turn it was written for.
    pub person: Person,
    /// Nobody else could read the session.
    pub private: bool,
    #[serde(default)]
    pub soul: String,
    /// How to change `SOUL.md` and save a skill.
    #[serde(default)]
    pub self_edit: String,
    pub folder: String,
    /// The project's `AGENTS.md` files.
    pub rules: String,
    pub skills: String,
    pub notes: String,
    /// What was left out or cut, in Markdown. For the person, not the model.
    #[serde(default)]
    pub problems: Vec<String>,
    /// The room in the window, in tokens, if anything was cut.
    #[serde(default)]
    pub cut_for: Option<u64>,
}

impl Briefing {
    pub fn blank(person: Person, private: bool) -> Briefing {
        let (soul, self_edit, folder, rules, skills, notes, problems, cut_for) = Default::default();
        Briefing { person, private, soul, self_edit, folder, rules, skills, notes, problems, cut_for }
    }
}
