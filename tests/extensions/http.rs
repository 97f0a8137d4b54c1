//! An MCP server over streamable HTTP.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::support::calls::assert_has;
use crate::support::provider::Reply;
use crate::support::server::Server;
use crate::support::world::{OWNER, World};

/// The one session that the server knows.
type Session = Arc<AtomicU32>;

/// Answers a call as an event stream, and the rest as JSON.
async fn serve(State(session): State<Session>, headers: HeaderMap, Json(request): Json<Value>) -> Response {
    let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
    let answer = |result: Value| json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
    let session = session.load(Ordering::Relaxed).to_string();
    match request["method"].as_str().unwrap() {
        _ if header("authorization") != "Bearer the-wiki-token" => StatusCode::UNAUTHORIZED.into_response(),
        _ if !header("accept").contains("text/event-stream") => StatusCode::NOT_ACCEPTABLE.into_response(),
        "initialize" => {
            let about = json!({"name": "wiki", "version": "1"});
            let result =
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about});
            ([("mcp-session-id", session)], Json(answer(result))).into_response()
        }
        _ if header("mcp-session-id") != session => StatusCode::NOT_FOUND.into_response(),
        "tools/list" => {
            let tool = json!({"name": "look.up", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}});
            Json(answer(json!({"tools": [tool]}))).into_response()
        }
        "tools/call" => {
            let text = format!("{} in session {session}", request["params"]["arguments"]);
            let event = format!("data: {}\n\n", answer(json!({"content": [{"type": "text", "text": text}]})));
            ([("content-type", "text/event-stream")], event).into_response()
        }
        _ => StatusCode::ACCEPTED.into_response(),
    }
}

fn wiki(world: &World, session: Session, token: &str) -> Server {
    let server = Server::start(Router::new().route("/mcp", post(serve)).with_state(session));
    world.set_env("WIKI_TOKEN", token);
    world.configure(&format!(
        "mcp.wiki = {{ url = '{}/mcp', headers.Authorization = 'Bearer ${{WIKI_TOKEN}}' }}",
        server.url
    ));
    server
}

#[test]
fn a_call_goes_through_even_after_the_server_forgot_its_session() {
    let (world, session) = (World::new(), Session::default());
    let (_server, telegram) = (wiki(&world, session.clone(), "the-wiki-token"), world.add_telegram());
    world.say("hello");
    let tool = world.provider.last().tools.pop().unwrap();
    assert!(tool.starts_with("mcp__wiki__look_up"), "{tool}");
    let _gateway = world.gateway();
    let look_up = || world.call_from(&telegram, OWNER, OWNER, Reply::call(&tool, json!({"page": 7})));
    assert_eq!(look_up(), r#"{"page":7} in session 0"#);
    session.store(1, Ordering::Relaxed);
    assert_eq!(look_up(), r#"{"page":7} in session 1"#);
}

#[test]
fn a_refused_key_names_its_cure() {
    let world = World::new();
    let _server = wiki(&world, Session::default(), "a-wrong-token");
    assert_has(
        &world.call("mcp__wiki", json!({})),
        "HTTP 401 Unauthorized; put the server's key in `headers`",
    );
}
