//! The fake's rate limits. A call that breaks one that the bot could know of counts as a refusal.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use axum::http::HeaderMap;
use axum::response::Response;
use serde_json::json;

use super::api::reply;

const CALLS_A_SECOND: usize = 50;

#[derive(Default)]
pub struct Limits {
    /// When each flooded route opens again.
    pub floods: HashMap<String, Instant>,
    /// Routes whose flood the next process to sign in cannot know of.
    pub unsaved_floods: Vec<String>,
    pub global_flood: Option<Instant>,
    /// Discord raises the global limit for large bots.
    pub raised_limit: Option<usize>,
    /// So many sends to a channel in so much time.
    pub send_bucket: Option<(u32, Duration)>,
    /// By route: the sends so far, and when that count is reset.
    sends: HashMap<String, (u32, Instant)>,
    last_second: VecDeque<Instant>,
}

pub fn flood(seconds: f64, global: bool) -> Response {
    reply(429, json!({ "message": "You are being rate limited.", "retry_after": seconds, "global": global }))
}

fn seconds_until(time: Instant) -> Option<f64> {
    time.checked_duration_since(Instant::now()).map(|left| left.as_secs_f64())
}

impl Limits {
    /// A process that has just started cannot know what the last one used.
    pub fn forget_recent_calls(&mut self) {
        self.last_second.clear();
        for route in self.unsaved_floods.drain(..) {
            self.floods.remove(&route);
        }
    }

    /// Counts a call. Gives the rule that it broke, if any, with the answer.
    pub fn count(&mut self, route: &str, is_interaction: bool) -> Option<(&'static str, Response)> {
        if let Some(left) = self.floods.get(route).copied().and_then(seconds_until) {
            return Some(("called again during a flood wait", flood(left, false)));
        }
        if is_interaction {
            return None;
        }
        if let Some(left) = self.global_flood.and_then(seconds_until) {
            return Some(("called during a global flood wait", flood(left, true)));
        }
        self.last_second.retain(|at| at.elapsed() < Duration::from_secs(1));
        self.last_second.push_back(Instant::now());
        (self.last_second.len() > self.raised_limit.unwrap_or(CALLS_A_SECOND))
            .then(|| ("over the global limit", flood(1.0, true)))
    }

    /// Counts a send against its channel's bucket, and gives the headers that describe what is left.
    pub fn count_send(&mut self, route: &str) -> HeaderMap {
        let Some((limit, window)) = self.send_bucket else { return HeaderMap::new() };
        let now = Instant::now();
        let (used, resets) = self.sends.entry(route.into()).or_insert((0, now));
        if *resets <= now {
            (*used, *resets) = (0, now + window);
        }
        *used += 1;
        if *used >= limit {
            self.floods.insert(route.into(), *resets);
        }
        let headers = [
            ("x-ratelimit-bucket", "sends".to_owned()),
            ("x-ratelimit-limit", limit.to_string()),
            ("x-ratelimit-remaining", limit.saturating_sub(*used).to_string()),
            ("x-ratelimit-reset-after", format!("{:.3}", (*resets - now).as_secs_f64() + 0.001)),
        ];
        headers.into_iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }
}
