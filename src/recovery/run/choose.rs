//! Which route and key to use next, given the cooldowns.

use std::time::Duration;

use super::{Lane, Run, Wait};
use crate::domain::Moment;
use crate::provider::Trait;
use crate::recovery::fault::{Fault, Reason};
use crate::recovery::keys::Key;
use crate::recovery::route::{Route, STANDARD_TIER};
use crate::recovery::step::{LONGEST_WAIT, Scope};
use crate::store::Cooldown;

const NEVER: Moment = Moment(i64::MAX);

fn covers(cooldown: &Cooldown, route: &Route, key: &Key) -> bool {
    cooldown.provider == route.target.endpoint.name
        && (cooldown.key.is_empty() || cooldown.key == key.fingerprint)
        && (cooldown.model.is_empty() || cooldown.model == route.target.model)
}

impl Run<'_> {
    pub(super) fn add_route(&mut self, model: &str) -> anyhow::Result<Option<&mut Route>> {
        let mut route = self.recovery.store.read(|db| Route::open(db, self.call.config, model))?;
        let name = route.target.name();
        let is_barred = route.target.endpoint.is(Trait::Subscription) && !self.call.for_owner;
        if is_barred || self.routes.iter().any(|other| other.target.name() == name) {
            return Ok(None);
        }
        if self.recovery.is_on_standard_tier(&name) {
            route.narrowed = Some(STANDARD_TIER);
            route.target.drop_long_context_beta();
        }
        self.routes.push(route);
        Ok(self.routes.last_mut())
    }

    /// The first route and key that is not on cooldown, or else the one that is first to come back.
    pub(super) async fn choose(&mut self) -> Option<Lane> {
        let now = self.now();
        let mut cooldowns = self.recovery.cooldowns(now);
        cooldowns.extend(self.cooldowns.iter().filter(|cooldown| cooldown.until > now).cloned());
        let mut soonest: Option<(Moment, Lane)> = None;
        for index in 0.. {
            if index == self.routes.len() && !self.discover().await {
                break;
            }
            for key in self.keys(index).await {
                let cooling = cooldowns.iter().filter(|cooldown| covers(cooldown, &self.routes[index], &key));
                let Some(cooldown) = cooling.max_by_key(|cooldown| cooldown.not_before) else {
                    return Some(Lane { route: index, key, wait: None });
                };
                let until = cooldown.not_before.max(now);
                if until < soonest.as_ref().map_or(NEVER, |(soonest, _)| *soonest) {
                    let wait = Wait { until, reason: cooldown.reason.clone(), parked: true };
                    soonest = Some((until, Lane { route: index, key, wait: Some(wait) }));
                }
            }
        }
        soonest.map(|(_, lane)| lane)
    }

    /// Adds the routes of last resort, once. `false` if that adds none.
    async fn discover(&mut self) -> bool {
        let known = self.routes.len();
        if std::mem::take(&mut self.may_discover) {
            let tried: Vec<_> = self.routes.iter().map(|route| route.target.endpoint.name.clone()).collect();
            for found in self.recovery.discover_others(self.call.config, &tried).await {
                // The evidence says which keys the owner has.
                let using = match self.call.audience.is_owner_alone() {
                    true => found.sentence(),
                    false => format!("Using {}.", found.model),
                };
                if let Ok(Some(route)) = self.add_route(&found.model) {
                    route
                        .notices
                        .push(crate::words::escape(&format!("No configured model can answer. {using}")));
                }
            }
        }
        self.routes.len() > known
    }

    async fn keys(&mut self, index: usize) -> Vec<Key> {
        let route = &mut self.routes[index];
        if route.keys.is_none() {
            route.keys =
                Some(self.recovery.keyring.keys(self.call.config, &route.target.endpoint, None).await);
        }
        route.keys.iter().flat_map(|keys| keys.pool.clone()).collect()
    }

    /// Reads the keys again, and gives one that is new if there is one.
    pub(super) async fn refresh_keys(&mut self, lane: &Lane) -> Option<Key> {
        let old = self.keys(lane.route).await;
        let route = &mut self.routes[lane.route];
        let keys =
            self.recovery.keyring.keys(self.call.config, &route.target.endpoint, Some(&lane.key)).await;
        let is_new = |key: &&Key| old.iter().all(|known| known.fingerprint != key.fingerprint);
        route.keys.insert(keys).pool.iter().find(is_new).cloned()
    }

    /// Starts a cooldown for what the fault speaks against, and names the way on.
    pub(super) async fn move_on(
        &mut self,
        lane: &Lane,
        fault: &Fault,
        avoid: Duration,
        come_back: Option<Duration>,
    ) -> (&'static str, Option<Lane>) {
        let shared = self.cooldown(lane, fault, avoid);
        let not_before = come_back.map_or(NEVER, |wait| self.now() + wait);
        self.cooldowns.retain(|cooldown| {
            (&cooldown.provider, &cooldown.key, &cooldown.model)
                != (&shared.provider, &shared.key, &shared.model)
        });
        self.cooldowns.push(Cooldown { not_before, until: shared.until.max(not_before), ..shared.clone() });
        if !avoid.is_zero() {
            self.share(shared).await;
        }
        let refreshes = fault.reason == Reason::Auth
            && !std::mem::replace(&mut self.routes[lane.route].keys_refreshed, true);
        if refreshes && let Some(key) = self.refresh_keys(lane).await {
            return ("refresh", Some(Lane { route: lane.route, key, wait: None }));
        }
        let Some(next) = self.choose().await else { return ("give_up", None) };
        if next.route == lane.route {
            return (
                if next.key.fingerprint == lane.key.fingerprint { "retry" } else { "rotate" },
                Some(next),
            );
        }
        // No wait fixes these, so the user should hear of them even though a spare answers.
        if matches!(fault.reason, Reason::Auth | Reason::Billing | Reason::SslCertVerification)
            && next.wait.is_none()
        {
            let why = self.explain(fault, &self.routes[lane.route]);
            self.routes[next.route].notices.insert(0, why);
        }
        ("fallback", Some(next))
    }

    pub(super) fn cooldown(&self, lane: &Lane, fault: &Fault, avoid: Duration) -> Cooldown {
        let target = &self.routes[lane.route].target;
        // Where the user chains two models of one provider, each is taken to have its own bucket.
        let siblings = self.routes.iter().filter(|route| route.target.endpoint.name == target.endpoint.name);
        let names_model = fault
            .message
            .split(|c: char| c.is_whitespace() || "`'\",".contains(c))
            .any(|word| word == target.model);
        let own_bucket = fault.upstream
            || ((siblings.count() > 1 || names_model) && !target.endpoint.is(Trait::SharedBuckets));
        let (key, model) = match Scope::of(fault) {
            Scope::Route => ("", &*target.model),
            Scope::Bucket if own_bucket => (&*lane.key.fingerprint, &*target.model),
            Scope::Bucket | Scope::Key => (&*lane.key.fingerprint, ""),
        };
        let now = self.now();
        Cooldown {
            provider: target.endpoint.name.clone(),
            key: key.into(),
            model: model.into(),
            reason: fault.reason.name().into(),
            not_before: now + fault.retry_after.unwrap_or_default().min(LONGEST_WAIT),
            until: now + avoid,
        }
    }

    pub(super) async fn share(&mut self, cooldown: Cooldown) {
        self.recovery.record(move |db| db.begin_cooldown(&cooldown)).await;
    }

    /// A success shows that the lane has recovered, unless another turn has just been told to wait.
    pub(super) async fn end_cooldowns(&mut self, lane: &Lane) {
        let now = self.now();
        let mut over = self.recovery.cooldowns(now);
        over.retain(|cooldown| {
            covers(cooldown, &self.routes[lane.route], &lane.key) && cooldown.not_before <= now
        });
        if !over.is_empty() {
            self.recovery
                .record(move |db| over.iter().try_for_each(|cooldown| db.end_cooldown(cooldown)))
                .await;
        }
    }
}
