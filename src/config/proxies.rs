//! The proxy variables, from the environment and from `.env`.

use anyhow::Result;
use secrecy::ExposeSecret;

use super::Config;
use crate::http::{Proxies, Proxy};
use crate::misuse::misuse;

struct Variable {
    /// Its name and where it is set.
    place: String,
    value: String,
}

impl Config {
    pub(super) fn read_proxies(&self) -> Result<Proxies> {
        let proxy = |name| {
            let variable = self.proxy_variable(name).or_else(|| self.proxy_variable("ALL_PROXY"));
            let parse =
                |Variable { place, value }| Proxy::parse(&value).map_err(|fix| misuse!("{place}: {fix}."));
            variable.map(parse).transpose()
        };
        Ok(Proxies {
            http: proxy("HTTP_PROXY")?,
            https: proxy("HTTPS_PROXY")?,
            exempt: self.proxy_variable("NO_PROXY").map(|variable| variable.value).unwrap_or_default(),
        })
    }

    /// Either spelling in the environment outranks both in `.env`. Blank counts as unset.
    fn proxy_variable(&self, name: &str) -> Option<Variable> {
        let names = [name.to_owned(), name.to_lowercase()];
        let inherited = names.iter().filter_map(|name| {
            Some(Variable { place: format!("{name} in the environment"), value: std::env::var(name).ok()? })
        });
        let written = names.iter().filter_map(|name| {
            let value = self.env_file.get(name)?.expose_secret().to_owned();
            Some(Variable { place: format!("{name} in {}", self.paths.env_file().display()), value })
        });
        inherited.chain(written).find(|variable| !variable.value.trim().is_empty())
    }
}
