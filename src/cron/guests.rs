//! How often a guest's jobs may run. They share one clock, so that many jobs buy no more runs than one.

use std::time::Duration;

use anyhow::Result;

use super::schedule::Schedule;
use super::{due, report};
use crate::config::Config;
use crate::domain::{Person, Time};
use crate::misuse::misuse;
use crate::store::{Db, Job};
use crate::words;

/// How far ahead a new schedule is read. The scheduler holds back a close run that comes later.
const RUNS_READ: usize = 400;
const TIME_READ: Duration = Duration::from_hours(400 * 24);

/// The least time between two runs of the person's jobs, if there is one.
fn interval(config: &Config, person: &Person) -> Option<Duration> {
    let interval = config.budget.guest_job_interval.min(TIME_READ);
    (person.is_guest() && !interval.is_zero()).then_some(interval)
}

pub fn rule(config: &Config) -> String {
    let interval = words::span(config.budget.guest_job_interval);
    format!("A guest's jobs may run once in {interval} at most (`budget.guest_job_interval`).")
}

/// The earliest time for the next run of any of the person's jobs.
pub fn not_before(db: &Db, config: &Config, person: &Person) -> Result<Time> {
    let Some(interval) = interval(config, person) else { return Ok(Time(0)) };
    let last = db.guest_clock(person)?.filter(|last| *last <= Time::now() + due::CORRECTION);
    Ok(last.map_or(Time(0), |last| last + interval))
}

/// Counts a run that begins now, and could have since `ready`.
pub fn count_run(db: &Db, config: &Config, person: &Person, ready: Time) -> Result<()> {
    let Some(interval) = interval(config, person) else { return Ok(()) };
    // Else the scheduler's small delays would add up for a job that runs as often as it may.
    let on_time = ready.elapsed() <= due::PUNCTUAL.min(interval / 10);
    db.set_guest_clock(person, if on_time { ready } else { Time::now() })
}

/// Counts a run outside the schedule, or refuses it.
pub fn count_requested_run(db: &Db, config: &Config, person: &Person) -> Result<()> {
    let wait = not_before(db, config, person)?.remaining();
    if !wait.is_zero() {
        return Err(misuse!("{} Try again in {}.", rule(config), words::span(wait)));
    }
    count_run(db, config, person, Time::now())
}

/// Refuses a job with a new schedule that could not run when it says.
pub fn check_new(db: &Db, config: &Config, job: &Job, schedule: &Schedule, now: Time) -> Result<()> {
    let Some(interval) = interval(config, &job.person) else { return Ok(()) };
    let Some(first) = schedule.next_after(now) else { return Ok(()) };
    let rule = rule(config);
    if let Some(gap) = gap_under(interval, schedule, now) {
        let (text, gap) = (words::code(&job.schedule), words::span(gap));
        return Err(misuse!("{rule} {text} has runs {gap} apart. Space them out."));
    }
    let earliest = not_before(db, config, &job.person)?;
    if schedule.once().is_some() && first < earliest {
        return Err(misuse!("{rule} Pick a time after {}.", report::moment(earliest, schedule)));
    }
    for other in db.jobs_of(&job.person)?.iter().filter(|other| !other.paused && other.id != job.id) {
        let Ok(theirs) = Schedule::of(other) else { continue };
        if let Some(close) = run_near(first, interval, &theirs, now) {
            let (name, close) = (words::code(&other.name), report::moment(close, schedule));
            return Err(misuse!(
                "{rule} Your job {name} runs {close}. Pick another time, or remove that job."
            ));
        }
    }
    Ok(())
}

/// A run to come that is less than `interval` before or after `time`.
fn run_near(time: Time, interval: Duration, schedule: &Schedule, now: Time) -> Option<Time> {
    let from = Time(time.0 - interval.as_millis() as i64).max(now);
    schedule.next_after(from).filter(|run| *run < time + interval)
}

/// Every gap is looked at, since those of a cron expression may be uneven.
fn gap_under(interval: Duration, schedule: &Schedule, now: Time) -> Option<Duration> {
    let mut runs = schedule.after(now).take(RUNS_READ);
    let first = runs.next()?;
    let runs = runs.take_while(|run| run.since(first) <= TIME_READ);
    runs.scan(first, |last, run| Some(run.since(std::mem::replace(last, run)))).find(|gap| *gap < interval)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::Zone;

    #[test]
    fn a_run_is_near_on_either_side_unless_it_is_past() {
        let minutes = |count| Time(1_800_000_000_000) + Duration::from_mins(count);
        let schedule = Schedule::parse("in 60m", Zone::UTC, minutes(0)).unwrap();
        let near = |time, now| run_near(minutes(time), Duration::from_mins(15), &schedule, minutes(now));
        assert_eq!([near(46, 0), near(74, 0)], [Some(minutes(60)); 2]);
        assert_eq!([near(45, 0), near(75, 0), near(74, 61)], [None; 3]);
    }

    #[test]
    fn a_short_gap_is_found_wherever_it_lies() {
        let now = Time(1_800_000_000_000);
        for (text, seconds) in [
            ("every 14m", Some(14 * 60)),
            ("*/25 * * * *", Some(10 * 60)),
            ("0,1 0 9 * * *", Some(1)),
            ("0,59 0,23 1,31 * *", Some(60)),
            ("0,5 9 29 2 *", Some(5 * 60)),
            ("every 15m", None),
            ("*/15 * * * *", None),
            ("in 1s", None),
        ] {
            let schedule = Schedule::parse(text, Zone::UTC, now).unwrap();
            assert_eq!(
                gap_under(Duration::from_mins(15), &schedule, now),
                seconds.map(Duration::from_secs),
                "{text}"
            );
        }
    }
}
