//! Turning what came with a message into text and images for the model.

mod fetch;
mod file;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use baton_api::{Attachment, AttachmentKind, Event};
use futures_util::future::join_all;

use crate::agent::Agent;
use crate::domain::{Attached, Image, Platform, ReplyTo};
use crate::media::{self, uploads};
use crate::store::OutboundMessage;
use crate::{recovery, secrets, words};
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
        from_chat(agent, attached.platform, attachment, has_tools).await?.read(agent, room).await
    });
    let mut pieces = join_all(downloads).await;
    for path in &attached.files {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let read = async { from_disk(agent, path, &name, has_tools).await?.read(agent, room).await };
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
    platform: Option<Platform>,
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
    Ok(File { path: if has_tools { save(agent, &file).await? } else { None }, ..file })
}

/// A file that cannot be saved can still be read.
async fn save(agent: &Agent<'_>, file: &File) -> Result<Option<PathBuf>> {
    let (person, name, bytes) =
        (agent.turn().request.person.0.clone(), file.name.clone(), file.bytes.clone());
    let saved = tokio::task::spawn_blocking(move || uploads::save(&person, &name, &bytes)).await?;
    let tell = |error: &std::io::Error| {
        agent.log.emit(Event::notice(format!(
            "{} could not be saved, so tools cannot open it: {}. Check that {} can be written and has room.",
            label(&file.name),
            words::escape(&error.to_string()),
            words::code(uploads::ROOT)
        )));
    };
    Ok(saved.inspect_err(tell).ok())
}

/// A file that is off limits to the tools gets no path, and no copy that would put it within their reach.
async fn from_disk(agent: &Agent<'_>, path: &Path, name: &str, has_tools: bool) -> Result<File> {
    let scope = agent.scope();
    let (bytes, path) = match scope.workspace.read(&path.to_string_lossy(), media::MAX_BYTES).await {
        Ok(file) => (file.bytes, has_tools.then_some(file.path)),
        Err(_) => (fetch::read_file(&scope.config.paths, path, &label(name)).await?, None),
    };
    Ok(File { name: name.into(), bytes: bytes.into(), path, is_speech: false })
}
