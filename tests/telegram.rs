//! Telegram: taking messages in, delivering replies, groups, and who is served.

mod delivery;
mod groups;
mod intake;
mod people;

use crate::support::telegram::Telegram;
use crate::support::until;
use crate::support::world::{Process, World};

fn start() -> (World, Telegram, Process) {
    let world = World::new();
    let telegram = world.add_telegram();
    let gateway = world.gateway();
    (world, telegram, gateway)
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
