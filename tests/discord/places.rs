//! Channels and threads: which messages are for the bot.

use super::{CHANNEL, mention, settle, start};
use crate::support::discord::{OTHER_BOT, ROLE};
use crate::support::world::{MEMBER, OWNER, World};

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
