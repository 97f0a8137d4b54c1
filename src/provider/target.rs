//! One model at one provider, and the ways in which requests to it must differ from the norm.

use std::collections::BTreeSet;

use anyhow::Result;

use super::names::halves;
use super::{Endpoint, Trait, catalogue, resolve};
use crate::config::{Api, Config, Thinking};
use crate::domain::{ModelInfo, Quirk};

#[derive(Clone, Debug)]
pub struct Target {
    pub endpoint: Endpoint,
    pub model: String,
    pub quirks: BTreeSet<Quirk>,
    pub max_tokens: Option<u64>,
    /// What the settings say of it.
    pub configured: ModelInfo,
    pub catalogued: ModelInfo,
}

impl Target {
    /// `name` is `provider/model`.
    pub fn named(config: &Config, name: &str) -> Result<Target> {
        let (endpoint, model) = resolve(config, name)?;
        let mut row =
            endpoint.preset.map(|preset| catalogue::find(preset.vendor(), &model)).unwrap_or_default();
        // Local servers answer to names such as `gpt-4` with models of their own.
        if row.info.retired_on().is_some() && !endpoint.is_the_vendors() {
            row.info = ModelInfo { ends: row.info.ends, ..ModelInfo::default() };
        }
        let mut quirks = endpoint.quirks.clone();
        let names_format = config.providers.get(&endpoint.name).is_some_and(|table| table.api.is_some());
        if row.needs_responses && endpoint.is_the_vendors() && !names_format {
            quirks.insert(Quirk::Responses);
        }
        if endpoint.is(Trait::CachesOnRequest) && needs_cache_marks(&model) {
            quirks.insert(Quirk::CacheMarks);
        }
        let is_it = |other: &str| {
            halves(other).is_some()
                && resolve(config, other).is_ok_and(|(at, named)| at.name == endpoint.name && named == model)
        };
        let overrides = config.models.iter().find(|(other, _)| is_it(other));
        let configured = overrides.map(|(_, overrides)| overrides.info()).unwrap_or_default();
        let configured = ModelInfo { window: configured.window.or(endpoint.context_window), ..configured };
        Ok(Target { endpoint, model, quirks, max_tokens: None, configured, catalogued: row.info })
    }

    /// `provider/model`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.endpoint.name, self.model)
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    pub fn api(&self) -> Api {
        match self.endpoint.api {
            Api::Openai if self.has(Quirk::Responses) && !self.has(Quirk::NoResponses) => Api::Responses,
            api => api,
        }
    }

    /// A subscription refuses any cap on the output.
    pub fn takes_cap(&self) -> bool {
        !self.endpoint.is(Trait::Subscription)
    }

    pub fn needs_cap(&self) -> bool {
        self.endpoint.api == Api::Anthropic || self.has(Quirk::AlwaysCap)
    }

    pub fn thinking(&self) -> Option<&Thinking> {
        if self.has(Quirk::NoThinking) { None } else { self.endpoint.thinking.as_ref() }
    }

    /// Leaves Anthropic's million-token beta out of later requests.
    pub fn drop_long_context_beta(&mut self) {
        const BETA: &str = "anthropic-beta";
        let Some(betas) = self.endpoint.headers.remove(BETA) else { return };
        let others =
            betas.to_str().unwrap_or_default().split(',').filter(|beta| !beta.contains("context-1m"));
        let others = others.collect::<Vec<_>>().join(",");
        if let (false, Ok(others)) = (others.is_empty(), others.trim().parse()) {
            self.endpoint.headers.insert(BETA, others);
        }
    }
}

/// OpenRouter's automatic choice may be either family.
fn needs_cache_marks(model: &str) -> bool {
    let model = model.to_lowercase();
    model.contains("claude") || model.contains("qwen") || model == "openrouter/auto"
}
