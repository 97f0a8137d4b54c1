//! The caps that hold for a person, and whether a request fits under them.

use anyhow::Result;

use crate::config::BudgetSettings;
use crate::domain::{Cost, Person, Spending, Time, Usd};
use crate::recovery::Quote;
use crate::store::{CapId, Db, Raise};
use crate::words;

/// Under a cap in dollars with none in tokens beside it, so many tokens of an unknown price count as a dollar.
pub const UNPRICED_TOKENS_A_DOLLAR: u64 = 500_000;
const DOLLAR: u64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    /// Billionths of a dollar.
    Usd {
        counts_unpriced: bool,
    },
    Tokens,
}

#[derive(Clone, Debug)]
pub struct Cap {
    pub id: CapId,
    pub unit: Unit,
    /// As the settings give it.
    pub base: u64,
    /// With what the owner has added.
    pub limit: u64,
    pub spent: Spending,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Allow,
    /// It depends on what the requests under way come to.
    Wait,
    Refuse,
}

/// Those on everyone and on this person, the longest period first.
pub fn caps_on(db: &Db, budget: &BudgetSettings, person: &Person) -> Result<Vec<Cap>> {
    caps_in(db, budget, person, Time::now().local_day(), Time::now().local_month())
}

/// The same for any day and month.
pub fn caps_in(
    db: &Db,
    budget: &BudgetSettings,
    person: &Person,
    day: String,
    month: String,
) -> Result<Vec<Cap>> {
    let mut settings = vec![
        ("monthly", budget.monthly_usd, budget.monthly_tokens, &month, None),
        ("daily", budget.daily_usd, budget.daily_tokens, &day, None),
    ];
    if person.is_guest() {
        settings.push(("guest_daily", budget.guest_daily_usd, budget.guest_daily_tokens, &day, Some(person)));
    } else if !person.is_owner() {
        settings.push((
            "member_daily",
            budget.member_daily_usd,
            budget.member_daily_tokens,
            &day,
            Some(person),
        ));
    }
    let mut caps = Vec::new();
    for (name, usd, tokens, period, person) in settings {
        let in_usd =
            usd.map(|usd| ("usd", Unit::Usd { counts_unpriced: tokens.is_none() }, Usd::new(usd).0 as u64));
        let in_tokens = tokens.map(|tokens| ("tokens", Unit::Tokens, tokens));
        for (suffix, unit, base) in in_usd.into_iter().chain(in_tokens) {
            let id = CapId {
                setting: format!("{name}_{suffix}"),
                period: period.clone(),
                person: person.cloned(),
            };
            let (limit, spent) = (base.saturating_add(db.raised_by(&id)?), db.spending(period, person)?);
            caps.push(Cap { id, unit, base, limit, spent });
        }
    }
    Ok(caps)
}

impl Unit {
    fn measure(self, spending: Spending) -> u64 {
        match self {
            Unit::Tokens => spending.tokens,
            Unit::Usd { counts_unpriced } => {
                let unpriced = if counts_unpriced { spending.unpriced } else { 0 };
                unpriced
                    .saturating_mul(DOLLAR / UNPRICED_TOKENS_A_DOLLAR)
                    .saturating_add(spending.usd.0 as u64)
            }
        }
    }
}

impl Cap {
    /// In its own unit.
    pub fn used(&self) -> u64 {
        self.unit.measure(self.spent)
    }

    pub fn is_monthly(&self) -> bool {
        is_monthly(&self.id)
    }

    /// `reserved` is what others' requests under way may yet cost.
    pub fn judge(&self, quote: &Quote, reserved: &[(Person, Spending)]) -> Verdict {
        let is_free = quote.most.cost != Cost::Unknown && quote.most.cost.usd() == Usd(0);
        let counted =
            reserved.iter().filter(|(person, _)| self.id.person.as_ref().is_none_or(|own| own == person));
        let reserved: u64 = counted.map(|(_, most)| self.unit.measure(*most)).sum();
        if is_free && self.unit != Unit::Tokens {
            Verdict::Allow
        } else if self.needed_for(quote) > self.limit {
            Verdict::Refuse
        } else if self.needed_for(quote).saturating_add(reserved) > self.limit {
            Verdict::Wait
        } else {
            Verdict::Allow
        }
    }

