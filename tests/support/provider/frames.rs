//! A reply as the server-sent events of each format.

use serde_json::{Value, json};

use super::reply::Said;
use super::request::{Format, Request};

const OUTPUT_TOKENS: usize = 5;
/// The frame that waits for a gate.
pub const PAUSE: &str = ": still here\n\n";

#[derive(Default)]
pub struct Frames {
    /// What comes before the first pause.
    pub opening: Vec<String>,
    pub rest: Vec<String>,
    /// What a cut stream lacks.
    pub closing: Vec<String>,
}

/// Reasoning state that only this model accepts back.
pub fn signature(model: &str) -> String {
    format!("signed-by-{model}")
}

pub fn of(request: &Request, said: &Said) -> Frames {
    match request.format {
        Format::Responses => responses(request, said),
        Format::Anthropic => anthropic(request, said),
        _ => chat(request, said),
    }
}

fn pieces(text: &str, length: usize) -> Vec<String> {
    text.chars().collect::<Vec<_>>().chunks(length).map(String::from_iter).collect()
}

impl Frames {
    fn text(&mut self, said: &Said, frame: impl Fn(String) -> String) {
        let frames = |text: &str| pieces(text, 24).into_iter().map(&frame);
        let mut start = said.pauses.first().copied().unwrap_or(0);
        self.opening.extend(frames(&said.text[..start]));
        for &end in said.pauses.iter().skip(1) {
            self.rest.extend(frames(&said.text[start..end]).chain([PAUSE.to_owned()]));
            start = end;
        }
        self.rest.extend(frames(&said.text[start..]));
    }
}

fn usage(said: &Said, mut usual: Value) -> Value {
    for (field, value) in said.usage.as_object().into_iter().flatten() {
        usual[field] = value.clone();
    }
    usual
}

fn stop_reason<'a>(said: &Said, [at_limit, with_calls, plain]: [&'a str; 3]) -> &'a str {
    match () {
        _ if said.at_limit => at_limit,
        _ if said.calls.is_empty() => plain,
        _ => with_calls,
    }
}

fn event(kind: &str, mut data: Value) -> String {
    data["type"] = kind.into();
    format!("event: {kind}\ndata: {data}\n\n")
}

fn chat(request: &Request, said: &Said) -> Frames {
    let chunk = |delta: Value, finish: Option<&str>| {
        format!("data: {}\n\n", json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}))
    };
    let mut frames = Frames::default();
    frames.opening.push(": keep-alive\n\n".to_owned() + &chunk(json!({"role": "assistant"}), None));
    frames.opening.extend(vec![chunk(json!({"role": "assistant", "content": ""}), None); said.empty_chunks]);
    frames.opening.extend(said.thought.iter().map(|text| chunk(json!({"reasoning_content": text}), None)));
    frames.text(said, |text| chunk(json!({"content": text}), None));
    for (index, (id, name, arguments)) in said.calls.iter().enumerate() {
        let head = json!({"index": index, "id": id, "type": "function", "function": {"name": name}});
        let tail =
            pieces(arguments, 16).into_iter().map(|p| json!({"index": index, "function": {"arguments": p}}));
        frames
            .rest
            .extend([head].into_iter().chain(tail).map(|call| chunk(json!({"tool_calls": [call]}), None)));
    }
    frames.closing.push(chunk(json!({}), Some(stop_reason(said, ["length", "tool_calls", "stop"]))));
    if request.body["stream_options"]["include_usage"] == true {
        let usage =
            usage(said, json!({"prompt_tokens": request.size / 4, "completion_tokens": OUTPUT_TOKENS}));
        frames.closing.push(format!("data: {}\n\n", json!({"choices": [], "usage": usage})));
    }
    frames.closing.push("data: [DONE]\n\n".into());
    frames
}

