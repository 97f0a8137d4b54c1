//! What falls due, and claiming it. An occurrence is claimed in the transaction that moves its
//! job's clock past it, so no crash can make it run twice.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;

use super::outcome::{self, RunOutcome, SILENT};
use super::schedule::Schedule;
use super::{declared, destination, gate, guests, webhook};
use crate::config::Config;
use crate::domain::{Request, Source, Time, Work, Zone};
use crate::store::{Action, Db, Job, Run, RunState, Session, StopKind, WebhookDelivery};
use crate::words;

const DEFAULT_GRACE: Duration = Duration::from_hours(1);
/// A run this close to its time is on time, whatever its job's grace.
pub const PUNCTUAL: Duration = Duration::from_secs(10);
/// A clock that goes back by more was wrong before, and jobs follow it instead of waiting.
pub const CORRECTION: Duration = Duration::from_hours(3);
/// How long a one-time job stays listed after its run.
const KEEP_FINISHED: Duration = Duration::from_hours(7 * 24);

/// A claimed run whose script or gate the caller must now run, and then pass to [`after_script`].
pub struct ScriptRun {
    pub run: i64,
    pub job: Job,
    pub script: String,
    /// For a webhook's gate.
    pub delivery: Option<WebhookDelivery>,
}

#[derive(Debug, PartialEq)]
enum Step {
    /// The occurrences from `first` to `last` have come.
    Claim {
        first: Time,
        last: Time,
    },
    Rewind,
    Forget,
}

/// When a job next runs, which is in the past if it is overdue.
pub fn next_run(job: &Job, schedule: &Schedule, clock: Option<Time>) -> Option<Time> {
    let start = if schedule.once().is_some() { Time(0) } else { job.created_at };
    schedule.next_after(clock.unwrap_or(start))
}

fn next_step(
    job: &Job,
    schedule: &Schedule,
    not_before: Time,
    clock: Option<Time>,
    now: Time,
) -> Option<(Time, Step)> {
    if schedule.once().is_none() && clock.is_some_and(|clock| clock > now + CORRECTION) {
        return Some((now, Step::Rewind));
    }
    match next_run(job, schedule, clock) {
        Some(_) if job.paused => None,
        Some(first) => {
            Some((first.max(not_before), Step::Claim { first, last: schedule.latest(first, now) }))
        }
        None => clock.filter(|_| job.declared.is_none()).map(|clock| (clock + KEEP_FINISHED, Step::Forget)),
    }
}

/// What an open run needs from the scheduler.
enum Need {
    Start,
    Abandon,
    Stop,
}

/// The oldest open run of each job. Only a webhook has more, which wait their turn.
fn front_runs(db: &Db) -> Result<Vec<Run>> {
    let mut jobs = HashSet::new();
    Ok(db.open_runs()?.into_iter().filter(|run| jobs.insert(run.job.clone())).collect())
}

fn next_need(db: &Db, run: &Run) -> Result<Option<(Time, Need)>> {
    let at_once = |need| Some((run.started_at.min(Time::now()), need));
    let Some(session) = &run.session else {
        return Ok(match run.state {
            RunState::Waiting if db.job(&run.job)?.is_some_and(|job| job.is_webhook && job.paused) => None,
            RunState::Waiting => at_once(Need::Start),
            _ => at_once(Need::Abandon).filter(|_| !db.is_alive(run.runner)),
        });
    };
    // After a crash an agent's turn is still in the inbox, and goes on like any other.
    let Some(turn) = db.front(session)? else { return Ok(at_once(Need::Abandon)) };
    let timeout = db.job(&run.job)?.and_then(|job| job.timeout).filter(|_| !turn.is_stopped());
    Ok(timeout.map(|timeout| ((run.timer + timeout).on_wall_clock(), Need::Stop)))
}

/// When [`advance`] next has something to do. It only reads.
pub fn next_step_at(db: &Db, config: &Config) -> Result<Option<Time>> {
    let (now, jobs) = (Time::now(), db.jobs()?);
    if declared::changes(db, &jobs, config, now)? != Default::default() {
        return Ok(Some(now));
    }
    let mut times = Vec::new();
    for job in &jobs {
        let Ok(schedule) = Schedule::of(job) else { continue };
        let not_before = guests::not_before(db, config, &job.person)?;
        times.extend(next_step(job, &schedule, not_before, db.job_clock(&job.id)?, now).map(|(at, _)| at));
    }
    for run in front_runs(db)? {
        times.extend(next_need(db, &run)?.map(|(at, _)| at));
    }
    Ok(times.into_iter().min())
}

