//! The owner's one button, and the work that goes on after it.

use serde_json::json;

use super::{GROUP, ask, charge, with_telegram};
use crate::support::calls::{assert_has, shell, verdict};
use crate::support::provider::Reply;
use crate::support::telegram::{Message, Telegram};
use crate::support::world::{MEMBER, OWNER, STRANGER, World};
use crate::support::{markers, until};

/// The owner's message with the button, after they have pressed it.
#[track_caller]
fn allow(telegram: &Telegram) -> Message {
    let offer = telegram.wait_for(OWNER, "/budget more");
    assert_eq!(offer.buttons.len(), 1);
    telegram.press(OWNER, &offer, &offer.buttons[0]);
    offer
}

#[test]
fn one_press_answers_all_that_was_held_even_after_a_crash_and_a_second_press_adds_nothing() {
    let world = World::new();
    world.configure("budget.daily_usd = 1");
    let (telegram, gateway) = with_telegram(&world);
    charge(&world.provider, 1.0);
    ask(&telegram, OWNER, OWNER, 1);
    for (refusals, text) in [(1, "ask2"), (2, "ask3")] {
        telegram.write(OWNER, text);
        until("a refusal", || telegram.screen(OWNER).matches("budget.daily_usd").count() == refusals);
    }
    world.settle();
    gateway.crash();
    let _gateway = world.gateway();
    let offer = allow(&telegram);
    telegram.wait_for(OWNER, "got3");
    assert_eq!(world.provider.last().asked(), [1, 2, 3]);

    telegram.press(OWNER, &offer, &offer.buttons[0]);
    telegram.wait_for(OWNER, "already");
    telegram.write(OWNER, "ask4");
    telegram.wait_for(OWNER, "$2.00 of $2.00");
    assert_eq!(world.provider.count(), 2);
}

#[test]
fn a_turn_goes_on_from_where_it_was_held_and_repeats_no_call() {
    let world = World::new();
    world.configure("budget.daily_usd = 1");
    world.provider.script([shell("echo paid >> ledger").using(json!({"cost": 1}))]);
    assert_has(&world.start("ask1").finish().failed(1), "/budget more");
    assert_has(&world.say("/budget more"), "got1");
    assert!(world.provider.last().after_tool());
    assert_eq!(world.text_of("ledger").unwrap(), "paid\n");
}

#[test]
fn only_the_owner_can_allow_a_guest_more_and_is_asked_once() {
    let world = World::new();
    let (telegram, _gateway) = with_telegram(&world);
    charge(&world.provider, 0.5);
    ask(&telegram, GROUP, STRANGER, 1);
    for (refusals, text) in [(1, "/ask ask2"), (2, "/ask ask3")] {
        telegram.write_in(GROUP, STRANGER, text);
        until("a refusal", || telegram.screen(GROUP).matches("guest_daily_usd").count() == refusals);
    }
    telegram.write(MEMBER, "/budget more");
    telegram.wait_for(MEMBER, "owner");
    world.settle();
    assert_eq!((telegram.screen(OWNER).matches("/budget more").count(), world.provider.count()), (1, 1));

    allow(&telegram);
    telegram.wait_for(GROUP, "got3");
    assert_eq!(markers(&telegram.screen(GROUP), "got"), [1, 2, 3]);
}

#[test]
fn a_goal_pauses_at_a_cap_and_the_button_resumes_it() {
    let world = World::new();
    world.configure("budget.daily_usd = 1");
    let judge = world.add_task("judge");
    let (telegram, _gateway) = with_telegram(&world);
    let paid = |text: &str| Reply::say(text).using(json!({"cost": 0.5}));
    world.provider.script([paid("First coat."), paid("Second coat.")]);
    judge.script([verdict(false, "one more coat").using(json!({"cost": 0.5})), verdict(true, "PAINTED")]);
    telegram.write(OWNER, "/goal Paint the shed.");
    telegram.wait_for(OWNER, "budget.daily_usd");
    world.settle();
    assert_eq!((world.provider.count(), judge.count()), (1, 1));
    assert_has(&telegram.screen(OWNER), "paused");

    allow(&telegram);
    telegram.wait_for(OWNER, "PAINTED");
}

#[test]
fn a_job_at_a_cap_costs_nothing_and_runs_again_once_more_is_allowed() {
    let world = World::new();
    world.configure("budget.daily_usd = 0");
    let (telegram, _gateway) = with_telegram(&world);
    world
        .run(&["cron", "add", "tick", "--schedule", "every 1s", "--prompt", "ask1", "--deliver", "telegram"])
        .ok();
    until("many refused runs", || {
        world.run(&["cron", "history", "tick"]).ok().matches("daily_usd").count() >= 6
    });
    assert_eq!(world.provider.count(), 0);
    assert!(telegram.screen(OWNER).matches("daily_usd").count() <= 2, "{}", telegram.screen(OWNER));

    allow(&telegram);
    telegram.wait_for(OWNER, "got1");
}
