//! Scheduled jobs: what they are, when they fall due and what becomes of their results.
//! `session::jobs` does the waiting and runs the scripts.

mod command;
mod declared;
mod destination;
mod draft;
mod due;
mod manage;
mod outcome;
mod phrase;
mod report;
mod schedule;
mod tool;
mod zone;

pub use command::command;
pub use declared::check;
pub use draft::Draft;
pub use due::{ScriptRun, abandon_dead_runs, advance, next_step_at, start, stop};
pub use manage::JobManager;
pub use outcome::{RunOutcome, finish, finish_agent_run};
pub use tool::ScheduleTool;
