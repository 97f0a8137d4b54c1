//! What a message carries besides text, and how to fetch it.

use std::path::Path;

use baton_api::{Attachment, AttachmentKind, SendError};
use serde_json::Value;
use teloxide::payloads::GetFile;
use teloxide::types::FileId;
use tokio::fs;

use crate::api::Api;

/// Fields and what people call them. An animation also has `document`.
const UNSUPPORTED: [(&str, &str); 6] = [
    ("animation", "GIF"),
    ("video", "video"),
    ("story", "story"),
    ("game", "game"),
    ("invoice", "invoice"),
    ("paid_media", "paid post"),
];
const NO_FILES_DIR: &str = "a self-hosted Bot API server keeps its files on disk, and Baton reads them only \
    beneath `telegram.files_dir`. Set that to the server's `--dir` in bot.toml";

/// Of a message, or of a block of a formatted paste.
pub fn of(message: &Value) -> Option<Attachment> {
    if let Some((field, name)) = UNSUPPORTED.iter().find(|(field, _)| !message[field].is_null()) {
        // A video has a file, which tools may be able to use.
        let file = &message[field];
        return Some(Attachment {
            kind: AttachmentKind::Unsupported,
            name: (*name).to_owned(),
            mime: file["mime_type"].as_str().map(str::to_owned),
            size: file["file_size"].as_u64(),
            source: file["file_id"].as_str().unwrap_or_default().to_owned(),
        });
    }
    let largest_photo =
        message["photo"].as_array().and_then(|sizes| sizes.iter().max_by_key(|it| it["width"].as_u64()));
    let files = [
        (largest_photo, AttachmentKind::Photo, "photo.jpg", Some("image/jpeg")),
        (message.get("document"), AttachmentKind::Document, "file", None),
        (message.get("voice"), AttachmentKind::Voice, "voice.ogg", Some("audio/ogg")),
        (message.get("voice_note"), AttachmentKind::Voice, "voice.ogg", Some("audio/ogg")),
        (message.get("video_note"), AttachmentKind::VideoNote, "video-note.mp4", Some("video/mp4")),
        (message.get("audio"), AttachmentKind::Voice, "audio.mp3", None),
    ];
    files.into_iter().find_map(|(file, kind, name, mime)| {
        let file = file?;
        Some(Attachment {
            kind,
            name: file["file_name"].as_str().unwrap_or(name).to_owned(),
            mime: file["mime_type"].as_str().or(mime).map(str::to_owned),
            size: file["file_size"].as_u64(),
            source: file["file_id"].as_str()?.to_owned(),
        })
    })
}

pub async fn download(
    api: &Api,
    files_dir: Option<&Path>,
    attachment: &Attachment,
    max_bytes: u64,
) -> Result<Vec<u8>, SendError> {
    if attachment.size.is_some_and(|size| size > max_bytes) {
        return Err(SendError::too_large(max_bytes));
    }
    let file = match api.call(&GetFile::new(FileId(attachment.source.clone()))).await {
        Err(failure) if failure.says(&["too big"]) => {
            return Err(SendError::Rejected(
                "Telegram lets bots download only files of up to 20 MB".to_owned(),
            ));
        }
        result => result?,
    };
    let path = file["file_path"]
        .as_str()
        .ok_or_else(|| SendError::Rejected("Telegram no longer has it".to_owned()))?;
    let bytes = match files_dir {
        // Without `--local` the path is relative to the bot's own folder.
        Some(folder) => read_beneath(folder, &folder.join(api.folder_name()).join(path), max_bytes).await?,
        None if Path::new(path).is_absolute() => return Err(SendError::Rejected(NO_FILES_DIR.into())),
        None => match api.file(path, max_bytes).await {
            Err(failure) if failure.status() == Some(404) && api.is_self_hosted() => {
                return Err(SendError::Rejected(NO_FILES_DIR.into()));
            }
            bytes => bytes?,
        },
    };
    bytes.ok_or(SendError::too_large(max_bytes))
}

/// Gives `None` for a file that is too large. The path holds the token, so no error shows it.
async fn read_beneath(folder: &Path, path: &Path, max_bytes: u64) -> Result<Option<Vec<u8>>, SendError> {
    let unreadable = |error: std::io::Error| {
        SendError::Rejected(format!(
            "the Bot API server's copy cannot be read ({}). Check `telegram.files_dir` and its permissions",
            error.kind()
        ))
    };
    let folder = fs::canonicalize(folder).await.map_err(unreadable)?;
    let path = fs::canonicalize(path).await.map_err(unreadable)?;
    let file = fs::metadata(&path).await.map_err(unreadable)?;
    if !path.starts_with(folder) || !file.is_file() {
        return Err(SendError::Rejected(NO_FILES_DIR.into()));
    }
    if file.len() > max_bytes {
        return Ok(None);
    }
    fs::read(path).await.map(Some).map_err(unreadable)
}
