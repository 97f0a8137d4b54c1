//! Which of a server's tools the model gets, and in what form.

use std::collections::HashSet;

use rmcp::model::Tool;
use serde_json::{Value, json};

use crate::config::McpSettings;
use crate::domain::ToolSchema;
use crate::store::blob_hash;
use crate::words;

/// Providers take no more in a tool's name.
const LONGEST_NAME: usize = 64;

pub struct Offer {
    pub schema: ToolSchema,
    /// The server's own name for it. `None` only starts the server.
    pub tool: Option<String>,
    pub read_only: bool,
}

impl Offer {
    pub fn all(server: &str, tools: Vec<Tool>, settings: &McpSettings) -> Vec<Offer> {
        let mut names = HashSet::new();
        let shown = tools.into_iter().filter(|tool| !is_hidden(settings, &tool.name));
        let offers = shown.map(|tool| Offer::of(server, tool));
        offers.filter(|offer| names.insert(offer.schema.name.clone())).collect()
    }

    /// Stands in for a server that was too slow to list its tools, or failed to.
    pub fn starter(server: &str) -> Offer {
        let schema = ToolSchema::new(
            format!("mcp__{server}"),
            format!("Start the MCP server \"{server}\" to get its tools."),
            json!({"type": "object", "properties": {}}),
        );
        Offer { schema, tool: None, read_only: true }
    }

    fn of(server: &str, tool: Tool) -> Offer {
        let mut parameters = (*tool.input_schema).clone();
        parameters.remove("$schema");
        parameters.insert("type".into(), "object".into());
        parameters.entry("properties").or_insert_with(|| json!({}));
        let schema = ToolSchema::new(
            offered_name(server, &tool.name),
            words::clip(tool.description.as_deref().unwrap_or(&tool.name), 1024),
            Value::Object(parameters),
        );
        let read_only = tool.annotations.is_some_and(|hints| hints.read_only_hint == Some(true));
        Offer { schema, tool: Some(tool.name.into_owned()), read_only }
    }
}

pub fn is_hidden(McpSettings { hide, only, .. }: &McpSettings, tool: &str) -> bool {
    let is_among = |patterns: &[String]| patterns.iter().any(|pattern| matches(pattern, tool));
    is_among(hide) || !(only.is_empty() || is_among(only))
}

/// `*` stands for any text, and all else for itself.
pub fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    inner.is_some_and(|inner| {
        middle.split('*').try_fold(inner, |left, piece| Some(left.split_once(piece)?.1)).is_some()
    })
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

    #[test]
    fn a_pattern_matches_the_whole_name() {
        for pattern in ["delete_page", "*", "delete_*", "*_page", "*te_p*", "d*l*_*e", "delete_page**"] {
            assert!(matches(pattern, "delete_page"), "{pattern}");
        }
        for pattern in ["", "delete", "page*", "*delete", "delete_*_page", "*page*delete*", "delete.page"] {
            assert!(!matches(pattern, "delete_page"), "{pattern}");
        }
    }
}
