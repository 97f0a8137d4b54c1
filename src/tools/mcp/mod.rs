//! The tools of the owner's MCP servers. Each server's list of tools is remembered, so a server
//! starts only when one of them is called.

mod catalog;
mod http;
mod link;
mod output;
mod settings;
mod tool;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::join_all;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

pub use settings::check_mcp;

use super::Scope;
use super::tool::AnyTool;
use crate::config::{Config, McpSettings};
use crate::sync::lock;
use catalog::{Catalog, Offer};
use link::Link;
use tool::McpTool;

/// The most that a turn waits for a server that was never tried before.
const FIRST_WAIT: Duration = Duration::from_secs(4);
/// For a start that no turn waits for, which may include a download.
const BACKGROUND_START: Duration = Duration::from_mins(3);

#[derive(Default)]
pub struct Mcp {
    servers: Mutex<HashMap<String, Arc<Server>>>,
}

pub struct Server {
    name: String,
    catalog: Catalog,
    link: tokio::sync::Mutex<Option<Arc<Link>>>,
    /// Ends a start in the background.
    retired: CancellationToken,
}

impl Mcp {
    pub async fn tools(&self, scope: &Scope) -> Vec<Arc<dyn AnyTool>> {
        let servers = self.servers_for(scope);
        join_all(servers.iter().map(|server| server.refresh(scope))).await;
        let tools_of = |server: Arc<Server>| {
            server.catalog.offers(&server.name).into_iter().map(move |offer| McpTool::shared(&server, offer))
        };
        servers.into_iter().flat_map(tools_of).collect()
    }

    pub fn find(&self, scope: &Scope, name: &str) -> Option<Arc<dyn AnyTool>> {
        self.servers_for(scope).into_iter().find_map(|server| {
            // The list may have arrived since the model was offered the tool that fetches it.
            let mut offers =
                server.catalog.offers(&server.name).into_iter().chain([Offer::starter(&server.name)]);
            Some(McpTool::shared(&server, offers.find(|offer| offer.schema.name == name)?))
        })
    }

    pub async fn shut_down(&self) {
        let servers = std::mem::take(&mut *lock(&self.servers));
        join_all(servers.values().map(|server| server.close())).await;
    }

    /// The servers as the settings now stand. Those that were changed or removed are ended.
    fn servers_for(&self, scope: &Scope) -> Vec<Arc<Server>> {
        if !scope.may_change_host() {
            return Vec::new();
        }
        let mut known = lock(&self.servers);
        let mut current = Vec::new();
        for (name, settings) in &scope.config.mcp {
            let fingerprint = settings::fingerprint(&scope.config, settings);
            let unchanged = known.get(name).is_some_and(|server| server.catalog.fingerprint == fingerprint);
            current.push(unchanged.then(|| known.remove(name)).flatten().unwrap_or_else(|| {
                let (catalog, retired) =
                    (Catalog::new(&scope.store, name, fingerprint), CancellationToken::new());
                Arc::new(Server { name: name.clone(), catalog, link: None.into(), retired })
            }));
        }
        known.values().for_each(|old| old.retired.cancel());
        *known = current.iter().map(|server| (server.name.clone(), server.clone())).collect();
        current
    }
}

impl Server {
    /// Fetches the list of tools in the background if it is missing or old.
    async fn refresh(self: &Arc<Self>, scope: &Scope) {
        let Some(first_try) = self.catalog.take_try().await else { return };
        let (server, config) = (self.clone(), scope.config.clone());
        let fetching = tokio::spawn(async move {
            let fetch = server.fetch_tools(&config);
            match server.retired.run_until_cancelled(timeout(BACKGROUND_START, fetch)).await {
                Some(Ok(Err(error))) => {
                    tracing::warn!(server = server.name, "an MCP server failed: {error:#}")
                }
                Some(Err(_)) => tracing::warn!(server = server.name, "an MCP server does not answer"),
                _ => {}
            }
        });
        if first_try {
            timeout(FIRST_WAIT, fetching).await.ok();
        }
    }

    fn settings<'a>(&self, config: &'a Config) -> Result<&'a McpSettings> {
        config.mcp.get(&self.name).context("The server is no longer in bot.toml")
    }

    /// The running server, started anew if it has died.
    async fn connect(&self, config: &Config) -> Result<Arc<Link>> {
        let mut link = self.link.lock().await;
        if let Some(link) = link.as_ref().filter(|link| link.is_open()) {
            return Ok(link.clone());
        }
        *link = None;
        let opened = Link::open(config, &self.name, self.settings(config)?, &self.catalog).await?;
        Ok(link.insert(Arc::new(opened)).clone())
    }

    /// Starting a server fetches them too.
    async fn fetch_tools(&self, config: &Config) -> Result<()> {
        let running = self.link.lock().await.clone().filter(|link| link.is_open());
        match running {
            Some(link) => self.catalog.fetch(link.peer()).await,
            None => self.connect(config).await.map(drop),
        }
    }

    async fn close(&self) {
        self.retired.cancel();
        if let Ok(Some(link)) = timeout(Duration::from_secs(1), async { self.link.lock().await.take() }).await
            && let Some(link) = Arc::into_inner(link)
        {
            link.close().await;
        }
    }
}
