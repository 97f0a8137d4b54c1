//! A platform's token, and linking the owner's account on it.

use std::time::Duration;

use anyhow::Result;
use baton_api::Platform;
use reqwest::Client;
use secrecy::ExposeSecret;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::{ask, complain, saved_variable};
use crate::cli::{say, wrap};
use crate::config::{Changes, Config, Paths, token_variable};
use crate::domain::OWNER;
use crate::session::{App, Mode, pairing, platforms};
use crate::store::{self, GatewayLock, Store};

const POLL: Duration = Duration::from_millis(100);
/// How long the bot's "Paired" may take to go out.
const FAREWELL: Duration = Duration::from_secs(5);

/// Whether the platform ends up with a token that works.
pub async fn token(paths: &Paths, http: &Client, platform: Platform) -> Result<bool> {
    let config = Config::load(paths)?;
    let variable = token_variable(platform);
    let in_table = config.platform(platform).token.is_some();
    let mut works = false;
    match config.token(platform) {
        Some(token) => {
            works = introduce(&config, http, platform).await;
            if works && !in_table && !config.env_file.contains_key(variable) {
                save(paths, platform, token.expose_secret(), in_table)?;
            }
            if !ask::confirm("Change the token?", !works)? {
                return Ok(works);
            }
        }
        None => say(match platform {
            Platform::Telegram => "Send /newbot to https://t.me/BotFather, which answers with a token.",
            Platform::Discord => {
                "At https://discord.com/developers/applications choose New Application, Bot, Reset Token."
            }
        }),
    }
    while let Some(token) = ask::secret(&format!("{platform} bot token (hidden; Enter skips)"))? {
        let trial = Changes::default().set(&[platform.key(), "token"], &token).preview(paths)?;
        if introduce(&trial, http, platform).await {
            return save(paths, platform, &token, in_table).map(|()| true);
        }
    }
    Ok(works)
}

async fn introduce(config: &Config, http: &Client, platform: Platform) -> bool {
    let Some(adapter) = platforms::adapter(config, platform, http.clone()) else { return false };
    let outcome = adapter.introduce().await;
    match &outcome {
        Ok(introduction) => wrap::item("✓ ", introduction),
        Err(refusal) => complain(&refusal.0),
    }
    outcome.is_ok()
}

fn save(paths: &Paths, platform: Platform, token: &str, in_table: bool) -> Result<()> {
    if in_table {
        Changes::default().set(&[platform.key(), "token"], token).save(paths)?;
        say(&format!("✓ Saved in {}, which only you can read.", paths.config.display()));
    } else {
        Changes::default().set_variable(token_variable(platform), token).save(paths)?;
        saved_variable(paths, token_variable(platform), token);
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
    let app = App::start(paths, Mode::Gateway)?;
    let mut listener = JoinSet::new();
    listener.spawn(platforms::serve(app.clone(), platform));
    let outcome = await_code(paths, &app.store, platform).await;
    listener.shutdown().await;
    app.close().await;
    outcome
}

async fn await_code(paths: &Paths, store: &Store, platform: Platform) -> Result<()> {
    let code = pairing::new_code(store, OWNER).await?;
    say(&format!(
        "Send this to the bot in a direct chat on {platform}:\n\n    /pair {code}\n\nWaiting. Enter skips."
    ));
    let expiry = Instant::now() + pairing::CODE_LASTS;
    while Instant::now() < expiry && !ask::was_entered() {
        if let Some(account) = Config::load(paths).ok().and_then(|config| config.account_of(OWNER, platform))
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
