//! What a provider's name stands for, given the settings and the presets.

use std::collections::BTreeSet;

use anyhow::Result;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use secrecy::ExposeSecret;
use url::Url;

use super::{PRESETS, Preset, Trait};
use crate::config::{Api, Config, ProviderSettings, Thinking};
use crate::domain::Quirk;
use crate::misuse::misuse;
use crate::words;

/// A provider, with its table laid over its preset.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub name: String,
    pub api: Api,
    pub base_url: Url,
    pub preset: Option<&'static Preset>,
    pub headers: HeaderMap,
    pub thinking: Option<Thinking>,
    pub context_window: Option<u64>,
    /// The variable that holds a key, if one is to be looked for.
    pub key_variable: Option<String>,
    pub quirks: BTreeSet<Quirk>,
}

impl Endpoint {
    pub fn named(config: &Config, name: &str) -> Result<Endpoint> {
        let table = config.providers.get_key_value(name);
        let table = table.or_else(|| config.providers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)));
        let preset = Preset::named(name);
        let blank = ProviderSettings::default();
        let (name, settings) = match (table, preset) {
            (Some((name, settings)), _) => (name.as_str(), settings),
            (None, Some(preset)) => (preset.name, config.providers.get(preset.name).unwrap_or(&blank)),
            (None, None) => return Err(no_such_provider(config, name)),
        };
        let has_keys =
            settings.api_key.is_some() || !settings.api_keys.is_empty() || settings.api_key_command.is_some();
        // Such a table is some other server that goes by the plan's name, and must not get the plan's token.
        let is_own_server = has_keys
            || settings.api_key_env.is_some()
            || (settings.base_url.is_some() && settings.auth_url.is_none());
        let preset = preset.filter(|preset| !(preset.is(Trait::Subscription) && is_own_server));
        let api = settings.api.or(preset.map(|preset| preset.api)).unwrap_or(Api::Openai);
        let written = settings.base_url.clone().or_else(|| usual_url(config, preset?, api));
        let base_url = written.and_then(|url| tidy_url(&url, api, preset)).ok_or_else(|| {
            misuse!(
                "providers.{name} has no base_url. Add one, such as base_url = \"https://example.com/v1\"."
            )
        })?;
        // A custom name for a known host still has that host's ways.
        let same_host =
            |known: &&Preset| base_url.as_str().starts_with(known.base_url) && known.model.is_some();
        let ways = preset.or_else(|| PRESETS.iter().find(same_host));
        let mut quirks: BTreeSet<_> = ways.iter().flat_map(|preset| preset.quirks).copied().collect();
        if !settings.tools.unwrap_or(true) || !config.model.tools {
            quirks.insert(Quirk::NoTools);
        }
        let usual_variable = if has_keys { None } else { preset.and_then(|preset| preset.key_variable) };
        Ok(Endpoint {
            name: name.to_owned(),
            api,
            base_url,
            preset: ways,
            headers: headers(name, settings)?,
            thinking: settings.thinking.clone(),
            context_window: settings.context_window,
            key_variable: settings.api_key_env.clone().or(usual_variable.map(str::to_owned)),
            quirks,
        })
    }

    pub fn url(&self, path: &str) -> Url {
        let mut url = self.base_url.clone();
        url.set_path(&format!("{}/{path}", self.base_url.path().trim_end_matches('/')));
        url
    }

    pub fn host(&self) -> &str {
        &self.base_url[url::Position::BeforeHost..url::Position::AfterPort]
    }

    pub fn is(&self, wanted: Trait) -> bool {
        self.preset.is_some_and(|preset| preset.is(wanted))
    }

    /// Such a server knows a model's window only once that model has been used.
    pub fn loads_on_demand(&self) -> bool {
        self.preset
            .iter()
            .flat_map(|preset| preset.traits)
            .any(|known| matches!(known, Trait::LoadedModelsAt(_)))
    }

    /// Whether this is a hosted service's own address, where a request without a key is pointless.
    pub fn needs_key(&self) -> bool {
        self.is_at_home() && !self.is(Trait::Local) && self.headers.is_empty()
    }

    /// Whether requests go to the preset's own service, and not to a proxy that may speak fewer formats.
    pub fn is_the_vendors(&self) -> bool {
        match self.preset {
            Some(preset) if preset.name == "azure" => {
                self.host().ends_with(".azure.com") && self.base_url.path().ends_with("/openai/v1")
            }
            _ => self.is_at_home(),
        }
    }

    fn is_at_home(&self) -> bool {
        self.preset.is_some_and(|preset| self.base_url.as_str().starts_with(preset.base_url))
    }
}