/// Does all that is due. What fell due before `up_since` is late.
pub fn advance(db: &Db, config: &Config, up_since: Time) -> Result<Vec<ScriptRun>> {
    declared::mirror_declared(db, config)?;
    // First, so that a run that a crash cut short is not in the way of the next.
    let mut scripts = tend_runs(db, config)?;
    let now = Time::now();
    for (job, schedule, clock) in longest_due_first(db)? {
        let not_before = guests::not_before(db, config, &job.person)?;
        match next_step(&job, &schedule, not_before, clock, now).filter(|(at, _)| *at <= now) {
            Some((ready, Step::Claim { first, last })) => {
                let why_missed = match not_before > first {
                    true => guests::rule(config).replace('`', ""),
                    false => "Missed while the gateway was not running.".into(),
                };
                if claim(db, &job, &schedule, (first, last), &why_missed, up_since, now)? {
                    guests::count_run(db, config, &job.person, ready)?;
                }
            }
            Some((_, Step::Rewind)) => db.set_job_clock(&job.id, now)?,
            Some((_, Step::Forget)) => db.delete_job(&job.id)?,
            None => {}
        }
    }
    scripts.extend(tend_runs(db, config)?);
    Ok(scripts)
}

/// Each job with its schedule and its clock. In this order, none of a guest's jobs waits for ever.
fn longest_due_first(db: &Db) -> Result<Vec<(Job, Schedule, Option<Time>)>> {
    let mut jobs = Vec::new();
    for job in db.jobs()? {
        let Ok(schedule) = Schedule::of(&job) else { continue };
        let clock = db.job_clock(&job.id)?;
        jobs.push((job, schedule, clock));
    }
    jobs.sort_by_cached_key(|(job, schedule, clock)| next_run(job, schedule, *clock));
    Ok(jobs)
}

fn tend_runs(db: &Db, config: &Config) -> Result<Vec<ScriptRun>> {
    let mut scripts = Vec::new();
    for run in front_runs(db)? {
        match next_need(db, &run)?.filter(|(at, _)| *at <= Time::now()) {
            Some((_, Need::Start)) => scripts.extend(start(db, config, &run)?),
            Some((_, Need::Abandon)) => abandon(db, config, &run)?,
            Some((_, Need::Stop)) => stop(db, &run)?,
            None => {}
        }
    }
    Ok(scripts)
}

/// Records the runs that a crash cut short, for a process that does not [`advance`].
pub fn abandon_dead_runs(db: &Db, config: &Config) -> Result<()> {
    for run in db.open_runs()? {
        if let Some((_, Need::Abandon)) = next_need(db, &run)? {
            abandon(db, config, &run)?;
        }
    }
    Ok(())
}

fn abandon(db: &Db, config: &Config, run: &Run) -> Result<()> {
    if run.session.is_none() && db.restart_webhook_delivery(run.id, webhook::MAX_GATE_RESTARTS)? {
        return Ok(());
    }
    outcome::finish(db, config, run.id, RunOutcome::Interrupted)
}

/// Stops an agent's run, if it has not ended.
pub fn stop(db: &Db, run: &Run) -> Result<()> {
    let Some(session) = run.session.as_ref().filter(|_| run.state.is_open()) else { return Ok(()) };
    db.queue(session)?.iter().try_for_each(|turn| db.stop(turn, StopKind::Stop))
}

/// Says whether a run came of it.
fn claim(
    db: &Db,
    job: &Job,
    schedule: &Schedule,
    (first, last): (Time, Time),
    why_missed: &str,
    up_since: Time,
    now: Time,
) -> Result<bool> {
    const MAX_COUNTED: usize = 9999;
    db.set_job_clock(&job.id, now)?;
    let grace = job.grace.unwrap_or(DEFAULT_GRACE);
    let missed = schedule.after(first).take_while(|time| *time <= last).take(MAX_COUNTED).count() as u32;
    if schedule.once().is_none() && now.since(last) > grace.max(PUNCTUAL) {
        let why = format!("Missed by more than its grace period of {}.", words::span(grace));
        return db.skip_run(&job.id, first, missed + 1, &why).map(|()| false);
    }
    if missed > 0 {
        db.skip_run(&job.id, first, missed, why_missed)?;
    }
    if db.open_runs()?.iter().any(|run| run.job == job.id) {
        return db.skip_run(&job.id, last, 1, "The previous run had not ended.").map(|()| false);
    }
    db.add_run(&job.id, Some(last), last < up_since || now.since(last) > PUNCTUAL).map(|run| run.is_some())
}

