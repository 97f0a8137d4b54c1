//! Tool calls: those under way, and the whole results of the latest, which are shown folded.

use std::collections::VecDeque;

use crate::text::{Line, hang};
use crate::theme::{ACCENT, BAD, FAINT, GOOD, PLAIN, STRONG};
use crate::widgets;

/// How many results can still be unfolded.
const KEPT: usize = 30;
const DIFF_ROWS: usize = 40;
const FAILURE_ROWS: usize = 5;

#[derive(Default)]
pub struct Calls {
    running: Vec<Running>,
    /// Oldest first.
    folded: VecDeque<Ended>,
}

struct Running {
    id: String,
    name: String,
    summary: String,
    last_lines: String,
}

pub struct Outcome {
    pub ok: bool,
    pub diff: Option<String>,
    pub output: String,
}

struct Ended {
    name: String,
    summary: String,
    outcome: Outcome,
}

impl Calls {
    pub fn begin(&mut self, id: String, name: String, summary: String) {
        // A subagent that continues after a restart is announced again.
        self.running.retain(|call| call.id != id);
        self.running.push(Running { id, name, summary, last_lines: String::new() });
    }

    pub fn show_output(&mut self, id: &str, last_lines: String) {
        if let Some(call) = self.running.iter_mut().find(|call| call.id == id) {
            call.last_lines = last_lines;
        }
    }

    /// Gives the rows to print for it.
    pub fn end(&mut self, id: &str, name: String, outcome: Outcome, width: usize) -> Vec<Line> {
        let call = self.running.iter().position(|call| call.id == id);
        let summary = call.map(|index| self.running.remove(index).summary).unwrap_or_default();
        let ended = Ended { name, summary, outcome };
        let rows = [vec![ended.heading(width)], ended.in_brief(width)].concat();
        if ended.outcome.diff.is_some() || !ended.outcome.output.is_empty() {
            self.folded.push_back(ended);
            self.folded.drain(..self.folded.len().saturating_sub(KEPT));
        }
        rows
    }

    /// For a turn that ended under them.
    pub fn fail_all(&mut self, width: usize) -> Vec<Line> {
        let row = |call: Running| widgets::tool(widgets::outcome(false), &call.name, &call.summary, width);
        self.running.drain(..).map(row).collect()
    }

    /// The whole of the latest result that has not been unfolded yet.
    pub fn unfold(&mut self, width: usize) -> Option<Vec<Line>> {
        let ended = self.folded.pop_back()?;
        let whole = match &ended.outcome.diff {
            Some(diff) => diff_rows(diff, width),
            None => output_rows(&ended.outcome.output, width),
        };
        Some([vec![ended.heading(width)], whole].concat())
    }

    pub fn live(&self, now: i64, width: usize) -> Vec<Line> {
        let mut rows = Vec::new();
        for call in &self.running {
            rows.push(widgets::tool(widgets::spinner(now), &call.name, &call.summary, width));
            rows.extend(
                call.last_lines.lines().map(|line| Line::new("  ", PLAIN).with(line, FAINT).truncate(width)),
            );
        }
        rows
    }
}

impl Ended {
    fn heading(&self, width: usize) -> Line {
        widgets::tool(widgets::outcome(self.outcome.ok), &self.name, &self.summary, width)
    }

    /// The start of its diff, or the end of a failure, which is where programs name the cause.
    fn in_brief(&self, width: usize) -> Vec<Line> {
        let Outcome { ok, diff, output } = &self.outcome;
        if let Some(diff) = diff {
            let mut rows = diff_rows(diff, width);
            let more = rows.split_off(rows.len().min(DIFF_ROWS));
            [rows, fold_mark(more.len())].concat()
        } else if !ok {
            let mut earlier = output_rows(output, width);
            let rows = earlier.split_off(earlier.len().saturating_sub(FAILURE_ROWS));
            [fold_mark(earlier.len()), rows].concat()
        } else {
            Vec::new()
        }
    }
}

fn fold_mark(rows: usize) -> Vec<Line> {
    let mark =
        || Line::new(&format!("  … {rows} more · "), FAINT).with("Ctrl-O", STRONG).with(" shows all", FAINT);
    (rows > 0).then(mark).into_iter().collect()
}

fn output_rows(output: &str, width: usize) -> Vec<Line> {
    let rows = output.trim_end().lines().flat_map(|line| Line::new(line, FAINT).fit(width.saturating_sub(2)));
    rows.map(|row| Line::new("  ", PLAIN).then(&row)).collect()
}

/// A long line goes on under its own start, and not under its sign.
fn diff_rows(unified: &str, width: usize) -> Vec<Line> {
    let mut rows = Vec::new();
    // The call's own row has named the file already.
    for line in unified.lines().skip_while(|line| line.starts_with("--- ") || line.starts_with("+++ ")) {
        let (sign, text) = line.split_at(line.ceil_char_boundary(1));
        let style = match sign {
            "+" => GOOD,
            "-" => BAD,
            "@" => ACCENT.dimmed(),
            _ => FAINT,
        };
        let pieces = Line::new(text, style).chop(width.saturating_sub(3));
        rows.extend(hang(&Line::new("  ", PLAIN).with(sign, style), &pieces));
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::paint;

    #[test]
    fn a_long_line_of_a_diff_is_wrapped_whole() {
        let rows = diff_rows("--- a\n+++ a\n-one\n+0123456789abcdef\n", 10);
        assert_eq!(paint(&rows, false), "  -one\n  +0123456\n   789abcd\n   ef");
    }

    #[test]
    fn each_unfolding_goes_one_result_further_back() {
        let mut calls = Calls::default();
        for output in ["first", "", "second"] {
            calls.end("id", "tool".into(), Outcome { ok: true, diff: None, output: output.into() }, 40);
        }
        let unfolded: Vec<_> =
            std::iter::from_fn(|| calls.unfold(40)).map(|rows| paint(&rows[1..], false)).collect();
        assert_eq!(unfolded, ["  second", "  first"]);
    }
}
