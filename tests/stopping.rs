//! Ctrl-C and Esc end the turn, and `/stop` ends everything.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use crate::support::calls::{WAIT_FOR_GO, assert_has, is_alive, shell, wait_for_death};
use crate::support::provider::{Gate, Reply};
use crate::support::pty::{CTRL_C, ESC};
use crate::support::telegram::Setting;
use crate::support::telegram::Telegram;
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, Process, SESSION, World};

#[test]
fn ctrl_c_and_esc_spare_a_background_process_and_stop_does_not() {
    let world = World::new();
    let server =
        Reply::call("shell", json!({"command": "echo $$ > server; exec sleep 600", "background": true}));
    world.provider.script([server]);
    let terminal = world.terminal();
    terminal.type_line("ask1");
    terminal.settled("got1");
    let server = world.pid_in("server");
    for (stops, key) in [(1, CTRL_C), (2, ESC)] {
        std::fs::remove_file(world.workspace.join("waiting")).ok();
        world.provider.script([shell(WAIT_FOR_GO)]);
        terminal.type_line("make it green");
        let command = world.pid_in("waiting");
        terminal.wait_for("Ctrl-C stops");
        terminal.send(key);
        terminal.wait_until("the stop", |screen| screen.matches("Stopped.").count() == stops);
        wait_for_death(command);
        assert!(is_alive(server));
    }
    terminal.type_line("/stop");
    wait_for_death(server);
}

#[test]
fn a_correction_after_ctrl_c_has_the_stopped_message_to_refer_to() {
    let world = World::new();
    world.provider.script([Reply::say("never").after(&Gate::new())]);
    let terminal = world.terminal();
    terminal.type_line("Paint it green");
    terminal.wait_for("Ctrl-C stops");
    until("the request", || world.provider.count() == 1);
    terminal.send(CTRL_C);
    terminal.settled("Stopped.");
    terminal.type_line("I meant dark green");
    terminal.settled("fine");
    let turns = world.provider.last().turns;
    let said: Vec<_> =
        turns[1..].iter().map(|turn| (&*turn.role, turn.text.lines().last().unwrap())).collect();
    assert!(
        matches!(said[..], [("user", "Paint it green"), ("assistant", note), ("user", "I meant dark green")] if note.contains("stopped")),
        "{said:?}"
    );
}

#[test]
fn stop_cuts_a_runaway_reply_in_every_chat_that_gets_it() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    for (user, stop_in_terminal) in [(MEMBER, false), (OWNER, true)] {
        telegram.set(user, Setting::NoDocuments);
        world.provider.script([Reply::say("The same line again.\n".repeat(40_000))]);
        telegram.write(user, "/title pay");
        telegram.write(user, "go");
        until("some parts", || telegram.messages(user).len() > 3);
        if stop_in_terminal {
            drop(world.say("/stop"))
        } else {
            telegram.write(user, "/stop")
        }
        telegram.write(user, "ask1");
        telegram.wait_for(user, "got1");
        telegram.wait_for(user, "unsent");
        assert!(telegram.messages(user).len() < 50);
    }
    assert_eq!(world.run(&["sessions", "export", SESSION]).ok().matches("The same line").count(), 40_000);
}

fn phone_on_the_session(world: &World) -> (Telegram, Process) {
    let telegram = world.add_telegram();
    let gateway = world.gateway();
    world.say("/handoff telegram");
    telegram.wait_for(OWNER, "Resumed");
    (telegram, gateway)
}

#[test]
fn stop_takes_a_turn_from_a_suspended_process_which_then_writes_nothing() {
    let world = World::new();
    let (telegram, _gateway) = phone_on_the_session(&world);
    world.provider.script([shell(WAIT_FOR_GO).and_call("shell", json!({"command": "touch second"}))]);
    let suspended = world.start("ask1");
    let command = world.pid_in("waiting");
    // A process that is suspended inside a write would hold the database's lock.
    let lock = world.database();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    suspended.signal(Signal::STOP);
    drop(lock);
    telegram.write(OWNER, "/stop");
    telegram.write(OWNER, "ask2");
    telegram.wait_for(OWNER, "got2");
    wait_for_death(command);

    let entries = world.number("SELECT count(*) FROM entries");
    suspended.signal(Signal::CONT);
    assert_has(&suspended.finish().failed(1), "Stopped");
    assert_eq!((world.number("SELECT count(*) FROM entries"), world.text_of("second")), (entries, None));
}

#[test]
fn a_reader_who_stops_reading_does_not_hold_the_session() {
    let world = World::new();
    let (telegram, _gateway) = phone_on_the_session(&world);
    world.provider.script([Reply::say("word ".repeat(100_000)).then(&Gate::new(), "never")]);
    let mut command = world.command(&["-s", SESSION, "-p", "ask1", "--json"]);
    let mut blocked = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let streamed = "SELECT coalesce(sum(length(event)), 0) FROM passing_events";
    until("more than a pipe holds", || world.number(streamed) > 200_000);
    telegram.write(OWNER, "/stop");
    telegram.write(OWNER, "ask2");
    telegram.wait_for(OWNER, "got2");
    assert_eq!(blocked.try_wait().unwrap(), None);
    drop(blocked.stdout.take());
    assert_eq!(blocked.wait().unwrap().code(), Some(1));
}

#[cfg(target_os = "linux")]
#[test]
fn stop_works_on_a_full_disk_even_behind_a_message_that_cannot_be_stored() {
    for platform in ["telegram", "discord"] {
        let world = World::new();
        let (telegram, discord) = (world.add_telegram(), world.add_discord());
        let write = |text| match platform {
            "telegram" => telegram.write(OWNER, text),
            _ => drop(discord.write(OWNER, discord.dm(OWNER), text)),
        };
        let mut gateway = world.gateway();
        world.provider.script([shell(WAIT_FOR_GO)]);
        write("ask1");
        let command = world.pid_in("waiting");
        gateway.set_disk_full(true);
        write("/status");
        gateway.wait_for_log("state.db");
        write("/stop");
        wait_for_death(command);
        gateway.set_disk_full(false);
        until("the turn's end", || {
            (telegram.screen(OWNER) + &discord.screen(discord.dm(OWNER))).contains("Stopped.")
        });
        assert_eq!(world.provider.count(), 1);
    }
}

#[test]
fn stop_reaches_another_process_while_the_database_takes_no_writes() {
    let world = World::new();
    world.provider.script([shell(WAIT_FOR_GO)]);
    let running = world.start("ask1");
    let command = world.pid_in("waiting");
    let lock = world.database();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let stop = world.start("/stop");
    wait_for_death(command);
    drop(lock);
    assert_has(&stop.finish().ok(), "Stopping");
    assert_has(&running.finish().failed(1), "Stopped");
    assert_eq!(world.provider.count(), 1);
}

#[test]
fn a_stopped_turn_does_not_flood_the_chat_with_its_remarks_and_names_the_calls_that_never_ran() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    let ramble = Reply::say("The same line again.\n".repeat(5000));
    world.provider.script([ramble
        .and_call("shell", json!({"command": WAIT_FOR_GO}))
        .and_call("shell", json!({"command": "true"}))]);
    telegram.write(OWNER, "go");
    world.pid_in("waiting");
    telegram.write(OWNER, "/stop");
    telegram.write(OWNER, "ask1");
    telegram.wait_for(OWNER, "got1");
    assert!(telegram.messages(OWNER).len() < 8);
    let results: Vec<_> =
        world.provider.last().turns.into_iter().filter(|turn| turn.role == "tool").collect();
    assert_has(&results[0].text, "Outcome unknown");
    assert_has(&results[1].text, "Not run");
}
