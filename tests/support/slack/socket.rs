//! Socket Mode: single-use addresses, envelopes and their acknowledgements.

use std::collections::{BTreeMap, HashSet};

use axum::extract::ws::{Message, WebSocket};
use axum::extract::{RawQuery, State, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::{Shared, Slack, lock};
use crate::support::{until, wait_for};

const MAX_SOCKETS: usize = 10;

#[derive(Default)]
pub struct Sockets {
    tickets: HashSet<String>,
    issued: usize,
    opened: usize,
    /// Oldest first. Dropping a sender cuts its connection.
    open: Vec<UnboundedSender<Value>>,
    /// Each envelope by its id, with its acknowledgement.
    envelopes: BTreeMap<String, (Value, Option<Value>)>,
}

impl Sockets {
    pub fn ticket(&mut self) -> String {
        self.issued += 1;
        let ticket = format!("ticket={}", self.issued);
        self.tickets.insert(ticket.clone());
        ticket
    }

    fn newest(&mut self) -> Option<&UnboundedSender<Value>> {
        self.open.retain(|socket| !socket.is_closed());
        self.open.last()
    }

    /// Gives the envelope's id. With no socket open, it is lost.
    pub fn send(&mut self, kind: &str, payload: Value) -> Option<String> {
        let id = format!("envelope-{:09}", self.envelopes.len());
        let envelope = json!({
            "type": kind, "envelope_id": id, "payload": payload,
            "accepts_response_payload": kind == "slash_commands", "retry_attempt": 0,
        });
        self.newest()?.send(envelope.clone()).ok()?;
        self.envelopes.insert(id.clone(), (envelope, None));
        Some(id)
    }
}

pub async fn upgrade(
    State(state): State<Shared>,
    RawQuery(query): RawQuery,
    socket: WebSocketUpgrade,
) -> Response {
    let mut locked = lock(&state);
    if !locked.sockets.tickets.remove(&query.unwrap_or_default()) {
        locked.refusals.push("a socket's address works once".into());
        return StatusCode::UNAUTHORIZED.into_response();
    }
    drop(locked);
    socket.on_upgrade(|socket| serve(state, socket))
}

async fn serve(state: Shared, mut socket: WebSocket) {
    let (sender, mut frames) = unbounded_channel();
    {
        let sockets = &mut lock(&state).sockets;
        sockets.newest();
        sockets.opened += 1;
        if sockets.open.len() < MAX_SOCKETS {
            sender.send(json!({ "type": "hello", "num_connections": sockets.open.len() + 1 })).ok();
            sockets.open.push(sender);
        } else {
            sender.send(json!({ "type": "disconnect", "reason": "too_many_websockets" })).ok();
            drop(sender);
        }
    }
    loop {
        tokio::select! {
            biased;
            incoming = socket.recv() => match incoming {
                Some(Ok(Message::Text(text))) => acknowledge(&state, &text),
                Some(Ok(Message::Close(_)) | Err(_)) | None => return,
                Some(Ok(_)) => {}
            },
            frame = frames.recv() => {
                let Some(frame) = frame else { return };
                if socket.send(Message::text(frame.to_string())).await.is_err() {
                    return;
                }
            }
        }
    }
}

fn acknowledge(state: &Shared, text: &str) {
    let (mut state, ack) = (lock(state), serde_json::from_str::<Value>(text).unwrap_or_default());
    match state.sockets.envelopes.get_mut(ack["envelope_id"].as_str().unwrap_or_default()) {
        Some((sent, slot)) if ack["payload"].is_null() || sent["accepts_response_payload"] == true => {
            *slot = Some(ack)
        }
        _ => state.refusals.push(format!("not an acknowledgement: {text}")),
    }
}

impl Slack {
    /// Cuts every connection, without a word.
    pub fn drop_sockets(&self) {
        self.state().sockets.open.clear();
    }

    /// Announces the end of the newest socket, which stays open.
    pub fn disconnect(&self, reason: &str) {
        let frame = json!({ "type": "disconnect", "reason": reason });
        self.state().sockets.newest().unwrap().send(frame).unwrap();
    }

    pub fn sockets_opened(&self) -> usize {
        self.state().sockets.opened
    }

    pub fn unacknowledged(&self) -> usize {
        self.state().sockets.envelopes.values().filter(|(_, ack)| ack.is_none()).count()
    }

    #[track_caller]
    pub fn wait_for_acks(&self) {
        until("every envelope's acknowledgement", || self.unacknowledged() == 0);
    }

    #[track_caller]
    pub fn ack_of(&self, envelope: &str) -> Value {
        wait_for("the acknowledgement", || self.state().sockets.envelopes[envelope].1.clone())
    }

    /// Sends every envelope again, as if none had been acknowledged.
    pub fn redeliver(&self) {
        let sockets = &mut self.state().sockets;
        let socket = sockets.newest().unwrap().clone();
        for (envelope, ack) in sockets.envelopes.values_mut() {
            (envelope["retry_attempt"], *ack) = (1.into(), None);
            socket.send(envelope.clone()).unwrap();
        }
    }
}
