//! `baton connect`, `baton disconnect` and `baton lend`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::core::current_folder;
use super::setup::ask;
use super::signals::Signals;
use super::{say, tell, tell_asides};
use crate::config::{Config, Paths, expand_home};
use crate::domain::{Folder, OWNER, SERVER, is_lender_name};
use crate::misuse::misuse;
use crate::remote::{Connection, Lending, ServerUrl, TOKEN_VARIABLE, Target};
use crate::store::LenderKind;
use crate::workspace::lending::{Lender, may_leave_sandbox};
use crate::workspace::{is_off_limits, why_no_sandbox};

pub async fn connect(paths: &Paths, url: &str, name: Option<String>) -> Result<ExitCode> {
    let url = ServerUrl::parse(url)?;
    if name.as_ref().is_some_and(|name| !is_lender_name(name)) {
        return Err(misuse!(
            "A machine's name is up to 64 letters, digits, dots, hyphens and underscores, and is not `{SERVER}`."
        ));
    }
    url.warning().inspect(|warning| tell(warning));
    let token = match Target::token_in_environment(paths)? {
        _ if url.is_ssh() => None,
        Some(token) => Some(token),
        None => {
            let typed = ask::secret("Token, from `baton token create laptop` on the server").ok().flatten();
            Some(
                typed
                    .ok_or_else(|| {
                        misuse!("That takes a token. Paste it when asked, or set {TOKEN_VARIABLE}.")
                    })?
                    .into(),
            )
        }
    };
    let target = Target { url, token, name };
    let about = without_retries(paths, target.clone())?.about().await?;
    target.save(paths)?;
    say(&format!(
        "Connected to {}, which runs Baton {}. `baton` now opens its sessions.",
        target.url, about.version
    ));
    if about.person == OWNER {
        let machine = target.machine(&about);
        say(&format!(
            "They know this machine as {machine}, and work in the folder that they were begun in. `baton lend` keeps a folder in their reach."
        ));
    }
    Ok(ExitCode::SUCCESS)
}

/// A connection for a command that asks the server something and exits.
pub fn without_retries(paths: &Paths, target: Target) -> Result<Arc<Connection>> {
    // Loading the settings puts their proxies into effect.
    Config::load(paths)?;
    Ok(Connection::new(target, Duration::ZERO, tell_asides()))
}

pub fn disconnect(paths: &Paths) -> Result<ExitCode> {
    say(match Target::forget(paths)? {
        true => {
            "Disconnected: `baton` opens this machine's own sessions again. What is running now stays connected, and a token stays valid until `baton token revoke` on the server."
        }
        false => "This machine is not connected to a server.",
    });
    Ok(ExitCode::SUCCESS)
}

pub async fn lend(paths: &Paths, server: Option<Target>, named: &[PathBuf]) -> Result<ExitCode> {
    let target =
        server.ok_or_else(|| misuse!("There is no server to lend to. Run `baton connect URL` first."))?;
    let config = Config::load(paths)?;
    let folders = folders_to_lend(&config, named)?;
    target.url.warning().inspect(|warning| tell(warning));
    let connection = Connection::new(target, Duration::MAX, tell_asides());
    let about = connection.await_server().await?;
    let machine = connection.target().machine(&about);
    let lender =
        Lender::open(&config, &about.identity, machine.clone(), LenderKind::Service, folders.clone()).await?;
    let lending = Lending::start(connection.clone(), lender).await?;
    let mut signals = Signals::catch()?;
    for folder in folders {
        tell(&format!("Lending {} to {}.", Folder::on(&machine, folder), connection.target().url));
    }
    if let Some(why) = why_no_sandbox().filter(|_| !may_leave_sandbox(&config)) {
        tell(&format!(
            "No command will run, since there is no sandbox here: {why}. `lend.unsandboxed` allows commands without one."
        ));
    }
    let may_linger = tokio::select! {
        _ = signals.terminate.recv() => false,
        _ = signals.interrupt.recv() => true,
        _ = signals.hangup.recv() => true,
        Some(refusal) = lending.refused() => return Err(refusal.into()),
    };
    if may_linger {
        signals.await_commands(lending.lender.finish_calls()).await;
    }
    lending.close().await;
    Ok(ExitCode::SUCCESS)
}

/// Those that are named, or else the current one, without their links.
pub fn folders_to_lend(config: &Config, named: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let check = |path: &PathBuf| match expand_home(path).canonicalize() {
        Ok(folder) if is_off_limits(config, &folder) => {
            Err(misuse!("{} holds credentials or Baton's own state. Lend another folder.", folder.display()))
        }
        Ok(folder) if folder.is_dir() && folder.to_str().is_some() => Ok(folder),
        Ok(_) => Err(misuse!("{} is not a folder with a name in UTF-8. Lend another.", path.display())),
        Err(error) => Err(misuse!("Cannot lend {}: {error}. Check the path.", path.display())),
    };
    if named.is_empty() { Ok(vec![check(&current_folder()?)?]) } else { named.iter().map(check).collect() }
}

/// `folder` is free of links.
pub fn holds_home(folder: &Path) -> bool {
    std::env::home_dir()
        .and_then(|home| home.canonicalize().ok())
        .is_some_and(|home| home.starts_with(folder))
}
