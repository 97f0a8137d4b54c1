//! Scheduled jobs: what they are, when they fall due and what becomes of their results.

mod command;
mod declared;
mod destination;
mod doubt;
mod due;
mod expression;
mod fields;
mod gate;
mod guests;
mod manage;
mod names;
mod outcome;
mod phrase;
mod report;
mod runner;
mod schedule;
mod spec;
mod summary;
mod tool;
pub mod webhook;

pub use command::command;
pub use declared::{check, follow_settings, lags_settings, warnings};
pub use fields::JobFields;
pub use manage::{JobManager, NoSuchJob};
pub use outcome::finish_agent_run;
pub use runner::Scheduler;
pub use spec::JobSpec;
pub use summary::JobSummary;
pub use tool::ScheduleTool;
