//! Keeps every call within Discord's rate limits: each bucket's, which the headers describe, and the global one.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use reqwest::Method;
use tokio::sync::{OwnedMutexGuard, Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until};

const CALLS_A_SECOND: usize = 50;
/// Each takes a little memory.
const MAX_CALLS_A_SECOND: usize = 10_000;
/// The rest of the global limit is kept for live messages.
const BACKGROUND_CALLS_A_SECOND: usize = 30;
/// A longer wait is left to the caller, since the outbox must not be held in a send.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// What Discord counts a call under.
#[derive(Debug, PartialEq)]
pub(crate) struct Target {
    /// The method and the path, without ids.
    pub route: String,
    /// The channel, server or interaction for which its bucket is counted.
    resource: String,
    counts_globally: bool,
}

impl Target {
    pub fn of(method: &Method, path: &str) -> Target {
        let path: Vec<_> = path.split_once('?').map_or(path, |(path, _query)| path).split('/').collect();
        let (resource, counts_globally) = match path[..] {
            ["channels" | "guilds", id, ..] => (id, true),
            ["interactions" | "webhooks", _, token, ..] => (token, false),
            _ => ("", true),
        };
        let is_name = |part: &&str| *part != resource && part.parse::<u64>().is_err();
        let names: Vec<_> = path.iter().map(|part| if is_name(part) { part } else { "*" }).collect();
        Target { route: format!("{method} {}", names.join("/")), resource: resource.into(), counts_globally }
    }

    /// The interaction's token, if the path has one.
    pub fn token(&self) -> Option<String> {
        (!self.counts_globally).then(|| self.resource.clone())
    }
}

/// What a response said about the limits.
#[derive(Default)]
pub(crate) struct Limits {
    pub bucket: Option<String>,
    pub bucket_wait: Option<Duration>,
    pub global_wait: Option<Duration>,
}

/// A bucket's name, or its route until Discord has named it, and the resource.
type Bucket = (String, String);

#[derive(Default)]
struct State {
    /// By route. Several routes may share a bucket.
    names: HashMap<String, String>,
    /// A bucket takes one call at a time, so that each is made knowing what the last one left.
    locks: HashMap<Bucket, Weak<tokio::sync::Mutex<()>>>,
    empty_until: HashMap<Bucket, Instant>,
    paused_until: Option<Instant>,
}

impl State {
    fn bucket(&self, target: &Target) -> Bucket {
        (self.names.get(&target.route).unwrap_or(&target.route).clone(), target.resource.clone())
    }

    fn lock_of(&mut self, target: &Target) -> Arc<tokio::sync::Mutex<()>> {
        self.locks.retain(|_, lock| lock.strong_count() > 0);
        let known = self.locks.entry(self.bucket(target)).or_default();
        let lock = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&lock);
        lock
    }

    fn closed_until(&self, target: &Target, now: Instant) -> Option<Instant> {
        let bucket = self.empty_until.get(&self.bucket(target)).copied();
        let global = if target.counts_globally { self.paused_until } else { None };
        bucket.max(global).filter(|until| *until > now)
    }

    fn learn(&mut self, target: &Target, limits: &Limits, now: Instant) {
        if let Some(name) = &limits.bucket {
            self.names.insert(target.route.clone(), name.clone());
        }
        self.empty_until.retain(|_, until| *until > now);
        if let Some(wait) = limits.bucket_wait {
            let until = self.empty_until.entry(self.bucket(target)).or_insert(now);
            *until = (now + wait).max(*until);
        }
        self.paused_until = self.paused_until.max(limits.global_wait.map(|wait| now + wait));
    }
}

pub(crate) struct Limiter {
    state: Mutex<State>,
    global: Window,
    background: Window,
}

impl Limiter {
    /// A bot that may send more has had its global limit raised. A fifth of that is for other calls.
    pub fn new(sends_per_second: u32) -> Limiter {
        let calls = (sends_per_second as usize * 5 / 4).clamp(CALLS_A_SECOND, MAX_CALLS_A_SECOND);
        Limiter {
            state: Mutex::default(),
            global: Window::new(calls),
            background: Window::new(BACKGROUND_CALLS_A_SECOND),
        }
    }
}

/// Leave to make one call. It is held until the response has been read.
pub(crate) struct Permit<'a> {
    limiter: &'a Limiter,
    target: Target,
    _bucket: OwnedMutexGuard<()>,
    _slot: Option<Slot<'a>>,
}

impl Permit<'_> {
    pub fn learn(&self, limits: &Limits) {
        self.limiter.state.lock().unwrap().learn(&self.target, limits, Instant::now());
    }
}

