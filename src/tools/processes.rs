//! The `jobs` tool: lists, reads and kills a session's background commands.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::tool::{Output, Scope, Tool, parse, schema};
use crate::domain::ToolSchema;
use crate::store::Process;
use crate::words;
use crate::workspace::process;

pub const PAGE_BYTES: usize = 16_000;
const MAX_WAIT: Duration = Duration::from_mins(10);

pub struct Processes;

#[derive(Deserialize)]
struct Arguments {
    action: Action,
    id: Option<i64>,
    offset: Option<u64>,
    wait_s: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Read,
    Kill,
}

#[async_trait]
impl Tool for Processes {
    fn schema(&self) -> ToolSchema {
        let properties = json!({
            "action": {"type": "string", "enum": ["list", "read", "kill"]},
            "id": {"type": "integer"},
            "offset": {"type": "integer", "description": "In bytes; omit for the end"},
            "wait_s": {"type": "integer", "description": "First wait this long for it to end"},
        });
        schema(
            "jobs",
            "List, read or kill background jobs, or page through long output.",
            properties,
            &["action"],
        )
    }

    fn offered(&self, scope: &Scope) -> bool {
        scope.may_change_host()
    }

    async fn run(&self, scope: &Scope, arguments: Value) -> Result<Output> {
        let Arguments { action, id, offset, wait_s } = parse(arguments)?;
        process::clean_up(&scope.store).await?;
        let text = match action {
            Action::List => match &all(scope)?[..] {
                [] => "There are no jobs.".into(),
                jobs => jobs.iter().map(describe).collect::<Vec<_>>().join("\n"),
            },
            Action::Read => {
                let job =
                    await_end(scope, id, MAX_WAIT.min(Duration::from_secs(wait_s.unwrap_or(0)))).await?;
                let file = scope.config.paths.output().join(job.id.to_string());
                let page =
                    process::page(&file, offset, PAGE_BYTES as u64).context("Its output was not kept")?;
                format!("{}\n{page}", describe(&job))
            }
            Action::Kill => match process::stop(&scope.store, vec![find(scope, id)?], "killed").await? {
                0 => "It had ended already.".into(),
                _ => "Killed.".into(),
            },
        };
        Ok(Output::text(text))
    }
}

fn all(scope: &Scope) -> Result<Vec<Process>> {
    scope.store.read(|db| db.processes_of(&scope.session))
}

fn find(scope: &Scope, id: Option<i64>) -> Result<Process> {
    let id = id.context("Bad arguments: give the job's `id`.")?;
    all(scope)?.into_iter().find(|job| job.id == id).with_context(|| format!("This session has no job {id}."))
}

async fn await_end(scope: &Scope, id: Option<i64>, patience: Duration) -> Result<Process> {
    let started = Instant::now();
    loop {
        let job = find(scope, id)?;
        if job.status.is_some() || started.elapsed() >= patience {
            return Ok(job);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

fn describe(job: &Process) -> String {
    let running = || format!("running for {}", words::span(job.started_at.elapsed()));
    format!("Job {} ({}): {}", job.id, job.status.clone().unwrap_or_else(running), job.command)
}
