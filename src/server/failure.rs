//! A request that is refused or fails, as its status and a [`Problem`].

use axum::Json;
use axum::body::to_bytes;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};

use super::wire::Problem;
use crate::misuse::Misuse;
use crate::store;

pub struct Failure(pub StatusCode, pub String);

impl Failure {
    pub fn bad_request(text: impl Into<String>) -> Failure {
        Failure(StatusCode::BAD_REQUEST, text.into())
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Failure {
        let status = if error.is::<Misuse>() {
            StatusCode::BAD_REQUEST
        } else if store::is_transient(&error) || store::is_damage(&error) {
            StatusCode::SERVICE_UNAVAILABLE
        } else if store::is_from_database(&error) {
            tracing::error!("a request failed: {error:#}");
            StatusCode::INTERNAL_SERVER_ERROR
        } else {
            StatusCode::CONFLICT
        };
        Failure(status, store::explain(&error))
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Failure(status, error) = self;
        let mut response = (status, Json(Problem { error })).into_response();
        let headers = response.headers_mut();
        match status {
            StatusCode::UNAUTHORIZED => {
                _ = headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            StatusCode::TOO_MANY_REQUESTS => _ = headers.insert(RETRY_AFTER, HeaderValue::from(60)),
            _ => {}
        }
        response
    }
}

/// Gives axum's own refusals, which are plain text, the form of all others.
pub async fn as_problem(response: Response) -> Response {
    let is_json = response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    if is_json || !response.status().is_client_error() {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let said = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let error = match &*String::from_utf8_lossy(&said) {
        "" if head.status == StatusCode::METHOD_NOT_ALLOWED => {
            "That route takes another method, which `Allow` names.".into()
        }
        "" => "There is no such route. `/openapi.json` lists them.".into(),
        said => said.trim().into(),
    };
    head.headers.remove(CONTENT_TYPE);
    head.headers.remove(axum::http::header::CONTENT_LENGTH);
    (head, Json(Problem { error })).into_response()
}
