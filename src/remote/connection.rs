//! Staying in touch with the server: trying again, and saying when it is lost and when it is back.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use baton_api::{Aside, ClientError};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::target::Target;
use super::transport::{Fault, Request, Transport};
use crate::server::wire::{About, SessionSummary, SignInLink};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// Well within the time for which the server waits for a lender.
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// After this long, tries come more rarely.
const LONG_OUTAGE: Duration = Duration::from_mins(2);
const PAUSE_IN_A_LONG_OUTAGE: Duration = Duration::from_secs(10);
/// What a request still gets once the person is leaving, and how long an input waits for the streams.
const SHORT_WAIT: Duration = Duration::from_secs(4);
/// How released servers begin that refusal.
const NO_SUCH_ROUTE: &str = "There is no such route";

pub struct Connection {
    pub(super) transport: Transport,
    /// For how long a lost server is tried.
    patience: Duration,
    asides: UnboundedSender<Aside>,
    is_lost: AtomicBool,
    /// Each stream that is not open now holds a receiver.
    opening: watch::Sender<()>,
    stopping: CancellationToken,
}

impl Connection {
    pub fn new(target: Target, patience: Duration, asides: UnboundedSender<Aside>) -> Arc<Connection> {
        let (is_lost, opening, stopping) = Default::default();
        Arc::new(Connection {
            transport: Transport::new(target),
            patience,
            asides,
            is_lost,
            opening,
            stopping,
        })
    }

    pub fn target(&self) -> &Target {
        &self.transport.target
    }

    /// Tries once.
    pub async fn about(&self) -> Result<About, ClientError> {
        self.ask_once(&Request::get(&["about"])).await
    }

    /// Tries once.
    pub async fn sessions(&self) -> Result<Vec<SessionSummary>, ClientError> {
        self.ask_once(&Request::get(&["sessions"])).await
    }

    /// Tries once.
    pub async fn sign_in_link(&self) -> Result<SignInLink, ClientError> {
        let request =
            Request::post(&["sign-in-links"], &()).map_err(|fault| self.transport.explain(fault))?;
        self.ask_once(&request).await.map_err(|error| match error {
            ClientError::Refused(why) if why.starts_with(NO_SUCH_ROUTE) => ClientError::Refused(
                "The server's Baton is too old to have a web page. Upgrade it there.".into(),
            ),
            error => error,
        })
    }

    /// [`Connection::about`], once the server is there.
    pub async fn await_server(&self) -> Result<About, ClientError> {
        self.ask(&Request::get(&["about"])).await
    }

    pub fn stop_reconnecting(&self) {
        self.stopping.cancel();
    }

    pub fn tell(&self, aside: Aside) {
        self.asides.send(aside).ok();
    }

    /// Inputs wait while this is held, so that no turn begins before its events are followed and its folder is lent.
    pub(super) fn opening(&self) -> watch::Receiver<()> {
        self.opening.subscribe()
    }

    pub(super) async fn ask_once<T: DeserializeOwned>(&self, request: &Request) -> Result<T, ClientError> {
        self.unless_leaving(self.transport.json(request)).await.map_err(|fault| self.transport.explain(fault))
    }

    /// For a request that does no harm if it arrives twice.
    pub(super) async fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<T, ClientError> {
        self.retrying(|| self.transport.json(request)).await
    }

    /// The same for an input.
    pub(super) async fn submit<T: DeserializeOwned>(&self, request: &Request) -> Result<T, ClientError> {
        let attempt = || async {
            if tokio::time::timeout(SHORT_WAIT, self.opening.closed()).await.is_err()
                && self.is_lost.load(Ordering::Relaxed)
            {
                return Err(Fault::Unreachable("the connection is lost".into()));
            }
            self.transport.json(request).await
        };
        self.retrying(attempt).await
    }

    pub(super) async fn retrying<T, F: Future<Output = Result<T, Fault>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> Result<T, ClientError> {
        let (began, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let why = match self.unless_leaving(attempt()).await {
                Err(Fault::Unreachable(why))
                    if began.elapsed() < self.patience && !self.stopping.is_cancelled() =>
                {
                    why
                }
                Err(fault) => return Err(self.transport.explain(fault)),
                Ok(done) => {
                    if self.is_lost.swap(false, Ordering::Relaxed) {
                        self.tell(Aside::News(format!("Connected to {}.", self.target().url)));
                    }
                    return Ok(done);
                }
            };
            // A single failure is often only a connection that had been closed.
            if pause > FIRST_PAUSE && !self.is_lost.swap(true, Ordering::Relaxed) {
                let why = why.trim_end_matches('.');
                self.tell(Aside::Problem(format!(
                    "Cannot reach {}: {why}. Baton keeps trying.",
                    self.target().url
                )));
            }
            self.stopping.run_until_cancelled(tokio::time::sleep(pause)).await;
            pause = if began.elapsed() > LONG_OUTAGE {
                PAUSE_IN_A_LONG_OUTAGE
            } else {
                LONGEST_PAUSE.min(pause * 2)
            };
        }
    }

    async fn unless_leaving<T>(&self, attempt: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let left = async {
            self.stopping.cancelled().await;
            tokio::time::sleep(if self.is_lost.load(Ordering::Relaxed) { FIRST_PAUSE } else { SHORT_WAIT })
                .await;
        };
        tokio::select! {
            done = attempt => done,
            () = left => Err(Fault::Unreachable("it does not answer".into())),
        }
    }
}
