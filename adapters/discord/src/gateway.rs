//! The WebSocket to Discord: identify, heartbeat, resume, and hand on events in order.

use std::fmt::Display;
use std::time::Duration;

use baton_api::http::{backoff, open_websocket};
use baton_api::{Health, Refusal};
use futures_util::{SinkExt, StreamExt};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};
use serenity::constants::{GATEWAY_VERSION, Opcode, USER_AGENT, close_codes};
use serenity::model::prelude::GatewayIntents;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

use crate::bot::{Bot, now};
use crate::failure::{BAD_TOKEN, Failure, confirming_refusal};
use crate::identify::Identifies;
use crate::model::{self, Interaction, read};
use crate::request::Request;
use crate::router::Arrival;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
/// How often history is fetched while a new session has to wait.
const POLL_GAP: Duration = Duration::from_secs(15);
/// Left unused of Discord's own count of the day's sessions, which other programs may share.
const SESSIONS_IN_RESERVE: u64 = 100;
const RESUME_ATTEMPTS: u32 = 5;
/// Allows for a replay, and for a clock that is wrong.
const EDIT_ARRIVES_WITHIN: Duration = Duration::from_secs(3600);

pub(crate) enum Event {
    Interaction(Box<Interaction>),
    Ordered(Arrival),
}

/// Why a connection ended.
enum End {
    Dropped(String),
    Flood(Duration),
    Refused(Refusal),
}

fn dropped(cause: impl Display) -> End {
    End::Dropped(cause.to_string())
}

impl From<Failure> for End {
    fn from(failure: Failure) -> End {
        match failure.error {
            _ if failure.bad_token => End::Refused(failure.refusal()),
            baton_api::SendError::Flood(wait) => End::Flood(wait),
            error => dropped(error),
        }
    }
}

#[derive(Deserialize)]
struct Frame {
    op: Opcode,
    #[serde(default)]
    d: Value,
    s: Option<u64>,
    t: Option<String>,
}

#[derive(Deserialize)]
struct Session {
    session_id: String,
    resume_gateway_url: String,
}

#[derive(Deserialize)]
struct Address {
    url: String,
    session_start_limit: Option<SessionLimit>,
}

#[derive(Deserialize)]
struct SessionLimit {
    remaining: u64,
    reset_after: u64,
}

struct Socket(WebSocketStream<reqwest::Upgraded>);

impl Socket {
    async fn open(http: &reqwest::Client, url: &str) -> Result<Socket, Failure> {
        let request = http
            .get(url.replacen("ws", "http", 1))
            .query(&[("v", GATEWAY_VERSION.to_string().as_str()), ("encoding", "json")])
            .header("user-agent", USER_AGENT);
        Ok(Socket(open_websocket(request).await?))
    }

    async fn send(&mut self, op: Opcode, data: Value) -> Result<(), End> {
        let frame = Message::text(json!({ "op": op, "d": data }).to_string());
        timeout(HANDSHAKE_TIMEOUT, self.0.send(frame)).await.map_err(dropped)?.map_err(dropped)
    }

    /// The next frame, or else the close code if there was one.
    async fn next(&mut self) -> Result<Frame, Option<u16>> {
        loop {
            match self.0.next().await {
                Some(Ok(Message::Text(text))) => match serde_json::from_str(&text) {
                    Ok(frame) => return Ok(frame),
                    Err(_) => tracing::warn!("skipped a gateway frame that could not be read"),
                },
                Some(Ok(Message::Close(frame))) => return Err(frame.map(|frame| frame.code.into())),
                Some(Ok(_)) => {}
                Some(Err(_)) | None => return Err(None),
            }
        }
    }
}

struct Gateway<'a> {
    bot: &'a Bot,
    emit: &'a (dyn Fn(Event) + Sync),
    identifies: Identifies,
    session: Option<Session>,
    sequence: Option<u64>,
    /// Connections in a row that never got as far as READY or RESUMED.
    failures: u32,
}

