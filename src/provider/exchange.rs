//! One HTTP exchange with a provider, within limits of time and size.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::multipart::{Form, Part};
use reqwest::{Client, RequestBuilder, Response};
use serde::Serialize;
use serde_json::Value;
use tokio::time::{Instant, timeout, timeout_at};

use super::draft::{Decoder, Draft, count};
use super::events::{Event, Splitter, bytes_written, reports_error};
use super::{Endpoint, Metered, Output, Reply, Target, anthropic, chat, history, responses};
use crate::config::Api;
use crate::domain::{Prompt, Quirk};

/// Rough figures, for a transcription that comes with no count.
const VOICE_BYTES_A_SECOND: f64 = 4000.0;
const AUDIO_TOKENS_A_SECOND: f64 = 10.0;

/// How an exchange went wrong, as it was seen and before anyone judges why.
#[derive(Clone, Debug)]
pub enum ProviderError {
    /// An error response, or the part of a 200 that reports an error.
    Refused {
        status: u16,
        headers: HeaderMap,
        body: String,
    },
    /// No connection was made. Holds the chain of causes.
    Unreachable(String),
    Dropped(String),
    Stalled(Duration),
    /// The response outgrew `limits.response_bytes`.
    Oversized,
    /// There is no key, or none that can be sent.
    NoKey(String),
    Filtered,
    WindowFull,
    /// The exchange went well, but this one sample is of no use.
    Unusable(Flaw),
}

