//! Web search: choosing a back end, counting what it costs, and saying why it failed.
//!
//! A search waits out no outage, since the model can go on without it, and puts no key on cooldown.

mod fee;
mod hosted;

use std::time::Duration;

use url::Url;

use super::{Call, Detail, Failure, Meter, Recovery, advice};
use crate::config::{Config, SearchProvider};
use crate::domain::{Cost, Usd};
use crate::http;
use crate::provider::{self, Findings, SearchTool, Service, Target, Trait};
use fee::Fee;

/// Of a service that is busy. Free plans allow one search a second, and a reply may ask for several.
const TRIES: u32 = 4;

pub enum Backend {
    Service(Service),
    /// A model, with its provider's own tool.
    Hosted(Box<Target>, SearchTool),
}

impl Backend {
    /// In the order to try them. `model` is the one that the session chats with.
    pub fn all(config: &Config, model: Option<&str>, for_owner: bool) -> Vec<Backend> {
        if config.search.provider != SearchProvider::Model {
            return Service::of(config).map(Backend::Service).into_iter().collect();
        }
        let named = config.search.model.as_deref();
        let chain = model.into_iter().chain(config.model.fallback_chain.iter().map(String::as_str));
        let models: Vec<_> = named.map_or_else(|| chain.collect(), |named| vec![named]);
        let mut backends = Vec::new();
        for target in models.into_iter().filter_map(|model| Target::named(config, model).ok()) {
            let assumed = named.map(|_| SearchTool::of_format(target.endpoint.api));
            let is_barred = target.endpoint.is(Trait::Subscription) && !for_owner;
            let is_repeat = backends.iter().any(|other: &Backend| other.name() == target.name());
            if let Some(tool) = SearchTool::of(&target).or(assumed)
                && !is_barred
                && !is_repeat
            {
                backends.push(Backend::Hosted(Box::new(target), tool));
            }
        }
        backends
    }

    pub fn name(&self) -> String {
        match self {
            Backend::Service(service) => service.name.into(),
            Backend::Hosted(target, _) => target.name(),
        }
    }

    /// Where the query goes.
    pub fn url(&self) -> &Url {
        match self {
            Backend::Service(service) => &service.url,
            Backend::Hosted(target, _) => &target.endpoint.base_url,
        }
    }
}

impl Recovery {
    /// `model` is the session's own, if it has one.
    pub fn search_backends(&self, config: &Config, model: Option<&str>, for_owner: bool) -> Vec<Backend> {
        let discovered = self.discovered.get().map(|found| &*found.model);
        let model = model.filter(|model| provider::check_model(config, model).is_ok());
        Backend::all(config, model.or(config.model.default.as_deref()).or(discovered), for_owner)
    }

    pub async fn search(&self, call: Call<'_>, backend: &Backend, query: &str) -> Result<Findings, Failure> {
        let outcome = match backend {
            Backend::Service(service) => ask_service(call.config, call.meter, service, query).await,
            Backend::Hosted(target, tool) => self.ask_provider(call, target, *tool, query).await,
        };
        // A back end's own words may name the account, and its address may be a private one.
        match outcome {
            Err(Failure { advice: text }) if !call.audience.is_owner_alone() => {
                call.audience.withhold(Detail {
                    model: backend.name(),
                    reason: "search",
                    text,
                    needs_owner: false,
                });
                Err(Failure { advice: format!("The search failed. {}", advice::ASK_THE_OWNER) })
            }
            outcome => outcome,
        }
    }
}

pub(super) async fn ask_service(
    config: &Config,
    meter: &dyn Meter,
    service: &Service,
    query: &str,
) -> Result<Findings, Failure> {
    let price = match Usd::new(config.search.usd.unwrap_or(service.usd)) {
        Usd(0) => Cost::Exact(Usd(0)),
        usd => Cost::Computed(usd),
    };
    let http = http::client()?;
    let mut fee = Fee::begin(meter, &service.name.to_lowercase(), price).await?;
    let mut tries = 1;
    loop {
        fee.cost = Some(price);
        let error = match service.search(&http, config, query).await {
            Ok((findings, stated)) => {
                fee.cost = Some(stated.map_or(price, Cost::Exact));
                return Ok(findings);
            }
            Err(error) => error,
        };
        fee.cost = error.may_be_charged.then_some(price);
        if !error.is_transient || tries == TRIES {
            return Err(Failure { advice: error.advice });
        }
        tokio::time::sleep(backoff(config, tries)).await;
        tries += 1;
    }
}

/// Searches that were refused together must not come back together.
fn backoff(config: &Config, tries: u32) -> Duration {
    config.recovery.first_backoff.mul_f64(1.0 + f64::from(tries) * fastrand::f64())
}
