//! The caps on spending.

use std::time::Duration;

use serde::Deserialize;

use super::values;

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BudgetSettings {
    pub daily_usd: Option<f64>,
    /// The least time between two runs of a guest's job.
    #[serde(deserialize_with = "values::duration")]
    pub guest_job_interval: Duration,
}

impl Default for BudgetSettings {
    fn default() -> Self {
        BudgetSettings { daily_usd: None, guest_job_interval: Duration::from_mins(15) }
    }
}
