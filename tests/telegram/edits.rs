//! Editing a message, before and after it is answered.

use serde_json::json;

use super::groups::mention;
use super::{occupy, settle, start};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::provider::{Gate, Reply};
use crate::support::telegram::Fault;
use crate::support::world::{MEMBER, OWNER, World};
use crate::support::{markers, until};

const GROUP: i64 = -123;

#[test]
fn an_edit_replaces_a_queued_message_in_its_place() {
    let (world, telegram, _gateway) = start();
    let gate = occupy(&world, &telegram, OWNER);
    let first = telegram.send(OWNER, OWNER, json!({"text": "ask1"}));
    telegram.write(OWNER, "ask3");
    ["ask9", "ask1", "ask2"].iter().for_each(|text| telegram.edit(OWNER, first, text));
    until("the edits to be taken", || telegram.unacknowledged() == 0);
    gate.open();
    settle(&world, &telegram);
    assert_eq!(
        (telegram.screen(OWNER).as_str(), world.provider.last().asked()),
        ("got0\ngot2\ngot3", vec![0, 2, 3])
    );
}

#[test]
fn an_edit_restarts_a_turn_that_has_done_nothing_yet_and_its_preview_goes() {
    let (world, telegram, _gateway) = start();
    world.provider.script([Reply::say("About ask1").then(&Gate::new(), "never")]);
    let asked = telegram.send(GROUP, OWNER, json!({"text": mention("ask1")}));
    telegram.wait_for(GROUP, "About");
    telegram.edit(GROUP, asked, &mention("ask2"));
    settle(&world, &telegram);
    assert_eq!((telegram.screen(GROUP).as_str(), world.provider.last().asked()), ("got2", vec![2]));
    telegram.write_in(GROUP, OWNER, "/title");
    assert_has(&telegram.wait_for(GROUP, "This session is").text, "ask2");
}

#[test]
fn after_the_answer_an_edit_is_offered_once_and_only_to_its_sender() {
    let (world, telegram, _gateway) = start();
    let asked = telegram.send(GROUP, OWNER, json!({"text": mention("ask1")}));
    settle(&world, &telegram);
    telegram.edit(GROUP, asked, &mention("ask2"));
    let offer = telegram.wait_for(GROUP, "button");
    assert_eq!((world.provider.count(), offer.reply_to), (1, Some(asked)));
    for user in [MEMBER, OWNER, OWNER] {
        telegram.press(user, &offer, &offer.buttons[0]);
    }
    settle(&world, &telegram);
    assert_eq!((world.provider.count(), world.provider.last().asked()), (2, vec![1, 2]));
    assert_has(&world.provider.last().last_text(), "edited");
}

#[test]
fn a_bare_retry_takes_an_edit_only_of_the_message_that_it_would_answer_again() {
    let (world, telegram, _gateway) = start();
    let [older, last] = ["ask1", "ask2"].map(|text| telegram.send(OWNER, OWNER, json!({"text": text})));
    settle(&world, &telegram);
    for (message, text) in [(last, "ask3"), (older, "ask9")] {
        telegram.edit(OWNER, message, text);
        telegram.write(OWNER, "/retry");
        settle(&world, &telegram);
    }
    assert_eq!(markers(&telegram.screen(OWNER), "got"), [1, 2, 3, 3]);
}

#[test]
fn an_offer_has_the_forwards_of_its_message_and_holds_only_in_its_session() {
    let world = World::new();
    let telegram = world.add_telegram();
    telegram.write(OWNER, "/title first");
    let asked = telegram.send(OWNER, OWNER, json!({"text": "ask1"}));
    telegram.forward(OWNER, OWNER, "news1");
    let _gateway = world.gateway();
    settle(&world, &telegram);
    telegram.write(OWNER, "/new");
    telegram.edit(OWNER, asked, "ask2");
    let offer = telegram.wait_for(OWNER, "button");
    assert_has(&offer.text, "/resume");
    telegram.press(OWNER, &offer, &offer.buttons[0]);
    telegram.write(OWNER, "/resume first");
    telegram.press(OWNER, &offer, &offer.buttons[0]);
    settle(&world, &telegram);
    let request = world.provider.last();
    assert_eq!((world.provider.count(), request.asked()), (2, vec![1, 2]));
    assert_has(&request.last_text(), "news1");
}

#[test]
fn an_edited_command_runs_only_when_asked_to() {
    let (world, telegram, _gateway) = start();
    let asked = telegram.send(OWNER, OWNER, json!({"text": "/title frist"}));
    telegram.edit(OWNER, asked, "/title first");
    let offer = telegram.wait_for(OWNER, "button");
    assert_lacks(&world.run(&["sessions", "list"]).ok(), "first");
    telegram.press(OWNER, &offer, &offer.buttons[0]);
    settle(&world, &telegram);
    assert_has(&world.run(&["sessions", "list"]).ok(), "first");
}

#[test]
fn an_edit_that_changes_nothing_or_comes_twice_is_not_offered_again() {
    let world = World::new();
    let telegram = world.add_telegram();
    let asked = telegram.send(OWNER, OWNER, json!({"text": "ask1"}));
    let gateway = world.gateway();
    settle(&world, &telegram);
    gateway.crash();
    ["ask1", "ask2", "ask3"].iter().for_each(|text| telegram.edit(OWNER, asked, text));
    telegram.fail("getUpdates", [Fault::Pass, Fault::Hang]);
    let gateway = world.gateway();
    until("both offers", || telegram.messages(OWNER).len() == 3);
    world.settle();
    gateway.crash();
    let _gateway = world.gateway();
    settle(&world, &telegram);
    assert_eq!(telegram.messages(OWNER).len(), 3);
}

#[test]
fn adding_the_mention_by_an_edit_gets_an_answer() {
    let (world, telegram, _gateway) = start();
    let written = telegram.send(GROUP, OWNER, json!({"text": "ask1"}));
    telegram.edit(GROUP, written, "ask1, anyone?");
    telegram.edit(GROUP, written, &mention("ask1"));
    settle(&world, &telegram);
    assert_eq!(telegram.screen(GROUP), "got1");
}
