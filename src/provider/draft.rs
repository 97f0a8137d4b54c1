//! A reply while it arrives, in the terms that all three formats share.

use serde_json::{Map, Value};

use super::ProviderError;
use super::think::ThinkFilter;
use crate::domain::{Answer, Reasoning, ToolCall, Usage};

/// What a watcher sees of a reply on its way.
pub enum Output<'a> {
    Text(&'a str),
    /// The text so far turned out to be reasoning.
    Retract,
}

pub struct Reply {
    pub answer: Answer,
    /// Zero where the server gave no count.
    pub usage: Usage,
    pub cut_short: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopReason {
    Complete,
    OutputLimit,
    WindowFull,
    Filtered,
}

impl StopReason {
    pub fn named(reason: &str) -> StopReason {
        match reason.to_ascii_lowercase().as_str() {
            "length" | "max_tokens" | "max_output_tokens" => StopReason::OutputLimit,
            "model_context_window_exceeded" | "model_length" => StopReason::WindowFull,
            "refusal"
            | "sensitive"
            | "safety"
            | "recitation"
            | "prohibited_content"
            | "guardrail_intervened" => StopReason::Filtered,
            other if other.starts_with("content_filter") => StopReason::Filtered,
            _ => StopReason::Complete,
        }
    }
}

pub struct Draft<'a> {
    pub calls: Vec<ToolCall>,
    pub usage: Usage,
    /// What the same model wants back in later requests.
    pub state: Map<String, Value>,
    /// Until this is set, the end of the stream is a fault.
    pub stop_reason: Option<StopReason>,
    /// Nothing more will come.
    pub closed: bool,
    text: ThinkFilter,
    output: &'a mut (dyn FnMut(Output) + Send),
}

/// Reads one format's events into a draft.
pub trait Decoder: Send {
    fn event(&mut self, event: &Value, draft: &mut Draft);

    /// Reads the body from a server that did not stream.
    fn whole(&mut self, body: &Value, draft: &mut Draft);

    /// Moves what is left of the decoder's own state into the draft.
    fn finish(&mut self, draft: &mut Draft);
}

impl<'a> Draft<'a> {
    pub fn new(output: &'a mut (dyn FnMut(Output) + Send)) -> Draft<'a> {
        let (usage, text) = Default::default();
        Draft { calls: Vec::new(), usage, state: Map::new(), stop_reason: None, closed: false, text, output }
    }

    pub fn write(&mut self, text: &str) {
        self.text.push(text, self.output);
    }

    pub fn close(&mut self) {
        self.stop_reason.get_or_insert(StopReason::Complete);
        self.closed = true;
    }

    pub fn into_reply(mut self, author: String) -> Result<Reply, ProviderError> {
        // What was held back from a stream that broke may be reasoning.
        let whole = matches!(self.stop_reason, Some(StopReason::Complete | StopReason::OutputLimit));
        let text = if whole { self.text.finish(self.output) } else { String::new() };
        let empty = text.is_empty() && self.calls.is_empty();
        let cut_short = match self.stop_reason {
            None => return Err(ProviderError::Dropped("The stream ended before the reply did.".into())),
            Some(StopReason::Filtered) => return Err(ProviderError::Filtered),
            Some(StopReason::WindowFull) => return Err(ProviderError::WindowFull),
            Some(StopReason::OutputLimit) if empty => return Err(ProviderError::OutputSpent),
            Some(StopReason::Complete) if empty => return Err(ProviderError::Empty),
            Some(reason) => reason == StopReason::OutputLimit,
        };
        for index in 0..self.calls.len() {
            let (earlier, rest) = self.calls.split_at_mut(index);
            let call = &mut rest[0];
            if call.id.is_empty() || earlier.iter().any(|other| other.id == call.id) {
                call.id = format!("call_{:016x}", fastrand::u64(..));
            }
            if call.arguments.trim().is_empty() {
                call.arguments = "{}".into();
            }
        }
        let reasoning = (!self.state.is_empty()).then(|| Reasoning { author, state: self.state.into() });
        Ok(Reply { answer: Answer { text, calls: self.calls, reasoning }, usage: self.usage, cut_short })
    }
}

/// The string, or nothing.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The array, or nothing.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0).min(u32::MAX.into())
}

/// Arguments should come as a string of JSON, but some servers send the object.
pub fn arguments(value: &Value) -> String {
    if value.is_object() { value.to_string() } else { text(value).to_owned() }
}

/// Adds to a string field, which need not exist yet.
pub fn extend(object: &mut Map<String, Value>, field: &str, more: &str) {
    match object.get_mut(field) {
        Some(Value::String(text)) => text.push_str(more),
        _ => drop(object.insert(field.into(), more.into())),
    }
}
