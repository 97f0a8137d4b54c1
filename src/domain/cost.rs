//! What requests use, and what that costs.

use std::fmt;
use std::ops::Add;

use serde::{Deserialize, Serialize};

use crate::words;

/// In tokens. Release 1 did not count cache writes or reasoning, so its entries must not show them as zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// The whole prompt, with what was read from the cache and written to it.
    pub input: u64,
    pub cached: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_writes: u64,
    /// With the reasoning.
    pub output: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub reasoning: u64,
}

impl Usage {
    pub fn total(self) -> u64 {
        self.input + self.output
    }
}

fn is_zero(tokens: &u64) -> bool {
    *tokens == 0
}

/// Billionths of a dollar, so that sums are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Usd(pub i64);

impl Usd {
    /// No sum of amounts within this overflows, whatever a provider or a setting says.
    const LARGEST: f64 = 1e6;

    pub fn new(dollars: f64) -> Usd {
        Usd((dollars.clamp(0.0, Usd::LARGEST) * 1e9).round() as i64)
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / 1e9
    }
}

impl Add for Usd {
    type Output = Usd;

    fn add(self, other: Usd) -> Usd {
        Usd(self.0.saturating_add(other.0))
    }
}

/// "$1,204.50", and "$0.0031" for less than a cent.
impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let billionths = self.0.unsigned_abs();
        if (1..9_950_000).contains(&billionths) {
            return write!(f, "$0.{:04}", ((billionths + 50_000) / 100_000).max(1));
        }
        let cents = (billionths + 5_000_000) / 10_000_000;
        write!(f, "${}.{:02}", words::grouped(cents / 100), cents % 100)
    }
}

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prices {
    pub input: f64,
    pub cached: f64,
    pub cache_writes: f64,
    pub output: f64,
}

impl Prices {
    pub fn of(self, usage: Usage) -> Usd {
        let fresh = usage.input.saturating_sub(usage.cached + usage.cache_writes);
        let parts = [
            (fresh, self.input),
            (usage.cached, self.cached),
            (usage.cache_writes, self.cache_writes),
            (usage.output, self.output),
        ];
        Usd::new(parts.iter().map(|(tokens, price)| *tokens as f64 * price).sum::<f64>() / 1e6)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cost {
    /// The provider's own figure, or nothing for a model on the user's own machine.
    Exact(Usd),
    /// Tokens or minutes, at the known prices.
    Computed(Usd),
    /// A subscription covers it.
    Plan,
    Unknown,
}

impl Cost {
    pub fn usd(self) -> Usd {
        match self {
            Cost::Exact(usd) | Cost::Computed(usd) => usd,
            Cost::Plan | Cost::Unknown => Usd(0),
        }
    }
}

/// One request's share of the bill.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Charge {
    pub usage: Usage,
    pub cost: Cost,
}

/// What caps are measured against.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spending {
    pub usd: Usd,
    pub tokens: u64,
    /// Those of the tokens whose price is unknown.
    pub unpriced: u64,
}

impl Spending {
    pub fn of(Charge { usage, cost }: Charge) -> Spending {
        let tokens = usage.total();
        Spending { usd: cost.usd(), tokens, unpriced: if cost == Cost::Unknown { tokens } else { 0 } }
    }

    pub fn beyond(self, other: Spending) -> Spending {
        Spending {
            usd: Usd((self.usd.0 - other.usd.0).max(0)),
            tokens: self.tokens.saturating_sub(other.tokens),
            unpriced: self.unpriced.saturating_sub(other.unpriced),
        }
    }
}

impl Add for Spending {
    type Output = Spending;

    fn add(self, other: Spending) -> Spending {
        Spending {
            usd: self.usd + other.usd,
            tokens: self.tokens.saturating_add(other.tokens),
            unpriced: self.unpriced.saturating_add(other.unpriced),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_token_has_its_price_and_counts_once() {
        let prices = Prices { input: 2.0, cached: 0.1, cache_writes: 2.5, output: 10.0 };
        let usage =
            Usage { input: 100_000, cached: 60_000, cache_writes: 30_000, output: 2000, reasoning: 1500 };
        assert_eq!(prices.of(usage), Usd::new(0.02 + 0.006 + 0.075 + 0.02));
    }

    #[test]
    fn a_small_amount_does_not_read_as_nothing() {
        let shown = [0.0, 1e-7, 0.0031, 0.00996, 0.8, 1204.499].map(|dollars| Usd::new(dollars).to_string());
        assert_eq!(shown, ["$0.00", "$0.0001", "$0.0031", "$0.01", "$0.80", "$1,204.50"]);
    }
}
