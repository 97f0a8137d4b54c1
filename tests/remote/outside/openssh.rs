//! `ssh://`, through OpenSSH's client and server.

use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::api::free_port;
use crate::support::calls::{WAIT_FOR_GO, assert_has, shell, wait_for_death};
use crate::support::provider::{Gate, Reply};
use crate::support::pty::{CTRL_C, CTRL_D, Pty};
use crate::support::ssh::OverSsh;
use crate::support::world::OWNER;
use crate::support::{markers, until};

fn kill_ssh(pair: &OverSsh) {
    let ssh = pair.ssh_processes().pop().unwrap();
    kill_process(Pid::from_raw(ssh as i32).unwrap(), Signal::KILL).unwrap();
    wait_for_death(ssh);
}

#[test]
#[ignore = "needs sshd"]
fn the_chat_joins_a_session_with_no_listener_and_no_token() {
    let pair = OverSsh::real();
    let (telegram, _gateway) = (pair.server.add_telegram(), pair.server.gateway());
    pair.server.say("ask1");
    assert_has(&pair.laptop.run(&["connect", &pair.url]).ok(), "which runs Baton");
    let (mut terminal, gate) = (pair.laptop.terminal(), Gate::new());
    terminal.wait_for("got1");
    pair.server.provider.script([Reply::say("got2 is first.\n\n").then(&gate, "got3 is next.")]);
    terminal.type_line("ask2");
    terminal.wait_for("got2");
    gate.open();
    terminal.settled("got3");

    telegram.write(OWNER, "/resume pay");
    telegram.write(OWNER, "ask4");
    terminal.settled("got4");
    assert_eq!(pair.server.provider.last().asked(), [1, 2, 4]);
    terminal.send(CTRL_D);
    assert_eq!(terminal.exit_code(), 0);
    assert_eq!(pair.ssh_processes().len(), 2, "one login for `connect`, and one for the chat");
    pair.assert_nothing_is_left();
}

#[test]
#[ignore = "needs sshd"]
fn a_session_begun_on_the_laptop_works_there_from_the_phone_too() {
    let pair = OverSsh::real().connected();
    let OverSsh { server, laptop, .. } = &pair;
    let (telegram, _gateway) = (server.add_telegram(), server.gateway());
    server.provider.script([shell("echo $MACHINE > terminal")]);
    laptop.say("ask1");
    let lender = laptop.lend();
    telegram.write(OWNER, "/resume pay");
    server.call_from(&telegram, OWNER, OWNER, shell("echo $MACHINE > phone"));
    for file in ["terminal", "phone"] {
        assert_eq!((laptop.text_of(file).as_deref(), server.text_of(file)), (Some("laptop\n"), None));
    }
    // Many times what HTTP/2 and SSH let through unacknowledged.
    laptop.put("large.bin", vec![7; 9 << 20]);
    let send = Reply::call("send_file", serde_json::json!({"path": "large.bin"}));
    assert_has(&server.call_from(&telegram, OWNER, OWNER, send), "on its way");

    server.provider.script([shell(&format!("echo ran >> runs; {WAIT_FOR_GO}; echo built"))]);
    telegram.write(OWNER, "ask2");
    laptop.pid_in("waiting");
    kill_ssh(&pair);
    laptop.put("go", "");
    telegram.wait_for(OWNER, "got2");
    assert_has(&server.tool_result(), "built\n[exit status 0]");
    assert_eq!(laptop.text_of("runs").unwrap(), "ran\n");

    lender.crash();
    pair.assert_nothing_is_left();
}

#[test]
#[ignore = "needs sshd"]
fn with_no_gateway_a_turn_ends_after_the_laptop_has_left() {
    let (pair, gate) = (OverSsh::real().connected(), Gate::new());
    let mut terminal = pair.laptop.terminal();
    pair.server.provider.script([Reply::say("got1").after(&gate)]);
    terminal.type_line("ask1");
    until("the request", || pair.server.provider.count() == 1);
    terminal.send(CTRL_D);
    assert_eq!(terminal.exit_code(), 0);
    pair.ssh_processes().into_iter().for_each(wait_for_death);
    gate.open();
    pair.assert_nothing_is_left();
    assert_has(&pair.server.run(&["sessions", "events", "pay"]).ok(), "got1");
    assert_eq!(pair.server.provider.count(), 1);
}

