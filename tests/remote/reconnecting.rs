//! Connections that break, and processes that die, on either side.

use std::io::{BufRead, BufReader, Read, Write};

use rustix::process::Signal;
use serde_json::json;

use super::Two;
use crate::support::calls::{WAIT_FOR_GO, assert_has, shell, wait_for_death};
use crate::support::provider::{Gate, Reply};
use crate::support::world::OWNER;
use crate::support::{markers, until};

#[test]
fn a_call_runs_once_and_gives_its_result_wherever_the_wire_is_cut() {
    let two = Two::with_phone();
    let _lender = two.laptop.lend();
    // The call on its way there, and then its result on the way back.
    for (round, lost) in ["tr a-z", "HERONS"].into_iter().enumerate() {
        two.wire.cut_at(lost);
        assert_has(
            &two.call_from_phone(shell("echo herons | tee -a runs | tr a-z A-Z")),
            "HERONS\n[exit status 0]",
        );
        assert!(two.wire.has_sprung());
        assert_eq!(two.laptop.text_of("runs").unwrap().lines().count(), round + 1);
    }
}

#[test]
fn a_command_that_ends_during_an_outage_is_picked_up() {
    let two = Two::with_phone();
    let _lender = two.laptop.lend();
    two.server.provider.script([shell(&format!("{WAIT_FOR_GO}; echo built | tee -a runs"))]);
    two.telegram.write(OWNER, "ask1");
    let command = two.laptop.pid_in("waiting");
    two.wire.set_down(true);
    two.laptop.put("go", "");
    wait_for_death(command);
    two.wire.set_down(false);
    two.telegram.wait_for(OWNER, "got1");
    assert_has(&two.server.tool_result(), "built\n[exit status 0]");
    assert_eq!(two.laptop.text_of("runs").unwrap(), "built\n");
}

#[test]
fn a_call_whose_lender_was_killed_is_unknown_and_can_be_rolled_back() {
    let two = Two::with_phone();
    let lender = two.laptop.lend();
    two.server.provider.script([shell(&format!("echo ran >> runs; {WAIT_FOR_GO}"))]);
    two.telegram.write(OWNER, "ask1");
    let command = two.laptop.pid_in("waiting");
    lender.crash();
    let _lender = two.laptop.lend();
    two.telegram.wait_for(OWNER, "got1");
    assert_has(&two.server.tool_result(), "Outcome unknown");
    wait_for_death(command);
    assert_eq!(two.laptop.text_of("runs").unwrap(), "ran\n");
    two.on_phone("/rollback 1 force", "Rolled back");
    assert_eq!(two.laptop.text_of("runs"), None);
}

#[test]
fn a_running_command_is_picked_up_after_the_server_is_killed_or_restarted() {
    for signal in [Signal::KILL, Signal::TERM] {
        let mut two = Two::new();
        let first = shell(&format!("echo ran >> runs; {WAIT_FOR_GO}; echo built"));
        let step = first.and_call("shell", json!({"command": "touch second"}));
        two.server.provider.script([step, shell("echo $MACHINE > next")]);
        let mut print = two.laptop.start("ask1");
        two.laptop.pid_in("waiting");
        let gateway = two.gateway.take().unwrap();
        gateway.signal(signal);
        gateway.finish();
        print.wait_for_log("Cannot reach");
        two.gateway = Some(two.server.gateway());
        print.wait_for_log("Connected");
        two.laptop.put("go", "");

        assert_eq!(print.finish().ok(), "got1");
        let told = two.server.provider.last().text();
        assert_has(&told, "built\n[exit status 0]");
        assert_eq!((told.matches("Outcome unknown").count(), two.laptop.text_of("second")), (1, None));
        assert_eq!(["runs", "next"].map(|file| two.laptop.text_of(file).unwrap()), ["ran\n", "laptop\n"]);
    }
}

#[test]
fn a_call_that_never_arrived_before_the_servers_crash_is_not_started_after_it() {
    let mut two = Two::with_phone();
    let (_lender, gate, asked) = (two.laptop.lend(), Gate::new(), two.server.provider.count());
    two.server.provider.script([shell("touch made").after(&gate)]);
    two.telegram.write(OWNER, "ask1");
    until("the first request", || two.server.provider.count() > asked);
    two.wire.set_down(true);
    gate.open();
    two.api.get("/v1/sessions/pay/events").next("tool");
    two.gateway.take().unwrap().crash();
    two.wire.set_down(false);
    two.gateway = Some(two.server.gateway());
    two.telegram.wait_for(OWNER, "got1");
    assert_has(&two.server.tool_result(), "Outcome unknown");
    assert_eq!(two.laptop.text_of("made"), None);
}

