//! Puts right-to-left text, which a page holds in the order it is seen, in the order it is read.

use unicode_bidi::{BidiClass, BidiInfo, Level, ParagraphBidiInfo, bidi_class};

use super::lines::Span;

const BRACKETS: [(&str, &str); 3] = [("(", ")"), ("[", "]"), ("{", "}")];

/// `None` for digits, spaces and punctuation.
fn runs_right_to_left(glyph: &str) -> Option<bool> {
    glyph.chars().find_map(|c| match bidi_class(c) {
        BidiClass::L => Some(false),
        BidiClass::R | BidiClass::AL => Some(true),
        _ => None,
    })
}

/// Whether most of their letters are.
pub fn is_right_to_left<'a>(spans: impl IntoIterator<Item = &'a Span>) -> bool {
    let letters =
        spans.into_iter().flat_map(|span| &span.glyphs).filter_map(|glyph| runs_right_to_left(glyph));
    letters.map(|is_right_to_left| if is_right_to_left { 1 } else { -1 }).sum::<i64>() > 0
}

/// Reordering what was reordered for display gives the original back. A glyph that stands for several
/// letters has them in reading order already, so it moves as one.
pub fn logical(cell: &Span, block_is_right_to_left: bool) -> String {
    let letters: Vec<_> = cell.glyphs.iter().filter_map(|glyph| runs_right_to_left(glyph)).collect();
    if !letters.contains(&true) {
        return cell.glyphs.concat();
    }
    let is_right_to_left = match (letters.first(), letters.last()) {
        (Some(first), Some(last)) if first == last && *first == is_right_to_left([cell]) => *first,
        _ => block_is_right_to_left,
    };
    let stand_in = |glyph: &String| match runs_right_to_left(glyph) {
        // Hebrew, since the algorithm splits a date that follows an Arabic letter.
        Some(true) => 'א',
        Some(false) => 'a',
        None => glyph.chars().next().unwrap_or(' '),
    };
    let stand_ins: String = cell.glyphs.iter().map(stand_in).collect();
    let info =
        ParagraphBidiInfo::new(&stand_ins, Some(if is_right_to_left { Level::rtl() } else { Level::ltr() }));
    let order = BidiInfo::reorder_visual(&info.reordered_levels_per_char(0..stand_ins.len()));
    let mut glyphs: Vec<&str> = order.into_iter().map(|index| &*cell.glyphs[index]).collect();
    turn_brackets(&mut glyphs);
    glyphs.concat()
}

/// Some programs record a mirrored bracket as it looks, and others as it was typed.
fn turn_brackets(glyphs: &mut [&str]) {
    for (opening, closing) in BRACKETS {
        let is_bracket = |glyph: &str| glyph == opening || glyph == closing;
        let Some(first) = glyphs.iter().position(|glyph| is_bracket(glyph)) else { continue };
        let starts_a_word = (first == 0 || glyphs[first - 1] == " ") && first + 1 < glyphs.len();
        let is_mirrored = (glyphs[first] == closing) == starts_a_word;
        for glyph in glyphs.iter_mut().filter(|glyph| is_mirrored && is_bracket(glyph)) {
            *glyph = if *glyph == opening { closing } else { opening };
        }
    }
}
