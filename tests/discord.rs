//! Discord: slash commands, where the bot answers, delivery, and being away.

mod commands;
mod content;
mod delivery;
mod downtime;
mod edits;
mod forwards;
mod limits;
mod manners;
mod places;
mod threads;

use crate::support::discord::{BOT, Discord};
use crate::support::provider::{Gate, Reply};
use crate::support::until;
use crate::support::world::{OWNER, Process, World};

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

/// Starts a turn in [`CHANNEL`] that runs until the gate opens.
fn occupy(world: &World, discord: &Discord) -> Gate {
    let gate = Gate::new();
    world.provider.script([Reply::say("got0").after(&gate)]);
    discord.write(OWNER, CHANNEL, &mention("ask0"));
    until("the request", || world.provider.count() == 1);
    gate
}

/// Waits for the last answer and all before it, and checks that no call broke Discord's rules.
#[track_caller]
fn settle(world: &World, discord: &Discord, channel: i64, last: &str) {
    discord.wait_for(channel, last);
    world.settle();
}

/// Waits until the gateway has saved its place in this many things of a kind: `channel`, `server`.
#[track_caller]
fn wait_for_cursors(world: &World, kind: &str, count: i64) {
    let (database, sql) = (world.database(), "SELECT count(*) FROM facts WHERE key LIKE '%/' || ? || '/%'");
    until("the cursors", || database.query_row(sql, [kind], |row| row.get(0)) == Ok(count));
}
