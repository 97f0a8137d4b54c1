//! Lists, reads and kills a session's background processes. The model knows them by the shell's word, `jobs`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Effect, Output, Scope, Tool, given};
use crate::store::Process;
use crate::words;
use crate::workspace::process;

pub const PAGE_BYTES: usize = 16_000;
const MAX_WAIT: Duration = Duration::from_mins(10);

pub struct Processes;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    action: Action,
    id: Option<i64>,
    /// In bytes; omit for the end
    offset: Option<u64>,
    /// First wait this long for it to end
    wait_s: Option<u64>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Read,
    Kill,
}

#[async_trait]
impl Tool for Processes {
    type Args = Args;

    fn name(&self) -> &str {
        "jobs"
    }

    fn description(&self) -> &str {
        "List, read or kill background jobs, or page through long output."
    }

    fn effect(&self) -> Effect {
        Effect::ChangesState
    }

    fn offered(&self, scope: &Scope) -> bool {
        scope.may_change_host()
    }

    fn summary(&self, args: &Args) -> String {
        let action = format!("{:?}", args.action).to_lowercase();
        given([Some(&action), args.id.map(|id| id.to_string()).as_deref()])
    }

    async fn run(&self, scope: &Scope, args: Args) -> Result<Output> {
        let Args { action, id, offset, wait_s } = args;
        process::clean_up(&scope.store).await?;
        let text = match action {
            Action::List => match &all(scope)?[..] {
                [] => "There are no jobs.".into(),
                processes => processes.iter().map(describe).collect::<Vec<_>>().join("\n"),
            },
            Action::Read => {
                let process =
                    await_end(scope, id, MAX_WAIT.min(Duration::from_secs(wait_s.unwrap_or(0)))).await?;
                let file = scope.config.paths.output().join(process.id.to_string());
                let page =
                    process::page(&file, offset, PAGE_BYTES as u64).context("Its output was not kept")?;
                format!("{}\n{page}", describe(&process))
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
    all(scope)?
        .into_iter()
        .find(|process| process.id == id)
        .with_context(|| format!("This session has no job {id}."))
}

async fn await_end(scope: &Scope, id: Option<i64>, patience: Duration) -> Result<Process> {
    let started = Instant::now();
    loop {
        let process = find(scope, id)?;
        if process.status.is_some() || started.elapsed() >= patience {
            return Ok(process);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

fn describe(process: &Process) -> String {
    let running = || format!("running for {}", words::span(process.started_at.elapsed()));
    format!("Job {} ({}): {}", process.id, process.status.clone().unwrap_or_else(running), process.command)
}
