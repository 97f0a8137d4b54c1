//! Delivery: a task for each chat that is owed something, so that one stuck chat delays no other.

mod chat;
mod message;
mod pace;
mod preview;
mod progress;
mod thread;

use std::collections::HashMap;
use std::sync::Arc;

use baton_api::{Adapter, Id, Origin};
use dashmap::DashMap;
use tokio::sync::{Semaphore, mpsc};

use crate::config::Settings;
use crate::domain::{Address, Platform};
use crate::runner::ChatTurn;
use crate::store::{Db, Store, Wake, Wakes};
use crate::tasks::Tasks;
use chat::ChatTask;
use pace::Paces;

const MAX_DIRECT_CHANNELS: usize = 20_000;
/// Over all chats. One that finds no slot goes without until its next renewal.
const TYPING_CALLS_A_SECOND: usize = 64;
/// Messages and drafts on their way to one platform. Each holds a connection.
const SENDS_AT_ONCE: usize = 256;

pub struct Delivery {
    store: Store,
    settings: Settings,
    /// Those that are listening.
    adapters: DashMap<Platform, Arc<dyn Adapter>>,
    /// Each holds the turn to show in its chat.
    tasks: Tasks<Address, Option<ChatTurn>>,
    paces: Paces,
    /// A call holds its slot for at least a second.
    typing_slots: Arc<Semaphore>,
    send_slots: HashMap<Platform, Semaphore>,
    /// The channel of each account's direct chat.
    direct_channels: DashMap<(Platform, Id), Id>,
}

impl Delivery {
    pub fn start(
        store: Store,
        settings: Settings,
        turns: mpsc::UnboundedReceiver<ChatTurn>,
    ) -> Arc<Delivery> {
        let wakes = store.wakes();
        let (adapters, paces, direct_channels) = Default::default();
        let typing_slots = Arc::new(Semaphore::new(TYPING_CALLS_A_SECOND));
        let send_slots = Platform::all().map(|platform| (platform, Semaphore::new(SENDS_AT_ONCE))).collect();
        let delivery = Arc::new(Delivery {
            store,
            settings,
            adapters,
            tasks: Tasks::new(),
            paces,
            typing_slots,
            send_slots,
            direct_channels,
        });
        tokio::spawn(delivery.clone().dispatch(wakes, turns));
        delivery
    }

    pub async fn close(&self) {
        self.tasks.close().await;
    }

    pub fn connect(self: &Arc<Self>, platform: Platform, adapter: Arc<dyn Adapter>) {
        self.adapters.insert(platform, adapter);
        self.wake_all();
    }

    pub fn disconnect(&self, platform: Platform) {
        self.adapters.remove(&platform);
    }

    /// Saves asking the platform for a direct chat that has just spoken.
    pub fn learn(&self, platform: Platform, origin: &Origin) {
        if origin.space.is_none() && origin.chat.id != origin.user {
            // Strangers add to it too.
            if self.direct_channels.len() >= MAX_DIRECT_CHANNELS {
                self.direct_channels.clear();
            }
            self.direct_channels.insert((platform, origin.user.clone()), origin.chat.id.clone());
        }
    }

    async fn dispatch(self: Arc<Self>, mut wakes: Wakes, mut turns: mpsc::UnboundedReceiver<ChatTurn>) {
        loop {
            tokio::select! {
                Some(turn) = turns.recv() => self.wake(turn.chat.clone(), |shown| *shown = Some(turn)),
                wake = wakes.next() => match wake {
                    Wake::Chat(chat) => self.wake(chat, |_| {}),
                    Wake::Everything => self.wake_all(),
                    _ => {}
                },
            }
        }
    }

    fn wake(self: &Arc<Self>, chat: Address, update: impl FnOnce(&mut Option<ChatTurn>)) {
        self.tasks.wake(chat, update, |chat| ChatTask::new(self.clone(), chat));
    }

    fn wake_all(self: &Arc<Self>) {
        match self.store.read(Db::chats_owed) {
            Ok(chats) => chats.into_iter().for_each(|chat| self.wake(chat, |_| {})),
            Err(error) => tracing::error!("cannot read the outbox: {error:#}"),
        }
    }
}
