//! Notices a turn that will never end by itself.
//!
//! A loop is one call with one result, over and over, with nothing new and no wait in between.

use std::collections::{HashMap, HashSet};

use blake3::Hash;
use serde_json::Value;

use crate::domain::ToolCall;

const WARN_AT: u32 = 3;
const END_AT: u32 = 5;

const WARNING: &str = "[Baton: you keep making this call and getting this result. Try something else, or answer with \
    what you have. If you are waiting for a change, sleep between tries. More repeats will end the turn.]";
const NOT_RUN: &str = "Not run: this reply has made the same call already, with the same result each time.";

#[derive(Debug, thiserror::Error)]
pub enum Endless {
    #[error(
        "Stopped: the model repeated one tool call with the same result, even after a warning. Tell it what to try instead."
    )]
    Repeats,
    #[error("{limit} {0} steps. Say \"continue\" to continue, or raise `tools.max_steps`.", limit = baton_api::Event::STEP_LIMIT)]
    OutOfSteps(u32),
}

pub struct Runaway {
    max_steps: u32,
    steps: u32,
    /// Every call of the turn, together with its result.
    outcomes: HashSet<Hash>,
    streak: Streak,
}

/// What has happened since the last progress.
#[derive(Default)]
struct Streak {
    repeats: HashMap<Hash, u32>,
    repeats_in_reply: HashMap<Hash, u32>,
    warning_written: bool,
    /// A request has been made with the warning in it.
    warning_read: bool,
    is_loop: bool,
}

impl Runaway {
    pub fn new(max_steps: u32) -> Runaway {
        Runaway { max_steps, steps: 0, outcomes: HashSet::new(), streak: Streak::default() }
    }

    /// What to say in place of running a call that its reply has repeated too often.
    pub fn refusal(&self, call: &ToolCall) -> Option<&'static str> {
        (self.streak.repeats_in_reply.get(&fingerprint(call, "")) >= Some(&WARN_AT)).then_some(NOT_RUN)
    }

    /// Gives a warning to add to the result, if one is due.
    pub fn saw(&mut self, call: &ToolCall, result: &str) -> Option<&'static str> {
        let was_run = self.refusal(call).is_none();
        if was_run && (self.outcomes.insert(fingerprint(call, result)) || waits(call, result)) {
            self.forget_repeats();
        }
        let streak = &mut self.streak;
        let call = fingerprint(call, "");
        *streak.repeats_in_reply.entry(call).or_default() += 1;
        let repeats = streak.repeats.entry(call).or_default();
        *repeats += 1;
        streak.is_loop |= *repeats >= END_AT && streak.warning_read;
        streak.warning_written |= *repeats >= WARN_AT;
        (*repeats >= WARN_AT && was_run).then_some(WARNING)
    }

    pub fn forget_repeats(&mut self) {
        self.streak = Streak::default();
    }

    pub fn end_of_step(&mut self) -> Result<(), Endless> {
        self.steps += 1;
        self.streak.repeats_in_reply.clear();
        self.streak.warning_read = self.streak.warning_written;
        if self.streak.is_loop {
            return Err(Endless::Repeats);
        }
        if self.steps < self.max_steps { Ok(()) } else { Err(Endless::OutOfSteps(self.steps)) }
    }
}

/// Spacing and the order of the arguments make no difference.
fn fingerprint(call: &ToolCall, result: &str) -> Hash {
    let arguments =
        serde_json::from_str::<Value>(&call.arguments).map_or(call.arguments.clone(), |mut parsed| {
            parsed.sort_all_objects();
            parsed.to_string()
        });
    blake3::hash([&call.name, &arguments, result].join("\0").as_bytes())
}

/// Whether the call lets time pass, or looks at a process that is still at work.
fn waits(call: &ToolCall, result: &str) -> bool {
    let says_so = |text: &str| {
        let mut words = text.split(|c: char| !c.is_alphanumeric());
        words.any(|word| ["sleep", "wait", "watch", "poll"].contains(&word)) || text.contains("tail -f")
    };
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    match call.name.as_str() {
        "shell" => arguments["command"].as_str().is_some_and(says_so),
        "mcp_call" => arguments["name"].as_str().is_some_and(says_so),
        "jobs" => result.contains("(running for "),
        name => says_so(name),
    }
}
