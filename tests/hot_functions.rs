//! The work from which `scripts/link/update` learns which functions a usual day runs.

use rustix::process::Signal;

use crate::support::world::{OWNER, World};

#[test]
#[ignore = "a workload for a profiler"]
fn starting_idling_and_a_plain_turn() {
    let world = World::new();
    let telegram = world.add_telegram();
    let gateway = world.gateway();
    telegram.write(OWNER, "ask1");
    telegram.wait_for(OWNER, "got1");
    // The checks that a gateway makes every few seconds belong to it too.
    std::thread::sleep(std::time::Duration::from_secs(6));
    gateway.signal(Signal::TERM);
    gateway.finish().ok();

    assert_eq!(world.say("ask2").trim(), "got2");

    let discord = world.add_discord();
    let (gateway, chat) = (world.gateway(), discord.dm(OWNER));
    discord.write(OWNER, chat, "ask3");
    discord.wait_for(chat, "got3");
    gateway.signal(Signal::TERM);
    gateway.finish().ok();
}
