//! Serves local files to the browser for one screenshot. Opened as `file://`, a page could show
//! any file in a frame; this way each one passes the file tools' bounds.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::extract::State;
use axum::http::header::{CONTENT_TYPE, HOST};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;

use crate::workspace::bounds::Bounds;
use crate::workspace::disk;

const LARGEST_FILE: u64 = 50 << 20;

pub struct Site {
    pub url: Url,
    _serving: DropGuard,
}

struct Files {
    bounds: Bounds,
    root: PathBuf,
    /// A secret name under `.localhost`, since anyone on this machine can reach the port.
    host: String,
}

impl Site {
    pub fn serve(listener: TcpListener, bounds: Bounds, path: &str) -> Result<Site> {
        let file = page(&bounds, path)?;
        let folder = file.parent().unwrap_or(&file);
        let root =
            if folder.starts_with(&bounds.workspace) { bounds.workspace.clone() } else { folder.to_owned() };
        let secret =
            (getrandom::u64().ok().zip(getrandom::u64().ok())).context("The system has no randomness.")?;
        let host = format!("s{:x}{:x}.localhost:{}", secret.0, secret.1, listener.local_addr()?.port());
        let mut url = Url::parse(&format!("http://{host}"))?;
        let segments = file.strip_prefix(&root)?.iter().map(|segment| segment.to_string_lossy());
        url.path_segments_mut().ok().context("The address takes no path.")?.extend(segments);

        let router = axum::Router::new().fallback(answer).with_state(Arc::new(Files { bounds, root, host }));
        let stop = CancellationToken::new();
        let server = axum::serve(listener, router).with_graceful_shutdown(stop.clone().cancelled_owned());
        tokio::spawn(server.into_future());
        Ok(Site { url, _serving: stop.drop_guard() })
    }
}

/// The file itself, or a folder's `index.html`.
fn page(bounds: &Bounds, path: &str) -> Result<PathBuf> {
    let mut file = bounds.readable(path)?;
    if file.is_dir() {
        file = bounds.readable(&file.join("index.html").to_string_lossy())?;
    }
    ensure!(file.is_file(), "There is no file {}. For a web page, give its full URL.", bounds.name(&file));
    Ok(file)
}

async fn answer(State(files): State<Arc<Files>>, headers: HeaderMap, uri: Uri) -> Response {
    if headers.get(HOST).is_none_or(|host| *host != files.host) {
        return StatusCode::FORBIDDEN.into_response();
    }
    let read = move || {
        let asked = Url::parse(&format!("file://{}", uri.path())).ok()?.to_file_path().ok()?;
        let file =
            page(&files.bounds, &files.root.join(asked.strip_prefix("/").ok()?).to_string_lossy()).ok()?;
        let bytes = file.starts_with(&files.root).then(|| disk::read(&file, LARGEST_FILE).ok())??;
        Some(([(CONTENT_TYPE, content_type(&file, &bytes))], bytes))
    };
    tokio::task::spawn_blocking(read).await.ok().flatten().ok_or(StatusCode::NOT_FOUND).into_response()
}

/// Browsers tell fonts, and one kind of bitmap from another, by their content.
fn content_type(file: &Path, bytes: &[u8]) -> String {
    let kind = match &*file.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
        "html" | "htm" => "text/html",
        "css" => "text/css",
        "js" | "mjs" => "text/javascript",
        "json" => "application/json",
        "svg" => "image/svg+xml",
        "wasm" => return "application/wasm".into(),
        "png" | "jpg" | "jpeg" | "gif" | "webp" | "avif" => return "image/png".into(),
        _ => "text/plain",
    };
    if str::from_utf8(bytes).is_ok() { format!("{kind}; charset=utf-8") } else { kind.into() }
}
