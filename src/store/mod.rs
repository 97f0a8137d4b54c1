//! The only place with SQL. Each file adds the operations on its tables to [`Db`].

mod access;
mod approvals;
mod batches;
mod chat_messages;
mod chats;
mod checkpoints;
mod clock;
mod columns;
mod expiry;
mod facts;
mod gateway_lock;
mod goals;
mod grants;
mod hermes;
mod inbox;
mod job_runs;
mod jobs;
mod ledger;
mod lenders;
mod log;
mod mirror;
mod notes;
mod open;
mod outbox;
mod platform_health;
mod previews;
mod process_lock;
mod processes;
mod providers;
mod raises;
mod rescue;
mod restore;
mod search;
mod search_index;
mod seen;
mod sent_files;
mod sessions;
pub mod snapshot;
mod talk;
mod timezones;
mod tokens;
mod upgrade;
mod wakes;
mod watchers;
mod web_listener;
mod webhook_deliveries;
mod writer;

use std::cell::RefCell;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use rusqlite::types::FromSql;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, Row};
use serde::de::DeserializeOwned;

pub use approvals::{ApprovalMessage, Decision, OpenApproval};
pub use chat_messages::{EditOffer, StoredMessage};
pub use checkpoints::{Record, RecordKind};
pub use gateway_lock::{GatewayLock, gateway_is_running};
pub use hermes::{HermesDb, HermesMessage, HermesSession};
pub use inbox::{StopKind, Turn};
pub use job_runs::{Run, RunState};
pub use jobs::{Action, Alert, Destination, Job};
pub use ledger::{Grouping, LastOutcomes, Payer, Selection, Total};
pub use lenders::{LenderKind, LenderRow, LentProcess, Offer};
pub use log::blob_hash;
pub use notes::MAX_NOTE_CHARS;
pub use outbox::{NewThread, OutboundMessage, OutboxRow};
pub use platform_health::PlatformHealth;
pub use previews::Preview;
pub use process_lock::local_address;
pub use processes::Process;
pub use providers::{Cooldown, ModelFacts, ToolFix};
pub use raises::{CapId, Hold, Raise};
pub use restore::{Restored, copy_database, is_sound};
pub use sessions::Session;
pub use tokens::{SignInCode, Token};
pub use wakes::{LogWakes, Wake, Wakes};
pub use watchers::PassingEvent;
pub use webhook_deliveries::{RATE_WINDOW, WebhookDelivery};

use crate::config::Paths;
use crate::domain::{RunnerId, SessionId};
use crate::secrets;
use crate::sync::lock;
use process_lock::ProcessLock;
use wakes::Announcer;
use writer::{Durability, Writer};

/// A handle on `state.db`. Clones share one reading and one writing connection.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    reader: Mutex<Option<Db>>,
    writer: Writer,
    announcer: Announcer,
    process: Arc<ProcessLock>,
    paths: Paths,
}

/// One connection, inside a transaction.
pub struct Db {
    connection: Connection,
    me: RunnerId,
    process: Arc<ProcessLock>,
    wakes: RefCell<Vec<Wake>>,
}

impl Store {
    pub fn open(paths: &Paths) -> Result<Store> {
        paths.create_home()?;
        open::check_not_emptied(paths)?;
        match open::unless_outdated(&paths.database())? {
            Some(writing) => Store::start(paths, writing),
            None => upgrade::upgrade(paths).and_then(|()| Store::open_copy(paths)),
        }
    }

    /// For a working copy, which is migrated without a snapshot.
    fn open_copy(paths: &Paths) -> Result<Store> {
        Store::start(paths, open::for_writing(&paths.database())?)
    }

    fn start(paths: &Paths, writing: Connection) -> Result<Store> {
        let process = Arc::new(ProcessLock::take(paths.run())?);
        let reading = Db::new(open::for_reading(&paths.database())?, &process);
        reading.clock()?.inspect(|saved| saved.resume());
        let announcer = Announcer::new(process.clone());
        let writer = Writer::start(Db::new(writing, &process), announcer.clone())?;
        Ok(Store(Arc::new(Shared {
            reader: Mutex::new(Some(reading)),
            writer,
            announcer,
            process,
            paths: paths.clone(),
        })))
    }

