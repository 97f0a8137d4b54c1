//! Channels and threads: which messages are for the bot.

use serde_json::json;

use super::{CHANNEL, mention, settle, start};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::discord::{BOT, OTHER_BOT, ROLE};
use crate::support::world::{MEMBER, OWNER, STRANGER, World};

#[test]
fn a_channel_shares_a_session_and_only_mentions_and_replies_are_answered() {
    let (world, discord, _gateway) = start();
    discord.write(OWNER, CHANNEL, &mention("ask1"));
    let answer = discord.wait_for(CHANNEL, "got1");
    discord.write(OWNER, CHANNEL, "ask8 among ourselves");
    discord.write(OTHER_BOT, CHANNEL, &mention("ask9"));
    discord.reply(MEMBER, CHANNEL, answer, "ask2");
    discord.write(MEMBER, CHANNEL, &format!("<@&{ROLE}> ask3"));
    settle(&world, &discord, CHANNEL, "got3");
    let request = world.provider.last();
    assert_eq!(request.asked(), [1, 2, 3]);
    assert!(request.text().contains("user1001 (owner)") && request.last_text().contains("user1002 (sam)"));

    discord.write(OWNER, CHANNEL + 1, &mention("ask4"));
    discord.wait_for(CHANNEL + 1, "got4");
    assert_eq!(world.provider.last().asked(), [4]);
}

#[test]
fn a_thread_is_followed_once_the_bot_is_addressed_but_not_what_is_for_other_bots() {
    for (mention_only, expected) in [(false, vec![1, 2, 3]), (true, vec![1, 3])] {
        let world = World::new();
        let discord = world.add_discord();
        world.configure(&format!("discord.mention_only = {mention_only}"));
        let (_gateway, thread) = (world.gateway(), discord.thread());
        discord.write(OWNER, thread, "ask7, before the bot is here");
        discord.write(OWNER, thread, &mention("ask1"));
        discord.write(MEMBER, thread, "ask2");
        discord.write(OWNER, thread, &format!("<@{OTHER_BOT}> ask8"));
        discord.write(OTHER_BOT, thread, "ask9");
        discord.write(OWNER, thread, &mention("ask3"));
        settle(&world, &discord, thread, "got3");
        assert_eq!(world.provider.last().asked(), expected);
    }
}

#[test]
fn without_the_message_content_intent_it_works_and_says_what_that_would_add() {
    let world = World::new();
    let discord = world.add_discord();
    discord.turn_off_message_content();
    let (gateway, thread) = (world.gateway(), discord.thread());
    assert!(gateway.log().contains("With the intent it also follows threads"));
    discord.write(OWNER, discord.dm(OWNER), "ask1");
    discord.wait_for(discord.dm(OWNER), "got1");
    for text in [&mention("ask2"), "ask8", "ask9", &mention("ask3")] {
        discord.write(OWNER, thread, text);
    }
    settle(&world, &discord, thread, "got3");
    assert_eq!(discord.screen(thread).matches("I could not read that").count(), 1);
    assert_eq!(world.provider.last().asked(), [2, 3]);
}

#[test]
fn where_the_bot_listens_a_mention_brings_along_what_anyone_said_even_during_downtime() {
    let (world, discord, gateway) = start();
    discord.write(STRANGER, CHANNEL, "said before listening");
    discord.slash(OWNER, CHANNEL, "listen", "on");
    settle(&world, &discord, CHANNEL, "Listening is on");
    discord.write(STRANGER, CHANNEL, "lunch on Friday?");
    discord.write(STRANGER, CHANNEL + 1, "said elsewhere");
    gateway.crash();
    discord.write_fields(OTHER_BOT, CHANNEL, json!({ "embeds": [{ "title": "Build failed" }] }));
    let _gateway = world.gateway();
    discord.edit(discord.write(MEMBER, CHANNEL, "at noon"), "at one");
    discord.write(OWNER, CHANNEL, &mention("ask1"));
    settle(&world, &discord, CHANNEL, "got1");
    let shown = world.provider.last().text();
    ["lunch on Friday?", "Build failed", "at one"].iter().for_each(|said| assert_has(&shown, said));
    ["before listening", "elsewhere", "Listening is on"].iter().for_each(|said| assert_lacks(&shown, said));
    assert_eq!(world.provider.count(), 1);

    discord.write(OWNER, CHANNEL + 1, &mention("ask2"));
    discord.wait_for(CHANNEL + 1, "got2");
    assert_lacks(&world.provider.last().text(), "elsewhere");
}

