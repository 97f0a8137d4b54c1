//! The command line: arguments, and wiring the parts together for each.

mod acp;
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

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::OnceLock;

use anyhow::Result;
use baton_api::{Aside, PlatformSpec, SessionChoice};
use clap::{Args, CommandFactory, Parser, Subcommand};
use tokio::sync::mpsc::{self, UnboundedSender};

use crate::config::Paths;
use crate::domain::{OWNER, Platform};
use crate::misuse::misuse;
use crate::remote::{self, Target};
use crate::{client, secrets, store};

/// An LLM agent with one conversation across the terminal, editors, Telegram, Discord, Matrix and Slack.
#[derive(Parser)]
#[command(name = "baton", version)]
struct Cli {
    #[command(flatten)]
    talk: Talk,
    /// Read this file instead of bot.toml in $BATON_HOME (by default ~/.baton)
    #[arg(long, value_name = "PATH", global = true)]
    config: Option<PathBuf>,
    /// Use this server for one run, with the token in $BATON_TOKEN
    #[arg(long, value_name = "URL", global = true)]
    server: Option<String>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Args, Default, PartialEq)]
struct Talk {
    /// Resume the latest session, or the named one
    #[arg(short = 'c', long = "continue", value_name = "NAME", group = "which")]
    latest: Option<Option<String>>,
    /// Resume that session
    #[arg(short, long, value_name = "ID_OR_NAME", group = "which")]
    resume: Option<String>,
    /// Use that session, creating it if needed
    #[arg(short, long, value_name = "NAME", group = "which")]
    session: Option<String>,
    /// Send one message or slash command, print the reply and exit; piped input is appended
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true, value_parser = not_a_flag)]
    print: Option<String>,
    /// With -p, print one JSON event a line
    #[arg(long)]
    json: bool,
}

impl Talk {
    fn session_choice(&self) -> SessionChoice {
        match (&self.resume, &self.latest, &self.session) {
            (Some(wanted), ..) | (_, Some(Some(wanted)), _) => SessionChoice::Existing(wanted.clone()),
            (_, Some(None), _) => SessionChoice::Latest,
            (.., Some(name)) => SessionChoice::Named(name.clone()),
            _ => SessionChoice::New,
        }
    }
}

/// A message may start with a hyphen, but `-p --json` has left the message out.
fn not_a_flag(text: &str) -> Result<String, &'static str> {
    let is_it = |flag: &clap::Arg| {
        flag.get_long().is_some_and(|long| text == format!("--{long}"))
            || flag.get_short().is_some_and(|short| text == format!("-{short}"))
    };
    if text.starts_with('-') && Cli::command().get_arguments().any(is_it) {
        return Err("that is a flag. Put the message right after -p, or leave -p out if it is piped in");
    }
    Ok(text.into())
}