    /// Asks other processes to wake this one. Without that, their writes are noticed a little later.
    pub fn listen(&self) {
        if let Err(error) = self.0.announcer.listen() {
            tracing::warn!("other processes cannot wake this one, so it polls: {error}");
        }
    }

    /// What is committed from now on.
    pub fn wakes(&self) -> Wakes {
        self.0.announcer.subscribe()
    }

    /// The same for one session's log.
    pub fn log_wakes(&self, session: SessionId) -> LogWakes {
        self.0.announcer.follow_log(session)
    }

    /// Wakes every process without writing anything.
    pub fn announce(&self, wake: Wake) {
        self.0.announcer.announce(&[wake]);
    }

    /// Runs at once on a consistent view, and never waits for a writer. Calls must not nest.
    pub fn read<T>(&self, read: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        let reader = lock(&self.0.reader);
        reader.as_ref().ok_or_else(writer::closed)?.in_one_view(read)
    }

    /// A `read` that may take long. It has a thread and a connection of its own, and so delays nobody.
    pub async fn read_aside<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.0.clone();
        let read =
            move || Db::new(open::for_reading(&shared.paths.database())?, &shared.process).in_one_view(read);
        tokio::task::spawn_blocking(read).await?
    }

    /// All or nothing, and safe from a power cut once it returns.
    pub async fn write<T: Send + 'static>(
        &self,
        write: impl FnOnce(&Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.0.writer.submit(Durability::Synced, write).await
    }

    /// Like `write`, but safe from a power cut only once a later `write` has returned.
    pub async fn write_lazily<T: Send + 'static>(
        &self,
        write: impl FnOnce(&Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.0.writer.submit(Durability::Lazy, write).await
    }

    /// A lazy write that nobody waits for. It still comes before every write that is asked for later.
    pub fn write_detached(&self, write: impl FnOnce(&Db) -> Result<()> + Send + 'static) {
        let write =
            |db: &Db| write(db).inspect_err(|error| tracing::warn!("cannot write to state.db: {error:#}"));
        drop(self.0.writer.submit(Durability::Lazy, write));
    }

    /// The same, but tried again until it is stored.
    pub fn write_detached_retrying(&self, write: impl Fn(&Db) -> Result<()> + Clone + Send + Sync + 'static) {
        let (store, first_try) = (self.clone(), self.0.writer.submit(Durability::Lazy, write.clone()));
        tokio::spawn(async move {
            if first_try.await.is_err()
                && let Err(error) = store.write_lazily_retrying(write).await
            {
                tracing::warn!("cannot write to state.db: {error:#}");
            }
        });
    }

    /// A `write` that waits out a full disk or a locked database, for results that cost too much
    /// to drop.
    pub async fn write_retrying<T: Send + 'static>(
        &self,
        write: impl Fn(&Db) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        self.submit_retrying(Durability::Synced, write).await
    }

    pub async fn write_lazily_retrying<T: Send + 'static>(
        &self,
        write: impl Fn(&Db) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        self.submit_retrying(Durability::Lazy, write).await
    }

    async fn submit_retrying<T: Send + 'static>(
        &self,
        durability: Durability,
        write: impl Fn(&Db) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let write = Arc::new(write);
        let mut pause = Duration::from_millis(100);
        loop {
            let write = write.clone();
            match self.0.writer.submit(durability, move |db| write(db)).await {
                Err(error) if is_transient(&error) => {
                    tracing::warn!("cannot write to state.db, trying again: {error:#}")
                }
                outcome => return outcome,
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(5));
        }
    }

    /// Empties the write-ahead log, where deleted text would linger. `false` if it was in use.
    pub async fn scrub(&self) -> Result<bool> {
        const PAUSE: Duration = Duration::from_millis(100);
        // Writers wait for as long as a checkpoint waits for readers, so each try is short.
        let attempt = |path: std::path::PathBuf| {
            let connection = open::for_reading(&path)?;
            connection.busy_timeout(PAUSE)?;
            anyhow::Ok(
                connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, i64>(0))? == 0,
            )
        };
        for _ in 0..25 {
            let path = self.0.paths.database();
            if tokio::task::spawn_blocking(move || attempt(path)).await?? {
                return Ok(true);
            }
            tokio::time::sleep(PAUSE).await;
        }
        Ok(false)
    }

    pub fn paths(&self) -> &Paths {
        &self.0.paths
    }

    /// The other processes that have this store open.
    pub fn others(&self) -> Vec<RunnerId> {
        self.0.process.others().filter(|other| self.is_alive(*other)).collect()
    }

    pub fn me(&self) -> RunnerId {
        self.0.process.id
    }

    pub fn is_alive(&self, runner: RunnerId) -> bool {
        self.0.process.sees_alive(runner)
    }

    /// Removes the lock files that killed processes left behind.
    pub fn sweep_lock_files(&self) {
        self.0.process.sweep();
    }

    /// Finishes pending writes and folds the write-ahead log into `state.db` if no one else has it open.
    pub fn close(&self) {
        lock(&self.0.reader).take();
        self.0.writer.stop();
        self.0.process.release();
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.reader.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        self.writer.stop();
        self.process.release();
    }
}

