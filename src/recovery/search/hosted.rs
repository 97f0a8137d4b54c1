//! A search by the model's provider: its keys, its retry and its bill.

use std::time::Duration;

use super::backoff;
use super::fee::Fee;
use crate::config::Config;
use crate::domain::{Cost, Time, Usd};
use crate::provider::{Findings, HostedSearch, Line, ProviderError, SearchTool, Target, Trait};
use crate::recovery::classify::classify;
use crate::recovery::fault::{Fault, Reason};
use crate::recovery::keys::Key;
use crate::recovery::meter::Tally;
use crate::recovery::speech::may_pass_at_once;
use crate::recovery::{Call, Failure, Recovery, advice};
use crate::words;

/// What OpenAI and Anthropic charge for a search.
const USD: f64 = 0.01;
/// The pages that a search finds are charged as input. This stands for them until the count comes.
const PAGE_TOKENS: u64 = 10_000;
/// With room for reasoning.
const REPLY_TOKENS: u64 = 8192;
const STALL: Duration = Duration::from_mins(2);
const MAX_PAUSES: u32 = 3;

const OTHER_BACKEND: &str =
    "Under `[search]` in bot.toml, set `model` to one that can search, or `provider` to a search service.";

impl Recovery {
    /// Tries each key once. A fault that may pass at once gets one more try.
    pub(super) async fn ask_provider(
        &self,
        call: Call<'_>,
        target: &Target,
        tool: SearchTool,
        query: &str,
    ) -> Result<Findings, Failure> {
        let config = call.config;
        let longest = target.configured.or(target.catalogued).output_limit.unwrap_or(REPLY_TOKENS);
        let target = &Target { max_tokens: Some(longest.min(REPLY_TOKENS)), ..target.clone() };
        let keys = self.keyring.keys(config, &target.endpoint, None).await;
        if let Some(problem) = keys.problem
            && keys.pool[0].expose().is_empty()
        {
            return Err(explain(config, target, &classify(&ProviderError::NoKey(problem), Time::now())));
        }
        let mut search = HostedSearch::new(tool, query);
        let mut index = 0;
        let mut pauses = 0;
        let mut may_retry = true;
        loop {
            let Some(fault) = self.attempt(call, target, &keys.pool[index], &mut search).await? else {
                if search.is_paused() && pauses < MAX_PAUSES {
                    pauses += 1;
                    continue;
                }
                return search.findings().map_err(|why| {
                    failure(
                        target,
                        &words::escape(&why),
                        &format!("Try again, or change the back end. {OTHER_BACKEND}"),
                    )
                });
            };
            tracing::warn!(reason = fault.reason.name(), model = target.name(), "search fault");
            let blames_key = matches!(fault.reason, Reason::Auth | Reason::Billing | Reason::RateLimit);
            if blames_key && index + 1 < keys.pool.len() {
                index += 1;
            } else if may_retry && may_pass_at_once(&fault) {
                may_retry = false;
                tokio::time::sleep(backoff(config, 1)).await;
            } else {
                return Err(explain(config, target, &fault));
            }
        }
    }

    /// One request, counted. Gives the provider's fault, if there was one.
    async fn attempt(
        &self,
        call: Call<'_>,
        target: &Target,
        key: &Key,
        search: &mut HostedSearch,
    ) -> Result<Option<Fault>, Failure> {
        let price = |searches: u64| match target.endpoint.is(Trait::FlatRate) {
            true => Cost::Plan,
            false => Cost::Computed(Usd::new(call.config.search.usd.unwrap_or(USD) * searches as f64)),
        };
        // The fee comes first: it reserves nothing, so the request cannot be left waiting for it.
        let mut fee = Fee::begin(call.meter, &target.endpoint.name, price(1)).await?;
        let tokens = search.prompt.estimate_tokens() + PAGE_TOKENS;
        let mut tally =
            Tally::begin(call.meter, target, target.configured.or(target.catalogued), tokens).await?;
        fee.cost = Some(price(1));
        let line = self.line(call.config, key);
        let outcome =
            search.send(Line { stall: line.stall.min(STALL), ..line }, target, &mut tally.metered).await;
        // A provider's own figure includes its fee.
        let is_owed = search.searches() > 0 && tally.metered.usd.is_none();
        fee.cost = is_owed.then(|| price(search.searches()));
        tally.end(outcome.as_ref().err());
        Ok(outcome.err().map(|error| classify(&error, Time::now())))
    }
}

fn explain(config: &Config, target: &Target, fault: &Fault) -> Failure {
    let fix =
        advice::fix_without_commands(fault, &target.endpoint, config).unwrap_or_else(|| OTHER_BACKEND.into());
    failure(target, &words::escape(advice::quote(fault).trim_end_matches('.')), &fix)
}

fn failure(target: &Target, cause: &str, fix: &str) -> Failure {
    Failure { advice: format!("{} could not search: {cause}. {fix}", words::code(&target.name())) }
}
