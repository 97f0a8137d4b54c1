//! Baton's web page: its files, and Markdown in the form that it shows.
//!
//! This crate is an implementation detail of the `baton` binary. It promises no stable API.
#![doc(hidden)]

pub mod markdown;
pub mod page;
