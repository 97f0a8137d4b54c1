//! The contract between Baton's core and its surfaces.
//!
//! This crate is an implementation detail of the `baton` binary. It promises no stable API.
#![doc(hidden)]

mod adapter;
mod approval;
pub mod bytes;
mod chat;
mod client;
pub mod commands;
pub mod entities;
mod event;
pub mod highlight;
pub mod http;
mod input;
pub mod markdown;
mod output;
mod platform;
mod prefix;
mod store;

pub use adapter::{Adapter, Health, Host, NotStored, Refusal};
pub use approval::Approval;
pub use chat::{Chat, Id, Origin};
pub use client::{
    Accepted, Aside, Choice, Client, ClientError, ClientKind, InputId, ListedSession, McpCommand, Op, Query,
    QueryResult, SentFile, SessionChoice, SessionStatus,
};
pub use event::{Envelope, Event, FaultReport, TurnOutcome, Wait};
pub use input::{Attachment, AttachmentKind, Input, Thread};
pub use output::{Button, Format, Outgoing, Part, SendError, Upload};
pub use platform::{
    Capabilities, ChatKind, Connection, Login, PlatformSpec, Rate, SecretSpec, SignIn, UrlSpec,
    numeric_account,
};
pub use store::{Store, until_stored};
