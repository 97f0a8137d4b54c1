//! Whose change a rollback takes back, and what it says where that cannot be told.

use serde_json::json;

use super::{WAIT, Waiting, crash_under_a_command, start_waiting, wait_until_waiting, write};
use crate::support::calls::{assert_has, assert_lacks, shell};
use crate::support::provider::{Gate, Reply};
use crate::support::until;
use crate::support::world::{OWNER, World};

fn say_in(world: &World, session: &str, text: &str) -> String {
    world.run(&["-s", session, "-p", text]).ok()
}

#[test]
fn a_file_tools_change_is_kept_where_no_scan_reaches() {
    let world = World::new();
    world.configure("checkpoints.max_store_mib = 1\ntools.writable = ['~/beside']");
    world.put(".gitignore", ".env\nbuild/\n");
    (0..300).for_each(|number| drop(world.put(&format!("deep/er/{number}"), "old")));
    let old = [".env", "build/out", "deep/er/99", "../beside/file"];
    old.iter().for_each(|path| drop(world.put(path, "old")));
    world.provider.script(old.iter().chain(&["build/new/file"]).map(|path| write(path, "new")));
    world.say("go");
    assert!(old.iter().all(|path| world.text_of(path).unwrap() == "new"));

    world.say("/rollback 1");
    assert!(old.iter().all(|path| world.text_of(path).unwrap() == "old"));
    assert!(!world.workspace.join("build/new").exists());
}

#[test]
fn what_is_saved_between_calls_or_while_a_question_is_open_stays() {
    let world = World::new();
    let (telegram, gate) = (world.add_telegram(), Gate::new());
    let _gateway = world.gateway();
    world.put("old/file", "old");
    world.provider.script([shell("touch made"), shell("rm -r old").after(&gate)]);
    telegram.write(OWNER, "ask1");
    until("the first call to be over", || world.provider.count() == 2);
    world.put("between", "mine");
    gate.open();
    telegram.wait_for(OWNER, "Allow this");
    world.put("meanwhile", "mine");
    telegram.write(OWNER, "/approve");
    telegram.wait_for(OWNER, "got1");

    telegram.write(OWNER, "/rollback 1");
    telegram.wait_for(OWNER, "Rolled back");
    let there = ["made", "old/file", "between", "meanwhile"].map(|path| world.text_of(path).is_some());
    assert_eq!(there, [false, true, true, true]);
}

#[test]
fn what_is_saved_while_a_command_runs_is_named_and_can_be_got_back() {
    let world = World::new();
    let turn = start_waiting(&world, "touch made");
    world.put("mine", "my draft");
    turn.finish(&world);
    let reply = world.say("/rollback 1");
    assert_has(&reply, "mine");
    assert_has(&reply, "cannot be told");
    world.say("/rollback 1");
    assert_eq!(world.text_of("mine").unwrap(), "my draft");
}

#[test]
fn another_sessions_work_during_a_command_stays_even_from_a_subfolder() {
    let world = World::new();
    world.put("sub/kept", "");
    let turn = start_waiting(&world, "touch own");
    say_in(&world, "other", "/cd sub");
    world.provider.script([write("written", "theirs"), shell("touch touched")]);
    say_in(&world, "other", "go");
    turn.finish(&world);

    let reply = world.say("/rollback 1");
    let there = || ["own", "sub/written", "sub/touched"].map(|path| world.text_of(path).is_some());
    assert_eq!(there(), [false, true, true]);
    assert_has(&reply, "sub/touched. /rollback 2 force");
    assert_lacks(&reply, "written");
    assert_has(&say_in(&world, "other", "/rollback 1"), "may be another session's work or your own: touched");
    assert_eq!(there(), [false; 3]);
}

#[test]
fn another_sessions_edit_between_a_commands_two_edits_of_that_file_stays() {
    let world = World::new();
    world.put("near", "one\ntwo\nthree\n");
    world.put("far", "one\n\ntwo\n\nthree\n");
    world.provider.script([shell(&format!("sed -i s/one/1/ near far; {WAIT}; sed -i s/three/3/ near far"))]);
    let turn = Waiting(world.start("go"));
    wait_until_waiting(&world);
    let edit = |path| Reply::call("edit_file", json!({"path": path, "old": "two", "new": "theirs"}));
    world.provider.script([edit("near"), edit("far")]);
    say_in(&world, "other", "go");
    turn.finish(&world);

    assert_has(&world.say("/rollback 1"), "near. /rollback 2 force");
    assert_eq!(world.text_of("far").unwrap(), "one\n\ntheirs\n\nthree\n");
    assert_eq!(world.text_of("near").unwrap(), "1\ntheirs\n3\n");
}

#[test]
fn after_a_crash_only_what_came_before_it_is_undone_unless_forced() {
    let world = World::new();
    world.put("mine", "first draft");
    crash_under_a_command(&world, "touch made");
    world.put("mine", "a week of work");
    world.say("ask1");

    assert_has(&world.say("/rollback 1"), "mine. /rollback 2 force");
    assert_eq!((world.text_of("made"), world.text_of("mine").unwrap().as_str()), (None, "a week of work"));
    world.say("/rollback 2 force");
    assert_eq!((world.text_of("made"), world.text_of("mine").unwrap().as_str()), (None, "first draft"));
}

#[test]
fn the_users_later_edit_of_other_lines_is_kept() {
    let world = World::new();
    world.put("notes", "one\r\ntwo\r\nthree\r\n");
    world.call("edit_file", json!({"path": "notes", "old": "one", "new": "agent"}));
    world.put("notes", "agent\r\ntwo\r\nuser\r\n");
    assert_has(&world.say("/rollback 1"), "those changes are kept: notes");
    assert_eq!(world.text_of("notes").unwrap(), "one\r\ntwo\r\nuser\r\n");
}

#[test]
fn a_background_jobs_changes_count_only_while_the_model_waits_for_it() {
    let world = World::new();
    let gate = Gate::new();
    let job = "until [ -e between ]; do sleep 0.02; done; touch unwatched; \
               until [ -e ../go ]; do sleep 0.02; done; touch awaited";
    world.provider.script([
        Reply::call("shell", json!({"command": job, "background": true})),
        Reply::call("jobs", json!({"action": "read", "id": 1, "wait_s": 60})).after(&gate),
    ]);
    let turn = world.start("go");
    until("the job to start", || world.provider.count() == 2);
    world.put("between", "");
    until("the job's first file", || world.text_of("unwatched").is_some());
    gate.open();
    until("the wait to begin", || world.number("SELECT count(*) FROM checkpoints WHERE after IS NULL") == 1);
    world.put("../go", "");
    turn.finish().ok();
    world.say("/rollback 1");
    assert_eq!(["unwatched", "awaited"].map(|path| world.text_of(path).is_some()), [true, false]);
}

#[test]
fn a_session_that_changed_nothing_does_not_undo_anothers_work_by_accident() {
    let world = World::new();
    world.provider.script([shell("touch theirs")]);
    say_in(&world, "other", "go");
    let failing = Reply::call("edit_file", json!({"path": "missing", "old": "a", "new": "b"}));
    for reply in [Reply::say("Done."), failing, shell("ls")] {
        world.provider.script([reply]);
        world.say("go");
        assert_has(&world.start("/rollback 1").finish().failed(2), "another session's");
    }
    assert!(world.text_of("theirs").is_some());
    world.say("/rollback 1 force");
    assert_eq!(world.text_of("theirs"), None);
}
