//! Baton on Slack. This crate is an implementation detail of the `baton` binary.
#![doc(hidden)]
