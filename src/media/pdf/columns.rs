//! Puts columns of running text one after the other. A table's columns stay side by side.

use std::ops::Range;

use super::bidi;
use super::lines::{Line, Span, cells, lines};

const MIN_LINES: usize = 3;
/// In ems.
const MIN_GUTTER: f64 = 0.7;
const MIN_COLUMN: f64 = 7.0;

/// Some lines that fall into two columns, of which the right one starts at `x`.
struct Split {
    lines: Range<usize>,
    x: f64,
}

/// The blocks of a page in reading order, each as its lines of words.
pub fn blocks(words: Vec<Span>) -> Vec<Vec<Line>> {
    let lines = lines(words);
    let mut starts: Vec<f64> = lines.iter().flat_map(|line| cells(line)).map(|cell| cell.left).collect();
    starts.sort_by(f64::total_cmp);
    starts.dedup_by(|a, b| *a - *b < 2.0);
    let splits = starts.into_iter().flat_map(|x| splits_at(&lines, x - 0.5));
    let Some(split) = splits.max_by_key(|split| split.lines.len()) else { return vec![lines] };

    let within = lines[split.lines.clone()].concat();
    let is_right_to_left = bidi::is_right_to_left(&within);
    let (first, second) = within.into_iter().partition(|word| (word.left < split.x) != is_right_to_left);
    let parts = [lines[..split.lines.start].concat(), first, second, lines[split.lines.end..].concat()];
    parts.into_iter().filter(|words| !words.is_empty()).flat_map(blocks).collect()
}

fn splits_at(lines: &[Line], x: f64) -> Vec<Split> {
    let crosses =
        |line: &Line| line.iter().any(|word| word.left < x && word.right > x - MIN_GUTTER * word.size);
    let (mut splits, mut start) = (Vec::new(), 0);
    for run in lines.chunk_by(|a, b| !crosses(a) && !crosses(b)) {
        let mut from = 0;
        while run.len() - from >= MIN_LINES {
            let end = from + drawn_as_columns(&run[from..], x);
            if is_prose(&run[from..end], x, |_| true) {
                splits.push(Split { lines: start + from..start + end, x });
            }
            from = end;
        }
        // Few programs draw columns line by line, so that takes more proof: sentences that run on.
        let runs_on = |cell: &Span| cell.glyphs[0].starts_with(char::is_lowercase);
        if run.len() > MIN_LINES && is_drawn_by_line(run) && is_prose(run, x, runs_on) {
            splits.push(Split { lines: start..start + run.len(), x });
        }
        start += run.len();
    }
    splits
}

/// How many of the lines have one side wholly drawn before the other. A table is drawn row by row.
fn drawn_as_columns(lines: &[Line], x: f64) -> usize {
    let (mut first, mut last) = ([usize::MAX; 2], [0; 2]);
    let is_still_apart = |line: &&Line| {
        for word in *line {
            let side = usize::from(word.left >= x);
            first[side] = first[side].min(word.order);
            last[side] = last[side].max(word.order);
        }
        last[0] < first[1] || last[1] < first[0]
    };
    lines.iter().take_while(is_still_apart).count().max(1)
}

fn is_drawn_by_line(lines: &[Line]) -> bool {
    lines.iter().flatten().is_sorted_by_key(|word| word.order)
}

/// Whether, on both sides of `x`, most cells are as long as a line of text and pass `test`.
fn is_prose(lines: &[Line], x: f64, test: impl Fn(&Span) -> bool) -> bool {
    let holds = |is_left: bool| {
        let side = |line: &Line| {
            let (left, right) = line.split_at(line.partition_point(|word| word.left < x));
            cells(if is_left { left } else { right })
        };
        let cells: Vec<_> = lines.iter().flat_map(side).collect();
        let is_text = |cell: &&Span| cell.right - cell.left >= MIN_COLUMN * cell.size && test(cell);
        let long = cells.iter().filter(is_text).count();
        long >= 2 && long * 10 >= cells.len() * 6
    };
    lines.len() >= MIN_LINES && holds(true) && holds(false)
}
