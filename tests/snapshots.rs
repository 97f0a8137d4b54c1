//! Snapshots of the settings and the database, and rebuilding a damaged one.

mod daily;

use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt};

use serde_json::json;

use crate::support::calls::{assert_has, assert_lacks};
use crate::support::provider::{Gate, Reply};
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, STRANGER, World};

const GROUP: i64 = -500;

#[track_caller]
fn snapshot(world: &World, arguments: &[&str]) -> String {
    world.run(&[&["snapshot"], arguments].concat()).ok()
}

fn ids(text: &str) -> Vec<&str> {
    regex::Regex::new(r"\b\d{8}_\d{6}\b").unwrap().find_iter(text).map(|id| id.as_str()).collect()
}

#[test]
fn snapshots_are_created_listed_and_pruned() {
    let world = World::new();
    assert_has(&snapshot(&world, &[]), "baton snapshot create [label]");
    let made = [
        snapshot(&world, &["create"]),
        world.say("/snapshot create ../before it"),
        snapshot(&world, &["create", "last"]),
    ];
    let newest_first: Vec<_> = made.iter().rev().map(|reply| ids(reply)[0]).collect();
    assert_eq!(ids(&world.say("/snapshot")), newest_first);
    let copy = world.home.join("snapshots").join(newest_first[0]).join("state.db");
    assert_eq!(copy.metadata().unwrap().mode() & 0o777, 0o600);
    assert_has(&world.run(&["snapshot", "restore", "lsat"]).failed(2), "Did you mean `last`?");
    assert_has(&world.run(&["snapshot", "restore"]).failed(2), "Name a snapshot");
    assert_has(&world.start("/snapshot prune").finish().failed(2), "how many");

    snapshot(&world, &["prune", "2"]);
    assert_eq!(ids(&snapshot(&world, &["list"])), newest_first[..2]);
    assert_has(&snapshot(&world, &["restore", "../BEFORE", "it"]), newest_first[1]);
}

