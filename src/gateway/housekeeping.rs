//! Keeping the old records and the gateway's log file within bounds.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::Duration;

use crate::store::Store;

const EVERY: Duration = Duration::from_hours(6);
const MAX_LOG_BYTES: u64 = 10 << 20;

/// Runs until it is dropped.
pub async fn keep_house(store: Store) {
    loop {
        if let Err(error) = store.expire_records().await {
            tracing::warn!("cannot remove old records: {error:#}");
        }
        let log = store.paths().log();
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || rotate(&log)).await {
            tracing::warn!("cannot rotate the log: {error}");
        }
        tokio::time::sleep(EVERY).await;
    }
}

/// The service manager holds the file open for appending, so it is copied and emptied, not renamed.
fn rotate(log: &Path) -> io::Result<()> {
    if log.metadata().is_ok_and(|file| file.len() > MAX_LOG_BYTES) {
        fs::copy(log, log.with_added_extension("1"))?;
        File::options().write(true).open(log)?.set_len(0)?;
    }
    Ok(())
}
