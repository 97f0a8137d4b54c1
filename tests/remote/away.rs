//! While the laptop is away.

use rustix::process::Signal;
use serde_json::json;

use super::Two;
use crate::support::calls::{
    WAIT_FOR_GO, assert_has, assert_lacks, in_background, shell, verdict, wait_for_death,
};
use crate::support::provider::{Gate, Reply};
use crate::support::until;
use crate::support::world::OWNER;

#[test]
fn the_conversation_goes_on_and_no_tool_falls_back_to_the_server() {
    let two = Two::with_phone();
    // Both machines have this path, as a laptop and a server with one user name do.
    assert_has(&two.call_from_phone(shell("touch made")), "cannot be reached");
    assert_has(&two.server.provider.last().last_text(), "cannot be reached");
    assert_has(&two.server.provider.last().text(), "out of reach");
    assert_eq!((two.laptop.text_of("made"), two.server.text_of("made")), (None, None));
    assert_has(&two.on_phone("/status", "Folder"), "away");

    let _lender = two.laptop.lend();
    two.call_from_phone(shell("touch made"));
    assert!(two.laptop.text_of("made").is_some());
}

#[test]
fn a_goal_waits_without_spending_and_resumes_when_the_laptop_returns() {
    let mut two = Two::with_phone();
    let judge = two.server.add_task("judge");
    two.configure("");
    let asked = two.server.provider.count();
    two.on_phone("/goal ask1\ncheck: test -e made", "continues by itself");
    two.laptop.run(&["-s", "other", "-p", "/status"]).ok();
    assert_eq!((two.server.provider.count(), judge.count()), (asked, 0));

    two.server.provider.script([shell("touch made")]);
    judge.script([verdict(true, "It is there.")]);
    let _lender = two.laptop.lend();
    assert_has(&two.telegram.wait_for(OWNER, "Goal done").text, "1 iteration");
    assert_has(&judge.last().text(), "made");
}

#[test]
fn an_iteration_whose_laptop_leaves_is_not_judged_and_a_paused_goal_stays_paused() {
    let mut two = Two::with_phone();
    let (judge, gate) = (two.server.add_task("judge"), Gate::new());
    two.configure("");
    let (lender, asked) = (two.laptop.lend(), two.server.provider.count());
    two.server.provider.script([shell("touch made").after(&gate)]);
    two.telegram.write(OWNER, "/goal ask1");
    until("the first request", || two.server.provider.count() > asked);
    lender.signal(Signal::TERM);
    lender.finish().ok();
    gate.open();
    two.telegram.wait_for(OWNER, "continues by itself");
    assert_eq!(judge.count(), 0);

    two.on_phone("/goal pause", "The goal is paused");
    let _lender = two.laptop.lend();
    assert_eq!(two.server.number("SELECT count(*) FROM inbox"), 0);
    assert_has(&two.server.say("/goal"), "/goal pause");
}

#[test]
fn a_closed_terminal_lets_its_command_end_and_the_reply_reaches_the_phone() {
    let two = Two::new();
    let mut terminal = two.laptop.terminal();
    two.server.provider.script([shell(&format!("{WAIT_FOR_GO}; echo built"))]);
    terminal.type_line("ask1");
    two.laptop.pid_in("waiting");
    terminal.send("\x04");
    terminal.wait_for("Waiting for the running command");
    two.laptop.put("go", "");
    assert_eq!(terminal.exit_code(), 0);
    two.telegram.wait_for(OWNER, "got1");
    assert_has(&two.server.tool_result(), "built\n[exit status 0]");
}

#[test]
fn a_laptop_that_sleeps_stops_counting_as_a_watcher_and_runs_no_stale_call() {
    let mut two = Two::new();
    two.configure("server.reconnect_timeout = 1");
    let (terminal, gate) = (two.laptop.terminal(), Gate::new());
    two.server.provider.script([shell("touch stale").after(&gate)]);
    terminal.type_line("ask1");
    until("the first request", || two.server.provider.count() == 1);
    terminal.signal(Signal::STOP);
    gate.open();
    two.telegram.wait_for(OWNER, "got1");
    assert_has(&two.server.tool_result(), "Outcome unknown");

    terminal.signal(Signal::CONT);
    terminal.wait_for("got1");
    two.server.provider.script([shell("ls; echo listed")]);
    terminal.type_line("ask2");
    terminal.wait_for("got2");
    assert_has(&two.server.tool_result(), "listed");
    assert_lacks(&two.server.tool_result(), "stale");
}

