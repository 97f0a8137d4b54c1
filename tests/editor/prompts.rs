//! What a prompt may hold, what comes back, and cancelling.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::{opened, with_phone};
use crate::attachments::png;
use crate::support::calls::{WAIT_FOR_GO, assert_has, assert_lacks, shell, verdict, wait_for_death};
use crate::support::provider::{Gate, Reply};
use crate::support::world::{OWNER, World};
use crate::support::{markers, until};

#[test]
fn links_resources_and_images_reach_the_model() {
    let (world, mut editor) = opened();
    let linked = world.put("my notes.txt", "from the disk");
    let open = world.put("main.rs", "saved");
    let request = editor.start_blocks(json!([
        {"type": "text", "text": "compare"},
        {"type": "resource_link", "name": "notes", "uri": url::Url::from_file_path(linked).unwrap().as_str()},
        {"type": "resource", "resource": {"uri": format!("file://{}#L1:2", open.display()), "text": "not saved yet"}},
        {"type": "resource", "resource": {"uri": "zed:///log.txt", "blob": STANDARD.encode("in a blob")}},
        {"type": "resource_link", "name": "page", "uri": "https://example.org/page"},
        {"type": "image", "mimeType": "image/png", "data": STANDARD.encode(png(8, 8))},
    ]));
    assert_eq!(editor.stop_reason(&request), "end_turn");
    let asked = world.provider.last();
    for part in
        ["compare", "from the disk", "main.rs (L1:2)", "not saved yet", "in a blob", "example.org/page"]
    {
        assert_has(&asked.last_text(), part);
    }
    assert_eq!(asked.images().len(), 1);
    assert_eq!(editor.tool_calls().len(), 4);
}

#[test]
fn text_and_thoughts_stream_and_are_not_repeated() {
    let (world, mut editor) = opened();
    let gate = Gate::new();
    world.provider.script([Reply::say("first half, ").thinking("let me see").then(&gate, "second half")]);
    let request = editor.start("go");
    editor.wait_for("first half");
    gate.open();
    assert_eq!(editor.stop_reason(&request), "end_turn");
    assert_eq!(editor.said(), "first half, second half");
    assert_eq!(editor.chunks("agent_thought_chunk"), "let me see");
}

#[test]
fn a_cut_stream_is_marked_and_its_fault_is_shown() {
    let (world, mut editor) = opened();
    let gate = Gate::new();
    world.provider.script([Reply::say("a false ").then(&gate, "start").cut(), Reply::say("the answer")]);
    let request = editor.start("go");
    editor.wait_for("a false");
    gate.open();
    assert_eq!(editor.stop_reason(&request), "end_turn");
    let said = editor.said();
    assert_has(&said, "not part of the answer");
    assert_has(&said, "⚠️ `main/worker`");
    assert!(said.ends_with("\n\nthe answer") && said.matches("a false").count() == 1, "{said}");
}

#[test]
fn a_wait_is_shown_and_can_be_cancelled() {
    let (world, mut editor) = opened();
    world.provider.answer(|_| Reply::error(429, "Rate limit reached").header("retry-after", 600));
    let request = editor.start("go");
    editor.wait_for("⏳");
    editor.cancel();
    assert_eq!(editor.stop_reason(&request), "cancelled");
}

#[test]
fn limits_have_their_stop_reasons() {
    let world = World::new();
    world.configure("tools.max_steps = 1");
    let mut editor = world.editor();
    editor.new_session();
    world.provider.script([shell("true")]);
    let request = editor.start("go");
    assert_eq!(editor.stop_reason(&request), "max_turn_requests");
    world.provider.answer(|_| Reply::say("and so on").at_limit());
    let request = editor.start("go on");
    assert_eq!(editor.stop_reason(&request), "max_tokens");
}

