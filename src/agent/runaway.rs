//! Notices a turn that will never end by itself.

use std::collections::VecDeque;

use crate::domain::ToolCall;

/// The same call with the same result this often among the latest calls is a loop.
const REPEATS: usize = 5;
const REMEMBERED: usize = 15;

#[derive(Debug, thiserror::Error)]
pub enum Endless {
    #[error(
        "Stopped: the model repeated one tool call {REPEATS} times with the same result. Tell it what to try instead."
    )]
    Repeats,
    #[error("Stopped at the limit of {0} steps. Say \"continue\" to continue, or raise `tools.max_steps`.")]
    OutOfSteps(u32),
}

pub struct Runaway {
    max_steps: u32,
    steps: u32,
    latest: VecDeque<blake3::Hash>,
}

impl Runaway {
    pub fn new(max_steps: u32) -> Runaway {
        Runaway { max_steps, steps: 0, latest: VecDeque::new() }
    }

    pub fn saw(&mut self, call: &ToolCall, result: &str) {
        if self.latest.len() == REMEMBERED {
            self.latest.pop_front();
        }
        self.latest.push_back(blake3::hash([&call.name, &call.arguments, result].join("\0").as_bytes()));
    }

    pub fn forget_repeats(&mut self) {
        self.latest.clear();
    }

    pub fn end_of_step(&mut self) -> Result<(), Endless> {
        self.steps += 1;
        if self.latest.iter().filter(|call| Some(*call) == self.latest.back()).count() >= REPEATS {
            return Err(Endless::Repeats);
        }
        if self.steps < self.max_steps { Ok(()) } else { Err(Endless::OutOfSteps(self.steps)) }
    }
}
