//! A model provider that speaks all three wire formats and refuses what real ones refuse.

mod frames;
mod reply;
mod request;
mod rules;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use axum::body::{Body, Bytes};
use axum::extract::{Multipart, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

pub use reply::{Gate, Reply};
pub use request::{Format, Request};

use super::server::Server;
use reply::Content;

type Answerer = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;

pub struct Provider {
    server: Server,
    state: Shared,
}

type Shared = Arc<Mutex<Memory>>;

struct Memory {
    script: VecDeque<Reply>,
    answer: Answerer,
    requests: Vec<Request>,
    models: Vec<Value>,
    listings: usize,
    only_key: Option<String>,
    /// Why requests were refused as malformed. Any fails the test.
    refusals: Vec<String>,
}

/// Answers each `askN` that has no answer yet with `gotN`.
pub fn echo(request: &Request) -> Reply {
    let answers: Vec<_> = request.unanswered().iter().map(|number| format!("got{number}")).collect();
    Reply::say(if answers.is_empty() { "fine".into() } else { answers.join(" ") })
}

/// What the fake makes of a text: the first page of an Ogg Opus file, then the text in place of sound.
pub fn audio_of(text: &str) -> Vec<u8> {
    let page = [&b"OggS\0\x02"[..], &[0; 20], &[1, 19]].concat();
    [&page[..], b"OpusHead\x01\x01\x38\x01\x80\xbb\0\0\0\0\0", text.as_bytes()].concat()
}

impl Provider {
    pub fn start() -> Provider {
        let state = Arc::new(Mutex::new(Memory {
            script: VecDeque::new(),
            answer: Arc::new(echo),
            requests: Vec::new(),
            models: vec![json!({"id": "m"})],
            listings: 0,
            only_key: None,
            refusals: Vec::new(),
        }));
        let generating = |format| {
            post(move |State(state): State<Shared>, headers: HeaderMap, body: Bytes| async move {
                serve(&state, Request::parse(format, headers, &body)).await
            })
        };
        let router = Router::new()
            .route("/v1/chat/completions", generating(Format::Chat))
            .route("/v1/responses", generating(Format::Responses))
            .route("/v1/messages", generating(Format::Anthropic))
            .route("/v1/audio/transcriptions", post(transcribe))
            .route("/v1/audio/speech", generating(Format::Speech))
            .route("/v1/models", get(list_models))
            .with_state(state.clone());
        Provider { server: Server::start(router), state }
    }

    /// The base URL, with `/v1`.
    pub fn url(&self) -> String {
        format!("{}/v1", self.server.url)
    }

    /// Replies that are used first, one a request.
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        self.state.lock().unwrap().script.extend(replies);
    }

    /// What to reply when the script is used up. A transcription is the text of a `Reply::say`, and any
    /// `Reply::say` gives speech its [`audio_of`].
    pub fn answer(&self, answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        self.state.lock().unwrap().answer = Arc::new(answer);
    }

    /// The entries of the model list, such as `{"id": "m", "context_length": 8000}`.
    pub fn models(&self, models: impl IntoIterator<Item = Value>) {
        self.state.lock().unwrap().models = models.into_iter().collect();
    }

    /// From now on any other key gets a 401.
    pub fn require_key(&self, key: &str) {
        self.state.lock().unwrap().only_key = Some(key.into());
    }

    /// Every request so far, but those for the model list.
    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }

    /// Like `requests`, and forgets them.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }

    /// The text of each request for speech.
    pub fn spoken(&self) -> Vec<String> {
        let requests = self.requests().into_iter().filter(|request| request.format == Format::Speech);
        requests.map(|request| request::text(&request.body["input"])).collect()
    }

    pub fn count(&self) -> usize {
        self.state.lock().unwrap().requests.len()
    }

    #[track_caller]
    pub fn last(&self) -> Request {
        let last = self.state.lock().unwrap().requests.last().cloned();
        last.expect("the provider has had no request")
    }

    /// How often the model list was asked for.
    pub fn listings(&self) -> usize {
        self.state.lock().unwrap().listings
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        let memory = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        super::assert_nothing_refused("The provider", &memory.refusals);
    }
}

