//! Questions to the owner, and their answers from any surface.

use serde_json::json;

use super::GROUP;
use crate::support::calls::{assert_has, assert_lacks, shell};
use crate::support::provider::{Gate, Reply};
use crate::support::pty::Pty;
use crate::support::telegram::{Message, Telegram};
use crate::support::world::{MEMBER, OWNER, SESSION, World};
use crate::support::{until, wait_for};

const DELETE: &str = "echo '<b>*ran*' >> runs; rm -rf build";

fn runs(world: &World) -> usize {
    world.text_of("runs").unwrap_or_default().lines().count()
}

/// Has the model try `command` in answer to `askN`, and gives the question.
#[track_caller]
pub fn question(world: &World, telegram: &Telegram, number: u32, command: &str) -> Message {
    let earlier = telegram.messages(OWNER).last().map_or(0, |message| message.id);
    world.provider.script([shell(command)]);
    telegram.write(OWNER, &format!("ask{number}"));
    let is_new = |message: &Message| message.id > earlier && message.text.contains("Allow this");
    wait_for("a question", || telegram.messages(OWNER).into_iter().find(is_new))
}

#[test]
fn with_nobody_to_ask_what_cannot_be_undone_is_denied_and_the_turn_goes_on() {
    let world = World::new();
    world.put("build/kept", "x");
    for command in [DELETE, "touch runs; git push", "touch runs; sudo -V", "touch runs; find build -delete"] {
        assert_has(&world.shell(command), "nobody to ask");
    }
    assert_has(&world.call("write_file", json!({"path": ".git/hooks/pre-commit", "content": "x"})), "Denied");
    assert_eq!((world.text_of("runs"), world.text_of("build/kept")), (None, Some("x".into())));
}

#[test]
fn a_scheduled_job_is_denied_at_once_though_the_owner_has_a_chat() {
    let world = World::new();
    let telegram = world.add_telegram();
    world.provider.script([shell(DELETE)]);
    let _gateway = world.gateway();
    world.run(&["cron", "add", "tidy", "--schedule", "in 1s", "--prompt", "ask1"]).ok();
    telegram.wait_for(OWNER, "got1");
    assert_has(&world.tool_result(), "nobody to ask");
    assert_lacks(&telegram.screen(OWNER), "Allow this");
}

#[test]
fn ask_asks_before_every_command_and_change_but_not_before_a_look() {
    let world = World::new();
    world.configure("tools.approval = 'ask'");
    world.put("a", "old");
    assert_has(&world.shell("true"), "Denied");
    assert_has(&world.call("edit_file", json!({"path": "a", "old": "old", "new": "new"})), "Denied");
    assert_eq!(world.call("read_file", json!({"path": "a"})), "old");
}

#[test]
fn a_question_shows_the_exact_command_and_the_first_answer_wins() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    let asked = question(&world, &telegram, 1, DELETE);
    assert_has(&asked.text, DELETE);
    let labels: Vec<_> = asked.buttons.iter().map(|button| &button.label).collect();
    assert_eq!(labels, ["Once", "For this session", "Deny", "Always"]);
    telegram.press(OWNER, &asked, &asked.buttons[2]);
    telegram.press(OWNER, &asked, &asked.buttons[0]);
    telegram.wait_for(OWNER, "Nothing is waiting");
    telegram.wait_for(OWNER, "got1");
    assert_has(&world.tool_result(), "Denied by the owner");

    // An old button does not answer a new question.
    let again = question(&world, &telegram, 2, "rm -rf a \u{202e}b\x1b[2K\r");
    assert_has(&again.text, r"rm -rf a \u{202e}b\u{1b}[2K\u{d}");
    telegram.press(OWNER, &asked, &asked.buttons[0]);
    telegram.write(OWNER, "/deny");
    telegram.wait_for(OWNER, "got2");
    assert_has(&world.tool_result(), "Denied by the owner");
    assert_eq!(runs(&world), 0);
}

