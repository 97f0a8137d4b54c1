//! A scheduled job's script or gate, which runs outside the sandbox.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::config::Config;
use crate::domain::Person;
use crate::store::Store;
use crate::workspace::bounds::Bounds;
use crate::workspace::process::{self, ExitStatus, Spool, Tree};
use crate::workspace::unconfined;

/// How long output is awaited once the script has ended, if something that it started holds the pipes.
const LINGER: Duration = Duration::from_secs(1);

pub struct Script<'a> {
    pub text: &'a str,
    pub folder: &'a Path,
    /// Then it is guarded like any other command that the owner lets out of the sandbox.
    pub is_from_model: bool,
    /// Standard input.
    pub input: Option<&'a [u8]>,
    pub variables: &'a [(&'a str, &'a str)],
}

pub struct ScriptRun {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Script<'_> {
    /// Each stream keeps its start and end past `max_bytes`. Nothing that the script starts outlives it.
    pub async fn run(
        &self,
        config: &Config,
        store: &Store,
        timeout: Duration,
        max_bytes: usize,
    ) -> Result<ScriptRun> {
        process::check_script(self.text)?;
        let mut command = self.command(config)?;
        command.envs(self.variables.iter().copied()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if self.input.is_some() {
            command.stdin(Stdio::piped());
        }
        let (tree, mut child) = Tree::spawn(store, None, self.text, command).await?;
        let (mut out, mut err) =
            child.stdout.take().zip(child.stderr.take()).context("The script has no pipes.")?;
        let (mut stdout, mut stderr) = (Spool::new(max_bytes), Spool::new(max_bytes));
        let input = child.stdin.take().zip(self.input);
        let feed = async move {
            if let Some((mut pipe, input)) = input {
                // A script need not read it all.
                pipe.write_all(input).await.ok();
            }
        };
        let read = async { tokio::join!(feed, stdout.fill(&mut out), stderr.fill(&mut err)) };
        let status = process::read_until(read, tree.wait(&mut child, timeout), LINGER).await?;
        Ok(ScriptRun { status, stdout: stdout.text(), stderr: stderr.text() })
    }

    fn command(&self, config: &Config) -> Result<Command> {
        if self.is_from_model && unconfined::needs_guard(config) {
            let bounds = Bounds::new(config, &Person::owner(), self.folder);
            unconfined::shell(config, &bounds, self.text, self.folder)
        } else {
            process::shell(config, self.text, self.folder)
        }
    }
}
