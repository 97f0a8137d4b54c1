//! Named sessions, and the commands and flags that move between them.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::provider::{Gate, Reply};
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, Process, SESSION, World};

#[test]
fn one_history_goes_round_all_three_surfaces() {
    let world = World::new();
    let (telegram, discord) = (world.add_telegram(), world.add_discord());
    let _gateway = world.gateway();
    world.say("ask1");
    telegram.write(OWNER, "/resume PAY");
    let recap = telegram.wait_for(OWNER, "got1").text;
    assert!(recap.contains("ask1") && recap.contains("terminal, just now"), "{recap}");
    telegram.write(OWNER, "ask2");
    telegram.wait_for(OWNER, "got2");

    let channel = 42;
    discord.slash(OWNER, channel, "resume", "pay");
    discord.wait_for(channel, "private");
    assert!(!discord.screen(channel).contains("ask"));
    discord.press(OWNER, channel, "Yes, share it here");
    discord.wait_for(channel, "got2");
    discord.slash(OWNER, channel, "ask", "ask3");
    discord.wait_for(channel, "got3");

    assert_eq!(world.history(), [1, 2, 3]);
    assert_eq!(world.provider.count(), 4, "a recap or a title cost a request");
    world.settle();
    assert!(!telegram.screen(OWNER).contains("got3"), "mirrored unasked");
}

#[test]
fn flags_find_a_session_by_name_id_or_age() {
    let world = World::new();
    assert!(world.run(&["-c", "-p", "ask0"]).failed(2).contains("no session to continue"));
    let id = world.events("ask1").pop().unwrap()["session"].as_str().unwrap().to_owned();
    world.run(&["-s", "other", "-p", "ask2"]).ok();
    world.run(&["-c", "PAY", "-p", "ask3"]).ok();
    world.run(&["-p", "/status"]).ok();
    world.run(&["--continue", "-p", "ask4"]).ok();
    world.run(&["-r", &id[..6], "-p", "ask5"]).ok();
    assert_eq!(world.provider.last().asked(), [1, 3, 4, 5]);
    assert!(world.run(&["-r", "pya", "-p", "ask6"]).failed(2).contains("Did you mean `pay`?"));
}

#[test]
fn a_name_matches_however_its_accents_are_composed() {
    let world = World::new();
    world.run(&["-s", "e\u{301}te\u{301}", "-p", "ask1"]).ok();
    world.run(&["-r", "\u{c9}t\u{e9}", "-p", "ask2"]).ok();
    assert_eq!(world.provider.last().asked(), [1, 2]);
}

#[test]
fn an_unnamed_session_is_titled_by_its_first_message() {
    let world = World::new();
    world.run(&["-p", "Plan the\n  move to Lisbon"]).ok();
    world.run(&["-r", "plan the move to lisbon", "-p", "and the cat?"]).ok();
    let listed: Value = serde_json::from_str(&world.run(&["sessions", "list", "--json"]).ok()).unwrap();
    assert_eq!(listed.as_array().unwrap().len(), 1);
    assert_eq!(listed[0]["title"], "Plan the move to Lisbon");
}

#[test]
fn piped_input_is_appended_and_paths_are_messages() {
    let world = World::new();
    std::fs::write(world.root.join("input"), b"\xef\xbb\xbfline one\r\n").unwrap();
    let mut command = world.command(&["-p", "/etc/hosts says:"]);
    command.stdin(Stdio::from(std::fs::File::open(world.root.join("input")).unwrap()));
    assert_eq!(Process::start(command).finish().ok(), "fine");
    assert_eq!(world.provider.last().last_text().trim(), "/etc/hosts says:\n\nline one");
    assert_eq!(world.say("/tmp is full"), "fine");
    assert!(world.start("/resum pay").finish().failed(2).contains("Did you mean /resume?"));
    assert!(world.start("  ").finish().failed(2).contains("empty"));
}

#[test]
fn a_flag_in_place_of_the_message_is_not_sent() {
    let world = World::new();
    for flag in ["--json", "-c"] {
        assert!(world.run(&["-p", flag]).failed(2).contains("right after -p"));
    }
    assert_eq!(world.say("- ask1"), "got1");
    assert_eq!(world.provider.count(), 1);
}

