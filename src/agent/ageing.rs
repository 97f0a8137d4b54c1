//! Which images and job reports are too old to send again.
//!
//! They leave several at a time, since each change to the history costs a miss of the provider's cache.

use std::collections::VecDeque;

use crate::domain::{Body, Entry, Seq};

/// People's images and tools' images each have this limit, so screenshots cannot push out a photo.
const MAX_IMAGES: u64 = 8;
const MAX_REPORT_TOKENS: u64 = 8000;
const MAX_TURNS: usize = 20;
/// Entries that stay, however large they are.
const FEWEST_KEPT: usize = 2;

/// Places among the entries.
#[derive(Debug, Default)]
pub struct Old {
    pub images: Vec<usize>,
    /// In order.
    pub reports: Vec<usize>,
    /// The entry whose arrival last made any old.
    pub since: Option<Seq>,
}

/// It replays the history, so what was old for one request is old for every later one.
pub fn old_entries(entries: &[Entry]) -> Old {
    let mut old = Old::default();
    let [mut peoples, mut tools, mut reports] = [MAX_IMAGES, MAX_IMAGES, MAX_REPORT_TOKENS].map(Pool::new);
    let mut turn = 0;
    let mut answered_to = 0;
    for (place, Entry { seq, body, origin, .. }) in entries.iter().enumerate() {
        turn += usize::from(body.starts_turn());
        let images = body.images().len() as u64;
        match body {
            Body::User(_) => peoples.add(Item { place, turn, size: images }),
            Body::ToolResult { .. } => tools.add(Item { place, turn, size: images }),
            Body::Note { .. } if origin == "cron" => {
                reports.add(Item { place, turn, size: body.estimate_tokens() })
            }
            Body::Assistant { .. } => {
                answered_to = place;
                continue;
            }
            _ => continue,
        }
        let before = old.images.len() + old.reports.len();
        // An image stays until the model has seen it.
        old.images.extend(peoples.evict(turn, answered_to));
        old.images.extend(tools.evict(turn, answered_to));
        old.reports.extend(reports.evict(turn, usize::MAX));
        if old.images.len() + old.reports.len() > before {
            old.since = Some(*seq);
        }
    }
    old
}

struct Item {
    place: usize,
    turn: usize,
    size: u64,
}

struct Pool {
    items: VecDeque<Item>,
    size: u64,
    limit: u64,
}

impl Pool {
    fn new(limit: u64) -> Pool {
        Pool { items: VecDeque::new(), size: 0, limit }
    }

    fn add(&mut self, item: Item) {
        if item.size > 0 {
            self.size += item.size;
            self.items.push_back(item);
        }
    }

    /// Once a limit is passed, takes out items before the place `before` until half the limit is left.
    fn evict(&mut self, turn: usize, before: usize) -> Vec<usize> {
        let mut evicted = Vec::new();
        if self.is_over(self.limit, MAX_TURNS, turn) {
            while self.is_over(self.limit / 2, MAX_TURNS / 2, turn)
                && let Some(item) = self.items.pop_front_if(|item| item.place < before)
            {
                self.size -= item.size;
                evicted.push(item.place);
            }
        }
        evicted
    }

    fn is_over(&self, size: u64, age: usize, turn: usize) -> bool {
        (self.size > size && self.items.len() > FEWEST_KEPT)
            || self.items.front().is_some_and(|oldest| turn - oldest.turn > age)
    }
}
