//! What a terminal talks to: this machine's own store, or a server.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use baton_api::{Aside, Client};
use tokio::sync::mpsc::UnboundedSender;

use super::connect::holds_home;
use super::core::{Core, current_folder};
use super::signals::Signals;
use super::{model, tell};
use crate::config::{Config, Paths};
use crate::domain::OWNER;
use crate::remote::{Connection, Lending, RemoteClient, Target};
use crate::store::LenderKind;
use crate::workspace::lending::Lender;

/// For how long `baton -p` tries to get a lost server back. A chat tries for ever.
const SCRIPT_PATIENCE: Duration = Duration::from_mins(5);

pub enum Backend {
    Local(Core),
    Remote { connection: Arc<Connection>, config: Arc<Config>, lending: Option<Arc<Lending>> },
}

impl Backend {
    pub fn start(
        paths: &Paths,
        server: Option<Target>,
        interactive: bool,
        asides: UnboundedSender<Aside>,
    ) -> Result<Backend> {
        let Some(target) = server else {
            let core = Core::for_terminal(paths)?;
            if interactive {
                tokio::spawn(
                    core.settings.clone().follow(move |problem| drop(asides.send(Aside::Problem(problem)))),
                );
            }
            return Ok(Backend::Local(core));
        };
        target.url.warning().inspect(|warning| tell(warning));
        let connection =
            Connection::new(target, if interactive { Duration::MAX } else { SCRIPT_PATIENCE }, asides);
        Ok(Backend::Remote { connection, config: Arc::new(Config::load(paths)?), lending: None })
    }

    pub fn config(&self) -> Arc<Config> {
        match self {
            Backend::Local(core) => core.settings.current(),
            Backend::Remote { config, .. } => config.clone(),
        }
    }

    /// A server finds its own.
    pub async fn find_model(&self, may_ask: bool) -> Result<()> {
        match self {
            Backend::Local(core) => model::find(&core.runner.services, may_ask).await,
            Backend::Remote { .. } => Ok(()),
        }
    }

    /// From here on, the owner's terminal lends a server its folder.
    pub async fn client(&mut self, interactive: bool) -> Result<Arc<dyn Client>> {
        let (connection, config, lending) = match self {
            Backend::Local(core) => return Ok(Arc::new(core.client(interactive).await?)),
            Backend::Remote { connection, config, lending } => (connection.clone(), config.clone(), lending),
        };
        let (about, cwd) = (connection.about().await?, current_folder()?);
        if about.person == OWNER {
            let kind = if interactive { LenderKind::Terminal } else { LenderKind::Script };
            if holds_home(&cwd) {
                tell(&format!(
                    "The server's sessions can reach all of {} while this runs. Start in a project to lend less.",
                    cwd.display()
                ));
            }
            let machine = connection.target().machine(&about);
            let lender = Lender::open(&config, &about.identity, machine, kind, vec![cwd.clone()]).await?;
            *lending = Some(Lending::start(connection.clone(), lender).await?);
        }
        Ok(Arc::new(RemoteClient { connection, lending: lending.clone(), config, cwd, interactive }))
    }

    /// Lets the running commands end first.
    pub async fn hand_over(&self, signals: &mut Signals) {
        match self {
            Backend::Local(core) => return signals.hand_over(core).await,
            Backend::Remote { lending: Some(lending), .. } => {
                _ = signals.await_commands(lending.lender.finish_calls()).await
            }
            Backend::Remote { .. } => {}
        }
        self.close().await;
    }

    pub async fn close(&self) {
        match self {
            Backend::Local(core) => core.close().await,
            Backend::Remote { lending: Some(lending), .. } => lending.close().await,
            Backend::Remote { .. } => {}
        }
    }
}
