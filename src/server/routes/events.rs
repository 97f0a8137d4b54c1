//! A session's events, as server-sent events.

use std::future::ready;
use std::sync::Arc;

use axum::Extension;
use axum::extract::{Path, Query, State};
use axum::http::HeaderMap;
use axum::http::header::CACHE_CONTROL;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use baton_api::Envelope;
use futures_util::{Stream, StreamExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::domain::{Person, Seq};
use crate::log;
use crate::server::Server;
use crate::server::access::Who;
use crate::server::failure::Failure;
use crate::server::openapi::Route;
use crate::server::wire::HEARTBEAT;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Wanted {
    /// Start after the event with this `seq`.
    #[schemars(range(max = u32::MAX))]
    after: u32,
    /// If false, the stream ends with the last event on record.
    follow: bool,
    /// If false, replies and questions go to the owner's chat as if nobody were reading.
    interactive: bool,
    /// For a terminal: its stream ends when this lender falls silent.
    lender: Option<i64>,
}

impl Default for Wanted {
    fn default() -> Wanted {
        Wanted { after: 0, follow: true, interactive: true, lender: None }
    }
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::get(
            "/v1/sessions/{name}/events",
            stream,
            "A session's events. Last-Event-ID outranks `after`",
        )
        .query::<Wanted>()
        .streams::<Envelope>(),
    ]
}

async fn stream(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Path(name): Path<String>,
    Query(wanted): Query<Wanted>,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    let session = server.whole_session(&who, &name).await?;
    let after = match headers.get("last-event-id").filter(|id| !id.is_empty()) {
        Some(id) => id.to_str().ok().and_then(|id| id.parse().ok()),
        None => Some(wanted.after),
    };
    let after =
        Seq(after.ok_or_else(|| Failure::bad_request("`Last-Event-ID` is the `seq` of an event."))?.into());
    let slot = server.streams.take(&who.person)?;
    let last = server.store.read(|db| db.last_seq(&session))?;
    if after > last {
        let why = format!(
            "This session's log ends at {last}, so {after} is the cursor of another. Start again from 0."
        );
        return Err(Failure::bad_request(why));
    }
    let person = who.person.clone();
    let envelopes = match wanted.follow {
        true => log::subscribe(&server.store, session, after, wanted.interactive),
        false => log::replay(&server.store, session, after),
    };
    // A laptop that sleeps closes no connection, and would count as watching.
    let link =
        server.links.iter().find(|link| Some(link.lender.0) == wanted.lender).map(|link| link.ended.clone());
    let ended = async move {
        let _slot = slot;
        link.unwrap_or_default().run_until_cancelled(server.loses_access(who)).await;
    };
    let envelopes = envelopes.filter_map(move |it| ready(as_shown_to(&person, it)));
    Ok(respond(envelopes.map(as_event).take_until(ended)))
}

/// The owner may have worked in a member's session, whose group was shown the calls but not what they gave.
pub(super) fn as_shown_to(person: &Person, mut envelope: Envelope) -> Option<Envelope> {
    match &mut envelope.event {
        _ if person.is_owner() => {}
        baton_api::Event::Tool { detail, .. } => *detail = None,
        baton_api::Event::ToolOutput { .. } => return None,
        baton_api::Event::ToolDone { diff, output, .. } => {
            (*diff, *output) = (None, String::new());
            envelope.pictures.clear();
        }
        _ => {}
    }
    Some(envelope)
}

/// A passing event has no id, so a client's cursor stays on the last entry.
fn as_event(envelope: Envelope) -> Result<Event, axum::Error> {
    let event = envelope.seq.map_or_else(Event::default, |seq| Event::default().id(seq.to_string()));
    event.json_data(envelope)
}

/// Events are made only as they are read, so a slow reader costs no memory and delays nobody.
pub fn respond(events: impl Stream<Item = Result<Event, axum::Error>> + Send + 'static) -> Response {
    // Some proxies hold the head back until the body begins, and nginx buffers unless told not to.
    let events = stream::once(async { Ok(Event::default().comment("")) }).chain(events);
    let headers = [(CACHE_CONTROL.as_str(), "no-cache, no-transform"), ("x-accel-buffering", "no")];
    (headers, Sse::new(events).keep_alive(KeepAlive::new().interval(HEARTBEAT))).into_response()
}
