//! Schedules that may mean two things, where they are not simply refused.

use serde_json::json;

use super::{add, backdate, cron, history_with};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::hermes::Hermes;
use crate::support::world::World;

#[test]
fn a_stored_schedule_that_would_now_be_refused_runs_as_it_did() {
    let world = World::new();
    add(&world, "old", "@yearly", &["--script", "true", "--grace", "3d"]);
    let as_stored =
        "UPDATE jobs SET job = json_set(job, '$.schedule', 'every day at 2 and 4pm', '$.zone', 'EST')";
    world.database().execute(as_stored, []).unwrap();
    backdate(&world, 24 * 60);
    let _gateway = world.gateway();
    history_with(&world, "old", "silent");
    assert_has(&cron(&world, &["list"]), "`every day at 2pm and 4pm`");
    assert_has(&cron(&world, &["edit", "old", "--script", "date"]), " 02:00");
}

#[test]
fn an_unclear_schedule_in_the_settings_loads_with_a_warning() {
    let world = World::new();
    world.configure(
        "cron = [{ name = 'backup', schedule = 'every day at 3', prompt = 'hi', timezone = 'EST' }]",
    );
    let listed = world.run(&["cron", "list"]);
    assert_has(&listed.stderr, "`every day at 3am`");
    assert_has(&listed.ok(), " 03:00");
}

#[test]
fn what_is_taken_in_its_usual_meaning_says_so() {
    let world = World::new();
    let nightly = add(&world, "backup", "daily at 3:00", &["--script", "true"]);
    assert_has(&nightly, " 03:00");
    assert_has(&nightly, "`daily at 3:00pm`");
    assert_has(&add(&world, "uneven", "*/7 * * * *", &["--prompt", "hi"]), "`every 7m`");
    assert_lacks(&add(&world, "even", "*/5 * * * *", &["--prompt", "hi"]), "uneven");
}

#[test]
fn an_imported_sixth_field_is_the_second() {
    let world = World::new();
    let job = |name: &str, expr: &str| json!({"id": name, "name": name, "prompt": "p", "schedule": {"kind": "cron", "expr": expr}});
    let jobs = [job("daily", "30 9 * * * 15"), job("often", "30 9 * * * *"), job("odd", "0 9-9 * * *")];
    let hermes = Hermes::new(&world);
    hermes.write("cron/jobs.json", json!({"jobs": jobs}).to_string());
    let report = world.run(&["import", "hermes"]).ok();
    assert_has(&report, "the runs within a minute of the job \"often\", so it is paused");
    assert_has(&report, "0 9-9 * * *");
    assert_eq!(cron(&world, &["show", "daily"]).matches(" 09:30").count(), 3);
}

#[test]
fn a_zone_that_release_1_took_is_still_taken_with_a_remark() {
    let add = ["cron", "add", "a", "--schedule", "0 9 * * *", "--timezone", "EST", "--prompt", "hi"];
    let added = World::new().run(&add).ok();
    assert!(added.contains("(EST)") && added.contains("America/New_York"), "{added}");
}
