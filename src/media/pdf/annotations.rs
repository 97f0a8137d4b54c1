//! What lies on top of a page: the values of its form fields, and comments.

use hayro::hayro_interpret::RectExt;
use hayro::hayro_syntax::object::{self, Array, Dict, Name, Object};
use hayro::hayro_syntax::page::Page;
use hayro::kurbo::{Affine, Point};

use super::glyphs::{Glyph, transform_of};
use crate::text;

const HIDDEN: u32 = 1 << 1;
const PUSH_BUTTON: u32 = 1 << 16;
const FIELD_SIZE: f64 = 10.0;
/// A field's parents may form a loop.
const MAX_PARENTS: usize = 16;
/// Bytes 0x80 to 0xA0 of PDFDocEncoding. The others are as in Latin-1.
const DOC_ENCODING: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{FFFD}€";

/// Each field as one glyph in its place, since its name alone may say nothing. `angle` is that of the page's text.
pub fn fields(page: &Page, angle: f64) -> Vec<Glyph> {
    let field = |widget: Dict| {
        let value = value_of(&widget)?;
        let name = lineage(&widget).find_map(|field| string(&field, "TU").or_else(|| string(&field, "T")));
        let place = widget.get::<object::Rect>("Rect").map(|place| place.to_kurbo()).unwrap_or_default();
        let place = (Affine::rotate(-angle) * transform_of(page)).transform_rect_bbox(place);
        Some(Glyph {
            text: format!("[{}: {value}]", name.unwrap_or("field".into())),
            origin: Affine::rotate(angle)
                * Point::new(
                    place.x0,
                    (place.center().y + FIELD_SIZE / 3.0).min(place.y0 + 2.0 * FIELD_SIZE),
                ),
            width: place.width(),
            size: FIELD_SIZE,
            angle,
        })
    };
    shown(page).filter(|annotation| kind_of(annotation) == "Widget").filter_map(field).collect()
}

pub fn comments(page: &Page) -> Vec<String> {
    let comment = |annotation: Dict| match (&*kind_of(&annotation), string(&annotation, "Contents")) {
        ("Widget" | "Link" | "Popup", _) => None,
        (_, Some(contents)) if !contents.trim().is_empty() => Some(format!("[Comment: {contents}]")),
        ("Stamp" | "Ink" | "FreeText", _) => Some("[A stamp or a drawing is left out.]".into()),
        ("StrikeOut", _) => Some("[Some text on this page is struck out.]".into()),
        _ => None,
    };
    shown(page).filter_map(comment).collect()
}

fn shown<'a>(page: &Page<'a>) -> impl Iterator<Item = Dict<'a>> {
    let all = page.raw().get::<Array>("Annots").map(|all| all.filter_iter::<Dict>().collect::<Vec<_>>());
    all.into_iter().flatten().filter(|annotation| annotation.get::<u32>("F").unwrap_or(0) & HIDDEN == 0)
}

fn kind_of(annotation: &Dict) -> String {
    annotation.get::<Name>("Subtype").map(|kind| kind.as_str().to_owned()).unwrap_or_default()
}

/// A field inherits from its parents.
fn lineage<'a>(widget: &Dict<'a>) -> impl Iterator<Item = Dict<'a>> {
    std::iter::successors(Some(widget.clone()), |field| field.get::<Dict>("Parent")).take(MAX_PARENTS)
}

/// `None` for a button that holds no value.
fn value_of(widget: &Dict) -> Option<String> {
    let kind = lineage(widget).find_map(|field| field.get::<Name>("FT"));
    let flags = lineage(widget).find_map(|field| field.get::<u32>("Ff")).unwrap_or(0);
    let value = lineage(widget).find_map(|field| field.get::<Object>("V"));
    Some(match kind.as_ref().map(Name::as_str) {
        Some("Btn") if flags & PUSH_BUTTON != 0 => return None,
        // The radio buttons of a group share one value, and each has a state of its own.
        Some("Btn") => match widget.get::<Object>("AS").or(value).and_then(text_of).as_deref() {
            None | Some("Off" | "") => "not checked".into(),
            Some("Yes" | "On" | "1") => "checked".into(),
            Some(choice) => format!("checked, {choice}"),
        },
        Some("Sig") => if value.is_some() { "signed" } else { "not signed" }.into(),
        _ => {
            let value = value.and_then(text_of).unwrap_or_default();
            label_of(widget, &value).unwrap_or(value).replace('\n', " / ")
        }
    })
}

/// A list may store a code for the choice that it shows.
fn label_of(widget: &Dict, value: &str) -> Option<String> {
    let options = lineage(widget).find_map(|field| field.get::<Array>("Opt"))?;
    options.filter_iter::<Array>().find_map(|option| {
        let mut pair = option.filter_iter::<Object>().filter_map(text_of);
        if pair.next()? == value { pair.next() } else { None }
    })
}

pub fn string(dict: &Dict, key: &str) -> Option<String> {
    text_of(dict.get::<Object>(key)?)
}

fn text_of(object: Object) -> Option<String> {
    match object {
        Object::String(string) => Some(decode(string.as_bytes())),
        Object::Stream(stream) => Some(decode(&stream.decoded().ok()?)),
        Object::Name(name) => Some(name.as_str().to_owned()),
        Object::Number(number) => Some(number.as_f64().to_string()),
        Object::Array(all) => {
            Some(all.filter_iter::<Object>().filter_map(text_of).collect::<Vec<_>>().join(", "))
        }
        _ => None,
    }
}

/// A PDF's string has a byte order mark, or else is in an encoding that only PDF has.
fn decode(bytes: &[u8]) -> String {
    let character = |byte: &u8| {
        let special = byte.checked_sub(0x80).and_then(|index| DOC_ENCODING.chars().nth(index.into()));
        special.unwrap_or(char::from(*byte))
    };
    let text = match encoding_rs::Encoding::for_bom(bytes) {
        Some(_) => text::decode(bytes, None).text,
        None => bytes.iter().map(character).collect(),
    };
    text::with_newlines(&text).replace('\0', "")
}
