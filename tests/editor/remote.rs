//! An editor on a laptop that is connected to a server.

use serde_json::json;

use super::mcp;
use crate::remote::Two;
use crate::support::calls::{assert_has, assert_lacks, shell};
use crate::support::markers;
use crate::support::provider::{Gate, Reply};
use crate::support::world::{OWNER, World};

#[test]
fn each_project_is_lent_with_its_checkpoints() {
    let two = Two::new();
    let mut editor = two.laptop.editor();
    let folders = ["one", "two"].map(|name| two.laptop.root.join(name));
    let sessions = folders.each_ref().map(|folder| editor.new_session_in(folder));
    for (session, folder) in sessions.iter().zip(&folders) {
        editor.session = session.clone();
        two.server.provider.script([Reply::call("write_file", json!({"path": "a.txt", "content": "x\n"}))]);
        editor.prompt("go");
        assert_eq!(editor.tool_calls()[0]["content"][0]["path"], json!(folder.join("a.txt")));
    }
    assert_has(&two.server.provider.last().stamps()[0], "; editor]");
    editor.prompt("/rollback 1");
    assert_eq!(folders.each_ref().map(|folder| folder.join("a.txt").exists()), [true, false]);

    let listed = editor.call("session/list", json!({"cwd": folders[0]}))["sessions"].take();
    assert_eq!((listed.as_array().unwrap().len(), &listed[0]["sessionId"]), (1, &json!(sessions[0])));
    editor.new_session();
    editor.quit();
    assert_eq!(two.server.number("SELECT count(*) FROM sessions"), 2);
    assert_eq!(two.server.number("SELECT count(*) FROM lenders"), 0);
}

#[test]
fn a_session_is_loaded_asked_about_cancelled_and_shared_with_the_phone() {
    let two = Two::with_phone();
    two.laptop.say("ask9");
    two.laptop.say("/undo");
    let mut editor = two.laptop.editor();
    editor.load("pay");
    assert_eq!(markers(&editor.said(), "got"), [0]);

    two.laptop.put("old/file", "");
    two.server.provider.script([shell("rm -r old")]);
    let request = editor.start("ask1");
    let question = editor.question();
    editor.choose(&question, "allow_once");
    assert_eq!((&*editor.stop_reason(&request), two.laptop.text_of("old/file")), ("end_turn", None));

    two.telegram.write(OWNER, "ask2");
    editor.wait_for("got2");
    assert_has(&editor.heard(), "[Telegram · owner] ask2");

    two.server.provider.script([Reply::say("half ").then(&Gate::new(), "never")]);
    let request = editor.start("ask3");
    editor.wait_for("half");
    editor.cancel();
    assert_eq!(editor.stop_reason(&request), "cancelled");
}

#[test]
fn a_session_from_the_phone_moves_to_the_laptop() {
    let two = Two::new();
    two.on_phone("/new idea", "Started");
    let mut editor = two.laptop.editor();
    editor.load("idea");
    two.server.provider.script([shell("pwd")]);
    editor.prompt("go");
    assert_has(&two.server.tool_result(), two.laptop.workspace.to_str().unwrap());
}

#[test]
fn a_lost_connection_is_told_and_repeats_no_word() {
    let two = Two::new();
    let mut editor = two.laptop.editor();
    editor.new_session();
    let gate = Gate::new();
    two.server.provider.script([Reply::say("got1 ").then(&gate, "got2")]);
    let request = editor.start("go");
    editor.wait_for("got1");
    two.wire.set_down(true);
    editor.wait_for("Baton keeps trying");
    gate.open();
    two.wire.set_down(false);
    assert_eq!(editor.stop_reason(&request), "end_turn");
    assert_eq!(markers(&editor.said(), "got"), [1, 2]);
}

#[test]
fn an_editors_mcp_server_runs_on_neither_machine() {
    let two = Two::new();
    let mut editor = two.laptop.editor();
    editor.servers = json!([mcp::server(&two.laptop, "tools")]);
    editor.new_session();
    editor.prompt("ask1");
    assert_has(&editor.said(), "not connected, because turns run on the server: `tools`");
    assert_lacks(&two.server.provider.last().tools.join(" "), "mcp");
    assert_eq!((two.laptop.text_of("starts"), two.server.text_of("starts")), (None, None));
}

