//! Where a message is written, and by whom.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Platform {
    Telegram,
    Discord,
}

impl Platform {
    pub const ALL: [Platform; 2] = [Platform::Telegram, Platform::Discord];

    /// The name in settings, commands and the database.
    pub fn key(self) -> &'static str {
        match self {
            Platform::Telegram => "telegram",
            Platform::Discord => "discord",
        }
    }

    pub fn named(name: &str) -> Option<Platform> {
        Platform::ALL.into_iter().find(|platform| platform.key().eq_ignore_ascii_case(name))
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Platform::Telegram => "Telegram",
            Platform::Discord => "Discord",
        })
    }
}

/// A place with one current session: a direct chat, a group, a channel, a thread or a topic.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Chat {
    pub platform: Platform,
    /// A Telegram chat or a Discord channel. A Discord thread is a channel.
    pub id: i64,
    /// A Telegram forum topic.
    pub topic: Option<i64>,
}

impl Chat {
    pub fn new(platform: Platform, id: i64) -> Chat {
        Chat { platform, id, topic: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub chat: Chat,
    /// The Telegram group or Discord server, or `None` in a direct chat.
    pub space: Option<i64>,
    /// The sender's account on the platform.
    pub user: i64,
    pub user_name: String,
}
