//! Text, in the encodings that people save it in.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

/// How much of a file is looked at to guess its code page.
const SAMPLE_BYTES: usize = 64 * 1024;

/// The text with `\n` line ends and no byte order mark, or `None` if the bytes are not text.
pub fn decode_text(bytes: &[u8]) -> Option<String> {
    let text = match by_byte_order_mark(bytes) {
        Some(text) => text,
        None if is_binary(bytes) => padded_utf8(bytes).or_else(|| unmarked_utf16(bytes))?,
        None => utf8_or_code_page(bytes),
    };
    (!is_binary(text.as_bytes())).then(|| text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Logs hold bells, backspaces and colour codes, but no text holds a NUL or many other controls.
fn is_binary(bytes: &[u8]) -> bool {
    let odd = bytes.iter().filter(|byte| matches!(byte, 0x01..=0x06 | 0x0E..=0x19 | 0x1C..=0x1F)).count();
    bytes.contains(&0) || odd * 50 > bytes.len()
}

fn by_byte_order_mark(bytes: &[u8]) -> Option<String> {
    let utf32 = |body: &[u8], unit: fn([u8; 4]) -> u32| {
        body.as_chunks().0.iter().map(|chunk| char::from_u32(unit(*chunk))).collect()
    };
    match bytes {
        [0xFF, 0xFE, 0, 0, body @ ..] => utf32(body, u32::from_le_bytes),
        [0, 0, 0xFE, 0xFF, body @ ..] => utf32(body, u32::from_be_bytes),
        _ => Encoding::for_bom(bytes).map(|(encoding, _)| encoding.decode(bytes).0.into_owned()),
    }
}

/// Fixed-width exports and logs cut by a crash are text with a run of NULs here and there.
fn padded_utf8(bytes: &[u8]) -> Option<String> {
    let runs = bytes.chunk_by(|a, b| (*a == 0) == (*b == 0)).filter(|run| run[0] == 0).count();
    let text = std::str::from_utf8(bytes).ok()?.replace('\0', "");
    (runs * 16 <= text.len() && !is_binary(text.as_bytes())).then_some(text)
}

fn unmarked_utf16(bytes: &[u8]) -> Option<String> {
    // In the right byte order there are spaces and line ends, and mostly the first few alphabets.
    let clue = |unit: u16| 8 * usize::from(matches!(unit, 0x0A | 0x0D | 0x20)) + usize::from(unit < 0x800);
    let score =
        |unit: fn([u8; 2]) -> u16| bytes.as_chunks().0.iter().map(|pair| clue(unit(*pair))).sum::<usize>();
    let encoding = if score(u16::from_le_bytes) >= score(u16::from_be_bytes) { UTF_16LE } else { UTF_16BE };
    let text = encoding.decode_without_bom_handling_and_without_replacement(bytes)?;
    let private_use = text.chars().filter(|c| ('\u{E000}'..='\u{F8FF}').contains(c)).count();
    (private_use * 200 <= bytes.len()).then(|| text.into_owned())
}

fn utf8_or_code_page(bytes: &[u8]) -> String {
    let (mut sound, mut broken) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        sound += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        broken += usize::from(!chunk.invalid().is_empty());
    }
    // UTF-8 that was cut mid-character, or has a stray byte, is still UTF-8.
    if sound >= broken * 4 {
        return String::from_utf8_lossy(bytes).into_owned();
    }
    let first_clue = bytes.iter().position(|byte| !byte.is_ascii()).unwrap_or(0).saturating_sub(64);
    let end = bytes.len().min(first_clue + SAMPLE_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[first_clue..end], end == bytes.len());
    detector.guess(None, Utf8Detection::Deny).decode_without_bom_handling(bytes).0.into_owned()
}

#[cfg(test)]
mod tests {
    use encoding_rs::{GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

    use super::*;

    const FRENCH: &str = "Le café coûte 3 € à l’hôtel.\nDéjà payé.\n";
    const RUSSIAN: &str = "Счёт за октябрь оплачен полностью.\nСпасибо.\n";
    const JAPANESE: &str = "これは日本語の文書です。よろしくお願いします。\n";
    const CHINESE: &str = "这是一个中文文件，请帮我总结一下内容。\n";

    #[test]
    fn unicode_is_read_with_or_without_a_mark() {
        for text in [FRENCH, RUSSIAN, JAPANESE, "plain\n", "🦀 crab\n"] {
            for mark in ["", "\u{FEFF}"] {
                let saved = format!("{mark}{}", text.replace('\n', "\r\n"));
                let little: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
                let big: Vec<u8> = saved.encode_utf16().flat_map(u16::to_be_bytes).collect();
                for bytes in [saved.as_bytes(), &little, &big] {
                    assert_eq!(decode_text(bytes).as_deref(), Some(text), "{bytes:x?}");
                }
            }
        }
    }

    #[test]
    fn code_pages_are_recognised() {
        for (text, page) in
            [(FRENCH, WINDOWS_1252), (RUSSIAN, WINDOWS_1251), (JAPANESE, SHIFT_JIS), (CHINESE, GBK)]
        {
            assert_eq!(decode_text(&page.encode(text).0).as_deref(), Some(text));
        }
    }

    #[test]
    fn stray_nuls_do_not_make_it_utf16() {
        for padding in ["\0", "\0\0", "\0\0\0\0\0"] {
            assert_eq!(
                decode_text(FRENCH.replace('\n', &format!("{padding}\n")).as_bytes()).unwrap(),
                FRENCH
            );
        }
    }

    #[test]
    fn a_cut_character_spoils_only_itself() {
        assert_eq!(decode_text(&"Спасибо".as_bytes()[..13]).unwrap(), "Спасиб\u{FFFD}");
    }
}
