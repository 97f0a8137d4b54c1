//! 10,000 chats at once, with the settings that the manual names for that.

use std::time::{Duration, Instant};

use super::{cpu_time, mib, with_users};
use crate::support::provider::{Gate, echo};
use crate::support::until;
use crate::support::world::World;

const CHATS: usize = 10_000;

/// With `held`, no reply begins before the last request has come. Otherwise the first are over by then.
fn answer_a_crowd(held: bool) {
    let world = World::new();
    let (telegram, users) = (world.add_telegram(), with_users(&world, CHATS as i64));
    world.configure(&format!("limits.concurrent_turns = {CHATS}\ntelegram.sends_per_second = 1000000"));
    let gate = Gate::new();
    let all_asked = gate.clone();
    world.provider.answer(move |request| echo(request).delayed(Duration::from_secs(2)).after(&gate));
    if !held {
        all_asked.open();
    }
    let (gateway, started) = (world.gateway(), Instant::now());
    users.clone().for_each(|user| telegram.write(user, "ask1"));
    let mut asked = 0;
    while asked < CHATS {
        until("more requests", || world.provider.count() > 0);
        asked += world.provider.take_requests().len();
    }
    all_asked.open();
    let took = users.map(|user| telegram.wait_for(user, "got1").at).max().unwrap() - started;
    assert_eq!(asked + world.provider.count(), CHATS, "some requests had to be made again");
    let (cpu, peak) = (cpu_time(&gateway), mib(&gateway, "VmHWM"));
    println!("{CHATS} chats all answered in {took:.1?}, {cpu:.1?} of Baton's CPU, peak {peak:.0} MiB");
}

#[test]
#[ignore = "a benchmark"]
fn on_a_model_that_takes_two_seconds() {
    answer_a_crowd(false);
}

#[test]
#[ignore = "a benchmark"]
fn all_waiting_at_the_same_time() {
    answer_a_crowd(true);
}
