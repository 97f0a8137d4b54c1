//! Lays a table out as monospace text.

use std::mem;

use pulldown_cmark::Alignment;
use unicode_width::UnicodeWidthStr;

/// A wider grid wraps in a chat window, and then cannot be read.
const MAX_GRID_WIDTH: usize = 60;
const MAX_LABEL_WIDTH: usize = 40;
/// Past this, padding would mostly multiply the number of messages.
const MAX_PADDED_CELLS: usize = 3000;
const BAR: &str = " | ";

#[derive(Default)]
pub(super) struct Table {
    alignments: Vec<Alignment>,
    /// The header comes first.
    rows: Vec<Vec<String>>,
    row: Vec<String>,
    pub cell: String,
}

impl Table {
    pub fn new(alignments: Vec<Alignment>) -> Table {
        Table { alignments, ..Table::default() }
    }

    pub fn end_cell(&mut self) {
        self.row.push(mem::take(&mut self.cell));
    }

    pub fn end_row(&mut self) {
        self.rows.push(mem::take(&mut self.row));
    }

    pub fn lay_out(self) -> String {
        let Some((header, body)) = self.rows.split_first() else { return String::new() };
        if self.rows.len() * header.len() <= MAX_PADDED_CELLS {
            let widest = |column| {
                self.rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.width()).max()
            };
            let widths: Vec<usize> = (0..header.len()).filter_map(widest).collect();
            if widths.iter().map(|width| width + BAR.len()).sum::<usize>() <= MAX_GRID_WIDTH + BAR.len() {
                return self.grid(&widths);
            }
            if !body.is_empty() && header.iter().all(|label| label.width() <= MAX_LABEL_WIDTH) {
                return records(header, body);
            }
        }
        self.rows.iter().map(|row| row.join(BAR)).collect::<Vec<_>>().join("\n")
    }

    fn grid(&self, widths: &[usize]) -> String {
        let line = |row: &Vec<String>| {
            let cells = row.iter().zip(widths).zip(&self.alignments);
            let cells: Vec<_> =
                cells.map(|((cell, width), alignment)| pad(cell, *width, *alignment)).collect();
            cells.join(BAR).trim_end().to_owned()
        };
        let mut lines: Vec<_> = self.rows.iter().map(line).collect();
        lines.insert(1, widths.iter().map(|width| "-".repeat(*width)).collect::<Vec<_>>().join("-+-"));
        lines.join("\n")
    }
}

/// A paragraph for each row, with a labelled line for each cell.
fn records(header: &[String], body: &[Vec<String>]) -> String {
    let record = |row: &Vec<String>| {
        let lines = header.iter().zip(row).map(|(label, cell)| match label.is_empty() {
            true => cell.clone(),
            false => format!("{label}: {cell}"),
        });
        lines.collect::<Vec<_>>().join("\n")
    };
    body.iter().map(record).collect::<Vec<_>>().join("\n\n")
}

fn pad(cell: &str, width: usize, alignment: Alignment) -> String {
    let spare = width - cell.width();
    let left = match alignment {
        Alignment::Right => spare,
        Alignment::Center => spare / 2,
        Alignment::Left | Alignment::None => 0,
    };
    format!("{}{cell}{}", " ".repeat(left), " ".repeat(spare - left))
}
