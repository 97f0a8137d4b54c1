//! The settings of one MCP server.

use std::collections::BTreeMap;
use std::time::Duration;

use secrecy::SecretString;
use serde::Deserialize;

use super::values;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpSettings {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, SecretString>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, SecretString>,
    /// Tools that run unasked under `approval = "auto"`, or `"*"` for all.
    pub allow: Vec<String>,
    /// Tools that the model can neither see nor call. `*` stands for any text.
    pub hide: Vec<String>,
    #[serde(deserialize_with = "values::some_duration")]
    pub timeout: Option<Duration>,
}
