//! OpenAI Chat Completions, and the many servers that nearly speak it.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Target;
use super::draft::{Decoder, Draft, StopReason, arguments, count, extend, items, text};
use super::history::{data_url, state};
use crate::config::Thinking;
use crate::domain::{Answer, Image, Message, Prompt, Quirk, ToolCall, ToolSchema, Usage, Usd};

/// All of a request but its tools.
pub fn body(prompt: &Prompt, target: &Target) -> Value {
    let mut body = json!({"model": target.model, "stream": true});
    let mut messages = messages(prompt, target);
    if target.has(Quirk::CacheMarks) && !target.has(Quirk::NoExtras) {
        mark_for_cache(&mut messages);
    }
    body["messages"] = messages.into();
    if let Some(cap) = target.max_tokens {
        let renamed = target.has(Quirk::CompletionTokens) && !target.has(Quirk::PlainMaxTokens);
        body[if renamed { "max_completion_tokens" } else { "max_tokens" }] = cap.into();
    }
    if target.has(Quirk::EffortNone) && !target.has(Quirk::NoThinking) {
        body["reasoning_effort"] = json!("none");
    } else if let Some(Thinking::Effort(effort)) = target.thinking() {
        body["reasoning_effort"] = json!(effort);
    }
    if !target.has(Quirk::NoExtras) {
        body["stream_options"] = json!({"include_usage": true});
        for (quirk, field) in [(Quirk::CacheKey, "prompt_cache_key"), (Quirk::SessionId, "session_id")] {
            if let (true, Some(key)) = (target.has(quirk), &prompt.cache_key) {
                body[field] = json!(key);
            }
        }
    }
    body
}

/// Marks the system prompt, the end of this request, and the end of the last one, where that wrote the cache.
fn mark_for_cache(messages: &mut [Value]) {
    let system = messages.iter().position(|message| message["role"] == "system");
    let last_answer = messages.iter().rposition(|message| message["role"] == "assistant");
    let ends = [last_answer, Some(messages.len())].map(|after| after?.checked_sub(1));
    for place in ends.into_iter().chain([system]).flatten() {
        let content = &mut messages[place]["content"];
        if content.is_string() {
            *content = json!([{"type": "text", "text": content}]);
        }
        if let Some(text) = content.get_mut(0) {
            text["cache_control"] = json!({"type": "ephemeral"});
        }
    }
}

pub fn tool(ToolSchema { name, description, parameters, .. }: &ToolSchema) -> impl Serialize {
    #[derive(Serialize)]
    #[serde(tag = "type", content = "function", rename_all = "lowercase")]
    enum Tool<'a> {
        Function { name: &'a str, description: &'a str, parameters: &'a Value },
    }
    Tool::Function { name, description, parameters }
}

fn messages(prompt: &Prompt, target: &Target) -> Vec<Value> {
    let mut out = Vec::new();
    if !prompt.system.is_empty() {
        out.push(json!({"role": "system", "content": prompt.system}));
    }
    let push_user = |out: &mut Vec<Value>, text: &str, images: Vec<&Image>| {
        if target.has(Quirk::StrictHistory) && out.last().is_some_and(|last| last["role"] == "tool") {
            out.push(json!({"role": "assistant", "content": "(The tools have run.)"}));
        }
        out.push(user(text, &images));
    };
    // A tool message holds only text, so its images follow in a user message.
    let mut carried = Vec::new();
    for (index, message) in prompt.messages.iter().enumerate() {
        match message {
            Message::User { text, images } => {
                push_user(&mut out, text, carried.drain(..).chain(images).collect())
            }
            Message::Assistant(answer) => out.push(assistant(answer, target)),
            Message::ToolResult { call_id, text, images, .. } => {
                out.push(json!({"role": "tool", "tool_call_id": call_id, "content": text}));
                carried.extend(images);
                let ends_step = matches!(prompt.messages.get(index + 1), None | Some(Message::Assistant(_)));
                if ends_step && !carried.is_empty() {
                    push_user(&mut out, "(The image that the tool returned.)", std::mem::take(&mut carried));
                }
            }
        }
    }
    out
}

