//! Listing, loading and leaving sessions.

use serde_json::{Value, json};

use super::{opened, with_phone};
use crate::support::calls::{assert_has, assert_lacks, shell};
use crate::support::editor::Editor;
use crate::support::provider::{Gate, Reply};
use crate::support::world::{OWNER, World};
use crate::support::{markers, until};

fn titles(page: &Value) -> Vec<&str> {
    page["sessions"].as_array().unwrap().iter().map(|session| session["title"].as_str().unwrap()).collect()
}

#[track_caller]
fn folder_of_tools(world: &World, editor: &mut Editor) -> String {
    world.provider.script([shell("pwd")]);
    editor.prompt("where are you?");
    world.tool_result().lines().find(|line| line.starts_with('/')).unwrap().into()
}

#[test]
fn a_load_replays_what_stands_before_it_is_answered() {
    let world = World::new();
    world.provider.script([shell("echo printed"), Reply::say("got1")]);
    for text in ["ask1", "ask2", "/undo"] {
        world.say(text);
    }
    world.provider.script([Reply::say("got8"), Reply::say("got3")]);
    world.say("ask3");
    world.say("/retry");

    let mut editor = world.editor();
    editor.load("pay");
    let messages = editor.messages();
    let answered = messages.iter().rposition(|message| message.get("result").is_some()).unwrap();
    let replayed = Value::from(&messages[..answered]).to_string();
    assert_eq!(markers(&replayed, "got"), [1, 3]);
    assert_eq!(markers(&editor.heard(), "ask"), [1, 3]);
    assert_has(&editor.heard(), "[terminal · owner] ask1");
    let calls = editor.tool_calls();
    assert_eq!((calls.len(), &calls[0]["status"]), (1, &json!("completed")));

    assert_eq!(editor.prompt("ask4"), "got4");
    assert_has(world.provider.last().stamps().last().unwrap(), "; editor]");
    assert_lacks(&editor.heard(), "ask4");
    assert_eq!(world.history(), [1, 3, 4]);
}

#[test]
fn a_retry_after_an_undo_brings_nothing_back() {
    let world = World::new();
    for text in ["ask1", "ask2", "/undo", "/retry"] {
        world.say(text);
    }
    let mut editor = world.editor();
    editor.load("pay");
    assert_eq!((markers(&editor.heard(), "ask"), markers(&editor.said(), "got")), (vec![1], vec![1]));
}

#[test]
fn a_resume_replays_nothing() {
    let world = World::new();
    world.say("ask1");
    let mut editor = world.editor();
    editor.resume("pay");
    editor.prompt("ask2");
    assert_eq!((&*editor.heard(), &*editor.said()), ("", "got2"));
    assert_eq!(world.provider.last().asked(), [1, 2]);
}

#[test]
fn loading_an_open_session_keeps_its_prompt_open_and_shows_the_turn_once() {
    let (world, mut editor) = opened();
    editor.prompt("/title pay");
    let gate = Gate::new();
    world.provider.script([Reply::say("got1").after(&gate)]);
    let request = editor.start("ask1");
    until("the request", || world.provider.count() == 1);
    editor.load("pay");
    gate.open();
    assert_eq!(editor.stop_reason(&request), "end_turn");
    assert_eq!(markers(&editor.said(), "got"), [1]);
}

#[test]
fn one_process_works_in_several_folders_and_lists_by_folder() {
    let (world, mut editor) = opened();
    let (first, other) = (editor.session.clone(), world.root.join("other"));
    editor.prompt("/title first");
    editor.new_session_in(&other);
    assert_eq!(folder_of_tools(&world, &mut editor), other.to_str().unwrap());
    editor.session = first;
    assert_eq!(folder_of_tools(&world, &mut editor), world.workspace.to_str().unwrap());

    let link = world.root.join("link");
    std::os::unix::fs::symlink(&other, &link).unwrap();
    let page = editor.call("session/list", json!({"cwd": link}));
    assert_eq!((titles(&page), &page["sessions"][0]["cwd"]), (vec!["where are you?"], &json!(link)));
    let page = editor.call("session/list", json!({}));
    assert_eq!(titles(&page), ["first", "where are you?"]);
    assert_eq!(page["sessions"][1]["cwd"], json!(other));
}

