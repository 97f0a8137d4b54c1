//! Approvals, as permission requests.

use serde_json::json;

use super::{opened, with_phone};
use crate::support::calls::{WAIT_FOR_GO, assert_has, shell};
use crate::support::provider::{Gate, Reply};
use crate::support::until;
use crate::support::world::{OWNER, World};

fn script_removal(world: &World) {
    world.put("old/file", "");
    world.provider.script([shell("rm -r old")]);
}

fn is_removed(world: &World) -> bool {
    !world.workspace.join("old").exists()
}

#[test]
fn each_kind_of_option_does_what_it_says() {
    let (world, mut editor) = opened();
    for (kind, removes) in [("reject_once", false), ("allow_once", true), ("allow_always", true)] {
        script_removal(&world);
        let request = editor.start("go");
        let question = editor.question();
        let call = &question["params"]["toolCall"];
        assert_eq!(call["toolCallId"], editor.tool_calls().pop().unwrap()["toolCallId"]);
        assert_has(&call["content"].to_string(), "rm -r old");
        editor.choose(&question, kind);
        assert_eq!((&*editor.stop_reason(&request), is_removed(&world)), ("end_turn", removes), "{kind}");
    }
    script_removal(&world);
    editor.prompt("go");
    assert!(is_removed(&world));
    assert_eq!((editor.heard(), editor.calls_of("$/cancel_request")), (String::new(), vec![]));
}

#[test]
fn no_other_response_approves() {
    let (world, mut editor) = opened();
    for mut response in [
        json!({"result": {"outcome": {"outcome": "cancelled", "optionId": "1"}}}),
        json!({"result": {"outcome": {"outcome": "selected", "optionId": "allow"}}}),
        json!({"result": null}),
        json!({"error": {"code": -32601, "message": "no such method"}}),
    ] {
        script_removal(&world);
        let request = editor.start("go");
        response["id"] = editor.question()["id"].take();
        editor.send(response);
        assert_eq!((&*editor.stop_reason(&request), is_removed(&world)), ("end_turn", false));
        assert_has(&world.tool_result(), "Denied");
    }
}

#[test]
fn cancelling_withdraws_the_request() {
    let (world, mut editor) = opened();
    script_removal(&world);
    let request = editor.start("go");
    let question = editor.question();
    editor.cancel();
    assert_eq!((&*editor.stop_reason(&request), is_removed(&world)), ("cancelled", false));
    assert_eq!(editor.calls_of("$/cancel_request")[0]["params"]["requestId"], question["id"]);
}

#[test]
fn an_answer_on_the_phone_withdraws_the_request() {
    let (world, mut editor, telegram, _gateway) = with_phone();
    script_removal(&world);
    let request = editor.start("go");
    let question = editor.question();
    telegram.wait_for(OWNER, "Allow this");
    telegram.write(OWNER, "/deny");
    assert_eq!(editor.stop_reason(&request), "end_turn");
    assert_eq!(editor.calls_of("$/cancel_request")[0]["params"]["requestId"], question["id"]);

    script_removal(&world);
    let request = editor.start("again");
    let next = editor.question();
    editor.choose(&question, "allow_once");
    editor.choose(&next, "reject_once");
    assert_eq!((&*editor.stop_reason(&request), is_removed(&world)), ("end_turn", false));
}

#[test]
fn the_phones_question_outlasts_a_dismissal_and_is_asked_again_after_a_load() {
    let (world, mut editor, telegram, _gateway) = with_phone();
    script_removal(&world);
    telegram.write(OWNER, "ask1");
    let id = editor.question()["id"].take();
    editor.send(json!({"id": id, "result": {"outcome": {"outcome": "cancelled"}}}));
    editor.quit();

    let mut editor = world.editor();
    editor.load("pay");
    let question = editor.question();
    editor.choose(&question, "allow_once");
    until("the command to run", || is_removed(&world));
}

#[test]
fn a_question_among_parallel_calls_has_a_call_of_its_own() {
    let (world, mut editor) = opened();
    world.put("old/file", "");
    let gate = Gate::new();
    let removal = shell("rm -r old").after(&gate);
    world.provider.answer(move |request| match request.last_text() {
        _ if request.after_tool() => Reply::say("done"),
        task if task.contains("WAIT") => shell(WAIT_FOR_GO),
        task if task.contains("REMOVE") => removal.clone(),
        _ => Reply::call("delegate", json!({"task": "WAIT"})).and_call("delegate", json!({"task": "REMOVE"})),
    });
    let request = editor.start("go");
    world.pid_in("waiting");
    gate.open();
    let question = editor.question();
    editor.choose(&question, "allow_once");
    world.put("go", "");
    assert_eq!((&*editor.stop_reason(&request), is_removed(&world)), ("end_turn", true));
    let id = &question["params"]["toolCall"]["toolCallId"];
    let own = editor.tool_calls().into_iter().find(|call| call["toolCallId"] == *id).unwrap();
    assert_eq!(json!([own["title"], own["status"]]), json!(["Allow this?", "completed"]));
}
