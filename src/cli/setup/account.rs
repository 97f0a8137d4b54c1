//! Linking the owner's account on each platform.

use std::time::Duration;

use anyhow::Result;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::ask;
use crate::cli::core::Core;
use crate::cli::{pair, say};
use crate::config::{Config, Paths};
use crate::domain::{OWNER, Platform};
use crate::gateway::pairing;
use crate::store::{self, GatewayLock, Store};

const POLL: Duration = Duration::from_millis(100);
const CONNECTING: Duration = Duration::from_secs(15);
/// How long the bot's "Paired" may take to go out.
const REPLY_TIME: Duration = Duration::from_secs(5);

pub async fn pair(paths: &Paths, working: &[Platform]) -> Result<()> {
    if working.is_empty() {
        say("With no platform, there is no account to link.");
    }
    for &platform in working {
        match Config::load(paths)?.account_of(OWNER, platform) {
            Some(account) => say(&format!("✓ Your {platform} account is {account}.")),
            None if store::gateway_is_running(paths) => {
                await_code(paths, &Store::open(paths)?, platform).await?
            }
            None => pair_without_gateway(paths, platform).await?,
        }
    }
    Ok(())
}

/// Stands in for the gateway until the code has come.
async fn pair_without_gateway(paths: &Paths, platform: Platform) -> Result<()> {
    let _only_one = GatewayLock::take(paths)?;
    let (core, gateway) = Core::for_gateway(paths)?;
    let mut listener = JoinSet::new();
    listener.spawn(gateway.clone().serve(platform));
    // What is sent before a bot's first connection is old history, and gets no answer.
    let deadline = Instant::now() + CONNECTING;
    while gateway.health(platform).heard_at.is_none() && Instant::now() < deadline {
        sleep(POLL).await;
    }
    let outcome = await_code(paths, &core.store, platform).await;
    listener.shutdown().await;
    core.close().await;
    outcome
}

async fn await_code(paths: &Paths, store: &Store, platform: Platform) -> Result<()> {
    let code = pairing::new_code(store, OWNER).await?;
    pair::show_link(paths, platform, &code).await;
    let line = platform.with_prefix(&format!("/pair {code}"));
    say(&format!(
        "Send this to the bot in a direct chat on {platform}:\n\n    {line}\n\nWaiting. Enter skips."
    ));
    let expiry = Instant::now() + pairing::CODE_LASTS;
    while Instant::now() < expiry && !ask::was_entered() {
        if let Some(account) =
            Config::load(paths).ok().and_then(|config| config.account_of(OWNER, platform).cloned())
        {
            say(&format!("✓ The {platform} account {account} is linked as the owner."));
            let deadline = Instant::now() + REPLY_TIME;
            loop {
                sleep(POLL).await;
                if Instant::now() > deadline || store.read(|db| db.backlog())?.0 == 0 {
                    return Ok(());
                }
            }
        }
        sleep(POLL).await;
    }
    say("Not linked yet. `baton pair` prints a new code at any time.");
    Ok(())
}
