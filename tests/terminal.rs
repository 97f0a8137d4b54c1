//! The chat in a real terminal.

mod detail;

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::provider::{Gate, Reply};
use crate::support::pty::{CTRL_C, CTRL_D, Pty};
use crate::support::until;
use crate::support::world::{OWNER, SESSION, World};

const UP: &str = "\x1b[A";

#[track_caller]
fn assert_once_and_in_order(screen: &str, texts: &[&str]) {
    assert!(
        texts.iter().all(|text| screen.matches(text).count() == 1),
        "not each of {texts:?} once in:\n{screen}"
    );
    assert!(
        texts.iter().map(|text| screen.find(text)).is_sorted(),
        "{texts:?} are out of order in:\n{screen}"
    );
}

#[test]
fn leaving_says_how_to_resume_and_resuming_recaps_without_the_model() {
    let world = World::new();
    let mut terminal = world.terminal();
    terminal.type_line("ask1");
    terminal.settled("got1");
    terminal.send(CTRL_D);
    terminal.wait_for("Resume with: baton -r pay");
    assert_eq!(terminal.exit_code(), 0);

    let mut terminal = Pty::spawn(&world.command(&["-r", "pay"]));
    terminal.wait_for("Baton: got1");
    terminal.type_line("/exit");
    assert_eq!((terminal.exit_code(), world.provider.count()), (0, 1));
}

#[test]
fn markdown_is_shown_while_it_streams_and_code_is_highlighted() {
    let (world, gate) = (World::new(), Gate::new());
    let rest = " step\n\n```json\n{\"sum\": 42}\n```\n\n| Item | Cost |\n|---|--:|\n| tea | 3 |";
    world.provider.script([Reply::say("## Plan\n\n- the **first**").then(&gate, rest)]);
    let terminal = world.terminal();
    terminal.type_line("go");
    terminal.wait_for("• the first");
    gate.open();
    let screen = terminal.settled("╰");
    assert_once_and_in_order(
        &screen,
        &["❯ go", "Plan", "• the first step", "{\"sum\": 42}", "│ tea  │    3 │"],
    );
    assert!(terminal.raw().contains("\x1b[33m42"), "the number has no colour");
}

