//! Where `web_search` searches.

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use super::{Config, values};
use crate::secrets;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SearchSettings {
    pub provider: SearchProvider,
    #[serde(deserialize_with = "values::url")]
    pub base_url: Option<String>,
    pub api_key: Option<SecretString>,
    #[serde(deserialize_with = "values::variable_name")]
    pub api_key_env: Option<String>,
    /// Searches in place of the session's model.
    pub model: Option<String>,
    /// For one search.
    #[serde(deserialize_with = "values::dollars")]
    pub usd: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SearchProvider {
    /// The model provider's own.
    #[default]
    Model,
    Searxng,
    Brave,
    Tavily,
    Exa,
    Off,
}

impl SearchSettings {
    pub fn problem(&self) -> Option<&'static str> {
        let is_for_a_service =
            self.base_url.is_some() || self.api_key.is_some() || self.api_key_env.is_some();
        match self.provider {
            SearchProvider::Searxng if self.base_url.is_none() => {
                Some("SearXNG needs its address. Add one, such as base_url = \"http://localhost:8888\".")
            }
            SearchProvider::Model if is_for_a_service => Some(
                "an address or a key needs its service. Add provider = \"searxng\", \"brave\", \"tavily\" or \"exa\".",
            ),
            _ => None,
        }
    }
}

impl Config {
    pub(super) fn remember_search_secrets(&self) {
        let SearchSettings { base_url, api_key, api_key_env, .. } = &self.search;
        let written = api_key.iter().map(|key| key.expose_secret().to_owned());
        written
            .chain(api_key_env.iter().filter_map(|name| self.env(name)))
            .for_each(|key| secrets::remember(&key));
        let url = base_url.as_deref().and_then(|url| url::Url::parse(url).ok());
        url.iter().filter_map(url::Url::password).for_each(secrets::remember_unless_ordinary);
    }
}
