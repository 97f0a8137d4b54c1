//! A forward and its comment are one message, whichever comes first.

use super::{CHANNEL, mention, occupy, settle, start};
use crate::support::calls::{assert_has, verdict};
use crate::support::discord::Discord;
use crate::support::provider::{Gate, Reply};
use crate::support::world::{MEMBER, OWNER, World};
use crate::support::{markers, until};

fn original(discord: &Discord, text: &str) -> i64 {
    discord.write(MEMBER, CHANNEL + 1, text)
}

fn last_parts(world: &World) -> Vec<u32> {
    markers(&world.provider.last().text(), "part")
}

#[test]
fn a_forward_joins_the_comment_before_it() {
    for is_direct in [true, false] {
        let (world, discord, _gateway) = start();
        let chat = if is_direct { discord.dm(OWNER) } else { CHANNEL };
        let gate = Gate::new();
        world.provider.script([Reply::say("too soon").after(&gate)]);
        discord.write(OWNER, chat, &mention("ask1"));
        until("the request", || world.provider.count() == 1);
        discord.forward(OWNER, chat, original(&discord, "part1"));
        settle(&world, &discord, chat, "got1");
        assert_eq!((discord.screen(chat).as_str(), last_parts(&world)), ("got1", vec![1]));
    }
}

#[test]
fn a_goal_gets_the_forward_that_follows_it() {
    let world = World::new();
    let (discord, judge) = (world.add_discord(), world.add_task("judge"));
    judge.answer(|_| verdict(true, "fine"));
    let (_gateway, dm) = (world.gateway(), discord.dm(OWNER));
    let news = original(&discord, "part1");
    discord.write(OWNER, dm, "/goal ask1");
    discord.forward(OWNER, dm, news);
    settle(&world, &discord, dm, "got1");
    assert_eq!(world.provider.count(), 1);
    assert_has(&world.provider.last().text(), "Forwarded: part1");
}

#[test]
fn a_mention_or_a_slash_command_claims_each_forward_before_it_once_even_where_the_bot_listens() {
    for (listening, is_slash) in [("off", false), ("off", true), ("on", false), ("on", true)] {
        let (world, discord, _gateway) = start();
        discord.slash(OWNER, CHANNEL, "listen", listening);
        settle(&world, &discord, CHANNEL, "Listening is");
        discord.forward(OWNER, CHANNEL, original(&discord, "part1"));
        discord.forward(OWNER, CHANNEL, original(&discord, "part2"));
        if is_slash {
            discord.slash(OWNER, CHANNEL, "ask", "ask1");
        } else {
            discord.write(OWNER, CHANNEL, &mention("ask1"));
        }
        settle(&world, &discord, CHANNEL, "got1");
        assert_eq!((world.provider.count(), last_parts(&world)), (1, vec![1, 2]));
    }
}

#[test]
fn editing_a_comment_keeps_its_forward() {
    let (world, discord, _gateway) = start();
    let gate = occupy(&world, &discord);
    discord.forward(MEMBER, CHANNEL, original(&discord, "part1"));
    discord.edit(discord.write(MEMBER, CHANNEL, &mention("ask9")), &mention("ask1"));
    let last = discord.write(OWNER, CHANNEL, &mention("ask2"));
    until("the reaction", || discord.message(last)["reactions"].is_array());
    gate.open();
    settle(&world, &discord, CHANNEL, "got2");
    assert_eq!((world.provider.last().asked(), last_parts(&world)), (vec![0, 1, 2], vec![1]));
}
