//! How much each member has sent in their current minute.

use std::time::{Duration, Instant};

use dashmap::DashMap;

use crate::domain::Person;

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Rates(DashMap<Person, (Instant, usize)>);

impl Rates {
    /// Counts one more input, and gives the count.
    pub fn count(&self, person: &Person) -> usize {
        if !self.0.contains_key(person) {
            self.0.retain(|_, (since, _)| since.elapsed() < MINUTE);
        }
        let mut rate = self.0.entry(person.clone()).or_insert((Instant::now(), 0));
        *rate = if rate.0.elapsed() < MINUTE { (rate.0, rate.1 + 1) } else { (Instant::now(), 1) };
        rate.1
    }
}
