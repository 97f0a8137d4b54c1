//! The benchmarks that `scripts/bench` runs on a release build. They print figures, and fail only
//! on a wrong answer. They read /proc, so they need Linux.

mod checkpoints;
mod crowd;
mod drafts;
mod large_file;
mod latency;
mod long_task;
mod page;
mod remote;
mod shell;
mod side_by_side;
mod storage;
mod streams;

use std::ops::Range;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::support::fill::PAGE;
use crate::support::provider::echo;
use crate::support::telegram::Telegram;
use crate::support::world::{Process, World};

const FIRST_USER: i64 = 10_000;

fn with_users(world: &World, count: i64) -> Range<i64> {
    let users = FIRST_USER..FIRST_USER + count;
    world.configure(&users.clone().map(|id| format!("users.user{id}.telegram = {id}\n")).collect::<String>());
    users
}

fn median_ms(runs: usize, mut run: impl FnMut() -> Duration) -> f64 {
    run();
    let mut times: Vec<_> = (0..runs).map(|_| run()).collect();
    times.sort();
    times[runs / 2].as_secs_f64() * 1000.0
}

fn time(mut command: Command) -> Duration {
    let started = Instant::now();
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    started.elapsed()
}

/// The `/proc/PID/io` of a shell that runs it so often. A shell's counters include those of its children.
fn io_of_runs(baton: &Command, runs: u64) -> String {
    let script = format!("for _ in $(seq {runs}); do \"$@\" >/dev/null || exit; done; cat /proc/$$/io");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, "sh"]).arg(baton.get_program()).args(baton.get_args());
    shell.env_clear().envs(baton.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output = shell.current_dir(baton.get_current_dir().unwrap()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// From the moment that the users write until the last has the reply.
fn answer_all(telegram: &Telegram, users: Range<i64>, number: i64) -> Duration {
    let started = Instant::now();
    users.clone().for_each(|user| telegram.write(user, &format!("ask{number}")));
    users.map(|user| telegram.wait_for(user, &format!("got{number}")).at).max().unwrap() - started
}

fn mib(process: &Process, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.pid())).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}

fn cpu_time(process: &Process) -> Duration {
    cpu_time_of(process.pid())
}

fn cpu_time_of(pid: u32) -> Duration {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let stats =
        threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("schedstat")).ok());
    stats.map(|stat| Duration::from_nanos(stat.split(' ').next().unwrap().parse().unwrap())).sum()
}

/// Its share of one core, once it has settled.
fn idle_percent(process: &Process) -> f64 {
    const WATCHED: Duration = Duration::from_secs(30);
    std::thread::sleep(Duration::from_secs(2));
    let before = cpu_time(process);
    std::thread::sleep(WATCHED);
    cpu_time(process).saturating_sub(before).div_duration_f64(WATCHED) * 100.0
}

#[test]
#[ignore = "a benchmark"]
fn idle() {
    let world = World::new();
    let _platforms = (world.add_telegram(), world.add_discord());
    let share = idle_percent(&world.gateway());
    println!("idle gateway on both platforms: {share:.3}% of a core");
}

#[test]
#[ignore = "a benchmark"]
fn a_thousand_chats() {
    for (pacing, sends_per_second) in [("Telegram's 30 sends a second", 30), ("no send limit", 1_000_000)] {
        let world = World::new();
        let (telegram, users) = (world.add_telegram(), with_users(&world, 1000));
        world.configure(&format!("telegram.sends_per_second = {sends_per_second}"));
        world.provider.answer(|request| echo(request).delayed(Duration::from_secs(2)));
        let gateway = world.gateway();
        let took = answer_all(&telegram, users, 1);
        let (cpu, peak) = (cpu_time(&gateway), mib(&gateway, "VmHWM"));
        println!(
            "1,000 chats on a 2 s model, {pacing}: {took:.2?}, {cpu:.2?} of Baton's CPU, peak {peak:.0} MiB"
        );
    }
}

#[test]
#[ignore = "a benchmark"]
fn fifty_thousand_turns() {
    let world = World::new();
    let (telegram, users) = (world.add_telegram(), with_users(&world, 2000));
    world.configure("telegram.sends_per_second = 1000000");
    let (gateway, started) = (world.gateway(), Instant::now());
    for round in 1..=25 {
        for first in users.clone().step_by(200) {
            answer_all(&telegram, first..first + 200, round);
            world.provider.take_requests();
        }
        if round % 5 == 0 {
            println!("after {} turns: {:.1} MiB", round * 2000, mib(&gateway, "VmRSS"));
        }
    }
    let (rate, cpu) = (50_000.0 / started.elapsed().as_secs_f64(), cpu_time(&gateway) / 50_000);
    println!("{rate:.0} turns a second beside the fakes, at {cpu:.2?} of Baton's CPU a turn");
}

/// SQL for the text of message `i`.
const LINE: &str = "'message ' || i || ' of ' || id || ', about as long as a line of chat tends to be'";

#[test]
#[ignore = "a benchmark"]
fn a_large_store() {
    let (empty, large) = (World::new(), World::new());
    for (world, sessions, length) in [(&empty, 1, 2), (&large, 10_000, 100)] {
        world.say("/status");
        world.fill("old", sessions, length, LINE);
        world.fill("long", 1, if sessions == 1 { 2 } else { 100_000 }, LINE);
        world.run(&["-r", "long1", "-p", "/compress"]).ok();
    }
    for (what, session, text) in [
        ("a turn", "old1", "ask1"),
        ("a resume", "pay", "/resume old1"),
        ("/sessions", "pay", "/sessions"),
        ("a turn after 100,000 compressed messages", "long1", "ask1"),
    ] {
        let [empty, large] =
            [&empty, &large].map(|world| median_ms(21, || time(world.command(&["-r", session, "-p", text]))));
        println!("{what}: {empty:.1} ms on an empty store, {large:.1} ms on a million messages");
    }
}

#[test]
#[ignore = "a benchmark"]
fn a_long_session() {
    let world = World::new();
    world.say("ask1");
    world.fill("long", 1, 6000, PAGE);
    let _gateway = world.gateway();
    for arguments in [&["-r", "long1", "-p", "/fork copy"][..], &["sessions", "delete", "long1"]] {
        let command = world.command(arguments);
        let work = std::thread::spawn(|| time(command));
        let mut slowest = Duration::ZERO;
        while !work.is_finished() {
            slowest = slowest.max(time(world.command(&["-p", "ask1"])));
        }
        let took = work.join().unwrap();
        println!("{arguments:?} on 6,000 messages: {took:.2?}; the slowest turn beside it: {slowest:.0?}");
    }
}
