//! What checkpoints cost in a folder of 100,000 files, and the room that deleting their session gives back.

use std::process::Command;
use std::time::{Duration, Instant};

use super::{io_of_runs, median_ms, time};
use crate::support::calls::{assert_lacks, bytes_in, io_count, io_of, shell};
use crate::support::provider::Reply;
use crate::support::world::{Process, World};

const FILES: usize = 100_000;
const CHANGED: [usize; 5] = [7, 25_000, 50_000, 75_000, 99_999];
const RUNS: usize = 9;

fn path(number: usize) -> String {
    format!("part{}/unit{}/file{number}.txt", number / 1000, number / 20)
}

fn content(number: usize) -> String {
    number.to_string().repeat(200)
}

fn git(world: &World, arguments: &str) -> Duration {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]);
    git.args(arguments.split(' ')).current_dir(&world.workspace);
    time(git)
}

/// What it passed to `write`, or the pages that it made dirty if those are more.
fn written(io: &str) -> u64 {
    io_count(io, "wchar").max(io_count(io, "write_bytes"))
}

/// The time that a turn with this command takes, and the bytes that it writes.
fn one_shot(world: &World, command: &str) -> (Duration, u64) {
    world.provider.script([shell(command)]);
    let started = Instant::now();
    let io = io_of_runs(&world.command(&["-s", "pay", "-p", "go"]), 1);
    (started.elapsed(), written(&io))
}

/// Ends with the files as they were, by a rollback. `start` follows each change of the settings, since a running
/// gateway would take a while to notice one.
fn measure<Turn>(world: &World, place: &str, git_status: f64, start: impl Fn() -> Turn)
where
    Turn: Fn(&str) -> (Duration, u64),
{
    let change = CHANGED.map(|number| format!("echo more >> {}", path(number))).join("; ");
    world.configure("checkpoints.enabled = false");
    let turn = start();
    let without = median_ms(RUNS, || turn("true").0);
    drop(turn);
    world.configure("checkpoints.enabled = true");
    let turn = start();
    for (what, command) in [("no change", "true"), ("5 files changed", &change)] {
        let mut most = 0;
        let with = median_ms(RUNS, || {
            let (took, bytes) = turn(command);
            most = most.max(bytes);
            took
        });
        let (added, kb) = (with - without, most / 1000);
        println!(
            "  {place}, {what}: adds {added:.0} ms, {:.2} times git status; {kb} kB at most",
            added / git_status
        );
    }
    world.say(&format!("/rollback {}", RUNS + 1));
    assert!(CHANGED.into_iter().all(|number| world.text_of(&path(number)) == Some(content(number))));
}

#[test]
#[ignore = "a benchmark"]
fn a_hundred_thousand_files() {
    let world = World::new();
    let api = world.add_api();
    (0..FILES).for_each(|number| drop(world.put(&path(number), content(number))));
    // Both tools read a file again while it is as new as their last look at it.
    std::thread::sleep(Duration::from_secs(3));
    for arguments in ["init", "add .", "commit -qm files"] {
        git(&world, arguments);
    }
    let git_status = median_ms(RUNS, || git(&world, "status --porcelain"));
    println!("100,000 files: git status takes {git_status:.0} ms");

    let in_gateway = |gateway: &Process, command: &str| {
        let so_far = || written(&io_of(gateway.pid()));
        let latest =
            world.number("SELECT max(seq) FROM entries JOIN sessions s ON s.id = session WHERE name = 'pay'");
        let mut events = api.get(&format!("/v1/sessions/pay/events?after={latest}"));
        world.provider.script([shell(command), Reply::say("done")]);
        let (before, started) = (so_far(), Instant::now());
        api.send("pay", &world.provider.count().to_string(), "go");
        assert_eq!(events.next("reply")["text"], "done");
        (started.elapsed(), so_far() - before)
    };
    for kind in ["a git repository", "a plain folder"] {
        let (first, _) = one_shot(&world, "true");
        // On a slow disk the first runs out of time.
        let mut more = 0;
        while more < 100 && world.say("/rollback").contains("past the limits") {
            one_shot(&world, "true");
            more += 1;
        }
        let kept = bytes_in(&world.home.join("checkpoints")) / 1_000_000;
        println!(
            "{kind}: the first turn takes {first:.1?}, {more} more cover the rest, and {kept} MB are kept"
        );
        assert_lacks(&world.say("/rollback"), "past the limits");
        measure(&world, "-p", git_status, || |command: &str| one_shot(&world, command));
        measure(&world, "gateway", git_status, || {
            let gateway = world.gateway();
            move |command: &str| in_gateway(&gateway, command)
        });

        let took = time(world.command(&["sessions", "delete", "pay"]));
        let left = bytes_in(&world.home.join("checkpoints"));
        println!("  deleting the session takes {took:.1?}, and leaves {left} bytes of checkpoints");
        std::fs::remove_dir_all(world.workspace.join(".git")).ok();
    }
}
