//! Caps hold before every request, whoever makes it.

use serde_json::json;

use super::{GROUP, ask, charge, with_telegram};
use crate::support::calls::{assert_has, assert_lacks, shell};
use crate::support::provider::{Gate, echo};
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, STRANGER, World};

/// Makes it look as if all that was spent had been spent on this day.
fn move_spending_to(world: &World, day: &str) {
    world.database().execute(&format!("UPDATE daily_spending SET day = {day}"), []).unwrap();
}

#[test]
fn a_cap_stops_a_turn_between_its_steps_and_holds_in_the_next_process() {
    let world = World::new();
    world.configure("budget.daily_usd = 1");
    world.provider.answer(|request| shell(&format!("echo {}", request.size)).using(json!({"cost": 0.4})));
    assert_has(&world.start("ask1").finish().failed(1), "budget.daily_usd");
    assert_has(&world.run(&["-s", "other", "-p", "ask2"]).failed(1), "budget.daily_usd");
    assert_eq!(world.provider.count(), 3);

    world.configure("budget.daily_usd = 2");
    charge(&world.provider, 0.1);
    assert_eq!(world.run(&["-s", "other", "-p", "/retry"]).ok(), "got2");
}

#[test]
fn a_new_day_ends_a_daily_cap_but_not_a_monthly_one() {
    let world = World::new();
    world.configure("budget = { daily_usd = 1, monthly_usd = 3 }");
    charge(&world.provider, 2.0);
    world.say("ask1");
    assert_has(&world.start("ask2").finish().failed(1), "budget.daily_usd");
    move_spending_to(&world, "substr(day, 1, 8) || iif(day LIKE '%-01', '02', '01')");
    world.say("ask3");
    assert_has(&world.start("ask4").finish().failed(1), "budget.monthly_usd");
    assert_eq!(world.provider.count(), 2);
}

#[test]
fn processes_that_start_together_cannot_all_spend_the_last_dollar() {
    let world = World::new();
    world.configure(
        "budget.daily_usd = 1\nmodels.'main/worker' = { input_usd = 0, output_usd = 10, output_limit = 100000 }",
    );
    world.say("/status");
    let gate = Gate::new();
    let held = gate.clone();
    world
        .provider
        .answer(move |request| echo(request).using(json!({"completion_tokens": 100_000})).after(&held));
    let runs: Vec<_> = (1..=4).map(|n| world.spawn(&["-s", &format!("s{n}"), "-p", "ask1"])).collect();
    until("three to wait", || {
        runs.iter().filter(|run| run.log().contains("waits for other requests")).count() == 3
    });
    gate.open();
    let mut codes: Vec<_> = runs.into_iter().map(|run| run.finish().code.unwrap()).collect();
    codes.sort();
    assert_eq!((codes, world.provider.count()), (vec![0, 1, 1, 1], 1));
}

#[test]
fn a_crashed_request_keeps_nobody_waiting() {
    let world = World::new();
    world.configure("budget.daily_usd = 1\nmodels.'main/worker' = { input_usd = 0, output_usd = 1000 }");
    world.provider.script([shell("true").after(&Gate::new())]);
    let first = world.start("ask1");
    until("the request", || world.provider.count() == 1);
    let mut second = world.spawn(&["-s", "other", "-p", "ask2"]);
    second.wait_for_log("waits for other requests");
    first.crash();
    assert_eq!(second.finish().ok(), "got2");
}

#[test]
fn tokens_cap_a_model_whose_price_is_unknown() {
    for (cap, setting) in [("daily_tokens = 600000", "daily_tokens"), ("daily_usd = 1", "daily_usd")] {
        let world = World::new();
        world.configure(&format!("budget.{cap}"));
        world.provider.answer(|request| echo(request).using(json!({"completion_tokens": 350_000})));
        world.say("ask1");
        world.say("ask2");
        assert_has(&world.start("ask3").finish().failed(1), setting);
        assert_eq!(world.provider.count(), 2);
    }
}

#[test]
fn a_local_model_goes_on_under_a_spent_dollar_cap() {
    let world = World::new();
    world.configure("budget.daily_usd = 0");
    world.start("ask1").finish().failed(1);
    world.use_preset("llamacpp", "small");
    assert_has(&world.say("ask2"), "got2");
}

#[test]
fn each_guest_gets_fifty_cents_by_default_and_each_member_their_own_cap() {
    let world = World::new();
    world.configure("budget.member_daily_usd = 0.8");
    let (telegram, _gateway) = with_telegram(&world);
    charge(&world.provider, 0.3);
    for (chat, user, numbers, setting) in
        [(GROUP, STRANGER, 1..3, "budget.guest_daily_usd"), (MEMBER, MEMBER, 3..6, "budget.member_daily_usd")]
    {
        numbers.for_each(|number| ask(&telegram, chat, user, number));
        telegram.write_in(chat, user, "/ask one more");
        telegram.wait_for(chat, setting);
    }
    ask(&telegram, GROUP, STRANGER + 1, 6);
    ask(&telegram, OWNER, OWNER, 7);
    assert_eq!(world.provider.count(), 7);
}

#[test]
fn a_member_is_not_told_what_others_have_spent() {
    let world = World::new();
    world.configure("budget.daily_usd = 1");
    let (telegram, _gateway) = with_telegram(&world);
    charge(&world.provider, 1.23);
    ask(&telegram, OWNER, OWNER, 1);
    telegram.write(MEMBER, "ask2");
    assert_lacks(&telegram.wait_for(MEMBER, "budget.daily_usd").text, "$");
}
