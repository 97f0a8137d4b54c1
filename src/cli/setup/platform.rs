//! A platform's token, and linking the owner's account on it.

use std::time::Duration;

use anyhow::Result;
use baton_api::SecretSpec;
use reqwest::Client;
use secrecy::ExposeSecret;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::{ask, complain, saved_variable};
use crate::cli::core::Core;
use crate::cli::{doctor, pair, say, wrap};
use crate::config::{Changes, Config, Paths};
use crate::domain::{OWNER, Platform};
use crate::gateway::pairing;
use crate::store::{self, GatewayLock, Store};

const POLL: Duration = Duration::from_millis(100);
/// How long the bot's "Paired" may take to go out.
const FAREWELL: Duration = Duration::from_secs(5);

/// Whether the platform ends up with secrets that work.
pub async fn token(paths: &Paths, http: &Client, platform: Platform) -> Result<bool> {
    let (config, spec) = (Config::load(paths)?, platform.spec());
    let in_table = |secret: &SecretSpec| config.platform(platform).secrets.contains_key(secret.key);
    let mut works = false;
    if let Some(current) = config.connection(platform, http) {
        works = introduce(&config, http, platform).await;
        for (secret, value) in spec.secrets.iter().zip(&current.secrets) {
            if works && !in_table(secret) && !config.env_file.contains_key(secret.variable) {
                save(paths, platform, secret, value.expose_secret(), false)?;
            }
        }
        if !ask::confirm("Change the token?", !works)? {
            return Ok(works);
        }
    } else {
        say(spec.setup);
    }
    while let Some(typed) = ask_for_secrets(platform)? {
        let mut trial = Changes::default();
        for (secret, value) in &typed {
            trial.set(&[spec.key, secret.key], value);
        }
        if introduce(&trial.preview(paths)?, http, platform).await {
            typed
                .iter()
                .try_for_each(|(secret, value)| save(paths, platform, secret, value, in_table(secret)))?;
            return Ok(true);
        }
    }
    Ok(works)
}

/// `None` if one is skipped.
fn ask_for_secrets(platform: Platform) -> Result<Option<Vec<(&'static SecretSpec, String)>>> {
    let ask = |secret: &'static SecretSpec| {
        let typed = ask::secret(&format!("{platform} {} (hidden; Enter skips)", secret.label))?;
        Ok(typed.map(|value| (secret, value)))
    };
    platform.spec().secrets.iter().map(ask).collect()
}

async fn introduce(config: &Config, http: &Client, platform: Platform) -> bool {
    let Some(adapter) = config.adapter(platform, http) else { return false };
    let outcome = doctor::introduce(config, platform, &*adapter).await;
    match &outcome {
        Ok(introduction) => wrap::item("✓ ", introduction),
        Err(refusal) => complain(&refusal.to_string()),
    }
    outcome.is_ok()
}

fn save(paths: &Paths, platform: Platform, secret: &SecretSpec, token: &str, in_table: bool) -> Result<()> {
    if in_table {
        Changes::default().set(&[platform.key(), secret.key], token).save(paths)?;
        say(&format!("✓ Saved in {}, which only you can read.", paths.config.display()));
    } else {
        Changes::default().set_variable(secret.variable, token).save(paths)?;
        saved_variable(paths, secret.variable, token);
    }
    Ok(())
}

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
    listener.spawn(gateway.serve(platform));
    let outcome = await_code(paths, &core.store, platform).await;
    listener.shutdown().await;
    core.close().await;
    outcome
}

async fn await_code(paths: &Paths, store: &Store, platform: Platform) -> Result<()> {
    let code = pairing::new_code(store, OWNER).await?;
    pair::show_link(paths, platform, &code).await;
    say(&format!(
        "Send this to the bot in a direct chat on {platform}:\n\n    /pair {code}\n\nWaiting. Enter skips."
    ));
    let expiry = Instant::now() + pairing::CODE_LASTS;
    while Instant::now() < expiry && !ask::was_entered() {
        if let Some(account) =
            Config::load(paths).ok().and_then(|config| config.account_of(OWNER, platform).cloned())
        {
            say(&format!("✓ The {platform} account {account} is linked as the owner."));
            let deadline = Instant::now() + FAREWELL;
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
