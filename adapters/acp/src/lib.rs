//! Baton in an editor, over the Agent Client Protocol. This crate is an implementation detail of the `baton` binary.
#![doc(hidden)]
