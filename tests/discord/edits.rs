//! Messages that change after they were sent.

use serde_json::json;

use super::{CHANNEL, mention, occupy, settle, start};
use crate::support::until;
use crate::support::world::{OWNER, World};

#[test]
fn an_edit_replaces_a_queued_message() {
    let (world, discord, _gateway) = start();
    let gate = occupy(&world, &discord);
    let queued = discord.write(OWNER, CHANNEL, &mention("ask9"));
    discord.edit(queued, &mention("ask1"));
    let last = discord.write(OWNER, CHANNEL, &mention("ask2"));
    until("the reaction", || discord.message(last)["reactions"].is_array());
    gate.open();
    settle(&world, &discord, CHANNEL, "got2");
    assert_eq!(world.provider.last().asked(), [0, 1, 2]);
}

#[test]
fn after_the_answer_an_edit_is_offered_and_a_links_preview_is_no_edit() {
    let (world, discord, _gateway) = start();
    let dm = discord.dm(OWNER);
    let asked = discord.write(OWNER, dm, "ask1 https://a.test");
    settle(&world, &discord, dm, "got1");
    discord.unfurl(asked, "A site");
    discord.edit(asked, "ask2 https://a.test");
    discord.unfurl(asked, "The same site");
    discord.press(OWNER, dm, "edit");
    settle(&world, &discord, dm, "got2");
    assert_eq!((discord.messages(dm).len(), world.provider.count()), (3, 2));
}

#[test]
fn a_mention_added_by_an_edit_is_answered_and_the_talk_around_it_never_is() {
    let (world, discord, gateway) = start();
    let thread = discord.thread();
    let asked = discord.write(OWNER, thread, "ask1");
    let talk = discord.write(OWNER, thread, "ask9 among ourselves");
    discord.edit(asked, &mention("ask1"));
    settle(&world, &discord, thread, "got1");
    gateway.crash();
    let _gateway = world.gateway();
    discord.edit(talk, "ask8 among ourselves");
    discord.write(OWNER, thread, "ask2");
    settle(&world, &discord, thread, "got2");
    assert_eq!((discord.screen(thread).as_str(), world.provider.last().asked()), ("got1\ngot2", vec![1, 2]));
}

#[test]
fn an_update_of_a_message_that_was_edited_long_ago_is_no_edit() {
    let world = World::new();
    let discord = world.add_discord();
    let fields =
        json!({ "content": mention("ask9"), "edited_timestamp": "2020-05-01T12:00:00.250000+00:00" });
    let old = discord.write_fields(OWNER, CHANNEL, fields);
    let _gateway = world.gateway();
    discord.unfurl(old, "A site");
    discord.write(OWNER, CHANNEL, &mention("ask1"));
    settle(&world, &discord, CHANNEL, "got1");
    assert_eq!(world.provider.last().asked(), [1]);
}

#[test]
fn an_edit_that_removes_the_mention_replaces_a_queued_message_too() {
    let (world, discord, _gateway) = start();
    let gate = occupy(&world, &discord);
    discord.edit(discord.write(OWNER, CHANNEL, &mention("ask9")), "ask1");
    discord.edit(discord.write(OWNER, CHANNEL, "ask7 among ourselves"), "ask8 among ourselves");
    let last = discord.write(OWNER, CHANNEL, &mention("ask2"));
    until("the reaction", || discord.message(last)["reactions"].is_array());
    gate.open();
    settle(&world, &discord, CHANNEL, "got2");
    assert_eq!(world.provider.last().asked(), [0, 1, 2]);
}
