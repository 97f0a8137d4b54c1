//! What follows when a background process ends.

use rustix::process::Signal;
use serde_json::json;

use super::GROUP;
use crate::support::calls::{
    WAIT_FOR_GO, assert_has, assert_lacks, in_background, shell, verdict, wait_for_death,
};
use crate::support::provider::{Reply, echo};
use crate::support::telegram::Telegram;
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, Process, World};

const WOKEN: &str = "I was woken.";

fn phone() -> (World, Telegram, Process) {
    let world = World::new();
    let telegram = world.add_telegram();
    let gateway = world.gateway();
    let is_wake = |text: String| text.contains("has ended (");
    world
        .provider
        .answer(move |request| if is_wake(request.last_text()) { Reply::say(WOKEN) } else { echo(request) });
    (world, telegram, gateway)
}

/// It fails once the test makes the file `go`.
fn build() -> String {
    format!("{WAIT_FOR_GO}; echo linker broke; exit 3")
}

/// After one more message has been answered, since a report would have been queued before that.
fn wakes(world: &World, telegram: &Telegram) -> usize {
    telegram.write(OWNER, "ask99");
    telegram.wait_for(OWNER, "got99");
    world.settle();
    telegram.screen(OWNER).matches(WOKEN).count()
}

#[test]
fn the_model_is_woken_with_the_output_and_the_person_is_told_once() {
    let (world, telegram, gateway) = phone();
    assert_has(&world.call_from(&telegram, OWNER, OWNER, in_background(&build())), "woken");
    telegram.write(OWNER, "/status");
    assert_has(&telegram.wait_for(OWNER, "Process 1").text, "echo $$ > waiting");
    telegram.write(MEMBER, "/status");
    assert_lacks(&telegram.wait_for(MEMBER, "Session").text, "Process");

    world.put("go", "");
    assert_has(&telegram.wait_for(OWNER, WOKEN).text, "exit status 3");
    assert_has(&world.provider.last().last_text(), "\nlinker broke\n");
    world.settle();
    gateway.crash();
    let _gateway = world.gateway();
    assert_eq!(wakes(&world, &telegram), 1);
}

#[test]
fn work_that_a_script_puts_in_the_background_is_reported_and_a_daemon_is_not() {
    let (world, telegram, _gateway) = phone();
    let call = |call| world.call_from(&telegram, OWNER, OWNER, call);
    world.put("daemon.sh", "sh -c 'echo $$ > daemon; until [ -e quit ]; do sleep 0.02; done' > /dev/null &");
    assert_lacks(&call(shell("sh daemon.sh")), "woken");
    world.put("quit", "");
    until("the daemon's end", || world.number("SELECT count(*) FROM processes WHERE ending NOT NULL") == 1);

    assert_has(&call(shell(&format!("({}) &", build()))), "woken");
    world.put("go", "");
    assert_lacks(&telegram.wait_for(OWNER, WOKEN).text, "exit status 0");
    assert_eq!(wakes(&world, &telegram), 1);
}

#[test]
fn a_build_that_leaves_a_daemon_running_is_reported_when_the_build_ends() {
    let (world, telegram, _gateway) = phone();
    world.put("build.sh", "sh -c 'echo $$ > daemon; sleep 120' > /dev/null &\nexit 4");
    world.call_from(&telegram, OWNER, OWNER, in_background("sh build.sh"));
    assert_has(&telegram.wait_for(OWNER, WOKEN).text, "exit status 4");
    let daemon = world.pid_in("daemon");
    telegram.write(OWNER, "/stop");
    wait_for_death(daemon);
    assert_eq!(wakes(&world, &telegram), 1);
}

#[test]
fn tests_that_fail_beside_their_server_are_reported_while_it_runs() {
    let (world, telegram, _gateway) = phone();
    world.call_from(&telegram, OWNER, OWNER, in_background("sleep 120 & echo $! > server; exit 4"));
    assert_has(&telegram.wait_for(OWNER, WOKEN).text, "exit status 4");
    assert_has(&world.provider.last().last_text(), "still running");
    let server = world.pid_in("server");
    telegram.write(OWNER, "/stop");
    wait_for_death(server);
}

#[test]
fn an_end_that_the_model_saw_or_someone_caused_wakes_nobody() {
    let (world, telegram, _gateway) = phone();
    let jobs = |arguments| Reply::call("jobs", arguments);
    world.provider.script([
        in_background("exit 3"),
        jobs(json!({"action": "read", "id": 1, "wait_s": 60})),
        in_background("sleep 120"),
        jobs(json!({"action": "kill", "id": 2})),
        in_background(WAIT_FOR_GO),
    ]);
    telegram.write(OWNER, "ask1");
    telegram.wait_for(OWNER, "got1");
    world.pid_in("waiting");
    telegram.write(OWNER, "/stop");
    until("all to end", || world.number("SELECT count(*) FROM processes WHERE ending NOT NULL") == 3);
    assert_eq!(wakes(&world, &telegram), 0);
}

