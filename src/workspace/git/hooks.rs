//! Keeps git's hooks in the sandbox while git itself runs outside it.
//!
//! A hook may be the model's, or run the model's code. So git is pointed at wrappers in Baton's state
//! folder. Each starts this binary, which finds the real hook and runs it confined.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{Access, access};
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::repository::text;
use crate::config::{Config, Network};
use crate::workspace::bounds::Bounds;
use crate::workspace::links::real;
use crate::workspace::{disk, network, sandbox};

/// Not `push-to-checkout` and `proc-receive`, which change what git does merely by being there.
pub const HOOKS: &str = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit \
    prepare-commit-msg commit-msg post-commit pre-rebase post-checkout post-merge pre-push post-rewrite \
    reference-transaction pre-auto-gc sendemail-validate post-index-change pre-receive update post-receive \
    post-update p4-changelist p4-prepare-changelist p4-post-changelist p4-pre-submit";

const FLAG: &str = "--run-git-hook";
const WRAPPER: &str = "#!/bin/sh\nexec \"$BATON_HOOK_RUNNER\" --run-git-hook \"${0##*/}\" \"$@\"\n";
const RUNNER: &str = "BATON_HOOK_RUNNER";
const SANDBOX: &str = "BATON_HOOK_SANDBOX";
/// How git hands `-c` to its children. Unlike `GIT_CONFIG_COUNT`, every version reads it.
const PARAMETERS: &str = "GIT_CONFIG_PARAMETERS";

#[derive(Serialize, Deserialize)]
struct HookSandbox {
    bounds: Bounds,
    network: Network,
    /// What was added to [`PARAMETERS`].
    added: String,
    /// Baton's own, with any folder that the sandbox can write.
    path: Option<OsString>,
}

pub fn confine_hooks(command: &mut Command, config: &Config, bounds: &Bounds) -> Result<()> {
    let wrappers = real(&config.paths.run()).join("git-hooks");
    install(&wrappers).context("Cannot set up the sandbox for git's hooks")?;
    let folder = wrappers.to_string_lossy().replace('\'', r"'\''");
    let added = format!("'core.hooksPath={folder}' 'core.fsmonitor='");
    let inherited = std::env::var(PARAMETERS).unwrap_or_default();
    command.env(PARAMETERS, format!("{inherited} {added}").trim());
    let sandbox = HookSandbox {
        bounds: bounds.clone(),
        network: config.tools.network,
        added,
        path: std::env::var_os("PATH"),
    };
    command.env(SANDBOX, serde_json::to_string(&sandbox)?);
    // The binary's own path may be writable, or hold another version by now.
    command.env(RUNNER, format!("/proc/{}/exe", std::process::id()));
    Ok(())
}

fn install(folder: &Path) -> Result<()> {
    for wrapper in HOOKS.split_whitespace().map(|name| folder.join(name)) {
        if text(&wrapper).as_deref() != Some(WRAPPER) {
            disk::write(&wrapper, WRAPPER.as_bytes())?;
        }
        std::fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o700))?;
    }
    Ok(())
}

pub fn is_executable(file: &Path) -> bool {
    file.is_file() && access(file, Access::EXEC_OK).is_ok()
}

/// Called first thing in `main`. In the process that a wrapper starts, it does not return.
pub fn run_if_git_hook() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|argument| argument != FLAG) {
        return;
    }
    let name = arguments.next().unwrap_or_default().to_string_lossy().into_owned();
    let outcome = run(&name, arguments.collect());
    if let Err(error) = &outcome {
        eprintln!("Baton cannot run the {name} hook in the sandbox: {error:#}");
    }
    std::process::exit(outcome.is_err().into());
}

/// Becomes the hook. It returns only if there is none.
fn run(name: &str, arguments: Vec<OsString>) -> Result<()> {
    let HookSandbox { bounds, network, added, path } = serde_json::from_str(&std::env::var(SANDBOX)?)?;
    let parameters = std::env::var(PARAMETERS).unwrap_or_default().replace(&added, "");
    let hook = find(name, parameters.trim())?;
    if !is_executable(&hook) {
        return Ok(());
    }
    if text(&real(&hook)).is_some_and(|script| is_from_git_lfs(name, &script)) {
        return Err(std::process::Command::new("git").args(["lfs", name]).args(arguments).exec().into());
    }
    let mut command = Command::new(hook);
    command.args(arguments).current_dir(std::env::current_dir()?).env_remove(SANDBOX).env_remove(RUNNER);
    command.env(PARAMETERS, parameters.trim()).envs(path.map(|path| ("PATH", path)));
    if network != Network::Open {
        network::cut_off(&mut command, &bounds)?;
    }
    sandbox::confine(&mut command, &bounds, network)?;
    Err(command.into_std().exec().into())
}

fn find(name: &str, parameters: &str) -> Result<PathBuf> {
    let mut git = std::process::Command::new("git");
    let found = git.args(["rev-parse", "--git-path", "hooks"]).env(PARAMETERS, parameters).output()?;
    // While `git init` or `git clone` makes a repository there is none to find.
    let is_unborn = name == "reference-transaction" && !found.status.success();
    ensure!(found.status.success() || is_unborn, "{}", String::from_utf8_lossy(&found.stderr).trim());
    let folder = if is_unborn { "/dev/null".into() } else { String::from_utf8(found.stdout)? };
    Ok(std::env::current_dir()?.join(folder.trim_end_matches('\n')).join(name))
}

/// That hook uploads large files, which takes the user's credentials. Git LFS is run in its place.
fn is_from_git_lfs(name: &str, script: &str) -> bool {
    let mut lines = script.lines().filter(|line| {
        !line.is_empty() && !line.starts_with('#') && !line.starts_with("command -v git-lfs ")
    });
    ["pre-push", "post-checkout", "post-commit", "post-merge"].contains(&name)
        && lines.next() == Some(&format!("git lfs {name} \"$@\""))
        && lines.next().is_none()
}
