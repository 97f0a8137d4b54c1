//! The files of the web page. They hold nothing of anyone's, so they need no token.

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use baton_web::page::{FILES, File, HEADERS};

use crate::server::openapi::Route;

pub fn routes() -> Vec<Route> {
    let route = |file: &'static File| {
        let summary = if file.path == "/" { "The web page" } else { "A file of the web page" };
        let handler = move |request: HeaderMap| async move { serve(file, &request) };
        Route::get(file.path, handler, summary).public().serves(file.content_type())
    };
    FILES.iter().map(route).collect()
}

fn serve(file: &File, request: &HeaderMap) -> Response {
    // The browser asks each time, so that an upgrade never mixes old files with new.
    let caching = [(CACHE_CONTROL, "no-cache"), (ETAG, file.etag)];
    let mut known = request.get_all(IF_NONE_MATCH).iter().filter_map(|tags| tags.to_str().ok());
    if known.any(|tags| lists(tags, file.etag)) {
        return (StatusCode::NOT_MODIFIED, HEADERS, caching).into_response();
    }
    (HEADERS, caching, [(CONTENT_TYPE, file.content_type())], file.content).into_response()
}

/// A proxy that compresses a file marks its tag as weak.
fn lists(tags: &str, etag: &str) -> bool {
    tags.split(',').map(|tag| tag.trim().trim_start_matches("W/")).any(|tag| tag == etag || tag == "*")
}
