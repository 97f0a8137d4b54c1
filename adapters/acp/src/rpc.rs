//! JSON-RPC 2.0, one message a line.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use baton_api::ClientError;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinHandle;

const MAX_LINE_BYTES: usize = 32 << 20;

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
pub const INTERNAL_ERROR: i32 = -32603;
pub const NOT_FOUND: i32 = -32002;

/// A code, and the cause and the fix.
#[derive(Debug, PartialEq)]
pub struct Error(pub i32, pub String);

impl From<ClientError> for Error {
    fn from(error: ClientError) -> Error {
        match error {
            ClientError::Refused(text) => Error(INVALID_PARAMS, text),
            ClientError::Failed(text) => Error(INTERNAL_ERROR, text),
        }
    }
}

pub enum Message {
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// `result` is null for an error.
    Response {
        id: Value,
        result: Value,
    },
    Invalid {
        id: Value,
        error: Error,
    },
}

pub fn params<T: DeserializeOwned>(params: Value) -> Result<T, Error> {
    let params = if params.is_null() { json!({}) } else { params };
    serde_json::from_value(params).map_err(|error| Error(INVALID_PARAMS, format!("Bad params: {error}.")))
}

/// Returns when the input ends.
pub async fn read(input: impl AsyncRead + Unpin, messages: UnboundedSender<Message>) {
    let mut input = BufReader::new(input);
    let mut is_skipping = false;
    loop {
        let mut line = Vec::new();
        let Ok(1..) = (&mut input).take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line).await else {
            return;
        };
        let is_cut = line.len() == MAX_LINE_BYTES && !line.ends_with(b"\n");
        if !is_skipping && !line.trim_ascii().is_empty() {
            messages.send(if is_cut { too_long(&line) } else { parse(&line) }).ok();
        }
        is_skipping = is_cut;
    }
}

fn parse(line: &[u8]) -> Message {
    let invalid = |id, code, text| Message::Invalid { id, error: Error(code, text) };
    let mut fields = match serde_json::from_slice(line) {
        Ok(Value::Object(fields)) => fields,
        Ok(_) => return invalid(Value::Null, INVALID_REQUEST, "Send one JSON object a line.".into()),
        Err(error) => return invalid(Value::Null, PARSE_ERROR, format!("That line is not JSON: {error}.")),
    };
    let is_response = fields.contains_key("result") || fields.contains_key("error");
    let params = fields.remove("params").unwrap_or_default();
    match (fields.remove("id"), fields.remove("method")) {
        (Some(id), _) if !is_id(&id) => {
            invalid(Value::Null, INVALID_REQUEST, "An id is a string or an integer.".into())
        }
        (Some(id), Some(Value::String(method))) => Message::Request { id, method, params },
        (None, Some(Value::String(method))) => Message::Notification { method, params },
        (Some(id), None) if is_response => {
            Message::Response { id, result: fields.remove("result").unwrap_or_default() }
        }
        (id, _) => invalid(
            id.unwrap_or_default(),
            INVALID_REQUEST,
            "A request needs a `method`, as a string.".into(),
        ),
    }
}

fn is_id(id: &Value) -> bool {
    id.is_string() || id.is_i64() || id.is_null()
}

/// An editor waits for ever for an answer without its id, so that is looked for before the params.
fn too_long(start: &[u8]) -> Message {
    let start = String::from_utf8_lossy(&start[..start.len().min(500)]);
    let fields = start
        .split_once("\"params\"")
        .and_then(|(fields, _)| serde_json::from_str::<Value>(&format!("{fields}\"params\":null}}")).ok());
    let id = fields.map(|fields| fields["id"].clone()).filter(is_id).unwrap_or_default();
    let text = format!("That message is over {} MB. Send fewer or smaller files.", MAX_LINE_BYTES >> 20);
    Message::Invalid { id, error: Error(INVALID_REQUEST, text) }
}

/// The editor. Messages reach it in the order that they were sent.
#[derive(Clone)]
pub struct Peer {
    lines: UnboundedSender<String>,
    last_id: Arc<AtomicU64>,
}

impl Peer {
    /// The task ends once every copy of the peer is dropped and all is written.
    pub fn start(mut output: impl AsyncWrite + Unpin + Send + 'static) -> (Peer, JoinHandle<()>) {
        let (lines, mut unwritten) = mpsc::unbounded_channel::<String>();
        let write = async move {
            let mut batch = Vec::new();
            while unwritten.recv_many(&mut batch, 100).await > 0 {
                let text = std::mem::take(&mut batch).concat();
                if output.write_all(text.as_bytes()).await.is_err() || output.flush().await.is_err() {
                    return;
                }
            }
        };
        (Peer { lines, last_id: Arc::default() }, tokio::spawn(write))
    }

    pub fn respond(&self, id: Value, outcome: Result<Value, Error>) {
        self.send(match outcome {
            Ok(result) => json!({"id": id, "result": result}),
            Err(Error(code, message)) => json!({"id": id, "error": {"code": code, "message": message}}),
        });
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send(json!({"method": method, "params": params}));
    }

    pub fn update(&self, session: &str, update: Value) {
        self.notify("session/update", json!({"sessionId": session, "update": update}));
    }

    /// Gives the id that the response will have.
    pub fn request(&self, method: &str, params: Value) -> Value {
        let id = json!(self.last_id.fetch_add(1, Ordering::Relaxed) + 1);
        self.send(json!({"id": id, "method": method, "params": params}));
        id
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.lines.send(format!("{message}\n")).ok();
    }
}
