//! Commands that run long, print much, or leave something behind.

use serde_json::json;

use crate::support::calls::{assert_has, assert_lacks, in_background, is_alive, shell, wait_for_death};
use crate::support::provider::Reply;
use crate::support::world::{OWNER, World};

/// One child ignores SIGTERM. The other leaves the session and drops its environment.
const TREE: &str = "sh -c 'trap \"\" TERM; echo $$ > deaf; sleep 120' &
    (setsid env -i /bin/sh -c 'echo $$ > stray; sleep 120' &) ; wait";

fn tree(world: &World) -> [u32; 2] {
    ["deaf", "stray"].map(|file| world.pid_in(file))
}

#[test]
fn both_streams_and_the_status_come_back_and_nothing_waits_for_input() {
    let world = World::new();
    assert_eq!(
        world.shell("echo a; echo b >&2; cat; printf 'c\\xff'; exit 3"),
        "a\nb\nc\u{fffd}\n[exit status 3]"
    );
}

#[test]
fn a_child_that_detaches_at_once_is_found_and_stopped() {
    let world = World::new();
    let detach = "(setsid env -i /bin/sh -c 'sleep 120 & echo $! > stray' &) > /dev/null 2>&1";
    assert_has(&world.shell(&format!("{detach}; until [ -s stray ]; do :; done")), "left running is job");
    wait_for_death(world.pid_in("stray"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_short_command_does_not_look_at_other_processes() {
    use crate::support::calls::{Bystanders, io_count, io_of};
    let world = World::new();
    let telegram = world.add_telegram();
    let gateway = world.gateway();
    let reads = || io_count(&io_of(gateway.pid()), "syscr");
    let reads_of_a_turn = |_| {
        let before = reads();
        world.call_from(&telegram, OWNER, OWNER, shell("true"));
        reads() - before
    };
    let _bystanders = Bystanders::start(300);
    // A look at a process takes four reads. Whatever starts during the command does get one.
    let fewest = (0..5).map(reads_of_a_turn).min().unwrap();
    assert!(fewest < 900, "{fewest} reads");
}

#[test]
fn runs_that_leave_a_process_behind_do_not_pile_up_records() {
    let world = World::new();
    world.say("ask1");
    let old = "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 60)
               INSERT INTO processes (tag, session, runner, command, started_at, ending)
               SELECT i, id, 1, 'old', 0, 'stopped' FROM n, sessions";
    world.configure("checkpoints.enabled = false");
    world.database().execute(old, []).unwrap();
    let output = world.put("../state/output/1", "old");
    world.provider.script([in_background("sleep 120")]);
    world.say("go");
    assert!(world.number("SELECT count(*) FROM processes") <= 50 && !output.exists());
}

#[test]
fn what_was_stopped_when_baton_exited_keeps_its_output() {
    let world = World::new();
    assert_has(&world.shell("echo started; sleep 120 > /dev/null 2>&1 &"), "job 1");
    assert_has(&world.call("jobs", json!({"action": "read", "id": 1})), "started\n");
}

#[test]
fn a_time_out_kills_the_whole_tree_and_keeps_the_output() {
    let world = World::new();
    let result = world.call("shell", json!({"command": format!("echo begun; {TREE}"), "timeout_s": 2}));
    assert_eq!(result, "begun\n[timed out after 2 s]");
    assert!(!tree(&world).into_iter().any(is_alive));
}

#[test]
fn background_jobs_are_listed_read_and_killed_within_their_session() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    let call = |call| world.call_from(&telegram, OWNER, OWNER, call);
    let jobs = |arguments| call(Reply::call("jobs", arguments));
    assert_has(&call(in_background(&format!("echo serving; {TREE}"))), "Started job 1.");
    let pids = tree(&world);
    call(in_background("echo brief; exit 4"));
    telegram.wait_for(OWNER, "exit status 4");
    assert_has(&jobs(json!({"action": "read", "id": 2, "wait_s": 60})), "(exit status 4)");
    assert_has(&jobs(json!({"action": "list"})), "Job 1 (running");
    assert_has(&jobs(json!({"action": "read", "id": 1})), "\nserving\n");
    assert_has(&world.call("jobs", json!({"action": "kill", "id": 1})), "no job 1");
    assert!(pids.into_iter().all(is_alive));
    assert_eq!(jobs(json!({"action": "kill", "id": 1})), "Killed.");
    assert!(!pids.into_iter().any(is_alive));
}

#[test]
fn stop_from_another_surface_ends_the_turn_and_every_tree_of_the_session() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    telegram.write(OWNER, "/new other");
    world.call_from(&telegram, OWNER, OWNER, in_background("echo $$ > bystander; sleep 120"));
    world.provider.script([in_background(TREE), shell("echo $$ > front; sleep 120")]);
    let terminal = world.start("go");
    let (pids, front) = (tree(&world), world.pid_in("front"));
    telegram.write(OWNER, "/resume pay");
    telegram.write(OWNER, "/stop");
    assert_has(&terminal.finish().failed(1), "Stopped");
    pids.into_iter().chain([front]).for_each(wait_for_death);
    assert!(is_alive(world.pid_in("bystander")));
    world.run(&["-r", "other", "-p", "/stop"]).ok();
    assert!(!is_alive(world.pid_in("bystander")));
}

#[test]
fn after_a_crash_leftovers_are_killed_and_no_call_runs_again() {
    let world = World::new();
    let telegram = world.add_telegram();
    let gateway = world.gateway();
    let calls =
        shell(&format!("echo ran >> runs; {TREE}")).and_call("shell", json!({"command": "touch second"}));
    world.provider.script([calls]);
    telegram.write(OWNER, "ask1");
    let pids = tree(&world);
    gateway.crash();
    assert!(pids.into_iter().all(is_alive));

    let _gateway = world.gateway();
    telegram.wait_for(OWNER, "got1");
    assert!(!pids.into_iter().any(is_alive));
    assert_has(&world.tool_result(), "Outcome unknown");
    assert_eq!((world.text_of("runs").unwrap().as_str(), world.text_of("second")), ("ran\n", None));
}

#[test]
fn any_terminal_cleans_up_after_a_crash() {
    let world = World::new();
    world.provider.script([shell(TREE)]);
    let terminal = world.start("go");
    let pids = tree(&world);
    terminal.crash();
    world.run(&["-p", "hello"]).ok();
    assert!(!pids.into_iter().any(is_alive));
}

#[test]
fn jobs_end_with_the_baton_that_started_them() {
    let world = World::new();
    world.provider.script([in_background(TREE), shell("until [ -s deaf -a -s stray ]; do sleep 0.02; done")]);
    world.say("go");
    assert!(!tree(&world).into_iter().any(is_alive));
}

#[test]
fn huge_output_keeps_its_ends_in_bounded_memory_and_can_be_paged() {
    let world = World::new();
    let telegram = world.add_telegram();
    let gateway = world.gateway();
    let call = |call| world.call_from(&telegram, OWNER, OWNER, call);
    let result = call(shell("seq 100000; yes filler | head -c 200M; echo; echo THE-END"));
    assert!(result.starts_with("1\n2\n") && result.len() < 17_000, "{} bytes", result.len());
    assert_has(&result, "THE-END\n[exit status 0; page through the first 16 MiB with jobs, id 1]");
    assert_lacks(&result, "\n50000\n");
    let page = call(Reply::call("jobs", json!({"action": "read", "id": 1, "offset": 288_888})));
    assert_has(&page, "\n50000\n50001\n");
    assert_has(&page, "Continue with offset 304");

    assert!(world.home.join("output/1").metadata().unwrap().len() < 17 << 20);
    let status = std::fs::read_to_string(format!("/proc/{}/status", gateway.pid())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    assert!(peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() < 120_000, "{peak}");
}
