//! The settings of one MCP server.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use secrecy::SecretString;
use serde::{Deserialize, Deserializer};

use super::values;
use crate::secrets;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpSettings {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, SecretString>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, SecretString>,
    pub oauth: OauthSettings,
    /// Tools that run unasked under `approval = "auto"`, or `"*"` for all.
    pub allow: Vec<String>,
    /// Tools that the model can neither see nor call. `*` stands for any text.
    pub hide: Vec<String>,
    /// If there are any, all other tools are hidden too.
    pub only: Vec<String>,
    #[serde(deserialize_with = "values::some_duration")]
    pub timeout: Option<Duration>,
    /// Set if a client gave the server. It runs there, and its words are not expanded.
    #[serde(skip)]
    pub clients_folder: Option<PathBuf>,
}

/// For a server whose sign-in needs more than it publishes.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OauthSettings {
    pub client_id: Option<String>,
    #[serde(deserialize_with = "masked")]
    pub client_secret: Option<SecretString>,
    /// In place of those that the server names.
    pub scopes: Option<Vec<String>>,
    /// Of the redirect address.
    pub port: Option<u16>,
}

impl OauthSettings {
    pub fn is_set(&self) -> bool {
        self.client_id.is_some()
            || self.client_secret.is_some()
            || self.scopes.is_some()
            || self.port.is_some()
    }
}

fn masked<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SecretString>, D::Error> {
    let secret = String::deserialize(deserializer)?;
    secrets::remember(&secret);
    Ok(Some(secret.into()))
}
