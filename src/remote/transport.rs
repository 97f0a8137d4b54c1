//! One request to the server, over HTTP or through SSH, and the ways in which it fails.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use baton_api::ClientError;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE};
use hyper::{Method, StatusCode};
use hyper_util::rt::TokioIo;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use url::Url;

use super::ssh::{self, Tunnel};
use super::target::Target;
use crate::domain::Time;
use crate::server::wire::{PROTOCOL_HEADER, PROTOCOLS, Problem, SILENCE};

/// A request gets the time that its body takes at this rate.
const SLOWEST_BYTES_A_SECOND: u64 = 20_000;
/// Less than the server keeps a connection open between requests.
const IDLE_TIMEOUT: Duration = Duration::from_secs(20);

/// The texts of `Refused` and `Failed` give the cause and the fix.
#[derive(Clone, Debug)]
pub enum Fault {
    /// Another try may work. The request may or may not have arrived.
    Unreachable(String),
    /// The person has to change something first.
    Refused(String),
    Failed(String),
    TooLarge(String),
}

impl Fault {
    /// For a stream that has to come back: the server's own trouble, such as a full disk, passes too.
    pub fn unless_refused(self) -> Fault {
        if let Fault::Failed(why) = self { Fault::Unreachable(why) } else { self }
    }
}

pub struct Request {
    method: Method,
    path: Vec<String>,
    query: Vec<(&'static str, String)>,
    body: Bytes,
}

impl Request {
    pub fn get(path: &[&str]) -> Request {
        let path = path.iter().map(|part| part.to_string()).collect();
        Request { method: Method::GET, path, query: Vec::new(), body: Bytes::new() }
    }

    pub fn post(path: &[&str], body: &impl Serialize) -> Result<Request, Fault> {
        let body = serde_json::to_vec(body)
            .map_err(|error| Fault::Refused(format!("That cannot be sent: {error}.")))?;
        Ok(Request { method: Method::POST, body: body.into(), ..Request::get(path) })
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Request {
        self.query.push((name, value.to_string()));
        self
    }

    pub fn size(&self) -> usize {
        self.body.len()
    }
}

/// The chunks of an answer. It fails once none has come for [`SILENCE`].
pub type Body = BoxStream<'static, io::Result<Bytes>>;

pub struct Transport {
    pub target: Target,
    current: Mutex<Option<Arc<Line>>>,
    /// Only the first connection may ask for a password: later, the terminal is the chat's.
    has_dialled: AtomicBool,
    /// From then on, a stranger's answer is a proxy's or a captive portal's, and passes.
    has_reached_baton: AtomicBool,
}

struct Line {
    kind: Kind,
    /// After a sleep or a change of network, its other connections are dead too.
    is_broken: AtomicBool,
}

enum Kind {
    Http(reqwest::Client),
    Ssh(Tunnel),
}

impl Transport {
    pub fn new(target: Target) -> Transport {
        Transport {
            target,
            current: Mutex::default(),
            has_dialled: false.into(),
            has_reached_baton: false.into(),
        }
    }

    pub async fn json<T: DeserializeOwned>(&self, request: &Request) -> Result<T, Fault> {
        let body = read(self.send(request).await?).await?;
        let answer =
            serde_json::from_slice(&body).map_err(|_| self.not_baton("something else than was asked for"))?;
        self.has_reached_baton.store(true, Ordering::Relaxed);
        Ok(answer)
    }

    pub async fn send(&self, request: &Request) -> Result<Body, Fault> {
        let (line, head) = (self.line().await?, self.head_of(request)?);
        let patience = SILENCE + Duration::from_secs(request.body.len() as u64 / SLOWEST_BYTES_A_SECOND);
        let answer = within(patience, line.exchange(head)).await.flatten();
        let (status, body) = answer.map_err(|error| {
            line.is_broken.store(true, Ordering::Relaxed);
            Fault::Unreachable(error.to_string())
        })?;
        let body = watched(body, line);
        if status.is_success() { Ok(body) } else { Err(self.refusal(status, &read(body).await?)) }
    }

    /// Copies a connection to and from the server through SSH, until either end closes it.
    pub async fn carry(&self, mut stream: TcpStream) -> Result<(), Fault> {
        let line = self.line().await?;
        let Kind::Ssh(tunnel) = &line.kind else {
            return Err(Fault::Refused("Only SSH carries a browser's connections.".into()));
        };
        let copy = async {
            let request = hyper::Request::connect("localhost:80").body(reqwest::Body::default())?;
            let answer = tunnel.requests.clone().send_request(request).await?;
            let mut far_end = TokioIo::new(hyper::upgrade::on(answer).await?);
            anyhow::Ok(tokio::io::copy_bidirectional(&mut stream, &mut far_end).await?)
        };
        copy.await.map(drop).map_err(|error| Fault::Unreachable(error.to_string()))
    }

