//! `baton setup`: from nothing to a paired phone. Each step is checked, then saved.

pub(super) mod ask;
mod budget;
mod key;
mod model;
mod network;
mod plan;
mod platform;

use std::process::ExitCode;

use anyhow::Result;

pub(super) use key::has_key_in_table;
pub(super) use model::usual_model;
pub(super) use plan::sign_in as sign_in_to_chatgpt;

use super::{say, wrap};
use crate::config::{self, Config, Paths};
use crate::domain::Platform;
use crate::recovery::Refused;
use crate::store;

pub async fn run(paths: &Paths) -> Result<ExitCode> {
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
    let steps = 5 + Platform::all().count();
    say(&format!("\nStep 1 of {steps}: the model"));
    model::default(paths, &http).await?;
    say(&format!("\nStep 2 of {steps}: a fallback"));
    model::fallback(paths, &http).await?;
    let mut working = Vec::new();
    for (step, platform) in (3..).zip(Platform::all()) {
        say(&format!("\nStep {step} of {steps}: {platform}"));
        if platform::token(paths, &http, platform).await? {
            working.push(platform);
        }
    }
    say(&format!("\nStep {} of {steps}: your accounts", steps - 2));
    platform::pair(paths, &working).await?;
    say(&format!("\nStep {} of {steps}: spending", steps - 1));
    budget::daily_cap(paths)?;
    say(&format!("\nStep {steps} of {steps}: the network"));
    network::choose(paths)?;

    say("\nDone. Next:\n  baton                   chats in this terminal");
    if !working.is_empty() && !store::gateway_is_running(paths) {
        say("  baton service install   keeps the bot online (or `baton gateway`, in a terminal)");
    }
    say("  baton doctor            checks everything");
    Ok(ExitCode::SUCCESS)
}

/// The one step that a first chat cannot do without.
pub async fn first_model(paths: &Paths) -> Result<()> {
    say("No model is set up, and none was found. Choose a provider:");
    model::default(paths, &crate::http::client()?).await?;
    say("`baton setup` adds a fallback, Telegram, Discord and a daily cap.\n");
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
