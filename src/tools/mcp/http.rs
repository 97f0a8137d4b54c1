//! MCP's streamable HTTP transport on Baton's own client. rmcp's would bring a second reqwest.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::stream::{BoxStream, StreamExt, TryStreamExt};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ErrorData, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpClientTransport, StreamableHttpClientTransportConfig,
    StreamableHttpError, StreamableHttpPostResponse,
};
use secrecy::ExposeSecret;
use serde_json::Value;
use sse_stream::{Sse, SseStream};

use super::auth::{Bearer, Denied};
use super::settings::{self, expand};
use crate::config::{Config, McpSettings};
use crate::oauth::Tokens;

const SESSION: &str = "mcp-session-id";
const LARGEST_RESPONSE: usize = 32 << 20;

type Headers = HashMap<HeaderName, HeaderValue>;
pub type Failure = StreamableHttpError<io::Error>;

#[derive(Clone)]
pub struct Http {
    client: reqwest::Client,
    /// `None` if the settings have an `Authorization` header.
    bearer: Option<Bearer>,
}

pub fn transport(
    config: &Config,
    server: &str,
    settings: &McpSettings,
) -> Result<StreamableHttpClientTransport<Http>> {
    let mut headers = Headers::new();
    for (name, value) in &settings.headers {
        let value = HeaderValue::try_from(expand(config, value.expose_secret())?.trim());
        let mut value = value.ok().with_context(|| format!("The header {name} has a line break"))?;
        value.set_sensitive(true);
        headers.insert(name.try_into()?, value);
    }
    let url = settings::url(config, settings)?;
    let client = crate::http::client()?;
    let signs_in = !settings::has_own_authorization(settings);
    let bearer = signs_in.then(|| Bearer::new(&config.paths, server, &url, client.clone()));
    let options = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers);
    Ok(StreamableHttpClientTransport::with_client(Http { client, bearer }, options))
}

/// Without the URL, which may hold a key.
fn broken(error: reqwest::Error) -> io::Error {
    io::Error::other(format!("{:#}", anyhow::Error::new(error.without_url())))
}

fn denied(denied: Denied) -> Failure {
    Failure::Client(io::Error::other(denied))
}

impl Http {
    fn request(&self, method: Method, uri: &str, session: Option<&str>, headers: Headers) -> RequestBuilder {
        let request = self.client.request(method, uri).header(ACCEPT, "application/json, text/event-stream");
        let request = request.headers(headers.into_iter().collect());
        session.into_iter().fold(request, |request, session| request.header(SESSION, session))
    }

    async fn tokens(&self) -> Result<Option<Tokens>, Failure> {
        match &self.bearer {
            Some(bearer) => bearer.tokens().await.map_err(denied),
            None => Ok(None),
        }
    }

    /// A request that got a 401 was not carried out, so it is safe to send again with a new token.
    async fn send_refreshing(&self, request: impl Fn() -> RequestBuilder) -> Result<Response, Failure> {
        let tokens = self.tokens().await?;
        let mut response = send(request(), tokens.as_ref()).await?;
        let Some(bearer) = &self.bearer else { return Ok(response) };
        if response.status() == StatusCode::UNAUTHORIZED
            && let Some(refused) = tokens
            && let Some(new) = bearer.refresh(&refused).await.map_err(denied)?
        {
            response = send(request(), Some(&new)).await?;
        }
        bearer.check(&response).await.map_err(denied)?;
        Ok(response)
    }
}

async fn send(request: RequestBuilder, tokens: Option<&Tokens>) -> Result<Response, Failure> {
    let request = match tokens {
        Some(tokens) => request.bearer_auth(tokens.access_token.expose()),
        None => request,
    };
    request.send().await.map_err(|error| Failure::Client(broken(error)))
}

fn accepted(response: Response, in_session: bool) -> Result<Response, Failure> {
    if response.status().is_success() { Ok(response) } else { Err(refusal(response.status(), in_session)) }
}

