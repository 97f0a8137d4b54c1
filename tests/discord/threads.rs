//! What a thread brings along from its channel, and `/thread`.

use super::{CHANNEL, mention, settle, start};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::discord::{Call, Discord, Fault, permission};
use crate::support::world::{MEMBER, OWNER, World};
use crate::support::{until, wait_for};

const FORUM: i64 = 50;

/// Waits until the bot has opened a thread of this name and greeted it.
#[track_caller]
fn opened(discord: &Discord, channel: i64, name: &str) -> i64 {
    let is_ready = |(id, found): &(i64, String)| found == name && discord.screen(*id).contains("Started");
    wait_for("the thread", || discord.opened_threads(channel).into_iter().find(is_ready)).0
}

#[test]
fn the_model_sees_the_message_that_a_thread_began_from_which_is_fetched_once() {
    let (world, discord, _gateway) = start();
    let thread = discord.start_thread(OWNER, discord.write(MEMBER, CHANNEL, "the deploy fails"));
    discord.slash(OWNER, thread, "ask", "ask1");
    discord.wait_for(thread, "got1");
    discord.write(OWNER, thread, "ask2");
    settle(&world, &discord, thread, "got2");
    assert_eq!(world.provider.last().text().matches("user1002: the deploy fails").count(), 1);
    assert_eq!(discord.calls(Call::FetchMessage), 1);
}

#[test]
fn in_a_forum_the_model_sees_the_title_and_the_first_post_once() {
    let (world, discord, _gateway) = start();
    let others = discord.start_post(MEMBER, FORUM, "Slow builds", "they take an hour");
    discord.write(OWNER, others, &mention("ask1"));
    discord.wait_for(others, "got1");
    assert_has(&world.provider.last().text(), "> Title: Slow builds\n> user1002: they take an hour");

    let own = discord.start_post(OWNER, FORUM, "Flaky tests", &mention("ask2"));
    discord.wait_for(own, "got2");
    assert_has(&world.provider.last().text(), "Title: Flaky tests");
    assert_eq!(world.provider.last().text().matches("ask2").count(), 1);
}

#[test]
fn a_thread_has_its_channels_model_even_if_its_first_message_cannot_be_fetched() {
    let world = World::new();
    let (discord, other) = (world.add_discord(), world.add_provider("other"));
    let _gateway = world.gateway();
    discord.write(OWNER, CHANNEL, &mention("/model other/large"));
    settle(&world, &discord, CHANNEL, "other/large");
    (0..100).for_each(|_| discord.fail_next(Call::FetchMessage, Fault::Status(502)));
    let thread = discord.start_thread(OWNER, discord.write(MEMBER, CHANNEL, "the deploy fails"));
    discord.write(OWNER, thread, &mention("ask1"));
    discord.write(OWNER, thread, "ask2");
    settle(&world, &discord, thread, "got2");
    assert_eq!((other.last().asked(), world.provider.count()), (vec![1, 2], 0));
}

#[test]
fn a_thread_is_opened_on_a_message_or_without_one_or_beside_another_and_needs_no_mention() {
    let (world, discord, gateway) = start();
    let command = discord.write(OWNER, CHANNEL, &mention("/thread garden"));
    let garden = opened(&discord, CHANNEL, "garden");
    assert_eq!(garden, command);
    discord.slash(OWNER, CHANNEL, "thread", "taxes");
    let taxes = opened(&discord, CHANNEL, "taxes");
    discord.write(OWNER, garden, "/thread pond");
    let pond = opened(&discord, CHANNEL, "pond");
    discord.write(OWNER, discord.start_post(MEMBER, FORUM, "Help", "anyone?"), &mention("/thread answers"));
    let post = opened(&discord, FORUM, "answers");
    until("the end of the thinking", || discord.unresolved() == 0);
    world.settle();

    discord.write(OWNER, garden, "ask1");
    settle(&world, &discord, garden, "got1");
    assert_lacks(&world.provider.last().text(), "/thread garden");
    gateway.crash();
    let _gateway = world.gateway();
    for (thread, number) in [(taxes, 2), (pond, 3), (post, 4)] {
        discord.write(OWNER, thread, &format!("ask{number}"));
        discord.wait_for(thread, &format!("got{number}"));
        assert_eq!(world.provider.last().asked(), [number]);
    }
}

#[test]
fn a_thread_whose_response_was_lost_is_not_opened_twice() {
    let (_world, discord, _gateway) = start();
    discord.expect_refusals("A thread has already been created for this message");
    discord.fail_next(Call::OpenThread, Fault::LostResponse);
    discord.write(OWNER, CHANNEL, &mention("/thread garden"));
    opened(&discord, CHANNEL, "garden");
    discord.fail_next(Call::OpenThread, Fault::LostResponse);
    discord.slash(OWNER, CHANNEL, "thread", "taxes");
    opened(&discord, CHANNEL, "taxes");
    assert_eq!(discord.opened_threads(CHANNEL).len(), 2);
}

#[test]
fn where_no_thread_can_be_opened_the_cause_is_given_and_the_chat_goes_on() {
    let (_world, discord, _gateway) = start();
    let dm = discord.dm(OWNER);
    discord.slash(OWNER, dm, "thread", "");
    discord.wait_for(dm, "no threads in a direct chat");
    discord.expect_refusals("Missing Permissions");
    discord.deny(CHANNEL, permission::CREATE_THREADS);
    discord.write(OWNER, CHANNEL, &mention("/thread"));
    discord.wait_for(CHANNEL, "Create Public Threads");
    discord.write(OWNER, CHANNEL, &mention("ask1"));
    discord.wait_for(CHANNEL, "got1");
}
