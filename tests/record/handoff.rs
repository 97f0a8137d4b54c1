//! A turn's reply and its questions follow their person.

use rustix::process::Signal;

use crate::support::calls::{WAIT_FOR_GO, assert_has, assert_lacks, is_alive, shell, verdict};
use crate::support::provider::{Gate, Reply};
use crate::support::pty::{CTRL_C, CTRL_D};
use crate::support::until;
use crate::support::world::{OWNER, World};

#[test]
fn a_reply_follows_a_handoff_and_the_next_stays_in_the_terminal() {
    let (world, gate) = (World::new(), Gate::new());
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    world.provider.script([Reply::say("got1").after(&gate)]);
    let terminal = world.terminal();
    terminal.type_line("ask1");
    terminal.type_line("/handoff telegram");
    telegram.wait_for(OWNER, "under way");
    gate.open();
    telegram.wait_for(OWNER, "got1");
    terminal.settled("got1");
    terminal.type_line("ask2");
    terminal.settled("got2");
    world.settle();
    assert_lacks(&telegram.screen(OWNER), "got2");
}

#[test]
fn a_goal_follows_a_handoff_between_platforms_to_its_end() {
    let (world, gate) = (World::new(), Gate::new());
    let (telegram, discord, judge) = (world.add_telegram(), world.add_discord(), world.add_task("judge"));
    judge.script([verdict(false, "not yet").after(&gate), verdict(true, "violetotter")]);
    let _gateway = world.gateway();
    telegram.write(OWNER, "/goal Tidy the shed");
    telegram.write(OWNER, "/handoff discord");
    telegram.wait_for(OWNER, "to Discord");
    gate.open();
    discord.wait_for(discord.dm(OWNER), "violetotter");
}

#[test]
fn an_open_approval_follows_a_handoff_and_loses_its_buttons_everywhere() {
    let world = World::new();
    let (telegram, discord) = (world.add_telegram(), world.add_discord());
    let _gateway = world.gateway();
    let (terminal, dm) = (world.terminal(), discord.dm(OWNER));
    world.provider.script([shell("touch ran; rm -rf build")]);
    terminal.type_line("ask1");
    terminal.wait_for("1  Once");
    terminal.type_line("/handoff telegram");
    terminal.type_line("/handoff telegram");
    until("the question, twice", || telegram.screen(OWNER).matches("Allow this").count() == 2);
    terminal.type_line("/handoff discord");
    until("buttons on Discord", || discord.messages_with_buttons(dm) == 1);
    terminal.type_line("y");
    discord.wait_for(dm, "got1");
    until("the buttons to go", || {
        discord.messages_with_buttons(dm) == 0
            && telegram.messages(OWNER).iter().all(|it| it.buttons.is_empty())
    });
    assert_has(&telegram.screen(OWNER), "rm -rf build");
    assert!(world.text_of("ran").is_some());
}

#[test]
fn a_stopped_turns_approval_loses_its_buttons() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    world.provider.script([shell("rm -rf build")]);
    telegram.write(OWNER, "ask1");
    assert_eq!(telegram.wait_for(OWNER, "Allow this").buttons.len(), 4);
    telegram.write(OWNER, "/stop");
    until("the buttons to go", || telegram.wait_for(OWNER, "Allow this").buttons.is_empty());
}

#[test]
fn a_closed_terminal_finishes_its_command_and_the_answer_goes_to_the_owners_chat() {
    for close in ["hangup", "ctrl-d", "-p hangup"] {
        let world = World::new();
        let telegram = world.add_telegram();
        let _gateway = world.gateway();
        world.provider.script([shell(&format!("{WAIT_FOR_GO}; echo built"))]);
        let script = (close == "-p hangup").then(|| world.start("ask1"));
        let terminal = script.is_none().then(|| world.terminal());
        terminal.iter().for_each(|terminal| terminal.type_line("ask1"));
        let command = world.pid_in("waiting");
        match (&terminal, &script) {
            (Some(terminal), _) if close == "ctrl-d" => terminal.send(CTRL_D),
            (Some(terminal), _) => terminal.signal(Signal::HUP),
            (_, script) => script.as_ref().unwrap().signal(Signal::HUP),
        }
        let said =
            || terminal.as_ref().map_or_else(|| script.as_ref().unwrap().log(), |terminal| terminal.screen());
        until("the client to start leaving", || said().contains("Waiting for the running command"));
        assert!(is_alive(command), "{close}");
        world.put("go", "");
        assert_has(&telegram.wait_for(OWNER, "got1").text, "/resume pay");
        assert_has(&world.tool_result(), "built");
        assert_eq!(world.provider.count(), 2, "{close}");
    }
}

