//! All that the core knows about a chat platform. Each platform's crate exports one [`PlatformSpec`].

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use secrecy::SecretString;

use crate::{Adapter, Chat, Id};

pub struct PlatformSpec {
    /// The name in settings, commands and the database: lower-case letters.
    pub key: &'static str,
    pub label: &'static str,
    /// The platform is on once all of these are set.
    pub secrets: &'static [SecretSpec],
    /// The setting that names the server, and its default.
    pub url_key: &'static str,
    pub default_url: &'static str,
    /// Tells a new user where to get the secrets.
    pub setup: &'static str,
    /// What the bot needs in order to get the messages that do not address it.
    pub listening_needs: &'static str,
    pub capabilities: Capabilities,
    /// Reads an account as it is written in `[users]`. The error says what is expected.
    pub parse_account: fn(&str) -> Result<Id, &'static str>,
    /// What a chat that someone typed is, or `None` if the platform has no such ids.
    pub chat_kind: fn(&Chat) -> Option<ChatKind>,
    /// Makes no request yet.
    pub connect: fn(Connection) -> Arc<dyn Adapter>,
}

pub struct SecretSpec {
    /// Its key in the platform's table in `bot.toml`.
    pub key: &'static str,
    /// The variable that stands in for that key.
    pub variable: &'static str,
    pub label: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChatKind {
    /// The id is a person's account.
    Direct,
    Group,
}

/// A platform's limits. The outbox does all pacing and retrying, so adapters never sleep on a send.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// Sends and edits a second, over all chats.
    pub sends_per_second: u32,
    /// The sustained gap between sends in a direct chat, and in a group. Short bursts may be faster.
    pub direct_gap: Duration,
    pub group_gap: Duration,
    pub typing_lasts: Duration,
    /// Zero where there are no drafts.
    pub draft_lasts: Duration,
    /// For how long a nonce prevents a repeat. Zero where there are no nonces.
    pub nonce_lasts: Duration,
    pub max_upload_bytes: u64,
}

/// What an adapter is made from.
pub struct Connection {
    /// One for each of [`PlatformSpec::secrets`], in that order.
    pub secrets: Vec<SecretString>,
    pub url: String,
    /// Ask for a mention even in threads that the bot has joined.
    pub mention_only: bool,
    /// [`Capabilities::sends_per_second`], unless the platform has raised this bot's limit.
    pub sends_per_second: u32,
    /// Where a self-hosted server keeps the files that people send. Nothing else on disk may be read.
    pub files_dir: Option<PathBuf>,
    pub http: reqwest::Client,
}

/// A [`PlatformSpec::parse_account`] for platforms whose accounts are positive numbers.
pub fn numeric_account(text: &str) -> Result<Id, &'static str> {
    let number = text.parse::<i64>().ok().filter(|number| *number > 0);
    number.map(Id::from).ok_or("an account is its numeric id, not a user name")
}