#[test]
fn a_question_stays_open_while_the_wire_is_down() {
    let mut two = Two::with_phone();
    two.configure("tools.approval = 'ask'");
    let _lender = two.laptop.lend();
    two.server.provider.script([shell("echo ran >> runs")]);
    two.on_phone("ask1", "This is on laptop");
    two.wire.set_down(true);
    two.on_phone("/approve", "Allowed once");
    two.wire.set_down(false);
    two.telegram.wait_for(OWNER, "got1");
    assert_eq!(two.laptop.text_of("runs").unwrap(), "ran\n");
}

#[test]
fn a_message_whose_receipt_is_lost_is_one_turn() {
    let two = Two::new();
    two.wire.cut_at("\"queued\"");
    assert_eq!(two.laptop.say("ask1"), "got1");
    assert!(two.wire.has_sprung());
    assert_eq!(two.server.provider.count(), 1);
}

#[test]
fn the_terminal_misses_nothing_shows_nothing_twice_and_sends_what_was_typed_meanwhile() {
    let mut two = Two::new();
    two.configure("server.reconnect_timeout = 1");
    let (terminal, gate) = (two.laptop.terminal(), Gate::new());
    two.server.provider.script([Reply::say("got1 is first.\n\n").then(&gate, "got2 is next.")]);
    terminal.type_line("ask1");
    terminal.wait_for("got1");
    two.wire.set_down(true);
    terminal.wait_for("Cannot reach");
    two.wire.set_down(false);
    terminal.wait_for("Connected");
    gate.open();
    terminal.wait_for("got2");

    two.wire.set_down(true);
    two.api.send("pay", "m3", "ask3");
    two.server.settle();
    terminal.type_line("ask4");
    two.wire.set_down(false);
    assert_eq!(markers(&terminal.settled("got4"), "got"), [1, 2, 3, 4]);
    assert_eq!(two.server.provider.last().asked(), [1, 3, 4]);
}

#[test]
fn leaving_while_the_server_is_gone_gives_back_what_was_not_sent() {
    let two = Two::new();
    let mut terminal = two.laptop.terminal();
    two.wire.set_down(true);
    terminal.wait_for("Cannot reach");
    terminal.type_line("ask1");
    terminal.send("\x04");
    terminal.wait_for("may not have been sent");
    assert_eq!(terminal.exit_code(), 0);
    until("the unsent text", || markers(&terminal.screen(), "ask") == [1, 1]);
}

#[test]
fn after_a_restart_the_turn_waits_for_the_lender_that_has_its_result() {
    let mut two = Two::with_phone();
    let _lender = two.laptop.lend();
    two.server.provider.script([shell(&format!("{WAIT_FOR_GO}; echo built"))]);
    two.telegram.write(OWNER, "ask1");
    two.laptop.pid_in("waiting");
    two.wire.set_down(true);
    two.gateway.take().unwrap().crash();
    two.gateway = Some(two.server.gateway());
    two.laptop.set_env("BATON_TOKEN", two.api.token.as_ref().unwrap());
    two.laptop.run(&["connect", &two.api.url(), "--name", "laptop"]).ok();
    let _earlier = two.laptop.lend();
    two.wire.set_down(false);
    two.laptop.put("go", "");
    two.telegram.wait_for(OWNER, "got1");
    assert_has(&two.server.tool_result(), "built\n[exit status 0]");
}

#[test]
fn a_strangers_answer_in_the_servers_place_is_waited_out() {
    let mut two = Two::with_phone();
    let mut lender = two.laptop.lend();
    two.gateway.take().unwrap().crash();
    let portal = std::net::TcpListener::bind(("127.0.0.1", two.api.port)).unwrap();
    for mut asked in portal.incoming().flatten().take(3) {
        BufReader::new(&asked).lines().map_while(Result::ok).find(String::is_empty);
        asked.write_all(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n").unwrap();
        std::io::copy(&mut asked.take(1), &mut std::io::sink()).ok();
    }
    drop(portal);
    two.gateway = Some(two.server.gateway());
    lender.wait_for_log("Connected");
    assert_has(&two.call_from_phone(shell("echo $MACHINE")), "laptop\n");
}

#[test]
fn a_rollback_whose_reply_is_lost_is_told_to_the_model_and_not_sent_again() {
    let mut two = Two::with_phone();
    two.configure("server.reconnect_timeout = 1");
    let _lender = two.laptop.lend();
    two.call_from_phone(shell("touch made"));
    two.wire.go_down_at("Rolled back");
    two.on_phone("/rollback 1", "Do not send it again");
    assert_eq!(two.laptop.text_of("made"), None);
    two.on_phone("ask1", "got1");
    assert_has(&two.server.provider.last().text(), "may have rolled back");
}
