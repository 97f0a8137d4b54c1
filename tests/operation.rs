//! Running day and night: limits, a database that refuses, signals, logs and the monitor.

use rustix::process::Signal;

use crate::support::provider::{Gate, Reply};
use crate::support::server::RUNTIME;
use crate::support::telegram::Fault;
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, Process, World};

#[test]
fn a_second_gateway_is_refused() {
    let world = World::new();
    let _gateway = world.gateway();
    assert!(world.run(&["gateway"]).failed(2).contains("already running"));
}

#[test]
fn sigterm_leaves_the_turn_for_the_next_gateway_however_often() {
    let world = World::new();
    let (telegram, never) = (world.add_telegram(), Gate::new());
    world.provider.script((0..4).map(|_| Reply::say("never").after(&never)));
    telegram.write(OWNER, "ask1");
    for attempt in 1..=4 {
        let gateway = world.gateway();
        until("the request", || world.provider.count() == attempt);
        gateway.signal(Signal::TERM);
        gateway.finish().ok();
    }
    let _gateway = world.gateway();
    telegram.wait_for(OWNER, "got1");
    assert_eq!(world.provider.last().asked(), [1]);
}

#[test]
fn a_locked_database_acknowledges_nothing_until_it_is_free() {
    let world = World::new();
    let telegram = world.add_telegram();
    let mut gateway = world.gateway();
    let lock = world.database();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    telegram.write(OWNER, "ask1");
    gateway.wait_for_log("state.db");
    assert_eq!((telegram.unacknowledged(), world.provider.count()), (1, 0));
    drop(lock);
    telegram.wait_for(OWNER, "got1");
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_loses_neither_a_message_nor_a_reply() {
    let world = World::new();
    let (telegram, gate) = (world.add_telegram(), Gate::new());
    world.provider.script([Reply::say("got1").after(&gate)]);
    let mut gateway = world.gateway();
    telegram.write(OWNER, "ask1");
    until("the request", || world.provider.count() == 1);

    gateway.set_disk_full(true);
    gate.open();
    gateway.wait_for_log("cannot write to state.db");
    telegram.write(OWNER, "ask2");
    let polls = telegram.polls();
    until("another poll", || telegram.polls() > polls);
    assert_eq!((telegram.unacknowledged(), telegram.screen(OWNER).as_str()), (1, ""));

    gateway.set_disk_full(false);
    telegram.wait_for(OWNER, "got2");
    assert!(telegram.screen(OWNER).contains("got1"));
    assert_eq!(world.provider.count(), 2);
}

#[test]
fn each_limit_gives_a_clear_refusal() {
    let world = World::new();
    world.configure("limits = { message_bytes = 100, queue_length = 2, concurrent_turns = 1, member_messages_per_minute = 1 }");
    let (telegram, gate) = (world.add_telegram(), Gate::new());
    world.provider.script([Reply::say("got1").after(&gate)]);
    let _gateway = world.gateway();
    assert!(world.start(&"x".repeat(101)).finish().failed(2).contains("limits.message_bytes"));
    for text in ["ask1", "ask2", "ask3"] {
        telegram.write(OWNER, text);
    }
    telegram.wait_for(OWNER, "limits.queue_length");
    for text in ["ask4", "ask5", "ask6"] {
        telegram.write(MEMBER, text);
    }
    telegram.wait_for(MEMBER, "in a minute");
    assert!(telegram.screen(MEMBER).contains("limits.concurrent_turns"));
    gate.open();
    world.settle();
    assert_eq!((world.provider.last().asked(), telegram.messages(MEMBER).len()), (vec![1, 2], 2));
}

#[test]
#[cfg(target_os = "linux")]
fn the_gateway_raises_its_limit_of_open_files_and_commands_keep_the_old_one() {
    use std::os::unix::process::CommandExt;

    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    const LOW: u64 = 100;
    let world = World::new();
    let (api, telegram) = (world.add_api(), world.add_telegram());
    let mut command = world.command(&["gateway"]);
    let low = Rlimit { current: Some(LOW), ..getrlimit(Resource::Nofile) };
    // SAFETY: between fork and exec the closure only makes a system call.
    unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Nofile, low)?)) };
    let mut gateway = Process::start(command);
    gateway.wait_for_log("Telegram is connected");

    api.send("idle", "1", "ask1");
    let streams: Vec<_> = (0..LOW).map(|_| api.get("/v1/sessions/idle/events")).collect();
    assert!(streams.iter().all(|stream| stream.status == 200));
    world.settle();
    let printed =
        world.call_from(&telegram, OWNER, OWNER, crate::support::calls::shell("echo limit=$(ulimit -n)."));
    assert!(printed.contains(&format!("limit={LOW}.")), "{printed}");
}

fn get(gateway: &Process, path: &str) -> (u16, String) {
    let log = gateway.log();
    let url = log.split_whitespace().find(|word| word.starts_with("http://127.0.0.1:")).unwrap();
    RUNTIME.block_on(async {
        let response = reqwest::get(format!("{url}{path}")).await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    })
}

#[test]
fn the_monitor_counts_turns() {
    let world = World::new();
    world.configure("monitor.listen = 0");
    let telegram = world.add_telegram();
    world.provider.script([Reply::error(503, "Overloaded")]);
    let gateway = world.gateway();
    telegram.write(OWNER, "ask1");
    telegram.wait_for(OWNER, "got1");
    assert_eq!(get(&gateway, "/healthz"), (200, "ok\n".into()));
    let (_, metrics) = get(&gateway, "/metrics");
    for line in [
        "baton_turns_total 1",
        "baton_provider_faults_total{reason=\"overloaded\"} 1",
        "baton_platform_up{platform=\"telegram\"} 1",
    ] {
        assert!(metrics.lines().any(|found| found == line), "{line} is not in {metrics}");
    }
}

#[test]
fn the_monitor_reports_a_quiet_platform_and_a_stuck_outbox() {
    let world = World::new();
    world.configure("monitor = { listen = 0, unhealthy_after = '200ms' }");
    let telegram = world.add_telegram();
    telegram.fail("sendMessage", [Fault::Flood(1000)]);
    let gateway = world.gateway();
    telegram.write(OWNER, "ask1");
    until("both problems", || {
        let (status, text) = get(&gateway, "/healthz");
        status == 503 && text.contains("Telegram has gone quiet") && text.contains("the outbox is stuck")
    });
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_meets_a_full_disk_is_a_failure() {
    let world = World::new();
    for arguments in [&["-s", "pay", "-p", "ask1"][..], &["sessions", "export", "pay"]] {
        let full = std::fs::File::create("/dev/full").unwrap();
        let run = world.command(arguments).stdout(full).output().unwrap();
        assert_eq!(run.status.code(), Some(1), "{arguments:?}");
        assert!(String::from_utf8_lossy(&run.stderr).contains("incomplete"));
    }
}
