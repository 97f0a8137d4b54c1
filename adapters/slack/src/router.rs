//! Gives each event to its channel's lane, acknowledges it once it is stored, and finds the bot's chats.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use baton_api::http::backoff;
use baton_api::{Host, Id, Store, until_stored};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::api::Api;
use crate::event::{Action, Event};
use crate::history::Reader;
use crate::identity::Identity;
use crate::inbound::{self, Context};
use crate::lane::{Job, Lane};
use crate::names::NameCache;
use crate::socket::{Ack, Arrival};
use crate::state::{self, ACTION, CHANNEL, Channel, LISTED};
use crate::text::Names;
use crate::ts::Ts;

/// Of Slack's three seconds, the rest is left for saving the action.
const ACTION_WAIT: Duration = Duration::from_millis(1500);
const READERS: usize = 4;

pub struct Shared {
    pub api: Arc<Api>,
    pub host: Arc<dyn Host>,
    pub store: Store,
    pub me: String,
    pub mention_only: bool,
    pub names: NameCache,
    /// How many sockets have opened.
    pub connections: AtomicU64,
    /// Turns to read the history of a channel in which nobody waits.
    pub readers: Semaphore,
}

impl Shared {
    async fn recall_all<T: DeserializeOwned>(&self, prefix: &str) -> BTreeMap<String, T> {
        until_stored(&*self.host, || async { self.store.recall_all(prefix) }).await
    }
}

type Outcome = oneshot::Receiver<Option<&'static str>>;

struct Listing {
    began: Ts,
    chats: Vec<Value>,
    is_whole: bool,
}

pub struct Router {
    shared: Arc<Shared>,
    lanes: HashMap<String, UnboundedSender<Job>>,
    /// The saved channels that have no lane yet.
    saved: BTreeMap<String, Channel>,
    listed: Ts,
    /// The channels that had a lane when the running listing began.
    known: Vec<String>,
    listing: JoinSet<Listing>,
    tasks: JoinSet<()>,
}

impl Router {
    pub async fn start(api: Arc<Api>, host: Arc<dyn Host>, me: Identity, mention_only: bool) -> Router {
        let store = state::open(host.clone(), &me).await;
        let listed = match until_stored(&*host, || async { store.recall(LISTED) }).await {
            Some(listed) => listed,
            None => {
                let first_start = api.now();
                until_stored(&*host, || store.save(LISTED, &first_start)).await;
                first_start
            }
        };
        let (names, connections, lanes, known, listing, tasks) = Default::default();
        let readers = Semaphore::new(READERS);
        let shared =
            Arc::new(Shared { api, host, store, me: me.user, mention_only, names, connections, readers });
        let saved = shared.recall_all(CHANNEL).await;
        Router { shared, lanes, saved, listed, known, listing, tasks }
    }

    pub async fn run(mut self, mut arrivals: UnboundedReceiver<Arrival>) -> Infallible {
        let mut actions = self.shared.recall_all::<Action>(ACTION).await;
        loop {
            tokio::select! {
                Some(arrival) = arrivals.recv() => match arrival {
                    Arrival::Connected => {
                        self.catch_up();
                        std::mem::take(&mut actions).into_values().for_each(|action| self.restore(action));
                    }
                    Arrival::Envelope { kind, payload, ack } => self.receive(&kind, &payload, ack),
                },
                Some(listing) = self.listing.join_next() => if let Ok(listing) = listing {
                    self.adopt(listing).await;
                },
                Some(_) = self.tasks.join_next() => {}
                else => std::future::pending().await,
            }
        }
    }

    fn give(&mut self, id: &str, job: Job) {
        let lane = self.lanes.entry(id.into()).or_insert_with(|| {
            let state =
                self.saved.remove(id).unwrap_or(Channel { cursor: self.listed, ..Channel::default() });
            let (lane, jobs) = unbounded_channel();
            self.tasks.spawn(Lane::new(self.shared.clone(), id.into(), state, jobs).run());
            lane
        });
        lane.send(job).ok();
    }

    fn queue(&mut self, channel: &str, event: Event) -> Outcome {
        let (done, outcome) = oneshot::channel();
        self.give(channel, Job::Handle(Box::new(event), done));
        outcome
    }

