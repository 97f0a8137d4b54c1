//! `baton service`: the gateway, or `baton lend`, as a service of the user's own.

mod launchd;
mod systemd;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, anyhow};
use clap::Subcommand;

use super::connect::{folders_to_lend, holds_home};
use super::core::load_settings;
use super::{say, tell};
use crate::config::{self, Config, Paths};
use crate::domain::Platform;
use crate::misuse::misuse;
use crate::remote::Target;
use crate::{provider, secrets, store};

const MARK: &str = "Written by `baton service install`";
const RESTART_SECONDS: u32 = 5;
/// `baton lend` ends if its key is refused, and servers ban a machine that keeps trying.
const RESTART_SECONDS_OVER_SSH: u32 = 300;
/// What the gateway and its commands need of the shell that installs them.
const CARRIED: [&str; 15] = [
    "PATH",
    "LANG",
    "TZ",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "OLLAMA_HOST",
    "AZURE_OPENAI_ENDPOINT",
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "ALL_PROXY",
    "all_proxy",
    "NO_PROXY",
    "no_proxy",
];

#[derive(Subcommand)]
pub enum Action {
    /// Start the gateway, or on a connected machine `baton lend`, now and from now on; run it again after an upgrade
    Install {
        /// On a connected machine, the folders to lend; by default this one
        folders: Vec<PathBuf>,
    },
    /// Say whether the service is running
    Status,
    /// Stop the service and remove it; settings and sessions stay
    Uninstall,
}

