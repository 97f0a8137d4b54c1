//! What addresses the bot, and what the model is given: threads, replies and edits.

use serde_json::{Value, json};

use super::{answered, ask, on_both_servers, world};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::matrix::{Matrix, in_thread, text};
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, STRANGER, World};

on_both_servers!(
    a_thread_that_the_bot_has_written_in_needs_no_mention,
    a_direct_chat_has_threads_too,
    a_reply_brings_its_target_as_a_quote_that_does_nothing,
    an_edit_counts_only_from_the_messages_own_sender,
);

fn reply(target: &str, mut content: Value) -> Value {
    content["m.relates_to"] = json!({"m.in_reply_to": {"event_id": target}});
    content
}

fn a_thread_that_the_bot_has_written_in_needs_no_mention(world: &World, matrix: &Matrix) {
    let (gateway, room) = (world.gateway(), &matrix.group);
    let root = matrix.write(MEMBER, room, "Lunch is on Friday.");
    matrix.send(OWNER, room, in_thread(&root, text("ask1")));
    matrix.send(OWNER, room, in_thread(&root, matrix.mentioning("ask2")));
    assert_eq!(matrix.wait_for(room, "got2").thread(), Some(&*root));
    assert_has(&world.provider.last().text(), &format!("{}: Lunch is on Friday.", matrix.name(MEMBER)));
    // Once a later message is answered, the position is past the thread's first ones.
    ask(world, matrix, room, 3);
    gateway.crash();

    let gateway = world.gateway();
    matrix.send(MEMBER, room, in_thread(&root, text("ask4")));
    assert_eq!(matrix.wait_for(room, "got4").thread(), Some(&*root));
    assert_eq!(world.provider.last().asked(), [2, 4]);
    world.settle();
    gateway.crash();

    world.configure("matrix.mention_only = true");
    let _gateway = world.gateway();
    matrix.send(MEMBER, room, in_thread(&root, text("ask5")));
    ask(world, matrix, room, 6);
    assert_eq!((answered(matrix, room), matrix.wait_for(room, "got6").thread()), (vec![2, 3, 4, 6], None));
}

fn a_direct_chat_has_threads_too(world: &World, matrix: &Matrix) {
    let (_gateway, room) = (world.gateway(), &matrix.direct(OWNER));
    ask(world, matrix, room, 1);
    matrix.write(OWNER, room, "!thread garden");
    let root = matrix.wait_for(room, "🧵 garden").id;
    matrix.wait_for(room, "Opened garden");
    matrix.send(OWNER, room, in_thread(&root, text("ask2")));
    assert_eq!(matrix.wait_for(room, "got2").thread(), Some(&*root));
    assert_eq!(world.provider.last().asked(), [2]);
    assert_has(&world.run(&["-s", "garden", "-p", "/search ask2"]).ok(), "garden");
}

fn a_reply_brings_its_target_as_a_quote_that_does_nothing(world: &World, matrix: &Matrix) {
    let (_gateway, room) = (world.gateway(), &matrix.group);
    let bait = matrix.send(STRANGER, room, matrix.mentioning("!open on"));
    let mut careless = matrix.mentioning("!open on");
    careless["formatted_body"] =
        format!("<mx-reply>{}</mx-reply>ask1", careless["formatted_body"].as_str().unwrap()).into();
    careless["body"] =
        format!("> <{}> {}\n\nask1", matrix.id(STRANGER), careless["body"].as_str().unwrap()).into();
    matrix.send(OWNER, room, reply(&bait, careless));
    matrix.send(OWNER, room, json!({"msgtype": "m.notice", "body": "!ask ask2"}));

    let question = matrix.send(OWNER, room, reply(&bait, matrix.mentioning("ask3")));
    let answer = matrix.wait_for(room, "got3");
    assert_eq!(answer.relation, json!({"m.in_reply_to": {"event_id": question}}));
    assert_has(&world.provider.last().last_text(), &format!("{}: ", matrix.name(STRANGER)));
    matrix.send(MEMBER, room, reply(&answer.id, text("> <@old:localhost> stale copy\n\nask4")));
    matrix.wait_for(room, "got4");
    assert_lacks(&world.provider.last().text(), "stale copy");
    assert_eq!(
        (world.provider.last().asked(), world.number("SELECT count(*) FROM open_spaces")),
        (vec![3, 4], 0)
    );
}

fn an_edit_counts_only_from_the_messages_own_sender(world: &World, matrix: &Matrix) {
    let (_gateway, room) = (world.gateway(), &matrix.group);
    let message = matrix.write(OWNER, room, "ask1");
    matrix.edit(STRANGER, room, &message, matrix.mentioning("ask2"));
    matrix.edit(OWNER, room, &message, matrix.mentioning("ask3"));
    matrix.wait_for(room, "got3");
    assert_eq!(world.provider.last().asked(), [3]);
    world.settle();

    matrix.edit(OWNER, room, &message, matrix.mentioning("!timezone Tokyo"));
    let offer = matrix.wait_for(room, "🔵 Run it · !retry");
    matrix.react(OWNER, room, &offer.id, "🔵");
    matrix.wait_for(room, "Asia/Tokyo");
}

#[test]
fn odd_content_holds_nothing_up() {
    let world = world();
    let (matrix, _gateway) = (world.add_matrix(), world.gateway());
    let deep = (0..124).fold(json!([]), |inner, _| json!([inner]));
    for (field, value) in [
        ("nested", deep),
        ("formatted_body", json!(7)),
        ("url", json!("mxc://")),
        ("m.mentions", json!(["everyone"])),
        ("m.relates_to", json!("nothing")),
        ("m.relates_to", json!({"m.in_reply_to": {"event_id": ".."}})),
    ] {
        let mut content = text("hello");
        content[field] = value;
        matrix.send(STRANGER, &matrix.group, content);
    }
    matrix.send(OWNER, &matrix.group, matrix.mentioning("ask1"));
    until("the request", || world.provider.count() == 1);
    assert_eq!(world.provider.last().asked(), [1]);
}
