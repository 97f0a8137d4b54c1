//! Matrix: rooms and invitations, reactions as buttons, and what a sync leaves out. Most scenarios run
//! on the fake and on a real Synapse, which keeps the fake true to it.

mod account;
mod delivery;
mod encryption;
mod files;
mod invitations;
mod messages;
mod privacy;
mod reactions;

use crate::support::markers;
use crate::support::matrix::Matrix;
use crate::support::world::{OWNER, World};

macro_rules! on_both_servers {
    ($($scenario:ident),* $(,)?) => {
        $(mod $scenario {
            #[test]
            fn fake() {
                let world = crate::matrix::world();
                super::$scenario(&world, &world.add_matrix());
            }

            mod outside {
                #[test]
                #[ignore = "needs Synapse"]
                fn synapse() {
                    let world = crate::matrix::world();
                    super::super::$scenario(&world, &world.add_synapse());
                }
            }
        })*
    };
}
use on_both_servers;

/// Without previews, which a slow machine would add to any turn.
fn world() -> World {
    let world = World::new();
    world.configure("matrix.previews = false");
    world
}

/// Has the owner write `askN`, and waits until it is answered.
#[track_caller]
fn ask(world: &World, matrix: &Matrix, room: &str, number: u32) {
    matrix.send(OWNER, room, matrix.mentioning(&format!("ask{number}")));
    matrix.wait_for(room, &format!("got{number}"));
    world.settle();
}

/// The N of each `gotN` in a room.
fn answered(matrix: &Matrix, room: &str) -> Vec<u32> {
    markers(&matrix.screen(room), "got")
}

/// How many things the adapter has saved with this in their key.
fn saved(world: &World, part: &str) -> i64 {
    world.number(&format!("SELECT count(*) FROM facts WHERE key LIKE 'adapter/matrix/%{part}%'"))
}
