//! Whether one sample of the model's is fit to use, and what the model is told if it is not.

use crate::domain::{Message, Prompt};
use crate::provider::{self, Flaw, Reply};

/// What a reply is judged by.
pub struct Expected {
    tools: Vec<String>,
    after_tool: bool,
    whole_text: bool,
    hint: Option<Flaw>,
}

impl Expected {
    pub fn of(prompt: &Prompt, whole_text: bool, hint: Option<Flaw>) -> Expected {
        let tools = prompt.tools.iter().map(|tool| tool.name.clone()).collect();
        let after_tool = matches!(prompt.messages.last(), Some(Message::ToolResult { .. }));
        Expected { tools, after_tool, whole_text, hint }
    }

    pub fn flaw_in(&self, Reply { answer, cut_short }: &Reply) -> Option<Flaw> {
        let has_calls = !answer.calls.is_empty();
        let is_blank = answer.text.trim().is_empty();
        let has_markup = !has_calls && provider::holds_call(&answer.text, &self.tools);
        match () {
            _ if *cut_short && (has_calls || has_markup) => Some(Flaw::CutCall),
            _ if *cut_short && is_blank => Some(Flaw::CutThinking),
            _ if *cut_short && self.whole_text => Some(Flaw::CutText),
            _ if has_markup => Some(Flaw::CallAsText),
            _ if has_calls || !is_blank => None,
            // It was asked once, and has nothing to add.
            _ if self.after_tool => (self.hint != Some(Flaw::Silent)).then_some(Flaw::Silent),
            _ => Some(Flaw::Empty),
        }
    }
}

/// Follows the prompt in the next request. No history keeps it.
pub fn hint(flaw: Flaw) -> Message {
    let hint = match flaw {
        Flaw::Empty | Flaw::Silent => {
            "Your reply was empty. Continue the work or, if it is done, report the result."
        }
        Flaw::CutThinking => {
            "Your thinking used up the output limit before you wrote any answer. Think less."
        }
        Flaw::CutCall => {
            "The output limit cut off your last reply in the middle of a tool call, so none of its calls ran. \
             Make fewer and smaller calls: write a long file in several parts, for example."
        }
        Flaw::CutText => {
            "The output limit cut off your last answer, so it was not used. Write a much shorter one."
        }
        Flaw::CallAsText => {
            "You wrote a tool call as text, so nothing ran. Make it as a real tool call. If you only meant to \
             show it, put it in a code block."
        }
        Flaw::BadCall => {
            "Your last tool call was not valid, so nothing ran. Use only the tools on offer, with JSON arguments \
             that fit their schemas."
        }
    };
    Message::user(format!("[Note from Baton]\n{hint}"))
}
