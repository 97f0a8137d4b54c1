//! Bad input, broken settings, and an editor that goes away.

use serde_json::{Value, json};

use super::opened;
use crate::support::calls::{WAIT_FOR_GO, assert_has, shell};
use crate::support::until;
use crate::support::world::World;

#[test]
fn version_1_is_answered_under_the_id_that_was_given() {
    let world = World::new();
    let mut editor = world.editor();
    editor.send(json!({"id": "0", "method": "initialize", "params": {"protocolVersion": 2}}));
    let answers = editor.hang_up().finish().events();
    let answers = answers.iter().map(|answer| json!([answer["id"], answer["result"]["protocolVersion"]]));
    assert_eq!(answers.collect::<Value>(), json!([[0, 1], ["0", 1]]));
}

#[test]
fn bad_lines_get_errors_and_the_session_goes_on() {
    let (_world, mut editor) = opened();
    for line in [&b"{not json"[..], b"\xff\xfe", b"[]", b"", br#"{"id": {}, "method": "initialize"}"#] {
        editor.send_line(line);
    }
    editor.send(json!({"method": "no/such/notification"}));
    editor.send(json!({"method": "session/cancel", "params": 7}));
    editor.send(json!({"id": 99, "result": {}}));
    editor.send(json!({"id": "nameless"}));
    let text = "x".repeat(33 << 20);
    editor.send_line(format!(r#"{{"jsonrpc":"2.0","id":"long","method":"m","params":"{text}"}}"#).as_bytes());
    assert_has(&editor.error(&json!("long")).1, "over 32 MB");
    assert_eq!(editor.prompt("ask1"), "got1");
    let errors = editor.messages().into_iter().filter(|message| message.get("error").is_some());
    assert_eq!(
        errors.map(|message| json!([message["id"], message["error"]["code"]])).collect::<Value>(),
        json!([
            [null, -32700],
            [null, -32700],
            [null, -32600],
            [null, -32600],
            ["nameless", -32600],
            ["long", -32600]
        ])
    );
}

#[test]
fn bad_requests_say_what_to_change() {
    let (world, mut editor) = opened();
    let session = editor.session.clone();
    let prompt = |block: Value| json!({"sessionId": session, "prompt": [block]});
    for (method, params, code, words) in [
        ("session/set_mode", json!({}), -32601, "no method session/set_mode"),
        ("session/new", json!({}), -32602, "cwd"),
        ("session/new", json!({"cwd": "."}), -32602, "absolute path"),
        ("session/new", json!({"cwd": world.root.join("gone")}), -32602, "absolute path"),
        ("session/new", json!({"cwd": world.home}), -32602, "Baton's own state"),
        ("session/load", json!({"sessionId": "nope", "cwd": world.workspace}), -32002, "no session `nope`"),
        ("session/list", json!({"cursor": "nope"}), -32602, "cursor"),
        ("session/close", json!({"sessionId": "nope"}), -32002, "not open"),
        ("session/prompt", json!({"sessionId": "nope", "prompt": []}), -32002, "not open"),
        ("session/prompt", json!({"sessionId": session, "prompt": []}), -32602, "empty"),
        (
            "session/prompt",
            prompt(json!({"type": "audio", "data": "", "mimeType": "audio/wav"})),
            -32602,
            "Leave the others out",
        ),
        (
            "session/prompt",
            prompt(json!({"type": "image", "data": "!", "mimeType": "image/png"})),
            -32602,
            "base64",
        ),
        ("session/prompt", prompt(json!({"type": "resource", "resource": {"uri": "a:b"}})), -32602, "`blob`"),
    ] {
        let request = editor.request(method, params);
        let (given, message) = editor.error(&request);
        assert!(given == code && message.contains(words), "{method}: {given} {message}");
    }
    assert_eq!(world.provider.count(), 0);
}

#[test]
fn broken_settings_are_an_error_until_they_are_fixed() {
    let world = World::new();
    let good = std::fs::read(world.config_path()).unwrap();
    std::fs::write(world.config_path(), "[model\n").unwrap();
    let mut editor = world.editor();
    let request = editor.request("session/new", json!({"cwd": world.workspace, "mcpServers": []}));
    assert_has(&editor.error(&request).1, "bot.toml, line 1");
    std::fs::write(world.config_path(), good).unwrap();
    editor.new_session();
    assert_eq!(editor.prompt("ask1"), "got1");
    std::fs::write(world.config_path(), "[model\n").unwrap();
    editor.wait_for("bot.toml, line 1");
}

#[test]
fn with_no_model_a_prompt_fails_with_the_fix() {
    let world = World::new();
    std::fs::write(world.config_path(), "model.discover = false").unwrap();
    let mut editor = world.editor();
    editor.new_session();
    let request = editor.start("ask1");
    assert_has(&editor.error(&request).1, "baton setup");
    assert_has(&editor.said(), "baton setup");
}

#[test]
fn a_turn_outlasts_its_editor_and_runs_no_command_twice() {
    let (world, mut editor) = opened();
    editor.prompt("/title pay");
    world.provider.script([shell(&format!("echo ran >> count; {WAIT_FOR_GO}"))]);
    editor.start("ask1");
    world.pid_in("waiting");
    let mut baton = editor.hang_up();
    baton.wait_for_log("Waiting for the running command");
    world.put("go", "");
    baton.finish().ok();

    let mut editor = world.editor();
    editor.load("pay");
    editor.wait_for("got1");
    until("the turn to end", || world.number("SELECT count(*) FROM inbox") == 0);
    assert_eq!(world.text_of("count").unwrap(), "ran\n");
    assert_eq!(editor.tool_calls()[0]["status"], "completed");
}