#[derive(Subcommand)]
enum Command {
    /// Choose a model, connect chat platforms, and link your accounts
    Setup {
        /// Set up only this: telegram, discord, matrix or slack
        platform: Option<String>,
    },
    /// Sign in to OpenRouter, or to OpenAI with a ChatGPT plan
    Login(login::Arguments),
    /// List the MCP servers' tools, or sign in to a server
    #[command(subcommand)]
    Mcp(mcp::Action),
    /// Check the settings, providers, platforms, database, sandbox and gateway
    Doctor,
    /// Keep the gateway running, or `baton lend` on a connected machine, with systemd or launchd
    #[command(subcommand)]
    Service(service::Action),
    /// Serve the chat platforms, the API and scheduled jobs
    Gateway,
    /// List, search, follow, export or delete your sessions
    #[command(subcommand)]
    Sessions(sessions::Action),
    /// Show what a session, today and this month have cost, by model, person and job
    Usage {
        /// By default, the latest
        session: Option<String>,
    },
    /// Add, list and run scheduled jobs
    Cron {
        #[command(subcommand)]
        action: Option<cron::Action>,
    },
    /// List, create, restore or prune snapshots of the settings and the database
    Snapshot {
        #[command(subcommand)]
        action: Option<snapshot::Action>,
    },
    /// Print a code that links a chat account, with a link and a QR code for Telegram
    Pair {
        /// Whom the code is for; any name but `owner` is a member
        #[arg(default_value = OWNER)]
        user: String,
    },
    /// Open the web page with a single-use sign-in link, and serve it if no gateway does
    Web {
        /// Only print the link
        #[arg(long)]
        no_open: bool,
    },
    /// Serve an editor over the Agent Client Protocol, on standard input and output
    Acp,
    /// Create, list or revoke the tokens of the API
    #[command(subcommand)]
    Token(token::Action),
    /// Make this machine a client of a server: https://…, http://… or ssh://host
    Connect {
        url: String,
        /// What sessions call this machine. By default the token's name or, over SSH, the host name
        #[arg(long)]
        name: Option<String>,
    },
    /// Go back to this machine's own sessions
    Disconnect,
    /// Keep folders, by default this one, available to the server's sessions
    Lend { folders: Vec<PathBuf> },
    #[command(name = remote::SUBCOMMAND, hide = true)]
    ServeStdio,
    /// Move in from another agent
    #[command(subcommand)]
    Import(import::Source),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// What a command acts on.
enum Place {
    /// `state.db`, which a connected machine does not use.
    Store,
    Here,
    /// The server, if there is one.
    Either,
}

impl Command {
    fn place(&self) -> Place {
        use Command::*;
        match self {
            Acp | Lend { .. } | Web { .. } | Doctor | Sessions(sessions::Action::List { .. }) => {
                Place::Either
            }
            Sessions(_)
            | Usage { .. }
            | Cron { .. }
            | Snapshot { .. }
            | Pair { .. }
            | Token(_)
            | Import(_) => Place::Store,
            Setup { .. }
            | Login(_)
            | Mcp(_)
            | Service(_)
            | Gateway
            | Connect { .. }
            | Disconnect
            | ServeStdio
            | Completions { .. } => Place::Here,
        }
    }
}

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
    let outcome = outcome.and_then(|status| match OUTPUT_LOST.get() {
        Some(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(anyhow::anyhow!("The output is incomplete, because it could not be written: {error}"))
        }
        _ => Ok(status),
    });
    outcome.unwrap_or_else(|error| {
        tell(&format!("baton: {}", store::explain(&error)));
        ExitCode::from(if client::is_refusal(&error) { 2 } else { 1 })
    })
}

async fn run(cli: Cli) -> Result<ExitCode> {
    let paths = Paths::find(cli.config.as_deref())?;
    let server = || Target::find(&paths, cli.server.as_deref());
    let Some(command) = cli.command else {
        let one_shot = cli.talk.print.is_some() || cli.talk.json || !at_a_terminal();
        return if one_shot {
            print::run(&paths, server()?, &cli.talk).await
        } else {
            chat::run(&paths, server()?, &cli.talk).await
        };
    };
    if cli.talk != Talk::default() {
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

/// Why standard output was cut short. The work goes on, and ends in a success only if the reader has left.
static OUTPUT_LOST: OnceLock<io::Error> = OnceLock::new();

/// A line on standard output. A reader that has gone, such as `head`, is no error.
pub fn say(text: &str) {
    let mut out = io::stdout().lock();
    let safe = out.is_terminal().then(|| baton_terminal::printable(text));
    if let Err(error) = writeln!(out, "{}", safe.as_deref().unwrap_or(text)).and_then(|()| out.flush()) {
        OUTPUT_LOST.set(error).ok();
    }
}

fn nobody_reads() -> bool {
    OUTPUT_LOST.get().is_some()
}

/// Markdown on standard output: styled for a terminal, and as it is for a pipe.
pub fn show(markdown: &str) {
    if io::stdout().is_terminal() {
        writeln!(io::stdout(), "{}", baton_terminal::for_stdout(markdown).trim_end()).ok();
    } else {
        say(markdown);
    }
}

/// Status and advice, on standard error.
pub fn tell(text: &str) {
    writeln!(io::stderr(), "{}", baton_terminal::printable(&secrets::mask(text))).ok();
}

/// Whatever is sent to it goes to standard error.
fn tell_asides() -> UnboundedSender<Aside> {
    let (sender, mut asides) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Some(Aside::Problem(text) | Aside::News(text)) = asides.recv().await {
            tell(&text);
        }
    });
    sender
}
