//! The model's way to set reminders and scheduled jobs.

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Draft, JobManager, zone};
use crate::config::Approval;
use crate::domain::{Source, random_hex};
use crate::store::Db;
use crate::tools::{Effect, Output, Role, Scope, Tool, given};
use crate::words;
use crate::workspace::Permission;

pub struct ScheduleTool;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    #[serde(default)]
    action: Verb,
    name: Option<String>,
    /// in 20m, at 6pm, tomorrow 9:00, 2030-01-31 09:00, every 2h, weekdays at 18:30, or cron
    schedule: Option<String>,
    prompt: Option<String>,
    /// Shell command in place of prompt; its output is sent
    script: Option<String>,
    /// Shell command run before prompt; no output skips the run
    gate: Option<String>,
    /// IANA; only if the user named one
    timezone: Option<String>,
    /// A platform's name; default this chat
    deliver: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Verb {
    #[default]
    Add,
    List,
    Pause,
    Resume,
    Remove,
    History,
}

#[async_trait]
impl Tool for ScheduleTool {
    type Args = Args;

    fn name(&self) -> &str {
        "schedule"
    }

    fn description(&self) -> &str {
        "Set reminders and recurring jobs, or manage them. When due, `prompt` runs in a fresh session that \
         knows nothing of this one, and its reply is sent to the user. Tell the user the run times."
    }

    fn effect(&self) -> Effect {
        Effect::Changes
    }

    /// A reminder that asks for a reminder must not breed.
    fn offered(&self, scope: &Scope) -> bool {
        scope.role == Role::Worker && !matches!(scope.source, Source::Job { .. })
    }

    fn summary(&self, args: &Args) -> String {
        given([Some(&format!("{:?}", args.action).to_lowercase()), args.name.as_deref()])
    }

    async fn run(&self, scope: &Scope, args: Args) -> Result<Output> {
        refuse_unused(&args)?;
        if args.action == Verb::Add && (args.script.is_some() || args.gate.is_some()) {
            approve_script(scope, &args).await?;
        }
        let writer = scope.clone();
        scope.store.write(move |db| act(db, &writer, args)).await.map(Output::text)
    }
}

/// A job cannot be changed by naming it with new values, and the model must not believe that it was.
fn refuse_unused(args: &Args) -> Result<()> {
    let Args { action, name, schedule, prompt, script, gate, timezone, deliver } = args;
    let is_given = |value: &Option<String>| value.as_ref().is_some_and(|text| !text.trim().is_empty());
    let of_add = [
        ("schedule", schedule),
        ("prompt", prompt),
        ("script", script),
        ("gate", gate),
        ("timezone", timezone),
        ("deliver", deliver),
    ];
    match (action, of_add.iter().find(|(_, value)| is_given(value))) {
        (Verb::Add, _) => Ok(()),
        (_, Some((unused, _))) => bail!(
            "Bad arguments: `{unused}` goes with the action `add`, so nothing was done. \
             To change a job, remove it and add it again."
        ),
        (Verb::List, None) if is_given(name) => {
            bail!("Bad arguments: `list` takes no `name`. It shows every job.")
        }
        _ => Ok(()),
    }
}

fn act(db: &Db, scope: &Scope, args: Args) -> Result<String> {
    let manager = JobManager::open(db, &scope.config, &scope.person, Some(&scope.source))?
        .overheard(!scope.private)
        .own_jobs_only();
    let name = args.name.as_deref().filter(|name| !name.is_empty());
    let named = || name.context("Give the job's `name`");
    match args.action {
        Verb::Add => manager.add(draft(&args)?, Some(scope.workspace.folder().to_owned())),
        Verb::List => manager.list(),
        Verb::History => manager.history(name),
        Verb::Pause => manager.pause(named()?),
        Verb::Resume => manager.resume(named()?),
        Verb::Remove => manager.remove(named()?),
    }
}

fn draft(args: &Args) -> Result<Draft> {
    let Args { name, schedule, prompt, script, gate, timezone, deliver, .. } = args.clone();
    let name = name.filter(|name| !name.is_empty()).unwrap_or_else(|| format!("job-{}", random_hex(4)));
    let schedule = schedule.context("Give a `schedule`")?;
    let zone_given =
        timezone.as_deref().filter(|zone| !zone.trim().is_empty()).map(zone::named).transpose()?;
    if let (Some(given), Some(written)) = (zone_given, zone::split_off(&schedule).1)
        && given.name() != written.name()
    {
        bail!(
            "Bad arguments: `schedule` names {} and `timezone` {}. Give one.",
            written.name(),
            given.name()
        );
    }
    Ok(Draft {
        name,
        schedule,
        prompt,
        script,
        gate,
        timezone,
        deliver,
        is_from_model: true,
        ..Draft::default()
    })
}

/// Checks the job first, so that nobody is asked about one that would be refused.
async fn approve_script(scope: &Scope, args: &Args) -> Result<()> {
    let prepare = |db: &Db| {
        JobManager::new(db, &scope.config, &scope.person, Some(&scope.source)).prepare(draft(args)?, None)
    };
    let job = scope.store.read(prepare)?;
    match job.script().map(str::to_owned) {
        Some(script) if scope.config.tools.approval != Approval::Off => {
            let schedule = words::one_line(&job.schedule, 200);
            let why =
                format!("It would run unattended and outside the sandbox, on the schedule \"{schedule}\".");
            let why = words::paragraphs([why].into_iter().chain(scope.workspace.warnings(&script).await?));
            let grants = format!("schedule {schedule}: {script}");
            scope.approver.approve(Permission::new(script, why, grants)).await
        }
        _ => Ok(()),
    }
}
