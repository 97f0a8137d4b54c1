//! Where a table's cells lie, once their spans are counted.

use std::collections::BTreeSet;
use std::ops::Range;

const MAX_COLUMNS: usize = 1000;
/// Past this, spans would make a small page into a huge text.
const MAX_SLOTS_A_CELL: usize = 16;

#[derive(Clone, Copy)]
pub struct Span {
    pub rows: usize,
    pub columns: usize,
}

/// A cell, by its row and its place in that row.
pub type CellId = (usize, usize);

struct Area {
    cell: CellId,
    rows: Range<usize>,
    columns: Range<usize>,
}

/// The cell in each slot of each row. A column in which no cell begins is left out. `None` if the spans
/// are beyond reason.
pub fn lay_out(rows: &[Vec<Span>]) -> Option<Vec<Vec<Option<CellId>>>> {
    let areas = areas(rows)?;
    let starts: BTreeSet<_> = areas.iter().map(|area| area.columns.start).collect();
    let starts = Vec::from_iter(starts);
    if rows.len() * starts.len() > (areas.len() + 10) * MAX_SLOTS_A_CELL {
        return None;
    }
    let mut grid = vec![vec![None; starts.len()]; rows.len()];
    for Area { cell, rows, columns } in areas {
        let [first, end] =
            [columns.start, columns.end].map(|column| starts.partition_point(|start| *start < column));
        // Where cells overlap, the later one wins, so each keeps at least its first slot.
        grid[rows].iter_mut().for_each(|row| row[first..end].fill(Some(cell)));
    }
    Some(grid)
}

fn areas(rows: &[Vec<Span>]) -> Option<Vec<Area>> {
    let (mut areas, mut taken_until) = (Vec::new(), [0; MAX_COLUMNS]);
    for (row, spans) in rows.iter().enumerate() {
        let mut column = 0;
        for (place, span) in spans.iter().enumerate() {
            column += taken_until[column..].iter().position(|until| *until <= row)?;
            let end_row = row.saturating_add(span.rows).min(rows.len());
            let end_column = column.saturating_add(span.columns).min(MAX_COLUMNS);
            taken_until[column..end_column].iter_mut().for_each(|until| *until = end_row.max(*until));
            areas.push(Area { cell: (row, place), rows: row..end_row, columns: column..end_column });
            column = end_column;
        }
    }
    Some(areas)
}
