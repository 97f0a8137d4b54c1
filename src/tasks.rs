//! One task for each key that has work: a busy session, or a chat that is owed a message.

use std::hash::Hash;
use std::sync::Arc;

use dashmap::DashMap;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// `V` is the latest word for a task, where a wake-up carries one.
pub struct Tasks<K, V = ()> {
    active: Arc<DashMap<K, watch::Sender<V>>>,
    closing: CancellationToken,
    /// Each task holds a receiver.
    running: watch::Sender<()>,
}

pub trait Worker<V>: Send + 'static {
    /// Returns when there is nothing to do. It marks `wakes` as seen before each look for work.
    fn work(&mut self, wakes: &mut watch::Receiver<V>) -> impl Future<Output = ()> + Send;
}

impl<K: Clone + Eq + Hash + Send + Sync + 'static, V: Default + Send + Sync + 'static> Tasks<K, V> {
    pub fn new() -> Tasks<K, V> {
        Tasks { active: Arc::default(), closing: CancellationToken::new(), running: watch::Sender::new(()) }
    }

    /// Wakes the key's task, or starts one with `worker`.
    pub fn wake<W: Worker<V>>(&self, key: K, update: impl FnOnce(&mut V), worker: impl FnOnce(K) -> W) {
        if !self.closing.is_cancelled() {
            let start = || self.spawn(key.clone(), worker(key.clone()));
            self.active.entry(key.clone()).or_insert_with(start).send_modify(update);
        }
    }

    fn spawn(&self, key: K, mut worker: impl Worker<V>) -> watch::Sender<V> {
        let (sender, mut wakes) = watch::channel(V::default());
        let active = self.active.clone();
        let closing = self.closing.clone();
        let running = self.running.subscribe();
        tokio::spawn(async move {
            let _running = running;
            loop {
                worker.work(&mut wakes).await;
                // Work that came after the last look has marked `wakes` by now, or will start a new task.
                let is_done = |_: &K, _: &_| closing.is_cancelled() || !wakes.has_changed().unwrap_or(false);
                if active.remove_if(&key, is_done).is_some() {
                    return;
                }
            }
        });
        sender
    }

    pub fn wake_active(&self) {
        self.active.iter().for_each(|task| task.send_modify(|_| {}));
    }

    /// Cancelled by [`Tasks::close`]. Each worker decides what it finishes first.
    pub fn closing(&self) -> &CancellationToken {
        &self.closing
    }

    /// Starts no more tasks, and waits for those that run.
    pub async fn close(&self) {
        self.closing.cancel();
        self.running.closed().await;
    }
}
