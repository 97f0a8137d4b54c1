//! What real providers refuse, in the strictest form that any of them has.

use std::collections::HashSet;

use serde_json::Value;

use super::frames::signature;
use super::request::{Format, Request, Turn, functions, items, text};

type Verdict = Result<(), String>;

fn require(holds: bool, problem: &str) -> Verdict {
    if holds { Ok(()) } else { Err(problem.into()) }
}

pub fn check(request: &Request) -> Verdict {
    require(!request.model.is_empty(), "you must provide a model parameter")?;
    let body = &request.body;
    match request.format {
        Format::Transcription => {
            return require(body["file"]["bytes"].as_u64() > Some(0), "file is required");
        }
        Format::Speech => return speech(body),
        Format::Chat => chat(body),
        Format::Responses => responses(request),
        Format::Anthropic => anthropic(request),
    }?;
    require(body["stream"] == true || request.format == Format::Chat, "this route only streams")?;
    require(
        body.get("tools").is_none() || !items(&body["tools"]).is_empty(),
        "tools must not be an empty list",
    )?;
    require(request.tools.iter().all(|name| is_identifier(name, 64)), "a tool's name is malformed")?;
    require(request.tools.iter().collect::<HashSet<_>>().len() == request.tools.len(), "tool names repeat")?;
    require(body.to_string().matches("\"cache_control\":").count() <= 4, "too many cache_control blocks")?;
    // A search that Anthropic paused is continued by sending its reply back.
    let last = items(&body["messages"]).last().map_or(&[][..], |message| items(&message["content"]));
    let is_paused = last.iter().any(|block| block["type"] == "server_tool_use");
    order(&request.turns[..request.turns.len() - usize::from(is_paused)])?;
    pairing(&request.turns)
}

fn speech(body: &Value) -> Verdict {
    const FIELDS: [&str; 6] = ["model", "input", "voice", "response_format", "speed", "instructions"];
    const FORMATS: [&str; 6] = ["mp3", "opus", "aac", "flac", "wav", "pcm"];
    let mut fields = body.as_object().into_iter().flat_map(|body| body.keys());
    require(fields.all(|field| FIELDS.contains(&&**field)), "unknown parameter")?;
    let input = text(&body["input"]);
    require(!input.trim().is_empty(), "input must not be empty")?;
    require(input.chars().count() <= 4096, "input is longer than 4096 characters")?;
    require(!text(&body["voice"]).is_empty(), "voice is required")?;
    let format = body.get("response_format").map(text);
    require(format.is_none_or(|format| FORMATS.contains(&&*format)), "response_format is not supported")
}

