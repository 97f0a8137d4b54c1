//! Writes a block as lines of text, with spaces that keep each cell under its heading.

use unicode_normalization::UnicodeNormalization;

use super::bidi;
use super::lines::{Line, cells};

/// The width of one character of the output, in ems.
const CHARACTER: f64 = 0.55;
/// Lines that are further apart than this many ems get a blank line between them.
const PARAGRAPH_GAP: f64 = 1.75;
/// Tiny print on a huge page would otherwise be mostly spaces.
const MAX_COLUMNS: f64 = 200.0;
const CELL_GAP: usize = 2;

struct Cell {
    line: usize,
    text: String,
    /// Along the direction of reading.
    start: f64,
    end: f64,
    column: usize,
}

pub fn text(lines: &[Line]) -> String {
    let is_right_to_left = bidi::is_right_to_left(lines.iter().flatten());
    let mut placed = Vec::new();
    for (line, words) in lines.iter().enumerate() {
        placed.extend(cells(words).into_iter().map(|cell| {
            let (start, end) =
                if is_right_to_left { (-cell.right, -cell.left) } else { (cell.left, cell.right) };
            Cell { line, text: plain(&bidi::logical(&cell, is_right_to_left)), start, end, column: 0 }
        }));
    }
    placed.sort_by(|a, b| a.start.total_cmp(&b.start));
    let mut sizes: Vec<_> = lines.iter().flatten().map(|word| word.size).collect();
    sizes.sort_by(f64::total_cmp);
    let Some(&em) = sizes.get(sizes.len() / 2) else { return String::new() };
    assign_columns(&mut placed, em);

    let mut rows = vec![String::new(); lines.len()];
    for cell in placed {
        let row = &mut rows[cell.line];
        let least = if row.is_empty() { 0 } else { CELL_GAP };
        *row += &" ".repeat(cell.column.saturating_sub(row.chars().count()).max(least));
        *row += &cell.text;
    }
    for (row, [line, next]) in rows.iter_mut().zip(lines.array_windows()) {
        let is_far = next[0].baseline - line[0].baseline > PARAGRAPH_GAP * em.max(next[0].size);
        *row += if is_far { "\n\n" } else { "\n" };
    }
    rows.concat()
}

/// Narrow letters take more room as text than on the page. So a cell moves right until it is clear of
/// all that ends before it, in whatever line, and a long entry cannot push an amount under the next heading.
fn assign_columns(cells: &mut [Cell], em: f64) {
    let (Some(first), Some(last)) = (cells.first(), cells.last()) else { return };
    let (margin, character) = (first.start, (CHARACTER * em).max((last.start - first.start) / MAX_COLUMNS));
    let mut by_end: Vec<usize> = (0..cells.len()).collect();
    by_end.sort_by(|a, b| cells[*a].end.total_cmp(&cells[*b].end));
    let (mut ended, mut least) = (by_end.into_iter().peekable(), 0);
    for index in 0..cells.len() {
        while let Some(before) = ended.next_if(|other| cells[*other].end < cells[index].start) {
            least = least.max(cells[before].column + cells[before].text.chars().count() + CELL_GAP);
        }
        cells[index].column = least.max(((cells[index].start - margin) / character).round() as usize);
    }
}

/// Ligatures and the joined forms of Arabic become their letters.
fn plain(text: &str) -> String {
    let mut plain = String::new();
    for c in text.chars() {
        match c {
            '\u{FB00}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFC}' | '\u{2F00}'..='\u{2FD5}' => {
                plain.extend(c.nfkc())
            }
            '\u{AD}' => plain.push('-'),
            _ if c.is_whitespace() => plain.push(' '),
            _ => plain.push(c),
        }
    }
    plain.nfc().collect()
}
