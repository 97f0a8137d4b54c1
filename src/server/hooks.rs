//! `POST /hooks/NAME`. The signature is the only credential.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::http::header::RETRY_AFTER;
use axum::response::{IntoResponse, Response};
use tokio::sync::Semaphore;

use super::failure::Failure;
use super::wire::Problem;
use super::{Server, extract};
use crate::webhook::{self, Answer};

/// Anyone can send a body, and its signature is checked only once it is whole.
static UNVERIFIED_BYTES: Semaphore = Semaphore::const_new(64 << 20);

pub async fn receive(
    State(server): State<Arc<Server>>,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Failure> {
    let body = extract::bytes(body, webhook::MAX_BODY_BYTES, Some(&UNVERIFIED_BYTES)).await?;
    let config = server.settings.current();
    Ok(response(&webhook::receive(&server.store, config, &name, headers, body).await))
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
