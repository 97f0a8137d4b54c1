//! This machine as a client of another's Baton: [`Client`](baton_api::Client) over a connection, and lending.

mod client;
mod connection;
mod events;
mod forward;
mod lending;
mod ssh;
mod target;
mod transport;

pub use client::RemoteClient;
pub use connection::Connection;
pub use lending::Lending;
pub use ssh::{GREETING, SUBCOMMAND};
pub use target::{ServerUrl, TOKEN_VARIABLE, Target};
