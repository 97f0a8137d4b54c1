//! Building this process's share of Baton, and taking it down again.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use baton_api::ClientKind;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::agent::Services;
use crate::client::LocalClient;
use crate::config::{Config, Paths, Settings};
use crate::cron::{self, Scheduler};
use crate::domain::Person;
use crate::gateway::Gateway;
use crate::oauth::Credential;
use crate::provider;
use crate::recovery::Recovery;
use crate::runner::{Mode, Runner};
use crate::store::{Db, Store};
use crate::tools::{self, Toolbox};
use crate::webhook;
use crate::workspace::process;

const GRACE: Duration = Duration::from_secs(2);

pub struct Core {
    pub store: Store,
    pub settings: Settings,
    pub runner: Arc<Runner>,
    gateway: Option<Arc<Gateway>>,
    closing: CancellationToken,
}

/// The settings, with every part's own checks passed.
pub fn load_settings(paths: &Paths) -> Result<Config> {
    let config = Config::load(paths)?;
    provider::check(&config)?;
    cron::check(&config)?;
    webhook::check(&config)?;
    tools::check_mcp(&config)?;
    Ok(config)
}

pub fn current_folder() -> Result<PathBuf> {
    std::env::current_dir().context("The current folder is gone. Change to another")
}

impl Core {
    pub fn for_terminal(paths: &Paths) -> Result<Core> {
        Core::start(paths, Mode::Terminal)
    }

    /// The caller holds the gateway's lock.
    pub fn for_gateway(paths: &Paths) -> Result<(Core, Arc<Gateway>)> {
        let (announce, turns) = mpsc::unbounded_channel();
        let core = Core::start(paths, Mode::Gateway(announce))?;
        webhook::warnings(&core.settings.current()).iter().for_each(|warning| super::tell(warning));
        let gateway = Gateway::start(
            core.store.clone(),
            core.settings.clone(),
            core.runner.services.http.clone(),
            turns,
        );
        Ok((Core { gateway: Some(gateway.clone()), ..core }, gateway))
    }

    fn start(paths: &Paths, mode: Mode) -> Result<Core> {
        let settings = Settings::new(paths, load_settings)?;
        let config = settings.current();
        let warnings = config.proxy_warnings().into_iter().chain(config.zone_warning());
        warnings.chain(cron::warnings(&config)).for_each(|warning| super::tell(&warning));
        let (store, http) = (Store::open(paths)?, crate::http::client()?);
        store.listen();
        let services = Services {
            settings: settings.clone(),
            recovery: Recovery::new(store.clone(), http.clone()).into(),
            http,
            toolbox: Toolbox::new().with(cron::ScheduleTool),
            steps: Default::default(),
        };
        let runner = Runner::start(store.clone(), services, mode);
        Ok(Core { store, settings, runner, gateway: None, closing: CancellationToken::new() })
    }

    /// The owner's client.
    pub async fn client(
        &self,
        kind: ClientKind,
        cwd: Option<PathBuf>,
        interactive: bool,
    ) -> Result<LocalClient> {
        process::clean_up(&self.store).await?;
        Ok(LocalClient {
            store: self.store.clone(),
            settings: self.settings.clone(),
            person: Person::owner(),
            cwd: cwd.map(Into::into),
            remote: None,
            interactive,
            kind,
            mcp: Some(self.runner.services.toolbox.mcp.clone()),
        })
    }

    pub fn scheduler(&self) -> Scheduler {
        Scheduler {
            store: self.store.clone(),
            settings: self.settings.clone(),
            closing: self.closing.clone(),
        }
    }

    /// Leaves unfinished work in the store for the next process, and closes it.
    pub async fn close(&self) {
        self.closing.cancel();
        let deliveries = async {
            if let Some(gateway) = &self.gateway {
                gateway.close().await;
            }
        };
        let programs = async {
            self.runner.services.toolbox.shut_down().await;
            process::stop_own(&self.store).await.ok()
        };
        timeout(GRACE, async { tokio::join!(self.runner.close(), deliveries, programs) }).await.ok();
        // A locked database would hold up the exit, and an unclosed one is safe.
        if timeout(GRACE, self.store.write_lazily(Db::release_work)).await.is_ok() {
            self.store.close();
        }
        Credential::finish_updates().await;
    }
}
