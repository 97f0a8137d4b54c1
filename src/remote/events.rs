//! Following a session across lost connections, with no event missed or given twice.

use std::sync::Arc;
use std::time::Duration;

use baton_api::{ClientError, Envelope, Event};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, future};
use sse_stream::SseStream;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::connection::Connection;
use super::lending::Lending;
use super::transport::{Body, Fault, Request};

/// Between a stream's end and the next try, in case something ends each at once.
pub const PAUSE: Duration = Duration::from_millis(100);

pub struct Subscription {
    pub connection: Arc<Connection>,
    pub lending: Option<Arc<Lending>>,
    pub session: String,
    pub interactive: bool,
}

/// How far a client has got.
#[derive(Default)]
struct Cursor {
    seq: i64,
    /// Some of the running step's text has been passed on.
    is_in_step: bool,
    /// The server begins that text again on a new connection. Its end comes whole with the next entry.
    skips_step: bool,
}

impl Cursor {
    fn admits(&mut self, Envelope { event, .. }: &Envelope) -> bool {
        match event {
            Event::Delta { .. } | Event::Reasoning { .. } => {
                self.is_in_step = true;
                return !self.skips_step;
            }
            Event::Remark { .. } | Event::Reply { .. } | Event::Tool { .. } | Event::TurnEnded { .. } => {
                (self.is_in_step, self.skips_step) = (false, false);
            }
            _ => {}
        }
        true
    }
}

impl Subscription {
    /// It connects at once, and ends when the server refuses or is given up on.
    pub fn start(self, after: i64) -> BoxStream<'static, Envelope> {
        let (found, mut envelopes) = mpsc::unbounded_channel();
        let opening = self.connection.opening();
        let following = AbortOnDropHandle::new(tokio::spawn(self.follow(after, opening, found)));
        let next = move |context: &mut std::task::Context| {
            let _kept = &following;
            envelopes.poll_recv(context)
        };
        stream::poll_fn(next).boxed()
    }

    async fn follow(self, after: i64, mut opening: watch::Receiver<()>, found: UnboundedSender<Envelope>) {
        let mut cursor = Cursor { seq: after, ..Cursor::default() };
        while let Ok(body) = self.open(cursor.seq).await {
            drop(opening);
            let mut events = std::pin::pin!(data_of(body));
            while let Some((id, data)) = events.next().await {
                cursor.seq = id.and_then(|id| id.parse().ok()).unwrap_or(cursor.seq);
                // A newer server may have kinds of event that this version lacks.
                if let Some(envelope) =
                    serde_json::from_str(&data).ok().filter(|envelope| cursor.admits(envelope))
                {
                    found.send(envelope).ok();
                }
            }
            cursor.skips_step = cursor.is_in_step;
            opening = self.connection.opening();
            tokio::time::sleep(PAUSE).await;
        }
    }

    async fn open(&self, after: i64) -> Result<Body, ClientError> {
        let mut request = Request::get(&["sessions", &self.session, "events"]);
        request = request.with("after", after).with("interactive", self.interactive);
        if let Some(lending) = &self.lending {
            request = request.with("lender", lending.lender.id());
        }
        let attempt = || async {
            if let Some(lending) = &self.lending {
                lending.await_link().await;
            }
            self.connection.transport.send(&request).await.map_err(Fault::unless_refused)
        };
        self.connection.retrying(attempt).await
    }
}

/// The events on record, but for the kinds that this version lacks.
pub async fn history(connection: &Connection, session: &str) -> Result<Vec<Envelope>, ClientError> {
    let request = Request::get(&["sessions", session, "events"]).with("follow", false);
    let body = connection.retrying(|| connection.transport.send(&request)).await?;
    Ok(data_of(body).filter_map(|(_, data)| future::ready(serde_json::from_str(&data).ok())).collect().await)
}

/// The id and the data of each event, until the stream ends or breaks.
pub fn data_of(body: Body) -> impl futures_util::Stream<Item = (Option<String>, String)> + Send {
    let events = SseStream::from_bytes_stream(body).scan((), |(), event| future::ready(event.ok()));
    events.filter_map(|event| future::ready(event.data.map(|data| (event.id, data))))
}
