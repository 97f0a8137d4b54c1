//! Checkpoints of a workspace's files.
//!
//! Each call leaves a record of the paths that it changed: a file tool's is exact, and a command's is
//! the difference between two scans. Nothing else is recorded, which is how a rollback leaves
//! everything else alone.

mod attribution;
mod capture;
mod changes;
mod checkpointer;
mod command;
mod diff;
mod exit_mark;
mod facts;
mod history;
mod ignores;
mod index;
mod listing;
mod look;
mod merge;
mod objects;
mod order;
mod parallel;
mod plan;
mod recorder;
mod report;
mod restore;
mod rollback;
mod scan;
mod stale;
mod sweep;
mod tree;
mod unscanned;
mod views;
mod write;

pub use facts::{TurnFacts, add_note};
pub use look::Look;
pub use order::{CheckpointRef, Order};
pub use recorder::{CallId, Recorder};
pub use report::gone;
pub use sweep::{remove_garbage, sweep_if_due};
pub use views::{CheckpointDiff, CheckpointList, CheckpointRow};
