//! Falling back, waiting for a route to return, and moving a session by hand.

use serde_json::json;

use super::{add_spare, faults, healed, talk_at_length};
use crate::support::provider::{Gate, Provider, Reply, echo};
use crate::support::until;
use crate::support::world::{OWNER, World};

fn down() -> Reply {
    Reply::error(503, "The model is overloaded")
}

#[test]
fn a_side_task_tries_its_own_chain_and_then_the_global_one() {
    let world = World::new();
    let (summariser, second, spare) =
        (world.add_task("compress"), world.add_provider("second"), add_spare(&world));
    world.configure("tasks.compress.fallback_chain = ['second/helper']");
    talk_at_length(&world, 1..=2);
    for provider in [&summariser, &second, &world.provider] {
        provider.answer(|_| Reply::error(402, "Payment required"));
    }
    spare.answer(|_| Reply::say("THE GIST"));
    let events = world.events("/compress");
    let failed = events.iter().filter(|event| event["type"] == "fault").map(|fault| &fault["provider"]);
    assert_eq!(failed.collect::<Vec<_>>(), ["compress", "second", "main"]);
    assert_eq!(spare.count(), 1);
}

#[test]
fn discovery_is_the_last_resort_and_is_announced() {
    let (world, local) = (World::new(), Provider::start());
    let url = local.url();
    world.configure(&format!(
        "model.discover = true
         providers = {{ ollama.base_url = '{url}', llamacpp.base_url = '{url}', lmstudio.base_url = '{url}' }}"
    ));
    assert!(healed(&world, 1).is_empty());
    assert_eq!(local.listings(), 0);
    world.provider.answer(|_| down());
    let run = world.start("ask2").finish();
    assert!(
        run.stderr.contains("Ollama is running") && run.stderr.contains("Answered by ollama/m"),
        "{run:#?}"
    );
    assert_eq!(local.last().asked(), [1, 2]);
}

#[test]
fn with_every_route_down_a_script_gets_status_1() {
    let world = World::new();
    let spare = add_spare(&world);
    world.provider.answer(|_| down());
    spare.answer(|_| Reply::error(500, "Internal error"));
    let run = world.start("ask1").finish();
    assert_eq!(run.stdout, "");
    let advice = run.failed(1);
    assert!(
        advice.contains("main/worker failed (overloaded)") && advice.contains("spare/other failed"),
        "{advice}"
    );
}

#[test]
fn a_parked_turn_shows_one_status_message_and_outlasts_any_number_of_crashes() {
    let world = World::new();
    let telegram = world.add_telegram();
    world.provider.answer(|_| down());
    let mut gateway = world.gateway();
    telegram.write(OWNER, "ask1");
    let status = telegram.wait_for(OWNER, "Next try in").text;
    for part in ["overloaded at main", "model worker", "elapsed", "Context: about"] {
        assert!(status.contains(part), "{status}");
    }
    let (database, sql) = (world.database(), "SELECT count(message) FROM previews");
    until("the status message to be on record", || database.query_row(sql, [], |row| row.get(0)) == Ok(1));
    for _ in 0..5 {
        gateway.crash();
        world.provider.take_requests();
        gateway = world.gateway();
        until("the turn to be waiting again", || world.provider.count() > 2);
    }
    world.provider.answer(echo);
    world.settle();
    assert_eq!(telegram.screen(OWNER), "got1");
}

#[test]
fn patience_runs_out_and_retry_goes_on() {
    let world = World::new();
    let telegram = world.add_telegram();
    world.configure("recovery.patience = '1s'");
    world.provider.answer(|_| down());
    let _gateway = world.gateway();
    telegram.write(OWNER, "ask1");
    telegram.wait_for(OWNER, "No model answered within recovery.patience");
    world.provider.answer(echo);
    telegram.write(OWNER, "/retry");
    telegram.wait_for(OWNER, "got1");
}

#[test]
fn stop_ends_a_long_wait_from_another_process() {
    let world = World::new();
    world.provider.script([down().header("retry-after", 500)]);
    let mut waiting = world.start("ask1");
    waiting.wait_for_log("Next try in 8 min");
    world.say("/stop");
    assert!(waiting.finish().failed(1).contains("Stopped"));
}

#[test]
fn handoff_moves_a_turn_that_is_under_way() {
    let world = World::new();
    let deep = world.add_provider("deep");
    world.provider.script([
        Reply::call("shell", json!({"command": "echo once >> count"})),
        Reply::say("half").then(&Gate::new(), " of it"),
    ]);
    let turn = world.start("ask1");
    until("the second request", || world.provider.count() == 2);
    world.say("/handoff deep/vendor/thinker");
    assert_eq!(turn.finish().ok(), "got1");
    assert!(deep.last().model == "vendor/thinker" && deep.last().after_tool());
    assert_eq!(std::fs::read_to_string(world.workspace.join("count")).unwrap(), "once\n");

    // The request that was cut off is paid for too.
    let usage = world.say("/usage");
    assert!(
        usage.contains("main/worker: 2 requests") && usage.contains("deep/vendor/thinker: 1 request"),
        "{usage}"
    );
    assert!(world.say("/model").contains("deep/vendor/thinker"));
    assert!(world.start("/handoff dep/thinker").finish().failed(2).contains("Did you mean deep?"));
    world.say("/model default");
    assert!(faults(&world.events("ask2")).is_empty());
    assert_eq!(world.provider.last().asked(), [1, 2]);
}

#[test]
fn handoff_to_a_platform_sends_a_recap_and_binds_the_chat() {
    let world = World::new();
    assert!(world.start("/handoff telegram").finish().failed(2).contains("baton setup"));
    let (telegram, discord) = (world.add_telegram(), world.add_discord());
    world.say("ask1");
    assert!(world.say("/handoff telegram").contains("once baton gateway is running"));
    let _gateway = world.gateway();
    telegram.wait_for(OWNER, "got1");
    telegram.write(OWNER, "ask2");
    telegram.wait_for(OWNER, "got2");
    world.say("/handoff discord");
    discord.wait_for(discord.dm(OWNER), "got2");
    assert_eq!(world.provider.count(), 2);
}

#[test]
fn a_session_outlives_the_provider_that_it_was_handed_to() {
    let world = World::new();
    let _deep = world.add_provider("deep");
    world.say("/handoff deep/thinker");
    world.unset("providers.deep");
    let run = world.start("ask1").finish();
    assert!(run.stderr.contains("deep/thinker is no longer in the settings"), "{run:?}");
    assert_eq!(run.ok(), "got1");
}
