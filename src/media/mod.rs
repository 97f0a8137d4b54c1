//! Turns the files that people send into what a model can take.

mod mentions;
mod office;
mod pdf;
mod picture;
mod reader;
mod unreadable;
pub mod uploads;

use encoding_rs::Encoding;
use image::ImageFormat;
use serde::{Deserialize, Serialize};

pub use mentions::mentioned_files;
pub use reader::run_if_reader;
pub use unreadable::Unreadable;

use crate::domain::Image;
use crate::text;

/// The most that Telegram lets a bot download.
pub const MAX_BYTES: u64 = 20 * 1024 * 1024;

#[derive(Debug, PartialEq)]
pub enum Media {
    Text(Document),
    Image { mime: String, bytes: Vec<u8> },
    Audio,
}

/// The text of a file, and what is missing from it.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Document {
    /// With `\n` line ends.
    pub text: String,
    /// What was lost, and the fix, as the rest of a sentence that starts with the file's name.
    pub warning: Option<String>,
    /// The pages of a PDF that can be read only as images, from 1. The text marks each.
    pub scans: Vec<usize>,
}

impl Document {
    /// `None` if the bytes are binary.
    pub fn plain(bytes: &[u8], declared: Option<&'static Encoding>) -> Option<Document> {
        let decoded = text::decode(bytes, declared);
        if decoded.is_binary() {
            return None;
        }
        let warning = decoded.fault().map(|fault| {
            format!(
                "{fault}, so \u{FFFD} stands for what could not be read. If that matters, save it as UTF-8."
            )
        });
        Some(Document { text: text::with_newlines(&decoded.text), warning, scans: Vec::new() })
    }

    /// The text with its warning, for where nobody but the model can be told.
    pub fn into_text(self) -> String {
        match self.warning {
            Some(warning) => format!("{}\n[This text {warning}]", self.text),
            None => self.text,
        }
    }
}

/// Goes by the content, whatever the name says. Blocks; every error names the file and the fix.
pub fn read(name: &str, bytes: &[u8]) -> Result<Media, Unreadable> {
    read_declared(name, bytes, None)
}

/// The same, for bytes that came with the name of their encoding.
pub fn read_declared(
    name: &str,
    bytes: &[u8],
    declared: Option<&'static Encoding>,
) -> Result<Media, Unreadable> {
    check_size(name, bytes.len() as u64)?;
    interpret(bytes, declared).map_err(|error| error.of(name))
}

/// A plain text file, for the model. `None` if it is binary.
pub fn decode_text(bytes: &[u8]) -> Option<String> {
    Document::plain(bytes, None).map(Document::into_text)
}

/// A page of a PDF as an image, counting from 1. Blocks.
pub fn page_image(name: &str, bytes: &[u8], page: usize) -> Result<Image, Unreadable> {
    let png = reader::page_png(bytes, page);
    png.and_then(|png| picture::fit(&png, ImageFormat::Png)).map_err(|error| error.of(name))
}

pub fn check_size(name: &str, bytes: u64) -> Result<(), Unreadable> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    let cause = format!("is too large: the limit is {} MB", MAX_BYTES >> 20);
    Err(Unreadable::new(cause, "Send a smaller file, or a part of it.").of(name))
}

pub fn is_pdf(bytes: &[u8]) -> bool {
    // Viewers allow other bytes first, such as a server's warning. A text may only mention the signature.
    let starts_late = bytes.windows(5).take(1024).any(|window| window == b"%PDF-")
        && bytes.trim_ascii_end().ends_with(b"%%EOF");
    starts_late
        || bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes).trim_ascii_start().starts_with(b"%PDF-")
}

/// A PDF, or an archive that may be an Office file.
pub fn is_document(bytes: &[u8]) -> bool {
    is_pdf(bytes) || bytes.starts_with(b"PK\x03\x04")
}

pub fn is_image(bytes: &[u8]) -> bool {
    image::guess_format(bytes).is_ok()
}

fn interpret(bytes: &[u8], declared: Option<&'static Encoding>) -> Result<Media, Unreadable> {
    if is_document(bytes) {
        return reader::document(bytes).map(Media::Text);
    }
    // Text comes before the other signatures, which a text may well start with: "ID3", "GIF89a".
    match (Document::plain(bytes, declared), image::guess_format(bytes)) {
        (Some(document), _) if document.text.trim().is_empty() => {
            Err(Unreadable::new("is empty", "Check that it was saved, and send it again."))
        }
        (Some(document), _) => Ok(Media::Text(document)),
        (_, Ok(format @ (ImageFormat::Jpeg | ImageFormat::Png | ImageFormat::Gif | ImageFormat::WebP))) => {
            picture::fit(bytes, format).map(|Image { mime, bytes }| Media::Image { mime, bytes })
        }
        _ if is_audio(bytes) => Ok(Media::Audio),
        _ => Err(Unreadable::binary(bytes)),
    }
}

/// What an MP4-style container says that it holds.
fn brand(bytes: &[u8]) -> Option<&[u8]> {
    bytes.get(4..12)?.strip_prefix(b"ftyp")
}

fn is_audio(bytes: &[u8]) -> bool {
    let tagged = [&b"OggS"[..], b"ID3", b"fLaC"].iter().any(|tag| bytes.starts_with(tag));
    let mp3_frame = matches!(bytes, [0xFF, 0xFB | 0xFA | 0xF3 | 0xF2 | 0xE3, ..]);
    tagged || mp3_frame || bytes.get(8..12) == Some(b"WAVE") || brand(bytes) == Some(b"M4A ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_counts_and_the_name_does_not() {
        let text = Document { text: "ID3 tags explained".into(), ..Document::default() };
        assert_eq!(read("a.mp3", b"ID3 tags explained").unwrap(), Media::Text(text));
        assert_eq!(read("a.txt", b"OggS\0\x02\0\0\0\0\0\0").unwrap(), Media::Audio);
    }

    #[test]
    fn a_refusal_names_the_file_and_what_it_is() {
        let cases: [(&[u8], &str); 7] = [
            (b"\x1F\x8B\x08\0\0\0\0\0", "f is an archive"),
            (b"\0\0\0\x18ftypheic\0\0\0\0", "f is an image in a format"),
            (b"\0\0\0\x18ftypisom\0\0\0\0", "f is a video"),
            (b"\x7FELF\x02\x01\x01\0\0\0\0\0", "f is binary"),
            (b"h\0i\0", "f is binary, or text in UTF-32 or in UTF-16"),
            (b"\x89PNG\r\n\x1a\n\0\0\0\0", "f is a damaged image"),
            (b" \r\n", "f is empty"),
        ];
        for (bytes, expected) in cases {
            let error = read("f", bytes).unwrap_err().to_string();
            assert!(error.starts_with(expected), "{error}");
        }
    }
}
