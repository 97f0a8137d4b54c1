//! A request of its own with the provider's search tool. Only its text and links are kept, so nothing
//! that one provider alone understands enters a history.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Findings, links};
use crate::config::Api;
use crate::domain::{Message, Prompt, Quirk};
use crate::provider::draft::{Decoder, Draft, count, extend, items, text};
use crate::provider::{Line, Metered, ProviderError, Target, anthropic, chat, responses};
use crate::words;

/// For one request, where the provider takes a limit.
const MAX_SEARCHES: u32 = 3;

const INSTRUCTIONS: &str = "Search the web for the user's query, once if that is enough. Report briefly what the \
    pages say, with their figures and dates, and cite each page. Add nothing from memory, and ask no questions.";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SearchTool {
    Anthropic,
    Responses,
    OpenRouter,
    Groq,
}

impl SearchTool {
    /// The one that the target's provider is known to have.
    pub fn of(target: &Target) -> Option<SearchTool> {
        let tool = target.endpoint.preset?.search?;
        let fits = match tool {
            SearchTool::Anthropic => target.endpoint.api == Api::Anthropic,
            SearchTool::Responses | SearchTool::OpenRouter => target.endpoint.api != Api::Anthropic,
            SearchTool::Groq => target.model.contains("gpt-oss"),
        };
        fits.then_some(tool)
    }

    /// For a provider that is not known, such as a proxy.
    pub fn of_format(api: Api) -> SearchTool {
        if api == Api::Anthropic { SearchTool::Anthropic } else { SearchTool::Responses }
    }
}

/// One search, which takes more than one request if Anthropic pauses it.
pub struct HostedSearch {
    tool: SearchTool,
    pub prompt: Prompt,
    /// Of every request so far.
    events: Vec<Value>,
    /// Where those of the latest request begin.
    latest: usize,
    /// Anthropic's content so far, which a paused search sends back.
    blocks: Vec<Value>,
    summary: String,
    cut_short: bool,
}

impl HostedSearch {
    pub fn new(tool: SearchTool, query: &str) -> HostedSearch {
        let system = format!("{INSTRUCTIONS} Today is {}.", chrono::Local::now().format("%Y-%m-%d"));
        let prompt = Prompt { system, messages: vec![Message::user(query)], ..Prompt::default() };
        let (events, blocks, summary) = Default::default();
        HostedSearch { tool, prompt, events, latest: 0, blocks, summary, cut_short: false }
    }

    /// Begins the search, or continues a paused one.
    pub async fn send(
        &mut self,
        line: Line<'_>,
        target: &Target,
        metered: &mut Metered,
    ) -> Result<(), ProviderError> {
        self.latest = self.events.len();
        let (path, body, inner) = self.compose(target);
        let request = line.http.post(target.endpoint.url(path)).json(&body);
        let mut recorder = Recorder { inner, events: &mut self.events };
        let reply = line.exchange(target, request, &mut recorder, &mut |_| {}, metered).await?;
        self.blocks.extend(anthropic_blocks(&self.events[self.latest..]));
        self.summary = words::paragraphs([&self.summary, &reply.answer.text]);
        self.cut_short = reply.cut_short;
        Ok(())
    }

    fn compose(&self, target: &Target) -> (&'static str, Value, Box<dyn Decoder>) {
        let mut target = target.clone();
        target.quirks.insert(Quirk::NoThinking);
        target.quirks.remove(&Quirk::CacheMarks);
        match self.tool {
            SearchTool::Anthropic => {
                target.quirks.insert(Quirk::NoExtras);
                let mut body = anthropic::body(&self.prompt, &target);
                body["tools"] =
                    json!([{"type": "web_search_20250305", "name": "web_search", "max_uses": MAX_SEARCHES}]);
                if !self.blocks.is_empty() {
                    body["messages"] =
                        json!([body["messages"][0], {"role": "assistant", "content": self.blocks}]);
                }
                ("messages", body, Box::<anthropic::Reader>::default())
            }
            SearchTool::Responses => {
                target.quirks.insert(Quirk::NoExtras);
                let mut body = responses::body(&self.prompt, &target);
                body["tools"] = json!([{"type": "web_search"}]);
                if target.takes_cap()
                    && target.endpoint.preset.is_some_and(|preset| preset.vendor() == "openai")
                {
                    body["max_tool_calls"] = MAX_SEARCHES.into();
                }
                ("responses", body, Box::<responses::Reader>::default())
            }
            SearchTool::OpenRouter => {
                let mut body = chat::body(&self.prompt, &target);
                let limits = json!({"max_results": 5, "max_total_results": 5 * MAX_SEARCHES});
                body["tools"] = json!([{"type": "openrouter:web_search", "parameters": limits}]);
                ("chat/completions", body, Box::<chat::Reader>::default())
            }
            SearchTool::Groq => {
                let mut body = chat::body(&self.prompt, &target);
                body["tools"] = json!([{"type": "browser_search"}]);
                body["tool_choice"] = json!("required");
                ("chat/completions", body, Box::<chat::Reader>::default())
            }
        }
    }

