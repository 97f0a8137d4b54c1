//! A session's log, a page at a time from its end, and the pictures and files in it.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use baton_api::{Envelope, Event};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Answer;
use super::events::as_shown_to;
use crate::domain::{Body, Entry, Seq};
use crate::log::envelope_of;
use crate::media;
use crate::server::Server;
use crate::server::access::Who;
use crate::server::failure::Failure;
use crate::server::openapi::Route;
use crate::store::Db;

const PAGE_ENTRIES: u32 = 100;

#[derive(Deserialize, JsonSchema)]
struct Wanted {
    /// End before the event with this `seq`. By default, at the end of the log.
    #[schemars(range(max = u32::MAX))]
    before: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
struct TranscriptPage {
    /// Oldest first.
    events: Vec<Envelope>,
    /// The `before` of the page before this one, if there may be one.
    earlier: Option<i64>,
    /// The end of the whole log.
    last_seq: i64,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::get(
            "/v1/sessions/{name}/transcript",
            page,
            "The last of a session's events, or an earlier page",
        )
        .query::<Wanted>()
        .gives::<TranscriptPage>(),
        Route::get("/v1/sessions/{name}/pictures/{hash}", picture, "A picture that an event names")
            .gives_bytes(),
        Route::get(
            "/v1/sessions/{name}/files/{id}",
            file,
            "The file of the `file` event whose `seq` this is",
        )
        .gives_bytes(),
    ]
}

async fn page(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Path(name): Path<String>,
    Query(Wanted { before }): Query<Wanted>,
) -> Answer<TranscriptPage> {
    let session = server.whole_session(&who, &name).await?;
    let read = move |db: &Db| {
        let entries = db.entries_before(&session, Seq(before.map_or(i64::MAX, i64::from)), PAGE_ENTRIES)?;
        let earlier = entries.first().map(|first| first.seq.0);
        let is_full = entries.len() == PAGE_ENTRIES as usize;
        let events = entries.into_iter().filter_map(|entry| envelope_of(&session, entry));
        Ok(TranscriptPage {
            events: events.filter_map(|event| as_shown_to(&who.person, event)).collect(),
            earlier: if is_full { earlier } else { None },
            last_seq: db.last_seq(&session)?.0,
        })
    };
    Ok(Json(server.store.read_aside(read).await?))
}

async fn picture(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Path((name, hash)): Path<(String, String)>,
) -> Result<impl IntoResponse, Failure> {
    let session = server.session(&who, &name)?;
    let bytes = server.store.read_aside(move |db| db.blob(&session, &hash)).await?.unwrap_or_default();
    // Prompts are blobs too.
    if !media::is_image(&bytes) {
        return Err(Failure(StatusCode::NOT_FOUND, "This session has no such picture.".into()));
    }
    Ok(as_response(bytes))
}

async fn file(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Path((name, seq)): Path<(String, i64)>,
) -> Result<impl IntoResponse, Failure> {
    let session = server.session(&who, &name)?;
    let read = move |db: &Db| match db.entries_after(&session, Seq(seq.saturating_sub(1)), 1)?.pop() {
        Some(Entry { seq: found, body: Body::Shown { event: Event::File { hash, .. } }, .. })
            if found.0 == seq =>
        {
            db.blob(&session, &hash)
        }
        _ => Ok(None),
    };
    let bytes = server.store.read_aside(read).await?;
    bytes
        .map(as_response)
        .ok_or_else(|| Failure(StatusCode::NOT_FOUND, "This session has no such file.".into()))
}

/// Only a bitmap gets its own type. A browser would run the scripts in HTML or SVG as the page's own.
fn as_response(bytes: Vec<u8>) -> impl IntoResponse {
    let kind = image::guess_format(&bytes).map_or("application/octet-stream", |format| format.to_mime_type());
    ([(CONTENT_TYPE, kind)], bytes)
}
