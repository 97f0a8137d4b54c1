//! Lists, reads and kills a session's background processes. The model knows them by the shell's word, `jobs`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Effect, Output, Scope, Tool, given};
use crate::store::Process;
use crate::words;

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

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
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
        Effect::Changes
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
        // Some models fill in every argument, with a zero for those they do not mean.
        let id = id.filter(|id| *id != 0);
        let wait = Duration::from_secs(wait_s.unwrap_or(0));
        ensure!(
            action == Action::Read || offset.unwrap_or(0) == 0,
            "Bad arguments: `offset` goes with the action `read`."
        );
        if action == Action::List && id.is_none() && wait.is_zero() {
            let lines: Vec<_> = scope.workspace.processes().await?.iter().map(describe).collect();
            return Ok(Output::text(if lines.is_empty() {
                "There are no jobs.".into()
            } else {
                lines.join("\n")
            }));
        }
        let id = id.context("Bad arguments: give the `id` of the job to read, kill or wait for.")?;
        // What a job changes while the model waits for it is this call's work.
        if !wait.is_zero() {
            scope.workspace.begin_call().await;
        }
        let process = await_end(scope, id, wait.min(MAX_WAIT)).await;
        scope.workspace.end_call().await;
        let process = process?;
        let is_cut_short = wait > MAX_WAIT && process.status.is_none();
        let mut text = match action {
            Action::List => describe(&process),
            Action::Read => {
                format!("{}\n{}", describe(&process), scope.workspace.output(id, offset).await?)
            }
            Action::Kill if is_cut_short => format!("{}\nIt was not killed.", describe(&process)),
            Action::Kill if scope.workspace.kill(id).await? => "Killed.".into(),
            Action::Kill => "It had ended already.".into(),
        };
        if is_cut_short {
            text += &format!("\n[One call waits {} at most.]", words::span(MAX_WAIT));
        }
        Ok(Output::text(text))
    }
}

async fn await_end(scope: &Scope, id: i64, patience: Duration) -> Result<Process> {
    let started = Instant::now();
    loop {
        let process = scope.workspace.processes().await?.into_iter().find(|process| process.id == id);
        let process = process.with_context(|| format!("This session has no job {id}."))?;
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
