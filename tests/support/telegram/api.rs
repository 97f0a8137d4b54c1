//! The fake's HTTP side: the methods that the bot calls.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::extract::{self, FromRequest, Multipart, Path, Request};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{BOT_ID, Fault, Message, Shared, State, TOKEN, rules, wire_user};

type Document = Option<(String, Vec<u8>)>;

enum Refusal {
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
            Some(file_name) => document = Some((file_name, bytes.to_vec())),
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
        let chat = self.chat(chat_id);
        let wait = chat.flooded_until.and_then(|until| until.checked_duration_since(Instant::now()));
        chat.unwelcome_calls += usize::from(chat.blocked || wait.is_some());
        if let Some(wait) = wait {
            return Err(Refusal::Flood(wait.as_secs() + 1));
        } else if chat.blocked {
            return Err(Refusal::Status(403, "Forbidden: bot was blocked by the user"));
        } else if let Some(id) = chat.migrated_to {
            return Err(Refusal::Migrated(id));
        } else if params["message_thread_id"]
            .as_i64()
            .is_some_and(|id| id == 1 || chat.deleted_topics.contains(&id))
        {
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

    fn perform(&mut self, method: &str, params: &Value, document: Document) -> Result<Value, Refusal> {
        match method {
            "getme" => {
                let mut me = wire_user(BOT_ID);
                me["can_read_all_group_messages"] = false.into();
                return Ok(me);
            }
            "sendmessage" | "senddocument" => return self.store(params, document),
            "editmessagetext" => return self.edit(params),
            "getfile" => return self.locate(params),
            "deletemessage" => {
                let index = self.position(params, "Bad Request: message to delete not found")?;
                self.chat(chat_id(params)?).messages.remove(index);
            }
            "setmycommands" => self.menu = rules::menu(&params["commands"])?,
            "deletewebhook" if params["drop_pending_updates"] == true => self.unacknowledged.clear(),
            "deletewebhook" | "sendchataction" | "answercallbackquery" => {}
            _ => return Err(format!("there is no method {method}").into()),
        }
        Ok(true.into())
    }

    fn store(&mut self, params: &Value, file: Document) -> Result<Value, Refusal> {
        let (html, text) = match &file {
            Some((_, bytes)) if bytes.is_empty() => return Err("file must be non-empty".to_owned().into()),
            Some(_) => rules::text(params, "caption", 1024)?,
            None => rules::text(params, "text", 4096)?,
        };
        let message = Message {
            id: self.next_id(),
            chat: chat_id(params)?,
            topic: params["message_thread_id"].as_i64(),
            reply_to: params["reply_parameters"]["message_id"].as_i64(),
            text,
            html,
            buttons: rules::buttons(params)?,
            file,
            edits: 0,
            at: Instant::now(),
        };
        let wire = message.wire();
        self.chat(message.chat).messages.push(message);
        Ok(wire)
    }

    fn edit(&mut self, params: &Value) -> Result<Value, Refusal> {
        let ((html, text), buttons) = (rules::text(params, "text", 4096)?, rules::buttons(params)?);
        let index = self.position(params, "Bad Request: message to edit not found")?;
        let message = &mut self.chat(chat_id(params)?).messages[index];
        if message.file.is_some() {
            return Err("there is no text in the message to edit".to_owned().into());
        } else if message.html == html && message.buttons == buttons {
            return Err(Refusal::Status(400, "Bad Request: message is not modified"));
        }
        *message =
            Message { html, text, buttons, edits: message.edits + 1, at: Instant::now(), ..message.clone() };
        Ok(message.wire())
    }

    fn position(&mut self, params: &Value, if_missing: &'static str) -> Result<usize, Refusal> {
        let messages = &self.chat(chat_id(params)?).messages;
        messages
            .iter()
            .rposition(|message| params["message_id"] == message.id)
            .ok_or(Refusal::Status(400, if_missing))
    }

    fn locate(&self, params: &Value) -> Result<Value, Refusal> {
        let id = params["file_id"].as_str().unwrap_or_default();
        match id.parse().ok().and_then(|index: usize| self.files.get(index)) {
            None => Err(Refusal::Status(400, "Bad Request: invalid file_id")),
            Some((bytes, _)) if bytes.len() > 20 << 20 => {
                Err(Refusal::Status(400, "Bad Request: file is too big"))
            }
            Some((bytes, _)) => {
                Ok(json!({"file_id": id, "file_size": bytes.len(), "file_path": format!("files/{id}")}))
            }
        }
    }
}

fn chat_id(params: &Value) -> Result<i64, String> {
    params["chat_id"].as_i64().ok_or_else(|| "chat_id is empty".to_owned())
}
