//! Turning what came with a message into text and images for the model.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use baton_api::{Attachment, AttachmentKind, Event};
use futures_util::future::join_all;

use super::{App, platforms};
use crate::agent::Agent;
use crate::media::{self, Media};
use crate::message::Image;
use crate::recovery::Task;
use crate::words;

/// What could not be read is named in a notice. If that leaves nothing, the turn fails.
pub async fn gather(
    app: &App,
    agent: &Agent<'_>,
    text: &str,
    attachments: &[Attachment],
    files: &[PathBuf],
) -> Result<(String, Vec<Image>)> {
    let downloads = join_all(
        attachments
            .iter()
            .map(async |attachment| (attachment.name.clone(), download(app, agent, attachment).await)),
    );
    let mut sources = downloads.await;
    for path in files {
        sources.push((path.file_name().unwrap_or_default().to_string_lossy().into(), read_file(path).await));
    }
    let (mut parts, mut images, mut problems) = (vec![text.to_owned()], Vec::new(), Vec::new());
    for (name, bytes) in sources {
        match async { understand(agent, &name, bytes?).await }.await {
            Ok((part, image)) => {
                parts.push(part);
                images.extend(image);
            }
            Err(error) => problems.push(format!("Could not read {}: {error:#}", words::code(&name))),
        }
    }
    parts.retain(|part| !part.trim().is_empty());
    ensure!(!parts.is_empty(), "{}", problems.join("\n"));
    for problem in problems {
        parts.push(format!("[{problem}]"));
        (agent.emit)(Event::notice(problem));
    }
    Ok((parts.join("\n\n"), images))
}

async fn understand(agent: &Agent<'_>, name: &str, bytes: Vec<u8>) -> Result<(String, Option<Image>)> {
    let owned_name = name.to_owned();
    let (media, bytes) =
        tokio::task::spawn_blocking(move || (media::read(&owned_name, &bytes), bytes)).await?;
    Ok(match media? {
        Media::Text(text) => (format!("[Attached file {name}]\n{}", words::fenced("", &text)), None),
        Media::Image { mime, bytes } => (format!("[Attached image {name}]"), Some(Image { mime, bytes })),
        Media::Audio => {
            let heard =
                agent.recovery.transcribe(agent.call(Task::Chat, None, agent.emit)?, name, &bytes).await?;
            (format!("[Voice note, transcribed]\n{heard}"), None)
        }
    })
}

async fn download(app: &App, agent: &Agent<'_>, attachment: &Attachment) -> Result<Vec<u8>> {
    if attachment.kind == AttachmentKind::Unsupported {
        bail!("Baton reads text, photos, documents and voice notes. Send it as one of those.");
    }
    check_size(attachment.size.unwrap_or(0))?;
    let platform = agent.turn.request.source.chat().context("It came from no chat.")?.platform;
    let adapter = platforms::adapter(&agent.scope.config, platform, app.http.clone());
    Ok(adapter
        .with_context(|| format!("{platform} has no token."))?
        .download(attachment, media::MAX_BYTES)
        .await?)
}

async fn read_file(path: &Path) -> Result<Vec<u8>> {
    check_size(tokio::fs::metadata(path).await?.len())?;
    Ok(tokio::fs::read(path).await?)
}

fn check_size(bytes: u64) -> Result<()> {
    ensure!(
        bytes <= media::MAX_BYTES,
        "It is larger than {} MiB. Send a smaller part of it.",
        media::MAX_BYTES >> 20
    );
    Ok(())
}
