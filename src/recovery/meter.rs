//! What each request costs, for the ledger.

use anyhow::Result;
use async_trait::async_trait;

use crate::domain::{Charge, Cost, ModelInfo, Usage, Usd};
use crate::provider::{Metered, ProviderError, Target, Trait};

/// The longest reply of a model whose output limit is unknown is taken to be this long.
const LONG_REPLY_TOKENS: u64 = 16_384;

#[async_trait]
pub trait Meter: Send + Sync {
    /// Records a request that is about to be sent, once the budget allows it, and gives its number.
    async fn begin(&self, quote: Quote) -> Result<i64>;

    /// `None` if the request was refused, and so cost nothing.
    fn settle(&self, request: i64, charge: Option<Charge>);
}

#[derive(Clone, Debug)]
pub struct Quote {
    /// `provider/model`.
    pub model: String,
    /// For the prompt alone.
    pub least: Charge,
    /// With a long reply.
    pub most: Charge,
}

/// One request, from just before it is sent. Dropping it settles it, so one that is cancelled counts too.
pub struct Tally<'a> {
    meter: &'a dyn Meter,
    request: i64,
    tariff: Tariff,
    /// An estimate.
    prompt_tokens: u64,
    turned_away: bool,
    pub metered: Metered,
}

impl<'a> Tally<'a> {
    pub async fn begin(
        meter: &'a dyn Meter,
        target: &Target,
        info: ModelInfo,
        prompt_tokens: u64,
    ) -> Result<Tally<'a>> {
        let tariff = Tariff::of(target, info);
        let with_reply = |output| {
            tariff.charge(Metered {
                usage: Usage { input: prompt_tokens, output, ..Usage::default() },
                ..Metered::default()
            })
        };
        let longest = target.max_tokens.or(info.output_limit).unwrap_or(LONG_REPLY_TOKENS);
        let quote = Quote { model: target.name(), least: with_reply(0), most: with_reply(longest) };
        let request = meter.begin(quote).await?;
        Ok(Tally { meter, request, tariff, prompt_tokens, turned_away: false, metered: Metered::default() })
    }

    /// Gives the tokens that it used.
    pub fn end(mut self, error: Option<&ProviderError>) -> Usage {
        self.turned_away = match error {
            Some(ProviderError::Refused { .. } | ProviderError::Unreachable(_) | ProviderError::NoKey(_)) => {
                true
            }
            Some(ProviderError::Dropped(_)) => !self.metered.accepted,
            _ => false,
        };
        self.usage()
    }

    /// Estimated where the server gave no count.
    fn usage(&self) -> Usage {
        let mut usage = self.metered.usage;
        let written = self.metered.bytes.div_ceil(4) as u64;
        if usage.input == 0 {
            usage.input = self.prompt_tokens;
        }
        // Anthropic says 1 at the start of a stream, and the true count only at its end.
        if usage.output <= 1 {
            usage.output = usage.output.max(written);
        }
        usage
    }
}

impl Drop for Tally<'_> {
    fn drop(&mut self) {
        let Metered { usage, usd, bytes, .. } = self.metered;
        let was_refused = self.turned_away && usage.total() == 0 && usd.is_none() && bytes == 0;
        let charge =
            (!was_refused).then(|| self.tariff.charge(Metered { usage: self.usage(), ..self.metered }));
        self.meter.settle(self.request, charge);
    }
}

#[derive(Clone, Copy)]
enum Tariff {
    Free,
    Plan,
    Listed(ModelInfo),
}

impl Tariff {
    fn of(target: &Target, info: ModelInfo) -> Tariff {
        let is = |known| target.endpoint.is(known);
        match () {
            _ if target.configured.pricing.is_some() => Tariff::Listed(info),
            _ if is(Trait::FlatRate) => Tariff::Plan,
            _ if is(Trait::Local) && !is(Trait::Proxy) => Tariff::Free,
            _ => Tariff::Listed(info),
        }
    }

    fn charge(self, Metered { usage, usd, seconds, .. }: Metered) -> Charge {
        let cost = match (usd, self) {
            (Some(usd), _) => Cost::Exact(usd),
            (None, Tariff::Free) => Cost::Exact(Usd(0)),
            (None, Tariff::Plan) => Cost::Plan,
            (None, Tariff::Listed(info)) => {
                let by_time =
                    seconds.zip(info.usd_per_minute).map(|(seconds, usd)| Usd::new(seconds / 60.0 * usd));
                let by_tokens = info.pricing.filter(|_| usage.total() > 0).map(|pricing| pricing.of(usage));
                by_time.or(by_tokens).map_or(Cost::Unknown, Cost::Computed)
            }
        };
        Charge { usage, cost }
    }
}
