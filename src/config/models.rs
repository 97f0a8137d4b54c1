//! What the user says of one model, which outranks its provider's list and the catalogue.

use serde::Deserialize;

use super::values;
use crate::domain::{ModelInfo, Prices, Pricing};

/// Prices are dollars for a million tokens.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelOverrides {
    #[serde(deserialize_with = "values::dollars")]
    input_usd: Option<f64>,
    #[serde(deserialize_with = "values::dollars")]
    cached_usd: Option<f64>,
    #[serde(deserialize_with = "values::dollars")]
    cache_write_usd: Option<f64>,
    #[serde(deserialize_with = "values::dollars")]
    output_usd: Option<f64>,
    #[serde(deserialize_with = "values::dollars")]
    minute_usd: Option<f64>,
    context_window: Option<u64>,
    output_limit: Option<u64>,
    images: Option<bool>,
    tools: Option<bool>,
}

impl ModelOverrides {
    pub fn info(&self) -> ModelInfo {
        let pricing = self.input_usd.zip(self.output_usd).map(|(input, output)| {
            let cached = self.cached_usd.unwrap_or(input);
            let cache_writes = self.cache_write_usd.unwrap_or(input);
            Pricing { usual: Prices { input, cached, cache_writes, output }, long: None }
        });
        ModelInfo {
            window: self.context_window,
            output_limit: self.output_limit,
            images: self.images,
            tools: self.tools,
            pricing,
            usd_per_minute: self.minute_usd,
            ends: None,
        }
    }

    pub fn problem(&self) -> Option<&'static str> {
        let prices = [self.input_usd, self.cached_usd, self.cache_write_usd, self.output_usd];
        if prices.iter().any(Option::is_some) && self.info().pricing.is_none() {
            Some("a price needs both `input_usd` and `output_usd`. Add the one that is missing.")
        } else if self.context_window.is_some_and(|window| window < 512) {
            Some("`context_window` is in tokens, and must be 512 or more.")
        } else {
            (self.output_limit == Some(0)).then_some("`output_limit` is in tokens, and must be 1 or more.")
        }
    }
}