#[test]
fn ctrl_c_ends_the_wait_of_a_terminal_that_is_leaving() {
    let world = World::new();
    world.provider.script([shell(WAIT_FOR_GO)]);
    let mut terminal = world.terminal();
    terminal.type_line("ask1");
    let command = world.pid_in("waiting");
    terminal.send(CTRL_D);
    terminal.wait_for("Ctrl-C kills it");
    terminal.send(CTRL_C);
    assert_eq!((terminal.exit_code(), is_alive(command)), (0, false));
}

#[test]
fn a_question_that_a_closed_terminal_leaves_is_asked_again_in_the_chat() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    world.provider.script([shell("rm -rf build"), shell("rm -rf build")]);
    let mut terminal = world.terminal();
    terminal.type_line("ask1");
    terminal.wait_for("1  Once");
    terminal.signal(Signal::HUP);
    terminal.exit_code();
    telegram.wait_for(OWNER, "Allow this");
    assert_has(&world.tool_result(), "Not run");
}

#[test]
fn a_goal_that_nobody_watches_tells_its_end_and_not_each_iteration() {
    let (world, gate) = (World::new(), Gate::new());
    let (telegram, judge) = (world.add_telegram(), world.add_task("judge"));
    judge.script([
        verdict(false, "never").after(&gate),
        verdict(false, "not yet"),
        verdict(true, "violetotter"),
    ]);
    let _gateway = world.gateway();
    let script = world.start("/goal Tidy the shed");
    until("the judge", || judge.count() == 1);
    script.signal(Signal::HUP);
    telegram.wait_for(OWNER, "violetotter");
    assert_eq!(telegram.messages(OWNER).len(), 1);
}

#[test]
fn a_question_that_loses_its_terminal_goes_to_the_chat_where_a_yes_answers_it_until_the_model_speaks() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    let risky = || shell("echo ran >> runs; rm -rf build");
    world.provider.script([risky(), risky()]);
    let terminal = world.terminal();
    terminal.type_line("ask1");
    terminal.wait_for("1  Once");
    terminal.type_line("/new other");
    telegram.wait_for(OWNER, "Allow this");
    telegram.write(OWNER, "y");
    until("the second question", || telegram.screen(OWNER).matches("Allow this").count() == 2);

    world.provider.script([Reply::say("Tea?"), Reply::say("Coming up.")]);
    telegram.write(OWNER, "hello");
    telegram.wait_for(OWNER, "Tea?");
    world.wait_for_outbox();
    telegram.write(OWNER, "yes");
    telegram.wait_for(OWNER, "Coming up.");
    telegram.write(OWNER, "/deny 20 files are still needed");
    telegram.wait_for(OWNER, "got1");
    assert_has(&world.tool_result(), "20 files are still needed");
    assert_eq!(world.text_of("runs").unwrap(), "ran\n");
    assert_lacks(&world.run(&["sessions", "events", "hello"]).ok(), "rm -rf");
}

#[test]
fn a_closed_terminal_lets_a_goals_check_finish() {
    let world = World::new();
    let terminal = world.terminal();
    terminal.type_line(&format!("/goal Tidy the shed. check: {WAIT_FOR_GO}; touch finished"));
    world.pid_in("waiting");
    terminal.send(CTRL_D);
    terminal.wait_for("Waiting for the running command");
    world.put("go", "");
    until("the check to finish", || world.text_of("finished").is_some());
}

#[test]
fn a_file_follows_a_handoff() {
    let (world, gate) = (World::new(), Gate::new());
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    world.put("plan.txt", "soon");
    world.provider.script([Reply::call("send_file", serde_json::json!({"path": "plan.txt"})).after(&gate)]);
    let script = world.start("ask1");
    until("the request", || world.provider.count() == 1);
    world.say("/handoff telegram");
    gate.open();
    assert_eq!(telegram.wait_for(OWNER, "plan.txt").file, Some(("plan.txt".into(), b"soon".to_vec())));
    script.finish().ok();
}

#[test]
fn a_script_whose_message_steers_a_goal_gets_its_answer_and_does_not_wait_for_the_goal() {
    let world = World::new();
    let judge = world.add_task("judge");
    judge.script([verdict(false, "not yet"), verdict(true, "never").after(&Gate::new())]);
    world.provider.script([shell(WAIT_FOR_GO)]);
    let _goal = world.start("/goal Tidy the shed");
    world.pid_in("waiting");
    let mut script = world.start("ask1");
    script.wait_for_log("Queued");
    world.put("go", "");
    assert_eq!(script.finish().ok(), "got1");
}
