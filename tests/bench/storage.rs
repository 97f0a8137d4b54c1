//! What a turn writes, and what a deletion and the expiry of old records give back.

use super::{answer_all, io_of_runs, time, with_users};
use crate::support::calls::{io_count, io_of};
use crate::support::fill::PAGE;
use crate::support::world::World;

/// Bytes sent to the disk's cache, bytes dropped from it unwritten, and bytes given to `write`, sockets included.
const COUNTERS: [&str; 3] = ["write_bytes", "cancelled_write_bytes", "wchar"];

fn counters(io: &str) -> [u64; 3] {
    COUNTERS.map(|name| io_count(io, name))
}

fn show(what: &str, totals: [u64; 3], turns: u64) {
    let each = COUNTERS
        .iter()
        .zip(totals)
        .map(|(name, bytes)| format!("{name} {:.1} kB", bytes as f64 / turns as f64 / 1e3));
    println!("{what}: {}", each.collect::<Vec<_>>().join(", "));
}

#[test]
#[ignore = "a benchmark"]
fn bytes_a_turn() {
    let world = World::new();
    let (telegram, users) = (world.add_telegram(), with_users(&world, 200));
    world.configure("telegram.sends_per_second = 1000000");
    world.say("ask1");
    let one_shot = world.command(&["-p", "ask1"]);
    show("`baton -p` alone, in a new session", counters(&io_of_runs(&one_shot, 200)), 200);

    let gateway = world.gateway();
    let written = || counters(&io_of(gateway.pid()));
    for (what, rounds) in [("a chat's first turn on Telegram", 1..2), ("a later turn on Telegram", 2..6)] {
        let before = written();
        for round in rounds.clone() {
            users.clone().for_each(|user| _ = answer_all(&telegram, user..user + 1, round));
        }
        let after = written();
        show(what, std::array::from_fn(|at| after[at] - before[at]), 200 * rounds.count() as u64);
    }
    show("`baton -p` beside a gateway, in a new session", counters(&io_of_runs(&one_shot, 200)), 200);
}

#[test]
#[ignore = "a benchmark"]
fn space_after_deleting() {
    let world = World::new();
    world.say("ask1");
    world.fill("kept", 1, 1000, PAGE);
    let size = || world.database_bytes() as f64 / 1e6;
    for (name, length) in [("long", 6000), ("short", 10)] {
        let before = size();
        world.fill(name, 1, length, PAGE);
        let (full, took) = (size(), time(world.command(&["sessions", "delete", &format!("{name}1")])));
        println!(
            "{length} messages: {before:.2} MB, {full:.2} MB with them, {:.2} MB after {took:.2?}",
            size()
        );
    }
}

#[test]
#[ignore = "a benchmark"]
fn a_year_of_records() {
    let world = World::new();
    world.say("ask1");
    // An input and a request a minute, for sessions that are gone, as a job's runs are.
    let minutes =
        "WITH n(i, at) AS (SELECT 1, unixepoch() UNION ALL SELECT i + 1, at - 60 FROM n WHERE i < 525600)";
    let sql = format!(
        "{minutes} INSERT INTO seen SELECT 'telegram:7000000001:1001:' || i, i, at * 1000 FROM n;
         {minutes} INSERT INTO requests (at, day, person, session, model, input, basis)
         SELECT at * 1000, date(at, 'unixepoch'), 'owner', 'run' || i, 'main/worker', 1, 'unknown' FROM n ORDER BY at"
    );
    world.database().execute_batch(&sql).unwrap();
    let total = || world.number("SELECT sum(input) FROM requests");
    let (before, full) = (total(), world.database_bytes() as f64 / 1e6);
    let took = time(world.command(&["sessions", "delete", "pay"]));
    assert_eq!(total(), before);
    println!(
        "a year's records: {full:.1} MB, and {:.1} MB after {took:.1?}",
        world.database_bytes() as f64 / 1e6
    );
}
