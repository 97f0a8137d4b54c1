//! Lists, reads and kills a session's background processes. The model knows them by the shell's word, `jobs`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Effect, Output, Scope, Tool, given};
use crate::config::ToolGroup;
use crate::domain::Work;
use crate::store::{Process, Turn};
use crate::words;
use crate::workspace::CallId;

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

    fn group(&self) -> Option<ToolGroup> {
        Some(ToolGroup::Host)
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
            return list(scope).await;
        }
        let id = id.context("Bad arguments: give the `id` of the job to read, kill or wait for.")?;
        // What a job changes while the model waits for it is this call's work.
        let call = CallId::new();
        if !wait.is_zero() {
            scope.workspace.begin_call(call).await;
        }
        let waited = await_end(scope, id, wait.min(MAX_WAIT)).await;
        scope.workspace.end_call(call).await;
        let Waited::For(process) = waited? else {
            return Ok(Output::text(format!(
                "Job {id} has not ended, and nothing was done to it. The wait was cut short, because a message has \
                 come. Do not wait again: you will be woken when it ends."
            )));
        };
        let is_cut_short = wait > MAX_WAIT && process.outcome.is_none();
        let kills = action == Action::Kill && !is_cut_short;
        if kills || process.outcome.is_some() {
            cancel_reports(scope, [&*process]).await?;
        }
        let mut text = match action {
            Action::List => describe(&process),
            Action::Read => {
                format!("{}\n{}", describe(&process), scope.workspace.output(id, offset).await?)
            }
            Action::Kill if !kills => format!("{}\nIt was not killed.", describe(&process)),
            Action::Kill if scope.workspace.kill(id).await? => "Killed.".into(),
            Action::Kill => "It had ended already.".into(),
        };
        if is_cut_short {
            text += &format!("\n[One call waits {} at most.]", words::span(MAX_WAIT));
        }
        Ok(Output::text(text))
    }
}

async fn list(scope: &Scope) -> Result<Output> {
    let processes = scope.workspace.processes().await?;
    // A subagent's list has others' processes too, and it would not pass their ends on.
    if !scope.is_subagent {
        cancel_reports(scope, processes.iter().filter(|process| process.outcome.is_some())).await?;
    }
    let lines: Vec<_> = processes.iter().map(describe).collect();
    Ok(Output::text(if lines.is_empty() { "There are no jobs.".into() } else { lines.join("\n") }))
}

/// The model is not woken for an end that it has seen or caused.
async fn cancel_reports(scope: &Scope, processes: impl IntoIterator<Item = &Process>) -> Result<()> {
    let own =
        processes.into_iter().filter(|process| process.report.is_some() && process.person == scope.person);
    let ids: Vec<_> = own.map(|process| process.id).collect();
    if ids.is_empty() { Ok(()) } else { scope.store.write_lazily(move |db| db.cancel_reports(&ids)).await }
}

enum Waited {
    /// Until it ended, or the time was up.
    For(Box<Process>),
    Interrupted,
}

async fn await_end(scope: &Scope, id: i64, patience: Duration) -> Result<Waited> {
    let started = Instant::now();
    loop {
        let process = scope.workspace.processes().await?.into_iter().find(|process| process.id == id);
        let process = process.with_context(|| format!("This session has no job {id}."))?;
        if process.outcome.is_some() || started.elapsed() >= patience {
            return Ok(Waited::For(process.into()));
        }
        if process.report.is_some() && !scope.is_subagent && is_someone_waiting(scope)? {
            return Ok(Waited::Interrupted);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

fn is_someone_waiting(scope: &Scope) -> Result<bool> {
    let waits = |turn: &Turn| {
        !turn.has_begun() && matches!(turn.request.work, Work::Message { .. } | Work::Command { .. })
    };
    Ok(scope.store.read(|db| db.queue(&scope.session))?.iter().any(waits))
}

fn describe(process: &Process) -> String {
    let state = match (&process.status, &process.outcome) {
        (Some(status), _) => status.clone(),
        (None, Some(outcome)) => format!("{outcome}, and what it started is still running"),
        (None, None) => format!("running for {}", words::span(process.started_at.elapsed())),
    };
    format!("Job {} ({state}): {}", process.id, process.command)
}
