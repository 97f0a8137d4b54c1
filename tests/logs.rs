//! What `BATON_LOG` tells of a turn, and what it never holds.

use serde_json::json;

use crate::support::calls::shell;
use crate::support::provider::Reply;
use crate::support::telegram::{Fault, TOKEN};
use crate::support::world::{OWNER, World};

/// It is in everything that a person, a model, a file or a provider says.
const MARK: &str = "PRIVATE";

#[track_caller]
fn assert_nothing_private(log: &str) {
    assert!([MARK, "secret-key", TOKEN].iter().all(|text| !log.contains(text)), "{log}");
}

/// Each of `story` is the words of a line, and they come in this order.
#[track_caller]
fn assert_tells(log: &str, story: &[&[&str]]) {
    let mut lines = log.lines().filter(|line| line.contains("session=") && line.contains("turn=1}"));
    for words in story {
        assert!(lines.any(|line| words.iter().all(|word| line.contains(word))), "no {words:?} in:\n{log}");
    }
}

#[test]
fn the_log_tells_the_story_of_a_turn_and_none_of_its_words() {
    let world = World::new();
    world.set_env("BATON_LOG", "trace");
    world.configure("tools.approval = 'ask'");
    world.put("PRIVATE.txt", "PRIVATE contents");
    let telegram = world.add_telegram();
    world.provider.script([
        Reply::error(500, "secret-key-main could not answer 'PRIVATE question'"),
        Reply::raw(200, "data: {\"error\": {\"message\": \"Overloaded at PRIVATE question\"}}\n\n"),
        Reply::say("PRIVATE remark")
            .thinking("PRIVATE thought")
            .and_call("read_file", json!({"path": "PRIVATE.txt"}))
            .and_call("PRIVATE_tool", json!({"PRIVATE": 1})),
        Reply::call("delegate", json!({"task": "PRIVATE task"})),
        Reply::say("PRIVATE report"),
        shell("cat PRIVATE.txt; touch PRIVATE.new; exit 3"),
        Reply::say("PRIVATE reply"),
    ]);
    let gateway = world.gateway();
    telegram.write(OWNER, "PRIVATE question");
    telegram.wait_for(OWNER, "Allow this");
    telegram.write(OWNER, "yes");
    telegram.wait_for(OWNER, "PRIVATE reply");
    world.settle();

    let log = gateway.log();
    assert_nothing_private(&log);
    let request = &["request sent", "model=main/worker", "estimated_tokens="][..];
    assert_tells(
        &log,
        &[
            &["accepted", "origin=Telegram", "person=owner"],
            &["turn claimed", "attempt=1"],
            request,
            &["request failed", "HTTP 500"],
            &["provider fault", "reason=server_error", "action=retry"],
            &["request failed", "an error within the response"],
            request,
            &["request answered", "request_bytes=", "ms=", "output_tokens=5"],
            &["tool ran", "tool=read_file", "ok=true", "ms="],
            &["tool ran", "tool=(unknown)", "ok=false"],
            &["subagent{number=1}", "request answered"],
            &["tool called", "tool=shell"],
            &["approval asked", "id=1"],
            &["approval answered", "allowed=true"],
            &["tool ran", "tool=shell"],
            &["turn ended", "outcome=Done"],
        ],
    );
    assert_tells(
        &log,
        &[&["reply queued", "chat=telegram:"], &["delivered", "chat=telegram:", "what=reply"]],
    );
}

#[test]
fn refusals_that_quote_a_message_stay_out_of_the_log() {
    let world = World::new();
    world.set_env("BATON_LOG", "trace");
    let (api, telegram) = (world.add_api(), world.add_telegram());
    world.provider.answer(|_| Reply::error(400, "Invalid prompt: 'PRIVATE question'"));
    telegram.fail("sendMessage", [Fault::Error(400, "Bad Request: cannot send 'PRIVATE question'")]);
    let gateway = world.gateway();
    telegram.write(OWNER, "PRIVATE question");
    telegram.wait_for(OWNER, "refused a message");
    api.send("other", "1", "PRIVATE question");
    api.post("/v1/sessions/other/messages", json!({"id": "2", "text": ["PRIVATE"]})).text(400);
    telegram.write(OWNER, "/model PRIVATE/PRIVATE");
    telegram.wait_for(OWNER, "no provider");
    world.settle();

    let log = gateway.log();
    assert_nothing_private(&log);
    assert_tells(
        &log,
        &[&["request failed", "HTTP 400"], &["action=give_up"], &["turn ended", "outcome=Failed"]],
    );
    assert_tells(&log, &[&["not delivered", "error=rejected"]]);
}

#[test]
fn a_one_shot_run_logs_when_asked_and_explains_a_wrong_level() {
    let world = World::new();
    world.set_env("BATON_LOG", "debug");
    let run = world.run(&["-p", "PRIVATE ask1"]);
    assert_nothing_private(&run.stderr);
    assert_tells(&run.stderr, &[&["accepted"], &["turn claimed"], &["request answered"]]);
    assert_eq!(run.ok(), "got1");

    world.set_env("BATON_LOG", "loud");
    assert!(world.run(&["-p", "ask1"]).stderr.contains("BATON_LOG is ignored"));
}

#[test]
fn a_blank_level_counts_as_unset() {
    let world = World::new();
    world.set_env("BATON_LOG", "");
    world.spawn(&["gateway"]).wait_for_log("the gateway is running");
}
