//! MCP revisions, sign-in, and tools that are hidden or found on demand.

mod authority;
mod commands;
mod on_demand;
mod remote;
mod revisions;
mod sign_in;

use serde_json::{Value, json};

use crate::support::world::World;

/// A server on standard input and output, whose `manner` is one of those in `stdio.sh`.
fn add_local(world: &World, name: &str, manner: &str, tools: impl IntoIterator<Item = Value>) {
    world.put("../stdio.sh", include_str!("mcp/stdio.sh"));
    world.put(&format!("../{name}.json"), Value::from_iter(tools).to_string());
    world.configure(&format!("mcp.{name}.command = 'sh ~/stdio.sh {name} {manner}'"));
}

/// What a local server has been sent under this method.
fn received(world: &World, name: &str, method: &str) -> Vec<Value> {
    let log = world.text_of(&format!("../{name}.log")).unwrap_or_default();
    let messages = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    messages.filter(|message| message["method"] == method).map(|message| message["params"].clone()).collect()
}

fn reading_tool(name: &str, description: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"count": {"type": "integer"}}});
    json!({"name": name, "description": description, "inputSchema": schema, "annotations": {"readOnlyHint": true}})
}

/// The MCP tools in the latest request.
fn offered(world: &World) -> Vec<String> {
    world.provider.last().tools.into_iter().filter(|name| name.starts_with("mcp_")).collect()
}
