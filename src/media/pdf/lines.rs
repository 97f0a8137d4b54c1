//! Joins glyphs into words, and words into lines of cells. Distances are in ems.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use hayro::kurbo::Affine;

use super::glyphs::Glyph;

/// Kerning is narrower, and the tightest space is wider.
const SPACE: f64 = 0.14;
/// Wider than a space in a typewriter font.
const CELL_GAP: f64 = 0.9;
/// Text is taken to run in one of this many directions, so a scan may be a little askew.
const DIRECTIONS: f64 = 24.0;
/// TeX draws an accent as a glyph of its own, and then the letter under it.
const ACCENTS: [(&str, char); 11] = [
    ("`", '\u{300}'),
    ("´", '\u{301}'),
    ("ˆ", '\u{302}'),
    ("˜", '\u{303}'),
    ("¯", '\u{304}'),
    ("˘", '\u{306}'),
    ("˙", '\u{307}'),
    ("¨", '\u{308}'),
    ("˚", '\u{30A}'),
    ("ˇ", '\u{30C}'),
    ("¸", '\u{327}'),
];

/// A word, or a cell: words with no more than a space between them.
#[derive(Clone)]
pub struct Span {
    /// The text of each glyph, from left to right.
    pub glyphs: Vec<String>,
    pub left: f64,
    pub right: f64,
    pub baseline: f64,
    pub size: f64,
    /// Its place in the order of drawing.
    pub order: usize,
    /// A space was drawn just before it.
    follows_space: bool,
}

/// From left to right, and never empty.
pub type Line = Vec<Span>;

/// The words of each direction, turned upright. The most common direction comes first.
pub fn words_by_direction(glyphs: Vec<Glyph>) -> Vec<Vec<Span>> {
    let mut directions = BTreeMap::<i64, Vec<Glyph>>::new();
    for glyph in glyphs.into_iter().filter(|glyph| !glyph.text.is_empty()) {
        let step = (glyph.angle / TAU * DIRECTIONS).round().rem_euclid(DIRECTIONS);
        let origin = Affine::rotate(-step / DIRECTIONS * TAU) * glyph.origin;
        directions.entry(step as i64).or_default().push(Glyph { origin, ..glyph });
    }
    let mut all: Vec<_> = directions.into_values().map(|glyphs| words(&glyphs)).collect();
    all.sort_by_key(|words| std::cmp::Reverse(words.len()));
    all
}

/// Goes by the order of drawing, so that text that is drawn over other text does not mix with it.
fn words(glyphs: &[Glyph]) -> Vec<Span> {
    let mut words = Vec::<Span>::new();
    for (order, (glyph, spacing)) in glyphs.iter().zip(letter_spacing(glyphs)).enumerate() {
        let Glyph { text, origin, width, size, .. } = glyph;
        if text.trim().is_empty() {
            continue;
        }
        let before = &glyphs[order.saturating_sub(1)];
        let follows_space = before.text.trim().is_empty() && before.origin.distance(*origin) < *size;
        let continues = |word: &&mut Span| {
            let rise = (origin.y - word.baseline).abs() / size.max(word.size);
            let gap = (origin.x - word.right) / size;
            // A mark may be far above its letter, but a footnote's number is no digit of the amount beside it.
            let is_raised = rise > 0.2 && size.min(word.size) < 0.9 * size.max(word.size);
            !follows_space && !is_raised && rise < 0.6 && gap > -1.0 && gap < spacing + SPACE
        };
        match words.last_mut().filter(continues) {
            Some(word) => word.extend(glyph, before),
            None => words.push(Span {
                glyphs: vec![text.clone()],
                left: origin.x,
                right: origin.x + width,
                baseline: origin.y,
                size: *size,
                order,
                follows_space,
            }),
        }
    }
    words
}

