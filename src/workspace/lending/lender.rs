//! The process that lends folders. It outlasts its connections, and knows nothing of how they are made.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::sync::{Notify, OwnedMutexGuard};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::frames::{Call, CallError, FromVisit, Id, Instruction, Report, ToVisit, TurnSetup};
use super::{loan, look, visit};
use crate::config::{Approval, Config, Network, Paths};
use crate::domain::{LenderId, Person, SessionId};
use crate::store::{Db, LenderKind, LentProcess, Offer, Process, Store, blob_hash};
use crate::sync::lock;
use crate::workspace::{Local, browser, process};

/// How often the commands in the background are looked at.
const PROCESS_POLL: Duration = Duration::from_millis(250);
/// How many calls stay known after the server is done with them, in case a copy is still on its way.
const SETTLED_KEPT: usize = 1000;

pub struct Lender {
    pub offer: Offer,
    /// This machine's own state folder and settings.
    pub(super) paths: Paths,
    /// Checkpoints and processes of one server's turns. All of this machine's lenders share it.
    pub(super) store: Store,
    pub(super) leaving: CancellationToken,
    state: Mutex<State>,
    has_news: Notify,
    visits: TaskTracker,
    calls: TaskTracker,
}

#[derive(Default)]
struct State {
    visits: HashMap<Id, OpenVisit>,
    sessions: HashMap<SessionId, Arc<tokio::sync::Mutex<()>>>,
    /// The calls with effects that this process has begun, each after its visit.
    begun: HashSet<(Id, Id)>,
    /// Those of them that the server is done with, oldest first.
    settled: VecDeque<(Id, Id)>,
    /// `None` between connections. The server asks again for all that it missed.
    outbox: Option<Vec<(Id, FromVisit)>>,
    /// The tags of the processes whose end the server has yet to hear of.
    tracked: Vec<i64>,
    /// What it has heard of them on this connection.
    reported: Vec<LentProcess>,
}

impl State {
    fn settle(&mut self, call: (Id, Id)) {
        if self.begun.contains(&call) {
            self.settled.push_back(call);
        }
        if self.settled.len() > SETTLED_KEPT
            && let Some(oldest) = self.settled.pop_front()
        {
            self.begun.remove(&oldest);
        }
    }
}

struct OpenVisit {
    session: SessionId,
    frames: UnboundedSender<ToVisit>,
    /// The server has come back for it on this connection.
    is_claimed: bool,
}

impl Lender {
    /// `server` is that one's identity, and `folders` are free of links.
    pub async fn open(
        config: &Config,
        server: &str,
        machine: String,
        kind: LenderKind,
        folders: Vec<PathBuf>,
    ) -> Result<Arc<Lender>> {
        let paths = config.paths.clone();
        paths.create_home()?;
        let store = Store::open(&Paths {
            home: paths.lent().join(&blob_hash(server.as_bytes())[..16]),
            ..paths.clone()
        })?;
        store.sweep_lock_files();
        process::clean_up(&store).await?;
        let has_browser =
            loan::may_leave_sandbox(config) && browser::find(&process::folders_on_path()).is_some();
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or_default();
        let offer = Offer {
            machine,
            identity: store.identity().await?,
            kind,
            folders,
            home,
            has_browser,
            has_checkpoint_ids: true,
        };
        let (leaving, state, has_news, visits, calls) = Default::default();
        let lender = Arc::new(Lender { offer, paths, store, leaving, state, has_news, visits, calls });
        lender.complete_abandoned_turns()?;
        Ok(lender)
    }

    /// A visit with no calls completes the checkpoint that a killed lender left open.
    fn complete_abandoned_turns(self: &Arc<Self>) -> Result<()> {
        for session in self.store.read(Db::busy_sessions)? {
            let (turns, folder) =
                self.store.read(|db| Ok((db.queue(&session)?, db.session(&session)?.cwd)))?;
            for abandoned in turns.into_iter().filter(|turn| !self.store.is_alive(turn.runner)) {
                let turn = TurnSetup {
                    session: session.clone(),
                    id: abandoned.id,
                    person: Person::owner(),
                    folder: folder.clone().map(|folder| folder.path).unwrap_or_default(),
                    approval: Approval::Auto,
                    network: Network::Open,
                    network_hosts: Vec::new(),
                };
                self.visits.spawn(visit::serve(
                    self.clone(),
                    fastrand::u64(..),
                    turn,
                    mpsc::unbounded_channel().1,
                ));
            }
        }
        Ok(())
    }

    pub fn id(&self) -> LenderId {
        LenderId(self.store.me().0)
    }

    pub fn connected(&self) {
        let mut state = lock(&self.state);
        (state.outbox, state.reported) = (Some(Vec::new()), Vec::new());
        state.visits.values_mut().for_each(|visit| visit.is_claimed = false);
    }

    /// Calls go on meanwhile.
    pub fn disconnected(&self) {
        lock(&self.state).outbox = None;
    }

    /// For a while after connecting: a turn that has not come back by then has given its calls up.
    pub fn end_unclaimed_visits(&self) {
        lock(&self.state).visits.retain(|_, visit| visit.is_claimed);
    }

