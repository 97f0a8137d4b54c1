//! Arguments are honoured or refused, and never dropped.

use std::fs;

use serde_json::json;

use crate::support::calls::{assert_has, assert_lacks};
use crate::support::world::World;

#[test]
fn an_unknown_argument_is_refused_before_anything_runs() {
    let world = World::new();
    world.put("diary", "Monday\n");
    let told = world.call("write_file", json!({"path": "diary", "content": "Tuesday\n", "mode": "a"}));
    for part in ["`mode`", "append", "content", "path"] {
        assert_has(&told, part);
    }
    assert_eq!(world.text_of("diary").unwrap(), "Monday\n");
    assert_has(&world.call("shell", json!({"command": "touch made", "dry_run": true})), "`dry_run`");
    assert_eq!(world.text_of("made"), None);
    assert_lacks(&world.provider.last().body["tools"].to_string(), "additionalProperties");
}

#[test]
fn values_are_taken_for_what_the_schema_says_they_are() {
    let world = World::new();
    world.put("7", "a\na\nc\n");
    assert_has(&world.call("read_file", json!({"path": 7, "offset": "3", "limit": null})), "c\n");
    world
        .call("edit_file", json!({"path": "7", "old_string": "a", "new_string": "b", "replace_all": "true"}));
    assert_eq!(world.text_of("7").unwrap(), "b\nb\nc\n");
    let twice = json!(json!({"path": "7", "offset": 3.0}).to_string()).to_string();
    assert_eq!(world.call("read_file", json!(twice)), "c\n");
    assert_has(&world.call("shell", json!({"command": "touch made", "background": "maybe"})), "`background`");
    assert_eq!(world.text_of("made"), None);
}

#[test]
fn appending_keeps_the_files_text_encoding_and_line_ends() {
    let world = World::new();
    let append =
        |path, text| world.call("write_file", json!({"path": path, "content": text, "append": true}));
    append("new", "one\n");
    append("new", "two\n");
    assert_eq!(world.text_of("new").unwrap(), "one\ntwo\n");

    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let wide = world.put("wide", utf16("\u{feff}thé\r\n"));
    append("wide", "crème\n");
    assert_eq!(fs::read(wide).unwrap(), utf16("\u{feff}thé\r\ncrème\r\n"));

    let latin = encoding_rs::WINDOWS_1252.encode("le café est très bon\n").0;
    let narrow = world.put("narrow", &latin);
    assert_has(&append("narrow", "茶\n"), "not valid UTF-8");
    assert_eq!(fs::read(narrow).unwrap(), *latin);
}

#[test]
fn a_command_runs_in_its_workdir_with_no_more_rights() {
    let world = World::new();
    let run = |command, workdir| world.call("shell", json!({"command": command, "workdir": workdir}));
    world.put("it's here/keep", "");
    world.put(".git/hooks/keep", "");
    world.put("../.ssh/id_test", "PRIVATE");
    run("touch made", "it's here");
    assert!(world.text_of("it's here/made").is_some() && world.text_of("made").is_none());
    assert_has(&run("touch made", "absent"), "`workdir`");
    assert!(!world.workspace.join("absent").exists());
    assert_has(&run("cat id_test", "../.ssh"), "off limits");
    run("touch outside", "..");
    run("touch pre-commit", ".git/hooks");
    assert_eq!((world.text_of("../outside"), world.text_of(".git/hooks/pre-commit")), (None, None));
}

#[test]
fn an_argument_that_does_not_go_with_the_action_is_refused() {
    let world = World::new();
    world.call("schedule", json!({"name": "tea", "schedule": "every 2h", "prompt": "Tea"}));
    let told = world.call("schedule", json!({"action": "pause", "name": "tea", "schedule": "every 3h"}));
    assert_has(&told, "`schedule`");
    let listed = world.call("schedule", json!({"action": "list", "name": "", "prompt": ""}));
    assert_has(&listed, "every 2h");
    assert_lacks(&listed, "paused");
    assert_has(&world.call("jobs", json!({"action": "kill", "id": 1, "offset": 9})), "`offset`");
    assert_has(&world.call("jobs", json!({"action": "list", "wait_s": 9})), "`id`");
    assert_has(&world.call("jobs", json!({"action": "list", "id": 99})), "no job 99");
}
