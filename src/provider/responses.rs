//! OpenAI Responses, with nothing stored on the server.

use serde::Serialize;
use serde_json::{Value, json};

use super::Target;
use super::draft::{Decoder, Draft, StopReason, arguments, count, items, text};
use super::history::{data_url, interleave, state};
use crate::config::Thinking;
use crate::domain::{Answer, Image, Message, Prompt, Quirk, ToolCall, ToolSchema, Usage};

/// All of a request but its tools.
pub fn body(prompt: &Prompt, target: &Target) -> Value {
    let mut body = json!({"model": target.model, "stream": true, "store": false});
    body["input"] = prompt.messages.iter().flat_map(input).collect();
    if !prompt.system.is_empty() {
        body["instructions"] = json!(prompt.system);
    }
    if let Some(cap) = target.max_tokens
        && target.takes_cap()
    {
        body["max_output_tokens"] = cap.into();
    }
    if let Some(Thinking::Effort(effort)) = target.thinking() {
        body["reasoning"] = json!({"effort": effort});
    }
    if !target.has(Quirk::NoExtras) {
        body["include"] = json!(["reasoning.encrypted_content"]);
        if let Some(key) = &prompt.cache_key {
            body["prompt_cache_key"] = json!(key);
        }
    }
    body
}

pub fn tool(ToolSchema { name, description, parameters, .. }: &ToolSchema) -> impl Serialize {
    #[derive(Serialize)]
    #[serde(tag = "type", rename = "function")]
    struct Tool<'a> {
        name: &'a str,
        description: &'a str,
        parameters: &'a Value,
        strict: bool,
    }
    Tool { name, description, parameters, strict: false }
}

fn parts(text: &str, images: &[Image]) -> Value {
    let images = images.iter().map(|image| json!({"type": "input_image", "image_url": data_url(image)}));
    [json!({"type": "input_text", "text": text})].into_iter().chain(images).collect()
}

fn input(message: &Message) -> Vec<Value> {
    match message {
        Message::User { text, images } => {
            vec![json!({"type": "message", "role": "user", "content": parts(text, images)})]
        }
        Message::Assistant(answer) => output(answer),
        Message::ToolResult { call_id, text, images, .. } => {
            let output = if images.is_empty() { json!(text) } else { parts(text, images) };
            vec![json!({"type": "function_call_output", "call_id": call_id, "output": output})]
        }
    }
}

fn output(answer: &Answer) -> Vec<Value> {
    let mut message = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": answer.text}]});
    if let phase @ Value::String(_) = state(answer, "phase") {
        message["phase"] = phase.clone();
    }
    let call = |ToolCall { id, name, arguments }: &ToolCall| json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments});
    interleave(
        state(answer, "items"),
        (!answer.text.is_empty()).then_some(message),
        answer.calls.iter().map(call),
    )
}

#[derive(Default)]
pub struct Reader {
    layout: Vec<Value>,
    /// The message under way has come as deltas.
    streamed: bool,
    /// A call that has begun, and is not whole yet.
    open_call: Option<ToolCall>,
}

impl Reader {
    fn item(&mut self, item: &Value, draft: &mut Draft) {
        match text(&item["type"]) {
            "message" => {
                if !std::mem::take(&mut self.streamed) {
                    self.start_message(draft);
                    let parts = items(&item["content"]).iter();
                    parts.for_each(|part| draft.write(text(part.get("text").unwrap_or(&part["refusal"]))));
                }
                if item["phase"].is_string() {
                    draft.state.insert("phase".into(), item["phase"].clone());
                }
                self.layout.push("text".into());
            }
            "function_call" => {
                self.open_call = None;
                draft.calls.push(call_in(item));
                self.layout.push("call".into());
            }
            // Without its encrypted content an item is only a pointer to what the server did not store.
            "reasoning" if !text(&item["encrypted_content"]).is_empty() => {
                let id = &item["id"];
                let summary = items(&item["summary"]);
                let content = &item["encrypted_content"];
                self.layout.push(
                    json!({"type": "reasoning", "id": id, "summary": summary, "encrypted_content": content}),
                );
            }
            _ => {}
        }
    }

    fn start_message(&self, draft: &mut Draft) {
        if self.layout.iter().any(|slot| slot == "text") {
            draft.write("\n\n");
        }
    }
}

fn call_in(item: &Value) -> ToolCall {
    let id = text(&item["call_id"]).into();
    let name = text(&item["name"]).into();
    ToolCall { id, name, arguments: arguments(&item["arguments"]) }
}

impl Decoder for Reader {
    fn event(&mut self, event: &Value, draft: &mut Draft) {
        match text(&event["type"]) {
            "response.output_text.delta" | "response.refusal.delta" => {
                if !std::mem::replace(&mut self.streamed, true) {
                    self.start_message(draft);
                }
                draft.write(text(&event["delta"]));
            }
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                draft.think(text(&event["delta"]))
            }
            "response.reasoning_summary_text.done" => draft.think("\n\n"),
            "response.output_item.added" if event["item"]["type"] == "function_call" => {
                self.open_call = Some(call_in(&event["item"]));
            }
            "response.output_item.done" => self.item(&event["item"], draft),
            "response.completed" | "response.incomplete" => {
                self.whole(&event["response"], draft);
                draft.close();
            }
            _ => {}
        }
    }

    fn whole(&mut self, response: &Value, draft: &mut Draft) {
        if self.layout.is_empty() {
            items(&response["output"]).iter().for_each(|item| self.item(item, draft));
        }
        let usage = &response["usage"];
        draft.metered.usage = Usage {
            input: count(&usage["input_tokens"]),
            cached: count(&usage["input_tokens_details"]["cached_tokens"]),
            cache_writes: count(&usage["input_tokens_details"]["cache_write_tokens"]),
            output: count(&usage["output_tokens"]),
            reasoning: count(&usage["output_tokens_details"]["reasoning_tokens"]),
        };
        draft.metered.read_cost(usage);
        if response["output"].is_array() || response["incomplete_details"].is_object() {
            draft.stop_reason =
                Some(match StopReason::named(text(&response["incomplete_details"]["reason"])) {
                    StopReason::Complete if response["status"] == "incomplete" => StopReason::OutputLimit,
                    reason => reason,
                });
        }
    }

    fn finish(&mut self, draft: &mut Draft) {
        if draft.stop_reason == Some(StopReason::OutputLimit) {
            draft.calls.extend(self.open_call.take());
        }
        // Reasoning that leads to nothing is refused when it is sent back.
        while self.layout.pop_if(|slot| slot.is_object()).is_some() {}
        if self.layout.iter().any(Value::is_object) {
            draft.state.insert("items".into(), std::mem::take(&mut self.layout).into());
        }
    }
}
