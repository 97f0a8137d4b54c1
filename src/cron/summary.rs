//! A job with what follows from it, for a surface that lays it out itself.

use anyhow::Result;

use super::destination;
use super::report::{self, Reader};
use super::schedule::{self, Schedule};
use crate::domain::Time;
use crate::store::{Job, Run};

const RUNS_AHEAD: usize = 3;

pub struct JobSummary {
    pub job: Job,
    /// Its destination, as `--deliver` takes it.
    pub deliver: String,
    /// The same in words, as Markdown.
    pub place: String,
    pub next: Vec<Time>,
    /// Markdown.
    pub doubt: Option<String>,
    pub last: Option<Run>,
}

impl JobSummary {
    /// `due` is its first run that has not been handled.
    pub(super) fn new(reader: &Reader, job: Job, due: Option<Time>, last: Option<Run>) -> Result<JobSummary> {
        let (next, doubt) = match due {
            Some(due) => {
                (next_runs(&Schedule::of(&job)?, due, job.paused, Time::now()), schedule::doubt_about(&job))
            }
            None => (Vec::new(), None),
        };
        Ok(JobSummary {
            deliver: destination::as_text(&job.destination),
            place: report::place(reader, &job),
            next,
            doubt: doubt.map(|doubt| doubt.explain(&job.schedule)),
            last,
            job,
        })
    }
}

/// Missed runs count as one. What a pause leaves out is not made up for, unless it is a reminder.
fn next_runs(schedule: &Schedule, due: Time, paused: bool, now: Time) -> Vec<Time> {
    let is_left_out = paused && due <= now && schedule.once().is_none();
    let first = (!is_left_out).then_some(due);
    first.into_iter().chain(schedule.after(due.max(now))).take(RUNS_AHEAD).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::Zone;

    #[test]
    fn an_overdue_run_is_next_unless_a_pause_leaves_it_out() {
        const HOUR: i64 = 3_600_000;
        let hours = |text: &str, paused: bool| {
            let schedule = Schedule::parse(text, Zone::UTC, Time(0)).unwrap();
            let runs = next_runs(&schedule, Time(HOUR), paused, Time(5 * HOUR + 1));
            runs.iter().map(|run| run.0 / HOUR).collect::<Vec<_>>()
        };
        assert_eq!(hours("every 1h", false), [1, 6, 7]);
        assert_eq!(hours("every 1h", true), [6, 7, 8]);
        assert_eq!(hours("in 1h", true), [1]);
    }
}
