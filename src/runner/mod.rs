//! A task for each busy session, which runs its inbox in order.

mod finish;
mod process_end;
mod reply;
mod search;
mod speech;
mod turn;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use dashmap::DashMap;
use tokio::sync::{RwLockWriteGuard, mpsc, watch};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::agent::Services;
use crate::domain::{Address, SessionId, TurnId};
use crate::goal;
use crate::log::Progress;
use crate::store::{Db, StopKind, Store, Turn, Wake, Wakes};
use crate::tasks::{Tasks, Worker};

/// A process that dies writes nothing, so its death has to be looked for.
const LIVENESS_POLL: Duration = Duration::from_millis(250);
/// A live process that takes longer to begin its turn, or to end a stopped one, is suspended or stuck.
const RESPONSE_TIME: Duration = Duration::from_secs(4);
const AFTER_AN_ERROR: Duration = Duration::from_secs(5);

pub enum Mode {
    /// Runs any session's work that has no live process, and announces the turns that chats wait for.
    Gateway(mpsc::UnboundedSender<ChatTurn>),
    /// Runs what it was given or is watching, and what must come before that.
    Terminal,
}

/// A running turn that was asked for in a chat.
#[derive(Clone)]
pub struct ChatTurn {
    pub id: TurnId,
    pub chat: Address,
    /// The message that it answers.
    pub input: String,
    /// Closed when the turn ends.
    pub progress: watch::Receiver<Progress>,
    pub began: Instant,
}

pub struct Runner {
    pub services: Services,
    store: Store,
    mode: Mode,
    tasks: Tasks<SessionId>,
    /// Stops that could not be stored.
    stops: DashMap<TurnId, StopKind>,
    leaving: CancellationToken,
}

impl Runner {
    pub fn start(store: Store, services: Services, mode: Mode) -> Arc<Runner> {
        let wakes = store.wakes();
        let (stops, leaving) = Default::default();
        let runner = Arc::new(Runner { services, store, mode, tasks: Tasks::new(), stops, leaving });

        tokio::spawn(runner.clone().dispatch(wakes));
        runner
    }

    /// Waits for the tools that are running. No turn takes another step while the guard lives.
    pub async fn pause_between_steps(&self) -> RwLockWriteGuard<'_, ()> {
        self.leaving.cancel();
        self.services.steps.write().await
    }

    /// Drops every running turn. Their rows stay in the inbox.
    pub async fn close(&self) {
        self.tasks.close().await;
    }

    async fn dispatch(self: Arc<Self>, mut wakes: Wakes) {
        loop {
            match wakes.next().await {
                Wake::Session(session) => self.wake(session),
                Wake::Stop(session, turn, kind) => {
                    self.forget_stops_of_ended_turns();
                    self.stops.insert(turn, kind);
                    self.wake(session);
                }
                Wake::Everything => self.wake_all(),
                Wake::Log(_) | Wake::Chat(_) | Wake::Jobs | Wake::Tokens | Wake::Lenders | Wake::Purge => {}
            }
        }
    }

    /// Every process hears of a stop, and only the one that runs the turn removes it.
    fn forget_stops_of_ended_turns(&self) {
        let turns: Vec<_> = self.stops.iter().map(|stop| *stop.key()).collect();
        for turn in turns {
            if let Ok(None) = self.store.read(|db| db.turn(turn)) {
                self.stops.remove(&turn);
            }
        }
    }

    fn wake(self: &Arc<Self>, session: SessionId) {
        self.tasks.wake(session, |()| {}, |session| SessionTask { runner: self.clone(), session, due: None });
    }

    fn wake_all(self: &Arc<Self>) {
        self.tasks.wake_active();
        match self.store.read(Db::busy_sessions) {
            Ok(sessions) => sessions.into_iter().for_each(|session| self.wake(session)),
            Err(error) => tracing::error!("cannot read the inbox: {error:#}"),
        }
    }

    fn front_if_ours(&self, db: &Db, session: &SessionId) -> Result<Option<Turn>> {
        let is_ours = matches!(self.mode, Mode::Gateway(_)) || db.is_involved_in(session)?;
        if is_ours { db.front(session) } else { Ok(None) }
    }
}

struct SessionTask {
    runner: Arc<Runner>,
    session: SessionId,
    /// Another process's turn that it should have begun or ended by now, and since when.
    due: Option<(Turn, Instant)>,
}

enum Step {
    Idle,
    Again,
    Wait(Duration),
}

impl Worker<()> for SessionTask {
    async fn work(&mut self, changes: &mut watch::Receiver<()>) {
        let closing = self.runner.tasks.closing().clone();
        closing.run_until_cancelled(self.drain(changes)).await;
    }
}

impl SessionTask {
    async fn drain(&mut self, changes: &mut watch::Receiver<()>) {
        loop {
            changes.mark_unchanged();
            let pause = match self.step(changes).await {
                Ok(Step::Idle) => return,
                Ok(Step::Again) => continue,
                Ok(Step::Wait(pause)) => pause,
                Err(error) => {
                    tracing::error!(session = %self.session, "cannot run the session: {error:#}");
                    AFTER_AN_ERROR
                }
            };
            tokio::time::timeout(pause, changes.changed()).await.ok();
        }
    }

    async fn step(&mut self, changes: &watch::Receiver<()>) -> Result<Step> {
        let runner = self.runner.clone();
        let store = &runner.store;
        let read =
            |db: &Db| Ok((runner.front_if_ours(db, &self.session)?, db.is_being_copied(&self.session)?));
        let (Some(front), is_being_copied) = store.read(read)? else {
            return Ok(Step::Idle);
        };
        if front.runner != store.me() && store.is_alive(front.runner) && !self.is_overdue(&front) {
            return Ok(Step::Wait(LIVENESS_POLL));
        }
        if is_being_copied {
            Box::pin(store.finish_forks()).await?;
        }
        let config = runner.services.settings.current();
        if let Some(claimed) = store.write_lazily_retrying(move |db| goal::claim(db, &config, &front)).await?
        {
            let span = crate::trace::turn(Some(&self.session), Some(claimed.id));
            Box::pin(turn::run(&runner, claimed, changes.clone())).instrument(span).await?;
        }
        Ok(Step::Again)
    }

    fn is_overdue(&mut self, front: &Turn) -> bool {
        self.due.take_if(|(seen, _)| seen != front);
        let is_due = front.is_stopped() || !front.has_begun();
        is_due && self.due.get_or_insert_with(|| (front.clone(), Instant::now())).1.elapsed() > RESPONSE_TIME
    }
}
