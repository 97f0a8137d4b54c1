//! Tables: a grid where one fits, and otherwise a short list for each row.

use pulldown_cmark::Alignment;

use crate::text::Line;
use crate::theme::{FAINT, PLAIN};

/// No column is squeezed to less than this.
const MIN_COLUMN: usize = 8;

type Cell = Vec<Line>;

pub struct Table {
    alignments: Vec<Alignment>,
    /// Row by row, the header first. The parser gives every row the same number of cells.
    cells: Vec<Cell>,
    cell: Cell,
}

impl Table {
    pub fn new(alignments: Vec<Alignment>) -> Table {
        Table { alignments, cells: Vec::new(), cell: Vec::new() }
    }

    pub fn add_line(&mut self, line: Line) {
        self.cell.push(line);
    }

    pub fn end_cell(&mut self) {
        self.cells.push(std::mem::take(&mut self.cell));
    }

    pub fn lay_out(&self, width: usize) -> Vec<Line> {
        let rows: Vec<&[Cell]> = self.cells.chunks(self.alignments.len().max(1)).collect();
        let Some((header, body)) = rows.split_first() else { return Vec::new() };
        let Some(widths) = self.column_widths(width) else { return records(header, body, width) };
        let body: Vec<Vec<Line>> = body.iter().map(|row| self.grid_row(row, &widths)).collect();
        let divider = border("├", "┼", "┤", &widths);
        let mut lines = vec![border("╭", "┬", "╮", &widths)];
        lines.extend(self.grid_row(header, &widths));
        let wrapped = body.iter().any(|row| row.len() > 1);
        for (index, row) in body.into_iter().enumerate() {
            lines.extend((index == 0 || wrapped).then(|| divider.clone()));
            lines.extend(row);
        }
        lines.push(border("╰", "┴", "╯", &widths));
        lines
    }

    /// Narrows the widest columns first, until the grid fits.
    fn column_widths(&self, width: usize) -> Option<Vec<usize>> {
        let columns = self.alignments.len();
        let room = width.checked_sub(3 * columns + 1)?;
        let widest =
            |column| self.cells.iter().skip(column).step_by(columns).flatten().map(Line::width).max();
        let natural: Vec<usize> = (0..columns).map(|column| widest(column).unwrap_or(0)).collect();
        let capped = |cap: usize| natural.iter().map(|width| cap.min(*width)).collect::<Vec<_>>();
        (MIN_COLUMN..=room.max(MIN_COLUMN))
            .rev()
            .map(capped)
            .find(|widths| widths.iter().sum::<usize>() <= room)
    }

    fn grid_row(&self, cells: &[Cell], widths: &[usize]) -> Vec<Line> {
        let fit = |(cell, width): (&Cell, &usize)| cell.iter().flat_map(|line| line.fit(*width)).collect();
        let cells: Vec<Cell> = cells.iter().zip(widths).map(fit).collect();
        let height = cells.iter().map(Vec::len).max().unwrap_or(0);
        let row = |index: usize| {
            let columns = cells.iter().zip(widths).zip(&self.alignments);
            columns.fold(Line::new("│", FAINT), |row, ((cell, width), alignment)| {
                row.then(&pad(cell.get(index).unwrap_or(&Line::default()), *width, *alignment))
                    .with("│", FAINT)
            })
        };
        (0..height).map(row).collect()
    }
}

fn pad(line: &Line, width: usize, alignment: Alignment) -> Line {
    let spare = width.saturating_sub(line.width());
    let before = match alignment {
        Alignment::Right => spare,
        Alignment::Center => spare / 2,
        Alignment::Left | Alignment::None => 0,
    };
    Line::new(&" ".repeat(before + 1), PLAIN).then(line).with(&" ".repeat(spare - before + 1), PLAIN)
}

fn border(left: &str, middle: &str, right: &str, widths: &[usize]) -> Line {
    let bars: Vec<String> = widths.iter().map(|width| "─".repeat(width + 2)).collect();
    Line::new(&format!("{left}{}{right}", bars.join(middle)), FAINT)
}

fn records(header: &[Cell], body: &[&[Cell]], width: usize) -> Vec<Line> {
    let joined = |cell: &Cell| {
        cell.iter().cloned().reduce(|all, line| all.with(" ", PLAIN).then(&line)).unwrap_or_default()
    };
    if body.is_empty() {
        return header.iter().flat_map(|name| joined(name).wrap(width)).collect();
    }
    let field =
        |(name, value): (&Cell, &Cell)| joined(name).with(": ", FAINT).then(&joined(value)).wrap(width);
    let records: Vec<Vec<Line>> =
        body.iter().map(|row| header.iter().zip(*row).flat_map(field).collect()).collect();
    records.join(&Line::default())
}
