//! Finds providers that no setting names: keys in the environment, and servers on this machine.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;

use super::Recovery;
use super::keys::Key;
use crate::config::Config;
use crate::misuse::misuse;
use crate::provider::{self, Endpoint, Line, PRESETS, Preset, Trait};

#[derive(Clone, Debug)]
pub struct Found {
    /// `provider/model`.
    pub model: String,
    /// Such as "OPENAI_API_KEY is set".
    pub evidence: String,
}

impl Found {
    pub fn sentence(&self) -> String {
        format!("Using {}, because {}.", self.model, self.evidence)
    }
}

/// The presets whose key is set, in order of preference.
pub fn with_keys(config: &Config) -> impl Iterator<Item = &'static Preset> {
    PRESETS.iter().filter(|preset| {
        let has_key = preset.key_variable.and_then(|variable| config.env(variable)).is_some();
        has_key && preset.model.is_some() && !preset.is(Trait::Variant)
    })
}

fn local_servers() -> impl Iterator<Item = &'static str> {
    PRESETS.iter().filter(|preset| preset.is(Trait::Probed)).map(|preset| preset.name)
}

impl Recovery {
    /// What to chat with when `model.default` is not set.
    pub(super) async fn discover_first(&self, config: &Config) -> Result<Found> {
        if config.model.discover {
            let is_probed = |name: &str| Preset::named(name).is_some_and(|preset| preset.is(Trait::Probed));
            let tables = config.providers.keys().map(String::as_str).filter(|name| !is_probed(name));
            let names: Vec<_> = tables.chain(with_keys(config).map(|preset| preset.name)).collect();
            for name in names {
                if let Some(found) = self.probe(config, name).await {
                    return Ok(found);
                }
            }
            if let Some(found) = self.probe_all(config, local_servers().collect()).await.into_iter().next() {
                return Ok(found);
            }
        }
        Err(misuse!(
            "No model is set up yet. Do one of these:\n\n\
             1. Run `baton setup`.\n\
             2. Set an API key such as ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENROUTER_API_KEY, in the environment or in {}.\n\
             3. Start Ollama, llama.cpp or LM Studio on this machine. In a checkout, `scripts/try-local` does that with a small model.\n\
             4. Write default = \"provider/model\" under [model] in {}.{}",
            config.paths.env_file().display(),
            config.paths.config.display(),
            if config.model.discover {
                ""
            } else {
                "\n\nSteps 2 and 3 need model.discover, which is now false."
            }
        ))
    }

    /// The last resorts, apart from the providers that were `tried` already.
    pub(super) async fn discover_others(&self, config: &Config, tried: &[String]) -> Vec<Found> {
        let names = with_keys(config).map(|preset| preset.name).chain(local_servers());
        let untried = |name: &&str| {
            !tried.iter().any(|other| Preset::named(other).is_some_and(|preset| preset.name == *name))
        };
        self.probe_all(config, names.filter(untried).collect()).await
    }

    async fn probe_all(&self, config: &Config, names: Vec<&str>) -> Vec<Found> {
        let probes: Vec<_> = names.into_iter().map(|name| self.probe(config, name)).collect();
        join_all(probes).await.into_iter().flatten().collect()
    }

    async fn probe(&self, config: &Config, name: &str) -> Option<Found> {
        let endpoint = Endpoint::named(config, name).ok()?;
        let key = self.keyring.keys(config, &endpoint, None).await.pool.swap_remove(0);
        let listed = self.brief_line(config, &key).models(&endpoint).await.unwrap_or_default();
        let listed = provider::current_models(config, &endpoint, listed);
        let usual = endpoint.preset.and_then(|preset| preset.model);
        let model =
            provider::pick_model(listed.iter().map(String::as_str), usual.unwrap_or_default()).or(usual)?;
        let evidence = match (endpoint.preset, &endpoint.key_variable) {
            (Some(preset), _) if preset.is(Trait::Local) => {
                format!("{} is running at {}", preset.label, endpoint.host())
            }
            (_, Some(variable)) => format!("{variable} is set"),
            _ => format!("bot.toml has a table for {name}"),
        };
        Some(Found { model: format!("{}/{model}", endpoint.name), evidence })
    }

    /// For side questions, which must not hold a turn up for long.
    pub(super) fn brief_line<'a>(&'a self, config: &Config, key: &'a Key) -> Line<'a> {
        let line = self.line(config, key);
        Line { stall: line.stall.min(Duration::from_secs(4)), ..line }
    }
}
