//! Turns the bytes of a file, a page or a pipe into text. No encoding is guessed.

use encoding_rs::{Encoding, UTF_8};

/// Why a file with NUL bytes is not read, as the rest of a sentence that starts with its name.
pub const BINARY: &str = "is binary, or text in UTF-32 or in UTF-16 with no byte order mark";

pub struct Decoded {
    /// With its own line ends, and without the byte order mark.
    pub text: String,
    pub encoding: &'static Encoding,
    /// Some bytes are not valid in the encoding, and became U+FFFD.
    pub is_lossy: bool,
}

/// Goes by the byte order mark, then by the declared encoding, and takes the rest as UTF-8.
pub fn decode(bytes: &[u8], declared: Option<&'static Encoding>) -> Decoded {
    let (text, encoding, is_lossy) = declared.unwrap_or(UTF_8).decode(bytes);
    Decoded { text: text.into_owned(), encoding, is_lossy }
}

impl Decoded {
    pub fn is_binary(&self) -> bool {
        self.text.contains('\0')
    }

    /// What did not decode, as the rest of a sentence that starts with the file's name.
    pub fn fault(&self) -> Option<String> {
        if !self.is_lossy {
            return None;
        }
        let (before, after) = self.text.split_once(char::REPLACEMENT_CHARACTER)?;
        let encoding = self.encoding.name();
        Some(if after.is_empty() {
            format!("ends in a character that is cut short or is not {encoding}")
        } else {
            format!("is not valid {encoding}, first on line {}", with_newlines(before).split('\n').count())
        })
    }
}

/// Every kind of line end becomes `\n`.
pub fn with_newlines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_outranks_what_is_declared() {
        let marked: Vec<u8> = "\u{FEFF}£5".encode_utf16().flat_map(u16::to_be_bytes).collect();
        assert_eq!(decode(&marked, Some(encoding_rs::WINDOWS_1252)).text, "£5");
        assert_eq!(decode(b"\xA35", Some(encoding_rs::WINDOWS_1252)).text, "£5");
    }

    #[test]
    fn bad_bytes_spoil_only_themselves_and_are_located() {
        let cut = decode(&"Спасибо".as_bytes()[..13], None);
        assert_eq!(cut.text, "Спасиб\u{FFFD}");
        assert!(cut.fault().unwrap().contains("cut short"));
        assert!(decode(b"a\r\nb\r\xA35", None).fault().unwrap().ends_with("line 3"));
        assert_eq!(decode("a \u{FFFD} b".as_bytes(), None).fault(), None);
    }
}
