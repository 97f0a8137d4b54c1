//! Turning what came with a message into text and images for the model.

mod fetch;
mod file;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use baton_api::{Attachment, AttachmentKind, Event, SentFile};
use futures_util::{StreamExt, stream};

use crate::agent::Agent;
use crate::config::Config;
use crate::domain::{Attached, Image, Platform, ReplyTo};
use crate::media;
use crate::store::OutboundMessage;
use crate::{recovery, secrets, text, words, workspace};
use file::{File, Read, Room, label};

const TRANSCRIPT_SHOWN_CHARS: usize = 1500;

/// A message with its attachments, as the model gets it.
pub struct Gathered {
    pub text: String,
    pub images: Vec<Image>,
    pub transcripts: Vec<String>,
}

/// What could not be read is named in a notice. If that leaves nothing, the turn fails.
pub async fn gather(agent: &Agent<'_>, text: &str, attached: &Attached) -> Result<Gathered> {
    let room = Room::among(attached.attachments.len() + attached.files.len(), text);
    let has_tools = has_tools(agent).await?;
    let downloads = attached.attachments.iter().map(|attachment| async move {
        match attached.platform {
            Some(platform) => {
                from_chat(agent, platform, attachment, has_tools).await?.read(agent, room).await
            }
            None => {
                let read = async { from_client(agent, attachment, has_tools).await?.read(agent, room).await };
                agent.show_step("attach", words::one_line(&attachment.name, 100), read).await
            }
        }
    });
    // Those of a client are shown as steps, which must not overlap.
    let at_once = if attached.platform.is_some() { attached.attachments.len().max(1) } else { 1 };
    let mut pieces: Vec<_> = stream::iter(downloads.collect::<Vec<_>>()).buffered(at_once).collect().await;
    for path in &attached.files {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let read = async { from_disk(agent, path, has_tools).await?.read(agent, room).await };
        // Shown like a tool call, since nothing else tells a mention that attached from one that did not.
        pieces.push(agent.show_step("attach", name.to_string(), read).await);
    }
    let (mut parts, mut images, mut transcripts) = (vec![text.to_owned()], Vec::new(), Vec::new());
    let (mut warnings, mut missing) = (Vec::new(), Vec::new());
    for piece in pieces {
        match piece {
            Ok(Read { text, images: own, transcript, warnings: told }) => {
                parts.push(text);
                images.extend(own);
                transcripts.extend(transcript);
                warnings.extend(told);
            }
            Err(error) => missing.push(secrets::mask(&format!("{error:#}"))),
        }
    }
    parts.retain(|part| !part.trim().is_empty());
    ensure!(!parts.is_empty(), "{}", missing.join("\n"));
    parts.extend(
        missing.iter().map(|why| format!("[An attachment is missing, and the sender was told: {why}]")),
    );
    for notice in warnings.into_iter().chain(missing) {
        agent.log.emit(Event::notice(notice));
    }
    for heard in &transcripts {
        show_transcript(agent, heard).await?;
    }
    Ok(Gathered { text: parts.join("\n\n"), images, transcripts })
}

/// Whether the sender has tools that open files, and a model that can call them.
async fn has_tools(agent: &Agent<'_>) -> Result<bool> {
    let scope = agent.scope();
    if !scope.may_see_host() {
        return Ok(false);
    }
    let own = scope.store.read(|db| db.model_for(&db.session(&scope.session)?, &scope.person))?;
    match agent.services.recovery.first_choice(&scope.config, own.as_deref()).await {
        Ok(model) => scope.store.read(|db| recovery::takes_tools(db, &scope.config, &model)),
        // The turn's first request says what is wrong, and the file is there for a later one.
        Err(_) => Ok(true),
    }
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

async fn from_chat(
    agent: &Agent<'_>,
    platform: Platform,
    attachment: &Attachment,
    has_tools: bool,
) -> Result<File> {
    let Attachment { kind, name, size, source, mime } = attachment;
    let mut name = name.clone();
    if *kind == AttachmentKind::Unsupported {
        if !has_tools || source.is_empty() {
            let what = words::escape(&name);
            bail!("Baton cannot read this {what}. Send text, a photo, a document or a voice note.");
        }
        // Its name says only what it is, such as "video".
        name.extend(mime.iter().filter_map(|mime| Some(format!(".{}", mime.split_once('/')?.1))));
    }
    media::check_size(&label(&name), size.unwrap_or(0))?;
    let bytes = fetch::download(agent.services, platform, attachment)
        .await
        .map_err(|error| anyhow!("{} could not be downloaded: {error:#}", label(&name)))?;
    let file = File { name, bytes: bytes.into(), path: None, is_speech: *kind == AttachmentKind::VideoNote };
    Ok(File { path: if has_tools { save(agent, &file).await } else { None }, ..file })
}

/// A file that cannot be saved can still be read.
async fn save(agent: &Agent<'_>, file: &File) -> Option<PathBuf> {
    let tell = |error: &anyhow::Error| {
        let notice = format!("{} could not be saved, so tools cannot open it: {error:#}", label(&file.name));
        agent.log.emit(Event::notice(notice));
    };
    agent.scope().workspace.keep_upload(&file.name, &file.bytes).await.inspect_err(tell).ok()
}

async fn from_client(agent: &Agent<'_>, attachment: &Attachment, has_tools: bool) -> Result<File> {
    let sent = agent.log.store.read(|db| db.sent_file(&attachment.source))?;
    let sent = sent.with_context(|| format!("{} was not kept. Send it again.", label(&attachment.name)))?;
    Ok(within_reach(agent, sent, has_tools).await)
}

async fn from_disk(agent: &Agent<'_>, path: &Path, has_tools: bool) -> Result<File> {
    Ok(within_reach(agent, read_mentioned(&agent.scope().config, path).await?, has_tools).await)
}

/// A file that `@path` names. One that is off limits to the tools gets no copy that would put it within their reach.
pub async fn read_mentioned(config: &Config, path: &Path) -> Result<SentFile> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let content = fetch::read_file(&config.paths, path, &label(&name)).await?;
    Ok(SentFile {
        name,
        content,
        path: Some(path.into()),
        is_sensitive: workspace::is_off_limits(config, path),
    })
}

/// A text file with this machine's secrets masked, for a server that does not know them. Any other is left as it is.
pub fn without_secrets(bytes: Vec<u8>) -> Vec<u8> {
    let decoded = text::decode(&bytes, None);
    let masked = secrets::mask(&decoded.text);
    if decoded.is_binary() || masked == decoded.text { bytes } else { masked.into_bytes() }
}

/// The tools may work on another machine than the sender. They get the original if they find it, and otherwise a copy.
async fn within_reach(agent: &Agent<'_>, sent: SentFile, has_tools: bool) -> File {
    let file = File { name: sent.name, bytes: sent.content.into(), path: None, is_speech: false };
    if !has_tools {
        return file;
    }
    if let Some(path) = sent.path
        && let Ok(found) = agent.scope().workspace.read(&path.to_string_lossy(), media::MAX_BYTES).await
        && (*found.bytes == *file.bytes || *without_secrets(found.bytes) == *file.bytes)
    {
        return File { path: Some(found.path), ..file };
    }
    if sent.is_sensitive { file } else { File { path: save(agent, &file).await, ..file } }
}