    async fn line(&self) -> Result<Arc<Line>, Fault> {
        let mut current = self.current.lock().await;
        if let Some(line) = current.take().filter(|line| line.works()) {
            return Ok(current.insert(line).clone());
        }
        let kind = if self.target.url.is_ssh() {
            Kind::Ssh(
                ssh::open(self.target.url.url(), !self.has_dialled.swap(true, Ordering::Relaxed)).await?,
            )
        } else {
            let build = |builder: reqwest::ClientBuilder| {
                Ok(builder
                    .redirect(reqwest::redirect::Policy::none())
                    .pool_idle_timeout(IDLE_TIMEOUT)
                    .build()?)
            };
            Kind::Http(
                crate::http::builder()
                    .and_then(build)
                    .map_err(|error| Fault::Failed(format!("{error:#}")))?,
            )
        };
        Ok(current.insert(Arc::new(Line { kind, is_broken: false.into() })).clone())
    }

    fn head_of(
        &self,
        Request { method, path, query, body }: &Request,
    ) -> Result<hyper::Request<reqwest::Body>, Fault> {
        let base =
            if self.target.url.is_ssh() { "http://localhost".into() } else { self.target.url.to_string() };
        let unfit = || {
            Fault::Refused("The server's address or the token has a character that it cannot hold.".into())
        };
        let mut url = Url::parse(&base).map_err(|_| unfit())?;
        url.path_segments_mut().map_err(|()| unfit())?.pop_if_empty().push("v1").extend(path);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let mut head = hyper::Request::builder().method(method).uri(url.as_str());
        head = head.header(PROTOCOL_HEADER, *PROTOCOLS.end()).header(CONTENT_TYPE, "application/json");
        if let Some(token) = self.target.token.as_ref().filter(|_| !self.target.url.is_ssh()) {
            head = head.header(AUTHORIZATION, format!("Bearer {}", token.expose()));
        }
        head.body(body.clone().into()).map_err(|_| unfit())
    }

    fn refusal(&self, status: StatusCode, body: &[u8]) -> Fault {
        let said = serde_json::from_slice::<Problem>(body).map(|problem| problem.error);
        match (status.as_u16(), said) {
            (408, _) | (429 | 500.., Err(_)) => Fault::Unreachable(format!("it answered {status}")),
            (413, Ok(said)) => Fault::TooLarge(said),
            (413, Err(_)) => Fault::TooLarge(
                "That is more than the server's proxy takes. Raise its limit on requests.".into(),
            ),
            (409 | 429 | 500.., Ok(said)) => Fault::Failed(said),
            (_, Ok(said)) => Fault::Refused(said),
            (_, Err(_)) => self.not_baton(&status.to_string()),
        }
    }

    fn not_baton(&self, answer: &str) -> Fault {
        if self.has_reached_baton.load(Ordering::Relaxed) {
            return Fault::Unreachable(format!("it answered {answer}"));
        }
        Fault::Refused(format!(
            "{} answered {answer}, which Baton's API does not. Check the address against `server.listen` there, and that \
             its Baton is up to date.",
            self.target.url
        ))
    }

    pub fn explain(&self, fault: Fault) -> ClientError {
        match fault {
            Fault::Unreachable(why) => ClientError::Failed(format!(
                "Cannot reach {}: {}. Check the network, and that the server is up.",
                self.target.url,
                why.trim_end_matches('.')
            )),
            Fault::Failed(text) => ClientError::Failed(text),
            Fault::Refused(text) | Fault::TooLarge(text) => ClientError::Refused(text),
        }
    }
}

impl Line {
    fn works(&self) -> bool {
        !self.is_broken.load(Ordering::Relaxed)
            && !matches!(&self.kind, Kind::Ssh(tunnel) if tunnel.requests.is_closed())
    }

    async fn exchange(&self, request: hyper::Request<reqwest::Body>) -> io::Result<(StatusCode, Body)> {
        match &self.kind {
            Kind::Http(http) => {
                let response = http.execute(request.try_into().map_err(cause)?).await.map_err(cause)?;
                Ok((response.status(), response.bytes_stream().map_err(cause).boxed()))
            }
            Kind::Ssh(tunnel) => {
                let (head, body) =
                    tunnel.requests.clone().send_request(request).await.map_err(cause)?.into_parts();
                Ok((head.status, axum::body::Body::new(body).into_data_stream().map_err(cause).boxed()))
            }
        }
    }
}

fn cause(error: impl Into<anyhow::Error>) -> io::Error {
    io::Error::other(error.into().root_cause().to_string())
}

async fn read(body: Body) -> Result<Vec<u8>, Fault> {
    body.map_ok(Vec::from).try_concat().await.map_err(|error| Fault::Unreachable(error.to_string()))
}

fn watched(body: Body, line: Arc<Line>) -> Body {
    let next = async |(mut body, line): (Body, Arc<Line>)| {
        let chunk =
            within(SILENCE, body.next()).await.inspect_err(|_| line.is_broken.store(true, Ordering::Relaxed));
        Some((chunk.transpose()?.flatten(), (body, line)))
    };
    stream::unfold((body, line), next).boxed()
}

/// A timeout that counts the time for which this machine sleeps. What arrived meanwhile is stale, and is not taken.
async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> io::Result<T> {
    let (began, began_by_clock, mut work) = (Instant::now(), Time::now(), std::pin::pin!(work));
    loop {
        let done = tokio::time::timeout(Duration::from_secs(1), &mut work).await;
        if began.elapsed().max(began_by_clock.elapsed()) > limit {
            return Err(io::Error::new(io::ErrorKind::TimedOut, "it does not answer"));
        }
        if let Ok(done) = done {
            return Ok(done);
        }
    }
}
