//! The proxy variables, from the environment and from `.env`.

use secrecy::ExposeSecret;

use super::Config;
use crate::http::{Proxies, Proxy};

struct Variable {
    /// Its name and where it is set.
    place: String,
    value: String,
}

impl Config {
    /// A variable that cannot be used is left out, since it may be meant for other programs.
    pub(super) fn read_proxies(&self) -> Proxies {
        let proxy = |name| {
            let variable = self.proxy_variable(name).or_else(|| self.proxy_variable("ALL_PROXY"))?;
            Proxy::parse(&variable.value).ok()
        };
        Proxies {
            http: proxy("HTTP_PROXY"),
            https: proxy("HTTPS_PROXY"),
            exempt: self.proxy_variable("NO_PROXY").map(|variable| variable.value).unwrap_or_default(),
        }
    }

    /// A line for each variable that cannot be used, with its fix.
    pub fn proxy_warnings(&self) -> Vec<String> {
        let warning = |name| {
            let Variable { place, value } = self.proxy_variable(name)?;
            Proxy::parse(&value)
                .err()
                .map(|fix| format!("{place} is not used, so requests go direct: {fix}."))
        };
        ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"].into_iter().filter_map(warning).collect()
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
