//! Running the model's commands: the question, the sandbox, then the process.

mod checkout;
mod exposure;
mod launch;
mod plan;
mod prefix;
mod question;
mod reach;
mod risk;
mod running;
mod script;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

pub use running::{Finished, LeftRunning};
pub use script::Script;

use super::bounds::Bounds;
use super::git::Guard;
use super::{CallId, LiveOutput, Local, Workspace, process, sandbox};
use crate::config::{Approval, Network};
use checkout::Checkout;
use exposure::Exposure;
use launch::Launch;
use plan::Plan;
use reach::Reach;
use risk::Risk;
use running::Running;

const MAX_PROCESSES: usize = 16;
/// The sandbox is set up while the folder is scanned. After a long scan it is set up again, since a credential
/// may have appeared.
const BOUNDS_HOLD_FOR: Duration = Duration::from_millis(20);
const HOOKS_ARE_CONFINED: &str = "Git's hooks run in the sandbox even now. If one could not write a folder, the \
    owner can add that to tools.writable. Do not skip the hook.";

#[derive(Clone, Serialize, Deserialize)]
pub struct ShellCommand {
    pub script: String,
    pub workdir: Option<String>,
    pub background: bool,
    pub timeout: Duration,
    pub unsandboxed: bool,
    /// No other call of the turn can run beside it.
    pub is_alone: bool,
}

