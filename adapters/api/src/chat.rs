//! Where a message is written, and by whom.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A platform's own name for an account, a chat or a message. Only its adapter looks inside.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "StoredId")]
pub struct Id(pub String);

/// Format 1 stored ids as numbers.
#[derive(Deserialize)]
#[serde(untagged)]
enum StoredId {
    Text(String),
    Number(i64),
}

impl Id {
    /// For platforms whose ids are numbers.
    pub fn number(&self) -> Option<i64> {
        self.0.parse().ok()
    }
}

impl From<StoredId> for Id {
    fn from(stored: StoredId) -> Id {
        match stored {
            StoredId::Text(text) => Id(text),
            StoredId::Number(number) => number.into(),
        }
    }
}

impl From<i64> for Id {
    fn from(number: i64) -> Id {
        Id(number.to_string())
    }
}

impl From<&str> for Id {
    fn from(text: &str) -> Id {
        Id(text.into())
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A place with one current session: a direct chat, a group, a channel, a thread or a topic.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Chat {
    pub id: Id,
    /// A part of the chat that has a session of its own, such as a forum topic.
    pub topic: Option<Id>,
}

impl Chat {
    pub fn new(id: impl Into<Id>) -> Chat {
        Chat { id: id.into(), topic: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub chat: Chat,
    /// The group or server, or `None` in a direct chat.
    pub space: Option<Id>,
    /// The sender's account on the platform.
    pub user: Id,
    pub user_name: String,
}
