//! The chat platforms at work: keeping each connected, taking in what they send, and delivering to them.

mod delivery;
mod host;
mod intake;
pub mod pairing;
mod rates;
pub mod snapshots;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use baton_api::{Connection, Health};
use dashmap::DashMap;
use secrecy::ExposeSecret;
use tokio::sync::mpsc;

use crate::config::{Config, Settings};
use crate::domain::{Platform, Time};
use crate::runner::ChatTurn;
use crate::session::access;
use crate::store::{OutboundMessage, PlatformHealth, Store};
use crate::{secrets, words};
use delivery::Delivery;
use host::PlatformHost;
use rates::Rates;

/// How often other processes are told that a platform is still fine.
const SAVE_EVERY: Duration = Duration::from_secs(30);

pub struct Gateway {
    pub store: Store,
    pub settings: Settings,
    http: reqwest::Client,
    delivery: Arc<Delivery>,
    rates: Rates,
    /// With the time at which each was last saved.
    health: DashMap<Platform, (PlatformHealth, Option<Instant>)>,
    /// The last write that an adapter asked for failed.
    cannot_store: AtomicBool,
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
        let (rates, health, cannot_store) = Default::default();
        Arc::new(Gateway { store, settings, http, delivery, rates, health, cannot_store })
    }

    /// Waits for the sends that are in flight.
    pub async fn close(&self) {
        self.delivery.close().await;
    }

    /// Listens for as long as the future lives, and starts afresh when the platform's settings change.
    pub async fn serve(self: Arc<Self>, platform: Platform) {
        let essentials = |config: &Config| {
            let Connection { secrets, url, mention_only, .. } = config.connection(platform, &self.http)?;
            let secrets: Vec<_> =
                secrets.iter().map(|secret| blake3::hash(secret.expose_secret().as_bytes())).collect();
            Some((secrets, url, mention_only))
        };
        let mut configs = self.settings.subscribe();
        loop {
            let config = self.settings.current();
            let current = essentials(&config);
            tokio::select! {
                () = self.listen(platform, &config) => {}
                _ = configs.wait_for(|config| essentials(config) != current) => {}
            }
            self.delivery.disconnect(platform);
            self.health.remove(&platform);
        }
    }

    async fn listen(self: &Arc<Self>, platform: Platform, config: &Config) {
        if let Some(adapter) = config.adapter(platform, &self.http) {
            let listening = adapter.listen(Arc::new(PlatformHost { gateway: self.clone(), platform }));
            let (refusal, ()) =
                tokio::join!(listening, async { self.delivery.connect(platform, adapter.clone()) });
            self.delivery.disconnect(platform);
            tracing::error!("{platform} is off until its settings change: {refusal}");
            self.health.remove(&platform);
            self.report(platform, Health::Trouble(refusal.to_string()));
        }
        std::future::pending().await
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
