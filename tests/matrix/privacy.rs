//! A direct chat is whichever room only its person can read.

use std::time::Duration;

use serde_json::json;

use super::{answered, ask, on_both_servers, saved, world};
use crate::support::calls::assert_lacks;
use crate::support::matrix::{Matrix, in_thread, text};
use crate::support::provider::{Gate, Reply};
use crate::support::world::{MEMBER, OWNER, World};
use crate::support::{until, wait_for};

on_both_servers!(
    a_third_member_makes_a_direct_room_a_group,
    answers_go_to_the_room_that_the_person_last_wrote_in_or_to_a_new_one,
);

#[track_caller]
fn room_besides(matrix: &Matrix, first: &str) -> String {
    wait_for("a second room", || matrix.direct_rooms(OWNER).into_iter().find(|room| room != first))
}

fn a_third_member_makes_a_direct_room_a_group(world: &World, matrix: &Matrix) {
    let gateway = world.gateway();
    let room = matrix.direct(OWNER);
    ask(world, matrix, &room, 1);
    gateway.crash();

    matrix.write(OWNER, &room, "ask2");
    matrix.invite(OWNER, &room, MEMBER);
    matrix.write(OWNER, &room, "ask3");
    let _gateway = world.gateway();
    let private = room_besides(matrix, &room);
    matrix.wait_for(&private, "got2");
    ask(world, matrix, &room, 4);
    assert_eq!((answered(matrix, &room), answered(matrix, &private)), (vec![1, 4], vec![2]));
    assert_eq!(world.provider.last().asked(), [4]);
}

fn answers_go_to_the_room_that_the_person_last_wrote_in_or_to_a_new_one(world: &World, matrix: &Matrix) {
    let _gateway = world.gateway();
    let rooms = [(); 2].map(|()| matrix.start_chat(OWNER, false));
    for (number, room) in [(1, &rooms[0]), (2, &rooms[1]), (3, &rooms[0])] {
        ask(world, matrix, room, number);
    }
    assert_eq!(world.provider.last().asked(), [1, 2, 3]);
    rooms.iter().for_each(|room| matrix.leave(OWNER, room));
    until("the bot to leave and forget them", || {
        matrix.bots_rooms().len() == 1 && saved(world, "/direct/") == 0
    });
    world.say("ask4");
    world.say("/handoff matrix");
    let new = wait_for("a new room", || matrix.bots_rooms().into_iter().find(|room| *room != matrix.group));
    matrix.wait_for(&new, "got4");
    matrix.join(OWNER, &new);
}

#[test]
fn nothing_private_goes_to_a_room_that_changed_before_any_sync_showed_it() {
    let changes: [fn(&Matrix, &str); 3] = [
        |matrix, room| matrix.invite(OWNER, room, MEMBER),
        |matrix, room| matrix.set_state(OWNER, room, "m.room.join_rules", json!({"join_rule": "public"})),
        |matrix, room| {
            matrix.set_state(
                OWNER,
                room,
                "m.room.history_visibility",
                json!({"history_visibility": "world_readable"}),
            )
        },
    ];
    for change in changes {
        let world = world();
        let (matrix, gateway) = (world.add_matrix(), world.gateway());
        world.provider.script([Reply::say("never").after(&Gate::new())]);
        let room = matrix.direct(OWNER);
        let root = matrix.write(OWNER, &room, "!title plans");
        matrix.send(OWNER, &room, in_thread(&root, text("ask1")));
        until("the request", || world.provider.count() == 1);
        gateway.crash();

        matrix.fake().hold_syncs(true);
        change(&matrix, &room);
        let _gateway = world.spawn(&["gateway"]);
        matrix.wait_for(&room_besides(&matrix, &room), "got1");
        assert_lacks(&matrix.screen(&room), "got1");
    }
}

#[test]
fn a_preview_is_not_edited_once_a_third_member_could_read_it() {
    let world = World::new();
    let (matrix, _gateway) = (world.add_matrix(), world.gateway());
    let (gate, room) = (Gate::new(), matrix.direct(OWNER));
    let more = format!(" secret{} got1", " word".repeat(60));
    world.provider.script([Reply::say("So far").then(&gate, &more).paced(Duration::from_millis(100))]);
    matrix.write(OWNER, &room, "ask1");
    matrix.wait_for(&room, "So far");
    matrix.invite(OWNER, &room, MEMBER);
    gate.open();
    matrix.wait_for(&room_besides(&matrix, &room), "got1");
    world.settle();
    assert_lacks(&json!(matrix.sent(&room)).to_string(), "secret");
    assert_eq!(matrix.screen(&room), "");
}
