//! Plain data that every other part shares. Much of it is stored as JSON, so its names are a format.

mod address;
mod entry;
mod goal;
mod ids;
mod message;
mod moment;
mod platform;
mod quirk;
mod request;
mod time;

pub use address::Address;
pub use entry::{Body, Entry, ImageRef, Trim, UserMessage};
pub use goal::{Attached, Goal, GoalStatus};
pub use ids::{OWNER, Person, RunnerId, Seq, SessionId, TurnId, random_hex};
pub use message::{Answer, Image, Message, Prompt, Reasoning, ToolCall, ToolSchema, Usage, estimate_tokens};
pub use moment::{ClockReading, Moment};
pub use platform::Platform;
pub use quirk::Quirk;
pub use request::{ReplyTo, Request, Source, Work};
pub use time::Time;
