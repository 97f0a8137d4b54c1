//! Scheduled jobs: what they are, when they fall due and what becomes of their results.

mod command;
mod declared;
mod destination;
mod doubt;
mod draft;
mod due;
mod edit;
mod expression;
mod gate;
mod guests;
mod manage;
mod names;
mod outcome;
mod phrase;
mod report;
mod runner;
mod schedule;
mod summary;
mod tool;
pub mod webhook;

pub use command::command;
pub use declared::{check, warnings};
pub use draft::Draft;
pub use edit::Edit;
pub use manage::{JobManager, NoSuchJob};
pub use outcome::finish_agent_run;
pub use runner::Scheduler;
pub use summary::JobSummary;
pub use tool::ScheduleTool;
