//! What a message carries besides text, and how to fetch it.

use baton_api::{Attachment, AttachmentKind, SendError};
use serde_json::Value;
use teloxide::payloads::GetFile;
use teloxide::types::FileId;

use crate::api::Api;

const MIB: u64 = 1 << 20;
/// Fields and what people call them. An animation also has `document`, and a venue `location`.
const UNSUPPORTED: [(&str, &str); 14] = [
    ("animation", "GIF"),
    ("sticker", "sticker"),
    ("video", "video"),
    ("video_note", "video message"),
    ("location", "location"),
    ("contact", "contact"),
    ("poll", "poll"),
    ("dice", "dice roll"),
    ("story", "story"),
    ("game", "game"),
    ("checklist", "checklist"),
    ("invoice", "invoice"),
    ("paid_media", "paid post"),
    ("rich_message", "rich message"),
];

pub fn of(message: &Value) -> Option<Attachment> {
    if let Some((_, name)) = UNSUPPORTED.iter().find(|(field, _)| !message[field].is_null()) {
        let kind = AttachmentKind::Unsupported;
        return Some(Attachment {
            kind,
            name: (*name).to_owned(),
            mime: None,
            size: None,
            source: String::new(),
        });
    }
    let largest_photo =
        message["photo"].as_array().and_then(|sizes| sizes.iter().max_by_key(|it| it["width"].as_u64()));
    let files = [
        (largest_photo, AttachmentKind::Photo, "photo.jpg", Some("image/jpeg")),
        (message.get("document"), AttachmentKind::Document, "file", None),
        (message.get("voice"), AttachmentKind::Voice, "voice.ogg", Some("audio/ogg")),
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

pub async fn download(api: &Api, attachment: &Attachment, max_bytes: u64) -> Result<Vec<u8>, SendError> {
    let too_large =
        || SendError::Rejected(format!("it is larger than the limit of {} MB", max_bytes.div_ceil(MIB)));
    if attachment.size.is_some_and(|size| size > max_bytes) {
        return Err(too_large());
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
    api.file(path, max_bytes).await?.ok_or_else(too_large)
}
