//! The fake's WebSocket: hello, identify, heartbeats, and resuming with a replay.

use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade};
use axum::extract::{RawQuery, State as Extract};
use axum::response::Response;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::state::{State, user};
use super::{BOT, SERVER, Shared, TOKEN};

pub mod intent {
    pub const GUILDS: u64 = 1;
    pub const GUILD_MESSAGES: u64 = 1 << 9;
    pub const DIRECT_MESSAGES: u64 = 1 << 12;
    pub const MESSAGE_CONTENT: u64 = 1 << 15;
}

pub enum Outbound {
    Frame(String),
    Close(u16),
    Cut,
    Silence,
}

pub struct Session {
    id: String,
    pub intents: u64,
    pub events: Vec<String>,
    pub socket: Option<UnboundedSender<Outbound>>,
}

pub async fn accept(
    Extract(state): Extract<Shared>,
    RawQuery(query): RawQuery,
    ws: WebSocketUpgrade,
) -> Response {
    if query.as_deref() != Some("v=10&encoding=json") {
        state.lock().unwrap().refusals.push(format!("gateway: connected with {query:?}"));
    }
    ws.on_upgrade(|socket| converse(state, socket))
}

async fn converse(state: Shared, mut socket: WebSocket) {
    let (sender, mut outbound) = unbounded_channel();
    let interval = state.lock().unwrap().heartbeat_ms.unwrap_or(41_250);
    drop(sender.send(frame(json!({ "op": 10, "d": { "heartbeat_interval": interval } }))));
    let mut silent = false;
    loop {
        tokio::select! {
            Some(next) = outbound.recv(), if !silent => match next {
                Outbound::Frame(text) => drop(socket.send(Message::text(text)).await),
                Outbound::Close(code) => {
                    return drop(socket.send(Message::Close(Some(CloseFrame { code, reason: "".into() }))).await);
                }
                Outbound::Cut => return,
                Outbound::Silence => silent = true,
            },
            received = socket.recv() => match received {
                Some(Ok(Message::Text(text))) => {
                    let mut state = state.lock().unwrap();
                    if let Err(code) = state.hear(&serde_json::from_str(&text).unwrap_or_default(), &sender) {
                        state.refusals.push(format!("gateway: closed with {code}"));
                        drop(sender.send(Outbound::Close(code)));
                    }
                }
                _ => return,
            },
        }
    }
}

fn frame(value: Value) -> Outbound {
    Outbound::Frame(value.to_string())
}

impl State {
    pub fn gateway_url(&self) -> String {
        format!("{}/gateway", self.url.replacen("http", "ws", 1))
    }

    /// Fails with a close code.
    fn hear(&mut self, heard: &Value, socket: &UnboundedSender<Outbound>) -> Result<(), u16> {
        let data = &heard["d"];
        match heard["op"].as_u64() {
            Some(1) => {
                drop(socket.send(frame(json!({ "op": 11 }))));
                Ok(())
            }
            Some(2 | 6) if data["token"] != TOKEN => Err(4004),
            Some(2) => self.identify(data, socket),
            Some(6) => self.resume(data, socket),
            _ => Err(4001),
        }
    }

    fn identify(&mut self, data: &Value, socket: &UnboundedSender<Outbound>) -> Result<(), u16> {
        let intents = data["intents"].as_u64().filter(|_| data["properties"].is_object()).ok_or(4002u16)?;
        if intents & intent::MESSAGE_CONTENT != 0 && self.content_withheld {
            return Err(4014);
        }
        self.identifies += 1;
        let id = format!("session-{}", self.identifies);
        let ready = json!({
            "v": 10, "user": user(BOT), "session_id": id, "resume_gateway_url": self.gateway_url(),
            "guilds": [{ "id": SERVER.to_string(), "unavailable": true }],
            "application": { "id": BOT.to_string(), "flags": 0 },
        });
        self.hang_up(Outbound::Cut);
        self.session = Some(Session { id, intents, events: Vec::new(), socket: Some(socket.clone()) });
        self.dispatch("READY", ready);
        if intents & intent::GUILDS != 0 && !self.server_unavailable {
            self.dispatch("GUILD_CREATE", self.described());
        }
        Ok(())
    }

    fn resume(&mut self, data: &Value, socket: &UnboundedSender<Outbound>) -> Result<(), u16> {
        let Some(session) = self.session.as_mut().filter(|session| data["session_id"] == session.id) else {
            drop(socket.send(frame(json!({ "op": 9, "d": false }))));
            return Ok(());
        };
        let missed =
            data["seq"].as_u64().and_then(|seq| session.events.get(seq as usize..)).ok_or(4007u16)?;
        missed.iter().for_each(|event| drop(socket.send(Outbound::Frame(event.clone()))));
        session.socket = Some(socket.clone());
        self.dispatch("RESUMED", json!({}));
        Ok(())
    }
}
