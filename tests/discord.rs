//! Discord: slash commands, where the bot answers, delivery, and being away.

mod commands;
mod delivery;
mod downtime;
mod places;

use crate::support::discord::{BOT, Discord};
use crate::support::world::{Process, World};

const CHANNEL: i64 = 42;

fn start() -> (World, Discord, Process) {
    let world = World::new();
    let discord = world.add_discord();
    let gateway = world.gateway();
    (world, discord, gateway)
}

fn mention(text: &str) -> String {
    format!("<@{BOT}> {text}")
}

/// Waits for the last answer and all before it, and checks that no call broke Discord's rules.
#[track_caller]
fn settle(world: &World, discord: &Discord, channel: i64, last: &str) {
    discord.wait_for(channel, last);
    world.settle();
}