#[test]
fn a_restore_puts_back_settings_heads_goals_and_jobs_under_a_running_gateway() {
    let world = World::new();
    let (telegram, judge) = (world.add_telegram(), world.add_task("judge"));
    judge.answer(|_| Reply::say(r#"{"done": false, "reason": "not yet"}"#));
    world.configure("goal.max_iterations = 1");
    let _gateway = world.gateway();
    world.start("/goal OLD-GOAL").finish().failed(1);
    for text in ["ask1", "/cron add kept every 2h | Stretch", "/snapshot create good", "ask2", "/goal clear"]
    {
        world.say(text);
    }
    world.say("/cron remove kept");
    world.say("/cron add added every 3h | Drink");
    world.run(&["-s", "newer", "-p", "ask3"]).ok();
    world.configure("model.default = 'main/other'");

    let safety = ids(&snapshot(&world, &["restore", "good"]))[1].to_owned();
    assert_has(&world.say("/goal"), "OLD-GOAL");
    let jobs = world.say("/cron");
    assert!(jobs.contains("kept") && !jobs.contains("added"), "{jobs}");
    assert_has(&world.run(&["sessions", "export", "newer"]).ok(), "got3");
    telegram.write(OWNER, "/resume pay");
    telegram.write(OWNER, "ask4");
    telegram.wait_for(OWNER, "got4");
    assert_eq!(world.provider.last().asked(), [1, 4]);
    world.say("hello");
    assert_eq!(world.provider.last().model, "worker");

    world.say(&format!("/snapshot restore {safety}"));
    assert_eq!((world.history(), world.provider.last().model), (vec![1, 2], "other".into()));
}

#[test]
fn a_restore_rewinds_neither_deliveries_nor_what_was_seen_nor_revoked_access() {
    let world = World::new();
    let telegram = world.add_telegram();
    let gateway = world.gateway();
    telegram.write_in(GROUP, OWNER, "/open");
    telegram.wait_for(GROUP, "Everyone here");
    let gate = Gate::new();
    world.provider.script([Reply::say("got1").after(&gate)]);
    telegram.write(OWNER, "ask1");
    until("the turn", || world.provider.count() == 1);
    snapshot(&world, &["create", "busy"]);
    gate.open();
    let later = telegram.send(OWNER, OWNER, json!({"text": "ask2"}));
    telegram.wait_for(OWNER, "got2");
    telegram.write_in(GROUP, OWNER, "/open off");
    telegram.wait_for(GROUP, "Only those");
    world.unset("users.sam");
    world.settle();

    snapshot(&world, &["restore", "busy"]);
    gateway.crash();
    let _gateway = world.gateway();
    telegram.send(OWNER, OWNER, json!({"text": "ask2", "message_id": later}));
    telegram.write(MEMBER, "ask3");
    telegram.write_in(GROUP, STRANGER, "@baton_test_bot ask4");
    telegram.write(OWNER, "/status");
    until("every update to be taken", || telegram.unacknowledged() == 0);
    world.settle();
    assert_eq!(world.provider.count(), 2);
    assert_eq!(telegram.screen(OWNER).matches("got").count(), 2);
}

#[test]
fn a_busy_session_is_put_back_when_its_turn_ends() {
    let (world, gate) = (World::new(), Gate::new());
    world.say("ask1");
    snapshot(&world, &["create", "good"]);
    world.provider.script([Reply::say("got2").after(&gate)]);
    let running = world.start("ask2");
    until("the turn", || world.provider.count() == 2);
    assert_has(&snapshot(&world, &["restore", "good"]), "when the running turn ends");
    gate.open();
    assert_eq!(running.finish().ok(), "got2");
    assert_eq!(world.history(), [1]);
}

#[test]
fn a_damaged_database_is_reported_kept_and_rebuilt_even_beside_broken_settings() {
    let damages: [fn(&fs::File); 4] = [
        |file| file.set_len(0).unwrap(),
        |file| file.write_all_at(&[7; 200], 0).unwrap(),
        |file| file.set_len(10_000).unwrap(),
        |file| file.write_all_at(&vec![7; file.metadata().unwrap().len() as usize - 4096], 4096).unwrap(),
    ];
    for damage in damages {
        let world = World::new();
        let database = world.home.join("state.db");
        world.say("ask1");
        snapshot(&world, &["create"]);
        world.say("ask2");
        damage(&fs::File::options().write(true).open(&database).unwrap());
        let damaged = fs::read(&database).unwrap();
        for command in [&["-p", "hello"][..], &["gateway"], &["sessions", "list"], &["snapshot", "create"]] {
            assert_has(&world.run(command).failed(2), "`baton snapshot restore`");
        }
        fs::write(world.config_path(), "[model\n").unwrap();
        assert_eq!(ids(&snapshot(&world, &[])).len(), 1);

        let report = snapshot(&world, &["restore"]);
        let kept = report.split([' ', '\n']).find(|word| word.contains("state.db.damaged-")).unwrap();
        assert!(fs::read(kept.trim_end_matches('.')).unwrap() == damaged, "the damaged file was changed");
        assert_eq!(world.history(), [1]);
        assert_lacks(&fs::read_to_string(world.config_path()).unwrap(), "sam");
    }
}

/// Overwrites one page, which leaves a database that still opens.
fn damage_the_notes(world: &World) {
    world.call("notes", json!({"add": "Drinks tea"}));
    world.database().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let sql = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = 'notes'";
    let offset: u32 = world.database().query_row(sql, [], |row| row.get(0)).unwrap();
    let file = fs::File::options().write(true).open(world.home.join("state.db")).unwrap();
    file.write_all_at(&[7; 100], offset.into()).unwrap();
}

#[test]
fn a_rebuild_rescues_newer_sessions_that_can_still_be_read() {
    let world = World::new();
    snapshot(&world, &["create"]);
    world.say("ask1");
    damage_the_notes(&world);
    assert_has(&world.start("/memory").finish().failed(2), "state.db is damaged");
    assert_has(&snapshot(&world, &["restore"]), "Rescued from the damaged file: 1 newer session");
    assert_eq!(world.history(), [1]);
}

#[test]
fn a_rebuild_keeps_what_was_spent_since_the_snapshot() {
    let world = World::new();
    world.provider.script([0.5, 0.7].map(|cost| Reply::say("Done.").using(json!({"cost": cost}))));
    world.say("ask1");
    snapshot(&world, &["create"]);
    world.say("ask2");
    damage_the_notes(&world);
    world.start("/memory").finish().failed(2);
    snapshot(&world, &["restore"]);
    world.configure("budget = { daily_usd = 1, daily_tokens = 1000000 }");
    assert_has(&world.start("ask3").finish().failed(1), "$1.20 of $1.00");
}

#[test]
fn with_no_sound_snapshot_nothing_is_touched() {
    let world = World::new();
    let made = snapshot(&world, &["create"]);
    world.say("ask1");
    let garbage = "not a database, but long enough to have had a header ".repeat(20);
    for folder in [world.home.clone(), world.home.join("snapshots").join(ids(&made)[0])] {
        fs::write(folder.join("state.db"), &garbage).unwrap();
    }
    assert_has(&world.run(&["snapshot", "restore"]).failed(2), "damaged itself");
    snapshot(&world, &["prune", "0"]);
    assert_has(&world.run(&["snapshot", "restore"]).failed(2), "To start afresh");
    assert_eq!(fs::read_to_string(world.home.join("state.db")).unwrap(), garbage);
}

#[test]
fn a_database_is_not_rebuilt_under_a_running_gateway() {
    let world = World::new();
    snapshot(&world, &["create"]);
    let gateway = world.gateway();
    damage_the_notes(&world);
    assert_has(&world.run(&["snapshot", "restore"]).failed(2), "Stop the gateway");
    gateway.crash();
    assert_has(&snapshot(&world, &["restore"]), "rebuilt");
}
