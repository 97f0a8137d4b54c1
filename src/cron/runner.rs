//! Waiting for scheduled jobs to fall due, and running their scripts and gates. An agent job is a turn in the inbox.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::JobManager;
use super::due::{self, ScriptRun};
use super::outcome::{self, RunOutcome};
use crate::config::Settings;
use crate::domain::{Person, Time};
use crate::store::{Db, Run, RunState, Store, Wake};
use crate::workspace::{Script, process};

/// Timers stand still while a laptop sleeps and ignore a clock that is set, so the wall clock is read this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(20);
const AFTER_AN_ERROR: Duration = Duration::from_secs(5);
const SCRIPT_TIMEOUT: Duration = Duration::from_mins(10);
const LARGEST_OUTPUT: usize = 64 << 10;

#[derive(Clone)]
pub struct Scheduler {
    pub store: Store,
    pub settings: Settings,
    /// Cancelled when the process is about to kill its commands and exit.
    pub closing: CancellationToken,
}

impl Scheduler {
    /// Runs until it is dropped, which kills the scripts that are under way.
    pub async fn serve(self) {
        let (up_since, mut scripts) = (Time::now(), JoinSet::new());
        let (mut wakes, mut settings) = (self.store.wakes(), self.settings.subscribe());
        loop {
            let pause = self.step(up_since, &mut scripts).await.unwrap_or_else(|error| {
                tracing::error!("cannot run the scheduled jobs: {error:#}");
                AFTER_AN_ERROR
            });
            tokio::select! {
                () = wakes.wait_for(&Wake::Jobs) => {}
                _ = settings.changed() => {}
                () = tokio::time::sleep(pause) => {}
                Some(_) = scripts.join_next() => {}
            }
        }
    }

    /// Does what is due, and says how long to wait before looking again.
    async fn step(&self, up_since: Time, scripts: &mut JoinSet<()>) -> Result<Duration> {
        let (config, store) = (self.settings.current(), &self.store);
        let next = store.read(|db| due::next_step_at(db, &config))?;
        let wait = next.map_or(LONGEST_SLEEP, Time::remaining);
        if !wait.is_zero() {
            return Ok(wait.min(LONGEST_SLEEP));
        }
        // A script that outlived its Baton process must not overlap the job's next run.
        process::clean_up(store).await?;
        // The settings are read under the write lock, or a webhook that is newer than them would be deleted.
        let settings = self.settings.clone();
        let advance = move |db: &Db| due::advance(db, &settings.current(), up_since);
        for script in self.store.write(advance).await? {
            scripts.spawn(self.clone().run_script(script, std::future::pending()));
        }
        Ok(Duration::ZERO)
    }

    /// Runs one of the owner's jobs in this process, outside its schedule, unless `stop` comes first.
    pub async fn run_now(&self, name: String, stop: impl Future<Output = ()>) -> Result<Run> {
        process::clean_up(&self.store).await?;
        let config = self.settings.current();
        let begin = move |db: &Db| {
            due::abandon_dead_runs(db, &config)?;
            let run = JobManager::open(db, &config, &Person::owner(), None)?.request_run(&name)?;
            ensure!(run.state == RunState::Waiting, "That job is running already.");
            Ok((due::start(db, &config, &run)?, db.job(&run.job)?.and_then(|job| job.timeout), run.id))
        };
        let (script, timeout, run) = self.store.write(begin).await?;
        tokio::pin!(stop);
        if let Some(script) = script {
            self.clone().run_script(script, &mut stop).await;
        }
        if let Some(Run { session: Some(_), timer, .. }) = self.store.read(|db| db.job_run(run))? {
            let time_left = timeout.unwrap_or(Duration::MAX).saturating_sub(timer.elapsed());
            self.await_agent(run, time_left, stop).await?;
        }
        self.store.read(|db| db.job_run(run))?.context("The job was removed meanwhile.")
    }

    async fn await_agent(&self, run: i64, timeout: Duration, stop: impl Future<Output = ()>) -> Result<()> {
        let ended = || self.until(move |db| Ok(db.job_run(run)?.is_none_or(|run| !run.state.is_open())));
        let interrupted = tokio::select! {
            () = ended() => return Ok(()),
            () = tokio::time::sleep(timeout) => false,
            () = stop => true,
        };
        let config = self.settings.current();
        let end = move |db: &Db| {
            db.job_run(run)?.map_or(Ok(()), |run| due::stop(db, &run))?;
            // Whoever stopped it needs no alert.
            if interrupted { outcome::finish(db, &config, run, RunOutcome::Interrupted) } else { Ok(()) }
        };
        self.store.write(end).await?;
        ended().await;
        Ok(())
    }

    async fn until(&self, holds: impl Fn(&Db) -> Result<bool>) {
        let mut wakes = self.store.wakes();
        while !self.store.read(&holds).unwrap_or(false) {
            wakes.wait_for(&Wake::Jobs).await;
        }
    }

    async fn run_script(self, script: ScriptRun, stop: impl Future<Output = ()>) {
        let outcome = tokio::select! {
            biased;
            // Closing kills the script, which is no failure of the job. The next gateway records it.
            () = self.closing.cancelled() => return,
            () = stop => RunOutcome::Interrupted,
            () = self.until(|db| Ok(db.job(&script.job.id)?.is_none())) => RunOutcome::Interrupted,
            outcome = self.execute(&script) => outcome,
        };
        tracing::info!(
            run = script.run,
            failed = !matches!(outcome, RunOutcome::Said(_)),
            "script job ended"
        );
        let config = self.settings.current();
        if let Err(error) = self
            .store
            .write_retrying(move |db| due::after_script(db, &config, &script, outcome.clone()))
            .await
        {
            tracing::error!("cannot record a job's result: {error:#}");
        }
    }

    async fn execute(&self, ScriptRun { job, script, delivery, .. }: &ScriptRun) -> RunOutcome {
        let config = self.settings.current();
        let cwd = job.cwd.as_ref().map_or_else(|| config.workspace(), |folder| folder.path.clone());
        let timeout = job.timeout.unwrap_or(SCRIPT_TIMEOUT);
        let event = delivery.as_ref().map(|delivery| ("BATON_EVENT", &*delivery.event));
        let script = Script {
            text: script,
            folder: &cwd,
            is_from_model: job.is_from_model,
            input: delivery.as_ref().map(|delivery| &*delivery.payload),
            variables: event.as_slice(),
        };
        match script.run(&config, &self.store, timeout, LARGEST_OUTPUT).await {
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
}