fn user(text: &str, images: &[&Image]) -> Value {
    if images.is_empty() {
        return json!({"role": "user", "content": text});
    }
    let images =
        images.iter().map(|image| json!({"type": "image_url", "image_url": {"url": data_url(image)}}));
    let parts: Value = [json!({"type": "text", "text": text})].into_iter().chain(images).collect();
    json!({"role": "user", "content": parts})
}

fn assistant(answer: &Answer, target: &Target) -> Value {
    let mut message =
        json!({"role": "assistant", "content": Some(&answer.text).filter(|text| !text.is_empty())});
    let call = |(index, call): (usize, &ToolCall)| {
        let function = json!({"name": call.name, "arguments": call.arguments});
        let mut out = json!({"id": call.id, "type": "function", "function": function});
        if let Some(signed) = state(answer, "signatures").get(index).filter(|signed| !signed.is_null()) {
            out["extra_content"] = signed.clone();
        } else if index == 0 && target.has(Quirk::SignedCalls) {
            out["extra_content"] =
                json!({"google": {"thought_signature": "skip_thought_signature_validator"}});
        }
        out
    };
    if !answer.calls.is_empty() {
        message["tool_calls"] = answer.calls.iter().enumerate().map(call).collect();
    }
    if target.has(Quirk::EchoReasoning) && !target.has(Quirk::NoReasoning) {
        // An empty string counts as missing.
        message["reasoning_content"] = state(answer, "text").as_str().unwrap_or(" ").into();
    }
    if let details @ Value::Array(_) = state(answer, "details") {
        message["reasoning_details"] = details.clone();
    }
    message
}

#[derive(Default)]
pub struct Reader {
    /// For each call, the index that the server gave it.
    indexes: Vec<Option<u64>>,
    /// For each call, Gemini's `extra_content` or null.
    signatures: Vec<Value>,
    details: Vec<Map<String, Value>>,
}

impl Reader {
    fn delta(&mut self, delta: &Value, draft: &mut Draft) {
        let thought = delta["reasoning_content"].as_str().or(delta["reasoning"].as_str());
        if let Some(thought) = thought.filter(|thought| !thought.is_empty()) {
            draft.think(thought);
            extend(&mut draft.state, "text", thought);
        }
        items(&delta["reasoning_details"])
            .iter()
            .filter_map(Value::as_object)
            .for_each(|part| self.detail(part));
        // Mistral sends a list of parts, some of them reasoning.
        let parts =
            items(&delta["content"]).iter().filter(|part| part["type"] == "text").map(|part| &part["text"]);
        parts.chain([&delta["content"], &delta["refusal"]]).for_each(|part| draft.write(text(part)));
        for fragment in items(&delta["tool_calls"]) {
            self.call(fragment, &mut draft.calls);
        }
        if let (Some(signed), Some(last)) = (delta.get("extra_content"), self.signatures.last_mut()) {
            *last = signed.clone();
        }
    }

    /// OpenRouter streams each block in pieces, and wants it back whole.
    fn detail(&mut self, part: &Map<String, Value>) {
        let continued = |last: &&mut Map<_, _>| {
            !part.contains_key("data")
                && ["type", "index"].iter().all(|field| last.get(*field) == part.get(*field))
        };
        let Some(last) = self.details.last_mut().filter(continued) else {
            return self.details.push(part.clone());
        };
        for field in ["text", "summary", "signature"] {
            if let Some(Value::String(more)) = part.get(field) {
                extend(last, field, more);
            }
        }
    }

    /// Servers omit indexes and ids, repeat them, or number every call 0.
    fn call(&mut self, fragment: &Value, calls: &mut Vec<ToolCall>) {
        let index = fragment["index"].as_u64();
        let id = text(&fragment["id"]);
        let name = text(&fragment["function"]["name"]);
        let more = arguments(&fragment["function"]["arguments"]);
        let latest = self.indexes.iter().rposition(|known| index.is_none() || *known == index);
        let continues = |call: &ToolCall| {
            // Some servers repeat the name with each fragment, and parsing each time would be quadratic.
            let may_be_a_seam =
                call.arguments.trim_end().ends_with('}') && !more.trim_start().starts_with(|c| c != '{');
            let is_whole =
                || may_be_a_seam && serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_ok();
            let other_id = !id.is_empty() && !call.id.is_empty() && id != call.id;
            let starts_again = !name.is_empty() && !more.is_empty() && is_whole();
            name.is_empty() || call.name.is_empty() || !(other_id || starts_again)
        };
        let place = latest.filter(|place| continues(&calls[*place])).unwrap_or_else(|| {
            calls.push(ToolCall { id: String::new(), name: String::new(), arguments: String::new() });
            self.indexes.push(index);
            self.signatures.push(Value::Null);
            calls.len() - 1
        });
        let call = &mut calls[place];
        for (field, given) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                field.push_str(given);
            }
        }
        call.arguments.push_str(&more);
        if fragment["extra_content"].is_object() {
            self.signatures[place] = fragment["extra_content"].clone();
        }
    }
}