#[test]
fn json_ends_with_the_reply() {
    let world = World::new();
    let events = world.events("ask1");
    let session = events.last().unwrap()["session"].clone();
    let at = world.number("SELECT at FROM entries WHERE seq = 3");
    assert_eq!(
        events,
        [
            json!({"type": "delta", "text": "got1", "turn": 1}),
            json!({"type": "reply", "session": session, "text": "got1", "seq": 3, "turn": 1, "at": at})
        ]
    );
    assert_eq!(world.events("/usage").last().unwrap()["type"], "reply");
}

#[test]
fn json_ends_with_one_failure_however_early_it_comes() {
    let world = World::new();
    let fails = |arguments: &[&str], cause: &str| {
        let run = world.run(arguments);
        let [event] = &run.events()[..] else { panic!("{run:?}") };
        assert!(event["type"] == "failed" && event["text"].as_str().unwrap().contains(cause), "{event}");
        assert!(run.failed(2).contains(cause));
    };
    fails(&["-r", "nope", "-p", "ask1", "--json"], "no session");
    fails(&["--json"], "no terminal");
    world.configure("modle = 1");
    fails(&["-p", "ask1", "--json"], "unknown key");
}

#[test]
fn undo_retry_and_reset_move_the_head_and_destroy_nothing() {
    let world = World::new();
    for text in ["ask1", "ask2", "ask3", "/undo"] {
        world.say(text);
    }
    world.provider.script([Reply::say("second try")]);
    assert_eq!(world.say("/retry"), "second try");
    world.say("/reset");
    assert_eq!(world.history(), [0; 0]);
    world.say("/undo");
    world.say("/undo");
    assert_eq!(world.history(), [1, 2]);
    assert!(!world.provider.last().text().contains("got2"));

    let export: Value =
        serde_json::from_str(&world.run(&["sessions", "export", SESSION, "--json"]).ok()).unwrap();
    let undone = |text: &str| {
        export["entries"].as_array().unwrap().iter().find(|entry| entry["text"] == text).unwrap()["undone"]
            .clone()
    };
    assert_eq!(["got2", "ask3", "second try"].map(undone), [true, true, false]);
}

#[test]
fn a_fork_goes_its_own_way_and_outlives_its_parent() {
    let world = World::new();
    world.say("ask1");
    world.say("/fork Branch");
    world.say("ask2");
    assert!(world.start("/new branch").finish().failed(2).contains("already a session"));
    world.run(&["sessions", "delete", SESSION]).ok();
    world.run(&["-r", "branch", "-p", "ask3"]).ok();
    assert_eq!(world.provider.last().asked(), [1, 3]);
    world.run(&["sessions", "export", SESSION]).failed(2);
}

#[test]
fn undo_and_retry_refuse_words_that_they_would_ignore() {
    let world = World::new();
    world.say("ask1");
    for line in ["/undo 3", "/retry but shorter"] {
        assert!(world.start(line).finish().failed(2).contains("nothing after it"), "{line}");
    }
    assert_eq!((world.provider.count(), world.history()), (1, vec![1]));
}

#[test]
fn clear_and_reset_start_afresh_here_or_under_a_new_name() {
    let world = World::new();
    let (telegram, discord) = (world.add_telegram(), world.add_discord());
    for line in ["/clear", "/reset PAY"] {
        world.say("ask1");
        world.say(line);
        assert!(world.history().is_empty(), "{line}");
    }
    world.say("ask2");
    let _gateway = world.gateway();
    telegram.write(OWNER, "/resume pay");
    telegram.write(OWNER, "/reset tax return");
    telegram.write(OWNER, "ask3");
    telegram.wait_for(OWNER, "got3");
    world.run(&["-r", "tax return", "-p", "ask4"]).ok();
    assert_eq!((world.provider.last().asked(), world.history()), (vec![3, 4], vec![2]));
    assert!(world.start("/clear tax return").finish().failed(2).contains("already"));

    discord.slash(OWNER, discord.dm(OWNER), "clear", "garden");
    until("the session", || world.run(&["sessions", "export", "garden"]).code == Some(0));
}

#[test]
fn cost_and_compact_are_usage_and_compress_and_near_misses_stay_messages() {
    let world = World::new();
    let summariser = world.add_task("compress");
    world.say("ask1");
    world.say("/host is down, ask2");
    assert_eq!(world.say("/cost"), world.say("/usage"));
    world.start("/compact --preview").finish().failed(2);
    assert_eq!(summariser.count(), 0);
    summariser.script([Reply::say("They talked.")]);
    world.say("/compact here the OKAPI matters");
    assert!(summariser.last().text().contains("here the OKAPI matters"));
    assert_eq!(world.history(), [2]);
}