fn error_code(error: &anyhow::Error) -> Option<ErrorCode> {
    let code = |cause: &(dyn std::error::Error + 'static)| {
        cause.downcast_ref::<rusqlite::ffi::Error>().map(|e| e.code)
    };
    error.chain().find_map(code)
}

/// Whether the database refused for a reason that is not the write's own.
pub fn is_transient(error: &anyhow::Error) -> bool {
    use ErrorCode::*;
    let passing =
        [DatabaseBusy, DatabaseLocked, DiskFull, SystemIoFailure, CannotOpen, ReadOnly, OutOfMemory];
    error_code(error).is_some_and(|code| passing.contains(&code))
}

/// Whether the database is its cause, for whatever reason.
pub fn is_from_database(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| cause.is::<rusqlite::Error>())
}

const DAMAGE_FIX: &str = "state.db is damaged, and has been left as it is. Stop Baton and run \
    `baton snapshot restore`, which rebuilds it from the newest snapshot and keeps the damaged file.";

pub fn is_damage(error: &anyhow::Error) -> bool {
    matches!(error_code(error), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

/// Any error as a person may read it, with the fix if the database is its cause.
pub fn explain(error: &anyhow::Error) -> String {
    let fix = if is_damage(error) {
        DAMAGE_FIX
    } else if is_transient(error) {
        "Nothing was stored. Check that the disk has room and that no other program holds state.db, then try again."
    } else {
        ""
    };
    secrets::mask(format!("{error:#}\n\n{fix}").trim_end())
}

impl Db {
    fn new(connection: Connection, process: &Arc<ProcessLock>) -> Db {
        Db { connection, me: process.id, process: process.clone(), wakes: RefCell::default() }
    }

    pub fn is_alive(&self, runner: RunnerId) -> bool {
        self.process.sees_alive(runner)
    }

    pub fn wake(&self, wake: Wake) {
        self.wakes.borrow_mut().push(wake);
    }

    /// A turn reads some twenty times, and rusqlite's transactions prepare their statements anew each time.
    fn in_one_view<T>(&self, read: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        struct View<'a>(&'a Db);
        impl Drop for View<'_> {
            fn drop(&mut self) {
                self.0.run("ROLLBACK", []).ok();
            }
        }
        self.run("BEGIN", [])?;
        let _view = View(self);
        read(self)
    }

    /// The number of rows changed.
    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_map(params, read)?.collect::<Result<_, _>>()?)
    }

    /// The first column of the first row, unless it is null or there is no row.
    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.one(sql, params, |row| row.get(0))?.flatten())
    }

    fn column<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.all(sql, params, |row| row.get(0))
    }

    fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.connection.prepare_cached(sql)?.exists(params)?)
    }

    fn count(&self, sql: &str, params: impl Params) -> Result<u64> {
        Ok(self.value::<i64>(sql, params)?.unwrap_or(0) as u64)
    }
}

fn to_json(value: &impl serde::Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?)
}

fn from_json<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into())
    })
}
