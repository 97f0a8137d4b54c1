//! Sessions at work: who may speak, what their words mean, who runs a turn and where its reply goes.

mod access;
mod approvals;
mod attachments;
mod commands;
mod delivery;
mod ending;
mod goal;
mod host;
mod intake;
pub mod jobs;
mod live;
pub mod lookup;
pub mod metrics;
pub mod pairing;
pub mod platforms;
mod recap;
pub mod reload;
mod runner;
mod seat;
mod turn;
mod watch;

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;

pub use commands::search_results;
pub use ending::Ending;
pub use intake::{Taken, queued_notice, too_long};
pub use live::{News, Report};
pub use recap::recap;
pub use seat::Seat;
pub use watch::Watch;

use crate::config::{Config, Paths};
use crate::cron;
use crate::recovery::Recovery;
use crate::store::{Session, Store, Wake};
use crate::sync::lock;
use crate::tools::Toolbox;
use crate::workspace::process;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// Runs any session's work that has no live process, and delivers to chats.
    Gateway,
    /// Runs what it was given, and what must come before that.
    Terminal,
}

/// One process's share of Baton.
#[derive(Clone)]
pub struct App(Arc<Shared>);

pub struct Shared {
    pub mode: Mode,
    pub store: Store,
    pub recovery: Recovery,
    /// What discovery found, where the settings name no model.
    pub discovered_model: OnceLock<String>,
    pub jobs_changed: Notify,
    pub metrics: metrics::Metrics,
    pub platforms: platforms::Platforms,
    http: reqwest::Client,
    toolbox: Toolbox,
    config: tokio::sync::watch::Sender<Arc<Config>>,
    /// Ticks on every wake-up, for a terminal.
    changes: tokio::sync::watch::Sender<()>,
    runners: runner::Runners,
    couriers: delivery::Couriers,
    rates: access::Rates,
    terminal: OnceLock<mpsc::UnboundedSender<Report>>,
    closing: CancellationToken,
}

impl Deref for App {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl App {
    pub fn start(paths: &Paths, mode: Mode) -> Result<App> {
        let config = reload::load(paths)?;
        let (store, wakes) = Store::open_with_wakes(paths)?;
        let http = crate::http::client()?;
        let app = App(Arc::new(Shared {
            mode,
            recovery: Recovery::new(store.clone(), http.clone()),
            store,
            http,
            toolbox: Toolbox::new().with(cron::ScheduleTool),
            config: tokio::sync::watch::Sender::new(Arc::new(config)),
            changes: tokio::sync::watch::Sender::new(()),
            discovered_model: OnceLock::new(),
            jobs_changed: Notify::new(),
            metrics: Default::default(),
            platforms: Default::default(),
            runners: Default::default(),
            couriers: Default::default(),
            rates: Default::default(),
            terminal: OnceLock::new(),
            closing: CancellationToken::new(),
        }));
        tokio::spawn(app.clone().dispatch(wakes));
        Ok(app)
    }

    pub fn config(&self) -> Arc<Config> {
        self.config.borrow().clone()
    }

    /// The `provider/model` that a session's next turn tries first.
    fn model_of(&self, session: &Session) -> Option<String> {
        let chosen = session.model.clone().or_else(|| self.config().model.default.clone());
        chosen.or_else(|| self.discovered_model.get().cloned())
    }

    fn set_config(&self, config: Config) {
        self.config.send_replace(Arc::new(config));
        self.jobs_changed.notify_one();
    }

    /// Leaves unfinished work in the store for the next process, and closes it.
    pub async fn close(&self) {
        const GRACE: std::time::Duration = std::time::Duration::from_secs(2);
        self.closing.cancel();
        let settled = async {
            tokio::join!(self.runners.ended(), self.couriers.ended(), async {
                self.toolbox.shut_down().await;
                process::stop_own(&self.store).await.ok()
            })
        };
        tokio::time::timeout(GRACE, settled).await.ok();
        let released = tokio::time::timeout(GRACE, self.store.write_lazily(|db| db.release_work())).await;
        // A locked database would hold up the exit, and an unclosed one is safe.
        if released.is_ok() {
            self.store.close();
        }
    }

    async fn dispatch(self, mut wakes: mpsc::UnboundedReceiver<Wake>) {
        while let Some(wake) = wakes.recv().await {
            self.wake(wake);
        }
    }

    pub fn wake(&self, wake: Wake) {
        match wake {
            Wake::Session(session) => runner::wake(self, session),
            Wake::Chat(chat) => delivery::wake(self, chat),
            Wake::Jobs => self.jobs_changed.notify_one(),
            Wake::Everything => {
                runner::wake_all(self);
                delivery::wake_all(self);
                self.jobs_changed.notify_one();
            }
        }
        self.changes.send_replace(());
    }
}
