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
        let (store, config) = (store.clone(), settings.current());
        let tidy = move || tidy_if_due(&store, &config, Duration::MAX);
        if let Ok(Err(error)) = tokio::task::spawn_blocking(tidy).await {
            tracing::warn!("cannot tidy checkpoints: {error:#}");
        }
        tokio::time::sleep(Duration::from_hours(1)).await;
    }
}

/// It blocks. After `patience`, it removes only the checkpoints' contents for which there is no room.
pub(super) fn tidy_if_due(store: &Store, config: &Config, patience: Duration) -> Result<()> {
    if checkpoint::sweep_if_due(store, config, patience)? {
        sandbox::remove_unused_caches(config);
        wait(process::prune(store))?;
    }
    Ok(())
}
