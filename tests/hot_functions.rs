//! The work from which `scripts/link/update` learns which functions a usual day runs, the most usual first.

use std::time::Duration;

use rustix::process::Signal;

use crate::support::world::{OWNER, World};

/// The profiler writes nothing for a process that is killed.
fn with_gateway(world: &World, work: impl FnOnce()) {
    let gateway = world.gateway();
    work();
    gateway.signal(Signal::TERM);
    gateway.finish().ok();
}

#[test]
#[ignore = "a workload for a profiler"]
fn idling_and_plain_turns() {
    let world = World::new();
    let telegram = world.add_telegram();
    // Long enough for the checks that a gateway makes every few seconds.
    with_gateway(&world, || std::thread::sleep(Duration::from_secs(6)));
    with_gateway(&world, || {
        telegram.write(OWNER, "ask1");
        telegram.wait_for(OWNER, "got1");
    });
    assert_eq!(world.say("ask2").trim(), "got2");

    let discord = world.add_discord();
    let chat = discord.dm(OWNER);
    with_gateway(&world, || {
        discord.write(OWNER, chat, "ask3");
        discord.wait_for(chat, "got3");
    });
}
