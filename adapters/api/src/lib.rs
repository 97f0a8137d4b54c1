//! The contract between Baton's core and its surfaces.
//!
//! This crate is an implementation detail of the `baton` binary. It promises no stable API.
#![doc(hidden)]

mod adapter;
mod chat;
pub mod commands;
mod console;
mod event;
mod input;
pub mod markdown;
mod output;

pub use adapter::{Adapter, Capabilities, Health, Host, NotStored, Refusal};
pub use chat::{Chat, Origin, Platform};
pub use console::{Choice, Console};
pub use event::{Event, FaultReport, Progress, Wait};
pub use input::{Attachment, AttachmentKind, Input};
pub use output::{Button, Format, Outgoing, Part, SendError, Upload};
