//! Encrypted rooms, which the bot cannot read.

use serde_json::json;

use super::{ask, on_both_servers, saved};
use crate::support::calls::assert_has;
use crate::support::matrix::{BOT, Matrix};
use crate::support::until;
use crate::support::world::{OWNER, STRANGER, World};

on_both_servers!(
    pairing_that_begins_in_an_encrypted_chat_ends_in_one_that_the_bot_offers,
    a_room_that_turns_encrypted_is_told_so_once,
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
    assert_eq!((matrix.messages(&encrypted).len(), matrix.direct_rooms(STRANGER).len()), (1, 2));
    assert_eq!(matrix.membership(STRANGER, offered, BOT), "join");
}

fn a_room_that_turns_encrypted_is_told_so_once(world: &World, matrix: &Matrix) {
    let _gateway = world.gateway();
    let room = matrix.direct(OWNER);
    ask(world, matrix, &room, 1);
    matrix.set_state(OWNER, &room, "m.room.encryption", json!({"algorithm": "m.megolm.v1.aes-sha2"}));
    let notice = matrix.wait_for(&room, "is encrypted");
    matrix.send_event(OWNER, &room, "m.room.encrypted", json!({"ciphertext": "AwgA"}));
    let offered = matrix.direct_rooms(OWNER).into_iter().find(|other| *other != room).unwrap();
    assert_has(&notice.text, &offered);
    matrix.join(OWNER, &offered);
    ask(world, matrix, &offered, 2);
    assert_eq!((matrix.messages(&room).len(), world.provider.last().asked()), (2, vec![1, 2]));
}