#[test]
fn a_member_with_the_server_flag_has_their_own_sessions_and_lends_nothing() {
    let two = Two::new();
    two.laptop.say("ask0");
    let owners = two.laptop.editor().list().remove(0).0;
    let sam = World::new();
    sam.set_env("BATON_TOKEN", two.server.run(&["token", "create", "sams", "--user", "sam"]).ok());
    let mut editor = sam.editor_with(&["--server", &two.api.url(), "acp"]);
    editor.new_session();
    assert_eq!(editor.prompt("ask1"), "got1");
    assert_eq!(editor.list(), [(editor.session.clone(), "ask1".into())]);
    let request = editor.request("session/load", json!({"sessionId": owners, "cwd": sam.workspace}));
    assert_eq!(editor.error(&request).0, -32002);
    assert_eq!(two.server.number("SELECT count(*) FROM lenders"), 0);
}

#[test]
fn a_server_that_is_down_is_an_error_until_it_is_back() {
    let two = Two::new();
    two.wire.set_down(true);
    let mut editor = two.laptop.editor();
    let request = editor.request("session/new", json!({"cwd": two.laptop.workspace, "mcpServers": []}));
    assert_has(&editor.error(&request).1, &two.wire.url());
    two.wire.set_down(false);
    editor.new_session();
    assert_eq!(editor.prompt("ask1"), "got1");
    two.wire.set_down(true);
    let request = editor.request("session/new", json!({"cwd": two.laptop.workspace, "mcpServers": []}));
    assert_has(&editor.error(&request).1, &two.wire.url());
}

#[test]
fn a_cancel_is_answered_while_the_server_is_down_and_stops_the_turn_once_it_is_back() {
    let two = Two::new();
    let mut editor = two.laptop.editor();
    editor.new_session();
    two.server.provider.script([Reply::say("half ").then(&Gate::new(), "never")]);
    let running = editor.start("ask1");
    editor.wait_for("half");
    two.wire.set_down(true);
    editor.wait_for("Cannot reach");
    editor.cancel();
    assert_eq!(editor.stop_reason(&running), "cancelled");
    let unsent = editor.start("ask2");
    editor.cancel();
    assert_eq!(editor.stop_reason(&unsent), "cancelled");

    two.wire.set_down(false);
    editor.wait_for("Stopped");
    editor.prompt("ask3");
    assert_eq!(two.server.provider.last().asked(), [1, 3]);
    let answers = editor.messages().into_iter().filter(|message| message["id"] == running);
    assert_eq!(answers.count(), 1);
}

#[test]
fn an_operator_is_told_where_the_session_works_and_offered_no_move() {
    let mut two = Two::new();
    two.configure("users.sam.role = 'operator'");
    let sam = World::new();
    sam.set_env("BATON_TOKEN", two.server.run(&["token", "create", "sams", "--user", "sam"]).ok());
    let mut editor = sam.editor_with(&["--server", &two.api.url(), "acp"]);
    editor.new_session();
    editor.wait_for("on the server, and not in this project");
    assert_lacks(&editor.said(), "/cd");
}

#[test]
fn lending_the_home_folder_is_told_in_the_thread() {
    let two = Two::new();
    let mut editor = two.laptop.editor();
    editor.new_session_in(&two.laptop.root);
    editor.wait_for("can reach all of");
}

#[test]
fn a_folder_that_is_on_the_server_or_gone_is_not_listed_as_one_to_open() {
    let two = Two::new();
    two.server.say("ask1");
    let mut editor = two.laptop.editor();
    let gone = two.laptop.root.join("gone");
    editor.new_session_in(&gone);
    editor.prompt("ask2");
    std::fs::remove_dir_all(gone).unwrap();
    let listed = editor.call("session/list", json!({}))["sessions"].take();
    // The folder that `baton acp` was started in.
    assert_eq!([&listed[0]["cwd"], &listed[1]["cwd"]], ["/", "/"]);
}
