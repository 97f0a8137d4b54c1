//! The core, as a terminal, an editor or a script sees it. It is the same whichever process runs a turn.

use std::path::PathBuf;

use async_trait::async_trait;
use futures_util::stream::BoxStream;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Approval, Button, Envelope};

/// One person's way in. Sessions go by their ids.
#[async_trait]
pub trait Client: Send + Sync {
    async fn open(&self, choice: SessionChoice) -> Result<SessionStatus, ClientError>;

    /// Returns once the input is stored. An `id` that has come before changes nothing.
    async fn submit(&self, id: InputId, session: &str, op: Op) -> Result<Accepted, ClientError>;

    /// The log's events after the entry `after`, and then all that happens. It ends if the session is deleted.
    fn subscribe(&self, session: &str, after: i64) -> BoxStream<'static, Envelope>;

    async fn query(&self, query: Query) -> Result<QueryResult, ClientError>;

    /// Starts MCP servers for the turns of `session` that this process runs, in place of those given before.
    /// Gives a line of Markdown for each that is not connected. It is no [`Op`], so no connection can carry it.
    async fn set_mcp_servers(&self, session: &str, servers: Vec<McpCommand>) -> Vec<String>;

    /// What sessions call this machine, if the store is on another.
    fn machine(&self) -> Option<&str> {
        None
    }

    /// Whether a session can be moved to this client's folder. Only the owner lends one to a server.
    fn offers_folder(&self) -> bool {
        true
    }

    /// From now on, a call fails instead of waiting for a lost connection to come back.
    fn stop_reconnecting(&self) {}

    async fn status(&self, session: &str) -> Result<SessionStatus, ClientError> {
        match self.query(Query::Status { session: session.into() }).await? {
            QueryResult::Status(status) => Ok(*status),
            _ => Err(wrong_answer()),
        }
    }

    async fn sessions(&self) -> Result<Vec<ListedSession>, ClientError> {
        match self.query(Query::Sessions).await? {
            QueryResult::Sessions(sessions) => Ok(sessions),
            _ => Err(wrong_answer()),
        }
    }

    async fn history(&self, session: &str) -> Result<Vec<Envelope>, ClientError> {
        match self.query(Query::History { session: session.into() }).await? {
            QueryResult::History(log) => Ok(log),
            _ => Err(wrong_answer()),
        }
    }
}

fn wrong_answer() -> ClientError {
    ClientError::Failed("Baton answered another question than was asked.".into())
}

/// What a person uses as a client.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ClientKind {
    #[default]
    Terminal,
    Editor,
}

impl ClientKind {
    /// The `origin` of its messages.
    pub fn label(self) -> &'static str {
        match self {
            ClientKind::Terminal => "terminal",
            ClientKind::Editor => "editor",
        }
    }
}

/// An MCP server on standard input and output. No shell reads these words.
#[derive(Clone)]
pub struct McpCommand {
    pub name: String,
    pub program: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct InputId(pub String);

impl InputId {
    pub fn random() -> InputId {
        InputId(format!("{:016x}", fastrand::u64(..)))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SessionChoice {
    New,
    Latest,
    /// By name, id or title.
    Existing(String),
    /// Created if there is none of this name.
    Named(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Op {
    /// A message or a slash command. `piped` is appended with its secrets masked: an `@path` in it attaches nothing.
    Send {
        text: String,
        #[serde(default)]
        piped: String,
        #[serde(default)]
        files: Vec<SentFile>,
    },
    /// The owner's own shell command. It runs in the session's folder, and the model is shown its output.
    Run { command: String },
    /// Ends a turn, by default the running one, and leaves background processes alone.
    Interrupt { turn: Option<i64> },
    /// The client is done with the session, which is discarded if nothing was said in it.
    Leave,
}

impl Op {
    pub fn text(text: impl Into<String>) -> Op {
        Op::Send { text: text.into(), piped: String::new(), files: Vec::new() }
    }
}

/// A file that a client sends with a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SentFile {
    pub name: String,
    /// In base64.
    #[serde(with = "crate::bytes")]
    #[schemars(with = "String", extend("contentEncoding" = "base64"))]
    pub content: Vec<u8>,
    /// Where the sender has it. The model is told, if its tools find the same file there.
    #[serde(default)]
    pub path: Option<PathBuf>,
    /// The model reads it, and its tools get no copy.
    #[serde(default)]
    pub is_sensitive: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Accepted {
    /// What comes of it arrives as the events of `turn`.
    Queued {
        turn: i64,
        notice: Option<String>,
    },
    /// A command that needed no turn. `text` is Markdown.
    Answered {
        text: String,
        buttons: Vec<Button>,
        switched_to: Option<String>,
    },
    Done,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Query {
    Status { session: String },
    Recap { session: String },
    Completions { command: String, typed: String },
    Sessions,
    History { session: String },
}

#[derive(Clone, Debug, PartialEq)]
pub enum QueryResult {
    Status(Box<SessionStatus>),
    /// Where the session left off, in Markdown, unless nothing has been said.
    Recap(Option<String>),
    Completions(Vec<Choice>),
    /// Newest first.
    Sessions(Vec<ListedSession>),
    /// The log's events from its start. Subscribe after the last, since a lost connection may cut them short.
    History(Vec<Envelope>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ListedSession {
    pub id: String,
    /// Its name, or else its title.
    pub label: Option<String>,
    /// `None` if it has none of its own, as when it began in a chat.
    pub folder: Option<PathBuf>,
    /// That folder is on another machine than the client.
    pub is_elsewhere: bool,
    /// In RFC 3339.
    pub updated_at: String,
}

/// A session as it stood at the entry `last_seq`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SessionStatus {
    pub id: String,
    pub name: Option<String>,
    pub title: Option<String>,
    /// A group can read it.
    pub shared: bool,
    /// `provider/model`, unless none is set or found.
    pub model: Option<String>,
    pub context_percent: Option<u32>,
    /// How many tokens the context takes, if the model's window is known.
    pub context_tokens: Option<u64>,
    /// How many fit in that window.
    pub context_window: Option<u64>,
    /// In dollars, unless nothing has been spent at a known price.
    pub cost: Option<f64>,
    /// Where its tools work. Empty for someone who has none.
    pub folder: PathBuf,
    /// The machine that lends the folder, unless it is the server's own.
    pub machine: Option<String>,
    /// It has no folder of its own, and `/cd` can give it one.
    #[serde(default)]
    pub in_default_folder: bool,
    /// How many of its commands are running.
    pub processes: usize,
    pub last_seq: i64,
    /// The turn that is running, or is about to.
    pub turn: Option<i64>,
    /// That turn is waiting for a provider.
    pub parked: bool,
    pub approval: Option<Approval>,
}

impl SessionStatus {
    /// What to type to get back to it.
    pub fn handle(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.id)
    }
}

/// Word from this process itself, which is no event of any session.
#[derive(Clone, Debug, PartialEq)]
pub enum Aside {
    Problem(String),
    News(String),
}

/// A value offered for a command's argument.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Choice {
    pub value: String,
    pub label: String,
}

/// Each holds Markdown with the cause and the fix.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ClientError {
    /// The person has to change something first.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Failed(String),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_status_from_an_older_server_is_read() {
        let old =
            r#"{"id": "a", "shared": false, "folder": "/p", "processes": 0, "last_seq": 0, "parked": false}"#;
        let expected = SessionStatus { id: "a".into(), folder: "/p".into(), ..SessionStatus::default() };
        assert_eq!(serde_json::from_str::<SessionStatus>(old).unwrap(), expected);
    }
}
