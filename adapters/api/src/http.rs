//! The parts of an HTTP exchange that every platform needs.

use std::error::Error;
use std::str::FromStr;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::HeaderMap;
use reqwest::{RequestBuilder, Response, Upgraded, Url, Version};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use crate::SendError;

/// tungstenite fills its whole buffer with zeros before each read, and by default that is 128 KiB.
const WEBSOCKET_READ_BYTES: usize = 8192;

/// The innermost cause alone, since the outer ones quote the URL, which may hold a secret.
pub fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
    causes.last().unwrap_or(&error).to_string()
}

/// What it means for a send that `service` gave no answer.
pub fn unanswered(service: &str, error: reqwest::Error) -> SendError {
    let never_left = error.is_connect() || error.is_builder();
    let cause = root_cause(error);
    match never_left {
        true => SendError::Unsent(format!("{service} could not be reached ({cause})")),
        false => SendError::Unknown(format!("{service}'s answer did not arrive ({cause})")),
    }
}

/// The body, or `None` as soon as it proves larger than `max_bytes`.
pub async fn body_within(mut response: Response, max_bytes: u64) -> reqwest::Result<Option<Vec<u8>>> {
    if response.content_length().is_some_and(|length| length > max_bytes) {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if (bytes.len() + chunk.len()) as u64 > max_bytes {
            return Ok(None);
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Some(bytes))
}

/// `None` if it is missing or cannot be read.
pub fn header<T: FromStr>(headers: &HeaderMap, name: &str) -> Option<T> {
    headers.get(name)?.to_str().ok()?.parse().ok()
}

/// Where a response sends its client on to, if it is a redirect.
pub fn redirect_of(response: &Response) -> Option<Url> {
    let target: String = header(response.headers(), "location")?;
    response.url().join(&target).ok().filter(|_| response.status().is_redirection())
}

/// Goes on with a download that was redirected to another server, which gets nothing of the first request.
pub async fn follow_redirects(
    http: &reqwest::Client,
    mut response: Response,
    timeout: Duration,
) -> reqwest::Result<Response> {
    for _ in 0..10 {
        let Some(url) = redirect_of(&response) else { break };
        response = http.get(url).timeout(timeout).send().await?;
    }
    Ok(response)
}

/// Opens a WebSocket through the HTTP client, which shares its certificates and proxy.
pub async fn open_websocket(request: RequestBuilder) -> reqwest::Result<WebSocketStream<Upgraded>> {
    let request = request
        .version(Version::HTTP_11)
        .header("connection", "Upgrade")
        .header("upgrade", "websocket")
        .header("sec-websocket-version", "13")
        .header("sec-websocket-key", BASE64_STANDARD.encode(fastrand::u128(..).to_le_bytes()));
    let stream = request.send().await?.error_for_status()?.upgrade().await?;
    let config = WebSocketConfig::default().read_buffer_size(WEBSOCKET_READ_BYTES);
    Ok(WebSocketStream::from_raw_socket(stream, Role::Client, Some(config)).await)
}

/// The wait after this many failures in a row: from a quarter of a second, doubling up to a minute.
pub fn backoff(failures: u32) -> Duration {
    (Duration::from_millis(250) * (1 << failures.min(8))).min(Duration::from_secs(60))
}
