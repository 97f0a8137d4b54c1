//! One row of Hermes's `messages`, as an entry of the log.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::domain::{Answer, Body, Image, Person, Time, ToolCall, Usage, UserMessage};
use crate::media::{self, Media};
use crate::store::HermesMessage;

const SUMMARY_STARTS: [&str; 2] = ["[CONTEXT COMPACTION", "[CONTEXT SUMMARY]"];
const SUMMARY_END: &str =
    "--- END OF CONTEXT SUMMARY — respond to the message below, not the summary above ---";
/// To keep roles alternating, Hermes may put a summary inside the message that follows it.
const MERGED_START: &str = "[PRIOR CONTEXT — for reference only; not a new message]";
const MERGED_DIVIDER: &str = "[END OF PRIOR CONTEXT — COMPACTION SUMMARY BELOW]";

#[derive(Clone, Debug)]
pub struct Line {
    pub at: Time,
    pub body: Body,
    /// They join `body` once they are stored.
    pub images: Vec<Image>,
}

/// Nothing for a row without content, and two lines for a message that carries a summary.
pub fn lines(row: &HermesMessage, person: &Person, model: &str) -> Vec<Line> {
    let (whole, images) = unpack(&row.content);
    let (summary, text) = if row.role == "tool" { (None, &*whole) } else { split_summary(&whole) };
    let (text, calls) = (text.to_owned(), calls(row.tool_calls.as_deref().unwrap_or_default()));
    let body = match &*row.role {
        "user" if !text.trim().is_empty() || !images.is_empty() => {
            Some(Body::User(UserMessage::new(person.clone(), text)))
        }
        "assistant" if !text.trim().is_empty() || !calls.is_empty() => Some(Body::Assistant {
            answer: Answer { text, calls, reasoning: None },
            model: model.to_owned(),
            usage: Usage::default(),
            system: String::new(),
            briefing: None,
        }),
        "tool" => Some(Body::ToolResult {
            call_id: row.tool_call_id.clone().unwrap_or_default(),
            name: row.tool_name.clone().unwrap_or("tool".into()),
            text,
            ok: true,
            images: Vec::new(),
            diff: None,
        }),
        _ => None,
    };
    let summary = summary.map(|text| (Body::Summary { text: text.into(), keep_from: None }, Vec::new()));
    let lines = summary.into_iter().chain(body.map(|body| (body, images)));
    lines.map(|(body, images)| Line { at: row.at, body, images }).collect()
}

fn split_summary(text: &str) -> (Option<&str>, &str) {
    let merged = text.strip_prefix(MERGED_START).and_then(|rest| rest.split_once(MERGED_DIVIDER));
    let (message, rest) = match merged {
        Some(parts) => parts,
        None if SUMMARY_STARTS.iter().any(|start| text.trim_start().starts_with(start)) => ("", text),
        None => return (None, text),
    };
    let (summary, after) = rest.split_once(SUMMARY_END).unwrap_or((rest, ""));
    (Some(summary.trim()), if merged.is_some() { message.trim() } else { after.trim() })
}

fn unpack(content: &str) -> (String, Vec<Image>) {
    let Some(json) = content.strip_prefix("\0json:") else { return (content.to_owned(), Vec::new()) };
    let Ok(value) = serde_json::from_str::<Value>(json) else { return (json.to_owned(), Vec::new()) };
    let parts = value.as_array().or(value["content"].as_array());
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for part in parts.map_or(std::slice::from_ref(&value), Vec::as_slice) {
        let kind = part["type"].as_str().unwrap_or_default();
        match (part["text"].as_str().or(part.as_str()), kind) {
            (Some(text), _) => texts.push(text.to_owned()),
            (None, "") => texts.push(part.to_string()),
            _ => match image(part) {
                Some(image) => images.push(image),
                None => texts.push("[An attachment was here, which could not be imported.]".into()),
            },
        }
    }
    (texts.join("\n"), images)
}

/// Only an image that the row itself holds: an import fetches nothing.
fn image(part: &Value) -> Option<Image> {
    let url = part["image_url"]["url"].as_str().or(part["image_url"].as_str());
    let inline = url.and_then(|url| Some(url.strip_prefix("data:")?.split_once(";base64,")?.1));
    let bytes = BASE64_STANDARD.decode(inline.or(part["source"]["data"].as_str())?).ok()?;
    image::guess_format(&bytes).ok()?;
    match media::read("image", &bytes) {
        Ok(Media::Image { mime, bytes }) => Some(Image { mime, bytes }),
        _ => None,
    }
}

fn calls(json: &str) -> Vec<ToolCall> {
    let call = |call: &Value| {
        let function = call.get("function").unwrap_or(call);
        let arguments = &function["arguments"];
        Some(ToolCall {
            id: call["id"].as_str().or(call["call_id"].as_str()).unwrap_or_default().to_owned(),
            name: function["name"].as_str()?.to_owned(),
            arguments: arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned),
        })
    };
    serde_json::from_str::<Vec<Value>>(json).unwrap_or_default().iter().filter_map(call).collect()
}
