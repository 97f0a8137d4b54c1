//! Running the model's commands: the question, the sandbox, then the process.

mod plan;
mod prefix;
mod question;
mod risk;
mod running;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};

pub use running::Finished;

use super::bounds::Bounds;
use super::{Local, Workspace, process, sandbox};
use plan::Plan;
use running::Running;

const MAX_PROCESSES: usize = 16;

pub struct ShellCommand {
    pub script: String,
    pub workdir: Option<String>,
    pub background: bool,
    pub timeout: Duration,
    pub unsandboxed: bool,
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

pub enum Ran {
    /// In the background, under this id.
    Started(i64),
    Finished(Finished),
}

pub async fn run(local: &Local, wanted: ShellCommand) -> Result<Ran> {
    let (config, bounds) = (local.config(), local.bounds());
    process::check_script(&wanted.script)?;
    let workdir = other_folder(&bounds, wanted.workdir.as_deref())?;
    let line = ShellCommand::line(&wanted.script, workdir.as_deref());
    let running = local.own_processes().await?.iter().filter(|process| process.status.is_none()).count();
    ensure!(
        !wanted.background || running < MAX_PROCESSES,
        "{MAX_PROCESSES} jobs are running already. Kill one first."
    );

    let plan = Plan::new(config.tools.approval, sandbox::why_no_sandbox(), &line, wanted.unsandboxed);
    if let Some(permission) = question::permission(&plan, &local.folder, &wanted.script, workdir.as_deref()) {
        local.approver.approve(permission).await?;
    }
    let mut command = process::shell(&config, &wanted.script, workdir.as_ref().unwrap_or(&local.folder))?;
    if plan.confined {
        sandbox::confine(&mut command, &local.bounds())?;
    }
    // After any question, since what is saved while one is open is not the command's work.
    local.begin_call().await;
    let running = Running::start(local, &line, command).await?;
    if wanted.background {
        return Ok(Ran::Started(running.leave(wanted.timeout)));
    }
    running.finish(wanted.timeout, plan.confined).await.map(Ran::Finished)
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
