//! Rate limits, the order of catching up, and refusals that pass. The fake fails a test that breaks a limit.

use std::ops::Range;
use std::time::Duration;

use super::{CHANNEL, mention, settle, start, wait_for_cursors};
use crate::support::calls::assert_lacks;
use crate::support::discord::{Call, Discord, Fault, permission};
use crate::support::provider::{Gate, Reply};
use crate::support::world::{MEMBER, OWNER, STRANGER, World};
use crate::support::{markers, until};

const PASSING: [Fault; 4] =
    [Fault::Refusal(403, 40333), Fault::Refusal(403, 40003), Fault::Refusal(403, 40004), Fault::Status(401)];

/// The gateway has run once, and each of these channels has been written in since.
fn after_downtime(channels: Range<i64>) -> (World, Discord) {
    let (world, discord, gateway) = start();
    wait_for_cursors(&world, "channel", 2);
    wait_for_cursors(&world, "server", 1);
    gateway.crash();
    channels.for_each(|channel| _ = discord.write(STRANGER, channel, "chatter"));
    (world, discord)
}

#[test]
fn a_long_reply_waits_for_its_channels_bucket() {
    let (world, discord, _gateway) = start();
    discord.limit_sends(2, Duration::from_secs(2));
    world.provider.script([Reply::say((0..900).map(|n| format!("word{n} ")).collect::<String>())]);
    discord.write(OWNER, CHANNEL, &mention("ask1"));
    settle(&world, &discord, CHANNEL, "word899");
    assert_eq!(markers(&discord.screen(CHANNEL), "word"), Vec::from_iter(0..900));
}

#[test]
fn a_global_flood_wait_holds_back_every_chat() {
    let (world, discord, mut gateway) = start();
    wait_for_cursors(&world, "channel", 2);
    let chats = [OWNER, MEMBER].map(|user| discord.dm(user));
    // Once these are answered, no call of the start-up is still on its way.
    for (user, chat) in [OWNER, MEMBER].into_iter().zip(chats) {
        discord.slash(user, chat, "ask", "ask1");
        settle(&world, &discord, chat, "got1");
    }
    discord.fail_next(Call::Send, Fault::GlobalFlood(3.0));
    discord.write(OWNER, chats[0], "/usage");
    gateway.wait_for_log("asks for a wait");
    discord.write(MEMBER, chats[1], "ask2");
    settle(&world, &discord, chats[1], "got2");
    assert_eq!(discord.messages(chats[0]).len(), 3);
}

#[test]
fn catching_up_on_a_busy_server_keeps_under_the_global_limit_and_misses_nothing() {
    let (world, discord) = after_downtime(100..220);
    let asked = Vec::from_iter((100..220).step_by(4));
    asked.iter().for_each(|&channel| _ = discord.write(OWNER, channel, &mention("ask1")));
    let _gateway = world.gateway();
    asked.iter().for_each(|&channel| _ = discord.wait_for(channel, "got1"));
    until("every fetch", || (100..220).all(|channel| discord.history_fetches(channel) == 1));
}

#[test]
fn live_messages_and_direct_chats_do_not_wait_for_the_history_of_other_channels() {
    let (world, discord) = after_downtime(100..200);
    let (dm, last) = (discord.dm(MEMBER), 199);
    (100..last).for_each(|channel| discord.stall_history(channel));
    discord.write(OWNER, last, &mention("ask1"));
    discord.write(MEMBER, dm, "ask3");
    discord.write(OWNER, 150, &mention("ask4"));

    let gateway = world.gateway();
    discord.wait_for(dm, "got3");
    discord.write(OWNER, last, &mention("ask2"));
    settle(&world, &discord, last, "got2");
    assert_eq!(markers(&discord.screen(last), "got"), [1, 2]);

    // What was put off is still there after another crash.
    gateway.crash();
    discord.end_stalls();
    let _gateway = world.gateway();
    discord.wait_for(150, "got4");
}

#[test]
fn a_cursor_stays_behind_what_is_put_off_while_the_server_moves_on() {
    let (world, discord) = after_downtime(100..110);
    (100..110).for_each(|channel| discord.stall_history(channel));
    discord.write(OWNER, 109, &mention("ask1"));
    discord.heartbeat_every(200);
    let gateway = world.gateway();
    let latest = discord.write(STRANGER, CHANNEL, "chatter");
    let sql = "SELECT CAST(value AS INTEGER) FROM facts WHERE key LIKE '%/server/%'";
    until("the server's cursor", || world.number(sql) >= latest);
    gateway.crash();
    discord.end_stalls();
    discord.heartbeat_every(41_250);
    let _gateway = world.gateway();
    discord.wait_for(109, "got1");
}

#[test]
fn catching_up_skips_hidden_and_unchanged_channels_but_not_an_archived_thread() {
    let (hidden, no_history, unchanged, changed) = (100, 101, 102, 103);
    let (world, discord) = after_downtime(100..104);
    discord.shut_out(hidden);
    discord.deny(no_history, permission::READ_HISTORY);
    let (gateway, thread) = (world.gateway(), discord.thread());
    discord.write(OWNER, thread, &mention("ask1"));
    discord.wait_for(thread, "got1");
    let sql = format!("SELECT value ->> 'after' FROM facts WHERE key LIKE '%/channel/{unchanged}'");
    let before = world.number("SELECT CAST(value AS INTEGER) FROM facts WHERE key LIKE '%/server/%'");
    until("the first catch-up", || world.number(&sql) > before);
    gateway.crash();

    discord.write(OWNER, changed, &mention("ask2"));
    discord.write(OWNER, thread, "ask3");
    discord.archive(thread);
    let _gateway = world.gateway();
    discord.wait_for(changed, "got2");
    discord.wait_for(thread, "got3");
    discord.write(OWNER, unchanged, &mention("ask4"));
    discord.wait_for(unchanged, "got4");
    assert_eq!([hidden, no_history, unchanged].map(|channel| discord.history_fetches(channel)), [0, 0, 1]);
}

