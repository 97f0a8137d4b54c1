//! Fixes a fault by changing the request.

use baton_api::FaultReport;

use super::{Lane, Run};
use crate::domain::Quirk;
use crate::recovery::fault::{Fault, Remedy};
use crate::recovery::route::STANDARD_TIER;
use crate::recovery::{Detail, Failure, Repair};

impl Run<'_> {
    /// Applies the first remedy that changes anything, and says where the request goes next.
    pub(super) async fn remedy(
        &mut self,
        lane: &Lane,
        fault: &Fault,
        report: &mut Option<FaultReport>,
    ) -> Result<Option<Lane>, Failure> {
        let shrink = fault.should_compress.then_some(Remedy::Shrink);
        for remedy in fault.remedies.iter().copied().chain(shrink) {
            if !self.routes[lane.route].admits(remedy, fault, self.call.config) {
                continue;
            }
            // A summary takes a while, so the user hears of it first.
            if remedy == Remedy::Shrink {
                self.announce(report, "compress");
            }
            tracing::debug!(?remedy, "trying a remedy");
            if !self.apply(remedy, lane.route, fault).await? {
                continue;
            }
            self.routes[lane.route].tried.push(remedy);
            let loses_something =
                matches!(remedy, Remedy::Adopt(Quirk::NoTools | Quirk::NoImages) | Remedy::FitWithin(_));
            if loses_something && let Some(spare) = self.yield_to_a_spare(lane.route).await {
                self.announce(report, "fallback");
                return Ok(Some(spare));
            }
            self.announce(report, if fault.should_compress { "compress" } else { "repair" });
            return Ok(Some(lane.clone()));
        }
        Ok(None)
    }

    async fn apply(&mut self, remedy: Remedy, route: usize, fault: &Fault) -> anyhow::Result<bool> {
        let route = &mut self.routes[route];
        let name = route.target.name();
        match remedy {
            Remedy::Shrink => return self.subject.repair(Repair::Shrink(route.fit(self.call.config))).await,
            Remedy::DropNewImages => return self.subject.repair(Repair::DropNewImages).await,
            Remedy::DropImages => return self.subject.repair(Repair::DropImages).await,
            Remedy::HideImages => {}
            Remedy::DropReasoning => {
                self.subject.repair(Repair::DropReasoning).await?;
            }
            Remedy::FixTool => return Ok(route.fix_tool(fault)),
            Remedy::LowerCap => route.lower_cap(fault),
            Remedy::AffordCap => {
                route.lower_cap(fault);
                let host = route.target.endpoint.host();
                let text = format!("The credit at {host} is nearly used up, so replies are kept short.");
                if self.call.audience.is_owner_alone() {
                    route.notices.push(text);
                } else {
                    route.notices.push("Replies are kept short for now.".into());
                    let detail = Detail { model: name, reason: "low_credit", text, needs_owner: true };
                    self.call.audience.withhold(detail);
                }
            }
            Remedy::RaiseCap => return Ok(route.raise_cap()),
            Remedy::Hint(flaw) => route.hint = Some(flaw),
            Remedy::FitWithin(tokens) => route.narrowed = Some(tokens),
            Remedy::LeaveLongContext => {
                route.narrowed = Some(STANDARD_TIER);
                route.target.drop_long_context_beta();
                self.recovery.keep_on_standard_tier(name);
            }
            Remedy::Adopt(quirk) => {
                route.target.quirks.insert(quirk);
                route.tell_of_lack(quirk);
            }
        }
        Ok(true)
    }

    /// A configured spare that may take the request whole is better than this route with less.
    async fn yield_to_a_spare(&mut self, route: usize) -> Option<Lane> {
        let may_discover = std::mem::take(&mut self.may_discover);
        self.routes[route..].rotate_left(1);
        let last = self.routes.len() - 1;
        let spare = self.choose().await.filter(|lane| lane.wait.is_none() && lane.route != last);
        if spare.is_none() {
            self.routes[route..].rotate_right(1);
        }
        self.may_discover = may_discover;
        spare
    }
}
