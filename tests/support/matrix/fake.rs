//! A strict fake of a homeserver, modelled on Synapse: its HTTP side, and its faults.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::extract::State as Shared;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::rooms::Rooms;
use super::routes::Call;
use crate::support::assert_nothing_refused;
use crate::support::chat::Fault;
use crate::support::server::Server;

pub struct Fake {
    server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    pub rooms: Rooms,
    pub media: Vec<Vec<u8>>,
    /// The answer to each path with a transaction id, by sender.
    pub transactions: HashMap<(String, String), Value>,
    /// When the bot's allowance is full again.
    pub full_at: Option<Instant>,
    pub is_unlimited: bool,
    pub encrypts_new_rooms: bool,
    faults: VecDeque<Fault>,
    failing_polls: usize,
    holds_syncs: bool,
    broken_rooms: HashSet<String>,
    media_host: Option<String>,
    refusals: Vec<String>,
    changes: watch::Sender<()>,
}

pub fn token_of(name: &str) -> String {
    format!("secret-token-{name}")
}

impl Fake {
    pub fn start() -> Fake {
        let state = Arc::<Mutex<State>>::default();
        Fake { server: Server::start(axum::Router::new().fallback(serve).with_state(state.clone())), state }
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// Wakes any sync that waits.
    fn state(&self) -> MutexGuard<'_, State> {
        let state = self.state.lock().unwrap();
        state.changes.send_replace(());
        state
    }

    /// A test's own call, which meets no fault.
    pub(super) fn request(&self, token: &str, method: &str, path: &str, body: &[u8]) -> (u16, Vec<u8>) {
        let mut state = if method == "GET" { self.state.lock().unwrap() } else { self.state() };
        state.answer(&Call::new(token, method, path, body))
    }

    pub fn lift_rate_limit(&self) {
        self.state().is_unlimited = true;
    }

    pub fn encrypt_new_rooms(&self) {
        self.state().encrypts_new_rooms = true;
    }

    pub fn break_next_send(&self, fault: Fault) {
        self.state().faults.push_back(fault);
    }

    /// The sync that waits now, or else the next, loses its connection.
    pub fn fail_next_poll(&self) {
        self.state().failing_polls += 1;
    }

    /// While this is on, no sync is answered.
    pub fn hold_syncs(&self, holds: bool) {
        self.state().holds_syncs = holds;
    }

    /// While this is on, every call about the room gets a 500.
    pub fn set_broken(&self, room: &str, is_broken: bool) {
        let rooms = &mut self.state().broken_rooms;
        _ = if is_broken { rooms.insert(room.into()) } else { rooms.remove(room) };
    }

    /// The refusals so far, which then do not fail the test.
    pub fn take_refusals(&self) -> Vec<String> {
        std::mem::take(&mut self.state().refusals)
    }

    /// Downloads are sent on to this address, as to a content delivery network.
    pub fn redirect_downloads(&self, url: &str) {
        self.state.lock().unwrap().media_host = Some(url.into());
    }
}

impl Drop for Fake {
    fn drop(&mut self) {
        if let Ok(state) = self.state.lock() {
            assert_nothing_refused("Matrix", &state.refusals);
        }
    }
}

async fn serve(
    Shared(state): Shared<Arc<Mutex<State>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let token = headers.get("authorization").and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    let call = Call::new(token.unwrap_or_default(), method.as_str(), &uri.to_string(), &body);
    let deadline = Instant::now() + Duration::from_millis(call.number("timeout").unwrap_or(0) as u64);
    let mut changes = state.lock().unwrap().changes.subscribe();
    loop {
        let is_late = Instant::now() >= deadline;
        if let Some(response) = state.lock().unwrap().respond(&call, is_late) {
            return response;
        }
        let wait = if is_late { Duration::from_secs(60) } else { deadline.duration_since(Instant::now()) };
        tokio::time::timeout(wait, changes.changed()).await.ok();
    }
}

fn lost_response() -> Response {
    Body::from_stream(futures_util::stream::iter([Err::<Bytes, _>(std::io::Error::other("lost"))]))
        .into_response()
}

impl State {
    /// `None` while a sync has to wait.
    fn respond(&mut self, call: &Call, is_late: bool) -> Option<Response> {
        let is_sync = call.path.last().is_some_and(|last| last == "sync");
        if is_sync && self.failing_polls > 0 {
            self.failing_polls -= 1;
            return Some(lost_response());
        } else if is_sync && self.holds_syncs {
            return None;
        } else if call.path.iter().any(|segment| self.broken_rooms.contains(segment)) {
            return Some((StatusCode::INTERNAL_SERVER_ERROR, r#"{"errcode":"M_UNKNOWN"}"#).into_response());
        } else if let Some(url) = &self.media_host
            && call.path.iter().any(|segment| segment == "download")
        {
            return Some(Redirect::temporary(url).into_response());
        }
        let is_new_message =
            call.method == "PUT" && call.json["body"].is_string() && call.json["m.new_content"].is_null();
        let fault = if is_new_message { self.faults.pop_front() } else { None };
        let (status, body) = match fault {
            Some(Fault::Flood) => {
                (429, json!({"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": 300}).to_string().into())
            }
            Some(Fault::Outage) => (502, b"Bad Gateway".into()),
            _ => self.answer(call),
        };
        if is_sync && !is_late && status == 200 && !String::from_utf8_lossy(&body).contains("\"rooms\"") {
            return None;
        } else if call.method != "GET" {
            self.changes.send_replace(());
        }
        // A wrong token, password or position is the test's own doing.
        if matches!(status, 400 | 403..=413) && call.user.is_some() && !is_sync {
            self.refusals.push(format!(
                "{} {}: {}",
                call.method,
                call.path.join("/"),
                String::from_utf8_lossy(&body)
            ));
        }
        Some(match fault {
            Some(Fault::LostResponse) => lost_response(),
            _ => (StatusCode::from_u16(status).unwrap(), body).into_response(),
        })
    }
}