#[test]
fn a_stop_reaches_a_background_command_once_the_laptop_is_back() {
    let two = Two::with_phone();
    let _lender = two.laptop.lend();
    two.call_from_phone(in_background(WAIT_FOR_GO));
    let command = two.laptop.pid_in("waiting");
    two.wire.set_down(true);
    two.telegram.write(OWNER, "/stop");
    until("the stop's record", || {
        two.server.number("SELECT count(*) FROM processes WHERE ending IS NULL") == 0
    });
    two.wire.set_down(false);
    wait_for_death(command);
}

#[test]
fn the_phone_is_told_of_a_background_command_that_ended_with_its_lender() {
    let two = Two::with_phone();
    let lender = two.laptop.lend();
    two.call_from_phone(in_background(WAIT_FOR_GO));
    let command = two.laptop.pid_in("waiting");
    two.server.provider.script([Reply::say("It was cut off.")]);
    lender.crash();
    let _lender = two.laptop.lend();
    wait_for_death(command);
    assert_has(&two.telegram.wait_for(OWNER, "It was cut off.").text, "has ended");
}

#[test]
fn print_denies_a_question_while_it_waits_and_the_phone_is_asked_once_it_is_gone() {
    let mut two = Two::new();
    two.configure("tools.approval = 'ask'");
    assert_has(&two.call(shell("touch made")), "nobody to ask");

    let (_lender, gate, asked) = (two.laptop.lend(), Gate::new(), two.server.provider.count());
    two.server.provider.script([shell("touch made").after(&gate)]);
    let print = two.laptop.start("ask1");
    until("the first request", || two.server.provider.count() > asked);
    print.signal(Signal::HUP);
    print.finish();
    until("its stream to close", || two.server.number("SELECT count(*) FROM watchers") == 0);
    gate.open();
    two.telegram.wait_for(OWNER, "This is on laptop");
    two.on_phone("/approve", "got1");
    assert!(two.laptop.text_of("made").is_some());
}

#[test]
fn a_waiting_goal_does_not_resume_after_a_stop_or_a_move() {
    for (command, done) in [("/stop", "The goal is paused"), ("/cd server:", "is now")] {
        let two = Two::with_phone();
        two.on_phone("/goal ask1", "continues by itself");
        two.on_phone(command, done);
        let _lender = two.laptop.lend();
        two.server.settle();
        assert_eq!(two.server.provider.last().asked(), [0]);
        assert_lacks(&two.server.say("/goal"), "away");
    }
}

#[test]
fn a_goal_asks_no_model_once_its_folder_is_deleted() {
    let two = Two::with_phone();
    let _lender = two.laptop.lend();
    std::fs::remove_dir(&two.laptop.workspace).unwrap();
    two.on_phone("/goal ask1", "Goal paused");
    assert_eq!(two.server.provider.last().asked(), [0]);
}

#[test]
fn the_rest_of_a_turn_moves_to_baton_lend_when_its_terminal_closes() {
    let two = Two::new();
    let (_lender, mut terminal) = (two.laptop.lend(), two.laptop.terminal());
    let append = |word| json!({"command": format!("echo {word} >> runs")});
    two.server
        .provider
        .script([shell(WAIT_FOR_GO).and_call("shell", append("two")).and_call("shell", append("three"))]);
    terminal.type_line("ask1");
    two.laptop.pid_in("waiting");
    terminal.send("\x04");
    terminal.wait_for("Waiting for the running command");
    two.laptop.put("go", "");
    assert_eq!(terminal.exit_code(), 0);
    two.telegram.wait_for(OWNER, "got1");
    assert_eq!(two.server.provider.last().text().matches("[exit status 0]").count(), 3);
    assert_eq!(two.laptop.text_of("runs").unwrap(), "two\nthree\n");
}
