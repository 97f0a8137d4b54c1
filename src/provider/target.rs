//! One model at one provider, and the ways in which requests to it must differ from the norm.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Endpoint;
use crate::config::{Api, Thinking};

#[derive(Clone, Debug)]
pub struct Target {
    pub endpoint: Endpoint,
    pub model: String,
    pub quirks: BTreeSet<Quirk>,
    pub max_tokens: Option<u64>,
}

/// Known from a preset, or learned from a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Quirk {
    /// The cap is `max_completion_tokens`.
    CompletionTokens,
    /// The cap is `max_tokens` after all, whatever the preset says.
    PlainMaxTokens,
    /// Without a cap, credit is checked against the model's maximum.
    AlwaysCap,
    /// Takes `prompt_cache_key`.
    CacheKey,
    /// The key goes in `api-key`.
    KeyHeader,
    /// Wants `reasoning_content` on every assistant message.
    EchoReasoning,
    /// Wants a thought signature on each step's first call.
    SignedCalls,
    /// Call ids are nine letters or digits, and a user message cannot follow a tool result.
    StrictHistory,
    /// Refuses the fields that only help: usage, caching, encrypted reasoning.
    NoExtras,
    /// Refuses its own earlier reasoning.
    NoReasoning,
    /// Refuses the `thinking` setting.
    NoThinking,
    NoSystem,
    NoTools,
    NoImages,
}

impl Target {
    pub fn new(endpoint: Endpoint, model: String) -> Target {
        Target { quirks: endpoint.quirks.clone(), endpoint, model, max_tokens: None }
    }

    /// `provider/model`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.endpoint.name, self.model)
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    pub fn needs_cap(&self) -> bool {
        self.endpoint.api == Api::Anthropic || self.has(Quirk::AlwaysCap)
    }

    pub fn thinking(&self) -> Option<&Thinking> {
        self.endpoint.thinking.as_ref().filter(|_| !self.has(Quirk::NoThinking))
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
