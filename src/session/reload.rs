//! Picking up changes to `bot.toml` and `.env` while running.

use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use anyhow::Result;

use super::{App, Mode, access};
use crate::config::{Config, Paths};
use crate::store::OutboundMessage;
use crate::{cron, provider, tools, words};

const POLL: Duration = Duration::from_secs(1);
/// An editor may empty the file before it fills it again.
const SETTLE: Duration = Duration::from_millis(250);

/// The settings, with every part's own checks passed.
pub fn load(paths: &Paths) -> Result<Config> {
    let config = Config::load(paths)?;
    provider::check(&config)?;
    cron::check(&config)?;
    tools::check_mcp(&config)?;
    Ok(config)
}

pub fn apply(app: &App) -> Result<()> {
    load(&app.config().paths).map(|config| app.set_config(config))
}

/// Runs until it is dropped. `broken` hears of an edit that cannot be used.
pub async fn follow(app: App, broken: impl Fn(String)) {
    let paths = app.config().paths.clone();
    let stamps = || {
        let stamp = |file: std::fs::Metadata| (file.ino(), file.len(), file.ctime(), file.ctime_nsec());
        [&paths.config, &paths.env_file()].map(|path| path.metadata().ok().map(stamp))
    };
    let mut applied = stamps();
    loop {
        tokio::time::sleep(POLL).await;
        let seen = stamps();
        if seen == applied || (seen[0].is_none() && applied[0].is_some()) {
            continue;
        }
        tokio::time::sleep(SETTLE).await;
        if stamps() != seen {
            continue;
        }
        applied = seen;
        match apply(&app) {
            Ok(()) => tracing::info!("the settings were reloaded"),
            Err(error) => {
                broken(format!("The old settings stay in force. {error:#}"));
                if app.mode == Mode::Gateway {
                    tell_owner(
                        &app,
                        format!("The old settings stay in force. {}", words::escape(&format!("{error:#}"))),
                    )
                    .await;
                }
            }
        }
    }
}

async fn tell_owner(app: &App, text: String) {
    let config = app.config();
    let told = app.store.write(move |db| match access::owners_chat(db, &config, None)? {
        Some(chat) => db.post(&chat, &OutboundMessage::markdown(text)),
        None => Ok(()),
    });
    if let Err(error) = told.await {
        tracing::warn!("cannot tell the owner: {error:#}");
    }
}