    pub fn is_paused(&self) -> bool {
        objects(&self.events[self.latest..]).iter().any(|object| object["stop_reason"] == "pause_turn")
    }

    /// How many searches the latest request is charged for.
    pub fn searches(&self) -> u64 {
        searches_in(&objects(&self.events[self.latest..]))
    }

    /// The error says why there was no search. What the model wrote without one is from memory.
    pub fn findings(self) -> Result<Findings, String> {
        let objects = objects(&self.events);
        let of_type =
            |kind: &'static str| objects.iter().copied().filter(move |object| object["type"] == kind);
        let cited = of_type("url_citation").map(|citation| citation.get("url_citation").unwrap_or(citation));
        let opened = objects.iter().flat_map(|object| items(&object["browser_results"]));
        let listed = objects.iter().flat_map(|object| items(&object["search_results"]["results"]));
        let links = links(
            cited
                .chain(of_type("web_search_result_location"))
                .chain(opened)
                .chain(of_type("web_search_result"))
                .chain(listed),
        );
        if links.is_empty() {
            if let Some(error) = of_type("web_search_tool_result_error").next() {
                return Err(format!("its search tool reported {}", text(&error["error_code"])));
            }
            if searches_in(&objects) == 0 {
                return Err("it answered without searching".into());
            }
        }
        let warning = (self.cut_short || self.is_paused()).then(|| "The search was cut short.".into());
        Ok(Findings { summary: self.summary, links, warning })
    }
}

/// Keeps the events, from which the usual readers drop searches and citations.
struct Recorder<'a> {
    inner: Box<dyn Decoder>,
    events: &'a mut Vec<Value>,
}

impl Decoder for Recorder<'_> {
    fn event(&mut self, event: &Value, draft: &mut Draft) {
        self.events.push(event.clone());
        self.inner.event(event, draft);
    }

    fn whole(&mut self, body: &Value, draft: &mut Draft) {
        self.events.push(body.clone());
        self.inner.whole(body, draft);
    }

    fn finish(&mut self, draft: &mut Draft) {
        self.inner.finish(draft);
    }
}

/// Every object at any depth, in order. A citation looks the same in a delta, an item and a whole reply.
fn objects(events: &[Value]) -> Vec<&Value> {
    let mut found = Vec::new();
    let mut pending = events.iter().rev().collect::<Vec<_>>();
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items.iter().rev()),
            Value::Object(fields) => {
                found.push(value);
                pending.extend(fields.values().rev());
            }
            _ => {}
        }
    }
    found
}

/// The provider's own count, or else the searches that its events show. Opening a page is no search.
fn searches_in(objects: &[&Value]) -> u64 {
    if let Some(stated) =
        objects.iter().filter_map(|object| object.get("web_search_requests")).map(count).max()
    {
        return stated;
    }
    let opens_page =
        |call: &Value| matches!(text(&call["action"]["type"]), "open_page" | "find" | "find_in_page");
    let call = |object: &&Value| match text(&object["type"]) {
        "web_search_call" if object["status"] == "completed" && !opens_page(object) => {
            Some(object["id"].to_string())
        }
        "web_search_tool_result" if object["content"].is_array() => Some(object["tool_use_id"].to_string()),
        _ if object["search_results"]["results"].is_array() => Some(object["index"].to_string()),
        _ => None,
    };
    let calls = objects.iter().filter_map(call).collect::<HashSet<_>>().len() as u64;
    calls.max(objects.iter().any(|object| object["type"] == "url_citation").into())
}

/// A reply's content as Anthropic wants it back: each block whole.
fn anthropic_blocks(events: &[Value]) -> Vec<Value> {
    let mut blocks = Vec::new();
    let mut input = String::new();
    for event in events {
        let delta = &event["delta"];
        match (text(&event["type"]), blocks.last_mut().and_then(Value::as_object_mut)) {
            ("message", _) => blocks.extend_from_slice(items(&event["content"])),
            ("content_block_start", _) => blocks.push(event["content_block"].clone()),
            ("content_block_delta", Some(block)) => match text(&delta["type"]) {
                "input_json_delta" => input.push_str(text(&delta["partial_json"])),
                "citations_delta" => {
                    let earlier = block.get("citations").map_or(&[][..], items).iter();
                    block.insert("citations".into(), earlier.chain([&delta["citation"]]).cloned().collect());
                }
                kind @ ("text_delta" | "thinking_delta" | "signature_delta") => {
                    let field = kind.trim_end_matches("_delta");
                    extend(block, field, text(&delta[field]));
                }
                _ => {}
            },
            ("content_block_stop", Some(block)) => {
                if let Ok(whole) = serde_json::from_str(&std::mem::take(&mut input)) {
                    block.insert("input".into(), whole);
                }
            }
            _ => {}
        }
    }
    // A blank text is refused.
    blocks.retain(|block| block["type"] != "text" || !text(&block["text"]).trim().is_empty());
    blocks
}
