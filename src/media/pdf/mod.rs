//! The text of a PDF, and its pages as images.

mod annotations;
mod bidi;
mod columns;
mod glyphs;
mod grid;
mod lines;

use std::panic::{AssertUnwindSafe, catch_unwind};

use hayro::hayro_interpret::{InterpreterCache, InterpreterSettings};
use hayro::hayro_syntax::object::Dict;
use hayro::hayro_syntax::page::Page;
use hayro::hayro_syntax::{LoadPdfError, Pdf};
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};

use super::{Document, Unreadable};
use crate::words;
use glyphs::Drawing;

/// About 150 dots an inch on A4.
const IMAGE_SIDE: f32 = 1750.0;
/// A scanner's stamp, a heading or a page number is shorter than this. One in the margin may be of any length.
const STAMP_GLYPHS: usize = 200;

pub fn read(bytes: Vec<u8>) -> Result<Document, Unreadable> {
    let (pdf, mut document) = (open(bytes)?, Document::default());
    let cache = InterpreterCache::new();
    let mut pages = Vec::new();
    for (page, number) in pdf.pages().iter().zip(1..) {
        // One odd font should cost its page, not the document.
        let read = catch_unwind(AssertUnwindSafe(|| read_page(page, &cache)));
        let (text, content) = read.unwrap_or((String::new(), Content::Scan));
        let remark = match content {
            Content::Scan if text.is_empty() => " has no text that can be read",
            Content::Scan => " can be read in full only as an image",
            Content::Illustrated => ", without its pictures",
            Content::Text if text.is_empty() => " is blank",
            Content::Text => "",
        };
        document.scans.extend((content == Content::Scan).then_some(number));
        pages.push(format!("[Page {number}{remark}]\n{text}").trim_end().to_owned());
    }
    document.text = pages.join("\n\n");
    document.warning = is_dynamic_form(&pdf).then(|| {
        "is an XFA form, whose values Baton cannot read. Print it to a PDF and send that.".to_owned()
    });
    Ok(document)
}

pub fn page_png(bytes: Vec<u8>, number: usize) -> Result<Vec<u8>, Unreadable> {
    let pdf = open(bytes)?;
    let Some(page) = number.checked_sub(1).and_then(|index| pdf.pages().get(index)) else {
        let pages = words::count(pdf.pages().len() as u64, "page");
        return Err(Unreadable::new(format!("has {pages}"), "They count from 1."));
    };
    let (width, height) = page.render_dimensions();
    let scale = IMAGE_SIDE / width.max(height);
    let size = PixmapSettings { x_scale: scale, y_scale: scale, bg_color: WHITE };
    let settings = InterpreterSettings::default();
    let image = hayro::render(page, &RenderCache::new(), &settings, &RenderSettings::default(), &size);
    image.into_png().map_err(|_| damaged())
}

fn open(bytes: Vec<u8>) -> Result<Pdf, Unreadable> {
    // A file that was cut short still opens, without whatever came after the cut.
    if !bytes.windows(5).rev().any(|window| window == b"%%EOF") {
        return Err(damaged());
    }
    match Pdf::new(bytes) {
        Ok(pdf) if !pdf.pages().is_empty() => Ok(pdf),
        // It has tried the empty password, which is all that many locked PDFs have.
        Err(LoadPdfError::Decryption(_)) => {
            Err(Unreadable::new("is an encrypted PDF", "Save a copy without the password and send that."))
        }
        _ => Err(damaged()),
    }
}

fn damaged() -> Unreadable {
    Unreadable::new("is a damaged PDF", "Export it again, or send its text.")
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Text,
    Illustrated,
    /// Most of what it shows is not in its text.
    Scan,
}

fn read_page<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>) -> (String, Content) {
    let mut drawing = glyphs::draw(page, cache);
    let content = content_of(&drawing);
    drawing.glyphs.extend(annotations::fields(page, drawing.main_angle()));
    let blocks = lines::words_by_direction(drawing.glyphs).into_iter().flat_map(columns::blocks);
    (words::paragraphs(blocks.map(|block| grid::text(&block)).chain(annotations::comments(page))), content)
}

fn content_of(drawing: &Drawing) -> Content {
    let texts = || drawing.glyphs.iter().map(|glyph| glyph.text.trim()).filter(|text| !text.is_empty());
    let (all, unknown) = (texts().count(), texts().filter(|text| *text == glyphs::UNKNOWN).count());
    let is_drawn = drawing.pictured > 0.0 || drawing.has_paths;
    let in_body =
        drawing.glyphs.iter().filter(|glyph| !glyph.text.trim().is_empty() && !drawing.is_in_margin(glyph));
    let is_stamped = in_body.count() < STAMP_GLYPHS && (drawing.pictured > 0.3 || drawing.curves > 2000);
    if (all == 0 && is_drawn) || is_stamped || unknown * 10 > all {
        Content::Scan
    } else if drawing.pictured > 0.03 {
        Content::Illustrated
    } else {
        Content::Text
    }
}

/// Such a form keeps its fields as XML, and its pages only ask for another viewer.
fn is_dynamic_form(pdf: &Pdf) -> bool {
    let catalog = pdf.xref().get::<Dict>(pdf.xref().root_id());
    catalog.is_some_and(|catalog| catalog.get::<bool>("NeedsRendering") == Some(true))
}
