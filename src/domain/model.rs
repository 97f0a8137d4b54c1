//! What a model can take, and what it costs.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::{Prices, Time, Usage, Usd};

/// As one source tells it: the settings, a provider's list or the catalogue. `None` is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelInfo {
    pub window: Option<u64>,
    pub output_limit: Option<u64>,
    pub images: Option<bool>,
    pub tools: Option<bool>,
    pub pricing: Option<Pricing>,
    /// For a speech model.
    pub usd_per_minute: Option<f64>,
    /// The day on which its provider retires it.
    pub ends: Option<NaiveDate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pricing {
    pub usual: Prices,
    /// For prompts of more than so many tokens.
    pub long: Option<(u64, Prices)>,
}

impl ModelInfo {
    /// Fills what is unknown from a source of lower rank.
    pub fn or(self, other: ModelInfo) -> ModelInfo {
        ModelInfo {
            window: self.window.or(other.window),
            output_limit: self.output_limit.or(other.output_limit),
            images: self.images.or(other.images),
            tools: self.tools.or(other.tools),
            pricing: self.pricing.or(other.pricing),
            usd_per_minute: self.usd_per_minute.or(other.usd_per_minute),
            ends: self.ends.or(other.ends),
        }
    }

    /// The day on which it was retired, if that has come.
    pub fn retired_on(&self) -> Option<NaiveDate> {
        self.ends.filter(|ends| *ends <= Time::now().utc().date_naive())
    }
}

impl Pricing {
    pub fn of(self, usage: Usage) -> Usd {
        match self.long {
            Some((above, prices)) if usage.input > above => prices.of(usage),
            _ => self.usual.of(usage),
        }
    }
}
