//! The core, as the terminal sees it.

/// A value offered for a command's argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    pub value: String,
    pub label: String,
}

/// No call blocks: what comes of each arrives as [`Event`](crate::Event)s.
pub trait Console: Send + Sync {
    /// A message or a slash command. Lines are taken in the order given.
    fn submit(&self, line: String);

    fn complete(&self, command: &str, typed: &str) -> Vec<Choice>;
}
