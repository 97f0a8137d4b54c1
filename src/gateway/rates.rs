//! How much each sender has sent in their current minute.

use std::hash::Hash;
use std::time::{Duration, Instant};

use dashmap::DashMap;

use crate::domain::Person;

const MINUTE: Duration = Duration::from_secs(60);

pub struct Rates<Sender = Person>(DashMap<Sender, (Instant, usize)>);

impl<Sender: Eq + Hash> Default for Rates<Sender> {
    fn default() -> Self {
        Rates(DashMap::new())
    }
}

impl<Sender: Clone + Eq + Hash> Rates<Sender> {
    /// Counts one more input, and gives the count.
    pub fn count(&self, sender: &Sender) -> usize {
        if !self.0.contains_key(sender) {
            self.0.retain(|_, (since, _)| since.elapsed() < MINUTE);
        }
        let mut rate = self.0.entry(sender.clone()).or_insert((Instant::now(), 0));
        *rate = if rate.0.elapsed() < MINUTE { (rate.0, rate.1 + 1) } else { (Instant::now(), 1) };
        rate.1
    }
}
