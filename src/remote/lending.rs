//! Keeping a lender connected to the server.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use baton_api::ClientError;
use futures_util::StreamExt;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::connection::Connection;
use super::events::{PAUSE, data_of};
use super::transport::{Body, Fault, Request};
use crate::server::wire::{HEARTBEAT, Lend};
use crate::workspace::lending::{Lender, Report};

/// How long the server's turns get to come back for their calls on a new connection.
const CLAIM_TIME: Duration = Duration::from_secs(10);
const LINK_WAIT: Duration = Duration::from_secs(3);
/// For each step of leaving. The server manages without any of them.
const LEAVE_TIME: Duration = Duration::from_secs(3);

pub struct Lending {
    pub lender: Arc<Lender>,
    connection: Arc<Connection>,
    /// The number of the open connection.
    link: watch::Sender<Option<u64>>,
    /// Held while a report is made and sent, so that they arrive in order.
    reporting: tokio::sync::Mutex<()>,
    closed: CancellationToken,
    /// Why it has stopped for good.
    refusal: watch::Sender<Option<ClientError>>,
}

impl Lending {
    /// Returns once the folders are lent.
    pub async fn start(
        connection: Arc<Connection>,
        lender: Arc<Lender>,
    ) -> Result<Arc<Lending>, ClientError> {
        let (link, reporting, closed, refusal) = Default::default();
        let lending = Arc::new(Lending { lender, connection, link, reporting, closed, refusal });
        let first = lending.connection.retrying(|| lending.connect()).await?;
        tokio::spawn(lending.closed.clone().run_until_cancelled_owned(lending.clone().keep_up(first)));
        Ok(lending)
    }

    pub async fn await_link(&self) {
        timeout(LINK_WAIT, self.link.subscribe().wait_for(Option::is_some)).await.ok();
    }

    /// Returns if the server refuses for good, as it does a revoked token.
    pub async fn refused(&self) -> Option<ClientError> {
        self.refusal.subscribe().wait_for(Option::is_some).await.ok()?.clone()
    }

    async fn connect(&self) -> Result<(u64, Body), Fault> {
        let lend =
            Lend { lender: self.lender.id().0, link: fastrand::u64(..), offer: self.lender.offer.clone() };
        let instructions = self.connection.transport.send(&Request::post(&["lending"], &lend)?).await?;
        self.lender.connected();
        self.link.send_replace(Some(lend.link));
        Ok((lend.link, instructions))
    }

    async fn keep_up(self: Arc<Self>, (mut link, mut instructions): (u64, Body)) {
        let refusal = loop {
            tokio::select! {
                () = self.listen(instructions) => {}
                Err(_) = self.report(link) => {}
                Err(_) = self.beat(link) => {}
            }
            self.lender.disconnected();
            self.link.send_replace(None);
            let _opening = self.connection.opening();
            sleep(PAUSE).await;
            let attempt = || async { self.connect().await.map_err(Fault::unless_refused) };
            match self.connection.retrying(attempt).await {
                Ok(next) => (link, instructions) = next,
                Err(refusal) => break refusal,
            }
        };
        self.lender.close().await;
        self.refusal.send_replace(Some(refusal));
    }

    async fn listen(&self, instructions: Body) {
        let hear = data_of(instructions).for_each(|(_, data)| {
            match serde_json::from_str(&data) {
                Ok(instruction) => self.lender.hear(instruction),
                Err(error) => tracing::error!(
                    "the server sent a frame that this version cannot read: {:?}",
                    error.classify()
                ),
            }
            std::future::ready(())
        });
        let give_up_unclaimed = async {
            sleep(CLAIM_TIME).await;
            self.lender.end_unclaimed_visits();
            std::future::pending().await
        };
        tokio::select! {
            () = hear => {}
            () = give_up_unclaimed => {}
        }
    }

    async fn report(&self, link: u64) -> Result<Infallible, Fault> {
        loop {
            self.flush(link).await?;
            self.lender.await_news().await;
        }
    }

    async fn flush(&self, link: u64) -> Result<(), Fault> {
        let _in_order = self.reporting.lock().await;
        let Some(mut report) = self.lender.report().map_err(|error| Fault::Failed(error.to_string()))? else {
            return Ok(());
        };
        // Sent again on each new connection, such a result would block all others.
        while let Err(fault) = self.send(link, &report).await {
            match &fault {
                Fault::TooLarge(why) if report.drop_largest_result(why) => {}
                _ => return Err(fault),
            }
        }
        self.lender.delivered(report);
        Ok(())
    }

    /// Apart from the reports, one of which may take long to send.
    async fn beat(&self, link: u64) -> Result<Infallible, Fault> {
        loop {
            self.send(link, &self.lender.heartbeat()).await?;
            sleep(HEARTBEAT).await;
        }
    }

    async fn send(&self, link: u64, report: &Report) -> Result<(), Fault> {
        self.connection.transport.json(&Request::post(&["lending", &link.to_string()], report)?).await
    }

    /// Stops what still runs, and tells the server, so that no turn waits for this lender.
    pub async fn close(&self) {
        let link = *self.link.borrow();
        if let Some(link) = link {
            timeout(LEAVE_TIME, self.flush(link)).await.ok();
        }
        // The connection stays up meanwhile, but takes no more reports.
        let _last = timeout(LEAVE_TIME, self.reporting.lock()).await;
        timeout(LEAVE_TIME * 3, self.lender.close()).await.ok();
        if let Some(link) = link {
            timeout(LEAVE_TIME, self.send(link, &self.lender.last_report())).await.ok();
        }
        self.closed.cancel();
    }
}
