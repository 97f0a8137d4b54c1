//! The one table of routes. It feeds the router and `/openapi.json`.

use std::sync::Arc;

use axum::extract::State;
use axum::middleware::{from_fn_with_state, map_response};
use axum::{Extension, Json, Router};
use baton_api::{Accepted, Choice, Envelope, SessionStatus};
use serde_json::Value;

use super::access::{self, Who};
use super::failure::Failure;
use super::openapi::{self, Route};
use super::wire::{About, Decision, Lend, Message, Open, Recap, SessionSummary, Submission};
use super::{Server, events, failure, hooks, lending, sessions};

fn table() -> Vec<Route> {
    vec![
        Route::get("/openapi.json", description, "This description").public().gives::<Value>(),
        Route::get("/v1/about", about, "The server's version, and whose token this is").gives::<About>(),
        Route::get("/v1/sessions", sessions::list, "Your sessions, newest first")
            .gives::<Vec<SessionSummary>>(),
        Route::post("/v1/sessions", sessions::open, "Find or create a session")
            .takes::<Open>()
            .gives::<SessionStatus>(),
        Route::get("/v1/sessions/{name}", sessions::status, "How a session stands, with any open question")
            .gives::<SessionStatus>(),
        Route::get("/v1/sessions/{name}/recap", sessions::recap, "Where a session left off").gives::<Recap>(),
        Route::post(
            "/v1/sessions/{name}/messages",
            sessions::message,
            "Send a message or a command. Creates the session",
        )
        .takes::<Message>()
        .statuses(&[202])
        .gives::<Accepted>(),
        Route::post(
            "/v1/sessions/{name}/approvals/{id}",
            sessions::decide,
            "Answer the question with this id",
        )
        .takes::<Decision>()
        .gives::<Accepted>(),
        Route::post("/v1/sessions/{name}/ops", sessions::submit, "Do anything that a terminal can")
            .takes::<Submission>()
            .statuses(&[202])
            .gives::<Accepted>(),
        Route::get(
            "/v1/sessions/{name}/events",
            events::stream,
            "A session's events. Last-Event-ID outranks `after`",
        )
        .query::<events::Wanted>()
        .streams::<Envelope>(),
        Route::get("/v1/completions", sessions::complete, "Values for a command's argument")
            .query::<sessions::Typed>()
            .gives::<Vec<Choice>>(),
        Route::post(
            "/v1/lending",
            lending::connect,
            "Lend folders. For Baton alone: its frames change with the protocol",
        )
        .takes::<Lend>()
        .streams::<Value>(),
        Route::post("/v1/lending/{link}", lending::report, "Send a lender's results. For Baton alone")
            .takes::<Value>()
            .gives::<()>(),
        Route::post(
            "/hooks/{name}",
            hooks::receive,
            "A GitHub or Standard Webhooks delivery. 200 if it is not to be run",
        )
        .signed()
        .takes::<Value>()
        .statuses(&[200, 202]),
    ]
}

pub fn router(server: &Arc<Server>) -> Router {
    let (signed, screened): (Vec<_>, Vec<_>) = table().into_iter().partition(|route| route.is_signed);
    let mut router = Router::new();
    for Route { path, mut handler, is_public, .. } in screened {
        if !is_public {
            handler = handler.route_layer(from_fn_with_state(server.clone(), access::authenticate));
        }
        router = router.route(path, handler);
    }
    // A layer covers only the routes that were added before it.
    router = router.layer(from_fn_with_state(server.clone(), access::screen));
    router = signed.into_iter().fold(router, |router, route| router.route(route.path, route.handler));
    router.layer(map_response(failure::as_problem)).with_state(server.clone())
}

async fn description() -> Json<Value> {
    Json(openapi::document(&table()))
}

async fn about(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
) -> Result<Json<About>, Failure> {
    Ok(Json(About {
        version: env!("CARGO_PKG_VERSION").into(),
        identity: server.store.identity().await?,
        person: who.person.0,
        token: who.token.map(|token| token.name),
    }))
}
