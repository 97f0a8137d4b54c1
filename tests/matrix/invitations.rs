//! Which rooms the bot joins and leaves, and from when it reads them.

use serde_json::json;

use super::{answered, ask, on_both_servers, saved, world};
use crate::support::matrix::{BOT, Matrix};
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, STRANGER, World};

on_both_servers!(
    a_strangers_invitation_waits_for_a_code_and_the_bot_leaves_if_it_is_not_theirs,
    a_group_is_read_from_the_invitation_on,
    an_upgraded_group_keeps_its_session,
);

fn a_strangers_invitation_waits_for_a_code_and_the_bot_leaves_if_it_is_not_theirs(
    world: &World,
    matrix: &Matrix,
) {
    let gateway = world.gateway();
    let [kims, other] = [STRANGER, STRANGER + 1].map(|user| matrix.start_chat(user, false));
    let group = matrix.create_room(STRANGER + 1, json!({"invite": [matrix.id(BOT)]}));
    ask(world, matrix, &matrix.direct(OWNER), 1);
    until("only the strangers' invitations to wait", || saved(world, "/join/") == 3);
    assert_eq!(matrix.membership(STRANGER, &kims, BOT), "invite");
    gateway.crash();

    let _gateway = world.gateway();
    let line = world.run(&["pair", "kim"]).ok();
    matrix.wait_for_bot(STRANGER + 1, &other, "join");
    matrix.write(STRANGER, &kims, &line.replace('/', "!"));
    matrix.wait_for(&kims, "Paired as kim");
    matrix.wait_for_bot(STRANGER + 1, &other, "leave");
    until("the chores to be done", || saved(world, "/leave/") == 0);
    matrix.write(STRANGER, &kims, "ask2");
    matrix.wait_for(&kims, "got2");
    assert_eq!(matrix.membership(STRANGER + 1, &group, BOT), "invite");
}

fn a_group_is_read_from_the_invitation_on(world: &World, matrix: &Matrix) {
    matrix.send(OWNER, &matrix.group, matrix.mentioning("ask1"));
    let _gateway = world.gateway();
    let room = matrix.create_room(STRANGER, json!({}));
    matrix.invite(STRANGER, &room, OWNER);
    matrix.join(OWNER, &room);
    matrix.send(OWNER, &room, matrix.mentioning("ask2"));
    matrix.invite(STRANGER, &room, BOT);
    matrix.send(OWNER, &room, matrix.mentioning("ask3"));
    until("the invitation to wait", || saved(world, "/join/") == 1);
    world.configure(&format!("users.kim.matrix = '{}'", matrix.id(STRANGER)));
    matrix.wait_for(&room, "got3");
    ask(world, matrix, &room, 4);
    assert_eq!((world.provider.last().asked(), answered(matrix, &matrix.group)), (vec![3, 4], vec![]));
}

fn an_upgraded_group_keeps_its_session(world: &World, matrix: &Matrix) {
    let _gateway = world.gateway();
    ask(world, matrix, &matrix.group, 1);
    let new = matrix.upgrade(OWNER, &matrix.group);
    [MEMBER, BOT].into_iter().for_each(|user| matrix.invite(OWNER, &new, user));
    ask(world, matrix, &new, 2);
    assert_eq!(world.provider.last().asked(), [1, 2]);
}

#[test]
fn a_room_that_only_claims_to_follow_a_group_does_not_get_its_session() {
    let world = world();
    let (matrix, _gateway) = (world.add_matrix(), world.gateway());
    ask(&world, &matrix, &matrix.group, 1);
    let claim = json!({"predecessor": {"room_id": matrix.group}});
    let room = matrix.create_room(
        OWNER,
        json!({"creation_content": claim, "invite": [matrix.id(MEMBER), matrix.id(BOT)]}),
    );
    ask(&world, &matrix, &room, 2);
    assert_eq!(world.provider.last().asked(), [2]);
}

#[test]
fn waiting_invitations_are_bounded_and_crowd_out_nobody_who_is_served() {
    let world = world();
    let matrix = world.add_matrix();
    let room = matrix.direct(OWNER);
    let rooms: Vec<_> = (2000..2110).map(|user| matrix.start_chat(user, false)).collect();
    let _gateway = world.gateway();
    ask(&world, &matrix, &room, 1);
    until("the oldest invitations to be dropped", || saved(&world, "/join/") == 100);
    matrix.kick(2109, &rooms[109], BOT);
    until("a withdrawn invitation to be dropped", || saved(&world, "/join/") == 99);
}
