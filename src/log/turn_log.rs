//! A running turn's way into the store. Its events and its writes land in the order that they happened,
//! and only for as long as this process holds the turn.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use baton_api::Event;
use tokio::sync::{Notify, watch};

use super::Progress;
use crate::domain::{Body, Moment};
use crate::store::{Db, Store, Turn};
use crate::sync::lock;

/// A token is written at once, and those that follow within this time share the next write.
const PACE: Duration = Duration::from_millis(10);

#[derive(Debug, thiserror::Error)]
#[error("Stopped.")]
pub struct Stopped;

pub struct TurnLog {
    pub store: Store,
    /// As it was when it was claimed.
    pub turn: Turn,
    progress: watch::Sender<Progress>,
    state: Mutex<State>,
    has_pending: Notify,
    flushing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    pending: Vec<Event>,
    /// Passing events are stored only while someone follows the session.
    watched: bool,
    parked: bool,
    /// Each is given once a turn.
    notices: HashSet<String>,
}

impl TurnLog {
    pub fn new(store: Store, turn: Turn) -> TurnLog {
        let state = Mutex::new(State { parked: turn.parked_since.is_some(), ..State::default() });
        let (progress, has_pending, flushing) = Default::default();
        let log = TurnLog { store, turn, progress, state, has_pending, flushing };
        log.look_for_watchers();
        log
    }

    pub fn progress(&self) -> watch::Receiver<Progress> {
        self.progress.subscribe()
    }

    /// Any wait for a provider parks the turn, so that it outlasts restarts.
    pub fn emit(&self, event: Event) {
        let mut state = lock(&self.state);
        if matches!(&event, Event::Notice { text, .. } if !state.notices.insert(text.clone())) {
            return;
        }
        self.progress.send_modify(|progress| progress.apply(&event));
        let parks = matches!(event, Event::Waiting(_));
        state.parked |= parks;
        if event.is_passing() && !state.watched && !parks {
            return;
        }
        match (state.pending.last_mut(), &event) {
            (Some(Event::Delta { text }), Event::Delta { text: more })
            | (Some(Event::Reasoning { text }), Event::Reasoning { text: more }) => text.push_str(more),
            _ => state.pending.push(event),
        }
        self.has_pending.notify_one();
    }

    /// After a provider has answered.
    pub async fn unpark(&self) -> Result<()> {
        self.progress.send_modify(|progress| progress.waiting = None);
        if std::mem::take(&mut lock(&self.state).parked) {
            self.write(|db, turn| db.unpark(turn.id)).await?;
        }
        Ok(())
    }

    /// Stores events as they come, and returns only with an error. `changes` ticks when a watcher may have come.
    pub async fn keep_flushing(&self, mut changes: watch::Receiver<()>) -> anyhow::Error {
        loop {
            tokio::select! {
                () = self.has_pending.notified() => {}
                Ok(()) = changes.changed() => self.look_for_watchers(),
            }
            if let Err(error) = self.flush().await {
                return error;
            }
            tokio::time::sleep(PACE).await;
        }
    }

    fn look_for_watchers(&self) {
        let watched = self.store.read(|db| db.watchers(&self.turn.session)).is_ok_and(|all| !all.is_empty());
        let mut state = lock(&self.state);
        if watched && !state.watched {
            state.pending.extend(self.progress.borrow().catch_up());
        }
        state.watched = watched;
    }

    pub async fn flush(&self) -> Result<()> {
        let _in_order = self.flushing.lock().await;
        let (events, watched) = {
            let mut state = lock(&self.state);
            (std::mem::take(&mut state.pending), state.watched)
        };
        if events.is_empty() {
            return Ok(());
        }
        let store_all =
            move |db: &Db, turn: &Turn| events.iter().try_for_each(|event| store(db, turn, event, watched));
        self.store.write_lazily_retrying(self.fenced(store_all)).await
    }

    pub async fn append(&self, body: Body) -> Result<()> {
        self.write(move |db, turn| db.append_to(turn, body.clone())).await
    }

    /// It waits out a full disk, and so may be tried more than once.
    pub async fn write<T: Send + 'static>(
        &self,
        write: impl Fn(&Db, &Turn) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        self.flush().await?;
        self.store.write_lazily_retrying(self.fenced(write)).await
    }

    /// A `write` that is safe from a power cut once it returns.
    pub async fn write_durably<T: Send + 'static>(
        &self,
        write: impl Fn(&Db, &Turn) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        self.flush().await?;
        self.store.write_retrying(self.fenced(write)).await
    }

    /// A process that was suspended may wake up to find its turn taken over.
    fn fenced<T, F: Fn(&Db, &Turn) -> Result<T>>(&self, write: F) -> impl Fn(&Db) -> Result<T> + use<T, F> {
        let turn = self.turn.clone();
        move |db| if db.holds(turn.id)? { write(db, &turn) } else { Err(Stopped.into()) }
    }
}

fn store(db: &Db, turn: &Turn, event: &Event, watched: bool) -> Result<()> {
    if matches!(event, Event::Waiting(_)) {
        db.park(turn.id, Moment::now())?;
    }
    match event.is_passing() {
        false => db.append_to(turn, Body::shown(event.clone())),
        true if watched => db.add_passing_event(&turn.session, turn.id, event),
        true => Ok(()),
    }
}
