//! Waiting for scheduled jobs to fall due, and running their scripts. An agent job is a turn in the inbox.

use std::time::Duration;

use anyhow::Result;
use tokio::task::JoinSet;

use super::App;
use crate::cron::{self, JobManager, RunOutcome, ScriptRun};
use crate::domain::{Person, Time};
use crate::store::{Db, Run, RunState};
use crate::workspace::process;

/// Timers stand still while a laptop sleeps and ignore a clock that is set, so the wall clock is read this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(20);
const AFTER_AN_ERROR: Duration = Duration::from_secs(5);
const SCRIPT_TIMEOUT: Duration = Duration::from_mins(10);
const LARGEST_OUTPUT: usize = 64 << 10;

/// Runs until it is dropped, which kills the scripts that are under way.
pub async fn serve(app: App) {
    let (up_since, mut scripts) = (Time::now(), JoinSet::new());
    loop {
        let pause = step(&app, up_since, &mut scripts).await.unwrap_or_else(|error| {
            tracing::error!("cannot run the scheduled jobs: {error:#}");
            AFTER_AN_ERROR
        });
        tokio::select! {
            () = app.jobs_changed.notified() => {}
            () = tokio::time::sleep(pause) => {}
            Some(_) = scripts.join_next() => {}
        }
    }
}

/// Does what is due, and says how long to wait before looking again.
async fn step(app: &App, up_since: Time, scripts: &mut JoinSet<()>) -> Result<Duration> {
    let (config, store) = (app.config(), app.store.clone());
    let next = store.read(|db| cron::next_step_at(db, &config, &|runner| store.is_alive(runner)))?;
    let wait = next.map_or(LONGEST_SLEEP, Time::remaining);
    if !wait.is_zero() {
        return Ok(wait.min(LONGEST_SLEEP));
    }
    // A script that outlived its Baton process must not overlap the job's next run.
    process::clean_up(&store).await?;
    let advance = move |db: &Db| cron::advance(db, &config, up_since, &|runner| store.is_alive(runner));
    for script in app.store.write(advance).await? {
        scripts.spawn(see_through(app.clone(), script, std::future::pending()));
    }
    Ok(Duration::ZERO)
}

/// Runs one of the owner's jobs in this process, outside its schedule, unless `stop` comes first.
pub async fn run_now(app: &App, name: String, stop: impl Future<Output = ()>) -> Result<Run> {
    process::clean_up(&app.store).await?;
    let (config, store) = (app.config(), app.store.clone());
    let begin = move |db: &Db| {
        cron::abandon_dead_runs(db, &config, &|runner| store.is_alive(runner))?;
        let run = JobManager::open(db, &config, &Person::owner(), None)?.request_run(&name)?;
        anyhow::ensure!(run.state == RunState::Waiting, "That job is running already.");
        Ok((cron::start(db, &config, &run)?, db.job(&run.job)?.and_then(|job| job.timeout), run.id))
    };
    let (script, timeout, run) = app.store.write(begin).await?;
    match script {
        Some(script) => see_through(app.clone(), script, stop).await,
        None => await_agent(app, run, timeout.unwrap_or(Duration::MAX), stop).await?,
    }
    app.store.read(|db| db.job_run(run))?.ok_or_else(|| anyhow::anyhow!("The job was removed meanwhile."))
}

async fn await_agent(app: &App, run: i64, timeout: Duration, stop: impl Future<Output = ()>) -> Result<()> {
    let ended = || until(app, move |db| Ok(db.job_run(run)?.is_none_or(|run| !run.state.is_open())));
    let interrupted = tokio::select! {
        () = ended() => return Ok(()),
        () = tokio::time::sleep(timeout) => false,
        () = stop => true,
    };
    let config = app.config();
    let end = move |db: &Db| {
        db.job_run(run)?.map_or(Ok(()), |run| cron::stop(db, &run))?;
        // Whoever stopped it needs no alert.
        if interrupted { cron::finish(db, &config, run, RunOutcome::Interrupted) } else { Ok(()) }
    };
    app.store.write(end).await?;
    ended().await;
    Ok(())
}

async fn until(app: &App, holds: impl Fn(&Db) -> Result<bool>) {
    let mut changes = app.changes.subscribe();
    while !app.store.read(&holds).unwrap_or(false) && changes.changed().await.is_ok() {}
}

async fn see_through(app: App, script: ScriptRun, stop: impl Future<Output = ()>) {
    let outcome = tokio::select! {
        biased;
        // Closing kills the script, which is no failure of the job. The next gateway records it.
        () = app.closing.cancelled() => return,
        () = stop => RunOutcome::Interrupted,
        () = until(&app, |db| Ok(db.job(&script.job.id)?.is_none())) => RunOutcome::Interrupted,
        outcome = execute(&app, &script) => outcome,
    };
    tracing::info!(run = script.run, failed = !matches!(outcome, RunOutcome::Said(_)), "script job ended");
    let config = app.config();
    if let Err(error) =
        app.store.write_retrying(move |db| cron::finish(db, &config, script.run, outcome.clone())).await
    {
        tracing::error!("cannot record a job's result: {error:#}");
    }
}

async fn execute(app: &App, ScriptRun { job, script, .. }: &ScriptRun) -> RunOutcome {
    let config = app.config();
    let cwd = job.cwd.clone().unwrap_or_else(|| config.workspace());
    let timeout = job.timeout.unwrap_or(SCRIPT_TIMEOUT);
    match process::run_script(&config, &app.store, script, &cwd, timeout, LARGEST_OUTPUT).await {
        Ok(ran) if ran.status.succeeded() => RunOutcome::Said(ran.stdout),
        Ok(ran) => RunOutcome::Failed {
            why: ran.status.to_string(),
            output: if ran.stderr.trim().is_empty() { ran.stdout } else { ran.stderr },
        },
        Err(error) => {
            RunOutcome::Failed { why: "it could not be started".into(), output: format!("{error:#}") }
        }
    }
}
