//! What has been spent, as Markdown.

use anyhow::Result;

use super::caps;
use crate::config::BudgetSettings;
use crate::domain::{Person, SessionId, Time, Usage, Usd};
use crate::store::{Db, Grouping, Selection, Total};
use crate::words;

/// Of models, of people and of jobs, in each period.
const MAX_LINES: usize = 10;

/// The session, today and this month. The periods are everyone's, unless `person` is given.
pub fn usage_report(db: &Db, session: Option<(&str, &SessionId)>, person: Option<&Person>) -> Result<String> {
    let mut parts = Vec::new();
    if let Some((title, session)) = session {
        let selection = Selection::Session(session);
        let models = db.totals(selection, Grouping::Model)?;
        let lines = std::iter::once(heading(db, title, selection)?).chain(models.iter().map(in_detail));
        parts.push(lines.collect::<Vec<_>>().join("\n"));
    }
    let whose = if person.is_some() { ", your own" } else { "" };
    for (title, period) in [("Today", Time::now().local_day()), ("This month", Time::now().local_month())] {
        let selection = Selection::Period(&period, person);
        let mut lines = vec![heading(db, &format!("{title}{whose}"), selection)?];
        let by_person = person.is_none().then_some(("Person", Grouping::Person));
        for (kind, grouping) in
            [Some(("Model", Grouping::Model)), by_person, Some(("Job", Grouping::Job))].into_iter().flatten()
        {
            let totals = db.totals(selection, grouping)?;
            let line = |total: &Total| format!("- {kind} {}: {}", words::code(&total.name), in_brief(total));
            lines.extend(totals.iter().take(MAX_LINES).map(line));
            lines.extend(
                (totals.len() > MAX_LINES).then(|| format!("- and {} more", totals.len() - MAX_LINES)),
            );
        }
        parts.push(lines.join("\n"));
    }
    Ok(parts.join("\n\n"))
}

fn heading(db: &Db, title: &str, selection: Selection) -> Result<String> {
    let total = db.totals(selection, Grouping::All)?.first().map_or("no tokens yet".into(), in_brief);
    Ok(format!("**{title}:** {total}"))
}

fn in_brief(total: &Total) -> String {
    let (requests, tokens) =
        (words::count(total.requests, "request"), words::count(total.usage.total(), "token"));
    format!("{} ({requests}, {tokens})", cost(total))
}

fn in_detail(total: &Total) -> String {
    let Usage { input, cached, cache_writes, output, reasoning } = total.usage;
    let [input, cached, output] = [input, cached, output].map(words::grouped);
    let extra = |tokens, what| {
        if tokens > 0 { format!(", {} {what}", words::grouped(tokens)) } else { String::new() }
    };
    format!(
        "- {}: {}, {input} tokens in ({cached} cached), {output} out{}{}; {}",
        words::code(&total.name),
        words::count(total.requests, "request"),
        extra(reasoning, "of them reasoning"),
        extra(cache_writes, "written to the cache"),
        cost(total)
    )
}

fn cost(Total { usd, exact, computed, unknown, .. }: &Total) -> String {
    let about = if *computed > 0 { "about " } else { "" };
    match (exact + computed, unknown) {
        (0, 0) => "on a subscription".into(),
        (0, _) => "price unknown".into(),
        (_, 0) => format!("{about}{usd}"),
        _ => format!("{about}{usd}, plus {} at an unknown price", words::count(*unknown, "request")),
    }
}

/// The caps, and how much of those on everyone is used.
pub fn caps_report(db: &Db, budget: &BudgetSettings) -> Result<String> {
    let shared = caps::caps_on(db, budget, &Person::owner())?;
    let mut lines: Vec<_> =
        shared.iter().map(|cap| format!("- `budget.{}`: {}", cap.id.setting, cap.standing())).collect();
    if lines.is_empty() {
        lines
            .push("- No cap is set on everything. `daily_usd` under `[budget]` in bot.toml sets one.".into());
    }
    let for_each = [
        ("member", budget.member_daily_usd, budget.member_daily_tokens),
        ("guest", budget.guest_daily_usd, budget.guest_daily_tokens),
    ];
    for (who, usd, tokens) in for_each {
        let usd = usd.map(|usd| ("usd", Usd::new(usd).to_string()));
        let caps = usd.into_iter().chain(tokens.map(|tokens| ("tokens", words::count(tokens, "token"))));
        lines.extend(
            caps.map(|(unit, cap)| format!("- `budget.{who}_daily_{unit}`: {cap} a day for each {who}")),
        );
    }
    Ok(lines.join("\n"))
}