    /// The least limit that admits the request.
    fn needed_for(&self, quote: &Quote) -> u64 {
        self.used().saturating_add(self.unit.measure(Spending::of(quote.least)).max(1))
    }

    /// As much again as the setting gives, or the least multiple of that which admits the request.
    pub fn raise_for(&self, quote: &Quote) -> u64 {
        let step = match (self.base, self.unit) {
            (0, Unit::Tokens) => UNPRICED_TOKENS_A_DOLLAR,
            (0, Unit::Usd { .. }) => DOLLAR,
            (base, _) => base,
        };
        self.needed_for(quote).saturating_sub(self.limit).div_ceil(step).max(1).saturating_mul(step)
    }

    /// The standing, and why what is left does not admit the request.
    pub fn standing_before(&self, quote: &Quote) -> String {
        if self.used() >= self.limit {
            return self.standing();
        }
        let prompt = amount(&self.id, self.unit.measure(Spending::of(quote.least)));
        format!("{}, and this prompt alone takes about {prompt}", self.standing())
    }

    /// "$1.20 of $1.00 used today"
    pub fn standing(&self) -> String {
        let (used, limit) = (amount(&self.id, self.used()), amount(&self.id, self.limit));
        let mut text = format!("{used} of {limit} used {}", when(&self.id));
        if self.unit == (Unit::Usd { counts_unpriced: true }) && self.spent.unpriced > 0 {
            text += &format!(
                ", counting {} of an unknown price at {} to the dollar",
                words::count(self.spent.unpriced, "token"),
                words::grouped(UNPRICED_TOKENS_A_DOLLAR)
            );
        }
        text
    }
}

/// "$5.00 more today"
pub fn describe_raise(raise: &Raise) -> String {
    format!("{} more {}", amount(&raise.cap, raise.amount), when(&raise.cap))
}

fn is_monthly(cap: &CapId) -> bool {
    cap.setting.starts_with("monthly")
}

pub fn when(cap: &CapId) -> &'static str {
    if is_monthly(cap) { "this month" } else { "today" }
}

fn amount(cap: &CapId, amount: u64) -> String {
    if cap.setting.ends_with("usd") { Usd(amount as i64).to_string() } else { words::count(amount, "token") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Charge, Usage};

    fn dollar_cap(spent: Spending) -> Cap {
        let id = CapId { setting: "daily_usd".into(), period: "2026-12-27".into(), person: None };
        Cap { id, unit: Unit::Usd { counts_unpriced: true }, base: DOLLAR, limit: DOLLAR, spent }
    }

    fn dollars(usd: f64) -> Spending {
        Spending { usd: Usd::new(usd), ..Spending::default() }
    }

    fn quote(cost: Cost) -> Quote {
        let charge = Charge { usage: Usage { input: 1000, ..Usage::default() }, cost };
        Quote { model: "a/b".into(), least: charge, most: charge }
    }

    #[test]
    fn a_prompt_must_fit_in_what_is_left() {
        let (quote, others) = (quote(Cost::Computed(Usd::new(0.3))), [(Person::owner(), dollars(0.2))]);
        let verdicts = [0.5, 0.6, 0.8].map(|spent| dollar_cap(dollars(spent)).judge(&quote, &others));
        assert_eq!(verdicts, [Verdict::Allow, Verdict::Wait, Verdict::Refuse]);
    }

    #[test]
    fn a_spent_cap_refuses_only_what_may_cost_money() {
        let costs = [Cost::Plan, Cost::Exact(Usd(0)), Cost::Unknown];
        let verdicts = costs.map(|cost| dollar_cap(dollars(1.0)).judge(&quote(cost), &[]));
        assert_eq!(verdicts, [Verdict::Allow, Verdict::Allow, Verdict::Refuse]);
    }

    #[test]
    fn a_raise_always_admits_the_request_that_was_refused() {
        let quote = quote(Cost::Computed(Usd::new(0.3)));
        assert_eq!(
            [0.8, 2.9].map(|spent| dollar_cap(dollars(spent)).raise_for(&quote)),
            [DOLLAR, 3 * DOLLAR]
        );
    }
}