fn refusal(status: StatusCode, in_session: bool) -> Failure {
    let fix = match status {
        StatusCode::NOT_FOUND if in_session => return Failure::SessionExpired,
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "; put the server's key in `headers`",
        StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => {
            "; `url` must be a streamable HTTP endpoint, which often ends in /mcp"
        }
        _ => "",
    };
    Failure::Client(io::Error::other(format!("HTTP {status}{fix}")))
}

/// From revision 2026-07-28, JSON-RPC errors come with status 400 or 404. In a session, those say that it is broken.
async fn rpc_error(response: Response, in_session: bool) -> Result<ErrorData, Failure> {
    let status = response.status();
    if in_session || !matches!(status, StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND) {
        return Err(refusal(status, in_session));
    }
    let mut body: Value =
        serde_json::from_slice(&body(response).await.unwrap_or_default()).unwrap_or_default();
    let error = if body["jsonrpc"].is_string() { body["error"].take() } else { Value::Null };
    match serde_json::from_value(error) {
        Ok(error) => Ok(error),
        Err(_) if status == StatusCode::NOT_FOUND => Err(refusal(status, in_session)),
        Err(_) => Ok(ErrorData::invalid_request(format!("HTTP {status}"), None)),
    }
}

async fn body(response: Response) -> io::Result<Vec<u8>> {
    bounded(response).map_ok(io::Cursor::into_inner).try_concat().await
}

fn bounded(response: Response) -> BoxStream<'static, io::Result<io::Cursor<Vec<u8>>>> {
    let mut total = 0;
    let chunks = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(broken)?;
        total += chunk.len();
        if total > LARGEST_RESPONSE {
            Err(io::Error::other("the response is over 32 MiB"))
        } else {
            Ok(io::Cursor::new(chunk.into()))
        }
    });
    chunks.boxed()
}

fn is_event_stream(response: &Response) -> bool {
    response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
}

impl StreamableHttpClient for Http {
    type Error = io::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _bearer: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Failure> {
        let request = || self.request(Method::POST, &uri, session.as_deref(), headers.clone()).json(&message);
        let response = self.send_refreshing(request).await?;
        let ClientJsonRpcMessage::Request(asked) = message else {
            return accepted(response, session.is_some()).map(|_| StreamableHttpPostResponse::Accepted);
        };
        match response.status() {
            StatusCode::ACCEPTED => return Ok(StreamableHttpPostResponse::Accepted),
            status if !status.is_success() => {
                let error = rpc_error(response, session.is_some()).await?;
                // The body's own id may be null or made up.
                let answer = ServerJsonRpcMessage::error(error, Some(asked.id));
                return Ok(StreamableHttpPostResponse::Json(answer, None));
            }
            _ => {}
        }
        let session = response.headers().get(SESSION).and_then(|id| id.to_str().ok()).map(str::to_owned);
        if is_event_stream(&response) {
            return Ok(StreamableHttpPostResponse::Sse(
                SseStream::from_bytes_stream(bounded(response)).boxed(),
                session,
            ));
        }
        let body = body(response).await.map_err(Failure::Client)?;
        let not_mcp = |_| Failure::Client(io::Error::other("the answer is not MCP; check `url`"));
        Ok(StreamableHttpPostResponse::Json(serde_json::from_slice(&body).map_err(not_mcp)?, session))
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _bearer: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, Result<Sse, SseError>>, Failure> {
        let request = self.request(Method::GET, &uri, session.as_deref(), headers);
        let request = last_event.into_iter().fold(request, |request, id| request.header("last-event-id", id));
        let response = send(request, self.tokens().await?.as_ref()).await?;
        if response.status() == StatusCode::METHOD_NOT_ALLOWED {
            return Err(Failure::ServerDoesNotSupportSse);
        }
        let response = Some(accepted(response, session.is_some())?).filter(is_event_stream);
        Ok(SseStream::from_bytes_stream(bounded(response.ok_or(Failure::ServerDoesNotSupportSse)?)).boxed())
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _bearer: Option<String>,
        headers: Headers,
    ) -> Result<(), Failure> {
        let request = self.request(Method::DELETE, &uri, Some(&session), headers);
        send(request, self.tokens().await?.as_ref()).await.map(drop)
    }
}
