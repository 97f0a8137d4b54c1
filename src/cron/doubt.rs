//! What is said of a schedule that may mean something else than it is read as.
//!
//! Doubts are kept apart from the reading, because a stored schedule must keep its meaning.

use crate::words;

#[derive(Clone, Debug, PartialEq)]
pub struct Doubt {
    pub kind: DoubtKind,
    pub why: String,
    /// Clear schedules, one for each likely meaning.
    pub choices: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DoubtKind {
    Unclear,
    /// An hour without am or pm, which is read as the morning's.
    HalfOfDay,
    /// The meaning is settled, but surprises many.
    Caveat,
}

impl Doubt {
    pub fn unclear(why: impl Into<String>, choices: impl IntoIterator<Item = impl Into<String>>) -> Doubt {
        Doubt {
            kind: DoubtKind::Unclear,
            why: why.into(),
            choices: choices.into_iter().map(Into::into).collect(),
        }
    }

    pub fn caveat(why: impl Into<String>, choices: impl IntoIterator<Item = impl Into<String>>) -> Doubt {
        Doubt { kind: DoubtKind::Caveat, ..Doubt::unclear(why, choices) }
    }

    pub fn explain(&self, schedule: &str) -> String {
        let (schedule, why) = (words::code(&words::one_line(schedule, 80)), &self.why);
        let choices = self.choices.iter().map(|choice| words::code(choice)).collect::<Vec<_>>().join(" or ");
        match (self.kind, choices.is_empty()) {
            (DoubtKind::Caveat, true) => format!("In {schedule}, {why}."),
            (DoubtKind::Caveat, false) => {
                format!("In {schedule}, {why}. If that is not meant, write {choices}.")
            }
            (_, true) => format!("The schedule {schedule} is unclear: {why}."),
            (_, false) => format!("The schedule {schedule} is unclear: {why}. Write it like {choices}."),
        }
    }
}
