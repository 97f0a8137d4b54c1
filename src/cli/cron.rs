//! `baton cron`: scheduled jobs, as the owner.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{ArgGroup, Args, Subcommand};
use tokio::signal::unix::{SignalKind, signal};

use super::core::{Core, current_folder};
use super::{say, show, tell};
use crate::config::Paths;
use crate::cron::{Draft, Edit, JobManager};
use crate::domain::Person;
use crate::store::{self, Db, RunState};

#[derive(Subcommand)]
pub enum Action {
    /// Add a job, and print its next runs
    Add(Box<NewJob>),
    /// Change what is given of a job, and keep its history
    Edit(Box<Changes>),
    /// Show a job with its whole prompt or script
    Show { name: String },
    /// List everyone's jobs; someone else's is named PERSON/NAME
    List,
    /// Run a job now, in this terminal, and print its result
    Run { name: String },
    /// Keep a job from running until it is resumed
    Pause { name: String },
    /// Let a paused job run again
    Resume { name: String },
    /// Delete a job and its history, ending a run that is under way
    Remove { name: String },
    /// Show the latest runs of one job, or of all your own
    History { name: Option<String> },
}

#[derive(Args)]
#[command(group(ArgGroup::new("action").required(true)))]
pub struct NewJob {
    name: String,
    /// Such as "every 30m", "weekdays at 18:30", "in 20m", "2030-01-31 09:00" or "0 9 * * MON"
    #[arg(long)]
    schedule: String,
    /// What to ask the model, in a fresh session
    #[arg(long, group = "action", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// A shell command to run in this folder with no model; its standard output is delivered
    #[arg(long, group = "action", value_name = "COMMAND")]
    script: Option<String>,
    /// A shell command to run first; the model is asked only if it prints, and gets what it printed
    #[arg(long, conflicts_with = "script", value_name = "COMMAND")]
    gate: Option<String>,
    /// A platform such as slack, a chat such as telegram:-100123, or none [default: your direct chat]
    #[arg(long, value_name = "WHERE")]
    deliver: Option<String>,
    /// Such as Europe/Berlin [default: yours; see /timezone]
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// How late a missed run may still start [default: 1h]
    #[arg(long, value_name = "LENGTH")]
    grace: Option<String>,
    /// How long a run may take [default for a script or a gate: 10m]
    #[arg(long, value_name = "LENGTH")]
    timeout: Option<String>,
}

impl NewJob {
    fn draft(self) -> Result<Draft> {
        let NewJob { name, schedule, prompt, script, gate, deliver, timezone, grace, timeout } = self;
        let length = |text: Option<String>| text.as_deref().map(Draft::duration).transpose();
        Ok(Draft {
            name,
            schedule,
            prompt,
            script,
            gate,
            deliver,
            timezone,
            grace: length(grace)?,
            timeout: length(timeout)?,
            is_from_model: false,
        })
    }
}

#[derive(Args)]
pub struct Changes {
    name: String,
    /// Such as "weekdays at 18:30"; words such as "tomorrow" count from now
    #[arg(long)]
    schedule: Option<String>,
    /// What to ask the model, in place of the old prompt or script
    #[arg(long, allow_hyphen_values = true)]
    prompt: Option<String>,
    /// A shell command to run, in place of the old prompt or script
    #[arg(long, conflicts_with = "prompt", value_name = "COMMAND")]
    script: Option<String>,
    /// A shell command to run before the prompt, or none
    #[arg(long, value_name = "COMMAND")]
    gate: Option<String>,
    /// A platform such as slack, a chat such as telegram:-100123, or none
    #[arg(long, value_name = "WHERE")]
    deliver: Option<String>,
    /// Such as Europe/Berlin; the job keeps its times of day
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// How late a missed run may still start, or none for the default
    #[arg(long, value_name = "LENGTH")]
    grace: Option<String>,
    /// How long a run may take, or none for the default
    #[arg(long, value_name = "LENGTH")]
    timeout: Option<String>,
    /// A new name for the job
    #[arg(long, value_name = "NAME")]
    rename: Option<String>,
}

impl Changes {
    fn apply(self, manager: &JobManager) -> Result<String> {
        let Changes { name, schedule, prompt, script, gate, deliver, timezone, grace, timeout, rename } =
            self;
        let edit = Edit {
            rename,
            schedule,
            prompt,
            script,
            gate,
            deliver,
            timezone,
            grace,
            timeout,
            is_from_model: false,
        };
        manager.edit(&name, &edit)
    }
}

pub async fn run(paths: &Paths, action: Option<Action>) -> Result<ExitCode> {
    let core = Core::for_terminal(paths)?;
    let outcome = match action.unwrap_or(Action::List) {
        Action::Add(job) => {
            manage(&core, |manager| manager.add(job.draft()?, Some(current_folder()?.into()))).await
        }
        Action::Edit(changes) => manage(&core, |manager| changes.apply(&manager)).await,
        Action::Show { name } => manage(&core, move |manager| manager.show(&name)).await,
        Action::List => manage(&core, |manager| manager.list()).await,
        Action::Run { name } => run_here(&core, name).await,
        Action::Pause { name } => manage(&core, move |manager| manager.pause(&name)).await,
        Action::Resume { name } => manage(&core, move |manager| manager.resume(&name)).await,
        Action::Remove { name } => manage(&core, move |manager| manager.remove(&name)).await,
        Action::History { name } => manage(&core, move |manager| manager.history(name.as_deref())).await,
    };
    core.close().await;
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn manage(core: &Core, act: impl FnOnce(JobManager) -> Result<String> + Send + 'static) -> Result<()> {
    let config = core.settings.current();
    let act = move |db: &Db| act(JobManager::open(db, &config, &Person::owner(), None)?);
    core.store.write(act).await.map(|answer| show(&answer))
}

async fn run_here(core: &Core, name: String) -> Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stop = async {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    let run = core.scheduler().run_now(name, stop).await?;
    match run.state {
        RunState::Done if run.session.is_some() => show(&run.detail),
        RunState::Done => say(run.detail.trim_end_matches('\n')),
        RunState::Silent => tell("The job had nothing to say."),
        RunState::Failed => bail!("The job failed: {}", run.detail.trim_end()),
        _ => bail!("{}", run.detail),
    }
    if !store::gateway_is_running(&core.settings.current().paths)
        && !core.store.read(Db::chats_owed)?.is_empty()
    {
        tell("No gateway is running, so messages to chats wait for one. Start it with `baton gateway`.");
    }
    Ok(())
}
