//! `[server]`, on the machine that has the sessions, and `[lend]`, on one that lends it folders.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use url::Url;

use super::values;

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSettings {
    #[serde(deserialize_with = "values::listen")]
    pub listen: Option<SocketAddr>,
    /// In lower case, with no scheme or port.
    #[serde(deserialize_with = "host_names")]
    pub hosts: Vec<String>,
    /// Where a browser reaches the listener.
    #[serde(deserialize_with = "public_url")]
    pub public_url: Option<Url>,
    pub max_connections: NonZeroUsize,
    #[serde(deserialize_with = "values::duration")]
    pub reconnect_timeout: Duration,
}

impl Default for ServerSettings {
    fn default() -> Self {
        ServerSettings {
            listen: None,
            hosts: Vec::new(),
            public_url: None,
            max_connections: const { NonZeroUsize::new(2000).unwrap() },
            reconnect_timeout: Duration::from_secs(30),
        }
    }
}

impl ServerSettings {
    /// Every host name that the server goes by.
    pub fn names(&self) -> Vec<String> {
        let public = self.public_url.as_ref().and_then(Url::host_str).map(str::to_owned);
        self.hosts.iter().cloned().chain(public).collect()
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LendSettings {
    pub unsandboxed: bool,
    pub readable: Vec<PathBuf>,
}

/// People write these as names, and as the addresses in their browser.
fn host_names<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let name_in = |text: &String| {
        let authority = text.trim().split_once("://").map_or(text.trim(), |(_, rest)| rest);
        let name = Url::parse(&format!("http://{authority}")).ok()?.host_str()?.to_owned();
        (!name.contains('*')).then_some(name)
    };
    let names: Option<_> = Vec::<String>::deserialize(input)?.iter().map(name_in).collect();
    names.ok_or_else(|| D::Error::custom("expected whole host names, such as \"baton.example.org\""))
}

fn public_url<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Url>, D::Error> {
    let is_plain = |url: &Url| {
        let has_login = !url.username().is_empty() || url.password().is_some();
        matches!(url.scheme(), "http" | "https")
            && !has_login
            && url.query().is_none()
            && url.fragment().is_none()
    };
    let url = Url::parse(String::deserialize(input)?.trim()).ok().filter(is_plain);
    url.map(Some).ok_or_else(|| {
        D::Error::custom("expected an address such as \"https://baton.example.org\", with no login, ? or #")
    })
}
