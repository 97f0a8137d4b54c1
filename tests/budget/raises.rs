//! The owner's one button, and the work that goes on after it.

use serde_json::json;

use super::{GROUP, ask, charge, with_telegram};
use crate::support::calls::{assert_has, assert_lacks, shell, verdict};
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

#[test]
fn the_owners_old_hold_does_not_lend_a_guests_goal_the_owners_rights() {
    let world = World::new();
    world.configure("budget.daily_usd = 0");
    let judge = world.add_task("judge");
    judge.script([verdict(true, "PAINTED")]);
    let (telegram, _gateway) = with_telegram(&world);
    for (user, text) in
        [(OWNER, "/goal Mine."), (OWNER, "/goal clear"), (STRANGER, "/goal Theirs."), (OWNER, "/budget")]
    {
        let before = telegram.messages(GROUP).len();
        telegram.write_in(GROUP, user, text);
        until("an answer", || telegram.messages(GROUP).len() > before);
        world.settle();
    }
    assert_lacks(&telegram.screen(GROUP), "$0.00");
    telegram.write_in(GROUP, OWNER, "/budget more");
    telegram.wait_for(GROUP, "PAINTED");
    assert!(!world.provider.last().tools.contains(&"shell".into()));
    assert_eq!(world.number("SELECT count(*) FROM requests WHERE person = 'owner'"), 0);
}

#[test]
fn a_goal_held_at_its_judge_pays_no_worker_again_and_a_script_follows_it_to_its_end() {
    let world = World::new();
    world.configure("budget.daily_usd = 1");
    let judge = world.add_task("judge");
    let paid = |text: &str| Reply::say(text).using(json!({"cost": 1}));
    world.provider.script([paid("First coat."), paid("Second coat.")]);
    judge.script([verdict(false, "one more coat"), verdict(true, "painted")]);
    world.start("/goal Paint the shed.").finish().failed(1);
    assert_has(&world.start("/budget more").finish().failed(1), "budget.daily_usd");
    assert_has(&judge.last().text(), "First coat.");
    assert_eq!(world.say("/budget more"), "Second coat.");
    assert_eq!((world.provider.count(), judge.count()), (2, 2));
}

#[test]
fn a_message_beside_a_held_goal_is_answered_and_the_goal_resumes_too() {
    let world = World::new();
    world.configure("budget.daily_usd = 0");
    let judge = world.add_task("judge");
    judge.script([verdict(true, "PAINTED")]);
    let (telegram, _gateway) = with_telegram(&world);
    telegram.write(OWNER, "/goal Paint the shed.");
    telegram.wait_for(OWNER, "paused");
    telegram.write(OWNER, "ask1");
    telegram.wait_for(OWNER, "message is kept");
    allow(&telegram);
    telegram.wait_for(OWNER, "got1");
    telegram.wait_for(OWNER, "PAINTED");
}

#[test]
fn retry_takes_up_a_held_voice_note_and_not_the_turn_before_it() {
    let world = World::new();
    let transcriber = world.add_task("transcribe");
    transcriber.script([Reply::say("ask2")]);
    world.shell("echo paid >> ledger");
    world.configure("budget.daily_usd = 0");
    world.put("note.ogg", [&b"OggS\0\x02\0\0\0\0\0\0\0\0OpusHead"[..], &[0; 39_900]].concat());
    world.start("@note.ogg").finish().failed(1);
    world.configure("budget.daily_usd = 5");
    assert_eq!(world.say("/retry"), "got2");
    assert_eq!((world.text_of("ledger").unwrap().as_str(), world.provider.count()), ("paid\n", 3));
    assert_has(&super::line_with(&world.say("/usage"), "transcribe/helper"), "100 tokens in");
}

#[test]
fn what_a_gate_printed_is_not_lost_at_a_cap() {
    let world = World::new();
    world.configure("budget.daily_usd = 0");
    let (telegram, _gateway) = with_telegram(&world);
    world.say("/cron add mail in 1s | ask1 --gate echo THE ROOF LEAKS");
    assert_has(&telegram.wait_for(OWNER, "failed").text, "THE ROOF LEAKS");
}