/// Stays connected until Discord refuses the bot for good.
pub(crate) async fn run(bot: &Bot, emit: &(dyn Fn(Event) + Sync)) -> Refusal {
    let identifies = Identifies::recall(bot).await;
    let mut gateway = Gateway { bot, emit, identifies, session: None, sequence: None, failures: 0 };
    loop {
        let Err(end) = gateway.connect().await;
        let (cause, pause) = match end {
            End::Refused(refusal) => return refusal,
            End::Flood(wait) => ("Discord asks for a wait".into(), wait),
            End::Dropped(cause) => (cause, backoff(gateway.failures)),
        };
        tracing::info!("connecting to Discord again in {pause:.1?}: {cause}");
        bot.host.report(Health::Trouble(format!("connecting again: {cause}")));
        gateway.failures += 1;
        if gateway.failures > RESUME_ATTEMPTS {
            gateway.session = None;
        }
        sleep(pause).await;
    }
}

impl Gateway<'_> {
    async fn connect(&mut self) -> Result<std::convert::Infallible, End> {
        let url = match &self.session {
            Some(session) => session.resume_gateway_url.clone(),
            None => self.await_turn().await?,
        };
        let greeted = timeout(HANDSHAKE_TIMEOUT, self.greet(&url)).await;
        let (mut socket, interval) = greeted.map_err(|_| dropped("the gateway did not say hello"))??;
        self.log_in(&mut socket).await?;

        // Discord asks for the first beat at a random point of the interval.
        let mut next_beat = Instant::now() + interval.mul_f64(f64::from(now().subsec_micros()) / 1e6);
        let ready_by = Instant::now() + HANDSHAKE_TIMEOUT;
        let (mut acknowledged, mut ready) = (true, false);
        loop {
            let frame = tokio::select! {
                biased;
                frame = socket.next() => frame.map_err(|code| self.closed(code))?,
                () = sleep_until(ready_by), if !ready => return Err(dropped("the session did not start")),
                () = sleep_until(next_beat) => {
                    if !std::mem::take(&mut acknowledged) {
                        return Err(dropped("a heartbeat went unanswered"));
                    }
                    next_beat = Instant::now() + interval;
                    socket.send(Opcode::Heartbeat, json!(self.sequence)).await?;
                    continue;
                }
            };
            match frame.op {
                Opcode::Dispatch => {
                    if matches!(frame.t.as_deref(), Some("READY" | "RESUMED")) {
                        (ready, self.failures) = (true, 0);
                        self.bot.host.report(Health::Connected);
                    }
                    self.dispatch(frame);
                }
                Opcode::Heartbeat => socket.send(Opcode::Heartbeat, json!(self.sequence)).await?,
                Opcode::HeartbeatAck => {
                    acknowledged = true;
                    if ready {
                        self.bot.host.report(Health::Connected);
                        (self.emit)(Event::Ordered(Arrival::Heartbeat));
                    }
                }
                Opcode::Reconnect => return Err(dropped("Discord asked for a new connection")),
                Opcode::InvalidSession => {
                    self.session.take_if(|_| frame.d != true);
                    return Err(dropped("Discord ended the session"));
                }
                _ => {}
            }
        }
    }

    /// Waits until a new session is allowed, and gives the address to start it at.
    async fn await_turn(&self) -> Result<String, End> {
        self.poll_for(self.identifies.wait(now()), "after many restarts").await;
        let fetch = || self.bot.rest.fetch(Request::get("gateway/bot"));
        let gateway: Address = confirming_refusal("find the gateway", fetch).await?;
        if let Some(limit) = gateway.session_start_limit
            && limit.remaining < SESSIONS_IN_RESERVE
        {
            let wait = Duration::from_millis(limit.reset_after).min(Duration::from_secs(24 * 3600));
            self.poll_for(wait, "with few of the day's connections left").await;
        }
        Ok(gateway.url)
    }

    /// History has no daily limit, so known chats are still served while the connection waits.
    async fn poll_for(&self, wait: Duration, why: &str) {
        let end = Instant::now() + wait;
        if !wait.is_zero() {
            tracing::warn!("waiting {wait:.0?} to connect to Discord {why}, to spare its daily limit");
        }
        while Instant::now() < end {
            let left = (end - Instant::now()).as_secs();
            self.bot.host.report(Health::Trouble(format!("waiting {left} s to connect {why}")));
            (self.emit)(Event::Ordered(Arrival::Poll));
            sleep_until(end.min(Instant::now() + POLL_GAP)).await;
        }
    }

    async fn greet(&mut self, url: &str) -> Result<(Socket, Duration), End> {
        let mut socket = Socket::open(&self.bot.rest.http, url).await?;
        let hello = socket.next().await.map_err(|code| self.closed(code))?;
        let interval =
            hello.d["heartbeat_interval"].as_u64().ok_or(dropped("the gateway did not say hello"))?;
        Ok((socket, Duration::from_millis(interval.clamp(100, 600_000))))
    }

    async fn log_in(&mut self, socket: &mut Socket) -> Result<(), End> {
        let token = self.bot.rest.token.expose_secret();
        if let Some(Session { session_id, .. }) = &self.session {
            let resume = json!({ "token": token, "session_id": session_id, "seq": self.sequence });
            return socket.send(Opcode::Resume, resume).await;
        }
        let mut intents =
            GatewayIntents::GUILDS | GatewayIntents::GUILD_MESSAGES | GatewayIntents::DIRECT_MESSAGES;
        intents.set(GatewayIntents::MESSAGE_CONTENT, self.bot.reads_content());
        let properties = json!({ "os": std::env::consts::OS, "browser": "baton", "device": "baton" });
        self.sequence = None;
        self.identifies.record(self.bot).await;
        let identify = json!({ "token": token, "intents": intents.bits(), "properties": properties });
        socket.send(Opcode::Identify, identify).await
    }

    fn dispatch(&mut self, frame: Frame) {
        self.sequence = frame.s.or(self.sequence);
        let name = frame.t.unwrap_or_default();
        let event = match name.as_str() {
            "READY" => {
                self.session = read(&name, frame.d);
                Some(Event::Ordered(Arrival::Ready))
            }
            "GUILD_CREATE" => read(&name, frame.d).map(Arrival::Server).map(Event::Ordered),
            "GUILD_ROLE_CREATE" => read(&name, frame.d).map(Arrival::Role).map(Event::Ordered),
            "MESSAGE_CREATE" => read(&name, frame.d).map(Arrival::Message).map(Event::Ordered),
            "MESSAGE_UPDATE" => model::parse(frame.d)
                .filter(is_edit)
                .map(|edit| Event::Ordered(Arrival::Edit(Box::new(edit)))),
            "THREAD_CREATE" => {
                if let Some(thread) = read(&name, frame.d) {
                    self.bot.remember_channel(&thread, None);
                }
                None
            }
            "INTERACTION_CREATE" => read(&name, frame.d).map(Event::Interaction),
            _ => None,
        };
        if let Some(event) = event {
            (self.emit)(event);
        }
    }

    fn closed(&mut self, code: Option<u16>) -> End {
        let Some(code) = code else { return dropped("the connection was lost") };
        match code {
            close_codes::AUTHENTICATION_FAILED => return End::Refused(Refusal(BAD_TOKEN.into())),
            close_codes::DISALLOWED_GATEWAY_INTENTS if self.bot.reads_content() => {
                self.bot.do_without_content();
                self.session = None;
            }
            close_codes::SHARDING_REQUIRED => {
                let why =
                    "The Discord bot is in more servers than one connection may serve. Remove it from some.";
                return End::Refused(Refusal(why.into()));
            }
            close_codes::INVALID_SHARD..=close_codes::DISALLOWED_GATEWAY_INTENTS => {
                let why =
                    format!("Discord no longer takes this kind of connection (code {code}). Update Baton.");
                return End::Refused(Refusal(why));
            }
            close_codes::NOT_AUTHENTICATED | close_codes::INVALID_SEQUENCE | close_codes::SESSION_TIMEOUT => {
                self.session = None;
            }
            _ => {}
        }
        dropped(format!("Discord closed the connection with code {code}"))
    }
}

/// A link's preview or a pin is an update too, with the time of an earlier edit or with none.
fn is_edit(update: &model::Message) -> bool {
    update.edited_at().is_some_and(|time| now().saturating_sub(time) < EDIT_ARRIVES_WITHIN)
}
