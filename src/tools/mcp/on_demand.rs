//! Tools that are too many to send with each request: one tool finds them, and another calls them.
//!
//! The pair stays the same whatever was found, because the list of tools heads a provider's cached prefix.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::offer::Offer;
use super::tool::{self, McpTool};
use super::{McpServer, search};
use crate::config::{Config, ToolGroup};
use crate::domain::ToolSchema;
use crate::tools::tool::{AnyTool, Effect, Output, Scope, Tool};
use crate::words;

const SEARCH: &str = "mcp_search";
const CALL: &str = "mcp_call";

/// With Baton's own prompt and tools, this keeps a short request under 12,000 bytes.
const MAX_OFFERED_BYTES: usize = 6_000;
/// What a wire format puts around each schema. It also bounds the number of tools.
const WRAPPER_BYTES: usize = 50;
const HINT_BYTES: usize = 1_000;

/// Every tool that is not hidden.
pub struct Index {
    servers: Vec<Arc<McpServer>>,
    tools: Vec<Arc<McpTool>>,
}

impl Index {
    pub fn of(servers: Vec<Arc<McpServer>>, config: &Config) -> Arc<Index> {
        let mut tools = Vec::new();
        for server in &servers {
            let offers = server.offers(config).into_iter();
            tools.extend(offers.map(|offer| Arc::new(McpTool { server: server.clone(), offer })));
        }
        Arc::new(Index { servers, tools })
    }

    pub fn offered(self: &Arc<Self>) -> Vec<Arc<dyn AnyTool>> {
        let bytes: usize = self.schemas().map(|schema| search::render(schema).len() + WRAPPER_BYTES).sum();
        if bytes > MAX_OFFERED_BYTES {
            return self.pair().into();
        }
        self.tools.iter().map(|tool| tool.clone() as _).collect()
    }

    pub fn find(self: &Arc<Self>, name: &str) -> Option<Arc<dyn AnyTool>> {
        if self.servers.is_empty() {
            return None;
        }
        self.tool(name).or_else(|| self.pair().into_iter().find(|tool| tool.is_named(name)))
    }

    fn tool(&self, name: &str) -> Option<Arc<dyn AnyTool>> {
        // The list may have arrived since the model was offered the tool that fetches it.
        let starter = |server: &Arc<McpServer>| {
            Arc::new(McpTool { server: server.clone(), offer: Offer::starter(&server.name) })
        };
        let mut all = self.tools.iter().cloned().chain(self.servers.iter().map(starter));
        Some(all.find(|tool| tool.is_named(name))?)
    }

    fn schemas(&self) -> impl Iterator<Item = &ToolSchema> {
        self.tools.iter().map(|tool| &tool.offer.schema)
    }

    fn pair(self: &Arc<Self>) -> [Arc<dyn AnyTool>; 2] {
        // From the settings, so that the description stays the same whatever the servers list.
        let servers: Vec<_> = self.servers.iter().map(|server| server.name.as_str()).collect();
        let description = format!(
            "Find the tools of the user's MCP servers, with their schemas. Search before you say that you \
             cannot do something. Servers: {}.",
            search::within(&servers, HINT_BYTES)
        );
        [Arc::new(Search { index: self.clone(), description }), Arc::new(Call(self.clone()))]
    }
}

struct Search {
    index: Arc<Index>,
    description: String,
}

#[derive(Deserialize, JsonSchema)]
struct SearchArgs {
    /// Keywords, or the name of a server or tool. Empty lists names
    #[serde(default)]
    query: String,
}

#[async_trait]
impl Tool for Search {
    type Args = SearchArgs;

    fn name(&self) -> &str {
        SEARCH
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn effect(&self) -> Effect {
        Effect::ReadOnly
    }

    fn group(&self) -> Option<ToolGroup> {
        Some(ToolGroup::Mcp)
    }

    fn offered(&self, scope: &Scope) -> bool {
        scope.may_use_mcp()
    }

    fn summary(&self, args: &SearchArgs) -> String {
        args.query.clone()
    }

    async fn run(&self, _: &Scope, args: SearchArgs) -> Result<Output> {
        Ok(Output::text(search::report(&self.index.schemas().collect::<Vec<_>>(), &args.query)))
    }
}

struct Call(Arc<Index>);

#[derive(Deserialize, JsonSchema)]
struct CallArgs {
    name: String,
    /// As the tool's schema describes them
    #[serde(default)]
    arguments: Map<String, Value>,
}

#[async_trait]
impl Tool for Call {
    type Args = CallArgs;

    fn name(&self) -> &str {
        CALL
    }

    fn description(&self) -> &str {
        "Call a tool that mcp_search found."
    }

    /// As for each of the tools behind it.
    fn effect(&self) -> Effect {
        Effect::Changes
    }

    fn group(&self) -> Option<ToolGroup> {
        Some(ToolGroup::Mcp)
    }

    fn offered(&self, scope: &Scope) -> bool {
        scope.may_use_mcp()
    }

    fn summary(&self, args: &CallArgs) -> String {
        format!("{} {}", args.name, tool::summary(&args.arguments))
    }

    async fn run(&self, scope: &Scope, CallArgs { name, arguments }: CallArgs) -> Result<Output> {
        let tool = self.0.tool(&name).ok_or_else(|| {
            let nearest = words::nearest(&name, self.0.schemas().map(|schema| schema.name.as_str()));
            let hint = nearest.map(|nearest| format!(" The nearest is `{nearest}`.")).unwrap_or_default();
            anyhow!("There is no MCP tool `{}`.{hint} {SEARCH} finds them.", words::clip(&name, 80))
        })?;
        tool.call(scope, tool.conform(Value::Object(arguments))?).await
    }
}
