//! `baton setup`: from nothing to a paired phone. Each step is checked, then saved.

mod account;
pub(super) mod ask;
mod budget;
mod key;
mod model;
mod network;
mod plan;
mod platform;

use std::process::ExitCode;

use anyhow::Result;
use reqwest::Client;

pub(super) use key::has_key_in_table;
pub(super) use model::usual_model;
pub(super) use plan::sign_in as sign_in_to_chatgpt;

use super::{say, wrap};
use crate::config::{self, Config, Paths};
use crate::domain::Platform;
use crate::misuse::misuse;
use crate::recovery::Refused;
use crate::store;

/// Piped answers come in a fixed order, which has a place for this many platforms.
const PIPED_PLATFORMS: usize = 2;

pub async fn run(paths: &Paths, only: Option<&str>) -> Result<ExitCode> {
    let unknown = |name| misuse!("There is no platform {name:?}. Write one of {}.", Platform::keys());
    let only = only.map(|name| Platform::named(name).ok_or_else(|| unknown(name))).transpose()?;
    paths.create_home()?;
    if !paths.config.exists() {
        config::write_private(&paths.config, b"")?;
    }
    Config::load(paths)?;
    let http = crate::http::client()?;
    say(&format!(
        "Each step is saved in {} as you go. Enter takes the answer in brackets.",
        paths.home.display()
    ));
    let working = match only {
        Some(platform) => one_platform(paths, &http, platform).await?,
        None => all_steps(paths, &http).await?,
    };
    say("\nDone. Next:\n  baton                   chats in this terminal");
    if !working.is_empty() && !store::gateway_is_running(paths) {
        say("  baton service install   keeps the bot online (or `baton gateway`, in a terminal)");
    }
    say("  baton doctor            checks everything");
    Ok(ExitCode::SUCCESS)
}

/// Gives the platforms that work.
async fn all_steps(paths: &Paths, http: &Client) -> Result<Vec<Platform>> {
    let asked = if ask::is_at_a_terminal() { usize::MAX } else { PIPED_PLATFORMS };
    let platforms = Platform::all().take(asked);
    let steps = 5 + platforms.clone().count();
    say(&format!("\nStep 1 of {steps}: the model"));
    model::default(paths, http).await?;
    say(&format!("\nStep 2 of {steps}: a fallback"));
    model::fallback(paths, http).await?;
    let mut working = Vec::new();
    for (step, platform) in (3..).zip(platforms) {
        say(&format!("\nStep {step} of {steps}: {platform}"));
        if platform::is_wanted(paths, platform)? && platform::connect(paths, http, platform).await? {
            working.push(platform);
        }
    }
    for platform in Platform::all().skip(asked) {
        say(&format!("`baton setup {}` connects {platform}.", platform.key()));
    }
    say(&format!("\nStep {} of {steps}: your accounts", steps - 2));
    account::pair(paths, &working).await?;
    say(&format!("\nStep {} of {steps}: spending", steps - 1));
    budget::daily_cap(paths)?;
    say(&format!("\nStep {steps} of {steps}: the network"));
    network::choose(paths)?;
    Ok(working)
}

async fn one_platform(paths: &Paths, http: &Client, platform: Platform) -> Result<Vec<Platform>> {
    let working = Vec::from_iter(platform::connect(paths, http, platform).await?.then_some(platform));
    account::pair(paths, &working).await?;
    Ok(working)
}

/// The one step that a first chat cannot do without.
pub async fn first_model(paths: &Paths) -> Result<()> {
    say("No model is set up, and none was found. Choose a provider:");
    model::default(paths, &crate::http::client()?).await?;
    say("`baton setup` adds a fallback, chat platforms and a daily cap.\n");
    Ok(())
}

fn complain(problem: &str) {
    wrap::item("✗ ", problem);
}

/// The fix for a bad key is to type another here, not to edit a file.
fn cause(error: &anyhow::Error) -> String {
    match error.downcast_ref::<Refused>() {
        Some(refused) if refused.blames_key => format!("The key was refused: {}", refused.cause),
        _ => error.to_string(),
    }
}

/// Says where a secret went, and whether it will be overruled.
pub(super) fn saved_variable(paths: &Paths, name: &str, value: &str) {
    say(&format!("✓ Saved as {name} in {}, which only you can read.", paths.env_file().display()));
    if std::env::var(name).is_ok_and(|other| !other.trim().is_empty() && other.trim() != value) {
        say(&format!("This shell has another {name}, which comes first. Unset it."));
    }
}
