//! One call, from its first request to an answer or a failure.

mod choose;
mod remedy;
#[cfg(test)]
mod tests;

use baton_api::{Event, FaultReport};
use tokio::time::Instant;

use super::classify::classify;
use super::fault::{Cause, Fault, Outlook, Reason, Remedy};
use super::keys::Key;
use super::meter::Tally;
use super::request::{Attempt, ModelRequest};
use super::route::Route;
use super::step::{Scope, Standing, Step, next_step};
use super::{Call, Detail, Failure, Patience, Recovery, Repair, Subject, advice};
use crate::domain::{ModelInfo, Moment, Time, Usage};
use crate::metrics::METRICS;
use crate::provider::{self, Flaw, ProviderError};
use crate::store::Cooldown;
use crate::trace::ms;

/// A smaller prompt fits any window, so the server is not asked for its own.
const SURELY_FITS: u64 = 1200;

pub struct Run<'a> {
    recovery: &'a Recovery,
    call: Call<'a>,
    subject: &'a mut dyn Subject,
    /// In order of preference.
    routes: Vec<Route>,
    may_discover: bool,
    /// This call's own cooldowns, which outlast the shared ones.
    cooldowns: Vec<Cooldown>,
    began: (Moment, Instant),
    fix: advice::Fix,
}

/// The next request: where it goes, and not before when.
#[derive(Clone)]
struct Lane {
    route: usize,
    key: Key,
    wait: Option<Wait>,
}

#[derive(Clone)]
struct Wait {
    until: Moment,
    reason: String,
    /// Every route is down, so the caller's patience bounds it.
    parked: bool,
}

pub struct Success<T> {
    pub output: T,
    /// `provider/model`.
    pub model: String,
    pub fell_back: bool,
    pub usage: Usage,
}

