//! What a chat platform does for the core, and what the core does for it.

use std::sync::Arc;

use async_trait::async_trait;

use crate::{Attachment, Chat, Choice, Format, Id, Input, Origin, Outgoing, Part, SendError};

#[async_trait]
pub trait Adapter: Send + Sync {
    /// Checks the token without receiving anything, and says who the bot is and how to reach it.
    async fn introduce(&self) -> Result<String, Refusal>;

    /// A link that opens a direct chat with the bot and sends it this pairing code.
    async fn pairing_link(&self, _code: &str) -> Option<String> {
        None
    }

    /// Feeds the host until the future is dropped. After a refusal it is called again, on a new
    /// adapter and ever more rarely.
    async fn listen(&self, host: Arc<dyn Host>) -> Refusal;

    /// Pure, and never empty: a blank text gives one part that the platform takes.
    fn render(&self, text: &str, format: Format) -> Vec<Part>;

    async fn send(&self, message: &Outgoing) -> Result<Id, SendError>;

    /// An edit that changes nothing succeeds.
    async fn edit(&self, id: &Id, message: &Outgoing) -> Result<(), SendError>;

    async fn delete(&self, chat: &Chat, id: &Id) -> Result<(), SendError>;

    async fn typing(&self, chat: &Chat) -> Result<(), SendError>;

    /// Shows `part` in a direct chat for [`draft_lasts`](crate::Capabilities::draft_lasts), or until
    /// the bot's next message. Drafts with the same positive `id` replace each other.
    async fn draft(&self, _chat: &Chat, _id: i64, _part: &Part) -> Result<(), SendError> {
        Err(SendError::Rejected("there are no drafts here".into()))
    }

    /// Marks an input as seen, with 👀. `Rejected` if it is no message, or the chat takes no such reaction.
    async fn react(&self, _chat: &Chat, _input: &str) -> Result<(), SendError> {
        Err(SendError::Rejected("there are no reactions here".into()))
    }

    /// Opens a thread or topic in `chat`, or beside it if it is one, as `input` asked. `Rejected` says
    /// why the chat does not allow that, and what would.
    async fn open_thread(&self, _chat: &Chat, _input: &str, _name: &str) -> Result<Chat, SendError> {
        Err(SendError::Rejected("there are no threads here".into()))
    }

    async fn direct_chat(&self, user: &Id) -> Result<Chat, SendError>;

    /// Fails with `Rejected` as soon as the file proves larger than `max_bytes`.
    async fn download(&self, attachment: &Attachment, max_bytes: u64) -> Result<Vec<u8>, SendError>;
}

/// The core, as one platform's adapter sees it.
#[async_trait]
pub trait Host: Send + Sync {
    /// Stores the inputs durably and in order. Only then may the platform be told that they
    /// arrived. Inputs seen before, and those of strangers, are dropped here.
    async fn accept(&self, inputs: Vec<Input>) -> Result<(), NotStored>;

    /// For an adapter whose inputs queue up before `accept`: shows one as soon as it arrives, so
    /// that `/stop` works while nothing can be stored. It must be accepted all the same.
    fn arrived(&self, input: &Input);

    /// Whether this sender is served in this chat.
    fn admits(&self, origin: &Origin) -> bool;

    /// Whether `/listen` is on in this chat of a group or server, so that overheard inputs are wanted.
    fn listens(&self, chat: &Chat) -> bool;

    /// The accounts in `[users]` on this platform, the owner's first.
    fn accounts(&self) -> Vec<Id>;

    /// Whether a pairing code waits to be used, so that a stranger may have a reason to write.
    fn is_pairing(&self) -> bool;

    /// Values for a command's argument. A stranger gets none.
    fn complete(&self, origin: &Origin, command: &str, typed: &str) -> Vec<Choice>;

    /// A group has a new id.
    async fn migrate(&self, from: Id, to: Id) -> Result<(), NotStored>;

    /// Everything that the adapter saved under keys that start with `prefix`.
    fn recall(&self, prefix: &str) -> Result<Vec<(String, String)>, NotStored>;

    /// Keeps a value across restarts. `None` forgets it.
    async fn save(&self, key: &str, value: Option<String>) -> Result<(), NotStored>;

    /// Called after each poll or heartbeat: a platform that reports nothing counts as gone quiet.
    fn report(&self, health: Health);
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Connected,
    Trouble(String),
}

/// The database could not be used. Nothing may be acknowledged; try again shortly.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotStored(pub String);

/// A fault that, if it lasts, only the owner can fix, worded with its cause and its fix.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);