#[test]
fn usage_gives_the_context_and_the_cost() {
    let world = World::new();
    world
        .configure("models.'main/worker' = { context_window = 50000, input_usd = 1000.0, output_usd = 0.0 }");
    let mut editor = world.editor();
    editor.new_session();
    world.provider.script([Reply::say("hello").using(json!({"prompt_tokens": 2000}))]);
    editor.prompt("go");
    let usage = editor.updates("usage_update").pop().unwrap();
    assert_eq!((&usage["size"], &usage["cost"]), (&json!(50000), &json!({"amount": 2.0, "currency": "USD"})));
    assert!((2000..2500).contains(&usage["used"].as_u64().unwrap()), "{usage}");
}

#[test]
fn commands_are_offered_and_answered_once() {
    let (world, mut editor) = opened();
    assert_eq!(editor.prompt("/title pay"), "This session is now **pay**.");
    editor.prompt("ask1");
    assert_has(&editor.prompt("/undo"), "Took back");
    assert_has(&editor.prompt("/search"), "Usage: `/search words`");
    assert_eq!((editor.said().matches("now **pay**").count(), &*editor.heard()), (1, ""));
    assert_eq!(world.provider.count(), 1);
    let offered = editor.updates("available_commands_update").remove(0)["availableCommands"].take();
    let search = json!({"name": "search", "description": "Search your sessions", "input": {"hint": "words"}});
    assert!(offered.as_array().unwrap().contains(&search), "{offered}");
}

#[test]
fn a_goal_is_one_prompt_and_cancelling_pauses_it() {
    let world = World::new();
    let judge = world.add_task("judge");
    let mut editor = world.editor();
    editor.new_session();
    world.provider.script([Reply::say("got1"), Reply::say("got2")]);
    judge.script([verdict(false, "one more"), verdict(true, "all there")]);
    let said = editor.prompt("/goal count to two");
    assert_eq!(markers(&said, "got"), [1, 2]);
    assert_has(&said, "all there");

    world.provider.script([Reply::say("got3"), Reply::say("got4").after(&Gate::new())]);
    judge.script([verdict(false, "go on")]);
    let request = editor.start("/goal count for ever");
    until("the second iteration", || world.provider.count() == 4);
    editor.cancel();
    assert_eq!(editor.stop_reason(&request), "cancelled");
    assert_has(&editor.prompt("/goal").to_lowercase(), "paused");
}

#[test]
fn cancel_and_close_end_the_running_command() {
    for closes in [false, true] {
        let (world, mut editor) = opened();
        world.provider.script([shell(WAIT_FOR_GO)]);
        let request = editor.start("go");
        let pid = world.pid_in("waiting");
        if closes {
            editor.call("session/close", json!({"sessionId": editor.session}));
        } else {
            editor.cancel();
        }
        assert_eq!(editor.stop_reason(&request), "cancelled");
        wait_for_death(pid);
        assert_eq!(editor.tool_calls()[0]["status"], "failed");
    }
}

#[test]
fn cancel_stops_a_queued_prompt_and_leaves_the_phones_turn_alone() {
    let (world, mut editor, telegram, _gateway) = with_phone();
    let gate = Gate::new();
    world.provider.script([Reply::say("got1").after(&gate)]);
    telegram.write(OWNER, "ask1");
    until("the phone's request", || world.provider.count() == 2);
    editor.cancel();
    let request = editor.start("ask2");
    editor.wait_for("Queued behind 1 turn");
    editor.cancel();
    assert_eq!(editor.stop_reason(&request), "cancelled");
    gate.open();
    telegram.wait_for(OWNER, "got1");
    world.settle();
    editor.wait_for("got1");
    assert_eq!(world.provider.count(), 2);
}

#[test]
fn a_prompt_that_joins_the_phones_turn_ends_with_it() {
    let (world, mut editor, telegram, _gateway) = with_phone();
    world.provider.script([shell(WAIT_FOR_GO)]);
    telegram.write(OWNER, "ask1");
    world.pid_in("waiting");
    let request = editor.start("ask2");
    editor.wait_for("Queued behind");
    world.put("go", "");
    assert_eq!(editor.stop_reason(&request), "end_turn");
    assert_has(&editor.said(), "got2");
    assert_lacks(&editor.heard(), "ask2");
}