impl Memory {
    fn refuses(&self, key: &str) -> Option<Reply> {
        let wrong = self.only_key.as_ref().is_some_and(|only| only != key);
        wrong.then(|| Reply::error(401, format!("Incorrect API key provided: {key}")))
    }
}

async fn list_models(State(state): State<Shared>, headers: HeaderMap) -> Response {
    let mut memory = state.lock().unwrap();
    memory.listings += 1;
    match memory.refuses(&request::key_in(&headers)) {
        Some(Reply { content: Content::Raw(raw), .. }) => raw.into_response(),
        _ => Json(json!({"object": "list", "data": memory.models})).into_response(),
    }
}

async fn transcribe(State(state): State<Shared>, headers: HeaderMap, mut form: Multipart) -> Response {
    let mut fields = json!({});
    while let Some(field) = form.next_field().await.unwrap() {
        let name = field.name().unwrap().to_owned();
        fields[name] = match field.file_name().map(str::to_owned) {
            Some(file) => json!({"name": file, "bytes": field.bytes().await.unwrap().len()}),
            None => field.text().await.unwrap().into(),
        };
    }
    serve(&state, Request::parse(Format::Transcription, headers, fields.to_string().as_bytes())).await
}

fn choose_reply(state: &Shared, request: &Request) -> Reply {
    let mut memory = state.lock().unwrap();
    memory.requests.push(request.clone());
    if let Err(problem) = rules::check(request) {
        memory.refusals.push(problem.to_string());
        return Reply::error(400, problem);
    }
    if let Some(reply) = memory.refuses(&request.key).or_else(|| memory.script.pop_front()) {
        return reply;
    }
    let answer = memory.answer.clone();
    drop(memory);
    answer(request)
}

async fn serve(state: &Shared, request: Request) -> Response {
    let reply = choose_reply(state, &request);
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    if let Some(gate) = &reply.before {
        gate.opened().await;
    }
    let said = match reply.content {
        Content::Raw(raw) => return raw.into_response(),
        Content::Fed(frames) => {
            let frames = stream::unfold(frames, async |frames| {
                let frame = frames.lock().await.recv().await?;
                Some((Ok::<_, std::convert::Infallible>(frame), frames))
            });
            return ([("content-type", "text/event-stream")], Body::from_stream(frames)).into_response();
        }
        Content::Said(said) if request.format == Format::Transcription => {
            return Json(json!({"text": said.text})).into_response();
        }
        Content::Said(_) if request.format == Format::Speech => {
            return match request.body["response_format"].as_str() {
                Some("opus") => {
                    ([("content-type", "audio/opus")], audio_of(&request::text(&request.body["input"])))
                        .into_response()
                }
                _ => ([("content-type", "audio/mpeg")], &b"ID3\x04\0\0\0\0\0\0\xff\xfb"[..]).into_response(),
            };
        }
        Content::Said(said) if request.body["stream"] != true => {
            let message = json!({"role": "assistant", "content": said.text});
            return Json(json!({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}))
                .into_response();
        }
        Content::Said(said) => said,
    };
    let frames = frames::of(&request, &said);
    let closing = if reply.cut { Vec::new() } else { frames.closing };
    let (pace, mut gates) = (reply.pace, reply.midway.into_iter());
    let headers = [("content-type", "text/event-stream")];
    if pace.is_zero() && gates.len() == 0 {
        return (headers, [frames.opening, frames.rest, closing].concat().concat()).into_response();
    }
    let all = [frames.opening, vec![frames::PAUSE.into()], frames.rest, closing].concat();
    let paced = stream::iter(all).then(move |frame| {
        let gate = if frame == frames::PAUSE { gates.next() } else { None };
        async move {
            if let Some(gate) = gate {
                gate.opened().await;
            }
            tokio::time::sleep(pace).await;
            Ok::<_, std::convert::Infallible>(frame)
        }
    });
    (headers, Body::from_stream(paced)).into_response()
}
