//! Files, both ways.

use std::time::Duration;

use baton_api::{Attachment, AttachmentKind, SendError, Upload, http};
use reqwest::Method;
use serde_json::{Value, json};

use crate::api::{self, Api, Failure};

const MEDIA: &str = "_matrix/client/v1/media";
const TIMEOUT: Duration = Duration::from_mins(5);
/// The marks of a voice message, which the specification does not have yet.
const VOICE: &str = "org.matrix.msc3245.voice";
const AUDIO: &str = "org.matrix.msc1767.audio";
const TYPES: [(&str, &str); 11] = [
    ("png", "image/png"),
    ("jpg", "image/jpeg"),
    ("jpeg", "image/jpeg"),
    ("gif", "image/gif"),
    ("webp", "image/webp"),
    ("ogg", "audio/ogg"),
    ("mp3", "audio/mpeg"),
    ("wav", "audio/wav"),
    ("pdf", "application/pdf"),
    ("txt", "text/plain"),
    ("md", "text/markdown"),
];

pub fn attachment(content: &Value) -> Option<Attachment> {
    // A forward from an encrypted room has `file` in place of `url`.
    let is_encrypted = content["file"].is_object();
    let source = if is_encrypted { "" } else { content["url"].as_str()? }.to_owned();
    let name = content["filename"].as_str().or(content["body"].as_str()).unwrap_or("file");
    let (kind, name) = match content["msgtype"].as_str()? {
        _ if is_encrypted => (AttachmentKind::Unsupported, "encrypted file"),
        "m.image" => (AttachmentKind::Photo, name),
        "m.audio" => (AttachmentKind::Voice, name),
        "m.video" => (AttachmentKind::Unsupported, "video"),
        _ => (AttachmentKind::Document, name),
    };
    let mime = content["info"]["mimetype"].as_str().map(str::to_owned);
    Some(Attachment { kind, name: name.into(), mime, size: content["info"]["size"].as_u64(), source })
}

/// Always from the bot's own homeserver, whichever server `source` names. A redirect is followed without the token.
pub async fn download(api: &Api, source: &str, max_bytes: u64) -> Result<Vec<u8>, SendError> {
    let Some((server, id)) = source.strip_prefix("mxc://").and_then(|rest| rest.split_once('/')) else {
        return Err(SendError::Rejected("the file's address is not an mxc:// one".into()));
    };
    let request = api.request(Method::GET, MEDIA, &["download", server, id]);
    let response = request.timeout(TIMEOUT).send().await.map_err(Failure::from)?;
    let response = http::follow_redirects(&api.http, response, TIMEOUT).await.map_err(Failure::from)?;
    let response = api::check(response).await?;
    let bytes = http::body_within(response, max_bytes).await.map_err(Failure::from)?;
    bytes.ok_or_else(|| SendError::too_large(max_bytes))
}

/// Gives the fields that make a message of the file.
pub async fn upload(api: &Api, file: &Upload, is_voice: bool) -> Result<Value, SendError> {
    // Synapse drops the connection of an upload that is too large, which would be tried again for ever.
    let config: Value = match api::json(api.request(Method::GET, MEDIA, &["config"])).await {
        Err(failure) if failure.is_transient() => return Err(SendError::before_sending(failure)),
        config => config.unwrap_or_default(),
    };
    if let Some(limit) = config["m.upload.size"].as_u64().filter(|limit| file.bytes.len() as u64 > *limit) {
        return Err(SendError::Rejected(format!("the homeserver takes files of up to {limit} bytes")));
    }
    let ending = file.name.rsplit('.').next().unwrap_or_default();
    let known = TYPES.iter().find(|(known, _)| known.eq_ignore_ascii_case(ending));
    let mime = known.map_or("application/octet-stream", |(_, mime)| mime);
    let request = (api.request(Method::POST, "_matrix/media/v3/upload", &[]).timeout(TIMEOUT))
        .query(&[("filename", &file.name)])
        .header("content-type", mime)
        .body(file.bytes.clone());
    let address = api::json(request).await.and_then(|answer| api::field(&answer, "content_uri"));
    let address = address.map_err(|failure| match SendError::before_sending(failure) {
        // A used-up quota is no reason to hold back the chat's texts.
        SendError::Blocked(why) => SendError::Rejected(why),
        other => other,
    })?;

    let kind = match mime.split('/').next() {
        Some("image") => "m.image",
        Some("audio") => "m.audio",
        _ => "m.file",
    };
    let info = json!({"mimetype": mime, "size": file.bytes.len()});
    let mut fields = json!({"msgtype": kind, "url": address, "filename": file.name, "info": info});
    if let Some(duration) = opus_milliseconds(&file.bytes).filter(|_| is_voice) {
        fields["info"]["duration"] = duration.into();
        fields[AUDIO] = json!({"duration": duration, "waveform": []});
        fields[VOICE] = json!({});
    }
    Ok(fields)
}

/// The last page of an Ogg Opus file counts the samples so far, at 48 kHz.
fn opus_milliseconds(file: &[u8]) -> Option<u32> {
    let page = file.windows(5).rposition(|bytes| bytes == b"OggS\0").filter(|_| file.starts_with(b"OggS"))?;
    (u64::from_le_bytes(*file.get(page + 6..)?.first_chunk()?) / 48).try_into().ok()
}
