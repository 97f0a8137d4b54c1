//! Staying within a platform's flood limits.

use std::time::{Duration, Instant};

use baton_api::{Id, Rate};
use dashmap::DashMap;

use crate::domain::{Address, Platform};

const CHAT_BURST: u32 = 3;

/// For how long a 429 slows a chat's previews down, and has an assumed rate kept to.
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
    rate: Rate,
}

impl Limit {
    pub fn of_chat(chat: &Address) -> Limit {
        let capabilities = chat.platform.spec().capabilities;
        let gap = if chat.direct { capabilities.direct_gap } else { capabilities.group_gap };
        let rate = Rate { gap, burst: CHAT_BURST, is_assumed: false };
        Limit { key: (chat.platform, Some(chat.id.clone())), rate }
    }

    pub fn of_platform(platform: Platform, rate: Rate) -> Limit {
        Limit { key: (platform, None), rate }
    }
}

impl Paces {
    /// Books the next free place, and says how long it is until then.
    pub fn book(&self, limit: &Limit, now: Instant) -> Duration {
        if !self.full_at.contains_key(&limit.key) {
            self.full_at.retain(|_, full_at| *full_at > now);
        }
        let Rate { gap, burst, is_assumed } = limit.rate;
        let may_exceed = is_assumed && self.recent_floods(limit, now) == 0;
        let mut full_at = self.full_at.entry(limit.key.clone()).or_insert(now);
        *full_at = now.max(*full_at) + gap;
        if may_exceed {
            *full_at = (now + gap * burst).min(*full_at);
        }
        full_at.duration_since(now).saturating_sub(gap * burst)
    }

    pub fn note_flood(&self, limit: &Limit, now: Instant) {
        self.floods.retain(|_, (_, at)| now.duration_since(*at) < FLOOD_REMEMBERED);
        let mut floods = self.floods.entry(limit.key.clone()).or_insert((0, now));
        *floods = (floods.0 + 1, now);
        let Rate { gap, burst, is_assumed } = limit.rate;
        if is_assumed {
            // The allowance is used up, but for the call that is now tried again.
            let mut full_at = self.full_at.entry(limit.key.clone()).or_insert(now);
            *full_at = (now + gap * (burst - 1)).max(*full_at);
        }
    }

    fn recent_floods(&self, limit: &Limit, now: Instant) -> u32 {
        let floods = self.floods.get(&limit.key);
        floods.filter(|floods| now.duration_since(floods.1) < FLOOD_REMEMBERED).map_or(0, |floods| floods.0)
    }

    /// The budget for edits is unpublished, and a wait that they earn holds up the answer too.
    pub fn preview_gap(&self, limit: &Limit, turn_age: Duration, now: Instant) -> Duration {
        let by_age = GAPS_BY_AGE.iter().filter(|(from, _)| turn_age >= *from).map(|(_, gap)| *gap);
        let gap = by_age.fold(limit.rate.gap * 5 / 4, Duration::max);
        let slowdown = SLOWDOWN_PER_FLOOD.saturating_pow(self.recent_floods(limit, now));
        gap.saturating_mul(slowdown).min(MAX_PREVIEW_GAP)
    }

    /// Whether at least half of the allowance is unused, which cosmetic traffic may then draw on.
    pub fn has_spare(&self, limit: &Limit, now: Instant) -> bool {
        self.until_spare(limit, now).is_zero()
    }

    pub fn until_spare(&self, limit: &Limit, now: Instant) -> Duration {
        let until_full = self.full_at.get(&limit.key).map(|full_at| full_at.duration_since(now));
        until_full.unwrap_or_default().saturating_sub(limit.rate.gap * (limit.rate.burst / 2))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_the_rest_at_the_rate() {
        let (paces, limit, now) = (
            Paces::default(),
            &Limit::of_platform(crate::cli::toy::platform(), Rate::per_second(4)),
            Instant::now(),
        );
        let waits: Vec<_> = (0..6).map(|_| paces.book(limit, now).as_millis()).collect();
        assert_eq!(waits, [0, 0, 0, 0, 250, 500]);
        assert!(!paces.has_spare(limit, now));
        assert!(paces.has_spare(limit, now + Duration::from_secs(1)));
    }

    #[test]
    fn an_assumed_rate_holds_answers_back_only_after_a_flood() {
        let rate = Rate { burst: 2, gap: Duration::from_secs(5), is_assumed: true };
        let (paces, limit) = (Paces::default(), &Limit::of_platform(crate::cli::toy::platform(), rate));
        let waits = |now| [(); 4].map(|()| paces.book(limit, now).as_secs());
        let now = Instant::now();
        assert_eq!(waits(now), [0; 4]);
        assert!(!paces.has_spare(limit, now));

        let later = now + Duration::from_mins(1);
        assert!(paces.has_spare(limit, later));
        paces.note_flood(limit, later);
        assert_eq!(waits(later), [0, 5, 10, 15]);
        assert_eq!(waits(later + FLOOD_REMEMBERED), [0; 4]);
    }

    #[test]
    fn previews_slow_down_with_age_and_for_a_while_after_each_flood() {
        let (paces, limit, now) = (
            Paces::default(),
            &Limit::of_platform(crate::cli::toy::platform(), Rate::per_second(1)),
            Instant::now(),
        );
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
