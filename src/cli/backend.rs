//! What a terminal or an editor talks to: this machine's own store, or a server.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use baton_api::{Aside, Client, ClientKind};
use futures_util::future::join_all;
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
    Remote { connection: Arc<Connection>, config: Arc<Config>, lendings: Vec<Arc<Lending>> },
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
        Ok(Backend::Remote { connection, config: Arc::new(Config::load(paths)?), lendings: Vec::new() })
    }

    pub fn config(&self) -> Arc<Config> {
        match self {
            Backend::Local(core) => core.settings.current(),
            Backend::Remote { config, .. } => config.clone(),
        }
    }

    /// Fails if the server cannot be reached now.
    pub async fn check_connection(&self) -> Result<()> {
        if let Backend::Remote { connection, .. } = self {
            connection.about().await?;
        }
        Ok(())
    }

    /// A server finds its own.
    pub async fn find_model(&self, may_ask: bool) -> Result<()> {
        match self {
            Backend::Local(core) => model::find(&core.runner.services, may_ask).await,
            Backend::Remote { .. } => Ok(()),
        }
    }

    /// A terminal's client, in the current folder.
    pub async fn client(&mut self, interactive: bool) -> Result<Arc<dyn Client>> {
        self.client_in(Some(current_folder()?), ClientKind::Terminal, interactive).await
    }

    /// From here on, the owner lends a server `cwd`, which is free of links.
    pub async fn client_in(
        &mut self,
        cwd: Option<PathBuf>,
        kind: ClientKind,
        interactive: bool,
    ) -> Result<Arc<dyn Client>> {
        let (connection, config, lendings) = match self {
            Backend::Local(core) => return Ok(Arc::new(core.client(kind, cwd, interactive).await?)),
            Backend::Remote { connection, config, lendings } => {
                (connection.clone(), config.clone(), lendings)
            }
        };
        let about = connection.about().await?;
        let mut lending = None;
        if let Some(cwd) = &cwd
            && about.person == OWNER
        {
            if holds_home(cwd) {
                let warning = format!(
                    "The server's sessions can reach all of {} while this runs. Start in a project to lend less.",
                    cwd.display()
                );
                match kind {
                    ClientKind::Terminal => tell(&warning),
                    // An editor does not show standard error.
                    ClientKind::Editor => connection.tell(Aside::Problem(warning)),
                }
            }
            let kind = if interactive { LenderKind::Terminal } else { LenderKind::Script };
            let machine = connection.target().machine(&about);
            let lender = Lender::open(&config, &about.identity, machine, kind, vec![cwd.clone()]).await?;
            lending = Some(Lending::start(connection.clone(), lender).await?);
        }
        lendings.extend(lending.clone());
        Ok(Arc::new(RemoteClient { connection, lending, config, cwd, interactive, kind }))
    }

    /// Lets the running commands end first.
    pub async fn hand_over(&self, signals: &mut Signals) {
        match self {
            Backend::Local(core) => return signals.hand_over(core).await,
            Backend::Remote { lendings, .. } => {
                let calls = lendings.iter().map(|lending| lending.lender.finish_calls());
                signals.await_commands(join_all(calls)).await;
            }
        }
        self.close().await;
    }

    pub async fn close(&self) {
        match self {
            Backend::Local(core) => core.close().await,
            Backend::Remote { lendings, .. } => {
                _ = join_all(lendings.iter().map(|lending| lending.close())).await
            }
        }
    }
}
