//! A request to the fake provider, read into one shape whatever its format.

use std::time::Instant;

use axum::http::HeaderMap;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Chat,
    Responses,
    Anthropic,
    /// The body holds the form's fields, and `file` is `{"name": …, "bytes": its length}`.
    Transcription,
    Speech,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub format: Format,
    pub at: Instant,
    pub headers: HeaderMap,
    pub model: String,
    pub key: String,
    /// In bytes.
    pub size: usize,
    /// The names of the tools on offer, apart from the provider's own.
    pub tools: Vec<String>,
    pub body: Value,
    /// The system prompt, if any, comes first.
    pub turns: Vec<Turn>,
}

#[derive(Clone, Debug, Default)]
pub struct Turn {
    /// `system`, `user`, `assistant` or `tool`.
    pub role: String,
    pub text: String,
    /// The calls that an assistant made, or the one that a tool answers.
    pub call_ids: Vec<String>,
    /// In base64.
    images: Vec<String>,
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The tools that the client runs. The rest are the provider's own search.
pub(super) fn functions(body: &Value) -> impl Iterator<Item = &Value> {
    const SEARCHES: [&str; 4] =
        ["web_search_20250305", "web_search", "openrouter:web_search", "browser_search"];
    items(&body["tools"]).iter().filter(|tool| !SEARCHES.iter().any(|kind| tool["type"] == *kind))
}

pub(super) fn key_in(headers: &HeaderMap) -> String {
    let value = ["x-api-key", "api-key", "authorization"].iter().find_map(|name| headers.get(*name));
    value.map_or("", |value| value.to_str().unwrap()).trim_start_matches("Bearer ").to_owned()
}

fn turn(role: &str, content: &Value, call_ids: Vec<String>) -> Turn {
    let parts = items(content);
    let texts: Vec<_> =
        content.as_str().into_iter().chain(parts.iter().flat_map(|p| p["text"].as_str())).collect();
    let image = |part: &Value| {
        let places = [&part["image_url"]["url"], &part["image_url"], &part["source"]["data"]];
        places.into_iter().find_map(Value::as_str)?.rsplit(',').next().map(str::to_owned)
    };
    Turn {
        role: role.into(),
        text: texts.join("\n"),
        call_ids,
        images: parts.iter().filter_map(image).collect(),
    }
}

fn chat_turns(body: &Value) -> Vec<Turn> {
    let read = |message: &Value| {
        let made = items(&message["tool_calls"]).iter().map(|call| text(&call["id"]));
        let ids = made.chain(message.get("tool_call_id").map(text)).collect();
        turn(&text(&message["role"]), &message["content"], ids)
    };
    items(&body["messages"]).iter().map(read).collect()
}

fn responses_turns(body: &Value) -> Vec<Turn> {
    let mut turns: Vec<_> = body.get("instructions").map(|s| turn("system", s, vec![])).into_iter().collect();
    for item in items(&body["input"]) {
        let id = text(&item["call_id"]);
        match (item["type"].as_str(), turns.last_mut()) {
            (Some("reasoning"), _) => {}
            (Some("function_call"), Some(last)) if last.role == "assistant" => last.call_ids.push(id),
            (Some("function_call"), _) => turns.push(turn("assistant", &Value::Null, vec![id])),
            (Some("function_call_output"), _) => turns.push(turn("tool", &item["output"], vec![id])),
            _ => turns.push(turn(&text(&item["role"]), &item["content"], vec![])),
        }
    }
    turns
}

fn anthropic_turns(body: &Value) -> Vec<Turn> {
    let mut turns: Vec<_> = body.get("system").map(|s| turn("system", s, vec![])).into_iter().collect();
    for message in items(&body["messages"]) {
        let blocks = items(&message["content"]);
        let results = blocks.iter().take_while(|block| block["type"] == "tool_result");
        turns.extend(results.clone().map(|r| turn("tool", &r["content"], vec![text(&r["tool_use_id"])])));
        if blocks.is_empty() || results.count() < blocks.len() {
            let calls = blocks.iter().filter(|block| block["type"] == "tool_use");
            let ids = calls.map(|call| text(&call["id"])).collect();
            turns.push(turn(&text(&message["role"]), &message["content"], ids));
        }
    }
    turns
}

fn markers(turns: &[Turn]) -> Vec<u32> {
    let texts = turns.iter().filter(|turn| turn.role == "user").map(|turn| &turn.text);
    texts.flat_map(|text| crate::support::markers(text, "ask")).collect()
}

fn is_stamp(line: &str) -> bool {
    chrono::NaiveDateTime::parse_and_remainder(line, "[%A %Y-%m-%d %H:%M").is_ok()
}

fn without_stamps(turn: &Turn) -> String {
    turn.text.split_inclusive('\n').filter(|line| !is_stamp(line)).collect()
}

/// They move with each request, and are no part of what is cached.
fn remove_cache_marks(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_cache_marks),
        Value::Object(fields) => {
            fields.retain(|name, _| name != "cache_control");
            fields.values_mut().for_each(remove_cache_marks);
        }
        _ => {}
    }
}

