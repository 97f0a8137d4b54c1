//! Dropped connections, restarts and crash loops.

use super::{CHANNEL, mention, settle, start, wait_for_cursors};
use crate::support::discord::{BOT, Call, Fault, ROLE, SERVER, TOKEN};
use crate::support::world::{MEMBER, OWNER, STRANGER, World};
use crate::support::{markers, until};

#[test]
fn missed_messages_are_answered_in_order_however_many_pages_back() {
    let (world, discord, gateway) = start();
    wait_for_cursors(&world, "channel", 2);
    wait_for_cursors(&world, "server", 1);
    gateway.crash();
    for number in 1..=3 {
        discord.write(OWNER, CHANNEL, &mention(&format!("ask{number}")));
        (0..120).for_each(|_| _ = discord.write(STRANGER, CHANNEL, "chatter"));
    }
    let (dm, thread) = (discord.dm(MEMBER), discord.thread());
    discord.write(MEMBER, dm, "ask5");
    discord.write(OWNER, thread, &mention("ask6"));
    discord.fail_next(Call::History, Fault::Status(502));
    discord.fail_next(Call::History, Fault::Flood(0.5));

    let _gateway = world.gateway();
    discord.write(OWNER, CHANNEL, &mention("ask4"));
    discord.wait_for(dm, "got5");
    discord.wait_for(thread, "got6");
    settle(&world, &discord, CHANNEL, "got4");
    assert_eq!(markers(&discord.screen(CHANNEL), "got"), [1, 2, 3, 4]);
}

#[test]
fn catching_up_again_and_again_answers_nothing_twice() {
    let (world, discord, mut gateway) = start();
    let dm = discord.dm(OWNER);
    for number in 1..=3 {
        discord.write(OWNER, dm, &format!("ask{number}"));
        settle(&world, &discord, dm, &format!("got{number}"));
        gateway.crash();
        gateway = world.gateway();
    }
    discord.write(OWNER, dm, "ask4");
    settle(&world, &discord, dm, "got4");
    assert_eq!((markers(&discord.screen(dm), "got"), world.provider.count()), (vec![1, 2, 3, 4], 4));
}

#[test]
fn someone_added_during_downtime_is_answered_but_not_for_what_came_before() {
    let world = World::new();
    let discord = world.add_discord();
    let dm = discord.dm(STRANGER);
    discord.write(STRANGER, dm, "ask1, long before Baton had this bot");
    let gateway = world.gateway();
    wait_for_cursors(&world, "direct", 1);
    gateway.crash();
    world.configure(&format!("users.kim.discord = {STRANGER}"));
    discord.write(STRANGER, dm, "ask2");
    let _gateway = world.gateway();
    settle(&world, &discord, dm, "got2");
    assert_eq!(world.provider.last().asked(), [2]);
}

#[test]
fn a_first_message_is_answered_after_a_crash_that_came_before_its_chat_was_opened() {
    let world = World::new();
    let discord = world.add_discord();
    (0..2).for_each(|_| discord.fail_next(Call::OpenDirectChat, Fault::Status(502)));
    world.gateway().crash();
    let dm = discord.dm(MEMBER);
    discord.write(MEMBER, dm, "ask1");
    let _gateway = world.gateway();
    discord.wait_for(dm, "got1");
}

#[test]
fn a_live_message_or_command_does_not_hide_what_was_missed_in_a_chat_not_yet_opened() {
    let world = World::new();
    let discord = world.add_discord();
    (0..100).for_each(|_| discord.fail_next(Call::OpenDirectChat, Fault::Status(502)));
    world.gateway().crash();
    let owners = discord.dm(OWNER);
    let members = discord.dm(MEMBER);
    discord.write(OWNER, owners, "ask1");
    discord.write(MEMBER, members, "ask2");

    let _gateway = world.gateway();
    discord.write(OWNER, owners, "ask3");
    discord.slash(MEMBER, members, "ask", "ask4");
    settle(&world, &discord, owners, "got3");
    settle(&world, &discord, members, "got4");
    assert_eq!(markers(&discord.screen(owners), "got"), [1, 3]);
    assert_eq!(markers(&discord.screen(members), "got"), [2, 4]);
}

#[test]
fn a_live_command_does_not_hide_what_was_missed_in_a_server_not_yet_described() {
    let (world, discord, gateway) = start();
    wait_for_cursors(&world, "server", 1);
    gateway.crash();
    discord.keep_server_unavailable();
    discord.write(OWNER, CHANNEL, &mention("ask1"));

    let _gateway = world.gateway();
    discord.slash(OWNER, CHANNEL, "ask", "ask2");
    settle(&world, &discord, CHANNEL, "got2");
    assert_eq!(markers(&discord.screen(CHANNEL), "got"), [1, 2]);
}

#[test]
fn ids_are_stored_as_bare_numbers() {
    let (world, _discord, _gateway) = start();
    for key in ["direct/".into(), format!("server/{SERVER}/"), format!("role/{SERVER}")] {
        let sql = format!(
            "SELECT count(*) FROM facts WHERE key = 'adapter/discord/{BOT}/{key}' AND value NOT GLOB '*[^0-9]*'"
        );
        until(&key, || world.number(&sql) == 1);
    }
}

