//! All that the core knows about a chat platform. Each platform's crate exports one [`PlatformSpec`].

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use secrecy::SecretString;

use crate::{Adapter, Chat, Id, Refusal};

pub struct PlatformSpec {
    /// The name in settings, commands and the database: lower-case letters.
    pub key: &'static str,
    pub label: &'static str,
    /// The platform is on once all of these are set.
    pub secrets: &'static [SecretSpec],
    pub url: UrlSpec,
    /// Tells a new user where to get the secrets.
    pub setup: &'static str,
    /// Text that `setup` has the user paste at the platform.
    pub manifest: Option<&'static str>,
    /// Trades a password for the first secret, where no page hands that out.
    pub sign_in: Option<SignIn>,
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

/// The setting that names the platform's server.
pub struct UrlSpec {
    pub key: &'static str,
    /// With none, setup asks for it, and the platform is off until it is set.
    pub default: Option<&'static str>,
}

pub type SignIn = fn(Login) -> BoxFuture<'static, Result<SecretString, Refusal>>;

/// The bot's own account, as it is typed in setup. The password is not kept.
pub struct Login {
    pub url: String,
    pub user: String,
    pub password: SecretString,
    pub http: reqwest::Client,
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
    /// What a command starts with, where clients keep `/` for themselves. Inputs and buttons have `/` all the same.
    pub command_prefix: char,
    /// Sends and edits over all chats.
    pub rate: Rate,
    /// The sustained gap between sends in a direct chat, and in a group. Short bursts may be faster.
    pub direct_gap: Duration,
    pub group_gap: Duration,
    /// Zero where a bot cannot show that it types.
    pub typing_lasts: Duration,
    /// A turn that ends sooner shows no progress.
    pub preview_after: Duration,
    /// Zero where there are no drafts.
    pub draft_lasts: Duration,
    /// For how long a nonce prevents a repeat. Zero where there are no nonces.
    pub nonce_lasts: Duration,
    pub max_upload_bytes: u64,
}

/// `burst` calls at once, and then one in each `gap`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub burst: u32,
    pub gap: Duration,
    /// Each server sets its own. Progress keeps to this one, and answers only once the server has asked for a wait.
    pub is_assumed: bool,
}

impl Rate {
    pub const fn per_second(calls: u32) -> Rate {
        Rate { burst: calls, gap: Duration::from_nanos(1_000_000_000 / calls as u64), is_assumed: false }
    }
}

/// What an adapter is made from.
pub struct Connection {
    /// One for each of [`PlatformSpec::secrets`], in that order.
    pub secrets: Vec<SecretString>,
    pub url: String,
    /// Ask for a mention even in threads that the bot has joined.
    pub mention_only: bool,
    /// [`Capabilities::rate`], unless the platform has raised this bot's limit.
    pub rate: Rate,
    /// Where a self-hosted server keeps the files that people send. Nothing else on disk may be read.
    pub files_dir: Option<PathBuf>,
    /// It follows no redirect to another server. For a download, [`crate::http::follow_redirects`] does.
    pub http: reqwest::Client,
}

/// A [`PlatformSpec::parse_account`] for platforms whose accounts are positive numbers.
pub fn numeric_account(text: &str) -> Result<Id, &'static str> {
    let number = text.parse::<i64>().ok().filter(|number| *number > 0);
    number.map(Id::from).ok_or("an account is its numeric id, not a user name")
}
