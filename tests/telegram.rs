//! Telegram: taking messages in, delivering replies, groups, and who is served.

mod delivery;
mod edits;
mod files;
mod groups;
mod intake;
mod listening;
mod people;
mod pieces;
mod progress;
mod threads;
mod voice;

use crate::support::provider::{Gate, Reply};
use crate::support::telegram::Telegram;
use crate::support::until;
use crate::support::world::{OWNER, Process, World};

fn start() -> (World, Telegram, Process) {
    let world = World::new();
    let telegram = world.add_telegram();
    let gateway = world.gateway();
    (world, telegram, gateway)
}

/// Has the owner begin a turn in `chat` that goes on until the gate opens, and then answers `got0`.
fn occupy(world: &World, telegram: &Telegram, chat: i64) -> Gate {
    let (gate, before) = (Gate::new(), world.provider.count());
    world.provider.script([Reply::say("got0").after(&gate)]);
    telegram.write_in(chat, OWNER, "/ask ask0");
    until("the request", || world.provider.count() > before);
    gate
}

/// Waits until all that was written has been dealt with, and checks that no call was malformed.
#[track_caller]
fn settle(world: &World, telegram: &Telegram) {
    until("every update to be acknowledged", || telegram.unacknowledged() == 0);
    world.settle();
}

#[track_caller]
fn wait_for_flood_wait(world: &World) {
    let (database, sql) = (world.database(), "SELECT count(*) FROM chats WHERE flood_until > 0");
    until("a flood wait to be saved", || database.query_row(sql, [], |row| row.get(0)) == Ok(1));
}
