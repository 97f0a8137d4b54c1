//! The model's way to set reminders and scheduled jobs.

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::fields::is_none;
use super::{JobFields, JobManager, JobSpec, declared, schedule};
use crate::config::Approval;
use crate::domain::{Source, Zone, random_hex};
use crate::store::{Action, Db, Job};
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
    /// Shell command run before prompt; no output skips the run; edit: `none` removes it
    gate: Option<String>,
    /// IANA; only if the user named one
    timezone: Option<String>,
    /// A platform's name; default this chat
    deliver: Option<String>,
    rename: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Verb {
    #[default]
    Add,
    Edit,
    List,
    Show,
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
         knows nothing of this one, and its reply is sent to the user. `edit` changes only the fields given. \
         Tell the user the run times."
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
        let mut edited = None;
        if args.action == Verb::Add && (args.script.is_some() || args.gate.is_some()) {
            let job = scope.store.read(|db| manager(db, scope).prepare(spec(&args)?, None))?;
            approve(scope, &job, None).await?;
        } else if args.action == Verb::Edit {
            let (old, job) =
                scope.store.read(|db| manager(db, scope).prepare_edit(name(&args)?, &fields(&args)?))?;
            approve(scope, &job, Some(&old)).await?;
            edited = Some(old);
        }
        let writer = scope.clone();
        scope.store.write(move |db| act(db, &writer, args, edited)).await.map(Output::text)
    }
}

/// Models fill the fields that they have no use for with blanks.
fn filled(value: &Option<String>) -> Option<String> {
    value.clone().filter(|text| !text.trim().is_empty())
}

/// The model must not believe that it has changed what it has not.
fn refuse_unused(args: &Args) -> Result<()> {
    let Args { action, name, schedule, prompt, script, gate, timezone, deliver, rename } = args;
    let fields = [
        ("rename", rename),
        ("schedule", schedule),
        ("prompt", prompt),
        ("script", script),
        ("gate", gate),
        ("timezone", timezone),
        ("deliver", deliver),
    ];
    match (action, fields.iter().find(|(_, value)| filled(value).is_some()).map(|(field, _)| *field)) {
        (Verb::Edit, _) => Ok(()),
        (Verb::Add, first) if first != Some("rename") => Ok(()),
        (_, Some(unused)) => bail!(
            "Bad arguments: this action takes no `{unused}`, so nothing was done. \
             To change a job, use the action `edit`."
        ),
        (Verb::List, None) if filled(name).is_some() => {
            bail!("Bad arguments: `list` takes no `name`. The action `show` does.")
        }
        _ => Ok(()),
    }
}

fn manager<'a>(db: &'a Db, scope: &'a Scope) -> JobManager<'a> {
    JobManager::new(db, &scope.config, &scope.person, Some(&scope.source))
        .overheard(!scope.private)
        .own_jobs_only()
}

fn name(args: &Args) -> Result<&str> {
    args.name.as_deref().filter(|name| !name.is_empty()).context("Give the job's `name`")
}

/// `edited` is the job as it was when its edit was allowed.
fn act(db: &Db, scope: &Scope, args: Args, edited: Option<Job>) -> Result<String> {
    declared::follow_settings(db, &scope.config)?;
    let manager = manager(db, scope);
    match args.action {
        Verb::Add => manager.add(spec(&args)?, Some(scope.workspace.folder())),
        Verb::Edit => {
            let (name, edit) = (name(&args)?, fields(&args)?);
            ensure!(
                Some(manager.prepare_edit(name, &edit)?.0) == edited,
                "The job was changed meanwhile, so nothing was done. Look at it again."
            );
            manager.edit(name, &edit)
        }
        Verb::List => manager.list(),
        Verb::Show => manager.show(name(&args)?),
        Verb::History => manager.history(name(&args).ok()),
        Verb::Pause => manager.pause(name(&args)?),
        Verb::Resume => manager.resume(name(&args)?),
        Verb::Remove => manager.remove(name(&args)?),
    }
}

fn fields(args: &Args) -> Result<JobFields> {
    let (schedule, timezone) = (filled(&args.schedule), filled(&args.timezone));
    let written = schedule.as_deref().and_then(|schedule| schedule::split_zone(schedule).1);
    if let (Some(given), Some(written)) = (timezone.as_deref().map(Zone::chosen).transpose()?, written)
        && given != written
    {
        bail!(
            "Bad arguments: `schedule` names {} and `timezone` {}. Give one.",
            written.name(),
            given.name()
        );
    }
    Ok(JobFields {
        name: filled(&args.rename),
        schedule,
        prompt: filled(&args.prompt),
        script: filled(&args.script),
        gate: filled(&args.gate),
        deliver: filled(&args.deliver),
        timezone,
        is_from_model: true,
        ..JobFields::default()
    })
}

fn spec(args: &Args) -> Result<JobSpec> {
    let mut given = fields(args)?;
    ensure!(given.schedule.is_some(), "Give a `schedule`");
    given.name = Some(name(args).map_or_else(|_| format!("job-{}", random_hex(4)), str::to_owned));
    given.gate.take_if(|gate| is_none(gate));
    given.into_spec()
}

/// `job` has passed its checks, so nobody is asked about one that would be refused. `old` is what it was
/// before an edit.
async fn approve(scope: &Scope, job: &Job, old: Option<&Job>) -> Result<()> {
    if scope.config.tools.approval == Approval::Off {
        return Ok(());
    }
    // A job that the model adds works in this turn's folder, so an edit must not open another to it.
    let folder = job.cwd.clone().unwrap_or_else(|| scope.config.workspace().into());
    let is_elsewhere = old.is_some() && scope.person.is_owner() && folder != scope.workspace.folder();
    let place = if is_elsewhere { format!(" in {folder}") } else { String::new() };
    let schedule = words::one_line(&job.schedule, 200);
    let ask = |subject: &str, why: String| {
        let grants = format!("schedule {schedule}{place}: {subject}");
        scope.approver.approve(Permission::new(subject.to_owned(), why, grants))
    };
    if let Some(script) = job.script() {
        let why = format!(
            "It would run unattended and outside the sandbox{place}, on the schedule \"{schedule}\"."
        );
        ask(script, words::paragraphs([why].into_iter().chain(scope.workspace.warnings(script).await?)))
            .await?;
    }
    // Allowing a gate says nothing of the prompt behind it.
    if let Action::Prompt(prompt) = &job.action
        && is_elsewhere
        && old.is_some_and(|old| old.action != job.action)
    {
        let why =
            format!("A job would work on this prompt unattended{place}, which is not this session's folder.");
        ask(prompt, why).await?;
    }
    Ok(())
}
