//! Every wait for a provider: it survives restarts, and ends when there is a better way.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::support::calls::verdict;
use crate::support::provider::{Provider, Reply};
use crate::support::telegram::Telegram;
use crate::support::until;
use crate::support::world::{OWNER, World};

fn long_outage() -> Reply {
    Reply::error(429, "Rate limit reached").header("retry-after", 500)
}

#[test]
fn a_provider_added_during_an_outage_takes_over_the_waiting_turn() {
    for by_handoff in [true, false] {
        let world = World::new();
        let telegram = world.add_telegram();
        world.provider.answer(|_| long_outage());
        let _gateway = world.gateway();
        telegram.write(OWNER, "ask1");
        telegram.wait_for(OWNER, "Next try in");
        let rescue = world.add_provider("rescue");
        match by_handoff {
            true => telegram.write(OWNER, "/handoff rescue/fresh"),
            false => world.configure("model.fallback_chain = ['rescue/fresh']"),
        }
        telegram.wait_for(OWNER, "got1");
        assert_eq!((world.provider.count(), rescue.count()), (1, 1));
    }
}

/// Kills the gateway more often than a turn may be begun, each time while `helper` is waited for.
fn outlasts_crashes(task: &str, answer: Reply, start: impl Fn(&World, &Telegram), end: &str) {
    let world = World::new();
    let (telegram, helper) = (world.add_telegram(), world.add_task(task));
    let is_up = Arc::new(AtomicBool::new(false));
    let mut gateway = world.gateway();
    telegram.write(OWNER, "ask1");
    telegram.wait_for(OWNER, "got1");
    let down = |provider: &Provider, up: Reply| {
        let is_up = is_up.clone();
        provider.answer(move |_| {
            if is_up.load(Ordering::SeqCst) { up.clone() } else { Reply::error(503, "Overloaded") }
        });
    };
    down(&helper, answer.clone());
    if task != "transcribe" {
        // The session's own model stands in for these helpers.
        down(&world.provider, answer);
    }
    start(&world, &telegram);
    for round in 0..4 {
        let asked = helper.count();
        until("a wait", || {
            helper.count() > asked
                && world.number("SELECT count(*) FROM inbox WHERE attempts = 0 AND parked_since") == 1
        });
        gateway.crash();
        is_up.store(round == 3, Ordering::SeqCst);
        gateway = world.gateway();
    }
    telegram.wait_for(OWNER, end);
}

#[test]
fn the_judges_wait_survives_restarts() {
    let start = |world: &World, telegram: &Telegram| {
        world.provider.script([Reply::say("It is tidy.")]);
        telegram.write(OWNER, "/goal Tidy the shed");
    };
    outlasts_crashes("judge", verdict(true, "violetotter"), start, "violetotter");
}

#[test]
fn a_summarys_wait_survives_restarts() {
    outlasts_crashes(
        "compress",
        Reply::say("In short."),
        |_, telegram| telegram.write(OWNER, "/compress"),
        "Summarised",
    );
}

#[test]
fn a_transcriptions_wait_survives_restarts() {
    let start = |_: &World, telegram: &Telegram| {
        telegram.send(
            OWNER,
            OWNER,
            json!({"voice": telegram.file(b"OggS\0\x02\0\0\0\0\0\0\0\0OpusHead", Duration::ZERO)}),
        );
    };
    outlasts_crashes("transcribe", Reply::say("ask2"), start, "got2");
}
