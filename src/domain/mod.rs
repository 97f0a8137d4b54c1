//! Plain data that every other part shares. Much of it is stored as JSON, so its names are a format.

mod entry;
mod ids;
mod message;
mod quirk;
mod request;
mod time;

pub use entry::{Body, Entry, ImageRef, Trim};
pub use ids::{Address, OWNER, Person, RunnerId, Seq, SessionId, TurnId, random_hex};
pub use message::{Answer, Image, Message, Prompt, Reasoning, ToolCall, ToolSchema, Usage, estimate_tokens};
pub use quirk::Quirk;
pub use request::{Request, Source, Work};
pub use time::Time;
