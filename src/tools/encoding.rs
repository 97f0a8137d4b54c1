//! How a text file was saved, so that a change can be saved the same way.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::media;

const MARK: &str = "\u{FEFF}";

pub struct Saved {
    /// With its own line ends, and without the byte order mark.
    pub text: String,
    pub encoding: &'static Encoding,
    marked: bool,
}

impl Saved {
    /// `None` unless the bytes are text that can be written back exactly.
    pub fn parse(bytes: &[u8]) -> Option<Saved> {
        let shown = media::decode_text(bytes)?;
        let attempt = |encoding: &'static Encoding| {
            let text = encoding.decode_without_bom_handling_and_without_replacement(bytes)?;
            let bare = text.strip_prefix(MARK);
            let saved = Saved { text: bare.unwrap_or(&text).to_owned(), encoding, marked: bare.is_some() };
            let same = saved.text.replace("\r\n", "\n").replace('\r', "\n") == shown;
            (same && saved.encode(&saved.text)? == bytes).then_some(saved)
        };
        [UTF_8, UTF_16LE, UTF_16BE, WINDOWS_1252]
            .into_iter()
            .find_map(attempt)
            .or_else(|| attempt(code_page(bytes)))
    }

    /// `None` if the encoding lacks one of the characters.
    pub fn encode(&self, text: &str) -> Option<Vec<u8>> {
        let text = format!("{}{text}", if self.marked { MARK } else { "" });
        if self.encoding == UTF_16LE {
            Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect())
        } else if self.encoding == UTF_16BE {
            Some(text.encode_utf16().flat_map(u16::to_be_bytes).collect())
        } else {
            let (bytes, _, lossy) = self.encoding.encode(&text);
            (!lossy).then(|| bytes.into_owned())
        }
    }
}

fn code_page(bytes: &[u8]) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    detector.guess(None, Utf8Detection::Deny)
}

/// `text` with the line end that most lines of `model` have.
pub fn with_line_ends_of(model: &str, text: &str) -> String {
    let ending = match (model.matches("\r\n").count(), model.matches('\n').count()) {
        (_, 0) if model.contains('\r') => "\r",
        (both, all) if both * 2 > all => "\r\n",
        _ => return text.to_owned(),
    };
    text.replace("\r\n", "\n").replace('\n', ending)
}
