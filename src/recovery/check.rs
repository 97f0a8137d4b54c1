//! Trying a provider once, with no retry or fallback, for `baton setup` and `baton doctor`.

use std::time::Duration;

use anyhow::{Result, anyhow};
use async_trait::async_trait;

use super::classify::classify;
use super::fault::{Reason, Remedy};
use super::keys::{Key, Keyring};
use super::meter::{Meter, Quote, Tally};
use super::{advice, search, speech};
use crate::config::Config;
use crate::domain::{Charge, Message, Person, Prompt, Quirk, Time};
use crate::provider::{self, Endpoint, Line, ProviderError, Service, Target, Trait};
use crate::store::{Payer, Store};

const LIST_TIME: Duration = Duration::from_secs(15);
/// A local server may have to load the model first.
const REPLY_TIME: Duration = Duration::from_secs(90);
/// The least that the Responses API takes.
const REPLY_TOKENS: u64 = 16;

pub struct Check<'a> {
    pub http: &'a reqwest::Client,
    pub config: &'a Config,
    /// In place of the configured keys.
    pub key: Option<&'a str>,
}

#[derive(Debug, thiserror::Error)]
#[error("{cause} {fix}")]
pub struct Refused {
    pub cause: String,
    pub fix: String,
    pub blames_key: bool,
    pub blames_address: bool,
}

impl Check<'_> {
    pub async fn models(&self, provider: &str) -> Result<Vec<String>> {
        let endpoint = Endpoint::named(self.config, provider)?;
        let keys = self.keys(&endpoint).await?;
        match self.line(&keys[0], LIST_TIME).models(&endpoint).await {
            Ok(listed) => Ok(provider::current_models(self.config, &endpoint, listed)),
            Err(error) => Err(self.explain(&error, &endpoint).into()),
        }
    }

    /// Asks for a few tokens with each key, since some providers list their models to anyone.
    pub async fn reply(&self, model: &str, ledger: Option<&Store>) -> Result<()> {
        let mut target = Target { max_tokens: Some(REPLY_TOKENS), ..Target::named(self.config, model)? };
        target.quirks.insert(Quirk::NoThinking);
        let keys = self.keys(&target.endpoint).await?;
        for (index, key) in keys.iter().enumerate() {
            let prompt = Prompt { messages: vec![Message::user("Say OK.")], ..Prompt::default() };
            let meter = CheckMeter(ledger);
            let info = target.configured.or(target.catalogued);
            let mut tally = Tally::begin(&meter, &target, info, prompt.estimate_tokens()).await?;
            let outcome =
                self.line(key, REPLY_TIME).generate(&target, prompt, &mut |_| {}, &mut tally.metered).await;
            tally.end(outcome.as_ref().err());
            let Some(error) = outcome.err().filter(|error| !would_heal(error)) else { continue };
            let mut refused = self.explain(&error, &target.endpoint);
            if let (false, Some(retired)) =
                (refused.blames_key || refused.blames_address, advice::retirement(&target, target.catalogued))
            {
                refused.fix = retired;
            }
            if keys.len() > 1 {
                refused.cause = format!("Key {} of {}: {}", index + 1, keys.len(), refused.cause);
            }
            return Err(refused.into());
        }
        Ok(())
    }

    /// Asks for one word, which tries the voice and the audio format too.
    pub async fn speech(&self, model: &str, ledger: Option<&Store>) -> Result<()> {
        let target = Target::named(self.config, model)?;
        let keys = self.keys(&target.endpoint).await?;
        let meter = CheckMeter(ledger);
        let info = target.configured.or(target.catalogued);
        let mut tally = Tally::begin(&meter, &target, info, 0).await?;
        let voice = &self.config.tasks.speak.voice;
        let outcome = self.line(&keys[0], REPLY_TIME).speak(&target, voice, "OK.", &mut tally.metered).await;
        tally.end(outcome.as_ref().err());
        let Err(error) = outcome else { return Ok(()) };
        let fix = speech::fix(&classify(&error, Time::now()), &target.endpoint, self.config);
        Err(Refused { fix, ..self.explain(&error, &target.endpoint) }.into())
    }

    /// Makes one search, and gives the number of its results.
    pub async fn search(&self, service: &Service, ledger: Option<&Store>) -> Result<usize> {
        Ok(search::ask_service(self.config, &CheckMeter(ledger), service, "weather").await?.links.len())
    }

    /// Never empty.
    async fn keys(&self, endpoint: &Endpoint) -> Result<Vec<Key>> {
        if let Some(key) = self.key {
            return Ok(vec![Key::new(key)]);
        }
        let mut keys = Keyring::default().keys(self.config, endpoint, None).await;
        keys.pool.dedup_by(|a, b| a.fingerprint == b.fingerprint);
        match keys.problem {
            Some(problem) if endpoint.is(Trait::Subscription) => Err(anyhow!(problem)),
            Some(problem) => Err(anyhow!("{problem} Fix it under [providers.{}].", endpoint.name)),
            None => Ok(keys.pool),
        }
    }

    fn line<'a>(&'a self, key: &'a Key, stall: Duration) -> Line<'a> {
        Line { http: self.http, key: key.expose(), stall, max_bytes: self.config.limits.response_bytes }
    }

    fn explain(&self, error: &ProviderError, endpoint: &Endpoint) -> Refused {
        let fault = classify(error, Time::now());
        Refused {
            cause: format!("{}.", advice::quote(&fault).trim_end_matches('.')),
            fix: advice::fix_without_commands(&fault, endpoint, self.config)
                .unwrap_or_else(|| "Check the model's name, or choose another.".into()),
            blames_key: fault.reason == Reason::Auth,
            blames_address: matches!(error, ProviderError::Unreachable(_)),
        }
    }
}

/// A check is counted for the owner. Neither a cap nor a store in trouble stops it, since it is how they find faults.
struct CheckMeter<'a>(Option<&'a Store>);

/// The number of no request in the ledger.
const UNRECORDED: i64 = 0;

#[async_trait]
impl Meter for CheckMeter<'_> {
    async fn begin(&self, quote: Quote) -> Result<i64> {
        let Some(store) = self.0 else { return Ok(UNRECORDED) };
        let payer = Payer { person: Person::owner(), session: None, job: None };
        Ok(store
            .write(move |db| db.add_request(&payer, &quote.model, quote.least))
            .await
            .unwrap_or(UNRECORDED))
    }

    fn settle(&self, request: i64, charge: Option<Charge>) {
        if let Some(store) = self.0 {
            store.write_detached(move |db| db.charge_request(request, charge));
        }
    }
}

/// Recovery would adapt the request, so the key and the model are good.
fn would_heal(error: &ProviderError) -> bool {
    let is_a_guess = |remedy: &Remedy| {
        matches!(
            remedy,
            Remedy::DropNewImages
                | Remedy::DropImages
                | Remedy::HideImages
                | Remedy::Adopt(Quirk::NoResponses)
        )
    };
    !classify(error, Time::now()).remedies.iter().all(is_a_guess)
}
