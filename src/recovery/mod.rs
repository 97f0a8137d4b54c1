//! The one path of every model call: classify a fault, then wait, rotate, shrink or fall back.

mod advice;
mod call;
mod check;
mod classify;
mod discover;
mod fault;
mod health;
mod keys;
mod meter;
mod request;
mod route;
mod run;
mod sample;
mod search;
mod speech;
mod step;

use std::collections::HashSet;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::Result;
use dashmap::DashMap;

pub use call::{Audience, Call, Completion, Detail, Failure, Fit, Patience, Repair, Subject, Task};
pub use check::{Check, Refused};
pub use health::{ProviderRecord, health, limitations, provider_records, takes_tools, window};
pub use meter::{Meter, Quote};
pub use search::Backend;
pub use speech::check_speech;

use crate::config::{Config, TaskSettings};
use crate::domain::{Moment, Prompt};
use crate::provider::{self, Line, Preset, Reply};
use crate::store::{Cooldown, Db, Store};
use discover::Found;
use keys::{Key, Keyring};
use request::{Generate, Transcribe};
use run::{Run, Success};

/// One serves a whole process.
pub struct Recovery {
    store: Store,
    http: reqwest::Client,
    keyring: Keyring,
    /// The model in use while `model.default` is not set.
    discovered: OnceLock<Found>,
    /// When each model was refused its long context. An account may gain it, so this is not saved.
    long_context_refused: DashMap<String, Moment>,
}

impl Recovery {
    pub fn new(store: Store, http: reqwest::Client) -> Recovery {
        let (keyring, discovered, long_context_refused) = Default::default();
        Recovery { store, http, keyring, discovered, long_context_refused }
    }

    /// Dropping the future cancels the request or the wait.
    pub async fn complete(&self, call: Call<'_>, subject: &mut dyn Subject) -> Result<Completion, Failure> {
        let models = Box::pin(self.chain(call)).await?;
        let run = Run::new(self, call, subject, &models, call.config.model.discover)?;
        let request = Generate { emit: call.emit, whole_text: call.task.is_aside() };
        let Success { output: Reply { answer, cut_short }, model, fell_back, usage } =
            run.finish(&request).await?;
        Ok(Completion { answer, usage, model, fell_back, cut_short })
    }

    pub async fn transcribe(&self, call: Call<'_>, name: &str, audio: &[u8]) -> Result<String, Failure> {
        let task = &call.config.tasks.transcribe;
        let named = task.model.iter().chain(&task.fallback_chain);
        let models = audio_models(call.config, named, |preset| preset.transcriber);
        if models.is_empty() {
            return Err(anyhow::anyhow!(
                "No model is set up to transcribe audio. Set `tasks.transcribe.model` in bot.toml, for example to \"openai/gpt-transcribe\"."
            )
            .into());
        }
        let mut nothing = Prompt::default();
        let run = Run::new(self, call, &mut nothing, &models, false)?.advising(advice::fix_for_transcription);
        Ok(run.finish(&Transcribe { name, audio }).await?.output)
    }

    /// The `provider/model` that a chat tries first. `model` is the session's own, if it has one.
    pub async fn first_choice(&self, config: &Config, model: Option<&str>) -> Result<String> {
        if let Some(named) = model.or(config.model.default.as_deref()) {
            return Ok(named.to_owned());
        }
        let found = match self.discovered.get() {
            Some(found) => found.clone(),
            None => self.discover_first(config).await?,
        };
        Ok(self.discovered.get_or_init(|| found).model.clone())
    }

    /// What discovery found and where, if it chose the model.
    pub fn origin_of_choice(&self) -> Option<String> {
        self.discovered.get().map(Found::sentence)
    }

    /// The task's model, the task's chain, the session's model, then the global chain.
    async fn chain(&self, call: Call<'_>) -> Result<Vec<String>> {
        let config = call.config;
        let none = TaskSettings::default();
        let task = match call.task {
            Task::Chat => &none,
            Task::Judge => &config.tasks.judge,
            Task::Compress => &config.tasks.compress,
            Task::Cron => &config.tasks.cron,
        };
        let gone = call.model.filter(|model| provider::check_model(config, model).is_err());
        if let Some(model) = gone {
            (call.emit)(baton_api::Event::notice(format!(
                "The provider of {} is no longer in the settings, so the default model is used. `/model` picks another.",
                crate::words::code(model)
            )));
        }
        let named = if gone.is_some() { None } else { call.model };
        let own = match self.first_choice(config, named).await {
            Err(_) if task.model.is_some() => None,
            own => Some(own?),
        };
        let (first, later) = if task.model.is_some() { (task.model.clone(), own) } else { (own, None) };
        let chain = first.into_iter().chain(task.fallback_chain.clone()).chain(later);
        Ok(chain.chain(config.model.fallback_chain.clone()).collect())
    }

    fn line<'a>(&'a self, config: &Config, key: &'a Key) -> Line<'a> {
        let stall = config.recovery.stall_timeout;
        let max_bytes = config.limits.response_bytes;
        Line { http: &self.http, key: key.expose(), stall, max_bytes }
    }

    /// What is known about providers only saves requests, so a store in trouble fails no call.
    async fn record(&self, write: impl FnOnce(&Db) -> Result<()> + Send + 'static) {
        if let Err(error) = self.store.write_lazily(write).await {
            tracing::warn!("cannot record a provider's state: {error:#}");
        }
    }

    fn cooldowns(&self, now: Moment) -> Vec<Cooldown> {
        let cooldowns = self.store.read(|db| db.cooldowns(now));
        cooldowns
            .inspect_err(|error| tracing::warn!("cannot read providers' cooldowns: {error:#}"))
            .unwrap_or_default()
    }

    fn keep_on_standard_tier(&self, model: String) {
        self.long_context_refused.insert(model, Moment::now());
    }

    fn is_on_standard_tier(&self, model: &str) -> bool {
        self.long_context_refused.get(model).is_some_and(|when| when.elapsed() < Duration::from_hours(1))
    }
}

/// The models that a task names, or else the `usual` one of each known provider that is in use or has a key.
fn audio_models<'a>(
    config: &Config,
    named: impl Iterator<Item = &'a String>,
    usual: fn(&Preset) -> Option<&'static str>,
) -> Vec<String> {
    let named: Vec<_> = named.cloned().collect();
    if !named.is_empty() {
        return named;
    }
    let configured = provider::configured_models(config);
    let in_use = configured.iter().filter_map(|(_, model)| Some(provider::resolve(config, model).ok()?.0));
    let in_use = in_use.filter_map(|endpoint| Some((endpoint.preset?, endpoint.name)));
    let found = discover::with_keys(config)
        .filter(|_| config.model.discover)
        .map(|preset| (preset, preset.name.into()));
    let models = in_use.chain(found).filter_map(|(preset, name)| Some(format!("{name}/{}", usual(preset)?)));
    let mut seen = HashSet::new();
    models.filter(|model| seen.insert(model.clone())).collect()
}
