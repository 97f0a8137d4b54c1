//! Turns the files that people send into what a model can take.

mod mentions;
mod pdf;
mod picture;
mod text;

use anyhow::{Result, anyhow, ensure};
use image::ImageFormat;

pub use mentions::mentioned_files;
pub use pdf::run_if_pdf_reader;
pub use text::decode_text;

/// The most that Telegram lets a bot download.
pub const MAX_BYTES: u64 = 20 * 1024 * 1024;

#[derive(Debug, PartialEq)]
pub enum Media {
    Text(String),
    Image { mime: String, bytes: Vec<u8> },
    Audio,
}

/// Goes by the content, whatever the name says. Blocks; every error names the file and the fix.
pub fn read(name: &str, bytes: &[u8]) -> Result<Media> {
    check_size(name, bytes.len() as u64)?;
    interpret(bytes).map_err(|cause| anyhow!("{name} {cause}"))
}

pub fn check_size(name: &str, bytes: u64) -> Result<()> {
    let limit = MAX_BYTES >> 20;
    ensure!(
        bytes <= MAX_BYTES,
        "{name} is too large: the limit is {limit} MB. Send a smaller file, or a part of it."
    );
    Ok(())
}

/// Errors here and below are the rest of a sentence that starts with the file's name.
fn interpret(bytes: &[u8]) -> Result<Media> {
    if pdf::is_pdf(bytes) {
        return pdf::text(bytes).map(Media::Text);
    }
    // Text comes before the other signatures, which a text may well start with: "ID3", "GIF89a".
    if let Some(text) = decode_text(bytes) {
        ensure!(!text.trim().is_empty(), "is empty. Check that it was saved, and send it again.");
        return Ok(Media::Text(text));
    }
    match image::guess_format(bytes) {
        Ok(format @ (ImageFormat::Jpeg | ImageFormat::Png | ImageFormat::Gif | ImageFormat::WebP)) => {
            picture::fit(bytes, format)
        }
        _ if is_audio(bytes) => Ok(Media::Audio),
        format => Err(anyhow!(why_unreadable(bytes, format.is_ok()))),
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

fn why_unreadable(bytes: &[u8], is_image: bool) -> &'static str {
    let starts = |tags: &[&[u8]]| tags.iter().any(|tag| bytes.starts_with(tag));
    if is_image || matches!(brand(bytes), Some(b"heic" | b"heix" | b"mif1" | b"avif")) {
        "is an image in a format that Baton cannot read. Send it as a photo, or save it as JPEG or PNG."
    } else if brand(bytes).is_some() || starts(&[b"\x1A\x45\xDF\xA3"]) {
        "is a video, which Baton cannot watch. Send a screenshot, or the sound as a voice note."
    } else if starts(&[b"PK\x03\x04", b"\xD0\xCF\x11\xE0"]) {
        "is an office document or a ZIP archive, which Baton cannot open. Send it as PDF, CSV or plain text."
    } else if starts(&[b"\x1F\x8B", b"7z\xBC\xAF", b"Rar!", b"\xFD7zXZ", b"BZh"]) {
        "is an archive, which Baton cannot open. Unpack it and send the files."
    } else {
        "is a binary file that Baton cannot read. Send text, code, a PDF, an image or a voice note."
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn content_counts_and_the_name_does_not() {
        assert_eq!(read("a.mp3", b"ID3 tags explained").unwrap(), Media::Text("ID3 tags explained".into()));
        assert_eq!(read("a.txt", b"OggS\0\x02\0\0\0\0\0\0").unwrap(), Media::Audio);
    }

    #[test]
    fn a_refusal_names_the_file_and_what_it_is() {
        let cases: [(&[u8], &str); 6] = [
            (b"PK\x03\x04\x14\0\0\0\x08\0", "f is an office document"),
            (b"\0\0\0\x18ftypheic\0\0\0\0", "f is an image in a format"),
            (b"\0\0\0\x18ftypisom\0\0\0\0", "f is a video"),
            (b"\x7FELF\x02\x01\x01\0\0\0\0\0", "f is a binary file"),
            (b"\x89PNG\r\n\x1a\n\0\0\0\0", "f is a damaged image"),
            (b" \r\n", "f is empty"),
        ];
        for (bytes, expected) in cases {
            let error = read("f", bytes).unwrap_err().to_string();
            assert!(error.starts_with(expected), "{error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

        #[test]
        fn noise_is_never_taken_for_text(bytes in prop::collection::vec(any::<u8>(), 400..800)) {
            prop_assert_eq!(decode_text(&bytes), None);
        }
    }
}