#[test]
fn an_answer_longer_than_the_screen_is_printed_once_in_a_window_that_narrows() {
    let (world, gate) = (World::new(), Gate::new());
    let words: Vec<String> = (0..400).map(|number| format!("w{number:03}")).collect();
    world
        .provider
        .script([Reply::say(words[..5].join(" ")).then(&gate, &format!(" {}", words[5..].join(" ")))]);
    let terminal = world.terminal();
    terminal.type_line("go");
    terminal.wait_for("w004");
    terminal.resize(40, 32);
    gate.open();
    let screen = terminal.settled("w399");
    assert_once_and_in_order(&screen, &words.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn a_paste_is_one_message_and_history_is_kept_privately() {
    let world = World::new();
    let terminal = world.terminal();
    terminal.paste("ask1\n\tsecond line");
    terminal.wait_for("second line");
    assert_eq!(world.provider.count(), 0);
    terminal.send("\r");
    terminal.settled("got1");
    assert_eq!(world.provider.last().last_text(), "ask1\n\tsecond line");
    drop(terminal);

    let terminal = world.terminal();
    terminal.type_line(UP);
    until("the recalled message", || world.provider.count() == 2);
    assert_eq!(world.provider.last().last_text(), "ask1\n\tsecond line");
    assert_eq!(world.home.join("history").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn tab_completes_commands_their_arguments_and_paths() {
    let world = World::new();
    world.run(&["-s", "invoices", "-p", "ask1"]).ok();
    std::fs::write(world.workspace.join("my notes.txt"), "the code is 7391").unwrap();
    let terminal = world.terminal();
    terminal.send("/resu\t");
    terminal.wait_for("❯ /resume");
    terminal.send("inv\t");
    terminal.wait_for("❯ /resume invoices");
    terminal.send("\r");
    terminal.wait_for("invoices · main/worker");
    terminal.send("ask2 @my\t");
    terminal.wait_for("notes.txt");
    terminal.send("\r");
    assert!(terminal.settled("got2").contains("✓ attach my notes.txt"));
    assert!(world.provider.last().last_text().contains("the code is 7391"));
}

#[test]
fn ctrl_c_stops_the_turn_and_keeps_the_line_and_then_clears_it() {
    let world = World::new();
    world.provider.script([Reply::say("half").then(&Gate::new(), " and the rest")]);
    let terminal = world.terminal();
    terminal.type_line("ask1");
    terminal.wait_for("half");
    terminal.send(&format!("a draft{CTRL_C}"));
    assert!(terminal.settled("/retry").contains("❯ a draft"));
    terminal.type_line(&format!("{CTRL_C}ask2"));
    assert!(!terminal.settled("got2").contains("a draft"));
    let request = world.provider.last();
    assert_eq!((request.asked(), request.unanswered()), (vec![1, 2], vec![2]));
}

#[test]
fn a_message_typed_during_a_turn_waits_and_is_answered() {
    let (world, gate) = (World::new(), Gate::new());
    world.provider.script([Reply::say("got1").after(&gate)]);
    let terminal = world.terminal();
    terminal.type_line("ask1");
    terminal.wait_for("Working");
    terminal.type_line("ask2");
    terminal.wait_for("Queued");
    gate.open();
    assert_once_and_in_order(&terminal.settled("got2"), &["ask1", "ask2", "got1", "got2"]);
}

#[test]
fn a_wait_counts_down_and_ctrl_c_ends_it() {
    let world = World::new();
    world.provider.script([Reply::error(429, "Rate limit reached").header("retry-after", 500)]);
    let terminal = world.terminal();
    terminal.type_line("ask1");
    let countdown = |screen: &str| screen.lines().find(|row| row.contains("Next try in")).map(str::to_owned);
    let first = countdown(&terminal.wait_for("Next try in"));
    terminal.wait_until("the countdown to move", |screen| {
        countdown(screen).is_some_and(|row| Some(row) != first)
    });
    terminal.send(CTRL_C);
    assert_eq!(countdown(&terminal.settled("/retry")), None);
}

#[test]
fn a_turn_from_telegram_streams_in_under_its_origin() {
    let (world, gate) = (World::new(), Gate::new());
    let telegram = world.add_telegram();
    let terminal = world.terminal();
    let _gateway = world.gateway();
    telegram.write(OWNER, "/resume pay");
    telegram.wait_for(OWNER, "Resumed");
    let look = Reply::say("Let me look.").and_call("search_files", json!({"pattern": "tea"}));
    world.provider.script([look, Reply::say("so far").then(&gate, ", so good")]);
    telegram.write(OWNER, "from my phone");
    terminal.wait_for("so far");
    gate.open();
    let expected =
        ["Telegram · owner", "❯ from my phone", "Let me look.", "search_files tea", "so far", "so good"];
    assert_once_and_in_order(&terminal.settled("so far, so good"), &expected);
}

#[test]
fn an_undo_from_elsewhere_is_shown_and_ones_own_only_once() {
    let world = World::new();
    world.say("ask1");
    world.say("ask2");
    let terminal = world.terminal();
    terminal.type_line("/undo");
    terminal.settled("Took back “ask2”");
    world.say("/undo");
    assert_once_and_in_order(
        &terminal.settled("Took back “ask1”"),
        &["Took back “ask2”", "terminal · owner", "Took back “ask1”"],
    );
}

#[test]
fn leaving_a_session_in_the_middle_of_a_turn_says_where_the_reply_will_be() {
    let (world, gate) = (World::new(), Gate::new());
    world.provider.script([Reply::say("so far").then(&gate, ", so good")]);
    let terminal = world.terminal();
    terminal.type_line("ask1");
    terminal.wait_for("so far");
    terminal.type_line("/new other");
    terminal.wait_for("/resume pay");
    gate.open();
    world.settle();
    terminal.type_line("/resume pay");
    terminal.wait_for("so far, so good");
}

#[test]
fn a_message_from_telegram_that_steers_the_terminals_turn_is_shown() {
    let (world, gate) = (World::new(), Gate::new());
    let telegram = world.add_telegram();
    let terminal = world.terminal();
    let _gateway = world.gateway();
    telegram.write(OWNER, "/resume pay");
    telegram.wait_for(OWNER, "Resumed");
    world.provider.script([Reply::call("search_files", json!({"pattern": "tea"})).after(&gate)]);
    terminal.type_line("ask1");
    until("the turn to begin", || world.provider.count() == 1);
    telegram.write(OWNER, "ask2");
    until("the reaction", || telegram.calls("setMessageReaction") == 1);
    gate.open();
    terminal.wait_for("Telegram · owner\n❯ ask2");
    terminal.wait_for("got1 got2");
}

#[test]
fn an_edit_shows_as_a_line_and_a_coloured_diff() {
    let world = World::new();
    std::fs::write(world.workspace.join("a.txt"), "old\n").unwrap();
    let write = Reply::call("write_file", json!({"path": "a.txt", "content": "new\n"}));
    world.provider.script([write, Reply::say("Changed.")]);
    let terminal = world.terminal();
    terminal.type_line("go");
    assert_once_and_in_order(
        &terminal.settled("Changed."),
        &["✓ write_file a.txt", "-old", "+new", "Changed."],
    );
    assert!(terminal.raw().contains("\x1b[32m+new"));
}

#[test]
fn only_a_number_typed_after_the_question_approves() {
    let (world, gate) = (World::new(), Gate::new());
    world.configure("tools.approval = 'ask'");
    let touch = |name| Reply::call("shell", json!({"command": format!("touch {name}")}));
    world.provider.script([touch("meant"), Reply::say("Made."), touch("unmeant").after(&gate)]);
    let terminal = world.terminal();
    terminal.type_line("one");
    terminal.wait_for("1  Once");
    terminal.send("1");
    terminal.wait_for("Enter picks: Once");
    terminal.send("\r");
    terminal.settled("Made.");

    terminal.type_line("two");
    terminal.wait_for("Working");
    terminal.send("2");
    terminal.wait_for("❯ 2");
    gate.open();
    terminal.wait_for("touch unmeant");
    terminal.wait_for("Type a number");
    terminal.send("\r");
    terminal.wait_for("Queued");
    terminal.type_line("/deny");
    terminal.settled("✗ shell touch unmeant");
    assert!(world.workspace.join("meant").exists() && !world.workspace.join("unmeant").exists());
}

#[test]
fn a_bare_resume_offers_sessions_by_number() {
    let world = World::new();
    world.run(&["-s", "invoices", "-p", "ask1"]).ok();
    let terminal = world.terminal();
    terminal.type_line("/resume");
    let offers = |row: &&str| row.contains("  invoices") && row.trim().starts_with(char::is_numeric);
    let screen = terminal.wait_until("the picker", |screen| screen.lines().any(|row| offers(&row)));
    terminal.type_line(screen.lines().find(offers).unwrap().split_whitespace().next().unwrap());
    terminal.wait_for("invoices · main/worker");
    assert_eq!(world.provider.count(), 1);
}

#[test]
fn a_models_text_cannot_act_on_the_terminal() {
    let world = World::new();
    let trick = "\x1b]0;title\x07\x1b[5m\u{9b}5m";
    let call = Reply::say(format!("`{trick}`\n```\n{trick}\n```")).and_call(trick, json!({"path": trick}));
    world.provider.script([call, Reply::say(format!("{trick} &#27;[5m The end."))]);
    let terminal = world.terminal();
    terminal.type_line("go");
    terminal.settled("The end.");
    let raw = terminal.raw();
    assert!(
        !["\x1b]0;", "\x07", "\x1b[5m", "\u{9b}"].iter().any(|sequence| raw.contains(sequence)),
        "{raw:?}"
    );
}

#[test]
fn no_color_leaves_no_colour() {
    let world = World::new();
    world.set_env("NO_COLOR", 1);
    world.provider.script([Reply::say("**Bold** and `code`\n```json\n[1]\n```\nThe end.")]);
    let terminal = world.terminal();
    terminal.type_line("go");
    terminal.settled("The end.");
    terminal.send("/re\t");
    terminal.wait_for("Start afresh");
    let styles = regex::Regex::new("\x1b\\[[0-9;]*[1-9][0-9;]*m").unwrap();
    assert_eq!(styles.find(&terminal.raw()), None);
}

#[test]
fn a_dumb_terminal_gets_plain_lines_and_ctrl_c_still_stops() {
    let world = World::new();
    world.set_env("TERM", "dumb");
    world.provider.script([Reply::say("**got1**"), Reply::say("never").after(&Gate::new())]);
    let mut terminal = Pty::spawn(&world.command(&["-s", SESSION]));
    terminal.wait_for(">");
    terminal.type_line("ask1");
    terminal.wait_for("\ngot1");
    terminal.type_line("ask2");
    until("the second request", || world.provider.count() == 2);
    terminal.send(CTRL_C);
    terminal.wait_for("/retry");
    terminal.send(CTRL_D);
    assert_eq!(terminal.exit_code(), 0);
    assert!(!terminal.raw().contains('\x1b'));
}

#[test]
fn being_terminated_puts_the_terminal_back() {
    let world = World::new();
    let mut terminal = world.terminal();
    terminal.signal(rustix::process::Signal::TERM);
    terminal.wait_for("\nResume with: baton -r pay");
    assert_eq!(terminal.exit_code(), 0);
    let raw = terminal.raw();
    assert!(raw.rfind("\x1b[?2004l") > raw.rfind("\x1b[?2004h"), "bracketed paste was left on");
}
