//! What event streams cost the gateway while nothing happens in their sessions.

use std::time::Instant;

use super::{LINE, cpu_time, idle_percent, median_ms, mib};
use crate::support::until;
use crate::support::world::World;

const STREAMS: u32 = 1000;
const TURNS: usize = 201;

#[test]
#[ignore = "a benchmark"]
fn a_thousand_idle() {
    let world = World::new();
    let api = world.add_api();
    world.fill("idle", STREAMS, 2, LINE);
    let gateway = world.gateway();
    let follow = |session: &str| {
        let mut events = api.get(&format!("/v1/sessions/{session}/events"));
        events.next("reply");
        events
    };
    let measure = |session: &str| {
        api.send(session, session, "hello");
        let (mut events, before) = (follow(session), cpu_time(&gateway));
        let turn = median_ms(TURNS, || {
            let started = Instant::now();
            api.send(session, &fastrand::u64(..).to_string(), "ask1");
            assert_eq!(events.next("reply")["text"], "got1");
            started.elapsed()
        });
        let cpu = cpu_time(&gateway).saturating_sub(before) / (TURNS as u32 + 1);
        let (idle, memory) = (idle_percent(&gateway), mib(&gateway, "VmRSS"));
        println!(
            "{session}: {memory:.1} MiB, {idle:.3}% of a core, a turn in {turn:.1} ms and {cpu:.1?} of CPU"
        );
        memory
    };

    println!();
    let without = measure("without");
    let mut streams: Vec<_> = (1..=STREAMS).map(|number| follow(&format!("idle{number}"))).collect();
    until("every stream to be on record", || {
        world.number("SELECT count(*) FROM watchers") == i64::from(STREAMS)
    });
    println!("{STREAMS} idle streams add {:.1} MiB", measure("with") - without);

    // A stream that had been dropped would have cost nothing.
    for (number, events) in (1..).zip(&mut streams) {
        api.send(&format!("idle{number}"), &format!("last{number}"), "ask2");
        assert_eq!(events.next("reply")["text"], "got2");
    }
}
