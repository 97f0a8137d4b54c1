//! Running other programs, and making sure that none outlives its welcome.

mod output;
mod process_scan;
mod tree;

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::process::Command;

pub use output::{MAX_KEPT_BYTES, PAGE_BYTES, Spool, page};
pub use tree::{
    Tree, clean_up, forget, forget_session_processes, prune, stop, stop_own, stop_session_processes,
};

use crate::config::Config;
use crate::{secrets, words};

/// Linux takes no longer argument.
const MAX_SCRIPT_BYTES: usize = 128 * 1024 - 1;

/// Nobody is there to answer a prompt or to leave a pager.
const UNATTENDED: [(&str, &str); 6] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("NO_COLOR", "1"),
    ("PYTHONUNBUFFERED", "1"),
];

/// A command with no input, and no key or token in its environment.
pub fn command(config: &Config, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for name in secrets::credential_variables(std::env::vars_os()) {
        command.env_remove(name);
    }
    let kept = config.tools.keep_env.iter().filter_map(|name| Some((name, config.env(name)?)));
    command.envs(UNATTENDED).envs(kept).stdin(Stdio::null());
    command
}

pub fn check_script(script: &str) -> Result<()> {
    ensure!(!script.trim().is_empty(), "The command is empty.");
    ensure!(!script.contains('\0'), "The command holds a NUL character.");
    ensure!(script.len() <= MAX_SCRIPT_BYTES, "The command is over 128 KiB. Put it in a file and run that.");
    Ok(())
}

/// Without relative ones, which would let the workspace supply a program.
pub fn folders_on_path() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).filter(|folder| folder.is_absolute()).collect()
}

/// Bash where there is one, since that is what models and people write.
pub fn shell(config: &Config, script: &str, cwd: &Path) -> Result<Command> {
    shell_from(&folders_on_path(), config, script, cwd)
}

pub fn shell_from(folders: &[PathBuf], config: &Config, script: &str, cwd: &Path) -> Result<Command> {
    std::fs::create_dir_all(cwd)
        .with_context(|| format!("Cannot use {} as the working directory", cwd.display()))?;
    let bash = folders.iter().map(|folder| folder.join("bash")).find(|bash| bash.is_file());
    ensure!(bash.is_some() || Path::new("/bin/sh").exists(), "This system has no shell. Install bash.");
    let mut shell = command(config, bash.unwrap_or_else(|| "/bin/sh".into()));
    shell.args(["-c", "--", script]).current_dir(cwd).env("PWD", cwd);
    Ok(shell)
}

/// Reads until `end` comes, and then until the output closes or `linger` has passed.
pub async fn read_until<T>(read: impl Future, end: impl Future<Output = T>, linger: Duration) -> T {
    tokio::pin!(read, end);
    tokio::select! {
        _ = &mut read => end.await,
        outcome = &mut end => {
            tokio::time::timeout(linger, read).await.ok();
            outcome
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExitStatus {
    Exited(i32),
    Killed(i32),
    TimedOut(Duration),
    /// It outlived its shell, which alone could have told.
    Unknown,
}

impl ExitStatus {
    pub fn succeeded(self) -> bool {
        self == ExitStatus::Exited(0)
    }
}

impl From<std::process::ExitStatus> for ExitStatus {
    fn from(status: std::process::ExitStatus) -> ExitStatus {
        status
            .code()
            .map_or_else(|| ExitStatus::Killed(status.signal().unwrap_or_default()), ExitStatus::Exited)
    }
}

impl fmt::Display for ExitStatus {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            ExitStatus::Exited(status) => write!(f, "exit status {status}"),
            ExitStatus::Killed(signal) => write!(f, "killed by signal {signal}"),
            ExitStatus::TimedOut(limit) => write!(f, "timed out after {}", words::span(*limit)),
            ExitStatus::Unknown => write!(f, "exit status unknown"),
        }
    }
}