impl ProviderError {
    /// Without the provider's own words, which may quote the prompt.
    pub fn for_the_log(&self) -> String {
        match self {
            ProviderError::Refused { status: 200..300, .. } => "an error within the response".into(),
            ProviderError::Refused { status, .. } => format!("HTTP {status}"),
            ProviderError::Unreachable(cause) | ProviderError::Dropped(cause) => cause.clone(),
            ProviderError::Stalled(time) => format!("no progress for {time:?}"),
            ProviderError::Oversized => "over limits.response_bytes".into(),
            ProviderError::NoKey(_) => "no usable key".into(),
            ProviderError::Filtered => "stopped by a content filter".into(),
            ProviderError::WindowFull => "the context window is full".into(),
            ProviderError::Unusable(flaw) => format!("an unusable reply: {flaw:?}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    Empty,
    /// Empty, straight after a tool's result.
    Silent,
    /// The output limit was reached before any text.
    CutThinking,
    CutCall,
    /// Where only a whole text will do.
    CutText,
    CallAsText,
    BadCall,
}

/// The means to reach a provider with one key.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub http: &'a Client,
    /// Empty for a server that needs none.
    pub key: &'a str,
    /// The longest wait for progress. Keep-alives and empty chunks are not progress.
    pub stall: Duration,
    pub max_bytes: usize,
}

impl Line<'_> {
    pub async fn generate(
        self,
        target: &Target,
        prompt: Prompt,
        output: &mut (dyn FnMut(Output) + Send),
        metered: &mut Metered,
    ) -> Result<Reply, ProviderError> {
        let (request, mut decoder) = self.compose(target, prompt, metered);
        self.exchange(target, request, &mut *decoder, output, metered).await
    }

    pub(super) async fn exchange(
        self,
        target: &Target,
        request: RequestBuilder,
        decoder: &mut dyn Decoder,
        output: &mut (dyn FnMut(Output) + Send),
        metered: &mut Metered,
    ) -> Result<Reply, ProviderError> {
        let response = self.send(&target.endpoint, request).await?;
        metered.accepted = true;
        let mut draft = Draft::new(output, metered);
        self.read_stream(response, decoder, &mut draft).await?;
        decoder.finish(&mut draft);
        draft.into_reply(target.name())
    }

    fn compose(
        self,
        target: &Target,
        prompt: Prompt,
        metered: &mut Metered,
    ) -> (RequestBuilder, Box<dyn Decoder>) {
        let prompt = history::adapt(prompt, target);
        let tools = prompt.tools.iter().map(Arc::as_ref);
        let (path, body, decoder): (_, _, Box<dyn Decoder>) = match target.api() {
            Api::Openai => {
                let body = encode(chat::body(&prompt, target), tools.map(chat::tool).collect());
                ("chat/completions", body, Box::<chat::Reader>::default())
            }
            Api::Responses => {
                let body = encode(responses::body(&prompt, target), tools.map(responses::tool).collect());
                ("responses", body, Box::<responses::Reader>::default())
            }
            Api::Anthropic => {
                let body = encode(anthropic::body(&prompt, target), tools.map(anthropic::tool).collect());
                ("messages", body, Box::<anthropic::Reader>::default())
            }
        };
        metered.request_bytes = body.len();
        let request = self.http.post(target.endpoint.url(path)).header(CONTENT_TYPE, "application/json");
        (request.body(body), decoder)
    }

    pub async fn transcribe(
        self,
        target: &Target,
        name: &str,
        audio: &[u8],
        metered: &mut Metered,
    ) -> Result<String, ProviderError> {
        // Telegram calls its voice notes `.oga`, which servers know only as `.ogg`.
        let extension = name.rsplit_once('.').map_or("ogg".into(), |(_, end)| end.to_ascii_lowercase());
        let extension = if matches!(&*extension, "oga" | "opus") { "ogg" } else { &extension };
        metered.request_bytes = audio.len();
        let file = Part::bytes(audio.to_vec()).file_name(format!("audio.{extension}"));
        let form = Form::new().text("model", target.model.clone()).part("file", file);
        let request = self.http.post(target.endpoint.url("audio/transcriptions")).multipart(form);
        let read = |json: &Value| {
            let usage = &json["usage"];
            let seconds = [&usage["seconds"], &usage["prompt_audio_seconds"], &json["duration"]];
            metered.seconds = seconds.into_iter().find_map(Value::as_f64);
            metered.usage.input = count(&usage["input_tokens"]);
            metered.usage.output = count(&usage["output_tokens"]);
            metered.read_cost(usage);
            if metered.usage.total() == 0 {
                let seconds = metered.seconds.get_or_insert(audio.len() as f64 / VOICE_BYTES_A_SECOND);
                metered.usage.input = (*seconds * AUDIO_TOKENS_A_SECOND).ceil().min(1e9) as u64;
            }
            Some(json["text"].as_str()?.trim().to_owned())
        };
        self.fetch(&target.endpoint, request, read).await
    }

    /// Sends a request whose answer is one piece of JSON, from which `read` must get a value.
    pub(super) async fn fetch<T>(
        self,
        endpoint: &Endpoint,
        request: RequestBuilder,
        read: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<T, ProviderError> {
        let mut response = self.send(endpoint, request).await?;
        let body = self.read_up_to(&mut response, self.max_bytes).await;
        let value = serde_json::from_str(&body).ok().as_ref().and_then(read);
        value.ok_or_else(|| refused(&response, body))
    }

    pub(super) async fn send(
        self,
        endpoint: &Endpoint,
        request: RequestBuilder,
    ) -> Result<Response, ProviderError> {
        let request = request.headers(self.credentials(endpoint)?).headers(endpoint.headers.clone());
        let sent =
            timeout(self.stall, request.send()).await.map_err(|_| ProviderError::Stalled(self.stall))?;
        let mut response = sent.map_err(broken)?;
        if response.status().is_success() {
            return Ok(response);
        }
        let body = match baton_api::http::redirect_of(&response) {
            Some(url) => format!(
                "The request was redirected to {}. No redirect is followed to another server, or in a loop.",
                url.origin().ascii_serialization()
            ),
            None => self.read_up_to(&mut response, 64 << 10).await,
        };
        Err(refused(&response, body))
    }

    fn credentials(self, endpoint: &Endpoint) -> Result<HeaderMap, ProviderError> {
        let secret = |text: &str| {
            let value = HeaderValue::from_str(text).ok().filter(|value| value.as_bytes().is_ascii());
            let mut value = value
                .ok_or(ProviderError::NoKey("The key holds a line break or a stray character.".into()))?;
            value.set_sensitive(true);
            Ok(value)
        };
        let mut headers = HeaderMap::new();
        if endpoint.api == Api::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static(anthropic::VERSION));
        }
        match endpoint.api {
            _ if self.key.is_empty() && endpoint.needs_key() => {
                return Err(ProviderError::NoKey("There is no key.".into()));
            }
            _ if self.key.is_empty() => None,
            Api::Anthropic => headers.insert("x-api-key", secret(self.key)?),
            _ if endpoint.quirks.contains(&Quirk::KeyHeader) => headers.insert("api-key", secret(self.key)?),
            _ => headers.insert(AUTHORIZATION, secret(&format!("Bearer {}", self.key))?),
        };
        Ok(headers)
    }

    /// As much of a body as arrives in time.
    async fn read_up_to(self, response: &mut Response, limit: usize) -> String {
        let mut body = Vec::new();
        let deadline = Instant::now() + self.stall;
        while body.len() < limit
            && let Ok(Ok(Some(chunk))) = timeout_at(deadline, response.chunk()).await
        {
            body.extend_from_slice(&chunk);
        }
        String::from_utf8_lossy(&body).into_owned()
    }

