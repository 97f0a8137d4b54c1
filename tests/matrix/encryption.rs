//! Encrypted rooms, which the bot cannot read.

use serde_json::json;

use super::{answered, ask, on_both_servers, saved, world};
use crate::support::calls::assert_has;
use crate::support::matrix::{BOT, Matrix};
use crate::support::until;
use crate::support::world::{OWNER, STRANGER, World};

on_both_servers!(
    pairing_that_begins_in_an_encrypted_chat_ends_in_one_that_the_bot_offers,
    a_room_that_turns_encrypted_is_told_so_once,
    the_bot_leaves_a_group_that_turns_encrypted,
);

fn pairing_that_begins_in_an_encrypted_chat_ends_in_one_that_the_bot_offers(world: &World, matrix: &Matrix) {
    let gateway = world.gateway();
    let line = world.run(&["pair", "kim"]).ok();
    let encrypted = matrix.start_chat(STRANGER, true);
    let notice = matrix.wait_for(&encrypted, "is encrypted");
    gateway.crash();

    let _gateway = world.gateway();
    let offered =
        notice.text.split_whitespace().find_map(|word| word.strip_prefix("https://matrix.to/#/")).unwrap();
    matrix.join(STRANGER, offered);
    matrix.write(STRANGER, offered, &line);
    matrix.wait_for(offered, "Paired as kim");
    until("the chores to be done", || saved(world, "/chore/") == 0);
    assert_eq!((matrix.messages(&encrypted).len(), matrix.bots_rooms().len()), (1, 2));
    assert_eq!(matrix.membership(STRANGER, offered, BOT), "join");
}

fn a_room_that_turns_encrypted_is_told_so_once(world: &World, matrix: &Matrix) {
    let _gateway = world.gateway();
    let room = matrix.direct(OWNER);
    ask(world, matrix, &room, 1);
    matrix.set_state(OWNER, &room, "m.room.encryption", json!({"algorithm": "m.megolm.v1.aes-sha2"}));
    let notice = matrix.wait_for(&room, "is encrypted");
    let offered = matrix.direct_rooms(OWNER).into_iter().find(|other| *other != room).unwrap();
    assert_has(&notice.text, &offered);
    matrix.join(OWNER, &offered);
    ask(world, matrix, &offered, 2);
    assert_eq!((matrix.messages(&room).len(), world.provider.last().asked()), (2, vec![1, 2]));
}

fn the_bot_leaves_a_group_that_turns_encrypted(world: &World, matrix: &Matrix) {
    let (_gateway, room) = (world.gateway(), &matrix.group);
    ask(world, matrix, room, 1);
    matrix.set_state(OWNER, room, "m.room.encryption", json!({"algorithm": "m.megolm.v1.aes-sha2"}));
    matrix.wait_for_bot(OWNER, room, "leave");
    assert_has(&matrix.screen(room), "is encrypted");
    assert_eq!(answered(matrix, room), [1]);
}

#[test]
fn a_homeserver_that_encrypts_every_room_gets_one_try() {
    let world = world();
    let (matrix, _gateway) = (world.add_matrix(), world.gateway());
    matrix.fake().encrypt_new_rooms();
    for _ in 0..2 {
        let room = matrix.start_chat(OWNER, true);
        matrix.wait_for(&room, "encrypts every private room");
        matrix.wait_for_bot(OWNER, &room, "leave");
    }
    let created: Vec<_> = matrix.bots_rooms().into_iter().filter(|room| *room != matrix.group).collect();
    assert_eq!(created.len(), 1);
    assert_has(&matrix.screen(&created[0]), "encrypts every private room");
}
