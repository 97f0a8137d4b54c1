//! The command line: wiring the parts together for each subcommand.

mod acp;
mod args;
mod backend;
mod chat;
mod connect;
mod core;
mod cron;
mod doctor;
mod gateway;
mod import;
#[cfg(target_os = "linux")]
pub mod init;
mod logging;
mod login;
mod mcp;
mod model;
mod monitor;
mod output;
mod pair;
mod print;
mod service;
mod sessions;
mod setup;
mod signals;
mod snapshot;
mod stdio;
mod system;
mod table;
mod token;
#[cfg(test)]
pub mod toy;
mod usage;
mod web;
mod wrap;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::Result;
use baton_api::PlatformSpec;
use clap::{CommandFactory, Parser};

use self::args::{ChatFlags, Cli, Command, Place};
use self::output::{nobody_reads, say, show, tell, tell_asides};
use crate::config::Paths;
use crate::domain::Platform;
use crate::misuse::misuse;
use crate::remote::Target;
use crate::{client, store};

/// The one list of chat platforms.
static PLATFORMS: &[&PlatformSpec] =
    &[&baton_telegram::SPEC, &baton_discord::SPEC, &baton_matrix::SPEC, &baton_slack::SPEC];

pub fn main() -> ExitCode {
    Platform::register(PLATFORMS);
    let cli = Cli::parse();
    let serves = matches!(cli.command, Some(Command::Gateway));
    logging::start(serves);
    let mut runtime = if serves {
        tokio::runtime::Builder::new_multi_thread()
    } else {
        tokio::runtime::Builder::new_current_thread()
    };
    let workers = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4));
    let outcome = runtime.worker_threads(workers).enable_all().build().map_err(anyhow::Error::from).and_then(
        |runtime| {
            let outcome = runtime.block_on(run(cli));
            runtime.shutdown_background();
            outcome
        },
    );
    outcome.and_then(|status| output::check_written().map(|()| status)).unwrap_or_else(|error| {
        tell(&format!("baton: {}", store::explain(&error)));
        ExitCode::from(if client::is_refusal(&error) { 2 } else { 1 })
    })
}

async fn run(cli: Cli) -> Result<ExitCode> {
    let paths = Paths::find(cli.config.as_deref())?;
    let server = || Target::find(&paths, cli.server.as_deref());
    let Some(command) = cli.command else {
        let one_shot = cli.chat.print.is_some() || cli.chat.json || !at_a_terminal();
        return if one_shot {
            print::run(&paths, server()?, &cli.chat).await
        } else {
            chat::run(&paths, server()?, &cli.chat).await
        };
    };
    if cli.chat != ChatFlags::default() {
        return Err(misuse!(
            "-c, -r, -s, -p and --json are for chatting. Leave them out before a subcommand."
        ));
    }
    match command.place() {
        Place::Store if let Some(Target { url, .. }) = server()? => {
            return Err(misuse!(
                "This machine uses the sessions of {url}, so run that command there. A chat has /search, /usage, /cron and \
                 /snapshot. `baton disconnect` goes back to this machine's own."
            ));
        }
        Place::Here if cli.server.is_some() => {
            return Err(misuse!("That command acts on this machine. Leave --server out."));
        }
        _ => {}
    }
    match command {
        Command::Connect { url, name } => connect::connect(&paths, &url, name).await,
        Command::Disconnect => connect::disconnect(&paths),
        Command::Lend { folders } => connect::lend(&paths, server()?, &folders).await,
        Command::Web { no_open } => web::run(&paths, server()?, !no_open).await,
        Command::Acp => acp::run(&paths, cli.server.as_deref()).await,
        Command::ServeStdio => stdio::run(&paths).await,
        Command::Sessions(sessions::Action::List { json }) if let Some(server) = server()? => {
            sessions::list_on(&paths, server, json).await
        }
        Command::Setup { platform } => setup::run(&paths, platform.as_deref()).await,
        Command::Login(arguments) => login::run(&paths, arguments).await,
        Command::Mcp(action) => mcp::run(&paths, action).await,
        Command::Doctor => doctor::run(&paths, server()?).await,
        Command::Service(action) => service::run(&paths, server()?, action),
        Command::Import(source) => import::run(&paths, source).await,
        Command::Gateway => gateway::run(&paths).await,
        Command::Sessions(action) => sessions::run(&paths, action).await,
        Command::Usage { session } => usage::run(&paths, session.as_deref()),
        Command::Cron { action } => cron::run(&paths, action).await,
        Command::Snapshot { action } => snapshot::run(&paths, action).await,
        Command::Token(action) => token::run(&paths, action).await,
        Command::Pair { user } => pair::run(&paths, &user).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "baton", &mut script);
            say(&String::from_utf8_lossy(&script));
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn at_a_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}