#[test]
fn a_passing_refusal_of_a_send_does_not_close_the_chat() {
    let (world, discord, _gateway) = start();
    for (fault, number) in PASSING.into_iter().zip(1..) {
        discord.fail_next(Call::Send, fault);
        discord.write(OWNER, CHANNEL, &mention(&format!("ask{number}")));
        settle(&world, &discord, CHANNEL, &format!("got{number}"));
    }
    assert_eq!(discord.screen(CHANNEL), "got1\ngot2\ngot3\ngot4");
}

#[test]
fn a_passing_refusal_of_a_catch_up_loses_nothing() {
    for fault in PASSING {
        let (world, discord) = after_downtime(0..0);
        discord.write(OWNER, CHANNEL, &mention("ask1"));
        discord.write(MEMBER, discord.dm(MEMBER), "ask2");
        world.configure(&format!("users.kim.discord = {STRANGER}"));
        discord.write(STRANGER, discord.dm(STRANGER), "ask3");
        (0..6).for_each(|_| discord.fail_next(Call::History, fault));
        discord.fail_next(Call::OpenDirectChat, fault);
        let _gateway = world.gateway();
        discord.wait_for(CHANNEL, "got1");
        discord.wait_for(discord.dm(MEMBER), "got2");
        discord.wait_for(discord.dm(STRANGER), "got3");
    }
}

#[test]
fn a_passing_refusal_of_the_sign_in_is_not_blamed_on_the_token() {
    for fault in PASSING {
        let world = World::new();
        let discord = world.add_discord();
        discord.fail_next(Call::SignIn, fault);
        discord.fail_next(Call::FindGateway, fault);
        let gateway = world.gateway();
        discord.write(OWNER, discord.dm(OWNER), "ask1");
        discord.wait_for(discord.dm(OWNER), "got1");
        assert_lacks(&gateway.log(), "Reset Token");
    }
}

#[test]
fn the_direct_chat_of_everyone_served_is_caught_up_on_however_many_they_are() {
    let (world, discord) = after_downtime(0..0);
    let people = 3000..3028;
    for person in people.clone() {
        world.configure(&format!("users.member{person}.discord = {person}"));
        discord.write(person, discord.dm(person), "ask1");
    }
    let _gateway = world.gateway();
    people.for_each(|person| _ = discord.wait_for(discord.dm(person), "got1"));
}

#[test]
fn a_flood_wait_for_a_thread_a_reaction_or_a_deletion_holds_back_no_answer() {
    let (world, discord, _gateway) = start();
    for call in [Call::OpenThread, Call::React, Call::Delete] {
        discord.fail_next(call, Fault::Flood(280.0));
    }
    discord.slash(OWNER, CHANNEL, "thread", "garden");
    discord.wait_for(CHANNEL, "try again in 280 s");

    let gate = Gate::new();
    world.provider.script([Reply::say("half of").then(&gate, " it")]);
    discord.write(OWNER, CHANNEL, &mention("ask1"));
    discord.wait_for(CHANNEL, "half of");
    discord.write(OWNER, CHANNEL, &mention("ask2"));
    discord.wait_for(CHANNEL, "Queued");
    gate.open();
    until("the deletion", || discord.calls(Call::Delete) == 1);
    discord.write(OWNER, CHANNEL, &mention("ask3"));
    discord.wait_for(CHANNEL, "got3");
}

#[test]
fn a_history_that_keeps_failing_holds_back_nothing_live_and_is_read_once_it_can_be() {
    let (world, discord) = after_downtime(0..0);
    let thread = discord.thread();
    discord.write(OWNER, thread, &mention("ask1"));
    discord.write(OWNER, thread, "ask2");
    (0..1000).for_each(|_| discord.fail_next(Call::History, Fault::Refusal(403, 40333)));
    let _gateway = world.gateway();
    discord.write(OWNER, thread, &mention("ask3"));
    settle(&world, &discord, thread, "got3");
    discord.end_faults();
    settle(&world, &discord, thread, "got2");
    assert_eq!(world.provider.last().asked(), [3, 1, 2]);
}

#[test]
fn a_command_that_waits_for_the_history_stops_thinking() {
    let (world, discord) = after_downtime(CHANNEL..CHANNEL + 1);
    discord.stall_history(CHANNEL);
    let _gateway = world.gateway();
    discord.slash(OWNER, CHANNEL, "ask", "ask1");
    discord.wait_for(CHANNEL, ">>> ask1");
    assert_eq!(world.provider.count(), 0);
    discord.end_stalls();
    discord.wait_for(CHANNEL, "got1");
}

#[test]
fn a_send_is_blamed_on_the_token_only_after_several_401s() {
    let (world, discord, mut gateway) = start();
    discord.fail_next(Call::Send, Fault::Status(401));
    discord.write(OWNER, CHANNEL, &mention("ask1"));
    settle(&world, &discord, CHANNEL, "got1");
    assert_lacks(&gateway.log(), "Reset Token");
    (0..100).for_each(|_| discord.fail_next(Call::Send, Fault::Status(401)));
    discord.write(OWNER, CHANNEL, &mention("ask2"));
    gateway.wait_for_log("Reset Token");
}
