//! The one path of every model call: classify a fault, then wait, rotate, shrink or fall back.

mod call;

pub use call::{Call, Completion, Failure, Fit, Patience, Repair, Subject, Task};
