//! Removing what workspaces no longer need: old checkpoints, commands' output and caches.

use std::time::Duration;

use anyhow::Result;

use super::{checkpoint, process, sandbox};
use crate::config::{Config, Settings};
use crate::store::Store;
use crate::sync::wait;

/// Runs until it is dropped. Without it, the turns that use a workspace do the same.
pub async fn keep_tidy(store: Store, settings: Settings) {
    loop {
        if let Err(error) = tidy_thoroughly(&store, &settings).await {
            tracing::warn!("cannot tidy checkpoints: {error:#}");
        }
        tokio::time::sleep(Duration::from_hours(1)).await;
    }
}

async fn tidy_thoroughly(store: &Store, settings: &Settings) -> Result<()> {
    let (handle, config) = (store.clone(), settings.current());
    if tokio::task::spawn_blocking(move || tidy_if_due(&handle, &config)).await?? {
        checkpoint::remove_garbage(store).await?;
    }
    Ok(())
}

/// It blocks. Says whether it was due.
pub(super) fn tidy_if_due(store: &Store, config: &Config) -> Result<bool> {
    let was_due = checkpoint::sweep_if_due(store, config)?;
    if was_due {
        sandbox::remove_unused_caches(config);
        wait(process::prune(store))?;
    }
    Ok(was_due)
}
