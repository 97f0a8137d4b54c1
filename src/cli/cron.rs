//! `baton cron`: scheduled jobs, as the owner.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{ArgGroup, Args, Subcommand};
use tokio::signal::unix::{SignalKind, signal};

use super::core::{Core, current_folder};
use super::{say, show, tell};
use crate::config::Paths;
use crate::cron::{JobFields, JobManager};
use crate::domain::Person;
use crate::store::{self, Db, RunState};

const EDIT_HELP: &str = "A prompt replaces a script, and the reverse. `none` removes a gate, and puts --grace or \
    --timeout back to its default.\nWords such as \"tomorrow\" count from now. In a new zone, the job keeps its times of day.";

#[derive(Subcommand)]
pub enum Action {
    /// Add a job, and print its next runs
    #[command(
        group(ArgGroup::new("action").args(["prompt", "script"]).required(true)),
        mut_arg("schedule", |flag| flag.required(true)),
        mut_arg("gate", |flag| flag.conflicts_with("script"))
    )]
    Add {
        name: String,
        #[command(flatten)]
        flags: Box<Flags>,
    },
    /// Change what is given of a job, and keep its history
    #[command(after_help = EDIT_HELP)]
    Edit {
        name: String,
        #[command(flatten)]
        flags: Box<Flags>,
        /// A new name for the job
        #[arg(long, value_name = "NAME")]
        rename: Option<String>,
    },
    /// Show a job with its whole prompt or script
    Show { name: String },
    /// List everyone's jobs (the default); someone else's is named PERSON/NAME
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
pub struct Flags {
    /// Such as "every 30m", "weekdays at 18:30", "in 20m", "2030-01-31 09:00" or "0 9 * * MON"
    #[arg(long)]
    schedule: Option<String>,
    /// What to ask the model, in a fresh session
    #[arg(long, allow_hyphen_values = true)]
    prompt: Option<String>,
    /// A shell command to run with no model, in the folder where the job is added; its standard output is delivered
    #[arg(long, conflicts_with = "prompt", value_name = "COMMAND")]
    script: Option<String>,
    /// A shell command to run first; the model is asked only if it prints, and gets what it printed
    #[arg(long, value_name = "COMMAND")]
    gate: Option<String>,
    /// A platform such as slack, a chat such as telegram:-100123, or none; a new job goes to your direct chat
    #[arg(long, value_name = "WHERE")]
    deliver: Option<String>,
    /// Such as Europe/Berlin; a new job gets yours, which /timezone shows
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// How late a missed run may still start; by default 1h
    #[arg(long, value_name = "LENGTH")]
    grace: Option<String>,
    /// How long a run may take; by default 10m for a script or a gate
    #[arg(long, value_name = "LENGTH")]
    timeout: Option<String>,
}

impl Flags {
    fn with_name(self, name: Option<String>) -> JobFields {
        let Flags { schedule, prompt, script, gate, deliver, timezone, grace, timeout } = self;
        JobFields {
            name,
            schedule,
            prompt,
            script,
            gate,
            deliver,
            timezone,
            grace,
            timeout,
            is_from_model: false,
        }
    }
}

pub async fn run(paths: &Paths, action: Option<Action>) -> Result<ExitCode> {
    let core = Core::for_terminal(paths)?;
    let outcome = match action.unwrap_or(Action::List) {
        Action::Add { name, flags } => {
            let fields = flags.with_name(Some(name));
            manage(&core, |manager| manager.add(fields.into_spec()?, Some(current_folder()?.into()))).await
        }
        Action::Edit { name, flags, rename } => {
            manage(&core, move |manager| manager.edit(&name, &flags.with_name(rename))).await
        }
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
