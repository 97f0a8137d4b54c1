//! A reply while it arrives, in the terms that all three formats share.

use serde_json::{Map, Value};

use super::think::ThinkFilter;
use super::{Flaw, ProviderError};
use crate::domain::{Answer, Reasoning, ToolCall, Usage, Usd};

/// What a watcher sees of a reply on its way.
pub enum Output<'a> {
    Text(&'a str),
    Reasoning(&'a str),
    /// The text so far turned out to be reasoning.
    Retract,
}

pub struct Reply {
    /// It may be empty.
    pub answer: Answer,
    /// It ran into the output limit.
    pub cut_short: bool,
}

/// What a server has told of a request's cost so far. It counts even if the request then fails.
#[derive(Clone, Copy, Debug, Default)]
pub struct Metered {
    /// The server has begun a response that is no error.
    pub accepted: bool,
    /// Zero where the server gave no count.
    pub usage: Usage,
    /// The provider's own figure.
    pub usd: Option<Usd>,
    /// Of audio.
    pub seconds: Option<f64>,
    /// How much the model has written, reasoning included.
    pub bytes: usize,
    pub request_bytes: usize,
}

impl Metered {
    /// Takes the cost from a `usage` object of OpenRouter, Perplexity or xAI.
    pub fn read_cost(&mut self, usage: &Value) {
        // With the user's own upstream key, OpenRouter's figure is only its fee.
        let upstream = match usage["is_byok"].as_bool() {
            Some(true) => usage["cost_details"]["upstream_inference_cost"].as_f64().unwrap_or(0.0),
            _ => 0.0,
        };
        let figures = [
            usage["cost"].as_f64().map(|cost| cost + upstream),
            usage["cost"]["total_cost"].as_f64(),
            usage["cost_in_usd_ticks"].as_f64().map(|ticks| ticks / 1e10),
        ];
        self.usd = figures.into_iter().flatten().find(|usd| *usd >= 0.0).map(Usd::new).or(self.usd);
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopReason {
    Complete,
    OutputLimit,
    WindowFull,
    Filtered,
    /// The server could not make a call of what the model wrote.
    BadCall,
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
            "schema_enforcement_failed" => StopReason::BadCall,
            other if other.ends_with("malformed_function_call") => StopReason::BadCall,
            other if other.starts_with("content_filter") => StopReason::Filtered,
            _ => StopReason::Complete,
        }
    }
}

pub struct Draft<'a> {
    pub calls: Vec<ToolCall>,
    pub metered: &'a mut Metered,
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
    pub fn new(output: &'a mut (dyn FnMut(Output) + Send), metered: &'a mut Metered) -> Draft<'a> {
        let text = ThinkFilter::default();
        Draft {
            calls: Vec::new(),
            metered,
            state: Map::new(),
            stop_reason: None,
            closed: false,
            text,
            output,
        }
    }

    pub fn write(&mut self, text: &str) {
        self.text.push(text, self.output);
    }

    /// Shows reasoning, and does not keep it.
    pub fn think(&mut self, text: &str) {
        if !text.is_empty() {
            (self.output)(Output::Reasoning(text));
        }
    }

    pub fn close(&mut self) {
        self.stop_reason.get_or_insert(StopReason::Complete);
        self.closed = true;
    }

    pub fn into_reply(mut self, author: String) -> Result<Reply, ProviderError> {
        // What was held back from a stream that broke may be reasoning.
        let whole = matches!(self.stop_reason, Some(StopReason::Complete | StopReason::OutputLimit));
        let text = if whole { self.text.finish(self.output) } else { String::new() };
        let cut_short = match self.stop_reason {
            None => return Err(ProviderError::Dropped("The stream ended before the reply did.".into())),
            Some(StopReason::Filtered) => return Err(ProviderError::Filtered),
            Some(StopReason::WindowFull) => return Err(ProviderError::WindowFull),
            Some(StopReason::BadCall) => return Err(ProviderError::Unusable(Flaw::BadCall)),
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
        Ok(Reply { answer: Answer { text, calls: self.calls, reasoning }, cut_short })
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
