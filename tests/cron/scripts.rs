//! Jobs that run a script and no model.

use rustix::process::Signal;

use super::{add, cron, history_with, lines};
use crate::support::until;
use crate::support::world::{OWNER, World};

/// Writes its process id, and holds out until the test makes the file `go`.
pub const WAITS: &str = "echo $$ >> pids; until [ -e go ]; do sleep 0.05; done; echo finished";

pub fn is_alive(pid: &str) -> bool {
    let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    state.first().is_some_and(|state| *state != b'Z')
}

#[test]
fn output_arrives_exactly_and_empty_output_is_silent() {
    const OUTPUT: &str = "# disk <ok> 5*3*2 & _x_\n  `two`  spaces";
    let world = World::new();
    let (telegram, discord) = (world.add_telegram(), world.add_discord());
    let script = format!("echo '{OUTPUT}'; echo noise >&2");
    let _gateway = world.gateway();
    add(&world, "quiet", "in 1s", &["--script", "echo; echo noise >&2"]);
    add(&world, "report", "in 1s", &["--script", &script]);
    add(&world, "there", "in 1s", &["--script", "echo 5*3*2", "--deliver", "discord"]);
    add(&world, "kept", "in 1s", &["--script", "echo unsent", "--deliver", "none"]);
    history_with(&world, "quiet", "silent");
    history_with(&world, "kept", "unsent");
    discord.wait_for(discord.dm(OWNER), r"5\*3\*2");
    telegram.wait_for(OWNER, "disk");
    world.settle();
    assert_eq!((telegram.screen(OWNER).trim_end(), world.provider.count()), (OUTPUT, 0));
}

#[test]
fn a_failure_alerts_once_and_again_after_a_recovery() {
    let world = World::new();
    let telegram = world.add_telegram();
    let script = "echo >> runs; [ $(wc -l < runs) = 4 ] || { echo \"no route at $$\" >&2; exit 3; }";
    add(&world, "ping", "every 1s", &["--script", script]);
    let _gateway = world.gateway();
    until("seven runs", || lines(&world, "runs").len() >= 7);
    cron(&world, &["pause", "ping"]);
    world.settle();
    let alerts = telegram.messages(OWNER);
    assert_eq!(alerts.len(), 2, "{alerts:?}");
    assert!(
        alerts.iter().all(|alert| alert.text.contains("exit status 3") && alert.text.contains("no route"))
    );
    assert!(cron(&world, &["history"]).matches("failed").count() >= 5);
}

#[test]
fn a_time_out_kills_the_script_and_alerts_with_standard_error() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    add(&world, "slow", "in 1s", &["--script", &format!("echo stuck >&2; {WAITS}"), "--timeout", "2s"]);
    assert!(telegram.wait_for(OWNER, "timed out after 2").text.contains("stuck"));
    assert!(!is_alive(&lines(&world, "pids")[0]));
}

#[test]
fn runs_never_overlap_and_removing_the_job_ends_its_run() {
    let world = World::new();
    let _gateway = world.gateway();
    add(&world, "slow", "every 1s", &["--script", WAITS]);
    assert!(history_with(&world, "slow", "skipped 2 times").contains("The previous run had not ended"));
    assert!(world.run(&["cron", "run", "slow"]).failed(1).contains("running already"));
    let pids = lines(&world, "pids");
    assert_eq!(pids.len(), 1);
    assert!(is_alive(&pids[0]));
    cron(&world, &["remove", "slow"]);
    until("the script to be killed", || !is_alive(&pids[0]));
}

#[test]
fn a_job_runs_from_the_command_line_with_no_gateway() {
    let world = World::new();
    let telegram = world.add_telegram();
    add(&world, "where", "@yearly", &["--script", "basename \"$PWD\""]);
    add(&world, "ask", "@yearly", &["--prompt", "ask1"]);
    add(&world, "broken", "@yearly", &["--script", "echo oops >&2; false", "--deliver", "none"]);
    let run = world.run(&["cron", "run", "where"]);
    assert!(run.stderr.contains("No gateway is running"), "{run:?}");
    assert_eq!((run.ok(), cron(&world, &["run", "ask"])), ("project".into(), "got1".into()));
    assert!(world.run(&["cron", "run", "broken"]).failed(1).contains("exit status 1\noops"));
    let _gateway = world.gateway();
    world.settle();
    assert_eq!(telegram.screen(OWNER).split_whitespace().collect::<Vec<_>>(), ["project", "got1"]);
}

#[test]
fn a_run_from_the_command_line_that_is_cut_short_does_not_block_the_next() {
    let world = World::new();
    add(&world, "slow", "@yearly", &["--script", WAITS]);
    for (runs, signal) in [(1, Signal::INT), (2, Signal::KILL)] {
        let run = world.spawn(&["cron", "run", "slow"]);
        until("the script", || lines(&world, "pids").len() == runs);
        run.signal(signal);
        assert_ne!(run.finish().code, Some(0));
    }
    std::fs::write(world.workspace.join("go"), "").unwrap();
    assert_eq!(cron(&world, &["run", "slow"]), "finished");
    assert_eq!(cron(&world, &["history"]).matches("interrupted").count(), 2);
}
