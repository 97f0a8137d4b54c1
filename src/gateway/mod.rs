//! The chat platforms at work: keeping each connected, taking in what they send, and delivering to them.

mod delivery;
mod host;
pub mod housekeeping;
mod intake;
pub mod pairing;
mod rates;
pub mod snapshots;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use anyhow::Result;
use baton_api::Health;
use dashmap::DashMap;
use tokio::sync::{Notify, mpsc};

use crate::config::{Config, Settings};
use crate::domain::{Platform, Time};
use crate::runner::ChatTurn;
use crate::session::access;
use crate::store::{Db, OutboundMessage, PlatformHealth, Store};
use crate::{secrets, words};
use delivery::Delivery;
use host::PlatformHost;
use intake::{Intake, talk};
pub use rates::Rates;

/// How often other processes are told that a platform is still fine.
pub const SAVE_EVERY: Duration = Duration::from_secs(30);
/// The pauses after a platform has refused the bot, in seconds. The last one is repeated.
const REFUSAL_PAUSES: [u64; 5] = [1, 5, 30, 300, 900];
/// A refusal after this long counts as the first.
const HEALTHY_AFTER: Duration = Duration::from_mins(1);
const AFTER_AN_ERROR: Duration = Duration::from_secs(2);

pub struct Gateway {
    pub store: Store,
    pub settings: Settings,
    http: reqwest::Client,
    delivery: Arc<Delivery>,
    pub rates: Arc<Rates>,
    /// With the time at which each was last saved.
    health: DashMap<Platform, (PlatformHealth, Option<Instant>)>,
    /// The last write that an adapter asked for failed.
    cannot_store: AtomicBool,
    input_came: Notify,
}

impl Gateway {
    /// Starts delivering. Nothing goes out on a platform until it is served.
    pub fn start(
        store: Store,
        settings: Settings,
        http: reqwest::Client,
        turns: mpsc::UnboundedReceiver<ChatTurn>,
    ) -> Arc<Gateway> {
        let delivery = Delivery::start(store.clone(), settings.clone(), turns);
        let (rates, health, cannot_store, input_came) = Default::default();
        Arc::new(Gateway { store, settings, http, delivery, rates, health, cannot_store, input_came })
    }

    /// Waits for the sends that are in flight.
    pub async fn close(&self) {
        self.delivery.close().await;
    }

    /// Listens for as long as the future lives, and starts afresh when the platform's settings change.
    pub async fn serve(self: Arc<Self>, platform: Platform) {
        let mut configs = self.settings.subscribe();
        loop {
            let config = self.settings.current();
            let current = config.connection_fingerprint(platform);
            tokio::select! {
                () = self.listen(platform, &config) => {}
                _ = configs.wait_for(|config| config.connection_fingerprint(platform) != current) => {}
            }
            self.delivery.disconnect(platform);
            self.health.remove(&platform);
        }
    }

    /// A refusal may be a slip of the platform's, so it is tried again, ever more rarely.
    async fn listen(self: &Arc<Self>, platform: Platform, config: &Config) {
        let mut refusals = 0;
        while let Some(adapter) = config.adapter(platform, &self.http) {
            let began = Instant::now();
            let listening = adapter.listen(Arc::new(PlatformHost { gateway: self.clone(), platform }));
            let (refusal, ()) =
                tokio::join!(listening, async { self.delivery.connect(platform, adapter.clone()) });
            self.delivery.disconnect(platform);
            refusals = if began.elapsed() > HEALTHY_AFTER { 0 } else { refusals };
            let pause = Duration::from_secs(REFUSAL_PAUSES[refusals.min(REFUSAL_PAUSES.len() - 1)]);
            refusals += 1;
            tracing::error!(
                "{platform} is off for {}, or until its settings change: {refusal}",
                words::span(pause)
            );
            self.health.remove(&platform);
            self.report(platform, Health::Trouble(refusal.to_string()));
            tokio::time::sleep(pause).await;
        }
        std::future::pending().await
    }

    /// Runs until it is dropped. It serves held messages when their time is up, and forgets old talk.
    pub async fn keep_time(self: Arc<Self>) {
        loop {
            let pause = self.do_what_is_due().await.unwrap_or_else(|error| {
                tracing::warn!("held messages wait until they can be stored: {error:#}");
                AFTER_AN_ERROR
            });
            tokio::time::timeout(pause, self.input_came.notified()).await.ok();
        }
    }

    /// Says how soon to look again.
    async fn do_what_is_due(self: &Arc<Self>) -> Result<Duration> {
        let (release, talk) = self.store.read(|db| Ok((db.next_release()?, db.oldest_talk()?)))?;
        let expiry = talk::KEPT_FOR.saturating_sub(talk.map_or(Duration::ZERO, Time::elapsed));
        let pause = release.map_or(expiry, |release| release.remaining().min(expiry));
        if pause.is_zero() {
            let gateway = self.clone();
            let release = move |db: &Db| {
                db.forget_talk_older_than(talk::KEPT_FOR)?;
                let mut intake = Intake::new(db, &gateway.settings, &gateway.rates);
                intake.release_due().map(|()| intake.follow_ups)
            };
            for follow_up in self.store.write(release).await? {
                tokio::spawn(follow_up.run(self.store.clone()));
            }
        }
        Ok(pause)
    }

    pub fn health(&self, platform: Platform) -> PlatformHealth {
        self.health.get(&platform).map(|known| known.0.clone()).unwrap_or_default()
    }

    fn report(&self, platform: Platform, news: Health) {
        let mut known = self.health.entry(platform).or_default();
        let (health, saved_at) = &mut *known;
        let before = health.clone();
        match news {
            Health::Connected => *health = PlatformHealth { heard_at: Some(Time::now()), trouble: None },
            Health::Trouble(trouble) => health.trouble = Some(secrets::mask(&trouble)),
        }
        if health.trouble.is_none() && (before.heard_at.is_none() || before.trouble.is_some()) {
            tracing::info!("{platform} is connected");
        }
        if health.trouble != before.trouble || saved_at.is_none_or(|at| at.elapsed() > SAVE_EVERY) {
            *saved_at = Some(Instant::now());
            let health = health.clone();
            self.store.write_detached(move |db| db.save_platform_health(platform, &health));
        }
    }

    /// Runs until it is dropped, and tells the owner of an edit that cannot be used.
    pub async fn follow_settings(self: Arc<Self>) {
        let tell_owner = |problem: String| {
            tracing::error!("{problem}");
            let config = self.settings.current();
            self.store.write_detached(move |db| match access::owners_chat(db, &config, None)? {
                Some(chat) => db.post(&chat, &OutboundMessage::markdown(words::escape(&problem))),
                None => Ok(()),
            });
        };
        self.settings.clone().follow(tell_owner).await;
    }
}
