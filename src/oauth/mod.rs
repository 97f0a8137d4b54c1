//! Signing in through a browser, and keeping what that gives.
//!
//! A sign-in binds a [`Callback`], sends the user to a URL with a [`Pkce`] challenge, trades the code with
//! [`request_tokens`], and saves the [`Tokens`] in a [`Credential`].

pub mod browser;
mod callback;
pub mod chatgpt;
mod credential;
pub mod openrouter;
mod paste;
mod pkce;
mod secret;
mod token;

pub use callback::Callback;
pub use credential::{Credential, Locked};
pub use pkce::{Pkce, random_text};
pub use secret::Secret;
pub use token::{TokenError, Tokens, post, request_tokens};

pub enum SignOut {
    NotSignedIn,
    Revoked,
    /// The tokens are deleted here, but their issuer may still honour them. Holds the reason.
    NotRevoked(String),
}
