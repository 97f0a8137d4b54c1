//! Making a call on a lender, across lost connections, so that it runs at most once.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;

use super::channel::{Channel, Exchange};
use super::frames::{Call, CallError, Id, Outcome, ToVisit, TurnSetup, id_from};
use super::look;
use super::presence::{self, Away, Choice};
use crate::domain::{Folder, LenderId};
use crate::misuse::Misuse;
use crate::store::LenderRow;
use crate::sync::lock;
use crate::workspace::checkpoint::{TurnFacts, add_note};
use crate::workspace::{LiveOutput, Local, NamedCall, Order};

/// A relay closes a moment before its row says so.
const RETRY_PAUSE: Duration = Duration::from_millis(50);

#[derive(Debug, thiserror::Error)]
#[error(
    "Outcome unknown: the connection to {0} was lost. The call may or may not have taken effect; check before \
     repeating it."
)]
pub struct OutcomeUnknown(pub String);

pub struct Calls {
    /// The turn, on the server.
    pub here: Local,
    pub folder: Folder,
    /// The terminal that asked for the turn, whose environment its commands should have.
    preferred: Option<LenderId>,
    exchange: Arc<Exchange>,
    current: Mutex<Option<(LenderRow, Channel)>>,
    connecting: tokio::sync::Mutex<()>,
}

/// Has the lender stop the call, or drop its result, once nobody waits for it.
struct OpenCall<'a>(&'a Calls, Id);

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        let OpenCall(calls, id) = *self;
        calls.exchange.forget(id);
        if let Some((_, channel)) = &*lock(&calls.current) {
            channel.send(ToVisit::Forget(id)).ok();
        }
    }
}

impl Calls {
    pub fn new(here: Local, folder: Folder, preferred: Option<LenderId>) -> Calls {
        let visit = id_from(&format!("{} {}", here.session, here.turn));
        let exchange =
            Exchange::new(visit, folder.machine.clone().unwrap_or_default(), here.approver.clone());
        let (current, connecting) = Default::default();
        Calls { here, folder, preferred, exchange, current, connecting }
    }

    /// The lender that the turn is connected to now.
    pub fn connected(&self) -> Option<(LenderRow, Channel)> {
        lock(&self.current).clone().filter(|(_, channel)| !channel.is_closed())
    }

    /// Waits a while for a lender that has lost its connection.
    pub async fn connect(&self) -> Result<(LenderRow, Channel)> {
        let _one_at_a_time = self.connecting.lock().await;
        if let Some(connected) = self.connected() {
            return Ok(connected);
        }
        let (store, turn) = (&self.here.store, self.here.turn);
        let current = lock(&self.current).as_ref().map(|(lender, _)| lender.id);
        let earlier = current.or(store.read(|db| db.lender_of(turn))?);
        for choice in earlier.map(Choice::Only).into_iter().chain([Choice::Any(self.preferred)]) {
            if let Some(connected) = self.dial(choice).await? {
                let lender = connected.0.id;
                store.write_detached(move |db| db.set_lender_of(turn, lender));
                *lock(&self.current) = Some(connected.clone());
                return Ok(connected);
            }
            self.exchange.withdraw_questions();
        }
        Err(Away(self.folder.clone()).into())
    }

    async fn dial(&self, choice: Choice) -> Result<Option<(LenderRow, Channel)>> {
        let (store, turn) = (&self.here.store, TurnSetup::of(&self.here, &self.folder));
        let (began, patience) = (Instant::now(), self.here.config().server.reconnect_timeout);
        while let Some(lender) = presence::find(store, &self.folder, choice, patience).await? {
            match self.exchange.connect(&lender, turn.clone()).await {
                Ok(channel) => return Ok(Some((lender, channel))),
                Err(_) if began.elapsed() > patience => break,
                Err(_) => tokio::time::sleep(RETRY_PAUSE).await,
            }
        }
        Ok(None)
    }

    pub async fn make<T: DeserializeOwned>(
        &self,
        call: Call,
        named: Option<&NamedCall>,
        live: Option<&LiveOutput>,
    ) -> Result<T> {
        let Outcome { result, notes } = self.outcome_of(call, named, live).await?;
        for text in notes {
            self.note(text).await?;
        }
        match result {
            Ok(value) => serde_json::from_value(value)
                .context("The other machine's answer cannot be read. Upgrade Baton on both"),
            Err(CallError::Misuse(text)) => Err(Misuse(text).into()),
            Err(CallError::Failed(text)) => Err(anyhow!(text)),
            Err(CallError::Forgotten) => Err(self.outcome_unknown()),
        }
    }

    /// Adds to the model's history.
    pub async fn note(&self, text: String) -> Result<()> {
        let session = self.here.session.clone();
        self.here.store.write(move |db| add_note(db, &session, text)).await
    }

    async fn outcome_of(
        &self,
        call: Call,
        named: Option<&NamedCall>,
        live: Option<&LiveOutput>,
    ) -> Result<Outcome> {
        let Local { store, session, turn, .. } = &self.here;
        let facts = call
            .uses_checkpoints()
            .then(|| store.read(|db| TurnFacts::read(db, session, *turn)))
            .transpose()?;
        let id = named.map_or_else(|| fastrand::u64(..), |named| id_from(&named.name));
        let is_pickup = named.is_some_and(|named| named.is_pickup);
        let (mut outcome, _open) = (self.exchange.expect(id, live.cloned()), OpenCall(self, id));
        // Only the process that got the call knows whether it ran.
        let mut sent_to = None;
        loop {
            let (lender, channel) = match (self.connect().await, sent_to) {
                (Ok((lender, _)), Some(first)) if lender.id != first => return Err(self.outcome_unknown()),
                (Err(_), sent_to) if is_pickup || sent_to.is_some() => return Err(self.outcome_unknown()),
                (connected, _) => connected?,
            };
            if matches!(call, Call::Checkpoints(Order::UndoById { .. })) {
                look::check_has_ids(&lender)?;
            }
            sent_to = call.has_effects().then_some(lender.id);
            let frame = || ToVisit::Call { id, call: call.clone(), facts: facts.clone() };
            channel.send(if is_pickup { ToVisit::PickUp(id) } else { frame() }).ok();
            tokio::select! {
                biased;
                outcome = &mut outcome => return Ok(outcome?),
                () = channel.closed() => sent_to = sent_to.filter(|lender| self.exchange.may_have_begun(*lender, id)),
            }
        }
    }

    fn outcome_unknown(&self) -> anyhow::Error {
        OutcomeUnknown(self.folder.machine.clone().unwrap_or_default()).into()
    }
}