fn responses(request: &Request, said: &Said) -> Frames {
    let added = |item: &Value| event("response.output_item.added", json!({"item": item}));
    let done = |item: &Value| event("response.output_item.done", json!({"item": item}));
    let (mut frames, mut output) = (Frames::default(), Vec::new());
    frames.opening.push(event("response.created", json!({"response": {"status": "in_progress"}})));
    if let Some(thought) = &said.thought {
        let mut item =
            json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "partial"});
        frames.opening.push(added(&item));
        frames.opening.push(event("response.reasoning_summary_text.delta", json!({"delta": thought})));
        item["encrypted_content"] = signature(&request.model).into();
        frames.opening.push(done(&item));
        output.push(item);
    }
    if !said.text.is_empty() {
        let mut item =
            json!({"type": "message", "role": "assistant", "phase": "final_answer", "content": []});
        frames.opening.push(added(&item));
        frames.text(said, |text| event("response.output_text.delta", json!({"delta": text})));
        item["content"] = json!([{"type": "output_text", "text": said.text}]);
        frames.rest.push(done(&item));
        output.push(item);
    }
    for (id, name, arguments) in &said.calls {
        let mut item =
            json!({"type": "function_call", "id": "fc_1", "call_id": id, "name": name, "arguments": ""});
        frames.rest.push(added(&item));
        frames.rest.push(event("response.function_call_arguments.delta", json!({"delta": arguments})));
        item["arguments"] = json!(arguments);
        frames.rest.push(done(&item));
        output.push(item);
    }
    let usage = usage(said, json!({"input_tokens": request.size / 4, "output_tokens": OUTPUT_TOKENS}));
    let status = if said.at_limit { "incomplete" } else { "completed" };
    let details = said.at_limit.then(|| json!({"reason": "max_output_tokens"}));
    let response = json!({"status": status, "error": null, "incomplete_details": details, "output": output, "usage": usage});
    frames.closing.push(event(&format!("response.{status}"), json!({"response": response})));
    frames
}

fn anthropic(request: &Request, said: &Said) -> Frames {
    let start =
        |index: usize, block| event("content_block_start", json!({"index": index, "content_block": block}));
    let delta = |index: usize, delta| event("content_block_delta", json!({"index": index, "delta": delta}));
    let stop = |index: usize| event("content_block_stop", json!({"index": index}));
    // Half of the prompt counts as cached, where the request asks for caching.
    let input = request.size / 4;
    let cached = if request.body.to_string().contains("\"cache_control\":") { input / 2 } else { 0 };
    let usage = usage(
        said,
        json!({"input_tokens": input - cached, "cache_read_input_tokens": cached, "output_tokens": 1}),
    );
    let (mut frames, mut index) = (Frames::default(), 0);
    frames
        .opening
        .extend([event("message_start", json!({"message": {"usage": usage}})), event("ping", json!({}))]);
    if let Some(thought) = &said.thought {
        frames.opening.extend([
            start(index, json!({"type": "thinking", "thinking": ""})),
            delta(index, json!({"type": "thinking_delta", "thinking": thought})),
            delta(index, json!({"type": "signature_delta", "signature": signature(&request.model)})),
            stop(index),
        ]);
        index += 1;
    }
    if !said.text.is_empty() {
        frames.opening.push(start(index, json!({"type": "text", "text": ""})));
        frames.text(said, |text| delta(index, json!({"type": "text_delta", "text": text})));
        frames.rest.push(stop(index));
        index += 1;
    }
    for (index, (id, name, arguments)) in (index..).zip(&said.calls) {
        frames.rest.push(start(index, json!({"type": "tool_use", "id": id, "name": name, "input": {}})));
        let parts = pieces(arguments, 16).into_iter();
        frames.rest.extend(
            parts.map(|part| delta(index, json!({"type": "input_json_delta", "partial_json": part}))),
        );
        frames.rest.push(stop(index));
    }
    let reason = stop_reason(said, ["max_tokens", "tool_use", "end_turn"]);
    let end = json!({"delta": {"stop_reason": reason}, "usage": {"output_tokens": OUTPUT_TOKENS}});
    frames.closing.extend([event("message_delta", end), event("message_stop", json!({}))]);
    frames
}
