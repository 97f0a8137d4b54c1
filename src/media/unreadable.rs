//! Why a file cannot be read, and what its sender can do.

use serde::{Deserialize, Serialize};

use super::{brand, is_image};
use crate::text;

#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{name} {cause}. {fix}")]
pub struct Unreadable {
    name: String,
    /// The rest of a sentence that starts with the file's name.
    pub cause: String,
    fix: String,
    /// Nothing is known to be wrong with the file, and another program may read it.
    pub is_unsupported: bool,
}

impl Unreadable {
    pub fn new(cause: impl Into<String>, fix: &str) -> Unreadable {
        Unreadable { name: "It".into(), cause: cause.into(), fix: fix.into(), is_unsupported: false }
    }

    pub fn unsupported(cause: impl Into<String>, fix: &str) -> Unreadable {
        Unreadable { is_unsupported: true, ..Unreadable::new(cause, fix) }
    }

    pub fn of(self, name: &str) -> Unreadable {
        Unreadable { name: name.into(), ..self }
    }

    pub fn archive() -> Unreadable {
        Unreadable::unsupported("is an archive, which Baton does not open", "Unpack it and send the files.")
    }

    pub fn binary(bytes: &[u8]) -> Unreadable {
        let starts = |tags: &[&[u8]]| tags.iter().any(|tag| bytes.starts_with(tag));
        if is_image(bytes) || matches!(brand(bytes), Some(b"heic" | b"heix" | b"mif1" | b"avif")) {
            Unreadable::unsupported(
                "is an image in a format that Baton does not read",
                "Send it as a photo, or save it as JPEG or PNG.",
            )
        } else if brand(bytes).is_some() || starts(&[b"\x1A\x45\xDF\xA3"]) {
            Unreadable::unsupported(
                "is a video, which Baton cannot watch",
                "Send a screenshot, or the sound as a voice note.",
            )
        } else if starts(&[b"\xD0\xCF\x11\xE0"]) {
            Unreadable::compound(bytes)
        } else if starts(&[b"\x1F\x8B", b"7z\xBC\xAF", b"Rar!", b"\xFD7zXZ", b"BZh"]) {
            Unreadable::archive()
        } else {
            Unreadable::unsupported(
                text::BINARY,
                "Baton reads UTF-8 text, PDFs, Word, Excel and PowerPoint files, images and sound.",
            )
        }
    }

    /// Office keeps a file that has a password in the container of its old formats.
    fn compound(bytes: &[u8]) -> Unreadable {
        let stream: Vec<u8> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
        if bytes.windows(stream.len()).any(|window| window == stream) {
            Unreadable::new("is an encrypted Office file", "Save a copy without the password and send that.")
        } else {
            Unreadable::unsupported(
                "is in an old Microsoft format, such as .doc, .xls or .ppt, which Baton does not read",
                "Save it as .docx, .xlsx, .pptx or PDF.",
            )
        }
    }
}
