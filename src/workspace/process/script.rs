//! Runs a script that the owner wrote, outside the sandbox.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};

use super::output::Spool;
use super::{ExitStatus, Tree, check_script, shell};
use crate::config::Config;
use crate::store::Store;

/// How long output is awaited once the script has ended, if something that it started holds the pipes.
const LINGER: Duration = Duration::from_secs(1);

pub struct ScriptRun {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// Each stream keeps its start and end past `max_bytes`. Nothing that the script starts outlives it.
pub async fn run_script(
    config: &Config,
    store: &Store,
    script: &str,
    cwd: &Path,
    timeout: Duration,
    max_bytes: usize,
) -> Result<ScriptRun> {
    check_script(script)?;
    let mut command = shell(config, script, cwd)?;
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let (tree, mut child) = Tree::spawn(store, None, script, command).await?;
    let (mut out, mut err) =
        child.stdout.take().zip(child.stderr.take()).context("The script has no pipes.")?;
    let (mut stdout, mut stderr) = (Spool::new(max_bytes), Spool::new(max_bytes));
    let read = async { tokio::join!(stdout.fill(&mut out), stderr.fill(&mut err)) };
    let status = super::read_until(read, tree.wait(&mut child, timeout), LINGER).await?;
    Ok(ScriptRun { status, stdout: stdout.text(), stderr: stderr.text() })
}
