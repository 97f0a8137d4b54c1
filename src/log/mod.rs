//! A session's log as its one record: how a turn writes to it, and how everyone reads it.

mod event;
mod progress;
mod subscription;
mod turn_log;

pub use event::envelope_of;
pub use progress::Progress;
pub use subscription::{replay, subscribe};
pub use turn_log::{Stopped, TurnLog};