impl Request {
    pub(super) fn parse(format: Format, headers: HeaderMap, bytes: &[u8]) -> Request {
        let body: Value = serde_json::from_slice(bytes).unwrap_or_default();
        let name = |tool: &Value| text(&tool.get("function").unwrap_or(tool)["name"]);
        Request {
            format,
            at: Instant::now(),
            model: text(&body["model"]),
            key: key_in(&headers),
            headers,
            size: bytes.len(),
            tools: functions(&body).map(name).collect(),
            turns: match format {
                Format::Chat => chat_turns(&body),
                Format::Responses => responses_turns(&body),
                Format::Anthropic => anthropic_turns(&body),
                Format::Transcription | Format::Speech => Vec::new(),
            },
            body,
        }
    }

    /// All the text, with the system prompt and the results of tools, but without the stamps.
    pub fn text(&self) -> String {
        self.turns.iter().map(without_stamps).collect::<Vec<_>>().join("\n")
    }

    /// Without the [`stamps`](Request::stamps).
    pub fn last_text(&self) -> String {
        self.turns.last().map(without_stamps).unwrap_or_default()
    }

    /// The lines of time and surface that head the user's messages.
    pub fn stamps(&self) -> Vec<String> {
        let lines = self.turns.iter().filter(|turn| turn.role == "user").flat_map(|turn| turn.text.lines());
        lines.filter(|line| is_stamp(line)).map(String::from).collect()
    }

    /// Whether the last message is the result of a tool.
    pub fn after_tool(&self) -> bool {
        self.turns.last().is_some_and(|turn| turn.role == "tool")
    }

    /// The N of every `askN` in the user's messages, in order and with any repeats.
    pub fn asked(&self) -> Vec<u32> {
        markers(&self.turns)
    }

    /// The same since the assistant's last text, each once.
    pub fn unanswered(&self) -> Vec<u32> {
        let answered = self.turns.iter().rposition(|turn| turn.role == "assistant" && !turn.text.is_empty());
        let mut fresh = markers(&self.turns[answered.unwrap_or(0)..]);
        let mut seen = std::collections::HashSet::new();
        fresh.retain(|number| seen.insert(*number));
        fresh
    }

    /// The cap on the reply's length, if there is one.
    pub fn cap(&self) -> Option<u64> {
        ["max_tokens", "max_completion_tokens", "max_output_tokens"]
            .iter()
            .find_map(|field| self.body[field].as_u64())
    }

    /// The tools, the system prompt and each message, in the order in which a cache reads them.
    pub fn parts(&self) -> Vec<String> {
        let mut body = self.body.clone();
        remove_cache_marks(&mut body);
        let head = ["tools", "system", "instructions"].into_iter().filter_map(|field| body.get(field));
        head.chain(items(&body["messages"])).chain(items(&body["input"])).map(Value::to_string).collect()
    }

    /// The bytes of every image.
    pub fn images(&self) -> Vec<Vec<u8>> {
        let encoded = self.turns.iter().flat_map(|turn| &turn.images);
        encoded.map(|image| BASE64_STANDARD.decode(image).unwrap()).collect()
    }
}
