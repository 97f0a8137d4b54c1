//! One tool of an MCP server, as the agent sees any other.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Map, Value};

use super::offer::Offer;
use super::{McpServer, search};
use crate::config::{Approval, Config, McpSettings, ToolGroup};
use crate::tools::tool::{Effect, Output, Scope, Tool};
use crate::workspace::{CallId, Permission};

pub struct McpTool {
    pub server: Arc<McpServer>,
    pub offer: Offer,
}

#[async_trait]
impl Tool for McpTool {
    /// Conformed to the server's schema, which [`Tool::parameters`] gives.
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

    fn effect(&self) -> Effect {
        Effect::Changes
    }

    fn group(&self) -> Option<ToolGroup> {
        Some(ToolGroup::Mcp)
    }

    fn offered(&self, scope: &Scope) -> bool {
        scope.may_use_mcp()
    }

    fn summary(&self, arguments: &Self::Args) -> String {
        summary(arguments)
    }

    async fn run(&self, scope: &Scope, arguments: Self::Args) -> Result<Output> {
        let (McpTool { server, offer }, config) = (self, &scope.config);
        let Some(tool) = &offer.tool else {
            server.start(config).await?;
            let offers = server.offers(config);
            let names: Vec<_> = offers.iter().map(|offer| offer.schema.name.as_str()).collect();
            return Ok(Output::text(format!("Started. Its tools: {}", search::some_of(&names))));
        };
        if let Some(permission) =
            permission(config, &server.name, server.settings(config)?, offer, &arguments)
        {
            scope.approver.approve(permission).await?;
        }
        // A server's read-only hint may be wrong, and a needless scan does no harm.
        let call = CallId::new();
        scope.workspace.begin_call(call).await;
        let output = server.call(config, tool, arguments).await;
        scope.workspace.end_call(call).await;
        output
    }
}

pub fn summary(arguments: &Map<String, Value>) -> String {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    arguments.values().map(plain).collect::<Vec<_>>().join(" ")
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
    let action = format!("{server}: {tool} {}", Value::Object(arguments.clone()));
    Some(Permission::new(action, why, format!("mcp {server}: {tool}")))
}