/// Starts a waiting run: an agent's in a fresh session, a script or a gate by handing it to the caller.
pub fn start(db: &Db, config: &Config, run: &Run) -> Result<Option<ScriptRun>> {
    let Some(job) = db.job(&run.job)? else { return db.end_run(run, RunState::Skipped, "").map(|()| None) };
    if !destination::has_access(db, config, &job)? {
        return db.end_run(run, RunState::Skipped, "Its creator no longer has access.").map(|()| None);
    }
    let delivery = db.webhook_delivery(run.id)?;
    if job.is_webhook && delivery.is_none() {
        let why = "It was waiting when a snapshot was taken, and may have run since.";
        return db.end_run(run, RunState::Skipped, why).map(|()| None);
    }
    db.start_run(run.id)?;
    if let Some(script) = job.script() {
        return Ok(Some(ScriptRun { run: run.id, script: script.to_owned(), job, delivery }));
    }
    if let Action::Prompt(prompt) = &job.action {
        start_agent(db, config, run.id, &job, brief(db, config, &job, prompt, delivery.as_ref(), None)?)?;
    }
    Ok(None)
}

/// Ends the run, unless the script was a gate that printed: then the model takes over.
pub fn after_script(db: &Db, config: &Config, ran: &ScriptRun, outcome: RunOutcome) -> Result<()> {
    let ScriptRun { run, job, delivery, .. } = ran;
    let outcome = match (&job.action, outcome) {
        (Action::Prompt(prompt), RunOutcome::Said(printed)) if !printed.trim().is_empty() => {
            if db.job(&job.id)?.is_some() && db.job_run(*run)?.is_some_and(|run| run.state.is_open()) {
                let brief = brief(db, config, job, prompt, delivery.as_ref(), Some(&printed))?;
                return start_agent(db, config, *run, job, brief);
            }
            RunOutcome::Interrupted
        }
        (Action::Prompt(_), RunOutcome::Failed { why, output }) => {
            RunOutcome::Failed { why: format!("its gate failed ({why})"), output }
        }
        (_, outcome) => outcome,
    };
    outcome::finish(db, config, *run, outcome)
}

fn start_agent(db: &Db, config: &Config, run: i64, job: &Job, brief: String) -> Result<()> {
    let private = destination::resolve(config, job).is_none_or(|chat| chat.direct);
    let source = Source::Job { run, private, webhook: job.is_webhook.then(|| job.name.clone()) };
    let session = Session {
        listed: false,
        title: Some(job.name.clone()),
        cwd: job.cwd.clone(),
        ..Session::new(job.person.clone(), source.label())
    };
    db.create_session(&session)?;
    db.set_run_session(run, &session.id)?;
    let work = Work::text(brief);
    db.enqueue(&session.id, &Request { person: job.person.clone(), source, work }).map(drop)
}

/// Without its origin, a reminder would read as a request to set one. `printed` is the gate's output.
fn brief(
    db: &Db,
    config: &Config,
    job: &Job,
    prompt: &str,
    delivery: Option<&WebhookDelivery>,
    printed: Option<&str>,
) -> Result<String> {
    if let Some(delivery) = delivery {
        return Ok(webhook::brief(job, prompt, delivery, printed, db.zone_of(config, &job.person)?));
    }
    let prompt = printed.map_or(prompt.into(), |printed| gate::prompt_with(prompt, printed));
    let now = Zone::named(&job.zone)?.show(Time::now(), false);
    Ok(format!(
        "[The scheduled job \"{}\" is due. It is {now}, {}. Do what it says now; if it is a reminder, write the \
         reminder itself. Your reply is sent to the user, who cannot answer questions. If there is nothing worth \
         sending, reply with {SILENT} alone.]\n\n{prompt}",
        job.name, job.zone
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cron::JobSpec;
    use crate::domain::Person;

    fn hours(hours: u64) -> Time {
        Time(1_800_000_000_000) + Duration::from_hours(hours)
    }

    fn step(schedule: &str, clock: Option<Time>, now: Time) -> Option<(Time, Step)> {
        let spec = JobSpec {
            name: "a".into(),
            schedule: schedule.into(),
            prompt: Some("b".into()),
            ..JobSpec::default()
        };
        let job = spec.into_job(&Person::owner(), Zone::UTC, hours(0)).unwrap();
        next_step(&job, &Schedule::of(&job).unwrap(), Time(0), clock, now)
    }

    #[test]
    fn after_a_long_sleep_all_that_was_missed_is_one_claim() {
        let claim = Step::Claim { first: hours(4), last: hours(9000) };
        assert_eq!(step("every 2h", Some(hours(2)), hours(9001)), Some((hours(4), claim)));
    }

    #[test]
    fn a_clock_set_back_repeats_nothing_unless_it_was_far_off() {
        assert_eq!(step("every 1h", Some(hours(10)), hours(8)).unwrap().0, hours(11));
        assert_eq!(step("every 1h", Some(hours(9000)), hours(8)), Some((hours(8), Step::Rewind)));
        assert_eq!(step("in 10h", Some(hours(9000)), hours(8)).unwrap().1, Step::Forget);
    }
}