    async fn read_stream(
        self,
        mut response: Response,
        decoder: &mut dyn Decoder,
        draft: &mut Draft<'_>,
    ) -> Result<(), ProviderError> {
        let mut splitter = Splitter::default();
        let mut size = 0;
        let mut deadline = Instant::now() + self.stall;
        while !draft.closed {
            let chunk = match timeout_at(deadline, response.chunk()).await {
                Ok(Ok(Some(chunk))) => chunk,
                Ok(Err(error)) if draft.stop_reason.is_none() => return Err(broken(error)),
                Err(_) if draft.stop_reason.is_none() => return Err(ProviderError::Stalled(self.stall)),
                // With the reply whole, only its token counts can be lost.
                _ => return read_remains(splitter, decoder, draft).map_err(|body| refused(&response, body)),
            };
            size += chunk.len();
            if size > self.max_bytes {
                return Err(ProviderError::Oversized);
            }
            for event in splitter.push(&chunk) {
                if let Event::Json(json) = &event {
                    let written = bytes_written(json);
                    if written > 0 && draft.metered.bytes == 0 {
                        tracing::debug!("first token received");
                    }
                    draft.metered.bytes += written;
                    if written > 0 || opens_block(json) {
                        deadline = Instant::now() + self.stall;
                    }
                }
                apply(event, decoder, draft).map_err(|body| refused(&response, body))?;
            }
        }
        // Only a connection whose body was read to its end is used again.
        tokio::spawn(async move { timeout(Duration::from_secs(2), response.chunk()).await.map(drop) });
        Ok(())
    }
}

/// The tools are most of a short request, so they are written without being copied into `fields`.
fn encode(fields: Value, tools: Vec<impl Serialize>) -> Vec<u8> {
    #[derive(Serialize)]
    struct Body<T> {
        #[serde(flatten)]
        fields: Value,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tools: Vec<T>,
    }
    let mut body = serde_json::to_vec(&Body { fields, tools }).expect("the fields are a JSON object");
    // The body is held until the response begins.
    body.shrink_to_fit();
    body
}

/// A model that hides its reasoning shows no other sign of it.
fn opens_block(event: &Value) -> bool {
    matches!(event["type"].as_str(), Some("content_block_start" | "response.output_item.added"))
}

/// The error is the text of an event that reports one.
fn apply(event: Event, decoder: &mut dyn Decoder, draft: &mut Draft) -> Result<(), String> {
    match event {
        _ if draft.closed => {}
        Event::Error(text) => return Err(text),
        Event::Json(json) if reports_error(&json) => return Err(json.to_string()),
        Event::Json(json) => decoder.event(&json, draft),
        // Before the reply is whole, this leaves it without a stop reason.
        Event::Garbled => draft.closed = true,
        Event::Done => draft.close(),
    }
    Ok(())
}

/// Reads an unterminated last event, or a body that was never a stream.
fn read_remains(splitter: Splitter, decoder: &mut dyn Decoder, draft: &mut Draft) -> Result<(), String> {
    let (events, stray) = splitter.finish();
    events.into_iter().try_for_each(|event| apply(event, decoder, draft))?;
    if stray.is_empty() || draft.stop_reason.is_some() {
        return Ok(());
    }
    if let Some(body) = serde_json::from_str(&stray).ok().filter(|body| !reports_error(body)) {
        decoder.whole(&body, draft);
    }
    draft.stop_reason.map(drop).ok_or(stray)
}

pub(super) fn refused(response: &Response, body: String) -> ProviderError {
    ProviderError::Refused { status: response.status().as_u16(), headers: response.headers().clone(), body }
}

pub(super) fn broken(error: reqwest::Error) -> ProviderError {
    if error.is_connect() || error.is_timeout() {
        ProviderError::Unreachable(root_cause(error))
    } else {
        ProviderError::Dropped(format!("The connection broke: {}.", root_cause(error)))
    }
}

/// The cause that matters, such as a bad certificate, is at the end of the chain.
pub(super) fn root_cause(error: reqwest::Error) -> String {
    let proxy = error.url().and_then(crate::http::proxy_for);
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |cause| (*cause).source());
    let cause = chain.last().map(ToString::to_string).unwrap_or_default();
    cause + &proxy.map(|proxy| format!(", through the proxy {proxy}")).unwrap_or_default()
}
