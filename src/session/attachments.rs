//! Turning what came with a message into text and images for the model.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use baton_api::{Attachment, AttachmentKind, Event, SendError};
use futures_util::future::join_all;
use tokio::sync::Semaphore;

use crate::agent::{Agent, Services};
use crate::config::Paths;
use crate::domain::{Attached, Image, Platform, ReplyTo};
use crate::media::{self, Media};
use crate::store::OutboundMessage;
use crate::{secrets, words};

const DOWNLOAD_ATTEMPTS: u32 = 4;
const TRANSCRIPT_SHOWN_CHARS: usize = 1500;
const LONGEST_FLOOD_WAIT: Duration = Duration::from_secs(60);

/// Decoding one file can take hundreds of megabytes, so few are decoded at once.
static DECODERS: Semaphore = Semaphore::const_new(2);

/// One attachment. An image comes with the words that announce it.
enum Read {
    Text(String),
    Image(String, Image),
    Speech(String),
}

/// A message with its attachments, as the model gets it.
pub struct Gathered {
    pub text: String,
    pub images: Vec<Image>,
    pub transcripts: Vec<String>,
}

/// What could not be read is named in a notice. If that leaves nothing, the turn fails.
pub async fn gather(agent: &Agent<'_>, text: &str, attached: &Attached) -> Result<Gathered> {
    let downloads =
        attached.attachments.iter().map(|attachment| from_chat(agent, attached.platform, attachment));
    let mut pieces = join_all(downloads).await;
    for path in &attached.files {
        pieces.push(from_disk(agent, path).await);
    }
    let (mut parts, mut images, mut problems) = (vec![text.to_owned()], Vec::new(), Vec::new());
    let mut transcripts = Vec::new();
    for piece in pieces {
        match piece {
            Ok(Read::Text(text)) => parts.push(text),
            Ok(Read::Image(text, image)) => {
                parts.push(text);
                images.push(image);
            }
            Ok(Read::Speech(heard)) => {
                parts.push(format!("[Voice note, transcribed]\n{heard}"));
                transcripts.push(heard);
            }
            Err(error) => problems.push(secrets::mask(&format!("{error:#}"))),
        }
    }
    parts.retain(|part| !part.trim().is_empty());
    ensure!(!parts.is_empty(), "{}", problems.join("\n"));
    for problem in problems {
        parts.push(format!("[An attachment is missing, and the sender was told: {problem}]"));
        agent.log.emit(Event::notice(problem));
    }
    for heard in &transcripts {
        show_transcript(agent, heard).await?;
    }
    Ok(Gathered { text: parts.join("\n\n"), images, transcripts })
}

/// At once, so that whoever was misheard can still send /stop.
async fn show_transcript(agent: &Agent<'_>, heard: &str) -> Result<()> {
    let ReplyTo::Chat { chat, input } = agent.turn().request.source.reply_to() else { return Ok(()) };
    let message = OutboundMessage {
        answers: Some(input),
        session: Some(agent.turn().session.clone()),
        silent: true,
        ..OutboundMessage::plain(format!("🎤 {}", words::clip(heard, TRANSCRIPT_SHOWN_CHARS)))
    };
    agent.log.write(move |db, _| db.post(&chat, &message)).await
}

async fn from_chat(agent: &Agent<'_>, platform: Option<Platform>, attachment: &Attachment) -> Result<Read> {
    if attachment.kind == AttachmentKind::Unsupported {
        let what = words::escape(&attachment.name);
        bail!("Baton cannot read this {what}. Send text, a photo, a document or a voice note.");
    }
    media::check_size(&label(&attachment.name), attachment.size.unwrap_or(0))?;
    let bytes = download(agent.services, platform, attachment)
        .await
        .map_err(|error| anyhow!("{} could not be downloaded: {error:#}", label(&attachment.name)))?;
    match attachment.kind {
        AttachmentKind::VideoNote => transcribe(agent, &attachment.name, &bytes).await,
        _ => understand(agent, &attachment.name, bytes).await,
    }
}

/// Shown like a tool call, since nothing else tells a mention that attached from one that did not.
async fn from_disk(agent: &Agent<'_>, path: &Path) -> Result<Read> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let read = async {
        let bytes = read_file(&agent.services.settings.current().paths, path, &label(&name)).await?;
        understand(agent, &name, bytes).await
    };
    agent.show_step("attach", name.to_string(), read).await
}

async fn understand(agent: &Agent<'_>, name: &str, bytes: Vec<u8>) -> Result<Read> {
    let (label, permit) = (label(name), DECODERS.acquire().await?);
    let named = label.clone();
    let decode = move || {
        let _permit = permit;
        (media::read(&named, &bytes), bytes)
    };
    let (media, bytes) = tokio::task::spawn_blocking(decode).await?;
    Ok(match media? {
        Media::Text(text) => {
            let limit = agent.services.settings.current().limits.message_bytes;
            ensure!(
                text.len() <= limit,
                "{label} holds more than {} of text. Send a part of it, or raise `limits.message_bytes`.",
                words::count(limit as u64, "byte")
            );
            Read::Text(format!("[Attached file {label}]\n{}", words::fenced("", &secrets::mask(&text))))
        }
        Media::Image { mime, bytes } => {
            Read::Image(format!("[Attached image {label}]"), Image { mime, bytes })
        }
        Media::Audio => transcribe(agent, name, &bytes).await?,
    })
}

async fn transcribe(agent: &Agent<'_>, name: &str, sound: &[u8]) -> Result<Read> {
    let label = label(name);
    let heard =
        agent.transcribe(name, sound).await.with_context(|| format!("{label} could not be transcribed"))?;
    ensure!(!heard.is_empty(), "No speech was heard in {label}. Record it again, or type it.");
    Ok(Read::Speech(heard))
}

/// A file's name is anyone's to choose, so it is kept short and cannot act as Markdown.
fn label(name: &str) -> String {
    words::code(&words::one_line(name, 100))
}

async fn download(
    services: &Services,
    platform: Option<Platform>,
    attachment: &Attachment,
) -> Result<Vec<u8>> {
    let config = services.settings.current();
    let platform = platform.context("it came from no chat.")?;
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

async fn read_file(paths: &Paths, path: &Path, label: &str) -> Result<Vec<u8>> {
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
