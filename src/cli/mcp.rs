//! `baton mcp`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{say, tell};
use crate::config::{Config, Paths};
use crate::misuse::misuse;
use crate::oauth::SignOut;
use crate::store::Store;
use crate::tools::{self, Listing, McpServer};
use crate::{secrets, words};

#[derive(Subcommand)]
pub enum Action {
    /// Connect to each server, or to one, and show its tools
    List {
        name: Option<String>,
        /// Print one JSON object for each server, with the tools' schemas
        #[arg(long)]
        json: bool,
    },
    /// Call one tool without a model, and print its result
    Call {
        /// The server, as in [mcp.NAME]
        name: String,
        /// As `baton mcp list` shows it
        tool: String,
        /// A JSON object
        #[arg(default_value = "{}")]
        arguments: String,
    },
    /// Sign in to a server with a browser, which may be on another machine
    Login { name: String },
    /// Revoke and forget a sign-in
    Logout { name: String },
}

pub async fn run(paths: &Paths, action: Action) -> Result<ExitCode> {
    let config = Config::load(paths)?;
    tools::check_mcp(&config)?;
    let store = Store::open(paths)?;
    let succeeded = match action {
        Action::List { name, json } => list(&config, &store, name, json).await?,
        Action::Call { name, tool, arguments } => call(&config, &store, &name, &tool, &arguments).await?,
        Action::Login { name } => {
            McpServer::named(&config, &store, &name)?.sign_in(&config, say).await?;
            say(&format!("Signed in to {name}."));
            list(&config, &store, Some(name), false).await?
        }
        Action::Logout { name } => {
            say(&match tools::sign_out(&config, &name).await? {
                SignOut::NotSignedIn => format!("Baton is not signed in to {name}."),
                SignOut::Revoked => format!("Signed out of {name}."),
                SignOut::NotRevoked(cause) => format!(
                    "Signed out of {name} here, but the token was not revoked: {cause}. You can remove Baton \
                     in that account's settings."
                ),
            });
            true
        }
    };
    Ok(if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn list(config: &Config, store: &Store, only: Option<String>, as_json: bool) -> Result<bool> {
    let names = only.map_or_else(|| config.mcp.keys().cloned().collect(), |name| vec![name]);
    if names.is_empty() {
        tell(&format!(
            "There are no MCP servers. Add one as [mcp.NAME] in {}.",
            config.paths.config.display()
        ));
    }
    let servers = names.iter().map(|name| McpServer::named(config, store, name));
    let asking = servers.collect::<Result<Vec<_>>>()?.into_iter().map(|server| async move {
        let listing = server.list(config).await;
        server.close().await;
        listing
    });
    let listings = join_all(asking).await;
    for (name, listing) in names.iter().zip(&listings) {
        say(&secrets::mask(&match listing {
            Ok(listing) if as_json => to_json(name, listing).to_string(),
            Ok(listing) => describe(name, listing),
            Err(error) if as_json => json!({"name": name, "error": format!("{error:#}")}).to_string(),
            Err(error) => format!("{name}: {error:#}"),
        }));
    }
    Ok(listings.iter().all(Result::is_ok))
}

fn to_json(name: &str, Listing { revision, tools, hidden, .. }: &Listing) -> Value {
    json!({"name": name, "revision": revision, "tools": tools, "hidden": hidden})
}

fn describe(name: &str, listing: &Listing) -> String {
    let count = words::count(listing.tools.len() as u64, "tool");
    let mut lines = vec![format!("{name}: {count}, MCP {}", listing.revision)];
    let width = listing.tools.iter().map(|tool| tool.name.chars().count()).max().unwrap_or(0).min(40);
    for tool in &listing.tools {
        let about = words::one_line(tool.description.as_deref().unwrap_or_default(), 97 - width);
        lines.push(format!("  {:width$}  {about}", tool.name).trim_end().into());
    }
    if !listing.hidden.is_empty() {
        lines.push(format!("  Hidden: {}", listing.hidden.join(", ")));
    }
    for pattern in &listing.unused_patterns {
        lines.push(format!("  \"{pattern}\" in `hide` or `only` matches no tool."));
    }
    lines.join("\n")
}

async fn call(config: &Config, store: &Store, name: &str, tool: &str, arguments: &str) -> Result<bool> {
    let arguments = serde_json::from_str(arguments).map_err(|error| {
        misuse!("The arguments are not JSON: {error}. Write them like '{{\"path\": \"a.txt\"}}'.")
    })?;
    let server = McpServer::named(config, store, name)?;
    let output = server.call_by_name(config, tool, arguments).await;
    server.close().await;
    let output = output?;
    say(&secrets::mask(&output.text));
    if !output.images.is_empty() {
        tell(&format!("Not shown: {}.", words::count(output.images.len() as u64, "image")));
    }
    Ok(!output.failed)
}