/// How the service is started.
struct Launch {
    program: String,
    arguments: Vec<String>,
    environment: Vec<(&'static str, String)>,
    home: String,
    restart_seconds: u32,
}

trait Manager {
    fn file(&self) -> PathBuf;
    fn definition(&self, launch: &Launch) -> Result<String>;
    /// How a definition names its state folder.
    fn home_setting(&self, home: &str) -> String;
    /// How a definition holds one of its arguments.
    fn argument(&self, word: &str) -> String;
    /// Starts it afresh, and at each login.
    fn start(&self) -> Result<()>;
    /// Stops it, and removes its file.
    fn remove(&self) -> Result<()>;
    /// Whether it runs, and the manager's account of it.
    fn status(&self) -> Result<(bool, String)>;
    fn advice(&self, launch: &Launch) -> String;
}

pub fn run(paths: &Paths, server: Option<Target>, action: Action) -> Result<ExitCode> {
    let manager: &dyn Manager = if cfg!(target_os = "macos") { &launchd::Launchd } else { &systemd::Systemd };
    let file = manager.file();
    let installed = config::read_text(&file)?;
    if installed.as_ref().is_some_and(|text| !text.contains(MARK)) && !matches!(action, Action::Status) {
        return Err(misuse!(
            "Baton did not write {}, and left it alone. Move it away first.",
            file.display()
        ));
    }
    match (action, installed) {
        (Action::Install { folders }, installed) => {
            let config = load_settings(paths)?;
            let is_over_ssh = server.as_ref().is_some_and(|server| server.url.is_ssh());
            let launch = launch(paths, subcommand(&config, server, &folders)?, is_over_ssh)?;
            install(&config, manager, launch, installed)?
        }
        (Action::Uninstall, None) => say("The service is not installed."),
        (Action::Uninstall, Some(_)) => {
            manager.remove()?;
            say(&format!("Removed the service. Settings and sessions stay in {}.", paths.home.display()));
        }
        (Action::Status, None) => {
            say("The service is not installed. `baton service install` does that.");
            if store::gateway_is_running(paths) {
                say("A gateway is running outside it.");
            }
            return Ok(ExitCode::FAILURE);
        }
        (Action::Status, Some(_)) => {
            let (runs, account) = manager.status()?;
            say(&secrets::mask(account.trim_end()));
            if !runs {
                say(
                    "The service is not running. `baton doctor` looks for the cause, and `baton service install` starts it.",
                );
                return Ok(ExitCode::FAILURE);
            }
            say("The service is running.");
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// What the service runs, with its arguments.
fn subcommand(config: &Config, server: Option<Target>, folders: &[PathBuf]) -> Result<Vec<String>> {
    if server.is_none() {
        return match folders {
            [] => Ok(vec!["gateway".into()]),
            _ => Err(misuse!(
                "Folders are lent to a server. Run `baton connect URL` first, or leave them out."
            )),
        };
    }
    let lent = folders_to_lend(config, folders)?;
    if folders.is_empty() && holds_home(&lent[0]) {
        return Err(misuse!(
            "That would lend all of {}. Name the folders, as in `baton service install ~/code`.",
            lent[0].display()
        ));
    }
    Ok(["lend".into()].into_iter().chain(lent.iter().map(|folder| folder.display().to_string())).collect())
}

fn install(config: &Config, manager: &dyn Manager, launch: Launch, installed: Option<String>) -> Result<()> {
    let (paths, file) = (&config.paths, manager.file());
    if installed.as_ref().is_some_and(|text| !text.contains(&manager.home_setting(&launch.home))) {
        return Err(misuse!(
            "{} serves another state folder. Run `baton service uninstall` first.",
            file.display()
        ));
    }
    let subcommand = &launch.arguments[0];
    if installed.as_ref().is_some_and(|text| !text.contains(&manager.argument(subcommand))) {
        let running = if subcommand == "lend" { "gateway" } else { "lend" };
        return Err(misuse!(
            "The service runs `baton {running}`. To have it run `baton {subcommand}` instead, run `baton service uninstall` first."
        ));
    }
    let is_displaced = installed.is_none() && store::gateway_is_running(paths);
    let definition = manager.definition(&launch)?;
    paths.create_home()?;
    let folder = file.parent().unwrap_or(Path::new("/"));
    std::fs::create_dir_all(folder).with_context(|| format!("Cannot create {}", folder.display()))?;
    config::write_private(&file, definition.as_bytes())?;
    if let Err(error) = manager.start() {
        if installed.is_none() {
            manager.remove().or_else(|_| std::fs::remove_file(&file)).ok();
        }
        return Err(error);
    }
    say(&format!("Installed and started {}.\n{}", file.display(), manager.advice(&launch)));
    if subcommand == "lend" {
        say(&format!("It runs `baton {}`.", launch.arguments.join(" ")));
        return Ok(());
    }
    if is_displaced {
        tell("Another gateway is running. The service takes over once you stop that one.");
    }
    for name in only_in_shell(config) {
        let file = paths.env_file();
        tell(&format!(
            "The service will not see {name}, which only this shell has. Add it to {}.",
            file.display()
        ));
    }
    Ok(())
}

fn launch(paths: &Paths, mut arguments: Vec<String>, is_over_ssh: bool) -> Result<Launch> {
    let text = |path: &Path| {
        path.to_str().map(str::to_owned).ok_or_else(|| misuse!("{} is not UTF-8. Rename it.", path.display()))
    };
    if paths.config != paths.home.join("bot.toml") {
        arguments.extend(["--config".into(), text(&paths.config)?]);
    }
    Ok(Launch {
        program: text(&std::env::current_exe()?)?,
        arguments,
        environment: CARRIED.into_iter().filter_map(|name| Some((name, std::env::var(name).ok()?))).collect(),
        home: text(&paths.home)?,
        restart_seconds: if is_over_ssh { RESTART_SECONDS_OVER_SSH } else { RESTART_SECONDS },
    })
}

/// The keys and tokens in use that are in the environment but not in `.env`.
fn only_in_shell(config: &Config) -> Vec<String> {
    let endpoints =
        provider::known_models(config).into_iter().flat_map(|model| provider::resolve(config, &model));
    let tokens = Platform::all().flat_map(|platform| {
        platform
            .spec()
            .secrets
            .iter()
            .filter(move |secret| !config.platform(platform).secrets.contains_key(secret.key))
    });
    let mut names: Vec<_> = endpoints
        .filter_map(|(endpoint, _)| endpoint.key_variable)
        .chain(tokens.map(|secret| secret.variable.to_owned()))
        .filter(|name| config.env(name).is_some() && !config.env_file.contains_key(name))
        .collect();
    names.sort();
    names.dedup();
    names
}

/// Whether the program succeeded, and all that it printed.
fn output_of(program: &str, arguments: &[&str]) -> Result<(bool, String)> {
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output().map_err(|error| {
        anyhow!(
            "Cannot run {program}: {error}. Without it, run `baton gateway` or `baton lend` under a supervisor of your own."
        )
    })?;
    Ok((output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into()))
}

fn run_checked(program: &str, arguments: &[&str], fix: &str) -> Result<()> {
    match output_of(program, arguments)? {
        (true, _) => Ok(()),
        (false, said) => Err(anyhow!("`{program} {}` failed: {}\n{fix}", arguments.join(" "), said.trim())),
    }
}
