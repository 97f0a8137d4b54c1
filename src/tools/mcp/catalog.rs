//! What is remembered of a server's tools, and how they are offered to the model.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use rmcp::{Peer, RoleClient};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::domain::{Moment, ToolSchema};
use crate::store::{Store, blob_hash};
use crate::words;

/// Providers take no more in a tool's name.
const LONGEST_NAME: usize = 64;
const MOST_PAGES: usize = 50;
const TRY_AGAIN: Duration = Duration::from_mins(5);
const LIST_AGAIN: Duration = Duration::from_hours(24);

#[derive(Clone)]
pub struct Catalog {
    pub store: Store,
    key: String,
    /// Of the server's settings. What was learnt under others does not count.
    pub fingerprint: String,
}

#[derive(Serialize, Deserialize)]
struct Remembered {
    fingerprint: String,
    tried_at: Moment,
    tools: Option<Vec<rmcp::model::Tool>>,
}

pub struct Offer {
    pub schema: ToolSchema,
    /// The server's own name for it. `None` only starts the server.
    pub tool: Option<String>,
    pub read_only: bool,
}

impl Catalog {
    pub fn new(store: &Store, server: &str, fingerprint: String) -> Catalog {
        Catalog { store: store.clone(), key: format!("mcp:{server}"), fingerprint }
    }

    fn recall(&self) -> Option<Remembered> {
        let text = self.store.read(|db| db.fact(&self.key)).ok()??;
        serde_json::from_str(&text).ok().filter(|known: &Remembered| known.fingerprint == self.fingerprint)
    }

    async fn remember(&self, tools: Option<Vec<rmcp::model::Tool>>) -> Result<()> {
        let remembered = Remembered { fingerprint: self.fingerprint.clone(), tried_at: Moment::now(), tools };
        let (key, text) = (self.key.clone(), serde_json::to_string(&remembered)?);
        self.store.write_lazily(move |db| db.set_fact(&key, Some(&text))).await
    }

    /// If it is time to ask the server, notes the try and says whether it is the first.
    pub async fn take_try(&self) -> Option<bool> {
        let known = self.recall();
        let is_fresh = |known: &Remembered| {
            known.tried_at.elapsed() < if known.tools.is_some() { LIST_AGAIN } else { TRY_AGAIN }
        };
        if known.as_ref().is_some_and(is_fresh) {
            return None;
        }
        let first = known.is_none();
        self.remember(known.and_then(|known| known.tools)).await.ok()?;
        Some(first)
    }

    pub async fn fetch(&self, server: &Peer<RoleClient>) -> Result<()> {
        let has_tools = server.peer_info().is_none_or(|info| info.capabilities.tools.is_some());
        let mut tools = if has_tools {
            server.list_all_tools_with_max_pages(MOST_PAGES).await?.items
        } else {
            Vec::new()
        };
        // In a fixed order, so that providers' prompt caches hold.
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        self.remember(Some(tools)).await
    }

    pub fn offers(&self, server: &str) -> Vec<Offer> {
        let Some(tools) = self.recall().and_then(|known| known.tools) else {
            return vec![Offer::starter(server)];
        };
        let mut names = HashSet::new();
        let offers = tools.into_iter().map(|tool| Offer::of(server, tool));
        offers.filter(|offer| names.insert(offer.schema.name.clone())).collect()
    }
}

impl Offer {
    /// Stands in for a server that was too slow to list its tools, or failed to.
    pub fn starter(server: &str) -> Offer {
        let schema = ToolSchema {
            name: format!("mcp__{server}"),
            description: format!("Start the MCP server \"{server}\" to get its tools."),
            parameters: json!({"type": "object", "properties": {}}),
        };
        Offer { schema, tool: None, read_only: true }
    }

    fn of(server: &str, tool: rmcp::model::Tool) -> Offer {
        let mut parameters = (*tool.input_schema).clone();
        parameters.remove("$schema");
        parameters.insert("type".into(), "object".into());
        parameters.entry("properties").or_insert_with(|| json!({}));
        let schema = ToolSchema {
            name: offered_name(server, &tool.name),
            description: words::clip(tool.description.as_deref().unwrap_or(&tool.name), 1024),
            parameters: Value::Object(parameters),
        };
        let read_only = tool.annotations.is_some_and(|hints| hints.read_only_hint == Some(true));
        Offer { schema, tool: Some(tool.name.into_owned()), read_only }
    }
}

pub fn fits_a_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// A name that had to be changed ends in a hash, so that it stays apart from its neighbours.
fn offered_name(server: &str, tool: &str) -> String {
    let name = format!("mcp__{server}__{tool}");
    if name.len() <= LONGEST_NAME && name.chars().all(fits_a_name) {
        return name;
    }
    let safe: String =
        name.chars().map(|c| if fits_a_name(c) { c } else { '_' }).take(LONGEST_NAME - 7).collect();
    format!("{safe}_{}", &blob_hash(name.as_bytes())[..6])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_becomes_one_that_providers_take() {
        assert_eq!(offered_name("files", "read_file"), "mcp__files__read_file");
        let long = "x".repeat(100);
        let names = ["a.b", "a/b", "é", &long, &format!("{long}y")].map(|tool| offered_name("files", tool));
        assert!(names.iter().all(|name| name.len() <= 64 && name.chars().all(fits_a_name)));
        assert_eq!(names.iter().collect::<HashSet<_>>().len(), names.len());
    }
}
