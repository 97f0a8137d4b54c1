//! How a text file was saved, so that a change can be saved the same way.

use anyhow::{Result, bail, ensure};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use crate::text;

pub struct Saved {
    /// With its own line ends, and without the byte order mark.
    pub text: String,
    /// UTF-8 or UTF-16, as its byte order mark says.
    marked_as: Option<&'static Encoding>,
}

impl Saved {
    /// Fails unless the bytes are text that can be written back exactly.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Saved> {
        let decoded = text::decode(bytes, None);
        ensure!(
            !decoded.is_binary(),
            "{name} {}, so this would damage it. Nothing was changed.",
            text::BINARY
        );
        if let Some(fault) = decoded.fault() {
            bail!(
                "{name} {fault}, so this would damage it. Nothing was changed. Use a command that keeps its \
                 bytes, or convert it to UTF-8 with iconv first."
            );
        }
        Ok(Saved { text: decoded.text, marked_as: Encoding::for_bom(bytes).map(|(encoding, _)| encoding) })
    }

    pub fn encode(&self, text: &str) -> Vec<u8> {
        let Some(encoding) = self.marked_as else { return text.into() };
        let text = format!("\u{FEFF}{text}");
        if encoding == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if encoding == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            text.into_bytes()
        }
    }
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