#[test]
fn what_was_said_before_listening_began_is_not_picked_up_after_a_restart() {
    let (world, discord, gateway) = start();
    discord.write(OWNER, CHANNEL, &mention("ask1"));
    discord.write(STRANGER, CHANNEL, "said in confidence");
    discord.write(OWNER, CHANNEL, &mention("/listen on"));
    settle(&world, &discord, CHANNEL, "Listening is on");
    gateway.crash();
    let _gateway = world.gateway();
    discord.write(OWNER, CHANNEL, &mention("ask2"));
    discord.wait_for(CHANNEL, "got2");
    assert_lacks(&world.provider.last().text(), "in confidence");
}

#[test]
fn a_restart_picks_up_nothing_said_before_listening_began_by_an_edited_command() {
    let (world, discord, gateway) = start();
    let command = discord.write(OWNER, CHANNEL, &mention("/listen off"));
    settle(&world, &discord, CHANNEL, "Listening is off");
    discord.write(STRANGER, CHANNEL, "said in confidence");
    discord.edit(command, &mention("/listen on"));
    discord.press(OWNER, CHANNEL, "Run it");
    settle(&world, &discord, CHANNEL, "Listening is on");
    gateway.crash();
    let _gateway = world.gateway();
    discord.write(OWNER, CHANNEL, &mention("ask1"));
    discord.wait_for(CHANNEL, "got1");
    assert_lacks(&world.provider.last().text(), "in confidence");
}

#[test]
fn listening_that_was_switched_on_during_downtime_begins_at_its_command() {
    let (world, discord, gateway) = start();
    discord.write(OWNER, CHANNEL, &mention("ask1"));
    settle(&world, &discord, CHANNEL, "got1");
    gateway.crash();
    discord.write(STRANGER, CHANNEL, "said in confidence");
    discord.write(OWNER, CHANNEL, &mention("/listen on"));
    discord.write(STRANGER, CHANNEL, "said openly");
    discord.write(OWNER, CHANNEL, &mention("ask2"));
    let _gateway = world.gateway();
    discord.wait_for(CHANNEL, "got2");
    assert_has(&world.provider.last().text(), "said openly");
    assert_lacks(&world.provider.last().text(), "in confidence");
}

#[test]
fn catching_up_passes_on_no_talk_that_is_over_a_day_old() {
    let (world, discord, gateway) = start();
    discord.slash(OWNER, CHANNEL, "listen", "on");
    settle(&world, &discord, CHANNEL, "Listening is on");
    gateway.crash();
    // As if that had been long ago.
    let sql = "UPDATE facts SET value = json_set(value, '$.after', 1, '$.listen_at', 1) WHERE key LIKE ?";
    assert_eq!(world.database().execute(sql, [format!("%/channel/{CHANNEL}")]), Ok(1));
    discord.write_hours_ago(25, STRANGER, CHANNEL, "stale news");
    discord.write_hours_ago(23, STRANGER, CHANNEL, "fresh news");
    discord.write(OWNER, CHANNEL, &mention("ask1"));
    let _gateway = world.gateway();
    discord.wait_for(CHANNEL, "got1");
    assert_has(&world.provider.last().text(), "fresh news");
    assert_lacks(&world.provider.last().text(), "stale news");
}

#[test]
fn a_role_that_is_created_for_the_bot_after_connecting_addresses_it() {
    let (world, discord, _gateway) = start();
    let [own, others] = [BOT, OTHER_BOT].map(|bot| discord.create_role_for(bot));
    discord.write(OWNER, CHANNEL, &format!("<@&{others}> ask9"));
    discord.write(OWNER, CHANNEL, &format!("<@&{own}> ask1"));
    settle(&world, &discord, CHANNEL, "got1");
    assert_eq!(world.provider.last().asked(), [1]);
}
