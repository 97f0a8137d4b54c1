//! Makes a history that any provider wrote valid for the one about to read it.

use std::collections::{HashSet, VecDeque};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::Target;
use crate::domain::{Answer, Image, Message, Prompt, Quirk};

pub fn adapt(mut prompt: Prompt, target: &Target) -> Prompt {
    if target.has(Quirk::NoTools) {
        prompt.tools.clear();
    }
    // Several servers refuse calls in a history unless tools are on offer.
    if prompt.tools.is_empty() {
        prompt.messages = prompt.messages.into_iter().map(calls_as_text).collect();
    }
    if target.has(Quirk::NoSystem) && !prompt.system.is_empty() {
        prompt.messages.insert(0, Message::user(std::mem::take(&mut prompt.system)));
    }
    prompt.messages = merge_neighbours(prompt.messages);
    let author = target.name();
    for message in &mut prompt.messages {
        match message {
            Message::Assistant(answer) => {
                answer.reasoning.take_if(|state| state.author != author || target.has(Quirk::NoReasoning));
                fix(answer);
            }
            Message::User { text, images } | Message::ToolResult { text, images, .. } => {
                if target.has(Quirk::NoImages) && !std::mem::take(images).is_empty() {
                    append(text, "[An image was here, which this model cannot see.]");
                }
                if text.trim().is_empty() {
                    *text = if images.is_empty() { "(empty)" } else { "(image)" }.into();
                }
            }
        }
    }
    rename_calls(&mut prompt.messages, target.has(Quirk::StrictHistory));
    prompt
}

fn append(text: &mut String, more: &str) {
    if !text.is_empty() && !more.is_empty() {
        text.push_str("\n\n");
    }
    text.push_str(more);
}

fn calls_as_text(message: Message) -> Message {
    match message {
        Message::Assistant(Answer { mut text, calls, .. }) if !calls.is_empty() => {
            for call in calls {
                append(&mut text, &format!("[Called {} with {}]", call.name, call.arguments));
            }
            Message::Assistant(Answer { text, ..Answer::default() })
        }
        Message::ToolResult { text, images, .. } => {
            Message::User { text: format!("[Tool result]\n{text}"), images }
        }
        other => other,
    }
}

fn merge_neighbours(messages: Vec<Message>) -> Vec<Message> {
    let mut merged = Vec::with_capacity(messages.len());
    for message in messages {
        match (merged.last_mut(), message) {
            (Some(Message::User { text, images }), Message::User { text: more, images: others }) => {
                append(text, &more);
                images.extend(others);
            }
            (_, message) => merged.push(message),
        }
    }
    merged
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// A model may write names and arguments that no provider takes back.
fn fix(answer: &mut Answer) {
    if answer.text.trim().is_empty() {
        answer.text = if answer.calls.is_empty() { "(no reply)" } else { "" }.into();
    }
    for call in &mut answer.calls {
        call.name = call.name.chars().take(64).map(|c| if is_name_char(c) { c } else { '_' }).collect();
        if call.name.is_empty() {
            call.name = "unnamed".into();
        }
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_ok();
        if !is_json || !call.arguments.trim_start().starts_with('{') {
            call.arguments = "{}".into();
        }
    }
}

/// Gives each call an id that is unique and well formed. An id depends on earlier calls alone, so
/// the prompt's prefix stays the same from turn to turn.
fn rename_calls(messages: &mut [Message], strict: bool) {
    let well_formed = |id: &str| match strict {
        true => id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()),
        false => (1..=40).contains(&id.len()) && id.chars().all(is_name_char),
    };
    let mut taken = HashSet::new();
    let mut waiting = VecDeque::new();
    for message in messages {
        match message {
            Message::Assistant(answer) => {
                for call in &mut answer.calls {
                    let old = call.id.clone();
                    while !well_formed(&call.id) || !taken.insert(call.id.clone()) {
                        let seed = format!("{} {}", call.id, taken.len());
                        call.id = blake3::hash(seed.as_bytes()).to_hex()[..9].to_owned();
                    }
                    waiting.push_back((old, call.id.clone()));
                }
            }
            Message::ToolResult { call_id, .. } => {
                let place = waiting.iter().position(|(old, _)| old == call_id);
                if let Some((_, new)) = place.and_then(|place| waiting.remove(place)) {
                    *call_id = new;
                }
            }
            Message::User { .. } => {}
        }
    }
}

/// Puts an answer's text and calls back among its reasoning blocks, in the order that the model
/// wrote them. `layout` holds those blocks, with "text" and "call" in the places of the rest.
pub fn interleave(layout: &Value, mut text: Option<Value>, calls: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut calls = calls.fuse();
    let place = |slot: &Value| match slot.as_str() {
        Some("text") => text.take(),
        Some(_) => calls.next(),
        None => Some(slot.clone()),
    };
    let mut blocks: Vec<_> = layout.as_array().into_iter().flatten().filter_map(place).collect();
    blocks.extend(text.into_iter().chain(calls));
    blocks
}

/// One field of the answer's reasoning state, or null.
pub fn state<'a>(answer: &'a Answer, field: &str) -> &'a Value {
    answer.reasoning.as_ref().map_or(&Value::Null, |reasoning| &reasoning.state[field])
}

pub fn base64(image: &Image) -> String {
    BASE64_STANDARD.encode(&image.bytes)
}

pub fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.mime, base64(image))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::domain::ToolCall;

    fn step(id: &str) -> [Message; 2] {
        let call = ToolCall { id: id.into(), name: "shell".into(), arguments: "{}".into() };
        [
            Message::Assistant(Answer { calls: vec![call], ..Answer::default() }),
            Message::ToolResult { call_id: id.into(), text: "done".into(), ok: true, images: Vec::new() },
        ]
    }

    fn renamed(ids: &[&str], strict: bool) -> Vec<String> {
        let mut messages: Vec<_> = ids.iter().flat_map(|id| step(id)).collect();
        rename_calls(&mut messages, strict);
        let paired = |pair: &[Message]| match pair {
            [Message::Assistant(answer), Message::ToolResult { call_id, .. }] => {
                assert_eq!(&answer.calls[0].id, call_id);
                call_id.clone()
            }
            _ => unreachable!(),
        };
        messages.chunks(2).map(paired).collect()
    }

    #[test]
    fn ids_become_unique_and_well_formed_without_changing_earlier_ones() {
        let ids = ["call_1", "functions.shell:0", "call_1", "call_1", ""];
        let all = renamed(&ids, false);
        assert_eq!(all[0], "call_1");
        assert_eq!(all.iter().collect::<HashSet<_>>().len(), ids.len());
        assert!(all.iter().all(|id| !id.is_empty() && id.chars().all(is_name_char)));
        assert_eq!(renamed(&ids[..3], false), all[..3]);
        assert!(renamed(&ids, true).iter().all(|id| id.len() == 9));
    }

    #[test]
    fn reasoning_keeps_its_place_between_calls() {
        let layout = json!([{"n": 1}, "call", {"n": 2}, "text", "call"]);
        let blocks = interleave(&layout, Some(json!("T")), [json!("A"), json!("B")].into_iter());
        assert_eq!(json!(blocks), json!([{"n": 1}, "A", {"n": 2}, "T", "B"]));
    }
}
