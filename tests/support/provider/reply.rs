//! What the fake provider answers, and when.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{Mutex, watch};

#[derive(Clone)]
pub struct Reply {
    pub(super) content: Content,
    pub(super) delay: Duration,
    pub(super) pace: Duration,
    pub(super) before: Option<Gate>,
    pub(super) midway: Vec<Gate>,
    pub(super) cut: bool,
}

#[derive(Clone)]
pub(super) enum Content {
    Said(Said),
    Raw(Raw),
    Fed(Arc<Mutex<UnboundedReceiver<String>>>),
}

/// Writes a Chat stream by hand, an event at a time.
pub struct Feed(UnboundedSender<String>);

impl Feed {
    pub fn send(&self, delta: Value) {
        self.0.send(format!("data: {}\n\n", json!({"choices": [{"index": 0, "delta": delta}]}))).unwrap();
    }

    pub fn end(self, reason: &str) {
        let last = json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]});
        self.0.send(format!("data: {last}\n\ndata: [DONE]\n\n")).unwrap();
    }
}

#[derive(Clone, Default)]
pub(super) struct Said {
    pub text: String,
    pub thought: Option<String>,
    /// Id, name and arguments.
    pub calls: Vec<(String, String, String)>,
    /// How much of `text` comes before each pause.
    pub pauses: Vec<usize>,
    pub empty_chunks: usize,
    pub at_limit: bool,
    /// Fields that outrank those of the usual `usage` object.
    pub usage: Value,
}

#[derive(Clone)]
pub(super) struct Raw {
    status: u16,
    headers: HeaderMap,
    body: String,
}

impl IntoResponse for Raw {
    fn into_response(self) -> Response {
        (StatusCode::from_u16(self.status).unwrap(), self.headers, self.body).into_response()
    }
}

/// Holds replies back until the test opens it. Once open, it stays open.
#[derive(Clone, Default)]
pub struct Gate(Arc<watch::Sender<bool>>);

impl Gate {
    pub fn new() -> Gate {
        Gate::default()
    }

    pub fn open(&self) {
        self.0.send_replace(true);
    }

    pub async fn opened(&self) {
        self.0.subscribe().wait_for(|open| *open).await.unwrap();
    }
}

impl Reply {
    fn of(content: Content) -> Reply {
        Reply {
            content,
            delay: Duration::ZERO,
            pace: Duration::ZERO,
            before: None,
            midway: Vec::new(),
            cut: false,
        }
    }

    pub fn say(text: impl Into<String>) -> Reply {
        Reply::of(Content::Said(Said { text: text.into(), ..Said::default() }))
    }

    pub fn fed() -> (Reply, Feed) {
        let (feed, frames) = unbounded_channel();
        (Reply::of(Content::Fed(Arc::new(Mutex::new(frames)))), Feed(feed))
    }

    /// A JSON string as `arguments` is sent as it is, so it may be malformed.
    pub fn call(name: &str, arguments: Value) -> Reply {
        Reply::say("").and_call(name, arguments)
    }

    pub fn error(status: u16, message: impl Into<String>) -> Reply {
        Reply::raw(status, json!({"error": {"message": message.into()}}).to_string())
    }

    /// Any response at all. Its content type is JSON unless `header` says otherwise.
    pub fn raw(status: u16, body: impl Into<String>) -> Reply {
        Reply::of(Content::Raw(Raw { status, headers: HeaderMap::new(), body: body.into() }))
            .header("content-type", "application/json")
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Reply {
        let Content::Raw(raw) = &mut self.content else { panic!("only a raw reply has headers") };
        raw.headers.insert(name, value.to_string().parse().unwrap());
        self
    }

    fn with(mut self, change: impl FnOnce(&mut Said)) -> Reply {
        let Content::Said(said) = &mut self.content else { panic!("a raw reply says nothing") };
        change(said);
        self
    }

    pub fn and_call(self, name: &str, arguments: Value) -> Reply {
        static CALLS: AtomicU32 = AtomicU32::new(1);
        let id = format!("call_{}", CALLS.fetch_add(1, Ordering::Relaxed));
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
        self.with(|said| said.calls.push((id, name.into(), arguments)))
    }

    /// Reasoning ahead of the text, signed in the way of each format.
    pub fn thinking(self, thought: &str) -> Reply {
        self.with(|said| said.thought = Some(thought.into()))
    }

    /// Opens a Chat stream with so many chunks that carry nothing.
    pub fn padded(self, chunks: usize) -> Reply {
        self.with(|said| said.empty_chunks = chunks)
    }

    /// Says that the output limit ended it.
    pub fn at_limit(self) -> Reply {
        self.with(|said| said.at_limit = true)
    }

    /// Adds these fields to `usage`, under the names that the format has for them.
    pub fn using(self, usage: Value) -> Reply {
        self.with(|said| said.usage = usage)
    }

    /// Sends nothing until the gate opens.
    pub fn after(self, gate: &Gate) -> Reply {
        Reply { before: Some(gate.clone()), ..self }
    }

    /// Streams the text so far, waits for the gate, then streams `more`.
    pub fn then(mut self, gate: &Gate, more: &str) -> Reply {
        self.midway.push(gate.clone());
        self.with(|said| {
            said.pauses.push(said.text.len());
            said.text.push_str(more);
        })
    }

    pub fn delayed(self, delay: Duration) -> Reply {
        Reply { delay, ..self }
    }

    /// Waits this long before each event of the stream.
    pub fn paced(self, pace: Duration) -> Reply {
        Reply { pace, ..self }
    }

    /// Ends the stream without its closing events.
    pub fn cut(self) -> Reply {
        Reply { cut: true, ..self }
    }
}
