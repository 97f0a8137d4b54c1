//! The `shell` tool: decides whether to ask and whether to confine, then runs the command.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};

use super::processes::PAGE_BYTES;
use super::risk;
use super::tool::{Effect, Output, Permission, Scope, Tool};
use crate::config::Approval;
use crate::domain::Source;
use crate::workspace::process::{self, ExitStatus, MAX_KEPT_BYTES, Spool, Tree};
use crate::workspace::sandbox;

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(5);
const MAX_PROCESSES: usize = 16;

/// How long output is awaited after the shell has exited, if something that it started holds the pipe.
const LINGER: Duration = Duration::from_millis(200);

/// How often a background process is looked for once its shell is gone.
const LOOK_EVERY: Duration = Duration::from_secs(30);

pub struct Shell;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    command: String,
    workdir: Option<String>,
    /// Return at once; see jobs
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
        Effect::ChangesFiles
    }

    fn offered(&self, scope: &Scope) -> bool {
        scope.may_change_host()
    }

    fn summary(&self, args: &Args) -> String {
        in_folder(&args.command, args.workdir.as_deref().filter(|folder| !folder.is_empty()).map(Path::new))
    }

    async fn run(&self, scope: &Scope, args: Args) -> Result<Output> {
        let Args { command: script, workdir, background, timeout_s, unsandboxed } = args;
        process::check_script(&script)?;
        let workdir = other_folder(scope, workdir.as_deref().unwrap_or_default())?;
        let cwd = workdir.as_ref().unwrap_or(&scope.cwd);
        let action = in_folder(&script, workdir.as_deref());
        let limit = timeout_s.filter(|seconds| *seconds != 0.0).map(Duration::try_from_secs_f64).transpose();
        let limit = limit.context("Bad arguments: `timeout_s`")?;
        let background = background.unwrap_or(false);
        process::clean_up(&scope.store).await?;
        if background {
            let processes = scope.store.read(|db| db.processes_of(&scope.session))?;
            let running = processes.iter().filter(|process| process.status.is_none()).count();
            ensure!(running < MAX_PROCESSES, "{MAX_PROCESSES} jobs are running already. Kill one first.");
        }

        let approval = scope.config.tools.approval;
        let plan = Plan::new(approval, sandbox::why_no_sandbox(), &action, unsandboxed.unwrap_or(false));
        if let Some(why) = plan.why_ask {
            let place = if plan.confined { "in the sandbox" } else { "outside the sandbox" };
            let grants = format!("shell {place} in {}\n{action}", scope.cwd.display());
            let why = format!("{why} It would run {place}.");
            scope.approver.approve(Permission { action: action.clone(), why, grants }).await?;
        }
        let mut command = process::shell(&scope.config, &script, cwd)?;
        if plan.confined {
            sandbox::confine(&mut command, &scope.bounds())?;
        }
        let running = Running::start(scope, &action, command).await?;
        if background {
            let id = running.leave(scope, limit.unwrap_or(Duration::MAX));
            return Ok(Output::text(format!("Started job {id}.{}", lifetime(scope))));
        }
        running.finish(scope, limit.unwrap_or(DEFAULT_TIMEOUT), plan.confined).await
    }
}

/// Where `workdir` really leads, unless that is the workspace. It gives the command no more rights.
fn other_folder(scope: &Scope, workdir: &str) -> Result<Option<PathBuf>> {
    if workdir.is_empty() {
        return Ok(None);
    }
    let bounds = scope.bounds();
    let folder = bounds.readable(workdir)?;
    if folder == bounds.workspace {
        return Ok(None);
    }
    ensure!(folder.is_dir(), "Bad arguments: `workdir` must be a folder that exists, and {workdir} is not.");
    Ok(Some(folder))
}

/// The command as the risk rules and people read it, with `workdir` written as the `cd` that it is.
fn in_folder(script: &str, folder: Option<&Path>) -> String {
    match folder {
        Some(folder) => format!("cd '{}'; {script}", folder.to_string_lossy().replace('\'', r"'\''")),
        None => script.to_owned(),
    }
}

struct Plan {
    why_ask: Option<String>,
    confined: bool,
}

