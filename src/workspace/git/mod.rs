//! What Baton needs to know of git, and keeping what the model sets up in git from running unconfined.
//!
//! Baton reads git's files, and runs git only for queries that start no hook and no configured program.

mod access;
mod changes;
mod config;
mod controls;
mod entry;
mod guard;
mod hooks;
mod inspect;
mod query;
mod refs;
mod repository;

pub use access::{differs_outside, repository_to_write};
pub use config::is_harmless;
pub use controls::is_control;
pub use guard::Guard;
pub use hooks::{confine_hooks, run_if_git_hook};
pub use inspect::{Setup, inspect};
pub use refs::Refs;
pub use repository::Repository;
