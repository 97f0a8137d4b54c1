//! The `shell` tool.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Effect, Output, Scope, Tool};
use crate::config::ToolGroup;
use crate::domain::{Request, Source, Work};
use crate::workspace::process::{ExitStatus, MAX_KEPT_BYTES};
use crate::workspace::{Finished, LeftRunning, Ran, ShellCommand};

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(5);

const IN_A_LENT_FOLDER: &str = "this machine hides its credentials and the rest of the home folder; only the owner can \
    change that, with lend.readable or lend.unsandboxed in its bot.toml";

pub struct Shell;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    command: String,
    workdir: Option<String>,
    /// For long work. Returns at once; read and kill it with jobs
    background: Option<bool>,
    /// Default 300
    timeout_s: Option<f64>,
    /// Ask to run outside the sandbox
    unsandboxed: Option<bool>,
}

#[async_trait]
impl Tool for Shell {
    type Args = Args;

    fn name(&self) -> &str {
        "shell"
    }

    fn description(&self) -> &str {
        "Run a command in a new shell in the working directory, with no input. \
         A sandbox may hide credentials and limit writes to that directory and temp folders."
    }

    fn aliases(&self) -> &[(&str, &str)] {
        &[("cwd", "workdir")]
    }

    fn effect(&self) -> Effect {
        Effect::Changes
    }

    fn group(&self) -> Option<ToolGroup> {
        Some(ToolGroup::Host)
    }

    fn is_one_workspace_call(&self) -> bool {
        true
    }

    fn offered(&self, scope: &Scope) -> bool {
        scope.may_change_host()
    }

    fn summary(&self, args: &Args) -> String {
        let folder = args.workdir.as_deref().filter(|folder| !folder.is_empty());
        let line = ShellCommand::line(&args.command, folder.map(Path::new));
        if args.background == Some(true) { format!("(background) {line}") } else { line }
    }

    async fn run(&self, scope: &Scope, args: Args) -> Result<Output> {
        let background = args.background.unwrap_or(false);
        let limit = args.timeout_s.filter(|seconds| *seconds != 0.0).map(Duration::try_from_secs_f64);
        let limit = limit.transpose().context("Bad arguments: `timeout_s`")?;
        let command = ShellCommand {
            script: args.command,
            workdir: args.workdir.filter(|folder| !folder.is_empty()),
            background,
            timeout: limit.unwrap_or(if background { Duration::MAX } else { DEFAULT_TIMEOUT }),
            unsandboxed: args.unsandboxed.unwrap_or(false),
            is_alone: !scope.is_subagent,
        };
        Ok(match scope.workspace.run(command, &scope.live).await? {
            Ran::Started(id) => Output::text(format!("Started job {id}. {}", follow_up(scope, id).await)),
            Ran::Finished(finished) if finished.left_running == Some(LeftRunning::Work) => {
                let next = follow_up(scope, finished.process).await;
                let output = report(finished);
                Output { text: format!("{}\n[{next}]", output.text), ..output }
            }
            Ran::Finished(finished) => report(finished),
        })
    }
}

/// Has the end of a background process reported where someone is there to be told. Gives what the
/// model should expect.
async fn follow_up(scope: &Scope, process: i64) -> &'static str {
    const WAIT: &str = "Wait for it with jobs if you need its result.";
    match scope.source {
        // A remote script takes with it only what runs on its own machine.
        Source::Terminal { interactive: false, remote: Some(_), .. }
            if scope.workspace.folder().here().is_some() =>
        {
            return WAIT;
        }
        Source::Terminal { interactive: false, .. } => {
            return "It will be killed when you finish this answer.";
        }
        Source::Job { .. } => return WAIT,
        Source::Terminal { .. } | Source::Chat { .. } => {}
    }
    let report =
        Request { person: scope.person.clone(), source: scope.source.clone(), work: Work::ProcessEnded };
    match scope.store.write_lazily(move |db| db.report_end_of(process, &report)).await {
        Ok(()) if can_be_woken(scope) => {
            "You will be woken when it ends, so you can answer now without waiting."
        }
        _ => WAIT,
    }
}

/// A subagent ends with its answer. A goal's answer is judged at once, and would count as no progress.
fn can_be_woken(scope: &Scope) -> bool {
    let turn = scope.store.read(|db| db.front(&scope.session)).ok().flatten();
    !scope.is_subagent && turn.is_some_and(|turn| turn.request.work != Work::Goal)
}

fn report(finished: Finished) -> Output {
    let Finished {
        process,
        status,
        output,
        is_cut,
        left_running,
        confined,
        is_locked_in,
        network_limits,
        hosts,
    } = finished;
    let mut notes = vec![status.to_string()];
    let is_offline = network_limits.is_some() && hosts.is_empty() && looks_offline(status, &output);
    if is_offline {
        notes.extend(network_limits);
    }
    if confined && output.lines().any(|line| line.contains("kill") && line.contains("not permitted")) {
        notes.push("a command can signal only what it started itself, so kill a job with jobs".into());
    } else if confined && (is_offline || !status.succeeded() && looks_refused(&output)) {
        notes.push(
            if is_locked_in {
                IN_A_LENT_FOLDER
            } else {
                "if the sandbox is the cause, ask with `unsandboxed`"
            }
            .into(),
        );
    }
    if is_cut {
        notes.push(format!("page through the first {} MiB with jobs, id {process}", MAX_KEPT_BYTES >> 20));
    }
    if left_running.is_some() {
        notes.push(format!("what it left running is job {process}"));
    }
    let hosts: String = hosts.iter().map(|line| format!("[{line}]\n")).collect();
    let text = format!("{}\n{hosts}[{}]", output.trim_end(), notes.join("; "));
    Output { failed: !status.succeeded(), ..Output::text(text.trim_start_matches('\n')) }
}

fn looks_refused(printed: &str) -> bool {
    ["Permission denied", "EACCES", "Operation not permitted", "Read-only file"]
        .iter()
        .any(|sign| printed.contains(sign))
}

/// A program that was told to be quiet gives no sign but its status.
fn looks_offline(status: ExitStatus, printed: &str) -> bool {
    let printed = printed.to_lowercase();
    let signs =
        ["resolve", "resolution", "connect", "network", "socket", "eai_again", "enotfound", "enetunreach"];
    !status.succeeded() && (printed.trim().is_empty() || signs.iter().any(|sign| printed.contains(sign)))
}
