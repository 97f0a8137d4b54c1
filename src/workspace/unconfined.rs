//! Keeps what runs outside the sandbox from taking a program or a hook from inside it unawares.

use std::env::{join_paths, split_paths, var_os};
use std::path::Path;

use anyhow::Result;
use tokio::process::Command;

use super::bounds::Bounds;
use super::links::real;
use super::{git, process, why_no_sandbox};
use crate::config::{Approval, Config, expand_home};

/// Each lists folders or files that code is loaded from.
const SEARCH_PATHS: &str = "LD_LIBRARY_PATH LD_PRELOAD LD_AUDIT PYTHONPATH PYTHONHOME NODE_PATH PERL5LIB RUBYLIB \
    CDPATH GIT_EXEC_PATH GIT_TEMPLATE_DIR BASH_ENV";
/// Each holds a command line, or options that can name a file to run.
const COMMAND_LINES: &str = "GIT_SSH GIT_SSH_COMMAND GIT_ASKPASS GIT_PROXY_COMMAND GIT_EXTERNAL_DIFF SSH_ASKPASS \
    SUDO_ASKPASS NODE_OPTIONS";

/// Without a sandbox there is no inside.
pub fn needs_guard(config: &Config) -> bool {
    config.tools.approval != Approval::Off && why_no_sandbox().is_none()
}

pub fn shell(config: &Config, bounds: &Bounds, script: &str, cwd: &Path) -> Result<Command> {
    let mut command = process::shell_from(&bounds.trusted_path(), config, script, cwd)?;
    guard_environment(&mut command, bounds)?;
    git::confine_hooks(&mut command, config, bounds)?;
    Ok(command)
}

/// Drops whatever would load code from where the sandbox can write.
pub fn guard_environment(command: &mut Command, bounds: &Bounds) -> Result<()> {
    command.env("PATH", join_paths(bounds.trusted_path())?);
    for (name, value) in SEARCH_PATHS.split_whitespace().filter_map(|name| Some((name, var_os(name)?))) {
        let kept: Vec<_> = split_paths(&value).filter(|path| !bounds.can_supply(path)).collect();
        if kept.is_empty() {
            command.env_remove(name);
        } else {
            command.env(name, join_paths(kept)?);
        }
    }
    for (name, value) in COMMAND_LINES.split_whitespace().filter_map(|name| Some((name, var_os(name)?))) {
        let value = value.to_string_lossy();
        let mut paths = value.split([' ', '=', '\'', '"']).filter(|word| word.contains('/'));
        let is_exposed = |path: &Path| bounds.can_supply(path) && !bounds.hides(&real(path));
        if paths.any(|path| is_exposed(&expand_home(Path::new(path)))) {
            command.env_remove(name);
        }
    }
    Ok(())
}
