//! `POST /v1/render`: Markdown as trees, for the web page.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use baton_web::markdown::{self, MarkdownNode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use crate::server::extract::JsonBody;
use crate::server::failure::Failure;
use crate::server::openapi::Route;

const MAX_TEXTS: usize = 500;

/// The work goes on when its request is dropped, so a member's limit of requests does not bound it.
static RENDERERS: Semaphore = Semaphore::const_new(4);

#[derive(Deserialize, JsonSchema)]
struct RenderRequest {
    /// Markdown. They are served in order: past 200 kB of code it is not highlighted, and past 1 MB or
    /// 200,000 marks a text is given as typed, in one block of code.
    #[schemars(length(max = MAX_TEXTS))]
    texts: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct RenderedTexts {
    /// One for each text.
    documents: Vec<Vec<MarkdownNode>>,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::post("/v1/render", render, "Turns Markdown into trees of elements, with highlighted code")
            .takes::<RenderRequest>()
            .gives::<RenderedTexts>(),
    ]
}

async fn render(JsonBody(RenderRequest { texts }): JsonBody<RenderRequest>) -> Result<Response, Failure> {
    if texts.len() > MAX_TEXTS {
        let why = format!("The request is over the limit of {MAX_TEXTS} texts. Send fewer at once.");
        return Err(Failure(StatusCode::PAYLOAD_TOO_LARGE, why));
    }
    let slot = RENDERERS.acquire().await;
    // Writing the JSON is part of the work.
    let work = tokio::task::spawn_blocking(move || {
        let _slot = slot;
        Json(RenderedTexts { documents: markdown::render(&texts) }).into_response()
    });
    work.await
        .map_err(|_| Failure::bad_request("One of the texts cannot be rendered. Show them as they are."))
}
