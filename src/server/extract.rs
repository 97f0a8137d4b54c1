//! Reading a request's body, within a limit on its size and on its pauses.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;

use super::Server;
use super::access::Who;
use super::failure::Failure;
use super::wire::MAX_BODY_BYTES;
use crate::{text, words};

const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Read as JSON whatever its `Content-Type`, which `curl -d` gets wrong.
pub struct JsonBody<T, const LIMIT: usize = MAX_BODY_BYTES>(pub T);

impl<T: DeserializeOwned, const LIMIT: usize> FromRequest<Arc<Server>> for JsonBody<T, LIMIT> {
    type Rejection = Failure;

    async fn from_request(request: Request, server: &Arc<Server>) -> Result<Self, Failure> {
        let who = request.extensions().get::<Who>().cloned();
        let body = text::decode(&bytes(request.into_body(), LIMIT, |_| Ok(())).await?, None);
        if who.is_some_and(|who| !server.has_access(&who)) {
            return Err(Failure(
                StatusCode::UNAUTHORIZED,
                "The token was revoked while this was being sent.".into(),
            ));
        }
        if let Some(fault) = body.fault() {
            return Err(Failure::bad_request(format!("The body {fault}. Send JSON in UTF-8.")));
        }
        serde_json::from_str(&body.text).map(JsonBody).map_err(|error| {
            let why = words::escape(&words::clip(&error.to_string(), 300));
            Failure::bad_request(format!("The body is not the JSON that `/openapi.json` describes: {why}."))
        })
    }
}

/// A body that declares more than `limit` is refused before any of it is read. `may_grow` is asked
/// before each chunk is kept, with the size that the body would then have.
pub async fn bytes(
    body: Body,
    limit: usize,
    mut may_grow: impl FnMut(usize) -> Result<(), Failure>,
) -> Result<Vec<u8>, Failure> {
    let too_large = || {
        let limit = words::count(limit as u64, "byte");
        Failure(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("The request is over the limit of {limit}. Send less at once."),
        )
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let (mut chunks, mut all) = (body.into_data_stream(), Vec::new());
    loop {
        match tokio::time::timeout(LONGEST_PAUSE, chunks.next()).await {
            Ok(None) => return Ok(all),
            Ok(Some(Ok(chunk))) if all.len() + chunk.len() > limit => return Err(too_large()),
            Ok(Some(Ok(chunk))) => {
                may_grow(all.len() + chunk.len())?;
                all.extend_from_slice(&chunk);
            }
            Ok(Some(Err(_))) | Err(_) => return Err(incomplete()),
        }
    }
}

pub fn incomplete() -> Failure {
    Failure(StatusCode::REQUEST_TIMEOUT, "The body did not arrive whole in time. Send it again.".into())
}
