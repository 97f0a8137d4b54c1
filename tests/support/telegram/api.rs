//! The fake's HTTP side: reading calls, refusing them, and polls.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::extract::{self, FromRequest, Multipart, Path, Request};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{Fault, Shared, State, TOKEN};

/// A file in a form: its field, its name and its content.
pub(super) type Document = Option<(String, String, Vec<u8>)>;

pub(super) enum Refusal {
    /// The bot's own mistake.
    Malformed(String),
    Status(u16, &'static str),
    Flood(u64),
    Migrated(i64),
}

impl From<String> for Refusal {
    fn from(reason: String) -> Refusal {
        Refusal::Malformed(reason)
    }
}

pub(super) fn router(shared: Arc<Shared>) -> Router {
    Router::new()
        .route("/{bot}/{method}", post(call))
        .route("/file/{bot}/files/{id}", get(download))
        .with_state(shared)
}

async fn call(
    extract::State(shared): extract::State<Arc<Shared>>,
    Path((bot, method)): Path<(String, String)>,
    request: Request,
) -> Response {
    if bot.strip_prefix("bot") != Some(TOKEN) {
        return respond(&shared, Err(Refusal::Status(401, "Unauthorized")));
    }
    // A bot that is killed in mid-request has asked for nothing.
    let Some((params, document)) = parameters(request).await else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    let method = method.to_lowercase();
    let admitted = shared.state().admit(&method, &params);
    let (number, fault) = match admitted {
        Ok(admitted) => admitted,
        Err(refusal) => return respond(&shared, Err(refusal)),
    };
    let result = match fault {
        Fault::Hang => std::future::pending().await,
        Fault::Error(status, description) => Err(Refusal::Status(status, description)),
        Fault::Flood(seconds) => Err(Refusal::Flood(seconds)),
        _ if method == "getupdates" => poll(&shared, number, &params).await,
        _ => shared.state().perform(&method, &params, document),
    };
    shared.bot_wrote.notify_all();
    if let Fault::LostResponse = fault {
        let broken = futures_util::stream::iter([Err::<Bytes, _>(std::io::Error::other("lost"))]);
        return Body::from_stream(broken).into_response();
    }
    respond(&shared, result)
}

async fn parameters(request: Request) -> Option<(Value, Document)> {
    let kind = request.headers().get("content-type").map_or(&b""[..], |kind| kind.as_bytes());
    if kind.starts_with(b"application/json") {
        return Some((Json::from_request(request, &()).await.ok()?.0, None));
    } else if !kind.starts_with(b"multipart/") {
        let body = Bytes::from_request(request, &()).await.ok()?;
        let fields = url::form_urlencoded::parse(&body);
        return Some((
            fields.map(|(name, text)| (name.to_string(), form_value(&name, &text))).collect(),
            None,
        ));
    }
    let mut form = Multipart::from_request(request, &()).await.ok()?;
    let (mut params, mut document) = (json!({}), None);
    while let Some(field) = form.next_field().await.ok()? {
        let (name, file_name) = (field.name()?.to_owned(), field.file_name().map(str::to_owned));
        let bytes = field.bytes().await.ok()?;
        match file_name {
            Some(file_name) => document = Some((name, file_name, bytes.to_vec())),
            None => params[&name] = form_value(&name, &String::from_utf8_lossy(&bytes)),
        }
    }
    Some((params, document))
}

/// In a form, all but the message's own words is JSON.
fn form_value(name: &str, text: &str) -> Value {
    serde_json::from_str(text).ok().filter(|_| !matches!(name, "text" | "caption")).unwrap_or(text.into())
}

fn respond(shared: &Shared, result: Result<Value, Refusal>) -> Response {
    let (status, description, parameters) = match result {
        Ok(result) => return Json(json!({"ok": true, "result": result})).into_response(),
        Err(Refusal::Malformed(reason)) => {
            shared.state().refusals.push(reason.clone());
            (400, format!("Bad Request: {reason}"), None)
        }
        Err(Refusal::Status(status, description)) => (status, description.to_owned(), None),
        Err(Refusal::Flood(seconds)) => {
            (429, format!("Too Many Requests: retry after {seconds}"), Some(json!({"retry_after": seconds})))
        }
        Err(Refusal::Migrated(id)) => {
            let description = "Bad Request: group chat was upgraded to a supergroup chat";
            (400, description.to_owned(), Some(json!({"migrate_to_chat_id": id})))
        }
    };
    let mut body = json!({"ok": false, "error_code": status, "description": description});
    if let Some(parameters) = parameters {
        body["parameters"] = parameters;
    }
    (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
}

/// An offset acknowledges the updates below it, and a newer poll ends the one that waits.
async fn poll(shared: &Shared, number: usize, params: &Value) -> Result<Value, Refusal> {
    let deadline =
        tokio::time::Instant::now() + Duration::from_secs(params["timeout"].as_u64().unwrap_or(0).min(50));
    let offset = params["offset"].as_i64().unwrap_or(0);
    if offset < 0 || offset > shared.state().last_update + 1 {
        return Err(format!("the offset {offset} would discard updates").into());
    }
    if let Some(kinds) = params["allowed_updates"].as_array() {
        shared.state().allowed_updates = kinds.clone();
    }
    shared.poll_news.notify_waiters();
    loop {
        let news = shared.poll_news.notified();
        {
            let mut state = shared.state();
            while state
                .unacknowledged
                .pop_front_if(|update| update["update_id"].as_i64() < Some(offset))
                .is_some()
            {}
            if state.calls["getupdates"] != number {
                return Err(Refusal::Status(409, "Conflict: terminated by other getUpdates request"));
            }
            if !state.unacknowledged.is_empty() {
                return Ok(state.unacknowledged.iter().take(100).cloned().collect());
            }
        }
        if tokio::time::timeout_at(deadline, news).await.is_err() {
            return Ok(json!([]));
        }
    }
}

async fn download(
    extract::State(shared): extract::State<Arc<Shared>>,
    Path((bot, id)): Path<(String, usize)>,
) -> Result<Vec<u8>, StatusCode> {
    if shared.state().disk.is_some() {
        return Err(StatusCode::NOT_FOUND);
    }
    let file = shared.state().files.get(id).cloned();
    let (bytes, delay) =
        file.filter(|_| bot.strip_prefix("bot") == Some(TOKEN)).ok_or(StatusCode::NOT_FOUND)?;
    tokio::time::sleep(delay).await;
    Ok(bytes)
}

impl State {
    /// Counts the call and lets its chat refuse it. Gives its number and the fault queued for it.
    fn admit(&mut self, method: &str, params: &Value) -> Result<(usize, Fault), Refusal> {
        let number = *self.calls.entry(method.to_owned()).and_modify(|count| *count += 1).or_insert(1);
        let chat_id = params["chat_id"].as_i64().unwrap_or_default();
        let topic = params["message_thread_id"].as_i64();
        let is_lost =
            topic.is_some() && method == "sendmessage" && std::mem::take(&mut self.loses_next_topic);
        let chat = self.chat(chat_id);
        let wait = chat.flooded_until.and_then(|until| until.checked_duration_since(Instant::now()));
        chat.unwelcome_calls += usize::from(chat.blocked || wait.is_some());
        if let Some(wait) = wait {
            return Err(Refusal::Flood(wait.as_secs() + 1));
        } else if chat.blocked {
            return Err(Refusal::Status(403, "Forbidden: bot was blocked by the user"));
        } else if let Some(id) = chat.migrated_to {
            return Err(Refusal::Migrated(id));
        } else if is_lost || topic.is_some_and(|id| id == 1 || chat.deleted_topics.contains(&id)) {
            return Err(Refusal::Status(400, "Bad Request: message thread not found"));
        }
        let fault = self.faults.get_mut(method).and_then(|faults| faults.pop_front()).unwrap_or(Fault::Pass);
        if let Fault::Flood(seconds) = fault
            && chat_id != 0
        {
            self.chat(chat_id).flooded_until = Some(Instant::now() + Duration::from_secs(seconds));
        }
        Ok((number, fault))
    }
}