impl Limiter {
    /// Fails with the time to wait, if that is long.
    pub async fn admit(&self, target: Target) -> Result<Permit<'_>, Duration> {
        let lock = self.state.lock().unwrap().lock_of(&target);
        let bucket = lock.lock_owned().await;
        self.await_opening(&target).await?;
        let slot = if target.counts_globally { Some(self.global.take().await) } else { None };
        // A global 429 may have come during the wait for a slot.
        self.await_opening(&target).await?;
        Ok(Permit { limiter: self, target, _bucket: bucket, _slot: slot })
    }

    /// Whether a global 429 is in force.
    pub fn is_paused(&self) -> bool {
        self.state.lock().unwrap().paused_until.is_some_and(|until| until > Instant::now())
    }

    /// Taken before a call that nobody is waiting for, and held through it.
    pub async fn background_slot(&self) -> Slot<'_> {
        self.background.take().await
    }

    async fn await_opening(&self, target: &Target) -> Result<(), Duration> {
        loop {
            let now = Instant::now();
            let closed_until = self.state.lock().unwrap().closed_until(target, now);
            match closed_until {
                None => return Ok(()),
                Some(until) if until - now > LONGEST_SLEEP => return Err(until - now),
                Some(until) => sleep_until(until).await,
            }
        }
    }
}

/// Allows so many calls in any second. A slot is free again a second after its call has ended, so the
/// count holds at Discord's end too, however the network delays a call.
struct Window {
    slots: Semaphore,
    /// For each slot that is not in use, earliest first.
    free_at: Mutex<VecDeque<Instant>>,
}

pub(crate) struct Slot<'a> {
    window: &'a Window,
    _permit: SemaphorePermit<'a>,
}

impl Window {
    fn new(calls: usize) -> Window {
        Window { slots: Semaphore::new(calls), free_at: Mutex::new(vec![Instant::now(); calls].into()) }
    }

    async fn take(&self) -> Slot<'_> {
        let permit = self.slots.acquire().await.expect("the semaphore is never closed");
        let slot = Slot { window: self, _permit: permit };
        let free_at = self.free_at.lock().unwrap().pop_front();
        if let Some(free_at) = free_at.filter(|at| *at > Instant::now()) {
            sleep_until(free_at).await;
        }
        slot
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.window.free_at.lock().unwrap().push_back(Instant::now() + Duration::from_secs(1));
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use tokio::time::sleep;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn post(path: &str) -> Target {
        Target::of(&Method::POST, path)
    }

    async fn answer(limiter: &Limiter, path: &str, limits: Limits) {
        limiter.admit(post(path)).await.unwrap().learn(&limits);
    }

    async fn wait(limiter: &Limiter, path: &str) -> Option<Duration> {
        limiter.admit(post(path)).await.err()
    }

    #[tokio::test(start_paused = true)]
    async fn an_empty_bucket_holds_back_the_routes_that_share_it_in_that_channel_only() {
        let limiter = Limiter::new(40);
        let named = || Limits { bucket: Some("shared".into()), ..Limits::default() };
        answer(&limiter, "channels/2/messages/7/threads", named()).await;
        answer(&limiter, "channels/1/threads", Limits { bucket_wait: Some(SECOND * 5), ..named() }).await;
        assert_eq!(wait(&limiter, "channels/1/threads").await, Some(SECOND * 5));
        assert_eq!(wait(&limiter, "channels/1/messages/8/threads").await, Some(SECOND * 5));
        assert_eq!(wait(&limiter, "channels/2/threads").await, None);
        assert_eq!(wait(&limiter, "channels/1/typing").await, None);
        sleep(SECOND * 5).await;
        assert_eq!(wait(&limiter, "channels/1/threads").await, None);
    }

    #[tokio::test(start_paused = true)]
    async fn a_global_wait_holds_back_all_but_interactions() {
        let limiter = Limiter::new(40);
        answer(
            &limiter,
            "channels/1/messages",
            Limits { global_wait: Some(SECOND * 9), ..Limits::default() },
        )
        .await;
        assert_eq!(wait(&limiter, "users/@me/channels").await, Some(SECOND * 9));
        assert_eq!(wait(&limiter, "interactions/3/token/callback").await, None);
        assert_eq!(wait(&limiter, "webhooks/4/token").await, None);
    }

    #[tokio::test(start_paused = true)]
    async fn no_second_sees_more_than_fifty_calls_however_they_are_delayed() {
        let limiter = &Limiter::new(40);
        let call = |channel: u64| async move {
            let _permit = limiter.admit(post(&format!("channels/{channel}/messages"))).await.unwrap();
            sleep(Duration::from_millis(channel * 37 % 900)).await;
            Instant::now()
        };
        let mut arrivals = join_all((1..=400).map(call)).await;
        arrivals.sort();
        assert!(arrivals.windows(51).all(|calls| calls[50] - calls[0] >= SECOND));
    }

    #[tokio::test(start_paused = true)]
    async fn a_raised_limit_is_used() {
        let (limiter, began) = (&Limiter::new(400), Instant::now());
        for channel in 0..500 {
            answer(limiter, &format!("channels/{channel}/messages"), Limits::default()).await;
        }
        assert_eq!(began.elapsed(), Duration::ZERO);
    }

    #[tokio::test(start_paused = true)]
    async fn a_live_call_does_not_wait_for_background_calls() {
        let limiter = &Limiter::new(40);
        let background = |channel: u64| async move {
            let _slot = limiter.background_slot().await;
            answer(limiter, &format!("channels/{channel}/messages"), Limits::default()).await;
        };
        let live = async {
            sleep(SECOND * 3 / 2).await;
            let began = Instant::now();
            answer(limiter, "channels/999/messages", Limits::default()).await;
            began.elapsed()
        };
        assert_eq!(tokio::join!(join_all((1..=300).map(background)), live).1, Duration::ZERO);
    }
}