impl Plan {
    fn new(approval: Approval, no_sandbox: Option<&str>, script: &str, wants_out: bool) -> Plan {
        if approval == Approval::Off {
            return Plan { why_ask: None, confined: false };
        }
        let risks = risk::assess(script);
        let mut reasons: Vec<_> = risks.iter().map(|risk| risk.reason().to_owned()).collect();
        match no_sandbox {
            Some(why) => reasons.push(format!("There is no sandbox here, so every command asks: {why}.")),
            None if wants_out => reasons.push("The model asks to leave the sandbox.".into()),
            None if approval == Approval::Ask => {
                reasons.push("Baton is set to ask before every command.".into())
            }
            None => {}
        }
        let confined = no_sandbox.is_none() && !wants_out && risks.iter().all(|risk| risk.works_in_sandbox());
        Plan { why_ask: (!reasons.is_empty()).then(|| reasons.join(" ")), confined }
    }
}

struct Running {
    tree: Tree,
    shell: Child,
    pipe: pipe::Receiver,
    spool: Spool,
}

impl Running {
    async fn start(scope: &Scope, script: &str, mut command: Command) -> Result<Running> {
        // One pipe for both streams keeps their order.
        let (reader, writer) = std::io::pipe()?;
        command.stdout(writer.try_clone()?).stderr(writer);
        let pipe = pipe::Receiver::from_owned_fd(OwnedFd::from(reader))?;
        let (tree, shell) = Tree::spawn(&scope.store, Some(&scope.session), script, command).await?;
        let spool = Spool::new(PAGE_BYTES).saved_to(scope.config.paths.output().join(tree.id.to_string()));
        Ok(Running { tree, shell, pipe, spool })
    }

    async fn wait(&mut self, limit: Duration) -> Result<ExitStatus> {
        process::read_until(self.spool.fill(&mut self.pipe), self.tree.wait(&mut self.shell, limit), LINGER)
            .await
    }

    async fn finish(mut self, scope: &Scope, limit: Duration, confined: bool) -> Result<Output> {
        let status = self.wait(limit).await?;
        let (id, is_cut, printed) = (self.tree.id, self.spool.is_cut(), self.spool.plain_text());
        let mut notes = vec![status.to_string()];
        if confined && !status.succeeded() && looks_refused(&printed) {
            notes.push("if the sandbox is the cause, ask with `unsandboxed`".into());
        }
        if is_cut {
            notes.push(format!("page through the first {} MiB with jobs, id {id}", MAX_KEPT_BYTES >> 20));
        }
        if self.tree.is_alive().await {
            notes.push(format!("what it left running is job {}", self.leave(scope, Duration::MAX)));
        } else if is_cut {
            record(scope, self.tree, Some(status)).await;
        } else {
            self.spool.delete_file();
            record(scope, self.tree, None).await;
        }
        let text = format!("{}\n[{}]", printed.trim_end(), notes.join("; "));
        Ok(Output { failed: !status.succeeded(), ..Output::text(text.trim_start_matches('\n')) })
    }

    /// Lets it continue in the background, and gives its id.
    fn leave(mut self, scope: &Scope, limit: Duration) -> i64 {
        let (id, scope) = (self.tree.id, scope.clone());
        tokio::spawn(async move {
            let status = self.wait(limit).await.ok();
            self.spool.fill(&mut self.pipe).await;
            let mut pause = LINGER;
            while self.tree.is_alive().await {
                tokio::time::sleep(pause).await;
                pause = LOOK_EVERY.min(pause * 2);
            }
            record(&scope, self.tree, status).await;
        });
        id
    }
}

/// The command has run, so a failure here must not look like the command's own.
async fn record(scope: &Scope, tree: Tree, status: Option<ExitStatus>) {
    let mut recorded = tree.end(status).await;
    if status.is_some() {
        recorded = recorded.and(process::prune(&scope.store, &scope.config.paths).await);
    }
    if let Err(error) = recorded {
        tracing::warn!("cannot record the end of a command: {error:#}");
    }
}

fn looks_refused(printed: &str) -> bool {
    ["Permission denied", "EACCES", "Operation not permitted", "Read-only file"]
        .iter()
        .any(|sign| printed.contains(sign))
}

fn lifetime(scope: &Scope) -> &'static str {
    match scope.source {
        Source::Terminal { interactive: false, .. } => " It will be killed when you finish this answer.",
        _ => "",
    }
}
