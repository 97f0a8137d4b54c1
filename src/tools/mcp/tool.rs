//! One tool of an MCP server, as the agent sees any other.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use serde_json::{Map, Value};
use tokio::time::timeout;

use super::catalog::Offer;
use super::{Server, output};
use crate::config::{Approval, Config, McpSettings};
use crate::tools::tool::{AnyTool, Effect, Output, Permission, Scope, Tool};
use crate::words;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

pub struct McpTool {
    server: Arc<Server>,
    offer: Offer,
}

impl McpTool {
    pub fn shared(server: &Arc<Server>, offer: Offer) -> Arc<dyn AnyTool> {
        Arc::new(McpTool { server: server.clone(), offer })
    }
}

#[async_trait]
impl Tool for McpTool {
    /// The server checks them.
    type Args = Map<String, Value>;

    fn name(&self) -> &str {
        &self.offer.schema.name
    }

    fn description(&self) -> &str {
        &self.offer.schema.description
    }

    fn parameters(&self) -> Value {
        self.offer.schema.parameters.clone()
    }

    /// A server's read-only hint may be wrong, and a needless checkpoint does no harm.
    fn effect(&self) -> Effect {
        Effect::ChangesFiles
    }

    fn offered(&self, scope: &Scope) -> bool {
        scope.may_change_host()
    }

    fn summary(&self, arguments: &Self::Args) -> String {
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        arguments.values().map(plain).collect::<Vec<_>>().join(" ")
    }

    async fn run(&self, scope: &Scope, arguments: Self::Args) -> Result<Output> {
        let McpTool { server, offer } = self;
        let (name, settings) = (&server.name, server.settings(&scope.config)?);
        let limit = settings.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let too_slow = |what| {
            let limit = words::span(limit);
            anyhow!(
                "The MCP server `{name}` did not {what} within {limit}. `mcp.{name}.timeout` sets that limit."
            )
        };
        if let Some(permission) = permission(&scope.config, name, settings, offer, &arguments) {
            scope.approver.approve(permission).await?;
        }
        let link = timeout(limit, server.connect(&scope.config)).await.map_err(|_| too_slow("start"))?;
        let link = link.with_context(|| {
            format!("Cannot start the MCP server `{name}`. Check [mcp.{name}] in bot.toml")
        })?;
        let Some(tool) = offer.tool.clone() else {
            let names: Vec<_> =
                server.catalog.offers(name).into_iter().map(|offer| offer.schema.name).collect();
            return Ok(Output::text(format!("Started. Its tools: {}", names.join(", "))));
        };
        match timeout(limit, link.call(tool, arguments)).await {
            Ok(outcome) => Ok(output::of(outcome?).await?),
            Err(_) => {
                link.end_if_hung().await;
                Err(too_slow("answer"))
            }
        }
    }
}

/// A server is outside the sandbox, so under `auto` only what cannot change anything goes unasked.
fn permission(
    config: &Config,
    server: &str,
    settings: &McpSettings,
    offer: &Offer,
    arguments: &Map<String, Value>,
) -> Option<Permission> {
    let tool = offer.tool.as_ref()?;
    let allowed = offer.read_only || settings.allow.iter().any(|allowed| allowed == tool || allowed == "*");
    let why = match config.tools.approval {
        Approval::Off => return None,
        Approval::Auto if allowed => return None,
        Approval::Auto => {
            format!("The MCP server {server} is outside the sandbox, and this tool may change things.")
        }
        Approval::Ask => "tools.approval is \"ask\".".into(),
    };
    Some(Permission {
        action: format!("{server}: {tool} {}", Value::Object(arguments.clone())),
        why,
        grants: format!("mcp {server}: {tool}"),
    })
}
