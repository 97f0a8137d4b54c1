//! One model at one provider, and the ways in which requests to it must differ from the norm.

use std::collections::BTreeSet;

use super::Endpoint;
use crate::config::{Api, Thinking};
use crate::domain::Quirk;

#[derive(Clone, Debug)]
pub struct Target {
    pub endpoint: Endpoint,
    pub model: String,
    pub quirks: BTreeSet<Quirk>,
    pub max_tokens: Option<u64>,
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