#[test]
fn once_is_once_and_a_sessions_grant_holds_for_that_command_and_session_alone() {
    let world = World::new();
    let (telegram, discord) = (world.add_telegram(), world.add_discord());
    let _gateway = world.gateway();
    question(&world, &telegram, 1, DELETE);
    discord.slash(OWNER, discord.dm(OWNER), "approve", "");
    telegram.wait_for(OWNER, "got1");
    question(&world, &telegram, 2, DELETE);
    assert_has(&world.say("/approve session"), DELETE);
    telegram.wait_for(OWNER, "got2");
    assert_eq!(world.call_from(&telegram, OWNER, OWNER, shell(DELETE)), "[exit status 0]");
    assert_eq!(runs(&world), 3);

    assert_has(&world.shell(DELETE), "Denied");
    question(&world, &telegram, 3, "rm -rf other");
}

#[test]
fn a_terminals_question_is_answered_by_a_button_on_discord() {
    let world = World::new();
    let discord = world.add_discord();
    let _gateway = world.gateway();
    world.say("/handoff discord");
    let terminal = Pty::spawn(&world.command(&["-s", SESSION]));
    terminal.wait_for("main/worker");
    world.provider.script([shell(DELETE)]);
    terminal.type_line("ask1");
    terminal.wait_for("Allow this");
    discord.press(OWNER, discord.dm(OWNER), "Once");
    terminal.wait_for("got1");
    assert_eq!(runs(&world), 1);
}

#[test]
fn a_chat_answers_by_number_or_yes_or_no_whatever_came_before() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    question(&world, &telegram, 1, DELETE);
    telegram.write(OWNER, "yes, but what is it for?");
    telegram.wait_for(OWNER, "/approve or /deny");
    telegram.write(OWNER, "n keep the old reports");
    telegram.wait_for(OWNER, "got1");
    assert_has(&world.tool_result(), "keep the old reports");
    assert_eq!(runs(&world), 0);

    for (number, answer) in [(2, "y"), (3, "1")] {
        question(&world, &telegram, number, DELETE);
        telegram.write(OWNER, answer);
        telegram.wait_for(OWNER, &format!("got{number}"));
    }
    assert_eq!(runs(&world), 2);
    telegram.write(OWNER, "y");
    until("a plain message", || world.provider.last().last_text() == "y");
}

#[test]
fn a_member_cannot_answer() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    world.provider.script([shell(DELETE)]);
    telegram.write_in(GROUP, OWNER, "@baton_test_bot ask1");
    let asked = telegram.wait_for(GROUP, "Allow this");
    telegram.press(MEMBER, &asked, &asked.buttons[0]);
    telegram.wait_for(GROUP, "Only the owner");
    telegram.write_in(GROUP, OWNER, "/deny");
    telegram.wait_for(GROUP, "got1");
    assert_eq!(runs(&world), 0);
}

#[test]
fn a_question_that_expires_is_denied() {
    let world = World::new();
    world.configure("tools.approval_timeout = '200ms'");
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    assert_has(&world.call_from(&telegram, OWNER, OWNER, shell(DELETE)), "did not answer");
    telegram.write(OWNER, "/approve");
    telegram.wait_for(OWNER, "Nothing is waiting");
    assert_eq!(runs(&world), 0);
}

#[test]
fn a_stop_or_a_crash_closes_the_question() {
    let world = World::new();
    let (telegram, gate) = (world.add_telegram(), Gate::new());
    let gateway = world.gateway();
    question(&world, &telegram, 1, DELETE);
    telegram.write(OWNER, "/stop");
    telegram.wait_for(OWNER, "Stopped");
    assert_has(&world.start("/approve").finish().failed(2), "Nothing is waiting");

    question(&world, &telegram, 2, DELETE);
    gateway.crash();
    world.provider.take_requests();
    world.provider.script([Reply::say("resumed").after(&gate)]);
    let _gateway = world.gateway();
    until("the turn to go on", || world.provider.count() == 1);
    assert_lacks(&world.start("/approve session").finish().stdout, "Allowed");
    gate.open();
    telegram.wait_for(OWNER, "resumed");
    assert_eq!(runs(&world), 0);
}
