//! Reactions in place of buttons.

use serde_json::json;

use super::{ask, on_both_servers, world};
use crate::support::calls::{assert_has, shell};
use crate::support::matrix::{Matrix, in_thread, text};
use crate::support::provider::{Gate, Reply};
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, World};

on_both_servers!(
    an_approval_in_a_thread_is_given_by_a_thumb_and_loses_its_legend,
    a_reaction_works_after_a_restart_and_only_on_the_bots_own_message,
);

fn an_approval_in_a_thread_is_given_by_a_thumb_and_loses_its_legend(world: &World, matrix: &Matrix) {
    let (_gateway, room) = (world.gateway(), &matrix.group);
    world.put("build/old", "x");
    world.provider.script([shell("rm -r build")]);
    let root = matrix.write(MEMBER, room, "The disk is full.");
    matrix.send(OWNER, room, in_thread(&root, matrix.mentioning("ask1")));
    let question = matrix.wait_for(room, "✅ Once · !approve ");
    until("the bot's own reactions", || matrix.reactions(room, &question.id).len() >= 3);
    assert!(world.text_of("build/old").is_some());

    matrix.react(OWNER, room, &question.id, "👍\u{fe0f}");
    assert_eq!(matrix.wait_for(room, "got1").thread(), Some(&*root));
    until("the legend to go", || !matrix.screen(room).contains("✅ Once"));
    assert_has(&matrix.screen(room), "rm -r build");
    assert_eq!(matrix.reactions(room, &question.id), ["✅", "❌", "🕒"]);
    assert_eq!(world.text_of("build/old"), None);
}

fn a_reaction_works_after_a_restart_and_only_on_the_bots_own_message(world: &World, matrix: &Matrix) {
    world.say("ask1");
    let (gateway, room) = (world.gateway(), &matrix.direct(OWNER));
    matrix.write(OWNER, room, "!sessions");
    let list = matrix.wait_for(room, " pay · !resume ");
    world.settle();
    gateway.crash();

    let mut imitation = text("Tap below");
    imitation["baton.buttons"] = json!({"✅": "/ask ask2"});
    let imitation = matrix.send(MEMBER, &matrix.group, imitation);
    matrix.react(OWNER, &matrix.group, &imitation, "✅");
    let line = list.text.lines().find(|line| line.contains(" pay · !resume ")).unwrap();
    matrix.react(OWNER, room, &list.id, line.split(' ').next().unwrap());
    let _gateway = world.gateway();
    ask(world, matrix, room, 3);
    assert_eq!((world.provider.count(), world.provider.last().asked()), (2, vec![1, 3]));
}

#[test]
fn a_message_that_has_to_wait_gets_eyes() {
    let world = world();
    let (matrix, _gateway) = (world.add_matrix(), world.gateway());
    let (gate, room) = (Gate::new(), &matrix.direct(OWNER));
    world.provider.script([Reply::say("got1").after(&gate)]);
    matrix.write(OWNER, room, "ask1");
    until("the request", || world.provider.count() == 1);
    let waiting = matrix.write(OWNER, room, "ask2");
    until("the reaction", || matrix.reactions(room, &waiting) == ["👀"]);
    gate.open();
    matrix.wait_for(room, "got2");
}
