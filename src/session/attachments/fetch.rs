//! Getting an attachment's bytes, from a chat or from the disk.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use baton_api::{Attachment, SendError};

use crate::agent::Services;
use crate::config::Paths;
use crate::domain::Platform;
use crate::media;

const DOWNLOAD_ATTEMPTS: u32 = 4;
const LONGEST_FLOOD_WAIT: Duration = Duration::from_secs(60);

pub async fn download(services: &Services, platform: Platform, attachment: &Attachment) -> Result<Vec<u8>> {
    let config = services.settings.current();
    let adapter = config.adapter(platform, &services.http);
    let adapter = adapter.with_context(|| format!("{platform} has no token in bot.toml."))?;
    let mut attempts = 0;
    loop {
        let error = match adapter.download(attachment, media::MAX_BYTES).await {
            Ok(bytes) => return Ok(bytes),
            Err(error) => error,
        };
        attempts += 1;
        let pause = match error {
            SendError::Flood(pause) if pause <= LONGEST_FLOOD_WAIT => Some(pause),
            SendError::Unsent(_) | SendError::Unknown(_) => Some(config.recovery.first_backoff * attempts),
            _ => None,
        };
        match pause.filter(|_| attempts < DOWNLOAD_ATTEMPTS) {
            Some(pause) => tokio::time::sleep(pause).await,
            None => bail!("{}. Send it again.", error.to_string().trim_end_matches('.')),
        }
    }
}

pub async fn read_file(paths: &Paths, path: &Path, label: &str) -> Result<Vec<u8>> {
    let unreadable = |error| anyhow!("{label} could not be opened: {error}.");
    let file = tokio::fs::metadata(path).await.map_err(unreadable)?;
    // Closing any of these would drop this process's locks on the database.
    let is_this_file = |suffix: &&str| {
        let mut own = paths.database().into_os_string();
        own.push(suffix);
        std::fs::metadata(own).is_ok_and(|own| (own.dev(), own.ino()) == (file.dev(), file.ino()))
    };
    ensure!(
        !["", "-wal", "-shm"].iter().any(is_this_file),
        "{label} is Baton's own database. Attach the output of `baton sessions export` instead."
    );
    media::check_size(label, file.len())?;
    tokio::fs::read(path).await.map_err(unreadable)
}
