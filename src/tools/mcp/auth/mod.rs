//! OAuth for servers over HTTP.
//!
//! Only `baton mcp login` opens a browser. A turn sends and refreshes the token, and notes what a refusal asks
//! for, so that the next sign-in can request it.

mod account;
mod bearer;
mod challenge;
mod client;
mod discovery;
mod sign_in;

pub use bearer::{Bearer, Denied};
pub use sign_in::{prepare_sign_in, sign_in, sign_out};
