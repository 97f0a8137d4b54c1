//! A notice's buttons, as a list to pick from by number.

use baton_api::Button;
use baton_api::commands::{self, Command};

use crate::text::{Line, hang};
use crate::theme::{ACCENT, PLAIN};

pub struct Picker {
    buttons: Vec<Button>,
    /// A number that was begun before the list appeared was meant for something else.
    line_is_older: bool,
}

impl Picker {
    pub fn new(buttons: Vec<Button>, typing: bool) -> Picker {
        Picker { buttons, line_is_older: typing }
    }

    pub fn line_cleared(&mut self) {
        self.line_is_older = false;
    }

    pub fn pick(&self, line: &str) -> Option<&Button> {
        let number: usize = line.trim().parse().ok().filter(|_| !self.line_is_older)?;
        self.buttons.get(number.checked_sub(1)?)
    }

    pub fn is_approval(&self) -> bool {
        let approves = |button: &Button| matches!(commands::parse(&button.command), commands::Line::Command(spec, _) if spec.command == Command::Approve);
        self.buttons.iter().any(approves)
    }

    pub fn rows(&self, width: usize) -> Vec<Line> {
        let row = |(button, number): (&Button, usize)| {
            let label = Line::new(&button.label, PLAIN).wrap(width.saturating_sub(5));
            hang(&Line::new(&format!("{number:>3}  "), ACCENT.bold()), &label)
        };
        self.buttons.iter().zip(1..).flat_map(row).collect()
    }
}
