//! Slack: its tokens, its socket, what it sends and takes, and being away.

mod commands;
mod connection;
mod delivery;
mod downtime;
mod files;
mod outside;
mod places;

use crate::support::provider::{Gate, Reply};
use crate::support::slack::{BOT, Slack};
use crate::support::until;
use crate::support::world::{OWNER, Process, World};

fn start() -> (World, Slack, Process) {
    let world = World::new();
    let slack = world.add_slack();
    world.configure("slack.previews = false");
    let gateway = world.gateway();
    (world, slack, gateway)
}

fn mention(text: &str) -> String {
    format!("<@{BOT}> {text}")
}

/// Starts a turn in the owner's direct chat that runs until the gate opens.
fn occupy(world: &World, slack: &Slack) -> Gate {
    let gate = Gate::new();
    world.provider.script([Reply::say("got0").after(&gate)]);
    slack.write(OWNER, &slack.dm(OWNER), "ask0");
    until("the request", || world.provider.count() == 1);
    gate
}

/// Waits for the last answer and all before it.
#[track_caller]
fn settle(world: &World, slack: &Slack, channel: &str, thread: Option<&str>, last: &str) {
    slack.wait_for(channel, thread, last);
    world.settle();
}

/// How many of the adapter's saved keys and values hold this text.
fn saved(world: &World, text: &str) -> i64 {
    world.number(&format!("SELECT count(*) FROM facts WHERE key || value LIKE 'adapter/slack/%{text}%'"))
}
