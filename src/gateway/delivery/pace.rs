//! Staying within a platform's flood limits.

use std::time::{Duration, Instant};

use baton_api::Id;
use dashmap::DashMap;

use crate::domain::{Address, Platform};

const CHAT_BURST: u32 = 3;

/// For how long a 429 slows a chat's previews down.
const FLOOD_REMEMBERED: Duration = Duration::from_mins(10);
/// From each age of a turn on, the least time between two updates of its preview.
const GAPS_BY_AGE: [(Duration, Duration); 2] =
    [(Duration::from_secs(30), Duration::from_secs(3)), (Duration::from_mins(2), Duration::from_secs(10))];
const SLOWDOWN_PER_FLOOD: u32 = 3;
/// A little less than a draft lasts.
const MAX_PREVIEW_GAP: Duration = Duration::from_secs(25);

/// A chat or, with `None`, the platform as a whole.
type Key = (Platform, Option<Id>);

#[derive(Default)]
pub struct Paces {
    /// When the allowance is full again.
    full_at: DashMap<Key, Instant>,
    /// How many 429s there have been of late, and when the last one was.
    floods: DashMap<Key, (u32, Instant)>,
}

pub struct Limit {
    key: Key,
    gap: Duration,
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
        if !self.full_at.contains_key(&limit.key) {
            self.full_at.retain(|_, full_at| *full_at > now);
        }
        let mut full_at = self.full_at.entry(limit.key.clone()).or_insert(now);
        *full_at = now.max(*full_at) + limit.gap;
        full_at.duration_since(now).saturating_sub(limit.gap * limit.burst)
    }

    pub fn note_flood(&self, limit: &Limit, now: Instant) {
        self.floods.retain(|_, (_, at)| now.duration_since(*at) < FLOOD_REMEMBERED);
        let mut floods = self.floods.entry(limit.key.clone()).or_insert((0, now));
        *floods = (floods.0 + 1, now);
    }

    /// The budget for edits is unpublished, and a wait that they earn holds up the answer too.
    pub fn preview_gap(&self, limit: &Limit, turn_age: Duration, now: Instant) -> Duration {
        let by_age = GAPS_BY_AGE.iter().filter(|(from, _)| turn_age >= *from).map(|(_, gap)| *gap);
        let gap = by_age.fold(limit.gap * 5 / 4, Duration::max);
        let floods =
            self.floods.get(&limit.key).filter(|floods| now.duration_since(floods.1) < FLOOD_REMEMBERED);
        let slowdown = SLOWDOWN_PER_FLOOD.saturating_pow(floods.map_or(0, |floods| floods.0));
        gap.saturating_mul(slowdown).min(MAX_PREVIEW_GAP)
    }

    /// Whether at least half of the allowance is unused, which cosmetic traffic may then draw on.
    pub fn has_spare(&self, limit: &Limit, now: Instant) -> bool {
        self.full_at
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

    #[test]
    fn previews_slow_down_with_age_and_for_a_while_after_each_flood() {
        let (paces, limit, now) =
            (Paces::default(), &Limit::of_platform(crate::cli::toy::platform(), 1), Instant::now());
        let gaps =
            |now| [0, 30, 120].map(|age| paces.preview_gap(limit, Duration::from_secs(age), now).as_millis());
        assert_eq!(gaps(now), [1250, 3000, 10_000]);
        paces.note_flood(limit, now);
        assert_eq!(gaps(now), [3750, 9000, 25_000]);
        (0..50).for_each(|_| paces.note_flood(limit, now));
        assert_eq!(gaps(now), [25_000; 3]);
        assert_eq!(gaps(now + FLOOD_REMEMBERED), [1250, 3000, 10_000]);
    }
}