fn usual_url(config: &Config, preset: &Preset, api: Api) -> Option<String> {
    let moved = match preset.name {
        "ollama" => config.env("OLLAMA_HOST").map(|host| ollama_url(&host)),
        "azure" => config.env("AZURE_OPENAI_ENDPOINT"),
        "minimax" if api == Api::Anthropic => Some(preset.base_url.replace("/v1", "/anthropic/v1")),
        _ => None,
    };
    moved.or_else(|| Some(preset.base_url.to_owned()))
}

/// `OLLAMA_HOST` is where the server listens, and may lack its scheme, host or port.
fn ollama_url(host: &str) -> String {
    let host = host.replace("0.0.0.0", "127.0.0.1");
    match host.rsplit_once(':') {
        _ if host.contains("://") => host,
        Some(("", port)) => format!("http://127.0.0.1:{port}"),
        Some((_, port)) if port.parse::<u16>().is_ok() => format!("http://{host}"),
        _ => format!("http://{host}:11434"),
    }
}

/// People paste a whole route, or a root where the format or preset implies the rest.
fn tidy_url(text: &str, api: Api, preset: Option<&Preset>) -> Option<Url> {
    let mut url = Url::parse(text).ok()?;
    let path = url.path().trim_end_matches('/');
    let routes = ["/chat/completions", "/responses", "/messages"];
    let path = routes.iter().find_map(|route| path.strip_suffix(route)).unwrap_or(path);
    let path = match preset {
        Some(preset) if path.is_empty() && preset.name == "azure" => "/openai/v1".to_owned(),
        Some(preset) if path.is_empty() && preset.is(Trait::Local) => "/v1".to_owned(),
        _ if api == Api::Anthropic && (path.is_empty() || path.ends_with("/anthropic")) => {
            format!("{path}/v1")
        }
        _ => path.to_owned(),
    };
    url.set_path(&path);
    Some(url)
}

fn headers(provider: &str, settings: &ProviderSettings) -> Result<HeaderMap> {
    let pairs = settings.headers.iter().map(|(name, value)| {
        let pair = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.expose_secret()).ok());
        pair.ok_or_else(|| misuse!("providers.{provider}.headers: `{name}` is not a valid HTTP header."))
    });
    pairs.collect()
}

fn no_such_provider(config: &Config, name: &str) -> anyhow::Error {
    let names = config.providers.keys().map(String::as_str).chain(PRESETS.iter().map(|preset| preset.name));
    let fix = match words::nearest(name, names.clone()) {
        Some(nearest) => format!("Did you mean `{nearest}`?"),
        None => format!(
            "Add a [providers] table for it to bot.toml, or use one of: {}.",
            names.collect::<Vec<_>>().join(", ")
        ),
    };
    misuse!("There is no provider {}. {fix}", words::code(&words::clip(name, 60)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pasted_urls_are_tidied() {
        let tidy = |text, api, preset| tidy_url(text, api, Preset::named(preset)).unwrap().to_string();
        assert_eq!(tidy("https://a.test/v1/chat/completions", Api::Openai, ""), "https://a.test/v1");
        assert_eq!(tidy("https://a.test/anthropic", Api::Anthropic, ""), "https://a.test/anthropic/v1");
        assert_eq!(
            tidy("https://a.test?api-version=1", Api::Openai, "azure"),
            "https://a.test/openai/v1?api-version=1"
        );
        assert_eq!(tidy("http://box:8080", Api::Openai, "llama.cpp"), "http://box:8080/v1");
    }

    #[test]
    fn ollama_host_may_be_partial() {
        assert_eq!(ollama_url("0.0.0.0"), "http://127.0.0.1:11434");
        assert_eq!(ollama_url(":9000"), "http://127.0.0.1:9000");
        assert_eq!(ollama_url("box:9000"), "http://box:9000");
        assert_eq!(ollama_url("https://box"), "https://box");
    }
}
