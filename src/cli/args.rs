//! The flags and subcommands. Comments here are the text of `--help`.

use std::path::PathBuf;

use baton_api::SessionChoice;
use clap::{Args, CommandFactory, Parser, Subcommand};

use super::{cron, import, login, mcp, service, sessions, snapshot, token};
use crate::domain::OWNER;
use crate::remote;

/// An LLM agent with one conversation across the terminal, editors, Telegram, Discord, Matrix and Slack.
#[derive(Parser)]
#[command(name = "baton", version)]
pub struct Cli {
    #[command(flatten)]
    pub chat: ChatFlags,
    /// Read this file instead of bot.toml in $BATON_HOME (by default ~/.baton)
    #[arg(long, value_name = "PATH", global = true, display_order = 100)]
    pub config: Option<PathBuf>,
    /// Use this server for one run, with the token in $BATON_TOKEN
    #[arg(long, value_name = "URL", global = true, display_order = 100)]
    pub server: Option<String>,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Args, Default, PartialEq)]
pub struct ChatFlags {
    /// Resume the latest session, or the named one
    #[arg(short = 'c', long = "continue", value_name = "NAME", group = "which")]
    latest: Option<Option<String>>,
    /// Resume the session with this id or name
    #[arg(short, long, value_name = "ID_OR_NAME", group = "which")]
    resume: Option<String>,
    /// Use the session of this name, creating it if needed
    #[arg(short, long, value_name = "NAME", group = "which")]
    session: Option<String>,
    /// Send one message or slash command, print the reply and exit; piped input is appended
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true, value_parser = not_a_flag)]
    pub print: Option<String>,
    /// With -p, print one JSON event a line
    #[arg(long)]
    pub json: bool,
}

impl ChatFlags {
    pub fn session_choice(&self) -> SessionChoice {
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
pub enum Command {
    /// Choose a model, connect chat platforms, and link your accounts
    Setup {
        /// Set up only this: telegram, discord, matrix or slack
        platform: Option<String>,
    },
    /// Sign in to OpenRouter, or to OpenAI with a ChatGPT plan
    Login(login::Arguments),
    /// List or call the MCP servers' tools, or sign in to a server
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
        /// A name or an id; by default the latest session
        session: Option<String>,
    },
    /// List, add, change or run scheduled jobs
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
        /// Such as ssh://kim@example.org. Over HTTP, the token comes from $BATON_TOKEN or is asked for
        url: String,
        /// What sessions call this machine; by default the token's name or, over SSH, the host name
        #[arg(long)]
        name: Option<String>,
    },
    /// Go back to this machine's own sessions
    Disconnect,
    /// Keep folders, by default this one, available to the server's sessions
    Lend { folders: Vec<PathBuf> },
    #[command(name = remote::SUBCOMMAND, hide = true)]
    ServeStdio,
    /// Import sessions, notes, settings and jobs from another agent
    #[command(subcommand)]
    Import(import::Source),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// What a command acts on.
pub enum Place {
    /// `state.db`, which a connected machine does not use.
    Store,
    Here,
    /// The server, if there is one.
    Either,
}

impl Command {
    pub fn place(&self) -> Place {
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
