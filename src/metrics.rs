//! Counts of what this process has done.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use crate::sync::lock;

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::default);

#[derive(Default)]
pub struct Metrics(Mutex<Counts>);

#[derive(Clone, Default)]
pub struct Counts {
    pub inputs: u64,
    pub turns: u64,
    pub failed_turns: u64,
    pub turn_time: Duration,
    pub sends: u64,
    pub failed_sends: u64,
    /// Provider faults, by reason.
    pub faults: BTreeMap<String, u64>,
}

impl Metrics {
    pub fn counts(&self) -> Counts {
        lock(&self.0).clone()
    }

    pub fn input(&self) {
        lock(&self.0).inputs += 1;
    }

    pub fn turn_ended(&self, failed: bool, took: Duration) {
        let mut counts = lock(&self.0);
        counts.turns += 1;
        counts.failed_turns += u64::from(failed);
        counts.turn_time += took;
    }

    pub fn sent(&self, failed: bool) {
        let mut counts = lock(&self.0);
        counts.sends += 1;
        counts.failed_sends += u64::from(failed);
    }

    pub fn fault(&self, reason: &str) {
        *lock(&self.0).faults.entry(reason.into()).or_default() += 1;
    }
}