#[test]
fn a_title_renames() {
    let world = World::new();
    world.say("ask1");
    world.say("/title Übung   zwei");
    world.run(&["-r", "übung ZWEI", "-p", "ask2"]).ok();
    assert_eq!(world.provider.last().asked(), [1, 2]);
    assert!(world.start(&format!("/title {}", "x".repeat(65))).finish().failed(2).contains("1 to 64"));
}

#[test]
fn terminals_take_turns_and_each_gets_its_own_reply() {
    let world = World::new();
    let terminals: Vec<_> = (1..=6).map(|number| world.start(&format!("ask{number}"))).collect();
    for (number, terminal) in (1..).zip(terminals) {
        assert_eq!(terminal.finish().ok(), format!("got{number}"));
    }
    let mut history = world.history();
    history.sort();
    assert_eq!(history, [1, 2, 3, 4, 5, 6]);
}

#[test]
fn a_stopped_message_stays_as_a_closed_exchange_that_only_retry_answers() {
    let world = World::new();
    world.provider.script([Reply::say("never").after(&Gate::new()), Reply::say("never").after(&Gate::new())]);
    let running = world.start("ask1");
    until("the request", || world.provider.count() == 1);
    assert!(world.say("/status").contains("running a turn from terminal"));
    world.say("/stop");
    assert!(running.finish().failed(1).contains("Stopped"));

    let running = world.start("ask2");
    until("the request", || world.provider.count() == 2);
    let request = world.provider.last();
    assert_eq!((request.asked(), request.unanswered()), (vec![1, 2], vec![2]));
    running.signal(Signal::INT);
    running.finish().failed(1);
    assert_eq!(world.say("/retry"), "got2");
    assert_eq!(world.history(), [1, 2]);
}

#[test]
fn a_killed_terminals_message_is_answered_before_the_next() {
    let world = World::new();
    world.provider.script([Reply::say("never").after(&Gate::new())]);
    let killed = world.start("ask1");
    until("the request", || world.provider.count() == 1);
    killed.crash();
    assert_eq!(world.say("ask2"), "got2");
    assert!(world.provider.last().text().ends_with("ask1\ngot1\nask2"));
}

#[test]
fn a_message_that_is_cut_short_three_times_is_set_aside() {
    let world = World::new();
    let telegram = world.add_telegram();
    let never = Gate::new();
    world.provider.script((0..3).map(|_| Reply::say("never").after(&never)));
    telegram.write(OWNER, "ask1");
    for attempt in 1..=3 {
        let _gateway = world.gateway();
        until("the request", || world.provider.count() == attempt);
    }
    let _gateway = world.gateway();
    assert!(telegram.wait_for(OWNER, "set aside").text.contains("/retry"));
    telegram.write(OWNER, "/retry");
    telegram.wait_for(OWNER, "got1");
    assert_eq!(world.provider.last().asked(), [1]);
}

#[test]
fn mirroring_is_opt_in() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    world.say("/handoff telegram");
    world.say("ask1");
    telegram.write(OWNER, "/mirror");
    telegram.wait_for(OWNER, "Mirroring is on");
    world.say("ask2");
    assert!(telegram.wait_for(OWNER, "got2").text.contains("terminal: ask2"));
    assert!(!telegram.screen(OWNER).contains("got1"));
}

#[test]
fn names_belong_to_a_person() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    let id = world.events("ask1").pop().unwrap()["session"].as_str().unwrap().to_owned();
    for text in ["/sessions", "/resume pay", "/resume pya", &format!("/resume {id}"), "/new pay", "ask2"] {
        telegram.write(MEMBER, text);
    }
    telegram.wait_for(MEMBER, "got2");
    assert_eq!(world.provider.last().asked(), [2]);
    let seen = telegram.screen(MEMBER);
    assert!(!seen.contains("ask1") && !seen.contains("Did you mean"), "{seen}");
    assert_eq!(world.history(), [1]);
}

#[test]
fn the_prompts_prefix_is_stable_between_turns() {
    let world = World::new();
    world.say("ask1");
    world.say("ask2");
    let [first, second] = &world.provider.requests()[..] else { panic!("not two requests") };
    assert_eq!(first.body["tools"], second.body["tools"]);
    assert_eq!(
        first.body["messages"].as_array().unwrap()[..],
        second.body["messages"].as_array().unwrap()[..2]
    );
}