#[test]
#[ignore = "needs sshd"]
fn with_no_gateway_a_turn_that_waits_for_an_answer_keeps_no_process() {
    let pair = OverSsh::real().connected();
    pair.server.configure("tools.approval = 'ask'\nserver.reconnect_timeout = 1");
    let terminal = pair.laptop.terminal();
    pair.server.provider.script([shell("echo ran >> runs")]);
    terminal.type_line("ask1");
    terminal.wait_for("This is on laptop");
    terminal.signal(Signal::KILL);
    pair.assert_nothing_is_left();
    assert_eq!(pair.laptop.text_of("runs"), None);
}

fn kill_ssh_during_a_command(pair: &OverSsh) {
    let OverSsh { server, laptop, .. } = pair;
    let command = format!("echo ran >> runs; {WAIT_FOR_GO}; rm go waiting; echo built");
    let interrupt = || {
        laptop.pid_in("waiting");
        kill_ssh(pair);
        laptop.put("go", "");
    };
    server.provider.script([shell(&command)]);
    let print = laptop.start("ask1");
    interrupt();
    assert_eq!(print.finish().ok(), "got1");
    assert_has(&server.tool_result(), "built\n[exit status 0]");

    let mut terminal = laptop.terminal();
    server.provider.script([shell(&command), shell("echo on $MACHINE")]);
    terminal.type_line("ask2");
    interrupt();
    terminal.settled("got2");
    let results = server.provider.last().text();
    assert_eq!(results.matches("built\n[exit status 0]").count(), 2, "{results}");
    assert_has(&server.tool_result(), "on laptop");
    terminal.type_line("ask3");
    assert_eq!(markers(&terminal.settled("got3"), "got"), [1, 2, 3]);
    assert_eq!(laptop.text_of("runs").unwrap(), "ran\nran\n");
    terminal.send(CTRL_D);
    assert_eq!(terminal.exit_code(), 0);
    pair.assert_nothing_is_left();
}

#[test]
#[ignore = "needs sshd"]
fn a_command_outlasts_its_ssh_with_a_gateway() {
    let pair = OverSsh::real().connected();
    let _gateway = pair.server.gateway();
    kill_ssh_during_a_command(&pair);
}

#[test]
#[ignore = "needs sshd"]
fn a_command_outlasts_its_ssh_with_no_gateway() {
    kill_ssh_during_a_command(&OverSsh::real().connected());
}

#[test]
#[ignore = "needs sshd"]
fn ctrl_c_stops_the_turn_over_the_same_login() {
    let pair = OverSsh::real().connected();
    pair.server.provider.script([shell(WAIT_FOR_GO)]);
    // A terminal sends the signal to `ssh` too.
    let mut print = Pty::spawn(&pair.laptop.command(&["-p", "ask1"]));
    let command = pair.laptop.pid_in("waiting");
    print.send(CTRL_C);
    print.wait_for("Stopped");
    assert_eq!(print.exit_code(), 1);
    wait_for_death(command);
    pair.assert_nothing_is_left();
    assert_eq!((pair.ssh_processes().len(), pair.server.provider.count()), (2, 1));
}

