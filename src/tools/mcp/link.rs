//! One connection to a server, and the process behind it if Baton started one.

use std::time::Duration;

use anyhow::{Result, anyhow};
use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientConfig, ClientRequest, DiscoverRequest,
    DiscoverRequestParams, Implementation, JsonObject, ProtocolVersion, SubscriptionFilter,
};
use rmcp::service::{ClientCacheConfig, ClientServiceExt, NotificationContext, RunningService};
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError};
use serde_json::Value;
use tokio::time::timeout;

use super::auth::Denied;
use super::catalog::Catalog;
use super::failure::{self, Rejected};
use super::handshake::{Handshake, negotiate};
use super::http;
use super::stdio::Process;
use crate::config::{Config, McpSettings};

/// How long `server/discover` has to itself. A process must start first, and another costs more than a request.
const HTTP_PATIENCE: Duration = Duration::from_secs(2);
const STDIO_PATIENCE: Duration = Duration::from_secs(5);

pub struct Link {
    service: RunningService<RoleClient, Listener>,
    process: Option<Process>,
}

/// Keeps the catalog in step with the server.
struct Listener(Catalog);

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let baton = Implementation::new("baton", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), baton)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, context: NotificationContext<RoleClient>) {
        self.0.fetch(&context.peer).await.ok();
    }
}

impl Link {
    pub async fn open(
        config: &Config,
        name: &str,
        settings: &McpSettings,
        catalog: &Catalog,
    ) -> Result<Link> {
        // An older process that ignores `server/discover` looks like one that is slow to start, so it is not asked.
        let (usual, patience) = match settings.command {
            Some(_) => (Handshake::Initialize, STDIO_PATIENCE),
            None => (Handshake::Discover, HTTP_PATIENCE),
        };
        let attempt = |handshake| Box::pin(Link::attempt(config, name, settings, catalog, handshake));
        let link = negotiate(catalog.handshake().unwrap_or(usual), patience, attempt).await?;
        // The catalog is the cache. rmcp's would answer in place of a server that has failed.
        link.peer().set_response_cache_config(ClientCacheConfig::disabled()).await;
        tokio::spawn(follow_changes(link.peer().clone(), catalog.clone()));
        catalog.fetch(link.peer()).await?;
        Ok(link)
    }

    async fn attempt(
        config: &Config,
        name: &str,
        settings: &McpSettings,
        catalog: &Catalog,
        handshake: Handshake,
    ) -> Result<Link> {
        let (listener, lifecycle) = (Listener(catalog.clone()), handshake.lifecycle());
        let Some(command) = &settings.command else {
            let transport = http::transport(config, name, settings)?;
            let service = listener.serve_with_lifecycle(transport, lifecycle).await;
            return Ok(Link { service: service.map_err(failure::of_handshake)?, process: None });
        };
        let mut process = Process::start(config, name, settings, command, &catalog.store).await?;
        match listener.serve_with_lifecycle(process.pipes()?, lifecycle).await.map_err(failure::of_handshake)
        {
            Ok(service) => Ok(Link { service, process: Some(process) }),
            Err(error) if error.is::<Rejected>() && handshake == Handshake::Initialize => Err(error),
            Err(error) => Err(anyhow!("{error}{}", process.last_words().await)),
        }
    }

    pub fn peer(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    pub fn revision(&self) -> String {
        self.peer().peer_info().map(|info| info.protocol_version.to_string()).unwrap_or_default()
    }

    pub fn is_open(&self) -> bool {
        !self.service.is_closed() && !self.service.is_transport_closed()
    }

    /// The result as the protocol writes it. A call that may have run is never sent again.
    pub async fn call(&self, tool: &str, arguments: JsonObject) -> Result<Value> {
        let call = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let error = match self.service.call_tool(call).await {
            Ok(result) => return Ok(serde_json::to_value(result)?),
            Err(error @ ServiceError::McpError(_)) => return Err(failure::of_request(error)),
            Err(error) => failure::of_request(error),
        };
        if error.is::<Denied>() {
            return Err(error);
        }
        self.service.cancellation_token().cancel();
        let last_words = match &self.process {
            Some(process) => process.last_words().await,
            None => String::new(),
        };
        Err(anyhow!(
            "The MCP server failed, and whether the call took effect is unknown. The next call starts it again. \
             {error}{last_words}"
        ))
    }

    /// A server that is merely slow over one call keeps its state.
    pub async fn end_if_hung(&self) {
        let probe = match Handshake::of(self.peer()) {
            Handshake::Initialize => ClientRequest::PingRequest(Default::default()),
            // This revision has no ping.
            Handshake::Discover => {
                ClientRequest::DiscoverRequest(DiscoverRequest::new(DiscoverRequestParams::default()))
            }
        };
        if timeout(Duration::from_secs(2), self.service.send_request(probe)).await.is_err() {
            self.service.cancellation_token().cancel();
        }
    }

    /// Gives the server a moment to leave by itself.
    pub async fn close(mut self) {
        let leave = async {
            self.service.close().await.ok();
            if let Some(process) = &mut self.process {
                process.child.wait().await.ok();
            }
        };
        timeout(Duration::from_millis(500), leave).await.ok();
    }
}

/// From revision 2026-07-28, a server tells of new tools only if it is asked to. Ends with the connection.
async fn follow_changes(server: Peer<RoleClient>, catalog: Catalog) {
    let tells = server.peer_info().and_then(|info| info.capabilities.tools.as_ref()?.list_changed);
    if Handshake::of(&server) == Handshake::Discover
        && tells == Some(true)
        && let Ok(mut changes) =
            server.listen(SubscriptionFilter::builder().tools_list_changed().build()).await
    {
        while let Ok(Some(_)) = changes.next().await {
            catalog.fetch(&server).await.ok();
        }
    }
}