impl<'a> Run<'a> {
    pub fn new(
        recovery: &'a Recovery,
        call: Call<'a>,
        subject: &'a mut dyn Subject,
        models: &[String],
        may_discover: bool,
    ) -> Result<Run<'a>, Failure> {
        let began = (Moment::now(), Instant::now());
        let mut run = Run {
            recovery,
            call,
            subject,
            routes: Vec::new(),
            may_discover,
            cooldowns: Vec::new(),
            began,
            fix: advice::fix,
        };
        for model in models {
            run.add_route(model)?;
        }
        Ok(run)
    }

    pub fn advising(self, fix: advice::Fix) -> Run<'a> {
        Run { fix, ..self }
    }

    /// All but the request is boxed, so that a turn stays small while it waits for the model.
    pub async fn finish<E: ModelRequest>(mut self, request: &E) -> Result<Success<E::Output>, Failure> {
        let first_choice = self.routes.first().map(|route| route.target.name());
        let mut next = Box::pin(self.choose()).await;
        while let Some(mut lane) = next {
            if !Box::pin(self.wait(&mut lane)).await {
                break;
            }
            next = match self.attempt(&lane, request).await? {
                Ok((output, usage)) => {
                    Box::pin(self.succeeded(&lane)).await?;
                    let model = self.routes[lane.route].target.name();
                    let fell_back = first_choice.as_ref() != Some(&model);
                    return Ok(Success { output, model, fell_back, usage });
                }
                Err(fault) => Box::pin(self.recover(lane, fault)).await?,
            };
        }
        Err(self.failure())
    }

    /// The shared clock, or the runtime's if that is ahead: waits are slept on the runtime's.
    fn now(&self) -> Moment {
        Moment::now().max(self.began.0 + self.began.1.elapsed())
    }

    fn deadline(&self) -> Option<Moment> {
        match self.call.patience {
            Patience::Until(deadline) => Some(deadline),
            Patience::GiveUp => None,
        }
    }

    /// The outer error ends the call, and the inner one is the provider's.
    async fn attempt<E: ModelRequest>(
        &mut self,
        lane: &Lane,
        request: &E,
    ) -> Result<Result<(E::Output, Usage), Fault>, Failure> {
        let config = self.call.config;
        Box::pin(self.ask_for_list(lane)).await;
        let route = &mut self.routes[lane.route];
        let prompt = self.subject.prompt(route.fit(config)).await?;
        let prompt = route.prepare(prompt, config);
        route.notices.drain(..).for_each(|notice| (self.call.emit)(Event::notice(notice)));
        let problem = route.keys.as_ref().and_then(|keys| keys.problem.clone());
        if let Some(problem) = problem
            && lane.key.expose().is_empty()
        {
            return Ok(Err(classify(&ProviderError::NoKey(problem), Time::now())));
        }
        let mut tally = Tally::begin(self.call.meter, &route.target, route.info(), route.sent.tokens).await?;
        let line = self.recovery.line(config, &lane.key);
        let began = Instant::now();
        let model = route.target.name();
        tracing::debug!(
            %model,
            task = ?self.call.task,
            messages = prompt.messages.len(),
            tools = prompt.tools.len(),
            estimated_tokens = route.sent.tokens,
            "request sent"
        );
        let attempt =
            Attempt { line, target: &route.target, prompt, hint: route.hint, metered: &mut tally.metered };
        let outcome = request.send(attempt).await;
        let request_bytes = tally.metered.request_bytes;
        let usage = tally.end(outcome.as_ref().err());
        log_outcome(&model, request_bytes, ms(began.elapsed()), outcome.as_ref().map(|_| usage));
        route.sent.reply_tokens = usage.output;
        Ok(outcome.map(|output| (output, usage)).map_err(|error| classify(&error, Time::now())))
    }

    async fn ask_for_list(&mut self, lane: &Lane) {
        let route = &mut self.routes[lane.route];
        if !route.should_ask_for_list() || self.subject.size() < SURELY_FITS {
            return;
        }
        let endpoint = &route.target.endpoint;
        let list = self.recovery.brief_line(self.call.config, &lane.key).windows(endpoint).await;
        let listed = match list {
            Ok(list) => provider::info_in(&list, &route.target.model, endpoint),
            Err(ProviderError::Unreachable(_) | ProviderError::Refused { status: 503, .. }) => return,
            Err(_) => None,
        };
        let window = listed.and_then(|listed| listed.window);
        if window.is_some() || !endpoint.loads_on_demand() {
            let window = if route.target.configured.window.is_some() { None } else { window };
            route.facts.listed =
                listed.map_or(route.facts.listed, |listed| ModelInfo { window: None, ..listed });
            route.learn_window(window);
            self.save_facts(lane.route).await;
        }
    }

    /// Where to go after a fault, if anywhere.
    async fn recover(&mut self, lane: Lane, fault: Fault) -> Result<Option<Lane>, Failure> {
        let lane = Lane { wait: None, ..lane };
        self.routes[lane.route].last_fault = Some(fault.clone());
        if fault.context_limit.is_some() {
            self.routes[lane.route].learn_window(fault.context_limit);
            self.save_facts(lane.route).await;
        }
        // Having nothing to add is no fault to report.
        let mut report =
            (fault.cause != Some(Cause::Sample(Flaw::Silent))).then(|| self.describe(&lane, &fault));
        if let Some(next) = self.remedy(&lane, &fault, &mut report).await? {
            return Ok(Some(next));
        }
        let (action, next) = match next_step(&fault, self.count_failure(&lane, &fault)) {
            Step::Stop => ("give_up", None),
            Step::Retry(wait) => {
                if let Some(stated) = fault.retry_after {
                    self.share(self.cooldown(&lane, &fault, stated)).await;
                }
                let wait =
                    Wait { until: self.now() + wait, reason: fault.reason.name().into(), parked: false };
                ("retry", Some(Lane { wait: Some(wait), ..lane }))
            }
            Step::Cooldown { avoid, come_back } => self.move_on(&lane, &fault, avoid, come_back).await,
        };
        self.announce(&mut report, action);
        Ok(next)
    }

    fn count_failure(&mut self, lane: &Lane, fault: &Fault) -> Standing {
        let patient = self.deadline().is_some_and(|deadline| self.now() < deadline);
        let route = &mut self.routes[lane.route];
        let key = match Scope::of(fault) {
            // A stall has its own one retry, whatever quicker faults came before it.
            Scope::Route if fault.outlook == Outlook::Slow => "stalls",
            Scope::Route => "",
            Scope::Key | Scope::Bucket => &lane.key.fingerprint,
        };
        let failures = route.failures.entry(key.into()).or_default();
        *failures += 1;
        Standing {
            failures: *failures,
            patient,
            key_may_change: route.keys.as_ref().is_some_and(|keys| keys.may_change),
            unit: self.call.config.recovery.first_backoff,
            jitter: fastrand::f64(),
        }
    }

    fn describe(&self, lane: &Lane, fault: &Fault) -> FaultReport {
        let target = &self.routes[lane.route].target;
        let seconds = |wait: std::time::Duration| match wait.subsec_millis() {
            0 => Some(wait.as_secs().into()),
            _ => serde_json::Number::from_f64(wait.as_millis() as f64 / 1000.0),
        };
        FaultReport {
            reason: fault.reason.name().into(),
            provider: target.endpoint.name.clone(),
            model: target.model.clone(),
            action: String::new(),
            retry_after_s: fault.retry_after.and_then(seconds),
            context_limit: fault.context_limit,
        }
    }

    /// Reports a fault with the first action taken on it.
    fn announce(&self, report: &mut Option<FaultReport>, action: &str) {
        if let Some(report) = report.take() {
            let FaultReport { reason, provider, model, .. } = &report;
            tracing::warn!(model = %format_args!("{provider}/{model}"), %reason, %action, "provider fault");
            METRICS.fault(&report.reason);
            (self.call.emit)(Event::Fault(FaultReport { action: action.into(), ..report }));
        }
    }

    /// `false` if the caller's patience ran out first.
    async fn wait(&mut self, lane: &mut Lane) -> bool {
        let Some(wait) = lane.wait.take() else { return true };
        let until = match self.deadline() {
            Some(deadline) if wait.parked => deadline.min(wait.until),
            _ => wait.until,
        };
        if until > self.now() {
            let text = self.status(lane, &wait);
            let model = self.routes[lane.route].target.name();
            tracing::debug!(%model, reason = %wait.reason, ms = ms(until.since(self.now())), "waiting to retry");
            (self.call.emit)(Event::Waiting(baton_api::Wait {
                text,
                since: self.began.0.on_wall_clock().0,
                until: until.on_wall_clock().0,
            }));
            tokio::time::sleep(until.since(self.now())).await;
        }
        if wait.reason == Reason::Auth.name() {
            lane.key = self.refresh_keys(lane).await.unwrap_or(lane.key.clone());
        }
        wait.until <= self.now().max(until)
    }

    fn status(&self, lane: &Lane, wait: &Wait) -> String {
        let route = &self.routes[lane.route];
        let tokens = if route.sent.tokens > 0 { route.sent.tokens } else { self.subject.size() };
        if !self.call.audience.is_owner_alone() {
            route.last_fault.iter().for_each(|fault| self.withhold(fault, route));
            return advice::status(advice::public_reason(&wait.reason), &route.target, None, tokens);
        }
        let detail = route.last_fault.as_ref().map(|fault| match fault.retryable {
            true => advice::quote(fault),
            false => {
                let fix = (self.fix)(fault, &route.target, self.call.config);
                format!("{}\n{}", advice::quote(fault), fix.replace('`', ""))
            }
        });
        advice::status(&wait.reason, &route.target, detail, tokens)
    }

    /// A fault's cause and fix, as far as the audience may know them.
    fn explain(&self, fault: &Fault, route: &Route) -> String {
        if self.call.audience.is_owner_alone() {
            return advice::explain(fault, &route.target, self.call.config, self.fix);
        }
        self.withhold(fault, route);
        advice::explain_in_public(fault, &route.target, self.call.config, self.fix)
    }

    fn withhold(&self, fault: &Fault, route: &Route) {
        self.call.audience.withhold(Detail {
            model: route.target.name(),
            reason: fault.reason.name(),
            text: advice::explain(fault, &route.target, self.call.config, self.fix),
            needs_owner: fault.concerns_the_account(),
        });
    }

    async fn succeeded(&mut self, lane: &Lane) -> anyhow::Result<()> {
        if self.routes[lane.route].keep_what_worked() {
            self.save_facts(lane.route).await;
        }
        self.end_cooldowns(lane).await;
        let route = &mut self.routes[lane.route];
        route.notices.drain(..).for_each(|notice| (self.call.emit)(Event::notice(notice)));
        if route.tried.last() == Some(&Remedy::HideImages)
            && !self.subject.repair(Repair::DropNewImages).await?
        {
            self.subject.repair(Repair::DropImages).await?;
        }
        Ok(())
    }

    async fn save_facts(&mut self, route: usize) {
        let name = self.routes[route].target.name();
        let facts = self.routes[route].facts.clone();
        self.recovery.record(move |db| db.set_model_facts(&name, &facts)).await;
    }

    fn failure(&self) -> Failure {
        if self.routes.is_empty() {
            let advice = "The model runs on the owner's subscription, which answers only the owner. The owner can \
                          add one for others to `model.fallback_chain`.";
            return Failure { advice: advice.into() };
        }
        let explain = |route: &Route| match &route.last_fault {
            Some(fault) => self.explain(fault, route),
            None => format!("{} was not tried.", crate::words::code(&route.target.name())),
        };
        let (tried, untried): (Vec<_>, Vec<_>) =
            self.routes.iter().partition(|route| route.last_fault.is_some());
        let mut lines: Vec<_> =
            if tried.is_empty() { untried } else { tried }.into_iter().map(explain).collect();
        if self.deadline().is_some_and(|deadline| deadline <= self.now()) {
            lines.insert(0, "No model answered within `recovery.patience`.".into());
        }
        Failure { advice: lines.join("\n\n") }
    }
}

fn log_outcome(model: &str, request_bytes: usize, ms: u64, outcome: Result<Usage, &ProviderError>) {
    match outcome {
        Ok(Usage { input, cached, output, .. }) => tracing::debug!(
            %model,
            request_bytes,
            ms,
            input_tokens = input,
            cached_tokens = cached,
            output_tokens = output,
            "request answered"
        ),
        Err(error) => {
            tracing::debug!(%model, request_bytes, ms, error = error.for_the_log(), "request failed")
        }
    }
}