#[test]
fn a_session_of_another_folder_stays_there_until_it_is_moved() {
    let (world, mut editor) = opened();
    world.say("ask1");
    let other = world.root.join("other");
    editor.new_session_in(&other);
    editor.load("pay");
    let command = format!("/cd {}", other.display());
    editor.wait_for(&format!("`{command}` moves it"));
    assert_eq!(folder_of_tools(&world, &mut editor), world.workspace.to_str().unwrap());
    editor.prompt(&command);
    assert_eq!(folder_of_tools(&world, &mut editor), other.to_str().unwrap());
}

#[test]
fn a_session_from_the_phone_is_in_every_project_until_it_is_continued_in_one() {
    let (world, mut editor, telegram, _gateway) = with_phone();
    telegram.write(OWNER, "/new idea");
    telegram.wait_for(OWNER, "Started");
    let other = world.root.join("other");
    editor.new_session_in(&other);
    assert_eq!(titles(&editor.call("session/list", json!({"cwd": other}))), ["idea"]);

    editor.load("idea");
    editor.prompt("/status");
    assert_has(&editor.said(), "Your next message moves it");
    assert_eq!(titles(&editor.call("session/list", json!({"cwd": world.workspace}))), ["idea", "pay"]);
    assert_eq!(folder_of_tools(&world, &mut editor), other.to_str().unwrap());
    assert_eq!(titles(&editor.call("session/list", json!({"cwd": world.workspace}))), ["pay"]);
}

#[test]
fn pages_miss_no_session_when_one_leaves_the_list_between_them() {
    let (world, mut editor) = opened();
    for number in 0..53 {
        let request = editor.start(&format!("/new s{number}"));
        editor.result(&request);
    }
    let first = editor.call("session/list", json!({}));
    world.database().execute("UPDATE sessions SET listed = 0 WHERE name = 's40'", []).unwrap();
    let second = editor.call("session/list", json!({"cursor": first["nextCursor"]}));
    let mut all = [titles(&first), titles(&second)].concat();
    assert_eq!((titles(&first).len(), all.len(), second.get("nextCursor")), (50, 53, None));
    all.sort();
    all.dedup();
    assert_eq!(all.len(), 53);
}

#[test]
fn unused_sessions_are_discarded() {
    let (world, mut editor) = opened();
    let count = || world.number("SELECT count(*) FROM sessions");
    assert_eq!(count(), 1);
    editor.call("session/close", json!({"sessionId": editor.session}));
    assert_eq!(count(), 0);
    editor.new_session();
    editor.prompt("ask1");
    editor.new_session();
    editor.quit();
    assert_eq!(count(), 1);
}

#[test]
fn a_thread_follows_new_fork_and_resume() {
    let (world, mut editor) = opened();
    world.say("ask1");
    assert_has(&editor.prompt("/sessions"), "- pay: `/resume ");
    for (command, message, history) in [
        ("/resume pay", "ask2", &[1, 2][..]),
        ("/fork copy", "ask3", &[1, 2, 3]),
        ("/new fresh", "ask4", &[4]),
    ] {
        assert_has(&editor.prompt(command), "This thread now shows that session");
        assert_eq!(editor.prompt(message), message.replace("ask", "got"));
        assert_eq!(world.provider.last().asked(), history);
    }
    let titles: Vec<_> = editor.updates("session_info_update").iter().map(|it| it["title"].clone()).collect();
    assert_eq!(titles, ["pay", "copy", "fresh"]);
    assert_eq!(world.history(), [1, 2]);
}

#[test]
fn turns_and_names_from_elsewhere_appear_with_no_prompt_open() {
    let (world, editor, telegram, _gateway) = with_phone();
    telegram.write(OWNER, "ask1");
    editor.wait_for("got1");
    world.say("ask2");
    editor.wait_for("got2");
    assert_has(&editor.heard(), "[Telegram · owner] ask1");
    assert_eq!(markers(&editor.heard(), "ask"), [0, 1, 2]);
    assert_eq!(markers(&editor.said(), "got"), [0, 1, 2]);
    telegram.write(OWNER, "/title bills");
    until("the new title", || editor.updates("session_info_update").iter().any(|it| it["title"] == "bills"));
}

#[test]
fn a_thread_whose_session_is_deleted_says_so_and_can_start_another() {
    let (world, mut editor) = opened();
    editor.prompt("/title pay");
    world.run(&["sessions", "delete", "pay"]).ok();
    editor.wait_for("This session was deleted");
    let request = editor.start("ask1");
    assert_has(&editor.error(&request).1, "deleted");
    editor.prompt("/new");
    assert_eq!(editor.prompt("ask2"), "got2");
}
