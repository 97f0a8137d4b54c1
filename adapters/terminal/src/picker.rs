//! What a number stands for: a button of the latest list, or else an answer to the open approval.

use baton_api::{Approval, Button};

use crate::text::{Line, hang};
use crate::theme::{ACCENT, PLAIN};

#[derive(Default)]
pub struct Picker {
    /// Only the next line can pick from it.
    list: Vec<Button>,
    /// It stays on offer whatever else is typed.
    approval: Option<Approval>,
    /// A line that was begun before the offer appeared was meant for something else.
    line_is_older: bool,
}

impl Picker {
    pub fn offer_list(&mut self, buttons: Vec<Button>, typing: bool) {
        (self.list, self.line_is_older) = (buttons, typing);
    }

    pub fn offer_approval(&mut self, approval: Approval, typing: bool) {
        *self = Picker { list: Vec::new(), approval: Some(approval), line_is_older: typing };
    }

    pub fn close_list(&mut self) {
        self.list.clear();
    }

    pub fn close_approval(&mut self) {
        self.approval = None;
    }

    pub fn has_approval(&self) -> bool {
        self.approval.is_some()
    }

    pub fn line_cleared(&mut self) {
        self.line_is_older = false;
    }

    pub fn pick(&self, line: &str) -> Option<Button> {
        match line.trim().parse::<usize>() {
            _ if self.line_is_older => None,
            Ok(number) if !self.list.is_empty() => self.list.get(number.checked_sub(1)?).cloned(),
            _ => self.approval.as_ref()?.answer(line),
        }
    }
}

pub fn rows(buttons: &[Button], width: usize) -> Vec<Line> {
    buttons.iter().zip(1..).flat_map(|(button, number)| row(number, button, width)).collect()
}

pub fn approval_rows(approval: &Approval, width: usize) -> Vec<Line> {
    approval.choices().iter().flat_map(|(number, button)| row(*number, button, width)).collect()
}

fn row(number: usize, button: &Button, width: usize) -> Vec<Line> {
    let label = Line::new(&button.label, PLAIN).wrap(width.saturating_sub(5));
    hang(&Line::new(&format!("{number:>3}  "), ACCENT.bold()), &label)
}
