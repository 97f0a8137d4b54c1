//! Seeing more or less of what happens, and the owner's own commands.

use serde_json::json;

use super::UP;
use crate::support::calls::{WAIT_FOR_GO, assert_has, assert_lacks, shell, wait_for_death};
use crate::support::provider::{Gate, Reply};
use crate::support::pty::{CTRL_C, Pty};
use crate::support::until;
use crate::support::world::World;

const CTRL_O: &str = "\x0f";
const CTRL_T: &str = "\x14";

#[test]
fn a_command_shows_its_last_lines_while_it_runs_and_why_it_failed() {
    let world = World::new();
    world.put(
        "build",
        format!("seq -f 'step%02g' 30; echo secret-key-main; {WAIT_FOR_GO}; echo linker broke; exit 3"),
    );
    world.provider.script([shell("sh build")]);
    let terminal = world.terminal();
    terminal.type_line("ask1");
    let screen = terminal.wait_for("step30");
    assert_lacks(&screen, "step01");
    assert_lacks(&screen, "secret-key-main");

    world.put("go", "");
    let screen = terminal.settled("got1");
    assert_has(&screen, "linker broke");
    assert_lacks(&screen, "step01");
    terminal.send(CTRL_O);
    terminal.wait_for("step01");
}

#[test]
fn a_long_line_of_a_diff_is_shown_to_its_end() {
    let world = World::new();
    let content = format!("{} END", "x".repeat(250));
    world.provider.script([Reply::call("write_file", json!({"path": "a", "content": content}))]);
    let terminal = world.terminal();
    terminal.type_line("ask1");
    assert_has(&terminal.settled("got1"), "x END");
}

#[test]
fn reasoning_is_hidden_until_it_is_asked_for() {
    for api in ["openai", "responses", "anthropic"] {
        let (world, gate) = (World::new(), Gate::new());
        world.configure(&format!("providers.main.api = '{api}'"));
        let second = Reply::say("<think>second plan\n").then(&gate, "</think>two");
        world.provider.script([Reply::say("one").thinking("first plan"), second]);
        let terminal = world.terminal();
        terminal.type_line("go");
        assert_lacks(&terminal.settled("\none"), "first plan");
        terminal.send(CTRL_T);
        terminal.wait_for("first plan");
        terminal.type_line("again");
        terminal.wait_for("second plan");
        gate.open();
        assert_eq!(terminal.settled("\ntwo").matches("second plan").count(), 1);
    }
}

#[test]
fn a_long_paste_is_folded_and_is_sent_and_recalled_whole() {
    let world = World::new();
    let log: String = (1..=50).map(|line| format!("row{line:02}\n")).collect();
    let terminal = world.terminal();
    terminal.paste(&log);
    assert_lacks(&terminal.wait_for("50 lines"), "row01");
    terminal.type_line("ask1");
    assert_lacks(&terminal.settled("got1"), "row01");
    assert_has(&world.provider.last().last_text(), &format!("{log}ask1"));
    drop(terminal);

    let terminal = world.terminal();
    terminal.type_line(UP);
    until("the recalled message", || world.provider.count() == 2);
    assert_has(&world.provider.last().last_text(), &format!("{log}ask1"));
}

#[test]
fn the_owners_own_command_runs_unasked_is_told_to_the_model_and_is_not_rolled_back() {
    let world = World::new();
    world.configure("tools.approval = 'ask'");
    let terminal = world.terminal();
    terminal.type_line("!touch mine ../outside; echo $((6 * 7))x; exit 3");
    assert_has(&terminal.settled("exit status 3"), "42x");
    assert_eq!((world.provider.count(), world.text_of("../outside").is_some()), (0, true));
    terminal.type_line("ask1");
    terminal.settled("got1");
    assert_has(&world.provider.last().text(), "42x");
    world.start("/rollback 1").finish();
    assert!(world.text_of("mine").is_some());

    world.say("!touch scripted");
    assert_eq!((world.provider.count(), world.text_of("scripted")), (2, None));
}

#[test]
fn the_owners_own_command_ends_at_ctrl_c_and_is_not_repeated_after_a_crash() {
    let world = World::new();
    let mut terminal = world.terminal();
    terminal.type_line("!echo $$ > first; sleep 120");
    let first = world.pid_in("first");
    terminal.wait_for("Ctrl-C stops");
    terminal.send(CTRL_C);
    wait_for_death(first);
    terminal.settled("Stopped");

    terminal.type_line("!echo ran >> runs; echo $$ > second; sleep 120");
    world.pid_in("second");
    terminal.signal(rustix::process::Signal::KILL);
    terminal.exit_code();
    world.terminal().wait_for("restarted");
    assert_eq!(world.text_of("runs").unwrap(), "ran\n");
}

#[test]
fn the_bell_rings_for_a_question() {
    let world = World::new();
    world.provider.script([shell("rm -rf build")]);
    let terminal = world.terminal();
    assert_lacks(&terminal.raw(), "\x07");
    terminal.type_line("go");
    until("the bell", || terminal.raw().contains('\x07'));
}

#[test]
fn the_status_line_has_the_cost_and_the_folder_and_another_folder_is_named() {
    let world = World::new();
    world.provider.script([Reply::say("fine").using(json!({"cost": 0.25}))]);
    world.say("hello");
    assert_lacks(&world.terminal().wait_for("$0.25 · ~/project"), "another folder");

    world.put("../shop/x", "");
    let mut command = world.command(&["-c"]);
    command.current_dir(world.root.join("shop"));
    assert_has(&Pty::spawn(&command).wait_for("$0.25 · ~/project"), "another folder");
}

#[test]
fn clear_wipes_the_screen_and_the_context() {
    let world = World::new();
    let terminal = world.terminal();
    terminal.type_line("ask1");
    terminal.settled("got1");
    terminal.type_line("/clear");
    terminal.settled("afresh");
    assert_has(terminal.raw().rsplit_once("got1").unwrap().1, "\x1b[2J");
    assert_eq!(world.history(), [0; 0]);
}
