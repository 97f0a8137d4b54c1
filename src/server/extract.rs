//! Reading a request's body, within a limit on its size and on its pauses.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use super::failure::Failure;
use super::wire::MAX_BODY_BYTES;
use crate::{text, words};

const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Read as JSON whatever its `Content-Type`, which `curl -d` gets wrong.
pub struct JsonBody<T, const LIMIT: usize = MAX_BODY_BYTES>(pub T);

impl<S: Sync, T: DeserializeOwned, const LIMIT: usize> FromRequest<S> for JsonBody<T, LIMIT> {
    type Rejection = Failure;

    async fn from_request(request: Request, _: &S) -> Result<Self, Failure> {
        let body = text::decode(&bytes(request.into_body(), LIMIT, None).await?, None);
        if let Some(fault) = body.fault() {
            return Err(Failure::bad_request(format!("The body {fault}. Send JSON in UTF-8.")));
        }
        serde_json::from_str(&body.text).map(JsonBody).map_err(|error| {
            let why = words::escape(&words::clip(&error.to_string(), 300));
            Failure::bad_request(format!("The body is not the JSON that `/openapi.json` describes: {why}."))
        })
    }
}

/// A body that declares more than `limit` is refused before any of it is read. While it arrives, it takes a
/// permit of `room` for each byte.
pub async fn bytes(body: Body, limit: usize, room: Option<&Semaphore>) -> Result<Vec<u8>, Failure> {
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
    let (mut chunks, mut all, mut permits) = (body.into_data_stream(), Vec::new(), Vec::new());
    loop {
        match tokio::time::timeout(LONGEST_PAUSE, chunks.next()).await {
            Ok(None) => return Ok(all),
            Ok(Some(Ok(chunk))) if all.len() + chunk.len() > limit => return Err(too_large()),
            Ok(Some(Ok(chunk))) => {
                let permit = room.map(|room| room.try_acquire_many(chunk.len() as u32)).transpose();
                let busy = "Too much is arriving at once. Send it again in a minute.";
                permits.extend(permit.map_err(|_| Failure(StatusCode::TOO_MANY_REQUESTS, busy.into()))?);
                all.extend_from_slice(&chunk);
            }
            Ok(Some(Err(_))) | Err(_) => {
                return Err(Failure(
                    StatusCode::REQUEST_TIMEOUT,
                    "The body did not arrive whole. Send it again.".into(),
                ));
            }
        }
    }
}
