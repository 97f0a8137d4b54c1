//! The routes. Each file has its rows of one table, which feeds the router and `/openapi.json`.

mod activity;
mod approvals;
mod checkpoints;
mod commands;
mod delete;
mod events;
mod export;
mod health;
mod hooks;
mod jobs;
mod lending;
mod overview;
mod page;
mod render;
mod sessions;
mod sign_in;
mod spending;
mod transcript;

use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderValue;
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::Response;
use axum::{Extension, Json, Router};
use serde_json::Value;

pub use lending::Link;

use super::Server;
use super::access::{self, Who};
use super::failure::{self, Failure};
use super::openapi::{self, Route};
use super::wire::About;

type Answer<T> = Result<Json<T>, Failure>;

fn table() -> Vec<Route> {
    let own = vec![
        Route::get("/openapi.json", description, "This description").public().gives::<Value>(),
        Route::get("/v1/about", about, "The server's version, and whose token this is").gives::<About>(),
    ];
    let files = [
        own,
        sessions::routes(),
        events::routes(),
        transcript::routes(),
        activity::routes(),
        commands::routes(),
        approvals::routes(),
        overview::routes(),
        export::routes(),
        delete::routes(),
        checkpoints::routes(),
        jobs::routes(),
        spending::routes(),
        health::routes(),
        render::routes(),
        sign_in::routes(),
        page::routes(),
        lending::routes(),
        hooks::routes(),
    ];
    files.into_iter().flatten().collect()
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
    router
        .layer(map_response(failure::as_problem))
        .layer(map_response(for_browsers))
        .with_state(server.clone())
}

/// A browser must not take an answer for a script or a page, nor keep a conversation on its disk.
async fn for_browsers(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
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