impl ShellCommand {
    /// As people read it, with `workdir` written as the `cd` that it is.
    pub fn line(script: &str, folder: Option<&Path>) -> String {
        match folder {
            Some(folder) => format!("cd '{}'; {script}", folder.to_string_lossy().replace('\'', r"'\''")),
            None => script.to_owned(),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub enum Ran {
    /// In the background, under this id.
    Started(i64),
    Finished(Finished),
}

pub async fn run(local: &Local, call: CallId, wanted: ShellCommand, live: &LiveOutput) -> Result<Ran> {
    process::check_script(&wanted.script)?;
    let running = local.own_processes().await?.iter().filter(|process| process.status.is_none()).count();
    ensure!(
        !wanted.background || running < MAX_PROCESSES,
        "{MAX_PROCESSES} jobs are running already. Kill one first."
    );
    let (config, bounds) = (local.config(), local.bounds());
    let bounds_taken = Instant::now();
    let workdir = other_folder(&bounds, wanted.workdir.as_deref())?;
    let line = ShellCommand::line(&wanted.script, workdir.as_deref());

    let cwd = workdir.as_ref().unwrap_or(&bounds.workspace);
    let (plan, checkout) = plan(local, &bounds, &wanted, &line, cwd).await?;
    let is_exposed = !plan.confined && local.approval() != Approval::Off;
    let exposure =
        if is_exposed { Exposure::of(&bounds, &wanted.script, cwd).await? } else { Exposure::default() };
    let mut permission =
        question::permission(&plan, &local.folder, &wanted.script, workdir.as_deref(), &exposure);
    if let Some(permission) = &mut permission {
        if is_exposed && config.tools.network != Network::Open {
            permission.why += " It would have the whole network.";
        }
        local.approver.approve(permission.clone()).await?;
    }
    let was_asked = permission.is_some();
    let are_fresh = || !was_asked && bounds_taken.elapsed() < BOUNDS_HOLD_FOR;
    let folder = workdir.as_ref().unwrap_or(&local.folder);
    let launch =
        Launch { local, config: &config, script: &wanted.script, folder, plan: &plan, checkout, is_exposed };
    // The scan comes after any question, since what is saved while one is open is not the command's work.
    let ((), mut early) = tokio::join!(biased; local.begin_call(call), async {
        if are_fresh() { Some(launch.prepare(bounds.clone()).await) } else { None }
    });
    if is_exposed {
        ensure!(
            Exposure::git_setup(&bounds, &wanted.script, cwd).await? == exposure.git,
            "Not run: git's settings, hooks or remotes changed while the question was open. Make the call again."
        );
    }
    if let Some(before) = exposure.files.as_ref().filter(|_| !wanted.is_alone) {
        ensure!(
            Exposure::files_now(&bounds, &wanted.script, cwd).await == *before,
            "Not run: files that it may run have changed since it was allowed. Make the call again."
        );
    }

    let prepared = match early.take_if(|_| are_fresh()) {
        Some(prepared) => prepared?,
        None => launch.prepare(local.bounds()).await?,
    };
    // One that came too early may hold a proxy.
    drop(early);
    let is_guarded =
        plan.confined && !wanted.background && !is_approved_git_setup(&plan, &bounds, &wanted.script, cwd);
    // Before the process, so that it is dropped after the process is killed.
    let guard = is_guarded.then(|| Guard::new(local, prepared.bounds, workdir.as_deref()));
    let started = Running::start(local, &line, prepared.command, prepared.link).await?;
    if wanted.background {
        return Ok(Ran::Started(started.leave(wanted.timeout)));
    }
    let mut finished = started.finish(wanted.timeout, plan.confined, live).await?;
    finished.is_locked_in = local.loan.is_some() && !local.may_leave_sandbox();
    if let Some(guard) = guard
        && let Some(verdict) = guard.review(call).await
    {
        finished.output = format!("{}\n[{verdict}]", finished.output.trim_end());
    }
    if !finished.status.succeeded() && !exposure.git.confined_hooks.is_empty() {
        finished.output = format!("{}\n[{HOOKS_ARE_CONFINED}]", finished.output.trim_end());
    }
    // What the command itself wrote, such as a build, does not end its standing approval.
    // What a background process or a subagent wrote meanwhile could not be told from that.
    if let Some((permission, before)) = permission.zip(exposure.files)
        && running == 0
        && wanted.is_alone
    {
        let after = Exposure::files_now(&bounds, &wanted.script, cwd).await;
        local.approver.renew(permission, before, after).await;
    }
    Ok(Ran::Finished(finished))
}

pub async fn run_typed(local: &Local, script: &str, live: &LiveOutput) -> Result<Finished> {
    ensure!(local.person.is_owner(), "Only the owner can run a command of their own.");
    process::check_script(script)?;
    let command = process::shell(&local.config(), script, &local.folder)?;
    Running::start(local, script, command, None).await?.finish(Duration::MAX, false, live).await
}

async fn plan(
    local: &Local,
    bounds: &Bounds,
    wanted: &ShellCommand,
    line: &str,
    cwd: &Path,
) -> Result<(Plan, Checkout)> {
    let plan_for = |risks| {
        let plan = Plan::new(local.approval(), sandbox::why_no_sandbox(), risks, wanted.unsandboxed);
        match (local.may_leave_sandbox(), &local.loan) {
            (true, _) => Ok(plan),
            (false, Some(_)) => plan.for_loan(wanted.unsandboxed),
            (false, None) => plan.for_operator(wanted.unsandboxed),
        }
    };
    let plan = plan_for(risk::assess(line))?;
    if !plan.confined || bounds.checkout.is_none() {
        return Ok((plan, Checkout::NotNeeded));
    }
    let (bounds, script, cwd) = (bounds.clone(), wanted.script.clone(), cwd.to_owned());
    let checkout = tokio::task::spawn_blocking(move || checkout::need(&bounds, &script, &cwd)).await??;
    let mut risks = plan.risks;
    risks.extend((checkout == Checkout::NeededByForce).then_some(Risk::OverwritesCheckout));
    Ok((plan_for(risks)?, checkout))
}

pub async fn warnings(local: &Local, script: &str) -> Result<Vec<String>> {
    let bounds = local.bounds();
    Ok(Exposure::of(&bounds, script, &bounds.workspace).await?.notes())
}

/// Whether the owner, who has allowed this command, saw all that it would change of git's setup.
fn is_approved_git_setup(plan: &Plan, bounds: &Bounds, script: &str, cwd: &Path) -> bool {
    plan.risks.contains(&Risk::GitSetup)
        && (prefix::simple_words(script).is_some_and(|words| risk::is_hook_installer(&words))
            || !Reach::of(bounds, script, cwd).runs_files)
}

/// Where `workdir` really leads, unless that is the workspace. It gives the command no more rights.
fn other_folder(bounds: &Bounds, workdir: Option<&str>) -> Result<Option<PathBuf>> {
    let Some(workdir) = workdir else { return Ok(None) };
    let folder = bounds.readable(workdir)?;
    if folder == bounds.workspace {
        return Ok(None);
    }
    ensure!(folder.is_dir(), "Bad arguments: `workdir` must be a folder that exists, and {workdir} is not.");
    Ok(Some(folder))
}
