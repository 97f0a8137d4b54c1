//! Splits a response into server-sent events, as loosely as real servers write them.
//!
//! A standard parser would lose llama.cpp's `error:` lines, a last event without its blank line,
//! and bodies that are not a stream at all.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

#[derive(Debug, PartialEq)]
pub enum Event {
    Json(Value),
    /// The text of an event that its name marks as an error.
    Error(String),
    /// It began as JSON and cannot be read, so part of the reply may be missing.
    Garbled,
    Done,
}

#[derive(Default)]
pub struct Splitter {
    line: Vec<u8>,
    name: String,
    data: String,
    /// The lines that belong to no event: the whole body, if it is not a stream.
    stray: String,
    /// The escape of a character's first UTF-16 half, whose second is yet to come.
    first_half: Option<String>,
}

impl Splitter {
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                events.extend(self.end_line());
            }
        }
        events
    }

    /// The last events, and the text that was in none.
    pub fn finish(mut self) -> (Vec<Event>, String) {
        (self.push(b"\n\n"), self.stray)
    }

    fn end_line(&mut self) -> Option<Event> {
        let bytes = std::mem::take(&mut self.line);
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_start_matches('\u{feff}').trim_end();
        match line.split_once(':') {
            _ if line.is_empty() => return self.end_event(),
            Some(("data", data)) if self.data.is_empty() => {
                self.data.push_str(data.trim_start());
                // Some servers leave out the blank line, so a first line that is whole counts at once.
                if let Some(event) = self.parse() {
                    (self.name, self.data) = Default::default();
                    return Some(event);
                }
            }
            Some(("data", data)) => self.data.push_str(data),
            Some(("error", data)) => return Some(Event::Error(data.into())),
            Some(("event", name)) => self.name = name.trim().into(),
            Some(("" | "id" | "retry", _)) => {}
            _ if self.data.is_empty() => self.stray.extend([line, "\n"]),
            _ => self.data.push_str(line),
        }
        None
    }

    fn parse(&mut self) -> Option<Event> {
        let mut json = serde_json::from_str(&self.data);
        if json.is_err() && self.data.contains("\\u") {
            self.join_halves();
            json = serde_json::from_str(&self.data);
        }
        match json {
            Ok(_) if self.name == "error" => Some(Event::Error(self.data.clone())),
            Ok(json) => Some(Event::Json(json)),
            Err(_) => (self.data == "[DONE]").then_some(Event::Done),
        }
    }

    /// A proxy that cuts text by UTF-16 units may put each half of an emoji in its own event.
    fn join_halves(&mut self) {
        static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
            let first = r"\\u[dD][89abAB]..";
            let second = r"\\u[dD][c-fC-F]..";
            Regex::new(&format!(r"\\\\|{first}{second}|({first})|({second})")).expect("the pattern is valid")
        });
        let joined = ESCAPE.replace_all(&self.data, |found: &Captures| {
            if found.get(1).is_some() {
                self.first_half = Some(found[0].into());
                String::new()
            } else if found.get(2).is_some() {
                self.first_half.take().map_or("\u{fffd}".into(), |first| first + &found[0])
            } else {
                found[0].into()
            }
        });
        self.data = joined.into_owned();
    }

    fn end_event(&mut self) -> Option<Event> {
        let parsed = self.parse();
        let name = std::mem::take(&mut self.name);
        let data = std::mem::take(&mut self.data);
        let garbled = data.starts_with('{').then_some(Event::Garbled);
        parsed.or((name == "error").then_some(Event::Error(data))).or(garbled)
    }
}

/// How many bytes of the model's own writing an event carries, in any format. Keep-alives, echoes of
/// the request and blank deltas carry none.
pub fn bytes_written(json: &Value) -> usize {
    const WRITING: [&str; 13] = [
        "content",
        "text",
        "delta",
        "refusal",
        "arguments",
        "partial_json",
        "reasoning",
        "reasoning_content",
        "thinking",
        "summary",
        "signature",
        "data",
        "encrypted_content",
    ];
    let of_field = |(name, value): (&String, &Value)| match value {
        Value::String(text) if WRITING.contains(&name.as_str()) && !text.trim().is_empty() => text.len(),
        _ if name == "response" => 0,
        _ => bytes_written(value),
    };
    match json {
        Value::Object(fields) => fields.iter().map(of_field).sum(),
        Value::Array(items) => items.iter().map(bytes_written).sum(),
        _ => 0,
    }
}

/// Whether an event or body reports a failure, in any provider's way.
pub fn reports_error(json: &Value) -> bool {
    let set = |value: &Value| match value {
        Value::Object(fields) => fields.values().any(|field| !field.is_null() && field != "" && field != 0),
        other => other.as_str().is_some_and(|text| !text.is_empty()),
    };
    let choice = &json["choices"][0];
    let failed = |reason: &Value| {
        matches!(reason.as_str(), Some("error" | "network_error" | "abort" | "insufficient_system_resource"))
    };
    let bare = json["choices"].is_null() && json["type"].is_null();
    [&json["error"], &choice["error"], &json["response"]["error"], &json[0]["error"]].into_iter().any(set)
        || matches!(json["type"].as_str(), Some("error" | "response.failed" | "response.error"))
        || json["object"] == "error"
        || failed(&choice["finish_reason"])
        || failed(&choice["native_finish_reason"])
        || json["base_resp"]["status_code"].as_i64().is_some_and(|code| code != 0)
        || (bare && !json["code"].is_null() && (set(&json["message"]) || set(&json["msg"])))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn events_survive_any_chunking() {
        let stream = ": hi\r\n\r\ndata: {\"a\":\"é\"}\r\ndata:2\n\ndata: {\"b\":\ndata: 3}\n\n\
                      event: error\ndata: oops\n\nerror: {}\n\ndata: [DONE]";
        for size in 1..stream.len() {
            let mut splitter = Splitter::default();
            let mut events: Vec<_> =
                stream.as_bytes().chunks(size).flat_map(|bytes| splitter.push(bytes)).collect();
            events.extend(splitter.finish().0);
            let json = [json!({"a": "é"}), json!(2), json!({"b": 3})].map(Event::Json);
            let rest = [Event::Error("oops".into()), Event::Error(" {}".into()), Event::Done];
            assert_eq!(events, json.into_iter().chain(rest).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_blank_error_field_is_no_error() {
        assert!(!reports_error(&json!({"choices": [], "error": null, "base_resp": {"status_code": 0}})));
        assert!(!reports_error(&json!({"choices": [], "error": {"message": "", "code": 0}})));
        assert!(reports_error(
            &json!({"choices": [{"finish_reason": "stop", "native_finish_reason": "error"}]})
        ));
    }
}
