//! Staying within a platform's flood limits.

use std::time::{Duration, Instant};

use baton_api::Id;
use dashmap::DashMap;

use crate::domain::{Address, Platform};

const CHAT_BURST: u32 = 3;

/// For each chat, and under `None` for the platform as a whole: when its allowance is full again.
#[derive(Default)]
pub struct Paces(DashMap<(Platform, Option<Id>), Instant>);

pub struct Limit {
    key: (Platform, Option<Id>),
    pub gap: Duration,
    burst: u32,
}

impl Limit {
    pub fn of_chat(chat: &Address) -> Limit {
        let capabilities = chat.platform.spec().capabilities;
        let gap = if chat.direct { capabilities.direct_gap } else { capabilities.group_gap };
        Limit { key: (chat.platform, Some(chat.id.clone())), gap, burst: CHAT_BURST }
    }

    pub fn of_platform(platform: Platform, sends_per_second: u32) -> Limit {
        Limit {
            key: (platform, None),
            gap: Duration::from_secs(1) / sends_per_second,
            burst: sends_per_second,
        }
    }
}

impl Paces {
    /// Books the next free place, and says how long it is until then.
    pub fn book(&self, limit: &Limit, now: Instant) -> Duration {
        if !self.0.contains_key(&limit.key) {
            self.0.retain(|_, full_at| *full_at > now);
        }
        let mut full_at = self.0.entry(limit.key.clone()).or_insert(now);
        *full_at = now.max(*full_at) + limit.gap;
        full_at.duration_since(now).saturating_sub(limit.gap * limit.burst)
    }

    /// Whether at least half of the allowance is unused, which cosmetic traffic may then draw on.
    pub fn has_spare(&self, limit: &Limit, now: Instant) -> bool {
        self.0
            .get(&limit.key)
            .is_none_or(|full_at| full_at.duration_since(now) <= limit.gap * (limit.burst / 2))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_the_rest_at_the_rate() {
        let (paces, limit, now) =
            (Paces::default(), &Limit::of_platform(crate::cli::toy::platform(), 4), Instant::now());
        let waits: Vec<_> = (0..6).map(|_| paces.book(limit, now).as_millis()).collect();
        assert_eq!(waits, [0, 0, 0, 0, 250, 500]);
        assert!(!paces.has_spare(limit, now));
        assert!(paces.has_spare(limit, now + Duration::from_secs(1)));
    }
}