    fn receive(&mut self, kind: &str, payload: &Value, ack: Ack) {
        let shared = self.shared.clone();
        let Some((channel, event)) = Event::read(kind, payload, shared.api.now()) else {
            return ack.send(None);
        };
        let context = Context { me: &shared.me, channel: &channel, is_joined: false, names: &Names::new() };
        let input = inbound::input(&event, &context);
        input.iter().for_each(|input| shared.host.arrived(input));
        let action = if let Event::Action(action) = &event { Some(action.clone()) } else { None };
        let outcome = self.queue(&channel, event);
        match (input, action) {
            (None, _) => ack.send(None),
            (Some(input), Some(action)) if shared.host.admits(&input.origin) => {
                self.tasks.spawn(acknowledge_in_time(shared, action, outcome, ack));
            }
            // Nothing of a stranger's is saved here, and they are told nothing.
            (Some(_), Some(_)) => {
                self.tasks.spawn(async {
                    timeout(ACTION_WAIT, outcome).await.ok();
                    ack.send(None);
                });
            }
            // If this is late, Slack sends the message again, and history has it too.
            (Some(_), None) => {
                self.tasks.spawn(async { outcome.await.map(|_| ack.send(None)).unwrap_or_default() });
            }
        }
    }

    fn restore(&mut self, action: Action) {
        let shared = self.shared.clone();
        let outcome = self.queue(&action.channel, Event::Action(action.clone()));
        self.tasks.spawn(async move {
            if outcome.await.is_ok() {
                shared.store.forget(&action_key(&action)).await.ok();
            }
        });
    }

    /// From here on, each lane reads its history before it handles another event.
    fn catch_up(&mut self) {
        self.shared.connections.fetch_add(1, Ordering::SeqCst);
        self.known = self.lanes.keys().chain(self.saved.keys()).cloned().collect();
        self.known.clone().iter().for_each(|id| self.give(id, Job::Wake));
        self.listing = JoinSet::new();
        self.listing.spawn(list(self.shared.api.clone()));
    }

    async fn adopt(&mut self, Listing { began, chats, is_whole }: Listing) {
        let (shared, known) = (self.shared.clone(), std::mem::take(&mut self.known));
        let (accounts, is_pairing) = (shared.host.accounts(), shared.host.is_pairing());
        let is_wanted = |chat: &&Value| {
            is_pairing || chat["user"].as_str().is_none_or(|user| accounts.contains(&Id::from(user)))
        };
        let wanted: Vec<_> = chats.iter().filter(is_wanted).filter_map(|chat| chat["id"].as_str()).collect();
        for gone in known.iter().filter(|id| is_whole && chats.iter().all(|chat| chat["id"] != **id)) {
            self.give(gone, Job::Forget);
        }
        wanted.iter().for_each(|id| self.give(id, Job::Wake));
        let saved = shared.recall_all::<Channel>(CHANNEL).await;
        // The time moves on only when no chat needs it any more, since each has a cursor of its own.
        if is_whole && wanted.iter().all(|id| saved.contains_key(*id)) {
            self.listed = began;
            self.tasks.spawn(async move { shared.store.save(LISTED, &began).await.unwrap_or_default() });
        }
    }
}

fn action_key(action: &Action) -> String {
    format!("{ACTION}{}", action.id)
}

/// Slack sends no command or press again, so one that has to wait is saved and then acknowledged.
async fn acknowledge_in_time(shared: Arc<Shared>, action: Action, mut outcome: Outcome, ack: Ack) {
    let outcome = match timeout(ACTION_WAIT, &mut outcome).await {
        Ok(outcome) => outcome,
        Err(_) if shared.store.save(&action_key(&action), &action).await.is_ok() => {
            ack.send(None);
            if outcome.await.is_ok() {
                shared.store.forget(&action_key(&action)).await.ok();
            }
            return;
        }
        Err(_) => outcome.await,
    };
    if let Ok(answer) = outcome {
        ack.send(answer);
    }
}

/// Direct chats are listed apart, so that a scope that groups lack does not hide them.
async fn list(api: Arc<Api>) -> Listing {
    let mut listing = Listing { began: api.now(), chats: Vec::new(), is_whole: true };
    let reader = Reader { api: &api, is_patient: true };
    for types in ["im", "public_channel,private_channel,mpim"] {
        for failures in 0.. {
            match reader.chats(types).await {
                Ok(chats) => listing.chats.extend(chats),
                Err(failure) => {
                    tracing::warn!("cannot list the bot's chats on Slack: {}", failure.error);
                    if failure.error.is_transient() {
                        sleep(backoff(failures)).await;
                        continue;
                    }
                    listing.is_whole = false;
                }
            }
            break;
        }
    }
    listing
}
