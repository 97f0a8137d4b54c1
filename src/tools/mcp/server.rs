//! One server: started when it is needed, and again if it has died.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rmcp::model::JsonObject;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::auth::{self, Denied};
use super::catalog::Catalog;
use super::link::Link;
use super::offer::{self, Offer};
use super::{output, settings};
use crate::config::{Config, McpSettings};
use crate::misuse::misuse;
use crate::store::Store;
use crate::tools::{Output, arguments};
use crate::words;

/// The most that a turn waits for a server that was never tried before.
const FIRST_WAIT: Duration = Duration::from_secs(4);
/// For a start that no turn waits for, which may include a download.
const BACKGROUND_START: Duration = Duration::from_mins(3);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

pub struct McpServer {
    pub name: String,
    pub(super) catalog: Catalog,
    /// Its settings, if a client gave them. Otherwise they are in bot.toml.
    given: Option<McpSettings>,
    link: Mutex<Option<Arc<Link>>>,
    /// Ends a start in the background.
    retired: CancellationToken,
}

/// What a server has, for a person to read.
pub struct Listing {
    pub revision: String,
    pub tools: Vec<rmcp::model::Tool>,
    pub hidden: Vec<String>,
    /// The patterns in `hide` that match no tool.
    pub unused_patterns: Vec<String>,
}

impl McpServer {
    pub(super) fn new(store: &Store, name: &str, fingerprint: String) -> McpServer {
        let catalog = Catalog::new(store, name, fingerprint);
        McpServer {
            name: name.into(),
            catalog,
            given: None,
            link: None.into(),
            retired: CancellationToken::new(),
        }
    }

    pub(super) fn given(store: &Store, name: String, settings: McpSettings) -> McpServer {
        let catalog = Catalog::in_memory(store);
        McpServer {
            name,
            catalog,
            given: Some(settings),
            link: None.into(),
            retired: CancellationToken::new(),
        }
    }

    /// For use outside a turn. The caller closes it.
    pub fn named(config: &Config, store: &Store, name: &str) -> Result<McpServer> {
        Ok(McpServer::new(store, name, settings::fingerprint(config, settings::named(config, name)?)))
    }

    /// Asks the server, which also renews the list that turns use.
    pub async fn list(&self, config: &Config) -> Result<Listing> {
        let revision = self.start(config).await?.revision();
        let settings = self.settings(config)?;
        let all = self.catalog.tools().unwrap_or_default();
        let is_unused = |pattern: &&String| !all.iter().any(|tool| offer::matches(pattern, &tool.name));
        let unused_patterns = settings.hide.iter().chain(&settings.only).filter(is_unused).cloned().collect();
        let (hidden, tools): (Vec<_>, _) =
            all.into_iter().partition(|tool| offer::is_hidden(settings, &tool.name));
        let hidden = hidden.into_iter().map(|tool| tool.name.into_owned()).collect();
        Ok(Listing { revision, tools, hidden, unused_patterns })
    }

    /// A call that the owner typed, which needs no approval.
    pub async fn call_by_name(&self, config: &Config, tool: &str, given: Value) -> Result<Output> {
        let (name, listing) = (&self.name, self.list(config).await?);
        if listing.hidden.iter().any(|hidden| hidden == tool) {
            return Err(misuse!("`{tool}` is hidden by `mcp.{name}.hide` or `only`."));
        }
        let found = listing.tools.iter().find(|found| found.name == tool);
        let found =
            found.ok_or_else(|| misuse!("There is no tool `{tool}`. See `baton mcp list {name}`."))?;
        let conformed = arguments::conform(&found.schema_as_json_value(), given);
        let conformed = conformed.map_err(|error| misuse!("{error:#}"))?;
        self.call(config, tool, serde_json::from_value(conformed)?).await
    }

    pub async fn sign_in(&self, config: &Config, say: impl Fn(&str)) -> Result<()> {
        auth::prepare_sign_in(config, &self.name).await?;
        // A refusal says where to sign in, and for which scopes.
        if let Err(error) = self.start(config).await
            && !error.is::<Denied>()
        {
            return Err(error);
        }
        // The account may see other tools, so the next use starts anew.
        self.disconnect().await;
        auth::sign_in(config, &self.name, say).await
    }

    pub async fn close(&self) {
        self.retire();
        self.disconnect().await;
    }

    async fn disconnect(&self) {
        if let Ok(Some(link)) = timeout(Duration::from_secs(1), async { self.link.lock().await.take() }).await
            && let Some(link) = Arc::into_inner(link)
        {
            link.close().await;
        }
    }

    pub(super) fn retire(&self) {
        self.retired.cancel();
    }

    pub(super) fn settings<'a>(&'a self, config: &'a Config) -> Result<&'a McpSettings> {
        self.given
            .as_ref()
            .or_else(|| config.mcp.get(&self.name))
            .context("The server is no longer in bot.toml")
    }

    pub(super) fn offers(&self, config: &Config) -> Vec<Offer> {
        match (self.settings(config), self.catalog.tools()) {
            (Ok(settings), Some(tools)) => Offer::all(&self.name, tools, settings),
            _ => vec![Offer::starter(&self.name)],
        }
    }

    /// Fetches the list of tools in the background if it is missing or old.
    pub(super) async fn refresh(self: &Arc<Self>, config: &Arc<Config>) {
        let Some(first_try) = self.catalog.take_try().await else { return };
        let (server, config) = (self.clone(), config.clone());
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

    /// Connects within the server's time limit.
    pub(super) async fn start(&self, config: &Config) -> Result<Arc<Link>> {
        let (name, limit) = (&self.name, self.limit(config)?);
        let link = timeout(limit, self.connect(config)).await.map_err(|_| self.too_slow("start", limit))?;
        link.map_err(|error| {
            if error.is::<Denied>() {
                return error;
            }
            let place = match self.given {
                Some(_) => "it in the editor's settings".into(),
                None => format!("[mcp.{name}] in bot.toml"),
            };
            error.context(format!("Cannot start the MCP server `{name}`. Check {place}"))
        })
    }

    pub(super) async fn call(&self, config: &Config, tool: &str, arguments: JsonObject) -> Result<Output> {
        let (link, limit) = (self.start(config).await?, self.limit(config)?);
        match timeout(limit, link.call(tool, arguments)).await {
            Ok(outcome) => output::of(outcome?).await,
            Err(_) => {
                link.end_if_hung().await;
                Err(self.too_slow("answer", limit))
            }
        }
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

    fn limit(&self, config: &Config) -> Result<Duration> {
        Ok(self.settings(config)?.timeout.unwrap_or(DEFAULT_TIMEOUT))
    }

    fn too_slow(&self, what: &str, limit: Duration) -> anyhow::Error {
        let (name, limit) = (&self.name, words::span(limit));
        let needs = if self.given.is_some() { " once the server is in bot.toml" } else { "" };
        anyhow!(
            "The MCP server `{name}` did not {what} within {limit}. `mcp.{name}.timeout` sets that limit{needs}."
        )
    }
}