    pub fn hear(self: &Arc<Self>, instruction: Instruction) {
        let (id, frame) = match instruction {
            Instruction::ToVisit(id, frame) => (id, *frame),
            Instruction::Stop(tags) => return drop(tokio::spawn(self.clone().stop(tags))),
        };
        let mut state = lock(&self.state);
        if let ToVisit::Forget(call) = frame {
            state.settle((id, call));
        }
        let visits = &mut state.visits;
        match &frame {
            ToVisit::End => _ = visits.remove(&id),
            ToVisit::Look { turn, look } => {
                _ = tokio::spawn(look::answer(self.clone(), id, turn.clone(), *look))
            }
            ToVisit::Begin { turn, .. } => {
                // A session has one turn at a time, so any other of its visits is over.
                visits.retain(|other, visit| *other == id || visit.session != turn.session);
                let open = || {
                    let (frames, heard) = mpsc::unbounded_channel();
                    self.visits.spawn(visit::serve(self.clone(), id, turn.clone(), heard));
                    OpenVisit { session: turn.session.clone(), frames, is_claimed: true }
                };
                visits.entry(id).or_insert_with(open).is_claimed = true;
            }
            _ => {}
        }
        if let Some(visit) = visits.get(&id) {
            visit.frames.send(frame).ok();
        }
    }

    async fn stop(self: Arc<Self>, tags: Vec<i64>) -> Result<usize> {
        let mut processes = self.store.read(Db::processes)?;
        processes.retain(|process| tags.contains(&process.tag));
        process::stop(&self.store, processes, "stopped").await
    }

    pub(super) async fn lock_session(&self, session: &SessionId) -> OwnedMutexGuard<()> {
        let session = {
            let sessions = &mut lock(&self.state).sessions;
            sessions.retain(|_, session| Arc::strong_count(session) > 1);
            sessions.entry(session.clone()).or_default().clone()
        };
        session.lock_owned().await
    }

    /// The lender does not exit while the token lives. `None` if it is exiting: the call is left to another.
    pub(super) fn admit(
        &self,
        visit: Id,
        id: Id,
        call: &Call,
    ) -> Result<Option<TaskTrackerToken>, CallError> {
        let begun = &mut lock(&self.state).begun;
        if begun.contains(&(visit, id)) {
            return Err(CallError::Forgotten);
        } else if call.has_effects() && self.leaving.is_cancelled() {
            return Ok(None);
        }
        begun.extend(call.has_effects().then_some((visit, id)));
        Ok(Some(self.calls.token()))
    }

    pub(super) fn send(&self, visit: Id, frame: FromVisit) {
        if let Some(outbox) = &mut lock(&self.state).outbox {
            outbox.push((visit, frame));
        }
        self.has_news.notify_one();
    }

    /// Has the server told of a process that is still on record. Gives its tag, or 0.
    pub(super) fn track(&self, local: &Local, id: i64) -> Result<i64> {
        let processes = self.store.read(|db| db.processes_of(&local.session, &local.person))?;
        let tag = processes.iter().find(|process| process.id == id).map(|process| process.tag);
        lock(&self.state).tracked.extend(tag);
        Ok(tag.unwrap_or_default())
    }

    pub fn heartbeat(&self) -> Report {
        Report {
            siblings: self.store.others().into_iter().map(|other| LenderId(other.0)).collect(),
            ..Report::default()
        }
    }

    /// For after [`Lender::close`].
    pub fn last_report(&self) -> Report {
        Report { begun: Some(lock(&self.state).begun.iter().copied().collect()), ..self.heartbeat() }
    }

    /// Returns when there may be something to report.
    pub async fn await_news(&self) {
        let pause = if lock(&self.state).tracked.is_empty() { Duration::MAX } else { PROCESS_POLL };
        tokio::time::timeout(pause, self.has_news.notified()).await.ok();
    }

    /// `None` if there is nothing new. Call [`Lender::delivered`] once the server has it.
    pub fn report(&self) -> Result<Option<Report>> {
        let mut state = lock(&self.state);
        let tracked = self.store.read(|db| {
            state
                .tracked
                .iter()
                .filter_map(|tag| db.process_tagged(*tag).transpose())
                .collect::<Result<Vec<_>>>()
        })?;
        state.tracked = tracked.iter().map(|process| process.tag).collect();
        let describe = |Process { tag, session, command, status, outcome, .. }| {
            Some(LentProcess { tag, session: session?, command, status, outcome })
        };
        let processes: Vec<_> = tracked.into_iter().filter_map(describe).collect();
        let frames = state.outbox.as_mut().map(std::mem::take).unwrap_or_default();
        let processes = (processes != state.reported).then_some(processes);
        Ok((processes.is_some() || !frames.is_empty()).then(|| Report {
            processes,
            frames,
            ..self.heartbeat()
        }))
    }

    pub fn delivered(&self, report: Report) {
        let Some(processes) = report.processes else { return };
        let (ended, running): (Vec<_>, Vec<_>) =
            processes.into_iter().partition(|process| process.status.is_some());
        let mut state = lock(&self.state);
        state.tracked.retain(|tag| ended.iter().all(|process| process.tag != *tag));
        state.reported = running;
    }

    /// Takes no more work, and waits for the calls that are running.
    pub async fn finish_calls(&self) {
        self.leaving.cancel();
        self.calls.close();
        self.calls.wait().await;
    }

    /// Stops whatever still runs, and completes the checkpoints.
    pub async fn close(&self) {
        self.leaving.cancel();
        lock(&self.state).visits.clear();
        self.visits.close();
        self.visits.wait().await;
        process::stop_own(&self.store).await.ok();
    }
}
