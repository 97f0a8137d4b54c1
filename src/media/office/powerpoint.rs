//! A presentation's slides in the order they are shown, each with its notes and comments.

use anyhow::Result;

use super::drawing;
use super::package::Part;
use super::xml::{attribute, descendants, find};
use crate::words;

pub fn text(presentation: &Part) -> Result<String> {
    // A section lists the same slides again, without links.
    let slides =
        descendants(presentation.root, "sldId").filter(|id| presentation.target(*id, "id").is_some());
    let slides =
        slides.zip(1..).map(|(id, number)| presentation.follow(id, "id", |part| slide(part, number)));
    Ok(words::paragraphs(slides.collect::<Result<Vec<_>>>()?))
}

fn slide(slide: &Part, number: usize) -> Result<String> {
    let is_hidden = matches!(attribute(slide.root, "show"), Some("0" | "false"));
    let heading = format!("# Slide {number}{}", if is_hidden { " (hidden)" } else { "" });
    let mut pieces = vec![heading, drawing::text(slide, slide.root)?];
    let notes = slide.each("notesSlide", notes)?.into_iter().filter(|notes| !notes.is_empty());
    pieces.extend(notes.map(|notes| format!("[Speaker notes: {notes}]")));
    let comments = slide.each("comments", comments)?.concat();
    pieces.extend(comments.iter().map(|comment| format!("[Comment: {comment}]")));
    Ok(words::paragraphs(pieces))
}

/// A page of notes also has a picture of the slide, its number and a footer.
fn notes(page: &Part) -> Result<String> {
    let is_notes = |shape: &roxmltree::Node| {
        find(*shape, "nvSpPr/nvPr/ph")
            .and_then(|place| attribute(place, "type"))
            .is_none_or(|kind| kind == "body")
    };
    let texts = descendants(page.root, "sp").filter(is_notes).map(|shape| drawing::text(page, shape));
    Ok(words::paragraphs(texts.collect::<Result<Vec<_>>>()?))
}

fn comments(list: &Part) -> Result<Vec<String>> {
    let comment = |comment| match find(comment, "text") {
        Some(plain) => Ok(plain.text().unwrap_or_default().to_owned()),
        None => drawing::text(list, comment),
    };
    descendants(list.root, "cm").map(comment).collect()
}
