//! The thread that owns the writing connection. Writes that wait together share one commit.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use tokio::sync::oneshot;

use super::wakes::Announcer;
use super::{Db, Wake};
use crate::sync::lock;

/// For writes that came with no wake-up.
const POLL: Duration = Duration::from_millis(500);
const LARGEST_BATCH: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    Synced,
    Lazy,
}

/// Does a write, or is told why it cannot. What it returns hands over the result after the commit.
type Write = Box<dyn FnOnce(Result<&Db>) -> Report + Send>;
type Report = Box<dyn FnOnce(Result<()>)>;

enum Order {
    Write(Durability, Write),
    PollNow,
    Stop,
}

pub struct Writer {
    orders: mpsc::Sender<Order>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

pub fn closed() -> anyhow::Error {
    anyhow!("Baton is shutting down")
}

impl Writer {
    pub fn start(db: Db, announcer: Announcer) -> Result<Writer> {
        let (orders, taken) = mpsc::channel();
        let version = data_version(&db);
        let worker = Worker { db, announcer, version, mode: Durability::Synced };
        let thread = std::thread::Builder::new().name("store".into()).spawn(move || worker.serve(&taken))?;
        Ok(Writer { orders, thread: Mutex::new(Some(thread)) })
    }

    /// The write is queued at once, and is done even if the future is dropped.
    pub fn submit<T: Send + 'static, F: FnOnce(&Db) -> Result<T> + Send + 'static>(
        &self,
        durability: Durability,
        write: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        let (reply, replied) = oneshot::channel();
        let write: Write = Box::new(move |db| {
            let outcome = db.and_then(|db| db.atomically(write));
            Box::new(move |commit| drop(reply.send(outcome.and_then(|value| commit.map(|()| value)))))
        });
        self.orders.send(Order::Write(durability, write)).ok();
        async { replied.await.map_err(|_| closed())? }
    }

    pub fn stop(&self) {
        self.orders.send(Order::Stop).ok();
        let thread = lock(&self.thread).take();
        if let Some(thread) = thread.filter(|thread| thread.thread().id() != std::thread::current().id()) {
            thread.join().ok();
        }
    }
}

impl Db {
    /// Undoes whatever `write` did if it fails or panics, and leaves the rest of the transaction be.
    pub fn atomically<T>(&self, write: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        self.run("SAVEPOINT write", [])?;
        let outcome = catch_unwind(AssertUnwindSafe(|| write(self)));
        let outcome = outcome.unwrap_or_else(|_| Err(anyhow!("a bug in Baton cut a write short")));
        // After a full disk SQLite has rolled everything back by itself.
        if !self.connection.is_autocommit() {
            if outcome.is_err() {
                self.run("ROLLBACK TO write", [])?;
            }
            self.run("RELEASE write", [])?;
        }
        outcome
    }
}

struct Worker {
    db: Db,
    announcer: Announcer,
    version: Option<i64>,
    mode: Durability,
}

impl Worker {
    fn serve(mut self, orders: &mpsc::Receiver<Order>) {
        let mut polled = Instant::now();
        loop {
            let first = match orders.recv_timeout(POLL.saturating_sub(polled.elapsed())) {
                Ok(order) => order,
                Err(RecvTimeoutError::Timeout) => Order::PollNow,
                Err(RecvTimeoutError::Disconnected) => Order::Stop,
            };
            let (mut batch, mut stop) = (Vec::new(), false);
            for order in std::iter::once(first).chain(orders.try_iter()).take(LARGEST_BATCH) {
                match order {
                    Order::Write(durability, write) => batch.push((durability, write)),
                    Order::PollNow => {}
                    Order::Stop => stop = true,
                }
            }
            if !batch.is_empty() {
                self.commit(batch);
            }
            if stop {
                return;
            }
            if polled.elapsed() >= POLL {
                polled = Instant::now();
                self.notice_other_processes();
            }
        }
    }

    fn notice_other_processes(&mut self) {
        let version = data_version(&self.db);
        if std::mem::replace(&mut self.version, version) != version {
            self.announcer.announce_here(Wake::Everything);
        }
    }

    fn commit(&mut self, batch: Vec<(Durability, Write)>) {
        let synced = batch.iter().any(|(durability, _)| *durability == Durability::Synced);
        let begun = self.begin(if synced { Durability::Synced } else { Durability::Lazy });
        let open = || match &begun {
            Ok(()) if self.db.connection.is_autocommit() => Err(rolled_back()),
            Ok(()) => Ok(&self.db),
            Err(error) => Err(copy_of(error)),
        };
        let reports: Vec<Report> = batch.into_iter().map(|(_, write)| write(open())).collect();
        let committed = open().and_then(|db| db.sync_clock().and_then(|()| db.run("COMMIT", [])));
        if !self.db.connection.is_autocommit() {
            self.db.run("ROLLBACK", []).ok();
        }
        for report in reports {
            report(committed.as_ref().map(drop).map_err(copy_of));
        }
        let (mut wakes, mut seen) = (self.db.wakes.take(), HashSet::new());
        wakes.retain(|wake| seen.insert(wake.clone()));
        if committed.is_ok() {
            self.announcer.announce(&wakes);
        }
    }

    fn begin(&mut self, mode: Durability) -> Result<()> {
        if self.mode != mode {
            let level = if mode == Durability::Synced { "FULL" } else { "NORMAL" };
            self.db.connection.pragma_update(None, "synchronous", level)?;
            self.mode = mode;
        }
        self.db.run("BEGIN IMMEDIATE", []).map(drop)
    }
}

fn data_version(db: &Db) -> Option<i64> {
    db.value("PRAGMA data_version", []).ok().flatten()
}

/// Each write in a batch gets its own error, with the code that tells whether the fault may pass.
fn copy_of(error: &anyhow::Error) -> anyhow::Error {
    match error.chain().find_map(|cause| cause.downcast_ref::<rusqlite::ffi::Error>()) {
        Some(code) => anyhow::Error::new(*code),
        None => anyhow!("{error:#}"),
    }
}

fn rolled_back() -> anyhow::Error {
    rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_FULL).into()
}
