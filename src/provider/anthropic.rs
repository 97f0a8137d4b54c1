//! Anthropic Messages, with prompt caching and thinking.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Target;
use super::draft::{Decoder, Draft, StopReason, arguments, count, extend, items, text};
use super::history::{base64, interleave, state};
use crate::config::Thinking;
use crate::domain::{Answer, Image, Message, Prompt, Quirk, ToolCall, ToolSchema};

/// The one that every compatible server knows. A provider's `headers` can name another.
pub const VERSION: &str = "2023-06-01";
const SMALLEST_BUDGET: u64 = 1024;

/// All of a request but its tools.
pub fn body(prompt: &Prompt, target: &Target) -> Value {
    let mut system = vec![json!({"type": "text", "text": prompt.system})];
    let mut turns = turns(&prompt.messages);
    if !target.has(Quirk::NoExtras) {
        // The last turn writes the cache, and the user's turn before it is where the last request wrote.
        let users =
            turns.iter_mut().rev().filter(|(role, _)| *role == "user").take(2).map(|(_, blocks)| blocks);
        for block in users.chain([&mut system]).filter_map(|blocks| blocks.last_mut()) {
            block["cache_control"] = json!({"type": "ephemeral"});
        }
    }
    let mut body = json!({"model": target.model, "stream": true, "max_tokens": target.max_tokens});
    body["messages"] =
        turns.into_iter().map(|(role, blocks)| json!({"role": role, "content": blocks})).collect();
    if !prompt.system.is_empty() {
        body["system"] = system.into();
    }
    match target.thinking() {
        Some(Thinking::Adaptive) => body["thinking"] = json!({"type": "adaptive"}),
        Some(Thinking::Effort(effort)) => {
            body["thinking"] = json!({"type": "adaptive"});
            body["output_config"] = json!({"effort": effort});
        }
        Some(Thinking::Budget(budget)) => {
            let budget = (*budget).min(target.max_tokens.unwrap_or(u64::MAX) / 4 * 3);
            if budget >= SMALLEST_BUDGET && !continues_without_thinking(&prompt.messages) {
                body["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
            }
        }
        None => {}
    }
    body
}

/// A budget is refused in the middle of a tool turn that did not open with thinking.
fn continues_without_thinking(messages: &[Message]) -> bool {
    let answers = messages.iter().rev().filter_map(|message| match message {
        Message::Assistant(answer) => Some(answer),
        _ => None,
    });
    let opening = answers.take_while(|answer| !answer.calls.is_empty()).last();
    opening.is_some_and(|answer| state(answer, "blocks").is_null())
}

pub fn tool(ToolSchema { name, description, parameters, .. }: &ToolSchema) -> impl Serialize {
    #[derive(Serialize)]
    struct Tool<'a> {
        name: &'a str,
        description: &'a str,
        input_schema: &'a Value,
    }
    Tool { name, description, input_schema: parameters }
}

/// All the results of a step, and any text after them, make one user turn.
fn turns(messages: &[Message]) -> Vec<(&'static str, Vec<Value>)> {
    let mut turns: Vec<(_, Vec<_>)> = Vec::new();
    for message in messages {
        let (role, blocks) = match message {
            Message::User { text, images } => ("user", content(text, images)),
            Message::Assistant(answer) => ("assistant", answer_blocks(answer)),
            Message::ToolResult { call_id, text, ok, images } => {
                // An error result may hold only text.
                let content = content(text, images);
                let failed = !ok && images.is_empty();
                let result = json!({"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": failed});
                ("user", vec![result])
            }
        };
        match turns.last_mut() {
            Some((last, earlier)) if *last == role => earlier.extend(blocks),
            _ => turns.push((role, blocks)),
        }
    }
    turns
}

fn content(text: &str, images: &[Image]) -> Vec<Value> {
    let image = |image: &Image| json!({"type": "image", "source": {"type": "base64", "media_type": image.mime, "data": base64(image)}});
    images.iter().map(image).chain([json!({"type": "text", "text": text})]).collect()
}

