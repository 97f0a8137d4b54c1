//! The text of Word, Excel and PowerPoint files, which are ZIP archives of XML parts.

mod drawing;
mod excel;
mod lists;
mod numbers;
mod package;
mod powerpoint;
mod word;
mod xml;

use super::{Document, Unreadable};
use crate::words;
use package::{MAX_XML_BYTES, Package};

pub fn read(bytes: &[u8]) -> Result<Document, Unreadable> {
    let Ok(package) = Package::open(bytes.to_vec()) else {
        let is_office = bytes.windows(5).any(|window| window == b".rels");
        return Err(if is_office { damaged("it is cut short".into()) } else { Unreadable::archive() });
    };
    let Some(main) = package.main_part().filter(|main| main.ends_with(".xml")) else {
        return Err(if package.has("content.xml") || package.has("xl/workbook.bin") {
            unsupported()
        } else {
            Unreadable::archive()
        });
    };
    if package.xml_bytes() > MAX_XML_BYTES {
        let cause = format!("is too large when unpacked: the limit is {} MB", MAX_XML_BYTES >> 20);
        return Err(Unreadable::new(cause, "Send a part of it."));
    }
    let text = package.with(&main, |part| match xml::name(part.root) {
        "document" => word::text(part).map(Some),
        "workbook" => excel::text(part).map(Some),
        "presentation" => powerpoint::text(part).map(Some),
        _ => Ok(None),
    });
    let text = text.map_err(|error| damaged(error.to_string()))?.ok_or_else(unsupported)?;
    if text.trim().is_empty() {
        return Err(Unreadable::new("has no text in it", "Check that it was saved, and send it again."));
    }
    Ok(Document { text, ..Document::default() })
}

fn damaged(why: String) -> Unreadable {
    let cause = format!("is a damaged Office file ({})", words::escape(&words::one_line(&why, 100)));
    Unreadable::new(cause, "Save it again, or export it as PDF.")
}

fn unsupported() -> Unreadable {
    Unreadable::unsupported(
        "is in an office format that Baton does not read, such as OpenDocument",
        "Save it as .docx, .xlsx, .pptx or PDF.",
    )
}