#[test]
#[ignore = "needs sshd"]
fn ssh_asks_for_a_passphrase_and_ctrl_c_ends_the_question() {
    let pair = OverSsh::real();
    let mut lock = Command::new("ssh-keygen");
    lock.args(["-q", "-p", "-P", "", "-N", "herons nest", "-f"]).arg(pair.laptop.root.join("key"));
    assert!(lock.output().unwrap().status.success());
    // The shell stays, as a person's does: a terminal that closes would end `ssh` in any case.
    let connect = pair.laptop.command(&[]);
    let mut shell = Command::new("sh");
    shell.args(["-c", "trap : INT; while :; do \"$0\" connect \"$1\"; echo status $?; read again; done"]);
    shell.arg(connect.get_program()).arg(&pair.url);
    shell.envs(connect.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let terminal = Pty::spawn(&shell);
    terminal.wait_for("Enter passphrase");
    terminal.send(CTRL_C);
    terminal.wait_for("status 130");
    wait_for_death(pair.ssh_processes()[0]);

    terminal.type_line("again");
    terminal.wait_until("the next question", |screen| {
        screen.split_once("again").is_some_and(|(_, rest)| rest.contains("Enter passphrase"))
    });
    terminal.type_line("herons nest");
    terminal.wait_for("status 0");
    pair.assert_nothing_is_left();
}

#[test]
#[ignore = "needs sshd, and bash or zsh as the login shell"]
fn what_a_start_up_file_prints_is_skipped() {
    let pair = OverSsh::real();
    let noise = r"touch ~/project/sourced; seq 50000; seq 50000 >&2; printf 'Welcome\377 and no newline'";
    for file in ["../.bashrc", "../.zshenv"] {
        pair.server.put(file, noise);
    }
    let run = pair.laptop.run(&["--server", &pair.url, "-p", "ask1"]);
    assert_eq!((&*run.stdout, &*run.stderr), ("got1\n", ""));
    assert!(pair.server.text_of("sourced").is_some());
    pair.assert_nothing_is_left();
}

#[test]
#[ignore = "needs sshd"]
fn settings_that_are_meant_for_a_login_do_not_apply() {
    let pair = OverSsh::real();
    // sshd has this port, as an open login would.
    let taken = pair.url.trim_start_matches("ssh://");
    let for_logins = format!(
        "RequestTTY force\nRemoteCommand false\nExitOnForwardFailure yes\nLocalForward {taken} {taken}\n\
         ControlMaster auto\nControlPath shared\n"
    );
    pair.laptop.put("../ssh-config", for_logins + &pair.laptop.text_of("../ssh-config").unwrap());
    let pair = pair.connected();
    let _lender = pair.laptop.lend();
    assert!(!pair.laptop.workspace.join("shared").exists());
}

#[test]
#[ignore = "needs sshd"]
fn connect_says_what_is_wrong_on_the_server() {
    let pair = OverSsh::real();
    let connect = |url: &str| pair.laptop.run(&["connect", url]);
    assert_has(&connect(&format!("ssh://127.0.0.1:{}", free_port())).failed(1), "Connection refused");

    let moved = pair.server.root.join("my baton");
    std::fs::rename(pair.baton(), &moved).unwrap();
    assert_has(&connect(&pair.url).failed(2), "no `baton` on its PATH");
    assert_has(&connect(&format!("{}/~/nothing", pair.url)).failed(2), "~/nothing");
    // This Baton's answer to a command that it lacks is what an older one gives.
    pair.set_baton("\"$HOME/my baton\" \"$1-2\"");
    assert_has(&connect(&pair.url).failed(2), "too old");

    let with_path = format!("{}/~/my baton", pair.url);
    pair.server.configure("tools.approvl = 'off'");
    assert_has(&connect(&with_path).failed(2), "approvl");
    assert!(!pair.laptop.home.join("credentials/server.toml").exists());
    pair.server.unset("tools.approvl");
    connect(&with_path).ok();
    assert_eq!(pair.laptop.say("ask1"), "got1");
    pair.assert_nothing_is_left();
}

#[test]
#[ignore = "needs sshd"]
fn a_refused_key_is_explained_and_not_tried_again() {
    let pair = OverSsh::real().connected();
    let lender = pair.laptop.lend();
    pair.server.put("../authorized", "");
    kill_ssh(&pair);
    for refusal in [lender.finish().failed(2), pair.laptop.run(&["connect", &pair.url]).failed(2)] {
        assert_has(&refusal, "Permission denied (publickey)");
        assert_has(&refusal, "Check that `ssh` logs in there");
    }
    assert_eq!((pair.ssh_processes().len(), pair.sshd_log().matches("Accepted publickey").count()), (4, 2));
    pair.assert_nothing_is_left();
}
