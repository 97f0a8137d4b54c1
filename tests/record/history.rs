//! Commands that work on a history: they repeat nothing, hide nothing and hold nobody up.

use serde_json::json;

use crate::support::calls::{WAIT_FOR_GO, assert_has, assert_lacks, shell};
use crate::support::provider::Reply;
use crate::support::until;
use crate::support::world::{OWNER, SESSION, World};

#[test]
fn retry_after_a_failure_continues_from_the_last_tool_result() {
    let world = World::new();
    let broke = || Reply::error(402, "Insufficient credits");
    world.provider.script([shell("echo order >> orders"), broke(), broke()]);
    assert_has(&world.start("ask1").finish().failed(1), "/retry");
    world.start("/retry").finish().failed(1);
    assert_eq!(world.say("/retry"), "got1");
    assert!(world.provider.last().after_tool());
    assert_eq!(world.text_of("orders").unwrap(), "order\n");

    // A turn that did finish is answered afresh.
    world.say("/retry");
    assert_eq!(world.provider.last().last_text(), "ask1");
}

#[test]
fn retry_keeps_the_summary_that_was_made_after_the_failure() {
    let world = World::new();
    world.say("ask1");
    world.provider.script([
        shell("true"),
        Reply::error(402, "Insufficient credits"),
        Reply::say("THE-SUMMARY"),
    ]);
    world.start("ask2").finish().failed(1);
    world.say("/compress");
    world.say("/retry");
    assert_has(&world.provider.last().text(), "THE-SUMMARY");
    assert!(world.provider.last().after_tool());
}

#[test]
fn undo_and_retry_do_not_hide_a_rollback_from_the_model() {
    let world = World::new();
    world.call("write_file", json!({"path": "plan.txt", "content": "new\n"}));
    for text in ["ask1", "ask2", "/rollback 1", "/undo", "/retry", "/undo", "ask3"] {
        world.say(text);
    }
    let request = world.provider.last();
    assert_eq!((request.asked(), request.text().matches("rolled back").count()), (vec![3], 1));
}

/// Enough for several batches.
fn long_session() -> World {
    let world = World::new();
    world.configure("limits.message_bytes = 400000\nmodel.compress_at = 1000000");
    world.provider.answer(|request| {
        Reply::say(format!("{} quagga", "filler ".repeat(if request.size < 900_000 { 40_000 } else { 1 })))
    });
    (1..=4).for_each(|number| drop(world.say(&format!("ask{number}"))));
    world
}

/// Makes a write fail as a crash would, once it reaches the first message.
fn break_at(world: &World, when: &str) {
    let trigger = format!("CREATE TRIGGER broken BEFORE {when} BEGIN SELECT raise(ABORT, 'crash'); END");
    world.database().execute_batch(&trigger).unwrap();
}

fn repair(world: &World) {
    world.database().execute_batch("DROP TRIGGER broken").unwrap();
}

#[test]
fn a_long_fork_is_copied_in_batches_and_is_whole_before_its_first_turn() {
    let world = long_session();
    break_at(&world, "INSERT ON entries WHEN new.body LIKE '%\"ask1\"%'");
    world.say("/fork copy");
    assert_eq!(world.number("SELECT count(*) FROM forks"), 1);
    repair(&world);
    world.run(&["-s", "copy", "-p", "ask5"]).ok();
    assert_eq!(world.provider.last().asked(), [1, 2, 3, 4, 5]);
    world.run(&["sessions", "delete", SESSION]).ok();
    let found = world.run(&["sessions", "search", "ask"]).ok();
    assert_eq!(crate::support::markers(&found, "ask"), [5, 4, 3, 2, 1]);
}

#[test]
fn a_deletion_that_is_cut_short_is_out_of_reach_at_once_and_the_gateway_finishes_it() {
    let world = long_session();
    world.run(&["snapshot", "create", "before"]).ok();
    let entries = || world.number("SELECT count(*) FROM entries");
    let before = entries();
    break_at(&world, "DELETE ON entries WHEN old.body LIKE '%\"ask4\"%'");
    world.run(&["sessions", "delete", SESSION]).failed(1);
    assert!((1..before).contains(&entries()), "it was one transaction");
    assert_eq!(world.run(&["sessions", "search", "quagga"]).ok(), "");
    assert_lacks(&world.run(&["sessions", "list"]).ok(), SESSION);
    repair(&world);
    let gateway = world.gateway();
    until("the purge", || entries() == 0);
    drop(gateway);

    world.run(&["snapshot", "restore", "before"]).ok();
    assert_eq!(world.history(), [1, 2, 3, 4]);
}

#[test]
fn reports_need_no_write_lock() {
    let world = World::new();
    world.say("ask1");
    let lock = world.database();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let asked = [("/search ask1", "ask1"), ("/status", "idle"), ("/usage", "1 request")]
        .map(|(command, shown)| (world.start(command), shown));
    for (command, shown) in asked {
        assert_has(&command.finish().ok(), shown);
    }
}

#[test]
fn a_failure_outside_the_history_does_not_advise_a_retry_that_would_repeat_the_last_turn() {
    let world = World::new();
    world.shell("echo order >> orders");
    world.run(&["cron", "add", "digest", "--schedule", "2099-01-31 09:00", "--prompt", "Sum up"]).ok();
    world.configure("recovery.patience = '1s'");
    world.provider.answer(|_| Reply::error(500, "Internal error"));
    for failing in [
        world.start("/compress"),
        world.start("/goal Tidy the shed"),
        world.spawn(&["cron", "run", "digest"]),
    ] {
        assert_lacks(&failing.finish().failed(1), "/retry");
    }
}

#[test]
fn a_message_that_steered_is_shown_once_however_often_it_is_retried() {
    let world = World::new();
    world.provider.script([shell(WAIT_FOR_GO)]);
    let first = world.start("ask1");
    world.pid_in("waiting");
    let mut second = world.start("ask2");
    second.wait_for_log("Queued");
    world.put("go", "");
    assert_eq!([first.finish().ok(), second.finish().ok(), world.say("/retry")], ["got1 got2"; 3]);
    let events = world.run(&["sessions", "events", SESSION]).ok();
    assert_eq!(events.matches("ask2").count(), 1);
}

#[test]
fn a_deleted_session_is_not_delivered_afterwards() {
    let world = World::new();
    let telegram = world.add_telegram();
    world.say("about the quagga");
    world.say("/handoff telegram");
    world.run(&["sessions", "delete", SESSION]).ok();
    // These two share a commit, and the first session is blank.
    telegram.write(OWNER, "/status");
    telegram.write(OWNER, "/new");
    let _gateway = world.gateway();
    telegram.wait_for(OWNER, "Started");
    assert_has(&telegram.messages(OWNER)[0].text, "idle");
}
