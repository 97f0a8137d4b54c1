//! Tool calls and their diffs, within the sandbox and the checkpoints.

use serde_json::{Value, json};

use super::opened;
use crate::support::calls::{WAIT_FOR_GO, assert_has, shell};
use crate::support::provider::Reply;
use crate::support::until;

#[test]
fn edits_come_as_diffs_and_a_rollback_undoes_them() {
    let (world, mut editor) = opened();
    let old = world.put("a.txt", "one\ntwo\n");
    world.provider.script([
        Reply::call("read_file", json!({"path": "a.txt"})),
        Reply::call("edit_file", json!({"path": "a.txt", "old": "two", "new": "2"})),
        Reply::call("write_file", json!({"path": "new/b.txt", "content": "fresh"})),
    ]);
    editor.prompt("go");
    let calls = editor.tool_calls();
    let kinds: Vec<_> = calls.iter().map(|call| json!([call["kind"], call["status"]])).collect();
    assert_eq!(json!(kinds), json!([["read", "completed"], ["edit", "completed"], ["edit", "completed"]]));
    assert_eq!(calls[0]["locations"], json!([{"path": old}]));
    assert_eq!(
        calls[1]["content"],
        json!([{"type": "diff", "path": old, "oldText": "one\ntwo\n", "newText": "one\n2\n"}])
    );
    let new = world.workspace.join("new/b.txt");
    assert_eq!(
        calls[2]["content"],
        json!([{"type": "diff", "path": new, "oldText": null, "newText": "fresh"}])
    );

    editor.prompt("/rollback 1");
    assert_eq!((world.text_of("a.txt").as_deref(), world.text_of("new/b.txt")), (Some("one\ntwo\n"), None));
}

#[test]
fn a_diff_that_was_cut_is_shown_as_text() {
    let (world, mut editor) = opened();
    let content: String = (0..9000).map(|line| format!("line {line}\n")).collect();
    world.provider.script([Reply::call("write_file", json!({"path": "long.txt", "content": content}))]);
    editor.prompt("go");
    let shown = editor.tool_calls().remove(0)["content"][0]["content"]["text"].take();
    assert!(
        shown.as_str().is_some_and(|text| text.starts_with("```diff") && text.contains("+line 8999")),
        "{shown}"
    );
}

#[test]
fn a_write_outside_the_folder_is_refused() {
    let (world, mut editor) = opened();
    let outside = world.root.join("outside.txt");
    world.provider.script([Reply::call("write_file", json!({"path": outside, "content": "x"}))]);
    editor.prompt("go");
    assert_eq!((&editor.tool_calls()[0]["status"], outside.exists()), (&json!("failed"), false));
}

#[test]
fn a_running_command_shows_its_output() {
    let (world, mut editor) = opened();
    world.provider.script([shell(&format!("echo $((6 * 7)); {WAIT_FOR_GO}"))]);
    let request = editor.start("go");
    let is_printing =
        |call: &Value| call["status"] == "in_progress" && call["content"].to_string().contains("42");
    until("the output", || editor.tool_calls().iter().any(is_printing));
    world.put("go", "");
    assert_eq!(editor.stop_reason(&request), "end_turn");
    let call = editor.tool_calls().remove(0);
    assert_eq!(json!([call["kind"], call["status"]]), json!(["execute", "completed"]));
}

#[test]
fn a_subagents_calls_are_shown() {
    let (world, mut editor) = opened();
    world.provider.script([
        Reply::call("delegate", json!({"task": "write it"})),
        Reply::call("write_file", json!({"path": "a.txt", "content": "x\n"})),
        Reply::say("it is written"),
        Reply::say("all done"),
    ]);
    assert_eq!(editor.prompt("go"), "all done");
    let calls = editor.tool_calls();
    assert_has(&calls[0]["content"].to_string(), "it is written");
    assert_eq!(json!([calls[1]["title"], calls[1]["kind"]]), json!(["subagent 1: write_file a.txt", "edit"]));
    assert_eq!(calls[1]["content"][0]["newText"], "x\n");
}
