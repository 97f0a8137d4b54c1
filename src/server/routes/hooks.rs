//! `POST /hooks/NAME`. The signature is the only credential.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header::RETRY_AFTER;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::server::failure::Failure;
use crate::server::openapi::Route;
use crate::server::wire::Problem;
use crate::server::{Server, extract};
use crate::webhook::{self, Answer};

/// Anyone can send a body, and its signature is checked only once it is whole. So large ones share this many blocks.
static BLOCKS: Semaphore = Semaphore::const_new(1024);
/// The first is free, so that no flood of large bodies keeps a usual delivery out.
const BLOCK_BYTES: usize = 64 << 10;
/// GitHub waits no longer for its answer.
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

pub fn routes() -> Vec<Route> {
    vec![
        Route::post(
            "/hooks/{name}",
            receive,
            "A GitHub or Standard Webhooks delivery. 200 if it is not to be run",
        )
        .signed()
        .takes::<Value>()
        .statuses(&[200, 202]),
    ]
}

async fn receive(
    State(server): State<Arc<Server>>,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Failure> {
    let config = server.settings.current();
    let Some(hook) = config.webhook_named(&name).cloned() else {
        return Ok(response(&Answer::NoSuchWebhook));
    };
    let body = read(body)
        .await
        .inspect_err(|Failure(status, why)| webhook::log_rejection(&hook.name, *status, why))?;
    Ok(response(&webhook::receive(&server.store, config, hook, headers, body).await))
}

async fn read(body: Body) -> Result<Vec<u8>, Failure> {
    let mut held = Vec::new();
    let take_blocks = |size| {
        while held.len() < size / BLOCK_BYTES {
            let busy = "Too much is arriving at once. Send it again in a minute.";
            held.push(BLOCKS.try_acquire().map_err(|_| Failure(StatusCode::TOO_MANY_REQUESTS, busy.into()))?);
        }
        Ok(())
    };
    let read = tokio::time::timeout(BODY_TIMEOUT, extract::bytes(body, webhook::MAX_BODY_BYTES, take_blocks));
    read.await.unwrap_or_else(|_| Err(extract::incomplete()))
}

/// Not a [`Failure`], whose headers would ask for a token and give a fixed wait.
fn response(answer: &Answer) -> Response {
    let (status, text) = (answer.status(), answer.to_string());
    if status.is_success() {
        return (status, text).into_response();
    }
    let wait = answer.retry_after().map(|wait| [(RETRY_AFTER, wait.as_millis().div_ceil(1000).to_string())]);
    (status, wait, Json(Problem { error: text })).into_response()
}