#[test]
fn a_missed_mention_of_the_bots_role_is_answered_before_the_server_is_described() {
    let (world, discord, gateway) = start();
    discord.write(OWNER, CHANNEL, &mention("ask1"));
    settle(&world, &discord, CHANNEL, "got1");
    gateway.crash();
    discord.keep_server_unavailable();
    discord.write(OWNER, CHANNEL, &format!("<@&{ROLE}> ask2"));
    let _gateway = world.gateway();
    discord.wait_for(CHANNEL, "got2");
}

#[test]
fn what_a_thread_said_before_the_bot_was_addressed_is_not_answered_after_a_restart() {
    let (world, discord, gateway) = start();
    wait_for_cursors(&world, "server", 1);
    gateway.crash();
    let thread = discord.thread();
    discord.write(OWNER, thread, "talk");
    let gateway = world.gateway();
    wait_for_cursors(&world, "channel", 3);
    discord.write(OWNER, thread, "ask9 among ourselves");
    discord.write(OWNER, thread, &mention("ask1"));
    settle(&world, &discord, thread, "got1");
    gateway.crash();
    discord.write(OWNER, thread, "ask2");
    let _gateway = world.gateway();
    settle(&world, &discord, thread, "got2");
    assert_eq!(world.provider.last().asked(), [1, 2]);
}

#[test]
fn what_a_thread_said_before_the_bot_was_addressed_is_not_answered_when_a_catch_up_overtakes_it() {
    let (world, discord, gateway) = start();
    wait_for_cursors(&world, "channel", 2);
    wait_for_cursors(&world, "server", 1);
    gateway.crash();
    let thread = discord.thread();
    discord.write(OWNER, thread, "talk");
    // One for each channel, so that the thread's history is read before its live messages are.
    (0..3).for_each(|_| discord.fail_next(Call::History, Fault::Flood(1.0)));
    let _gateway = world.gateway();
    wait_for_cursors(&world, "channel", 3);
    discord.write(OWNER, thread, "ask9 among ourselves");
    discord.write(OWNER, thread, &mention("ask1"));
    discord.wait_for(thread, "got1");
    discord.write(OWNER, thread, "ask2");
    settle(&world, &discord, thread, "got2");
    assert_eq!(world.provider.last().asked(), [1, 2]);
}

#[test]
fn a_lost_connection_is_resumed_and_an_ended_session_is_made_up_for() {
    let (world, discord, _gateway) = start();
    let dm = discord.dm(OWNER);
    discord.drop_connection();
    discord.write(OWNER, dm, "ask1");
    discord.wait_for(dm, "got1");
    assert_eq!(discord.identifies(), 1);
    discord.end_session(4009);
    discord.write(OWNER, dm, "ask2");
    settle(&world, &discord, dm, "got2");
    assert_eq!((discord.screen(dm).as_str(), discord.identifies()), ("got1\ngot2", 2));
}

#[test]
fn a_connection_that_goes_silent_is_replaced() {
    let world = World::new();
    let discord = world.add_discord();
    discord.heartbeat_every(300);
    let _gateway = world.gateway();
    discord.go_silent();
    discord.write(OWNER, discord.dm(OWNER), "ask1");
    discord.wait_for(discord.dm(OWNER), "got1");
}

#[test]
fn a_handful_of_restarts_connect_at_once_and_a_crash_loop_backs_off_but_still_answers() {
    let (world, discord, gateway) = start();
    wait_for_cursors(&world, "channel", 2);
    gateway.crash();
    for _ in 0..8 {
        assert!(!world.gateway().log().contains("daily limit"));
    }
    // As after a hundred more.
    let sql = "UPDATE facts SET value = json_set(value, '$.recent', (value ->> 'recent') + 100)
               WHERE key LIKE '%/identifies'";
    assert_eq!(world.database().execute(sql, []), Ok(1));
    discord.write(OWNER, discord.dm(OWNER), "ask1");
    let mut gateway = world.spawn(&["gateway"]);
    gateway.wait_for_log("to spare its daily limit");
    discord.wait_for(discord.dm(OWNER), "got1");
    until("the status", || world.say("/status").contains("after many restarts"));
    assert_eq!(discord.identifies(), 9);
}

#[test]
fn a_bad_token_names_the_cure_and_leaves_telegram_running() {
    let world = World::new();
    let (telegram, _discord) = (world.add_telegram(), world.add_discord());
    world.configure("discord.token = 'a.token.that-was-revoked'");
    let mut gateway = world.spawn(&["gateway"]);
    gateway.wait_for_log("Reset Token");
    telegram.write(OWNER, "/status");
    telegram.wait_for(OWNER, "Discord refused the bot token");
    assert!(!gateway.log().contains("revoked"));
    world.configure(&format!("discord.token = '{TOKEN}'"));
    gateway.wait_for_log("Discord is connected");
}
