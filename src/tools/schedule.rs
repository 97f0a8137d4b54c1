//! The model's way to set reminders and scheduled jobs.

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::tool::{Output, Permission, Role, Scope, Tool, parse, schema};
use crate::config::Approval;
use crate::cron::{Draft, JobManager};
use crate::domain::{Source, ToolSchema, random_hex};
use crate::store::{Action, Db};
use crate::words;

pub struct Schedule;

#[derive(Clone, Deserialize)]
struct Arguments {
    #[serde(default)]
    action: Verb,
    name: Option<String>,
    schedule: Option<String>,
    prompt: Option<String>,
    script: Option<String>,
    timezone: Option<String>,
    deliver: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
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
impl Tool for Schedule {
    fn schema(&self) -> ToolSchema {
        let about = "Set reminders and recurring jobs, or manage them. When due, `prompt` runs in a fresh session that \
                     knows nothing of this one, and its reply is sent to the user. Tell the user the run times.";
        let when = "in 20m, at 6pm, tomorrow 9:00, 2030-01-31 09:00, every 2h, weekdays at 18:30, or cron";
        let properties = json!({
            "action": {"type": "string", "enum": ["add", "list", "pause", "resume", "remove", "history"]},
            "name": {"type": "string"},
            "schedule": {"type": "string", "description": when},
            "prompt": {"type": "string"},
            "script": {"type": "string", "description": "Shell command in place of prompt; its output is sent"},
            "timezone": {"type": "string", "description": "IANA; only if the user named one"},
            "deliver": {"type": "string", "description": "telegram or discord; default this chat"},
        });
        schema("schedule", about, properties, &["action"])
    }

    /// A reminder that asks for a reminder must not breed.
    fn offered(&self, scope: &Scope) -> bool {
        scope.role == Role::Worker && !matches!(scope.source, Source::Job { .. })
    }

    async fn run(&self, scope: &Scope, arguments: Value) -> Result<Output> {
        let arguments: Arguments = parse(arguments)?;
        if arguments.action == Verb::Add && arguments.script.is_some() {
            approve_script(scope, &arguments).await?;
        }
        let writer = scope.clone();
        scope.store.write(move |db| act(db, &writer, arguments)).await.map(Output::text)
    }
}

fn act(db: &Db, scope: &Scope, arguments: Arguments) -> Result<String> {
    let manager =
        JobManager::open(db, &scope.config, &scope.person, Some(&scope.source))?.overheard(!scope.private);
    let name = arguments.name.as_deref().filter(|name| !name.is_empty());
    let named = || name.context("Give the job's `name`");
    match arguments.action {
        Verb::Add => manager.add(draft(&arguments)?, Some(scope.cwd.clone())),
        Verb::List => manager.list(),
        Verb::History => manager.history(name),
        Verb::Pause => manager.pause(named()?),
        Verb::Resume => manager.resume(named()?),
        Verb::Remove => manager.remove(named()?),
    }
}

fn draft(arguments: &Arguments) -> Result<Draft> {
    let Arguments { name, schedule, prompt, script, timezone, deliver, .. } = arguments.clone();
    let name = name.filter(|name| !name.is_empty()).unwrap_or_else(|| format!("job-{}", random_hex(4)));
    let schedule = schedule.context("Give a `schedule`")?;
    Ok(Draft { name, schedule, prompt, script, timezone, deliver, ..Draft::default() })
}

/// Checks the job first, so that nobody is asked about one that would be refused.
async fn approve_script(scope: &Scope, arguments: &Arguments) -> Result<()> {
    let prepare = |db: &Db| {
        JobManager::new(db, &scope.config, &scope.person, Some(&scope.source))
            .prepare(draft(arguments)?, None)
    };
    let job = scope.store.read(prepare)?;
    match job.action {
        Action::Script(script) if scope.config.tools.approval != Approval::Off => {
            let schedule = words::one_line(&job.schedule, 200);
            let why =
                format!("It would run unattended and outside the sandbox, on the schedule \"{schedule}\".");
            let grants = format!("schedule {schedule}: {script}");
            scope.approver.approve(Permission { action: script, why, grants }).await
        }
        _ => Ok(()),
    }
}