fn answer_blocks(answer: &Answer) -> Vec<Value> {
    let text = (!answer.text.is_empty()).then(|| json!({"type": "text", "text": answer.text}));
    let call = |call: &ToolCall| {
        let input: Map<_, _> = serde_json::from_str(&call.arguments).unwrap_or_default();
        json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input})
    };
    interleave(state(answer, "blocks"), text, answer.calls.iter().map(call))
}

#[derive(Default)]
pub struct Reader {
    /// It counts only once `message_stop` has come.
    stop_reason: Option<StopReason>,
    layout: Vec<Value>,
    /// For each call, the index of its block.
    call_blocks: Vec<Value>,
    uncached: u64,
}

impl Reader {
    fn start(&mut self, index: &Value, block: &Value, draft: &mut Draft) {
        match text(&block["type"]) {
            "text" => {
                draft.write(text(&block["text"]));
                self.layout.push("text".into());
            }
            "tool_use" => {
                let given = Some(arguments(&block["input"])).filter(|input| input != "{}");
                let id = text(&block["id"]).into();
                let name = text(&block["name"]).into();
                draft.calls.push(ToolCall { id, name, arguments: given.unwrap_or_default() });
                self.call_blocks.push(index.clone());
                self.layout.push("call".into());
            }
            "thinking" | "redacted_thinking" => {
                draft.think(text(&block["thinking"]));
                self.layout.push(block.clone());
            }
            _ => {}
        }
    }

    fn delta(&mut self, index: &Value, delta: &Value, draft: &mut Draft) {
        match text(&delta["type"]) {
            "text_delta" => draft.write(text(&delta["text"])),
            "input_json_delta" => {
                if let Some(place) = self.call_blocks.iter().rposition(|block| block == index) {
                    draft.calls[place].arguments.push_str(text(&delta["partial_json"]));
                }
            }
            kind @ ("thinking_delta" | "signature_delta") => {
                draft.think(text(&delta["thinking"]));
                let field = kind.trim_end_matches("_delta");
                if let Some(block) = self.layout.iter_mut().rev().find_map(Value::as_object_mut) {
                    extend(block, field, text(&delta[field]));
                }
            }
            _ => {}
        }
    }

    /// Counts are cumulative, and each event may leave some out.
    fn usage(&mut self, usage: &Value, draft: &mut Draft) {
        let total = &mut draft.metered.usage;
        let counts = [
            (&mut self.uncached, "input_tokens"),
            (&mut total.cache_writes, "cache_creation_input_tokens"),
            (&mut total.cached, "cache_read_input_tokens"),
            (&mut total.output, "output_tokens"),
        ];
        for (known, field) in counts.into_iter().filter(|(_, field)| count(&usage[*field]) > 0) {
            *known = count(&usage[field]);
        }
        total.input = self.uncached + total.cache_writes + total.cached;
        draft.metered.read_cost(usage);
    }
}

impl Decoder for Reader {
    fn event(&mut self, event: &Value, draft: &mut Draft) {
        match text(&event["type"]) {
            "message_start" => self.usage(&event["message"]["usage"], draft),
            "content_block_start" => self.start(&event["index"], &event["content_block"], draft),
            "content_block_delta" => self.delta(&event["index"], &event["delta"], draft),
            "message_delta" => {
                self.usage(&event["usage"], draft);
                self.stop_reason =
                    event["delta"]["stop_reason"].as_str().map(StopReason::named).or(self.stop_reason);
            }
            "message_stop" => {
                draft.stop_reason = self.stop_reason;
                draft.close();
            }
            _ => {}
        }
    }

    fn whole(&mut self, message: &Value, draft: &mut Draft) {
        if message["content"].is_array() {
            items(&message["content"]).iter().for_each(|block| self.start(&Value::Null, block, draft));
            self.usage(&message["usage"], draft);
            draft.stop_reason = Some(StopReason::named(text(&message["stop_reason"])));
        }
    }

    fn finish(&mut self, draft: &mut Draft) {
        // A message may not end in a thinking block.
        while self.layout.pop_if(|slot| slot.is_object()).is_some() {}
        if self.layout.iter().any(Value::is_object) {
            draft.state.insert("blocks".into(), std::mem::take(&mut self.layout).into());
        }
    }
}
