//! The model's reasoning, which is hidden until the user asks for it.

use crate::text::{Line, paragraphs};
use crate::theme::{FAINT, PLAIN};

/// Of the line that is being written.
const LIVE_ROWS: usize = 4;

#[derive(Default)]
pub struct Reasoning {
    pub is_shown: bool,
    /// The model is still at it.
    is_open: bool,
    /// What has not been printed of the latest.
    unprinted: String,
}

impl Reasoning {
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    pub fn push(&mut self, text: &str) {
        if !std::mem::replace(&mut self.is_open, true) {
            self.unprinted.clear();
        }
        self.unprinted.push_str(text);
    }

    pub fn close(&mut self) {
        self.is_open = false;
    }

    /// The lines that are complete, if reasoning is shown.
    pub fn take_rows(&mut self, width: usize) -> Vec<Line> {
        if !self.is_shown {
            return Vec::new();
        }
        let text = &mut self.unprinted;
        let complete = if self.is_open { text.rfind('\n').map_or(0, |end| end + 1) } else { text.len() };
        rows(text.drain(..complete).as_str(), width)
    }

    pub fn live(&self, width: usize) -> Vec<Line> {
        let mut rows = if self.is_shown { rows(&self.unprinted, width) } else { Vec::new() };
        rows.split_off(rows.len().saturating_sub(LIVE_ROWS))
    }
}

fn rows(text: &str, width: usize) -> Vec<Line> {
    let rows = paragraphs(text, FAINT.italic(), width.saturating_sub(2));
    rows.iter()
        .filter(|row| !row.is_empty())
        .map(|row| Line::new("┆", FAINT).with(" ", PLAIN).then(row))
        .collect()
}
