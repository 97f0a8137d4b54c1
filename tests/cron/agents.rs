//! Jobs that give a prompt to the model.

use rustix::process::Signal;
use serde_json::json;

use super::{add, cron, history_with};
use crate::support::provider::{Gate, Reply};
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, World};

#[test]
fn a_job_starts_fresh_and_its_text_joins_the_chats_session() {
    let world = World::new();
    let (telegram, jobs) = (world.add_telegram(), world.add_task("cron"));
    jobs.script([Reply::error(503, "Overloaded"), Reply::say("1. Apples\n2. Quinces")]);
    let _gateway = world.gateway();
    telegram.write(OWNER, "ask1");
    telegram.wait_for(OWNER, "got1");
    add(&world, "digest", "in 1s", &["--prompt", "ask2"]);
    telegram.wait_for(OWNER, "Quinces");
    assert_eq!((jobs.count(), jobs.last().asked()), (2, vec![2]));

    telegram.write(OWNER, "ask3, about the second item");
    telegram.wait_for(OWNER, "got3");
    assert!(world.provider.last().text().contains("2. Quinces"));
    assert_eq!(world.provider.last().asked(), [1, 3]);
    assert_eq!(world.run(&["sessions", "list", "--json"]).events()[0].as_array().unwrap().len(), 1);
}

#[test]
fn a_delivery_does_not_change_which_session_is_continued() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    telegram.write(OWNER, "ask1");
    telegram.wait_for(OWNER, "got1");
    world.say("ask2");
    add(&world, "disk", "in 1s", &["--script", "echo full"]);
    telegram.wait_for(OWNER, "full");
    world.settle();
    world.run(&["-c", "-p", "ask3"]).ok();
    assert_eq!(world.provider.last().asked(), [2, 3]);
}

#[test]
fn a_job_is_told_its_origin_and_cannot_schedule_more() {
    let world = World::new();
    let more = json!({"action": "add", "name": "more", "schedule": "in 1h", "prompt": "again"});
    world.provider.script([Reply::call("schedule", more), Reply::say("Stretch!")]);
    add(&world, "stretch", "@yearly", &["--prompt", "Remind me to stretch"]);
    assert_eq!(cron(&world, &["run", "stretch"]), "Stretch!");
    let first = &world.provider.requests()[0];
    assert!(first.last_text().contains("The scheduled job \"stretch\" is due"));
    assert!(first.tools.contains(&"shell".into()) && !first.tools.contains(&"schedule".into()));
    assert!(!cron(&world, &["list"]).contains("more"));
}

#[test]
fn a_members_job_has_a_members_rights_and_ends_with_their_access() {
    let world = World::new();
    let telegram = world.add_telegram();
    world.provider.script([Reply::call("shell", json!({"command": "touch owned"})), Reply::say("got1")]);
    let mut gateway = world.gateway();
    telegram.write(MEMBER, "/cron add mine every 3s | ask1");
    telegram.wait_for(MEMBER, "got1");
    assert!(!world.provider.requests()[0].tools.contains(&"shell".into()));
    assert!(!world.workspace.join("owned").exists());

    world.unset("users.sam");
    gateway.wait_for_log("reloaded");
    let (database, skips) = (world.database(), "SELECT count(*) FROM job_runs WHERE detail LIKE '%access%'");
    until("a skipped run", || database.query_row(skips, [], |row| row.get::<_, i64>(0)).unwrap() > 0);
}

#[test]
fn a_job_can_stay_silent() {
    let world = World::new();
    let telegram = world.add_telegram();
    world.provider.script([Reply::say("Nothing new.\n\n[SILENT]")]);
    let _gateway = world.gateway();
    add(&world, "watch", "in 1s", &["--prompt", "Anything new?"]);
    history_with(&world, "watch", "silent");
    world.settle();
    assert_eq!(telegram.screen(OWNER), "");
}

#[test]
fn a_reminder_arrives_even_if_the_model_fails_or_hangs() {
    let world = World::new();
    let (telegram, never) = (world.add_telegram(), Gate::new());
    world.provider.script([Reply::say("never").after(&never)]);
    world.provider.answer(|_| Reply::error(401, "Incorrect API key provided"));
    let _gateway = world.gateway();
    add(&world, "hangs", "in 1s", &["--prompt", "Feed the cat", "--timeout", "2s"]);
    assert!(telegram.wait_for(OWNER, "Feed the cat").text.contains("timed out after 2"));
    add(&world, "fails", "in 1s", &["--prompt", "Call Kim"]);
    assert!(telegram.wait_for(OWNER, "Call Kim").text.contains("failed"));
}

#[test]
fn ctrl_c_on_a_trial_run_alerts_nobody_and_leaves_the_reminder_to_come() {
    let world = World::new();
    let telegram = world.add_telegram();
    world.provider.script([Reply::say("never").after(&Gate::new())]);
    add(&world, "later", "in 2h", &["--prompt", "ask1"]);
    let run = world.spawn(&["cron", "run", "later"]);
    until("the request", || world.provider.count() == 1);
    run.signal(Signal::INT);
    assert!(run.finish().failed(1).contains("cut short"));
    let _gateway = world.gateway();
    world.settle();
    assert_eq!((telegram.screen(OWNER).as_str(), world.provider.count()), ("", 1));
    let list = cron(&world, &["list"]);
    assert!(list.contains("Next") && list.contains("interrupted"), "{list}");
}