fn read_usage(usage: &Value) -> Usage {
    let input = count(&usage["prompt_tokens"]);
    let details = &usage["prompt_tokens_details"];
    let cached = [&details["cached_tokens"], &usage["prompt_cache_hit_tokens"], &usage["cached_tokens"]];
    Usage {
        input,
        cached: cached.into_iter().map(count).max().unwrap_or(0),
        cache_writes: count(&details["cache_write_tokens"]),
        // xAI and Gemini count reasoning in the total alone.
        output: count(&usage["completion_tokens"]).max(count(&usage["total_tokens"]).saturating_sub(input)),
        reasoning: count(&usage["completion_tokens_details"]["reasoning_tokens"]),
    }
}

impl Decoder for Reader {
    fn event(&mut self, chunk: &Value, draft: &mut Draft) {
        let choice = &chunk["choices"][0];
        self.delta(choice.get("delta").unwrap_or(&choice["message"]), draft);
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            draft.stop_reason = draft
                .stop_reason
                .filter(|reason| *reason != StopReason::Complete)
                .or(Some(StopReason::named(reason)));
        }
        let places = [&chunk["usage"], &choice["usage"], &chunk["x_groq"]["usage"]];
        if let Some(usage) = places.into_iter().find(|usage| count(&usage["prompt_tokens"]) > 0) {
            draft.metered.usage = read_usage(usage);
        }
        draft.metered.read_cost(&chunk["usage"]);
        // Venice's.
        if let Some(usd) = chunk["cost"]["usd"].as_f64().filter(|usd| *usd > 0.0) {
            draft.metered.usd = Some(Usd::new(usd));
        }
    }

    fn whole(&mut self, body: &Value, draft: &mut Draft) {
        if body["choices"].is_array() {
            self.event(body, draft);
            draft.close();
        }
    }

    fn finish(&mut self, draft: &mut Draft) {
        if self.signatures.iter().any(|signed| !signed.is_null()) {
            draft.state.insert("signatures".into(), json!(self.signatures));
        }
        if !self.details.is_empty() {
            draft.state.insert("details".into(), json!(self.details));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calls_from(fragments: Value) -> Vec<String> {
        let mut reader = Reader::default();
        let mut calls = Vec::new();
        items(&fragments).iter().for_each(|fragment| reader.call(fragment, &mut calls));
        calls.iter().map(|call| format!("{} {}", call.name, call.arguments)).collect()
    }

    #[test]
    fn calls_are_told_apart_however_they_are_numbered() {
        let interleaved = json!([
            {"index": 0, "id": "a", "function": {"name": "f", "arguments": "{\"x\""}},
            {"index": 1, "id": "b", "function": {"name": "g", "arguments": "{"}},
            {"index": 0, "function": {"arguments": ":1}"}},
            {"index": 1, "id": "b", "function": {"name": "g", "arguments": "}"}},
        ]);
        let all_zero = json!([
            {"index": 0, "id": "a", "function": {"name": "f", "arguments": "{\"x\":1}"}},
            {"index": 0, "id": "b", "function": {"name": "g"}},
            {"index": 0, "id": "fresh-each-time", "function": {"arguments": "{}"}},
        ]);
        let unnumbered = json!([
            {"id": "", "function": {"name": "f", "arguments": {"x": 1}}},
            {"id": "", "function": {"name": "g", "arguments": "{}"}},
        ]);
        for fragments in [interleaved, all_zero, unnumbered] {
            assert_eq!(calls_from(fragments), ["f {\"x\":1}", "g {}"]);
        }
    }
}
