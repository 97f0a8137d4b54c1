//! Asking git a question that runs nothing else.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::workspace::bounds::Bounds;

/// A configuration can include a pipe that never closes.
const TIMEOUT: Duration = Duration::from_secs(10);

/// What git printed, or `None` if it failed or is not installed. It is an error if git hangs.
pub fn query(bounds: &Bounds, folder: &Path, arguments: &[&str], input: &[u8]) -> Result<Option<String>> {
    let mut programs = bounds.trusted_path().into_iter().map(|folder| folder.join("git"));
    let Some(git) = programs.find(|git| git.is_file()) else { return Ok(None) };
    let mut command = Command::new(git);
    command.args(["-c", "core.fsmonitor="]).args(arguments).current_dir(folder).env_clear();
    let is_git_setting = |name: &str| {
        ["HOME", "XDG_CONFIG_HOME", "GIT_CEILING_DIRECTORIES"].contains(&name)
            || name.starts_with("GIT_CONFIG_")
    };
    command.envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_git_setting)));
    // A partial clone would fetch what it lacks.
    command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "none");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let Ok(mut child) = command.spawn() else { return Ok(None) };

    let (mut stdin, mut stdout) = child.stdin.take().zip(child.stdout.take()).context("git has no pipes")?;
    let input = input.to_vec();
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || stdin.write_all(&input));
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        sender.send(stdout.read_to_end(&mut bytes).map(|_| bytes)).ok();
    });
    let printed = receiver.recv_timeout(TIMEOUT);
    if printed.is_err() {
        child.kill().ok();
    }
    let status = child.wait()?;
    let printed = printed.with_context(|| format!("git hangs on its settings in {}", folder.display()))??;
    Ok(status.success().then(|| String::from_utf8_lossy(&printed).into_owned()))
}
