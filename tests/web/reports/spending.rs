use chrono::{TimeDelta, Timelike, Utc};
use serde_json::{Value, json};

use super::{as_member, assert_fields, column};
use crate::support::api::Api;
use crate::support::calls::assert_has;
use crate::support::provider::echo;
use crate::support::world::World;

fn spend(world: &World, api: &Api, id: &str, usd: f64) {
    let usage = json!({"cost": usd, "prompt_tokens": 100, "completion_tokens": 10});
    world.provider.answer(move |request| echo(request).using(usage.clone()));
    api.send(id, id, "ask1");
    world.settle();
}

/// Each day with any request, and what it cost.
fn busy_days(report: &Value) -> Value {
    let busy = report["days"].as_array().unwrap().iter().filter(|day| day["requests"] != 0);
    busy.map(|day| json!([day["date"], day["usd"]])).collect()
}

#[test]
fn the_owner_sees_what_usage_says_and_a_member_only_their_own() {
    let world = World::new();
    world.configure(
        "budget = { daily_usd = 5, monthly_usd = 50, member_daily_usd = 2, daily_tokens = 900000 }",
    );
    let owner = world.add_api();
    let member = as_member(&world, &owner);
    let _gateway = world.gateway();
    spend(&world, &member, "a", 0.25);
    spend(&world, &owner, "b", 1.0);
    world
        .run(&["cron", "add", "news", "--schedule", "0 9 1 7 *", "--prompt", "ask2", "--deliver", "none"])
        .ok();
    world.run(&["cron", "run", "news"]).ok();

    let all = owner.get("/v1/spending").json(200);
    assert_has(&world.say("/usage"), "$2.25 (3 requests, 330 tokens)");
    let expected = json!({"usd": 2.25, "requests": 3, "tokens": 330, "unpriced_requests": 0,
        "daily_cap": 5.0, "monthly_cap": 50.0, "daily_token_cap": 900000, "monthly_token_cap": null,
        "earliest_month": all["month"],
        "by_model": [{"name": "main/worker", "usd": 2.25, "requests": 3, "tokens": 330}],
        "by_job": [{"name": "news", "usd": 1.0, "requests": 1, "tokens": 110}]});
    assert_fields(&all, expected);
    assert_eq!(column(&all["by_person"], "name"), ["owner", "sam"]);
    assert_eq!(busy_days(&all), json!([[all["today"], 2.25]]));

    let own = member.get("/v1/spending").json(200);
    let expected = json!({"usd": 0.25, "daily_cap": 2.0, "daily_used": 0.25, "monthly_cap": null,
        "monthly_used": null, "daily_token_cap": null, "by_person": [], "by_job": []});
    assert_fields(&own, expected);
    assert_eq!(column(&own["by_model"], "usd"), [0.25]);
    assert_eq!(busy_days(&own), json!([[own["today"], 0.25]]));
}

#[test]
fn a_raise_and_an_unknown_price_are_shown_apart() {
    let world = World::new();
    world.configure("budget.daily_usd = 1");
    let api = world.add_api();
    let _gateway = world.gateway();
    spend(&world, &api, "a", 1.0);
    world.provider.answer(echo);
    assert_has(&world.start("ask2").finish().failed(1), "/budget more");
    assert_has(&world.say("/budget more"), "got2");
    let report = api.get("/v1/spending").json(200);
    let expected = json!({"usd": 1.0, "requests": 2, "unpriced_requests": 1, "daily_cap": 1.0,
        "daily_raise": 1.0, "monthly_raise": 0.0});
    assert_fields(&report, expected);
    assert!(report["daily_used"].as_f64().unwrap() > 1.0, "{report}");
}

#[test]
fn days_begin_in_the_servers_zone_whatever_the_readers_is() {
    let world = World::new();
    // One in which the date differs from that in UTC, and midnight is at least an hour away.
    let now = Utc::now();
    let hours = if now.hour() < 11 { -12 } else { 14 };
    world.set_env("TZ", format!("ZZZ{:+}", -hours));
    world.configure("users.owner.timezone = 'UTC'");
    let api = world.add_api();
    let _gateway = world.gateway();
    spend(&world, &api, "a", 0.5);
    let today = (now + TimeDelta::hours(hours)).date_naive().to_string();
    let report = api.get("/v1/spending").json(200);
    assert_fields(&report, json!({"today": today, "month": today[..7], "zone": format!("{hours:+}:00")}));
    assert_eq!(busy_days(&report), json!([[today, 0.5]]));
}

#[test]
fn any_month_has_all_its_days_and_nothing_else_is_a_month() {
    let world = World::new();
    let api = world.add_api();
    let _gateway = world.gateway();
    assert_eq!(api.get("/v1/spending").json(200)["earliest_month"], Value::Null);
    spend(&world, &api, "a", 0.5);
    for (month, length) in [("2024-02", 29), ("2023-02", 28), ("2024-03", 31), ("9999-12", 31)] {
        let report = api.get(&format!("/v1/spending?month={month}")).json(200);
        let dates: Vec<_> = (1..=length).map(|day| format!("{month}-{day:02}")).collect();
        assert_eq!(column(&report["days"], "date"), dates);
        assert_fields(&report, json!({"month": month, "usd": 0.0, "by_model": []}));
    }
    for month in ["", "2024", "2024-2", "2024-13", "2024-02-01", "-024-02", "%C3%A9024-2"] {
        assert_has(&api.get(&format!("/v1/spending?month={month}")).text(400), "is not a month");
    }
}
