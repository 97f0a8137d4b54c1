//! The caps on spending.

use std::time::Duration;

use serde::Deserialize;

use super::values;

/// A member's or a guest's cap holds for each of them. The others hold for everyone together.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BudgetSettings {
    #[serde(deserialize_with = "values::dollars")]
    pub daily_usd: Option<f64>,
    #[serde(deserialize_with = "values::dollars")]
    pub monthly_usd: Option<f64>,
    #[serde(deserialize_with = "values::dollars")]
    pub member_daily_usd: Option<f64>,
    #[serde(deserialize_with = "values::dollars")]
    pub guest_daily_usd: Option<f64>,
    pub daily_tokens: Option<u64>,
    pub monthly_tokens: Option<u64>,
    pub member_daily_tokens: Option<u64>,
    pub guest_daily_tokens: Option<u64>,
    /// The least time between runs of a guest's jobs.
    #[serde(deserialize_with = "values::duration")]
    pub guest_job_interval: Duration,
}

impl Default for BudgetSettings {
    fn default() -> Self {
        BudgetSettings {
            daily_usd: None,
            monthly_usd: None,
            member_daily_usd: None,
            guest_daily_usd: Some(0.5),
            daily_tokens: None,
            monthly_tokens: None,
            member_daily_tokens: None,
            guest_daily_tokens: None,
            guest_job_interval: Duration::from_mins(15),
        }
    }
}