/// For each glyph, the gap before it if its neighbours have the same, as in a spaced heading.
fn letter_spacing(glyphs: &[Glyph]) -> Vec<f64> {
    let gap = |[before, glyph]: &[Glyph; 2]| (glyph.origin.x - before.origin.x - before.width) / glyph.size;
    let gaps: Vec<_> = glyphs.array_windows().map(gap).collect();
    // TeX draws no spaces, so there a wide gap is one, as in "1 2 3 4".
    let widest = if glyphs.iter().any(|glyph| glyph.text == " ") { 0.5 } else { 0.21 };
    let mut spacing = vec![0.0];
    for even in gaps.chunk_by(|a, b| (a - b).abs() < 0.07) {
        let is_spaced = even.len() >= 3 && (0.0..widest).contains(&even[0]);
        spacing.extend(even.iter().map(|gap| if is_spaced { *gap } else { 0.0 }));
    }
    spacing
}

impl Span {
    fn extend(&mut self, glyph: &Glyph, before: &Glyph) {
        let overlap = before.origin.x + before.width - glyph.origin.x;
        let accent = ACCENTS.iter().find(|(accent, _)| *accent == before.text);
        match accent {
            // Drawn twice, to look bold.
            _ if glyph.text == before.text && glyph.width > 0.0 && overlap > 0.7 * glyph.width => {}
            Some((_, mark)) if overlap > 0.5 * before.width => {
                self.glyphs.pop();
                self.glyphs.push(format!("{}{mark}", glyph.text.replace('ı', "i")));
            }
            _ if glyph.width > 0.0 && glyph.origin.x + glyph.width / 2.0 < self.left => {
                self.glyphs.insert(0, glyph.text.clone());
                self.left = glyph.origin.x;
            }
            _ => self.glyphs.push(glyph.text.clone()),
        }
        self.right = self.right.max(glyph.origin.x + glyph.width);
        self.size = self.size.max(glyph.size);
    }

    fn join(&mut self, word: Span) {
        let em = self.size.max(word.size);
        let is_close = (-0.5..SPACE).contains(&((word.left - self.right) / em));
        let is_raised = word.size < 0.9 * self.size && self.baseline - word.baseline > 0.2 * em;
        let follows_raised = self.size < 0.9 * word.size && word.baseline - self.baseline > 0.2 * em;
        if !is_close
            || word.follows_space
            || (follows_raised && word.glyphs[0].starts_with(char::is_alphanumeric))
        {
            self.glyphs.push(" ".into());
        } else if is_raised {
            self.glyphs.push("^".into());
        }
        self.glyphs.extend(word.glyphs);
        self.right = self.right.max(word.right);
        self.order = self.order.min(word.order);
        (self.size, self.baseline) = (word.size, word.baseline);
    }
}

/// From the top down.
pub fn lines(mut words: Vec<Span>) -> Vec<Line> {
    words.sort_by(|a, b| a.baseline.total_cmp(&b.baseline));
    let (mut lines, mut baseline, mut size) = (Vec::<Line>::new(), 0.0, 0.0);
    for word in words {
        let reach = (0.6 * word.size.max(size)).min(word.size.min(size));
        let starts = lines.is_empty() || word.baseline - baseline > reach;
        if starts {
            lines.push(Line::new());
        }
        // A line that begins with a superscript takes the baseline of its larger text.
        if starts || (word.size > 1.1 * size && word.size < 2.0 * size) {
            (baseline, size) = (word.baseline, word.size);
        }
        if let Some(line) = lines.last_mut() {
            line.push(word);
        }
    }
    for line in &mut lines {
        line.sort_by(|a, b| a.left.total_cmp(&b.left));
        // A shadow, or an outline that is also filled.
        line.dedup_by(|a, b| a.glyphs == b.glyphs && a.left - b.left < 0.15 * a.size);
    }
    lines
}

pub fn cells(line: &[Span]) -> Line {
    let mut cells = Line::new();
    for word in line.iter().cloned() {
        match cells.last_mut() {
            Some(cell) if word.left - cell.right < CELL_GAP * word.size.min(cell.size) => cell.join(word),
            _ => cells.push(word),
        }
    }
    cells
}
