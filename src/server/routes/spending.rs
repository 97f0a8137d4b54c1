//! The route that reports a month's spending.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Answer;
use crate::budget::{Cap, MonthReport, Unit};
use crate::domain::{Time, Usd};
use crate::server::Server;
use crate::server::access::Who;
use crate::server::openapi::Route;
use crate::store::Total;

#[derive(Deserialize, JsonSchema)]
struct SpendingQuery {
    /// Such as `2027-03`. By default this month.
    #[schemars(pattern(r"^[0-9]{4}-(0[1-9]|1[0-2])$"))]
    month: Option<String>,
}

/// For the owner, everyone's spending and the caps on it. For a member, their own. Money is in dollars.
#[derive(Serialize, JsonSchema)]
struct Spending {
    month: String,
    /// The server's time zone, in which days and caps begin. An offset such as `+09:00` if it has no name.
    zone: String,
    /// Such as `2027-03-14`.
    today: String,
    /// The first with any spending.
    earliest_month: Option<String>,
    /// Every day of the month.
    days: Vec<SpendingDay>,
    usd: f64,
    requests: u64,
    tokens: u64,
    /// Those whose price is unknown, which `usd` leaves out.
    unpriced_requests: u64,
    /// As the settings give it now.
    daily_cap: Option<f64>,
    /// What the owner has added to it today.
    daily_raise: f64,
    /// What counts against it today, which can include tokens of an unknown price.
    daily_used: Option<f64>,
    /// As the settings give it now.
    monthly_cap: Option<f64>,
    /// What the owner added to it in `month`.
    monthly_raise: f64,
    /// What counts against it in `month`, which can include tokens of an unknown price.
    monthly_used: Option<f64>,
    /// With today's raises.
    daily_token_cap: Option<u64>,
    /// With the raises of `month`.
    monthly_token_cap: Option<u64>,
    /// The dearest first, as in the next two.
    by_model: Vec<SpendingShare>,
    /// Empty for a member.
    by_person: Vec<SpendingShare>,
    by_job: Vec<SpendingShare>,
}

#[derive(Serialize, JsonSchema)]
struct SpendingDay {
    /// Such as `2027-03-14`.
    date: String,
    usd: f64,
    requests: u64,
    tokens: u64,
}

/// What one model, person or job spent.
#[derive(Serialize, JsonSchema)]
struct SpendingShare {
    name: String,
    usd: f64,
    requests: u64,
    tokens: u64,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/v1/spending", spending, "A month's spending, by day, model, person and job")
            .query::<SpendingQuery>()
            .gives::<Spending>(),
    ]
}

async fn spending(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Query(SpendingQuery { month }): Query<SpendingQuery>,
) -> Answer<Spending> {
    let config = server.settings.current();
    let report = server.store.read_aside(move |db| MonthReport::read(db, &config.budget, &who.person, month));
    Ok(Json(report.await?.into()))
}

impl From<MonthReport> for Spending {
    fn from(report: MonthReport) -> Spending {
        let (in_tokens, in_usd): (Vec<_>, Vec<_>) =
            report.caps.into_iter().partition(|cap| cap.unit == Unit::Tokens);
        let daily = in_usd.iter().find(|cap| !cap.is_monthly());
        let monthly = in_usd.iter().find(|cap| cap.is_monthly());
        let dollars = |billionths: u64| Usd(billionths.try_into().unwrap_or(i64::MAX)).dollars();
        let raise = |cap: &Cap| dollars(cap.limit - cap.base);
        let shares = |totals: Vec<Total>| totals.into_iter().map(SpendingShare::from).collect();
        Spending {
            month: report.month,
            zone: Time::now().local_zone(),
            today: report.today,
            earliest_month: report.first_month,
            days: report.days.into_iter().map(SpendingDay::from).collect(),
            usd: report.total.usd.dollars(),
            requests: report.total.requests,
            tokens: report.total.usage.total(),
            unpriced_requests: report.total.unknown,
            daily_cap: daily.map(|cap| dollars(cap.base)),
            daily_raise: daily.map_or(0.0, raise),
            daily_used: daily.map(|cap| dollars(cap.used())),
            monthly_cap: monthly.map(|cap| dollars(cap.base)),
            monthly_raise: monthly.map_or(0.0, raise),
            monthly_used: monthly.map(|cap| dollars(cap.used())),
            daily_token_cap: in_tokens.iter().find(|cap| !cap.is_monthly()).map(|cap| cap.limit),
            monthly_token_cap: in_tokens.iter().find(|cap| cap.is_monthly()).map(|cap| cap.limit),
            by_model: shares(report.by_model),
            by_person: shares(report.by_person),
            by_job: shares(report.by_job),
        }
    }
}

impl From<Total> for SpendingDay {
    fn from(Total { name, usd, requests, usage, .. }: Total) -> SpendingDay {
        SpendingDay { date: name, usd: usd.dollars(), requests, tokens: usage.total() }
    }
}

impl From<Total> for SpendingShare {
    fn from(Total { name, usd, requests, usage, .. }: Total) -> SpendingShare {
        SpendingShare { name, usd: usd.dollars(), requests, tokens: usage.total() }
    }
}
