//! What the API's requests and answers hold. Comments here are the descriptions in `/openapi.json`.

use std::ops::RangeInclusive;
use std::time::Duration;

use baton_api::{ClientKind, Op, SentFile, SessionChoice};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::store::{Offer, Session};

/// Another Baton states its protocol in this header. Scripts need none, since the routes only grow.
pub const PROTOCOL_HEADER: &str = "baton-protocol";
/// Those that this version serves. It speaks the last. Raise that when an older Baton would misread a lender's frames.
pub const PROTOCOLS: RangeInclusive<u32> = 1..=1;

pub const MAX_BODY_BYTES: usize = 32 << 20;
/// A lender's report may hold the largest file that a chat takes.
pub const MAX_REPORT_BYTES: usize = 96 << 20;
pub const MAX_FILES: usize = 100;
/// A stream is never quiet for longer.
pub const HEARTBEAT: Duration = Duration::from_secs(5);
/// A connection that is quiet for this long is taken for lost.
pub const SILENCE: Duration = Duration::from_secs(15);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct About {
    pub version: String,
    /// Tells this server's database from any other.
    pub identity: String,
    /// Whose token it is.
    pub person: String,
    /// The name of the token, or of the browser's sign-in. Over SSH there is none.
    pub token: Option<String>,
}

/// As `baton sessions list --json` prints it.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SessionSummary {
    pub id: String,
    pub name: Option<String>,
    /// The start of its first message.
    pub title: Option<String>,
    /// Null means the default.
    pub model: Option<String>,
    /// A path, or `machine:path` if it is lent. Null means the default.
    pub cwd: Option<String>,
    /// Where it was last used, such as "terminal".
    pub origin: String,
    pub forked_from: Option<String>,
    /// A group can read it.
    pub shared: bool,
    /// In RFC 3339.
    pub created_at: String,
    pub updated_at: String,
}

impl From<Session> for SessionSummary {
    fn from(session: Session) -> SessionSummary {
        SessionSummary {
            id: session.id.0,
            name: session.name,
            title: session.title,
            model: session.model,
            cwd: session.cwd.map(String::from),
            origin: session.origin,
            forked_from: session.forked_from.map(|id| id.0),
            shared: session.shared,
            created_at: session.created_at.timestamp(),
            updated_at: session.updated_at.timestamp(),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Message {
    /// Of your choosing, and unique among all your messages. One that has come before changes nothing.
    #[schemars(length(min = 1, max = 200))]
    pub id: String,
    /// A message, or a slash command.
    pub text: String,
    #[serde(default)]
    #[schemars(length(max = MAX_FILES))]
    pub files: Vec<SentFile>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "answer", rename_all = "snake_case", deny_unknown_fields)]
pub enum Decision {
    Once {},
    /// For the rest of the session.
    Session {},
    Always {},
    Deny {
        /// For the model.
        reason: Option<String>,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Terminal {
    /// A person is there to read, to wait and to approve.
    pub interactive: bool,
    #[serde(default)]
    pub kind: ClientKind,
    /// Where new sessions work, as `machine:path`.
    pub folder: Option<String>,
    /// The id under which it lends that folder.
    pub lender: Option<i64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Open {
    pub choice: SessionChoice,
    pub terminal: Option<Terminal>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Submission {
    /// As for a message.
    #[schemars(length(min = 1, max = 200))]
    pub id: String,
    pub op: Op,
    pub terminal: Option<Terminal>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Lend {
    /// The same for as long as its process lives.
    pub lender: i64,
    /// Random, and new for each connection.
    pub link: u64,
    pub offer: Offer,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Recap {
    /// Markdown. Null if nothing has been said.
    pub text: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SignInLink {
    /// The link is the server's address, then `/#/sign-in/`, then this. It works once.
    pub code: String,
    /// In Unix milliseconds.
    pub expires_at: i64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    /// The cause and the fix, in Markdown.
    pub error: String,
}
