//! Sends a file as a photo, a voice message or a document.

use baton_api::Upload;
use reqwest::multipart::{Form, Part};
use serde_json::{Value, json};
use teloxide::payloads::{SendDocument, SendMessage, SendPhoto, SendVoice};
use teloxide::requests::Payload;

use crate::api::Api;
use crate::failure::Failure;

/// Half of the limit, so that it holds for characters of two UTF-16 units.
const MAX_CAPTION_CHARS: usize = 512;
const MAX_PHOTO_BYTES: usize = 10_000_000;
/// A GIF would lose its motion.
const PHOTO_ENDINGS: [&str; 4] = [".jpg", ".jpeg", ".png", ".webp"];

/// What Telegram refuses as a photo or a voice message, for its shape or by a chat's rule, goes as a document.
pub async fn send(api: &Api, message: &SendMessage, file: &Upload, is_voice: bool) -> Result<Value, Failure> {
    let native = if is_voice {
        Some(api.upload(SendVoice::NAME, fields(message).part("voice", content(file))).await)
    } else if is_photo(file) {
        Some(api.upload(SendPhoto::NAME, captioned(message).part("photo", content(file))).await)
    } else {
        None
    };
    match native {
        Some(sent) if !sent.as_ref().is_err_and(|failure| failure.status() == Some(400)) => sent,
        _ => api.upload(SendDocument::NAME, captioned(message).part("document", content(file))).await,
    }
}

fn is_photo(file: &Upload) -> bool {
    let name = file.name.to_lowercase();
    file.bytes.len() <= MAX_PHOTO_BYTES && PHOTO_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// These methods take the fields of `sendMessage` as a form.
fn fields(message: &SendMessage) -> Form {
    let mut form = Form::new();
    for (name, value) in json!(message).as_object().into_iter().flatten() {
        if name != "text" && name != "link_preview_options" {
            form = form.text(name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        }
    }
    form
}

fn captioned(message: &SendMessage) -> Form {
    let caption = match message.parse_mode {
        Some(_) => message.text.clone(),
        None => message.text.chars().take(MAX_CAPTION_CHARS).collect(),
    };
    fields(message).text("caption", caption)
}

fn content(file: &Upload) -> Part {
    Part::stream(file.bytes.clone()).file_name(file.name.replace(char::is_control, " "))
}
