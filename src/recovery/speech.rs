//! Text to speech. It adds to an answer that is ready, so it waits out no outage, and its faults put
//! no key on cooldown.

use std::time::Duration;

use anyhow::{Result, anyhow};

use super::classify::classify;
use super::fault::{Fault, Outlook, Reason};
use super::meter::Tally;
use super::{Call, Detail, Failure, Recovery, advice, audio_models};
use crate::config::Config;
use crate::domain::Time;
use crate::provider::{Endpoint, Line, ProviderError, Target, Trait};
use crate::words;

const STALL: Duration = Duration::from_secs(60);

/// Whether any model is set up to speak. The error is Markdown that says what to add. It makes no request.
pub fn check_speech(config: &Config) -> Result<(), Failure> {
    if speakers(config).is_empty() {
        let advice = "No model is set up to speak. Add an OpenAI key, or set `tasks.speak.model` in bot.toml to a \
                      model of any server with OpenAI's `/audio/speech` endpoint.";
        return Err(Failure { advice: advice.into() });
    }
    Ok(())
}

fn speakers(config: &Config) -> Vec<String> {
    let task = &config.tasks.speak;
    audio_models(config, task.model.iter().chain(&task.fallback_chain), |preset| preset.speaker)
}

impl Recovery {
    /// From the first model and key that work.
    pub async fn speak(&self, call: Call<'_>, text: &str) -> Result<Vec<u8>, Failure> {
        check_speech(call.config)?;
        if text.trim().is_empty() {
            return Err(anyhow!("There is no text to speak.").into());
        }
        let mut failures = Vec::new();
        for model in speakers(call.config) {
            match self.speak_with(call, &Target::named(call.config, &model)?, text).await {
                Ok(audio) => return Ok(audio),
                Err(failure) => failures.push(failure.advice),
            }
        }
        Err(Failure { advice: failures.join("\n\n") })
    }

    /// Tries each key once. A fault that may pass at once gets one more try.
    async fn speak_with(&self, call: Call<'_>, target: &Target, text: &str) -> Result<Vec<u8>, Failure> {
        let config = call.config;
        if target.endpoint.is(Trait::Subscription) && !call.for_owner {
            return Err(anyhow!("The owner's subscription speaks only for the owner.").into());
        }
        let keys = self.keyring.keys(config, &target.endpoint, None).await;
        if let Some(problem) = keys.problem
            && keys.pool[0].expose().is_empty()
        {
            return Err(explain(call, target, &classify(&ProviderError::NoKey(problem), Time::now())));
        }
        let mut index = 0;
        let mut may_retry = true;
        loop {
            let line = self.line(config, &keys.pool[index]);
            let line = Line { stall: line.stall.min(STALL), ..line };
            let mut tally =
                Tally::begin(call.meter, target, target.configured.or(target.catalogued), 0).await?;
            let outcome = line.speak(target, &config.tasks.speak.voice, text, &mut tally.metered).await;
            tally.end(outcome.as_ref().err());
            let fault = match outcome {
                Ok(audio) => return Ok(audio),
                Err(error) => classify(&error, Time::now()),
            };
            tracing::warn!(reason = fault.reason.name(), model = target.name(), "speech fault");
            let blames_key = matches!(fault.reason, Reason::Auth | Reason::Billing | Reason::RateLimit);
            if blames_key && index + 1 < keys.pool.len() {
                index += 1;
            } else if may_retry && may_pass_at_once(&fault) {
                may_retry = false;
                tokio::time::sleep(config.recovery.first_backoff).await;
            } else {
                return Err(explain(call, target, &fault));
            }
        }
    }
}

pub(super) fn may_pass_at_once(fault: &Fault) -> bool {
    fault.retryable
        && fault.retry_after.is_none()
        && !matches!(fault.outlook, Outlook::Slow | Outlook::Lingering)
}

/// A provider's own words are for the owner alone, since they may name the account.
fn explain(call: Call<'_>, target: &Target, fault: &Fault) -> Failure {
    let model = words::code(&target.name());
    let reason = fault.reason.name();
    let said = words::escape(advice::quote(fault).trim_end_matches('.'));
    let fix = fix(fault, &target.endpoint, call.config);
    let text = format!("{model} could not speak ({}): {said}. {fix}", words::code(reason));
    if call.audience.is_owner_alone() {
        return Failure { advice: text };
    }
    let needs_owner = fault.concerns_the_account();
    call.audience.withhold(Detail { model: target.name(), reason, text, needs_owner });
    Failure { advice: format!("{model} could not speak. {}", advice::ASK_THE_OWNER) }
}

pub(super) fn fix(fault: &Fault, endpoint: &Endpoint, config: &Config) -> String {
    advice::fix_without_commands(fault, endpoint, config)
        .unwrap_or_else(|| "Check `model` and `voice` under `[tasks.speak]` in bot.toml.".into())
}