#[test]
fn a_goal_is_told_to_wait_for_its_process() {
    let world = World::new();
    let telegram = world.add_telegram();
    let judge = world.add_task("judge");
    let _gateway = world.gateway();
    judge.script([verdict(true, "It runs.")]);
    world.provider.script([in_background(WAIT_FOR_GO)]);
    telegram.write(OWNER, "/goal build it");
    until("the second request", || world.provider.count() >= 2);
    assert_has(&world.provider.requests()[1].last_text(), "Wait for it with jobs");
    telegram.write(OWNER, "/stop");
    until("its end", || world.number("SELECT count(*) FROM processes WHERE ending NOT NULL") == 1);
}

#[test]
fn a_message_cuts_a_wait_short_and_the_end_is_still_reported() {
    let (world, telegram, _gateway) = phone();
    let wait = Reply::call("jobs", json!({"action": "kill", "id": 1, "wait_s": 600}));
    world.provider.script([in_background(&build()), wait]);
    telegram.write(OWNER, "ask1");
    until("the wait", || world.provider.count() == 2);
    telegram.write(OWNER, "ask2");
    telegram.wait_for(OWNER, "got2");
    world.put("go", "");
    assert_has(&telegram.wait_for(OWNER, WOKEN).text, "exit status 3");
}

#[test]
fn processes_that_end_during_a_turn_share_one_wake_after_it() {
    let (world, telegram, _gateway) = phone();
    world.provider.script([in_background("exit 3"), in_background("exit 4"), shell(WAIT_FOR_GO)]);
    telegram.write(OWNER, "ask1");
    until("both to end", || world.number("SELECT count(*) FROM processes WHERE ending NOT NULL") == 2);
    telegram.write(OWNER, "ask2");
    until("the message", || world.number("SELECT count(*) FROM inbox") == 3);
    world.put("go", "");
    let told = telegram.wait_for(OWNER, WOKEN);
    assert!(told.text.contains("exit status 3") && told.text.contains("exit status 4"), "{}", told.text);
    assert!(telegram.wait_for(OWNER, "got1 got2").id < told.id);
    assert_eq!(wakes(&world, &telegram), 1);
}

#[test]
fn a_chat_is_told_of_a_process_that_a_crash_or_a_restart_cut_short() {
    for (signal, why) in [(Signal::KILL, "crashed"), (Signal::TERM, "has ended")] {
        let (world, telegram, gateway) = phone();
        world.call_from(&telegram, OWNER, OWNER, in_background(&build()));
        world.settle();
        gateway.signal(signal);
        gateway.finish();
        let _gateway = world.gateway();
        assert_has(&telegram.wait_for(OWNER, WOKEN).text, why);
        assert_eq!(wakes(&world, &telegram), 1);
    }
}

#[test]
fn a_chat_that_has_moved_on_is_told_which_session_it_was() {
    let (world, telegram, _gateway) = phone();
    telegram.write(OWNER, "/new compiler");
    world.call_from(&telegram, OWNER, OWNER, in_background(&build()));
    telegram.write(OWNER, "/new holiday");
    telegram.wait_for(OWNER, "holiday");
    world.put("go", "");
    assert_has(&telegram.wait_for(OWNER, WOKEN).text, "/resume compiler");
}

#[test]
fn a_group_is_told_only_while_it_can_read_the_session() {
    let (world, telegram, _gateway) = phone();
    world.say("ask1");
    telegram.write_in(GROUP, OWNER, "/resume pay --share");
    telegram.wait_for(GROUP, "Resumed");
    world.call_from(&telegram, GROUP, OWNER, in_background("exit 3"));
    telegram.wait_for(GROUP, WOKEN);

    world.call_from(&telegram, GROUP, OWNER, in_background(&build()));
    world.say("/unshare");
    let requests = world.provider.count();
    world.put("go", "");
    until("both to end", || world.number("SELECT count(*) FROM processes WHERE ending NOT NULL") == 2);
    world.settle();
    assert_eq!(world.provider.count(), requests);
}

#[test]
fn a_terminal_shows_the_end_and_closing_it_wakes_nobody() {
    let (world, telegram, _gateway) = phone();
    let mut terminal = world.terminal();
    world.provider.script([in_background(&build()), in_background("echo $$ > server; sleep 120")]);
    terminal.type_line("ask1");
    terminal.wait_for("2 in the background");
    world.put("go", "");
    assert_has(&terminal.settled(WOKEN), "exit status 3");
    let server = world.pid_in("server");
    terminal.signal(Signal::HUP);
    terminal.exit_code();
    wait_for_death(server);
    assert_eq!(wakes(&world, &telegram), 0);
}

#[test]
fn a_model_that_starts_a_process_whenever_it_is_woken_comes_to_an_end() {
    let (world, telegram, _gateway) = phone();
    world
        .provider
        .answer(|request| if request.after_tool() { Reply::say("again") } else { in_background("true") });
    telegram.write(OWNER, "go");
    telegram.wait_for(OWNER, "not woken");
    world.settle();
    assert_eq!(world.provider.count(), 2 * 11);
}
