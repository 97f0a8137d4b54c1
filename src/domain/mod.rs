//! Plain data that every other part shares. Much of it is stored as JSON, so its names are a format.

mod address;
mod briefing;
mod chat_message;
mod cost;
mod entry;
mod folder;
mod goal;
mod grant;
mod ids;
mod message;
mod model;
mod moment;
mod platform;
mod quirk;
mod request;
mod time;
mod zone;
mod zone_names;

pub use address::Address;
pub use briefing::Briefing;
pub use chat_message::{ChatMessage, Piece};
pub use cost::{Charge, Cost, Prices, Spending, Usage, Usd};
pub use entry::{Body, Entry, ImageRef, Trim, UserMessage};
pub use folder::{Folder, SERVER, is_lender_name, split_machine};
pub use goal::{Attached, Goal, GoalStatus};
pub use grant::{Grant, SimpleCommand, Terms};
pub use ids::{LenderId, OWNER, Person, RunnerId, Seq, SessionId, TurnId, random_hex};
pub use message::{Answer, Image, Message, Prompt, Reasoning, ToolCall, ToolSchema, estimate_tokens};
pub use model::{ModelInfo, Pricing};
pub use moment::{ClockReading, Moment};
pub use platform::Platform;
pub use quirk::Quirk;
pub use request::{Remote, ReplyTo, Request, Source, Work};
pub use time::Time;
pub use zone::Zone;