fn is_identifier(name: &str, longest: usize) -> bool {
    (1..=longest).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn is_object(arguments: &Value) -> bool {
    serde_json::from_str::<Value>(&text(arguments)).is_ok_and(|parsed| parsed.is_object())
}

fn order(turns: &[Turn]) -> Verdict {
    let turns = &turns[usize::from(turns.first().is_some_and(|turn| turn.role == "system"))..];
    require(turns.first().is_some_and(|turn| turn.role == "user"), "the first message must be the user's")?;
    require(turns.last().is_some_and(|turn| turn.role != "assistant"), "prefill is not supported")?;
    require(
        turns.iter().all(|turn| turn.role != "system"),
        "only the first message may be a system message",
    )?;
    let repeats = |pair: &[Turn]| pair[0].role == pair[1].role && pair[0].role != "tool";
    require(!turns.windows(2).any(repeats), "conversation roles must alternate")?;
    let empty =
        |turn: &Turn| turn.role == "assistant" && turn.text.trim().is_empty() && turn.call_ids.is_empty();
    require(!turns.iter().any(empty), "an assistant message must not be empty")
}

fn pairing(turns: &[Turn]) -> Verdict {
    let (mut waiting, mut seen) = (HashSet::new(), HashSet::new());
    for turn in turns {
        if turn.role == "tool" {
            require(turn.call_ids.iter().any(|id| waiting.remove(id)), "a tool result answers no call")?;
            continue;
        }
        require(waiting.is_empty(), "each tool call needs a result directly after it")?;
        require(turn.call_ids.iter().all(|id| is_identifier(id, 40)), "a tool call's id is malformed")?;
        require(turn.call_ids.iter().all(|id| seen.insert(id)), "tool call ids must be unique")?;
        waiting.extend(&turn.call_ids);
    }
    require(waiting.is_empty(), "the last tool call has no result")
}

fn filled(content: &Value) -> Verdict {
    let blank = |text: &Value| text.as_str().is_some_and(|text| text.trim().is_empty());
    let empty = blank(content) || content.as_array().is_some_and(Vec::is_empty);
    require(!empty && !items(content).iter().any(|part| blank(&part["text"])), "content must not be empty")
}

fn chat(body: &Value) -> Verdict {
    for message in items(&body["messages"]) {
        let calls = items(&message["tool_calls"]);
        if calls.is_empty() {
            require(message.get("tool_calls").is_none(), "tool_calls must not be an empty list")?;
            filled(&message["content"])?;
        }
        require(
            calls.iter().all(|call| is_object(&call["function"]["arguments"])),
            "arguments must be JSON",
        )?;
        let is_text = items(&message["content"]).iter().all(|part| part["type"] == "text");
        require(message["role"] != "tool" || is_text, "a tool message holds only text")?;
    }
    let tools = items(&body["tools"]);
    require(tools.len() <= 128, "Invalid 'tools': array too long")?;
    require(functions(body).all(|tool| tool["function"]["parameters"].is_object()), "a tool needs parameters")
}

fn responses(request: &Request) -> Verdict {
    require(request.body.get("max_tokens").is_none(), "Unknown parameter: 'max_tokens'")?;
    for item in items(&request.body["input"]) {
        match item["type"].as_str() {
            Some("reasoning") => require(
                item["encrypted_content"] == signature(&request.model),
                "The encrypted content for this item could not be verified.",
            ),
            Some("function_call") => require(is_object(&item["arguments"]), "arguments must be JSON"),
            Some("function_call_output") => Ok(()),
            _ => filled(&item["content"]),
        }?;
    }
    require(
        functions(&request.body).all(|tool| tool["name"].is_string()),
        "Missing required parameter: 'tools[0].name'",
    )
}

fn anthropic(request: &Request) -> Verdict {
    let body = &request.body;
    require(request.headers.contains_key("anthropic-version"), "anthropic-version: header is required")?;
    let cap = body["max_tokens"].as_u64().ok_or("max_tokens: Field required")?;
    let budget = body["thinking"]["budget_tokens"].as_u64();
    require(budget.is_none_or(|budget| (1024..cap).contains(&budget)), "budget_tokens is out of range")?;
    filled(&body["system"])?;
    let messages = items(&body["messages"]);
    require(messages.windows(2).all(|pair| pair[0]["role"] != pair[1]["role"]), "roles must alternate")?;
    for message in messages {
        require(message["role"] == "user" || message["role"] == "assistant", "unexpected role")?;
        filled(&message["content"])?;
        for block in items(&message["content"]) {
            match block["type"].as_str() {
                Some("tool_use") => {
                    require(block["input"].is_object(), "tool_use.input: should be a dictionary")
                }
                Some("tool_result") => filled(&block["content"]),
                Some("thinking") => require(
                    block["signature"] == signature(&request.model),
                    "Invalid `signature` in `thinking` block",
                ),
                _ => Ok(()),
            }?;
        }
    }
    let caller = messages.iter().rev().nth(1).filter(|_| budget.is_some() && request.after_tool());
    require(
        caller.is_none_or(|message| message["content"][0]["type"] == "thinking"),
        "Expected `thinking` or `redacted_thinking`, but found `tool_use`.",
    )
}
