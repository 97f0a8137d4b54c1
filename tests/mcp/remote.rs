//! A fake MCP server over HTTP.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use futures_util::stream::{self, StreamExt};
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::reading_tool;
use crate::support::server::Server;
use crate::support::world::World;

const NEWER: &str = "2026-07-28";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manner {
    /// Speaks only 2026-07-28. The rest are older, and differ in what they do about `server/discover`.
    Newer,
    Refuses(u16),
    Hangs,
}

pub struct Remote {
    pub manner: Mutex<Manner>,
    /// Of every request so far.
    pub methods: Mutex<Vec<String>>,
    tools: Mutex<Vec<Value>>,
    changed: Notify,
}

impl Remote {
    pub fn new(manner: Manner) -> Arc<Remote> {
        let tools = vec![reading_tool("weigh", "Weighs a parcel")].into();
        Arc::new(Remote { manner: manner.into(), methods: Mutex::default(), tools, changed: Notify::new() })
    }

    /// Serves it as `[mcp.far]`.
    pub fn add_to(self: &Arc<Self>, world: &World) -> Server {
        let server = Server::start(Router::new().route("/mcp", post(serve)).with_state(self.clone()));
        world.configure(&format!("mcp.far.url = '{}/mcp'", server.url));
        server
    }

    pub fn add_tool(&self, name: &str) {
        self.tools.lock().unwrap().push(reading_tool(name, "A new tool"));
        self.changed.notify_one();
    }

    pub fn count(&self, method: &str) -> usize {
        self.methods.lock().unwrap().iter().filter(|seen| *seen == method).count()
    }
}

pub async fn serve(
    State(remote): State<Arc<Remote>>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    let (method, manner) = (request["method"].as_str().unwrap(), *remote.manner.lock().unwrap());
    remote.methods.lock().unwrap().push(method.into());
    let has = |name, value: &str| headers.get(name).is_some_and(|sent| sent == value);
    let is_newer = request["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] == NEWER
        && has("mcp-protocol-version", NEWER)
        && has("mcp-method", method);
    let mut result = match (manner, method) {
        (Manner::Newer, _) if !is_newer => {
            let error =
                json!({"code": -32022, "message": "Unsupported version", "data": {"supported": [NEWER]}});
            let body = json!({"jsonrpc": "2.0", "id": null, "error": error});
            return (StatusCode::BAD_REQUEST, Json(body)).into_response();
        }
        (Manner::Newer, "server/discover") => {
            json!({"supportedVersions": [NEWER], "capabilities": {"tools": {"listChanged": true}}})
        }
        (Manner::Newer, "subscriptions/listen") => return changes(remote, request["id"].clone()),
        (Manner::Refuses(status), "server/discover") => {
            return StatusCode::from_u16(status).unwrap().into_response();
        }
        (Manner::Hangs, "server/discover") => std::future::pending().await,
        (_, "initialize") => {
            let about = json!({"name": "far", "version": "1"});
            json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about})
        }
        (_, "tools/list") => json!({"tools": *remote.tools.lock().unwrap()}),
        (Manner::Newer, "tools/call")
            if request["params"]["name"] == "in_two_rounds"
                && request["params"]["requestState"] != "half" =>
        {
            let result = json!({"resultType": "input_required", "requestState": "half"});
            return Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).into_response();
        }
        (_, "tools/call") => json!({"content": [{"type": "text", "text": "3 kg"}]}),
        _ => return StatusCode::ACCEPTED.into_response(),
    };
    if manner == Manner::Newer {
        let common =
            [("resultType", json!("complete")), ("ttlMs", json!(60_000)), ("cacheScope", json!("private"))];
        result.as_object_mut().unwrap().extend(common.map(|(key, value)| (key.into(), value)));
    }
    Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).into_response()
}

/// Acknowledges a subscription, and later tells of one change.
fn changes(remote: Arc<Remote>, id: Value) -> Response {
    let event = |method: &str, mut params: Value| {
        params["_meta"] = json!({"io.modelcontextprotocol/subscriptionId": id});
        Ok::<_, Infallible>(format!(
            "data: {}\n\n",
            json!({"jsonrpc": "2.0", "method": method, "params": params})
        ))
    };
    let accepted = json!({"notifications": {"toolsListChanged": true}});
    let first = event("notifications/subscriptions/acknowledged", accepted);
    let second = event("notifications/tools/list_changed", json!({}));
    let later = stream::once(async move {
        remote.changed.notified().await;
        second
    });
    let events = stream::iter([first]).chain(later).chain(stream::pending());
    ([("content-type", "text/event-stream")], Body::from_stream(events)).into_response()
}
