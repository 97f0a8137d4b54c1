//! Keeps a Socket Mode connection open, and hands on its envelopes in order.

use std::sync::Arc;
use std::time::Duration;

use baton_api::http::{backoff, open_websocket, root_cause};
use baton_api::{Health, Host, Refusal, SendError};
use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

use crate::api::Api;
use crate::identity::{self, NotConnected};

const PING_EVERY: Duration = Duration::from_secs(10);
const MAX_SILENCE: Duration = Duration::from_secs(30);
/// For how long a socket is still read after Slack has said that it will close it.
const HANDOVER: Duration = Duration::from_secs(30);
const LINK_DISABLED: &str = "Socket Mode is off for the Slack app. Turn it on under Socket Mode at \
    https://api.slack.com/apps.";
const TOO_MANY: &str =
    "the Slack app has too many connections. Stop other programs that use its app-level token";

pub enum Arrival {
    /// A socket has opened. Events may have been missed before it.
    Connected,
    Envelope {
        kind: String,
        payload: Value,
        ack: Ack,
    },
}

pub struct Ack {
    envelope: String,
    socket: UnboundedSender<Value>,
}

impl Ack {
    /// A slash command's `answer` is shown to its sender alone.
    pub fn send(self, answer: Option<&str>) {
        let mut frame = json!({ "envelope_id": self.envelope });
        if let Some(text) = answer {
            frame["payload"] = json!({ "text": text });
        }
        self.socket.send(frame).ok();
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Frame {
    #[serde(rename = "type")]
    kind: String,
    envelope_id: Option<String>,
    payload: Value,
    reason: String,
}

#[derive(Debug, PartialEq)]
enum End {
    /// Slack will close the socket, for this reason.
    Disconnect(String),
    Lost(&'static str),
}

struct Socket<S> {
    stream: WebSocketStream<S>,
    arrivals: UnboundedSender<Arrival>,
    acks: (UnboundedSender<Value>, UnboundedReceiver<Value>),
    is_greeted: bool,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Socket<S> {
    fn new(stream: WebSocketStream<S>, arrivals: UnboundedSender<Arrival>) -> Socket<S> {
        Socket { stream, arrivals, acks: unbounded_channel(), is_greeted: false }
    }

    async fn serve(&mut self, on_sign_of_life: impl Fn()) -> End {
        let mut heard_at = Instant::now();
        let mut ping_at = heard_at + PING_EVERY;
        loop {
            let outgoing = tokio::select! {
                biased;
                Some(ack) = self.acks.1.recv() => Message::text(ack.to_string()),
                incoming = self.stream.next() => {
                    match incoming {
                        Some(Ok(Message::Text(text))) => if let Some(end) = self.receive(&text) {
                            return end;
                        },
                        Some(Ok(Message::Close(_)) | Err(_)) | None => return End::Lost("the connection was lost"),
                        Some(Ok(_)) => {}
                    }
                    if self.is_greeted {
                        heard_at = Instant::now();
                        on_sign_of_life();
                    }
                    continue;
                }
                () = sleep_until(heard_at + MAX_SILENCE) => return End::Lost("the connection went silent"),
                () = sleep_until(ping_at) => {
                    ping_at = Instant::now() + PING_EVERY;
                    Message::Ping(Default::default())
                }
            };
            if !matches!(timeout(MAX_SILENCE, self.stream.send(outgoing)).await, Ok(Ok(()))) {
                return End::Lost("the connection was lost");
            }
        }
    }

    fn receive(&mut self, text: &str) -> Option<End> {
        let Frame { kind, envelope_id, payload, reason } = serde_json::from_str(text).unwrap_or_default();
        let arrival = match (&*kind, envelope_id) {
            ("disconnect", _) => return Some(End::Disconnect(reason)),
            ("hello", _) => {
                self.is_greeted = true;
                Arrival::Connected
            }
            (_, Some(envelope)) => {
                Arrival::Envelope { kind, payload, ack: Ack { envelope, socket: self.acks.0.clone() } }
            }
            _ => return None,
        };
        self.arrivals.send(arrival).ok();
        None
    }

    /// Events still come here until the next socket is open.
    async fn drain(mut self) {
        timeout(HANDOVER, async { while let End::Disconnect(_) = self.serve(|| {}).await {} }).await.ok();
    }
}

async fn open(api: &Api) -> Result<WebSocketStream<reqwest::Upgraded>, NotConnected> {
    let url = identity::socket_url(api).await?;
    let failed = |why: String| NotConnected::Failed(SendError::Unsent(format!("no socket opened ({why})")));
    let opened = timeout(MAX_SILENCE, open_websocket(api.http.get(url.replacen("ws", "http", 1)))).await;
    opened.map_err(|late| failed(late.to_string()))?.map_err(|error| failed(root_cause(error)))
}

/// Stays connected until Slack refuses the bot for good.
pub async fn run(api: &Api, host: Arc<dyn Host>, arrivals: UnboundedSender<Arrival>) -> Refusal {
    let mut closing = JoinSet::new();
    let mut failures = 0;
    loop {
        while closing.try_join_next().is_some() {}
        let cause = match open(api).await {
            Err(NotConnected::Refused(refusal)) => return refusal,
            Err(NotConnected::Failed(error)) => error.to_string(),
            Ok(stream) => {
                let mut socket = Socket::new(stream, arrivals.clone());
                match socket.serve(|| host.report(Health::Connected)).await {
                    End::Disconnect(reason) if reason == "link_disabled" => {
                        return Refusal(LINK_DISABLED.into());
                    }
                    End::Disconnect(reason) if reason == "too_many_websockets" => {
                        failures = failures.max(3);
                        TOO_MANY.into()
                    }
                    End::Disconnect(_) if socket.is_greeted => {
                        closing.spawn(socket.drain());
                        failures = 0;
                        continue;
                    }
                    End::Disconnect(reason) => format!("Slack closed the connection ({reason})"),
                    End::Lost(cause) => {
                        failures = if socket.is_greeted { 0 } else { failures };
                        cause.into()
                    }
                }
            }
        };
        let pause = backoff(failures);
        tracing::info!("connecting to Slack again in {pause:.1?}: {cause}");
        host.report(Health::Trouble(format!("connecting again: {cause}")));
        failures += 1;
        sleep(pause).await;
        // The app-level token outlives an uninstalled app, so a socket alone proves too little.
        if let Err(NotConnected::Refused(refusal)) = identity::identify(api).await {
            return refusal;
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio_tungstenite::tungstenite::protocol::Role;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_socket_is_kept_while_it_answers_pings_and_dropped_once_it_is_silent() {
        let (near, far) = tokio::io::duplex(4096);
        let mut slack = WebSocketStream::from_raw_socket(far, Role::Server, None).await;
        for frame in [r#"{"type":"hello"}"#, "not json", r#"{"type":7}"#] {
            slack.send(Message::Text(frame.into())).await.unwrap();
        }
        let near = WebSocketStream::from_raw_socket(near, Role::Client, None).await;
        let mut socket = Socket::new(near, unbounded_channel().0);
        let (began, answers_for) = (Instant::now(), Duration::from_secs(95));
        let answering = timeout(answers_for, async { while slack.next().await.is_some() {} });
        let (end, _) = tokio::join!(socket.serve(|| {}), answering);
        assert_eq!(end, End::Lost("the connection went silent"));
        assert_eq!(began.elapsed().as_secs(), 90 + MAX_SILENCE.as_secs());
    }
}
