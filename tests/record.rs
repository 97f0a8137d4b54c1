//! The log as the one record: whatever a turn says reaches everyone who follows it.

mod handoff;
mod history;
mod waits;

use serde_json::{Value, json};

use crate::support::calls::{assert_has, assert_lacks, verdict};
use crate::support::provider::{Gate, Reply};
use crate::support::until;
use crate::support::world::{OWNER, SESSION, World};

fn with_note(remark: &str) -> Reply {
    Reply::say(remark).and_call("notes", json!({"add": "Likes lentils"}))
}

fn stored(events: impl IntoIterator<Item = Value>) -> Vec<Value> {
    events.into_iter().filter(|event| event.get("seq").is_some()).collect()
}

fn types(events: &[Value]) -> String {
    events.iter().map(|event| event["type"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_running_process_another_process_and_a_replay_get_the_same_events() {
    let (world, gate) = (World::new(), Gate::new());
    let spare = world.add_provider("spare");
    world.configure("model.fallback_chain = ['spare/other']");
    world.say("/title pay");
    let elsewhere = world.spawn(&["sessions", "events", SESSION, "--follow"]);
    until("the other process to follow", || world.number("SELECT count(*) FROM watchers") == 1);
    let write =
        Reply::say("First the file.").and_call("write_file", json!({"path": "a.txt", "content": "new\n"}));
    world.provider.script([Reply::say("cut off").cut(), write, Reply::error(402, "Insufficient credits")]);
    spare.script([Reply::say("so far").then(&gate, ", so good")]);
    let running = world.spawn(&["-s", SESSION, "-p", "go", "--json"]);
    until("the draft to reach the other process", || elsewhere.stdout().contains("so far"));
    gate.open();
    let mut here = stored(running.finish().events());
    until("the end to reach the other process", || {
        elsewhere.stdout().ends_with("\n") && elsewhere.stdout().contains("turn_ended")
    });

    let there = stored(elsewhere.stdout().lines().map(|line| serde_json::from_str(line).unwrap()));
    let replayed = world.run(&["sessions", "events", SESSION]).events();
    assert_eq!(there, replayed);
    assert_eq!(
        types(&replayed),
        "message command_result turn_started message fault remark tool tool_done fault notice reply notice turn_ended"
    );
    assert_has(replayed[7]["diff"].as_str().unwrap(), "+new");
    // `-p` prints its reply last, and leaves out its own message and the marks around the turn.
    here.sort_by_key(|event| event["seq"].as_i64());
    assert_eq!(here, replayed[4..12]);

    let after = replayed[9]["seq"].to_string();
    assert_eq!(world.run(&["sessions", "events", SESSION, "--after", &after]).events(), replayed[10..]);
}

#[test]
fn what_is_only_shown_reaches_neither_the_model_nor_the_transcript() {
    let world = World::new();
    world.provider.script([Reply::error(503, "Overloaded")]);
    for text in ["ask1", "/title pay", "/undo", "ask2"] {
        world.say(text);
    }
    let roles: Vec<_> = world.provider.last().turns.into_iter().map(|turn| turn.role).collect();
    assert_eq!(roles, ["system", "user"]);
    let export = world.run(&["sessions", "export", SESSION, "--json"]).events().remove(0);
    let kinds: Vec<_> = export["entries"].as_array().unwrap().iter().map(|entry| &entry["kind"]).collect();
    assert_eq!(kinds, ["user", "assistant", "user", "assistant"]);
}

#[test]
fn remarks_stay_in_the_chat_in_one_message() {
    let world = World::new();
    let (telegram, discord) = (world.add_telegram(), world.add_discord());
    let _gateway = world.gateway();
    let turn = || {
        [
            with_note("Let me look."),
            with_note("Soak them:\n```\novernight"),
            with_note("Noted."),
            Reply::say("Noted."),
        ]
    };
    world.provider.script(turn());
    telegram.write(OWNER, "lentils?");
    telegram.wait_for(OWNER, "Noted.");
    world.settle();
    let [message] = &telegram.messages(OWNER)[..] else { panic!("{}", telegram.screen(OWNER)) };
    assert_eq!(
        message.text.split_whitespace().collect::<Vec<_>>().join(" "),
        "Let me look. Soak them: overnight Noted."
    );
    assert!(message.html.ends_with("Noted."), "the open code block swallowed the reply: {}", message.html);

    world.provider.script(turn());
    discord.write(OWNER, discord.dm(OWNER), "lentils?");
    discord.wait_for(discord.dm(OWNER), "Noted.");
    assert_has(&discord.screen(discord.dm(OWNER)), "overnight");
}

#[test]
fn remarks_survive_a_crash_and_a_failure() {
    let world = World::new();
    let telegram = world.add_telegram();
    let gateway = world.gateway();
    world.provider.script([
        with_note("Soak them overnight."),
        Reply::say("never").after(&Gate::new()),
        Reply::error(400, "Bad request"),
    ]);
    telegram.write(OWNER, "lentils?");
    until("the second request", || world.provider.count() == 2);
    gateway.crash();
    world.provider.answer(|_| Reply::error(400, "Bad request"));
    let _gateway = world.gateway();
    assert_has(&telegram.wait_for(OWNER, "/retry").text, "Soak them overnight.");
}

#[test]
fn under_p_remarks_go_to_standard_error() {
    let world = World::new();
    world.provider.script([with_note("Soak them overnight."), Reply::say("Noted.")]);
    let run = world.start("lentils?").finish();
    assert_has(&run.stderr, "Soak them overnight.");
    assert_eq!(run.ok(), "Noted.");
}

#[test]
fn a_jobs_remarks_are_delivered_but_a_short_one_does_not_break_its_silence() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    world.run(&["cron", "add", "watch", "--schedule", "2099-01-31 09:00", "--prompt", "look"]).ok();
    let report = "The disk is nearly full. ".repeat(10);
    for (remark, reply) in [("Let me check.", "[SILENT]"), (&report, "[SILENT]"), ("Rain today.", "Noted.")] {
        world.provider.script([with_note(remark), Reply::say(reply)]);
        world.run(&["cron", "run", "watch"]).ok();
    }
    telegram.wait_for(OWNER, "Noted.");
    let texts: Vec<_> = telegram.messages(OWNER).into_iter().map(|message| message.text).collect();
    assert_eq!(texts, [report.trim(), "Rain today.\n\nNoted."]);
    assert_has(&world.run(&["cron", "history", "watch"]).ok(), "Let me check.");
}

#[test]
fn a_watching_terminal_sees_faults_diffs_and_verdicts_and_no_internal_prompt() {
    let world = World::new();
    let (telegram, judge, spare) =
        (world.add_telegram(), world.add_task("judge"), world.add_provider("spare"));
    world.configure("model.fallback_chain = ['spare/other']");
    let terminal = world.terminal();
    let _gateway = world.gateway();
    telegram.write(OWNER, "/resume pay");
    world.provider.script([
        Reply::call("write_file", json!({"path": "a.txt", "content": "tidy\n"})),
        Reply::error(402, "Insufficient credits"),
    ]);
    spare.script([Reply::say("It is tidy.")]);
    judge.script([verdict(true, "violetotter")]);
    telegram.write(OWNER, "/goal Tidy the shed");
    let screen = terminal.settled("violetotter");
    for seen in
        ["❯ /goal Tidy the shed", "+tidy", "billing → fallback", "It is tidy.", "Answered by", "✓ judge"]
    {
        assert_has(&screen, seen);
    }
    assert_lacks(&screen, "Work on the goal");
    drop(terminal);
    assert_lacks(&world.terminal().wait_for("It is tidy."), "# Goal");
}

#[test]
fn a_terminal_that_opens_in_the_middle_of_an_answer_gets_all_of_it() {
    let (world, gate) = (World::new(), Gate::new());
    world.provider.script([Reply::say("so far").then(&gate, ", so good")]);
    let running = world.spawn(&["-s", SESSION, "-p", "go", "--json"]);
    until("the draft", || running.stdout().contains("so far"));
    world.say("/title pay");
    let terminal = world.terminal();
    terminal.wait_for("so far");
    gate.open();
    assert_eq!(terminal.settled("so far, so good").matches("so far").count(), 1);
}

#[test]
fn a_command_sent_as_a_reply_gets_the_quote_and_the_attachment() {
    let world = World::new();
    let (telegram, judge) = (world.add_telegram(), world.add_task("judge"));
    judge.script([verdict(false, "not yet"), verdict(true, "violetotter")]);
    let _gateway = world.gateway();
    let mut document = telegram.file(b"thread main: ambercrane", std::time::Duration::ZERO);
    document["file_name"] = "crash.log".into();
    let quoted = json!({"message_id": 9000, "date": 1, "chat": {"id": OWNER, "type": "private"}, "document": document,
        "from": {"id": OWNER, "is_bot": false, "first_name": "Kim"}, "caption": "It panics.\ncheck: touch ran"});
    let reply = |text: &str| telegram.send(OWNER, OWNER, json!({"text": text, "reply_to_message": quoted}));

    reply("/goal Fix this");
    telegram.wait_for(OWNER, "violetotter");
    for request in [world.provider.requests(), judge.requests()].concat() {
        assert_has(&request.last_text(), "It panics.");
        assert_has(&request.last_text(), "ambercrane");
    }
    assert_eq!((world.text_of("ran"), telegram.calls("getFile")), (None, 1));

    reply("/ask ask1");
    telegram.wait_for(OWNER, "got1");
    assert_has(&world.provider.last().last_text(), "ambercrane");
    reply("/cron add remind 2099-01-31 09:00 | Remind me of this");
    telegram.wait_for(OWNER, "left out");
    world.run(&["cron", "run", "remind"]).ok();
    assert_has(&world.provider.last().last_text(), "It panics.");
}
