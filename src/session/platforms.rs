//! Keeping each platform's adapter running, and knowing how it is doing.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use baton_api::{Adapter, Health, Platform};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use super::host::PlatformHost;
use super::{App, delivery, lock};
use crate::config::Config;
use crate::domain::Time;
use crate::secrets;
use crate::store::Db;

const SAVE_EVERY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Platforms {
    listening: Mutex<HashMap<Platform, Arc<dyn Adapter>>>,
    /// With the time at which each was last saved for other processes.
    pulses: Mutex<HashMap<Platform, (PlatformHealth, Time)>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PlatformHealth {
    pub heard_at: Option<Time>,
    pub trouble: Option<String>,
}

impl PlatformHealth {
    pub fn describe(&self) -> String {
        let heard = self.heard_at.map_or("not reached yet".into(), |at| format!("last heard {}", at.ago()));
        self.trouble.as_ref().map_or(heard.clone(), |trouble| format!("{heard}; {trouble}"))
    }

    /// As the gateway last saved it.
    pub fn saved(db: &Db, platform: Platform) -> Result<PlatformHealth> {
        Ok(db
            .fact(&pulse_key(platform))?
            .and_then(|json| serde_json::from_str(&json).ok())
            .unwrap_or_default())
    }
}

impl Platforms {
    pub fn listening(&self, platform: Platform) -> Option<Arc<dyn Adapter>> {
        lock(&self.listening).get(&platform).cloned()
    }

    pub fn pulse(&self, platform: Platform) -> Option<PlatformHealth> {
        lock(&self.pulses).get(&platform).map(|(pulse, _)| pulse.clone())
    }
}

/// `None` if the platform has no token.
pub fn adapter(config: &Config, platform: Platform, http: reqwest::Client) -> Option<Arc<dyn Adapter>> {
    let (token, url) = (config.token(platform)?, config.api_url(platform));
    Some(match platform {
        Platform::Telegram => Arc::new(baton_telegram::Telegram::new(token, url, http)),
        Platform::Discord => {
            Arc::new(baton_discord::Discord::new(token, url, http).mention_only(config.discord.mention_only))
        }
    })
}

/// Listens for as long as the future lives, and starts afresh when the platform's settings change.
pub async fn serve(app: App, platform: Platform) {
    let essentials = |config: &Config| {
        let token = config.token(platform).map(|token| blake3::hash(token.expose_secret().as_bytes()));
        (token, config.api_url(platform).to_owned(), config.platform(platform).mention_only)
    };
    let mut configs = app.config.subscribe();
    loop {
        let config = app.config();
        let current = essentials(&config);
        tokio::select! {
            () = listen(&app, platform, config) => {}
            _ = configs.wait_for(|config| essentials(config) != current) => {}
        }
        lock(&app.platforms.listening).remove(&platform);
        lock(&app.platforms.pulses).remove(&platform);
    }
}

async fn listen(app: &App, platform: Platform, config: Arc<Config>) {
    if let Some(adapter) = adapter(&config, platform, app.http.clone()) {
        let listening = adapter.listen(Arc::new(PlatformHost { app: app.clone(), platform }));
        let delivering = async {
            lock(&app.platforms.listening).insert(platform, adapter.clone());
            delivery::wake_all(app);
        };
        let (refusal, ()) = tokio::join!(listening, delivering);
        lock(&app.platforms.listening).remove(&platform);
        tracing::error!("{platform} is off until its settings change: {refusal}");
        lock(&app.platforms.pulses).remove(&platform);
        report(app, platform, Health::Trouble(refusal.to_string()));
    }
    std::future::pending().await
}

pub fn report(app: &App, platform: Platform, health: Health) {
    let mut pulses = lock(&app.platforms.pulses);
    let (pulse, saved_at) = pulses.entry(platform).or_default();
    let before = pulse.clone();
    match health {
        Health::Connected => *pulse = PlatformHealth { heard_at: Some(Time::now()), trouble: None },
        Health::Trouble(trouble) => pulse.trouble = Some(secrets::mask(&trouble)),
    }
    if pulse.trouble.is_none() && (before.heard_at.is_none() || before.trouble.is_some()) {
        tracing::info!("{platform} is connected");
    }
    if pulse.trouble != before.trouble || saved_at.elapsed() > SAVE_EVERY {
        *saved_at = Time::now();
        let (store, json) = (app.store.clone(), serde_json::to_string(pulse).ok());
        tokio::spawn(async move {
            store.write_lazily(move |db| db.set_fact(&pulse_key(platform), json.as_deref())).await
        });
    }
}

fn pulse_key(platform: Platform) -> String {
    format!("pulse/{}", platform.key())
}
