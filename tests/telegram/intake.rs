//! Polling, and what a restart or a busy session does to a message.

use super::{settle, start};
use crate::support::provider::{Gate, Reply};
use crate::support::telegram::{Fault, TOKEN};
use crate::support::world::{OWNER, World};
use crate::support::{markers, until};

#[test]
fn messages_sent_during_downtime_are_answered_in_order() {
    let world = World::new();
    let telegram = world.add_telegram();
    (1..=6).for_each(|number| telegram.write(OWNER, &format!("ask{number}")));
    let _gateway = world.gateway();
    settle(&world, &telegram);
    assert_eq!(markers(&telegram.screen(OWNER), "got"), [1, 2, 3, 4, 5, 6]);
    assert_eq!(world.provider.count(), 6);
}

#[test]
fn what_was_stored_but_not_acknowledged_is_not_acted_on_twice() {
    let world = World::new();
    let telegram = world.add_telegram();
    telegram.fail("getUpdates", [Fault::Pass, Fault::Hang]);
    telegram.write(OWNER, "/new");
    telegram.write(OWNER, "ask1");
    let gateway = world.gateway();
    telegram.wait_for(OWNER, "got1");
    world.settle();
    gateway.crash();
    assert_eq!(telegram.unacknowledged(), 2);

    let _gateway = world.gateway();
    telegram.write(OWNER, "ask2");
    settle(&world, &telegram);
    assert_eq!((telegram.messages(OWNER).len(), world.provider.last().asked()), (3, vec![1, 2]));
}

#[test]
fn an_unfinished_turn_goes_before_a_message_that_came_during_the_restart() {
    let (world, telegram, gateway) = start();
    world.provider.script([Reply::say("never").after(&Gate::new())]);
    telegram.write(OWNER, "ask1");
    until("the request", || world.provider.count() == 1);
    gateway.crash();
    telegram.write(OWNER, "ask2");
    let _gateway = world.gateway();
    settle(&world, &telegram);
    let asked: Vec<_> = world.provider.requests().iter().map(|request| request.asked()).collect();
    assert_eq!(asked, [vec![1], vec![1], vec![1, 2]]);
    assert_eq!(markers(&telegram.screen(OWNER), "got"), [1, 2]);
}

#[test]
fn messages_during_a_turn_are_acknowledged_and_stop_skips_the_queue() {
    let (world, telegram, _gateway) = start();
    world.provider.script([Reply::say("never").after(&Gate::new())]);
    telegram.write(OWNER, "ask1");
    until("the request", || world.provider.count() == 1);
    (2..=4).for_each(|number| telegram.write(OWNER, &format!("ask{number}")));
    until("the reactions", || telegram.calls("setMessageReaction") == 3);
    telegram.write(OWNER, "/stop");
    settle(&world, &telegram);
    assert_eq!(markers(&telegram.screen(OWNER), "got"), [2, 3, 4]);
}

#[test]
fn a_rival_poller_shows_in_the_status_until_it_is_gone() {
    let world = World::new();
    let telegram = world.add_telegram();
    let conflict = Fault::Error(409, "Conflict: terminated by other getUpdates request");
    telegram.fail("getUpdates", std::iter::repeat_n(conflict, 3));
    let _gateway = world.gateway();
    until("the trouble in the status", || world.say("/status").contains("another program is polling"));
    telegram.write(OWNER, "ask1");
    settle(&world, &telegram);
    assert_eq!((telegram.polls(), telegram.screen(OWNER).as_str()), (5, "got1"));
    until("the status to clear", || !world.say("/status").contains("another program"));
    assert!(world.say("/status").contains("last heard"));
}

#[test]
fn a_webhook_is_removed_without_dropping_what_waits() {
    let world = World::new();
    let telegram = world.add_telegram();
    telegram
        .fail("getUpdates", [Fault::Error(409, "Conflict: can't use getUpdates while webhook is active")]);
    telegram.write(OWNER, "ask1");
    let _gateway = world.gateway();
    telegram.wait_for(OWNER, "got1");
    assert_eq!(telegram.calls("deleteWebhook"), 1);
}

#[test]
fn a_paste_that_the_client_split_is_one_message() {
    let (world, telegram, gateway) = start();
    gateway.crash();
    let pieces = [format!("ask1 {}", "a".repeat(4080)), "b".repeat(4000), "the end".into()];
    pieces.iter().for_each(|piece| telegram.write(OWNER, piece));
    telegram.write(OWNER, "ask2");
    let _gateway = world.gateway();
    settle(&world, &telegram);
    let sent: Vec<_> = world.provider.requests().iter().map(|request| request.last_text()).collect();
    assert_eq!(sent, [pieces.join("\n"), "ask2".into()]);

    telegram.write(OWNER, &format!("ask3 {}", "c".repeat(4080)));
    telegram.wait_for(OWNER, "got3");
}

#[test]
fn the_menu_is_published_and_commands_work_if_it_is_refused() {
    let (world, telegram, gateway) = start();
    until("the menu", || telegram.menu().contains(&"resume".into()));
    gateway.crash();
    telegram.fail("setMyCommands", [Fault::Error(400, "Bad Request: BOT_COMMANDS_TOO_MUCH")]);
    let mut gateway = world.gateway();
    gateway.wait_for_log("BOT_COMMANDS_TOO_MUCH");
    telegram.write(OWNER, "/help");
    telegram.wait_for(OWNER, "/resume");
}

#[test]
fn start_is_short_and_help_has_every_command_where_it_can_be_tapped() {
    let (_world, telegram, _gateway) = start();
    telegram.write(OWNER, "/start");
    let welcome = telegram.wait_for(OWNER, "/help");
    assert!(welcome.text.len() < 300, "{}", welcome.text);
    telegram.press(OWNER, &welcome, &welcome.buttons[0]);
    let help = telegram.wait_for(OWNER, "/resume").html;
    until("the menu", || !telegram.menu().is_empty());
    for command in telegram.menu() {
        assert_eq!(help.matches(&format!("\n/{command} ")).count(), 1, "/{command} in {help}");
    }
}

#[test]
fn a_stray_401_does_not_switch_telegram_off() {
    let world = World::new();
    let telegram = world.add_telegram();
    for method in ["getUpdates", "sendMessage"] {
        telegram.fail(method, [Fault::Error(401, "Unauthorized")]);
    }
    let _gateway = world.gateway();
    telegram.write(OWNER, "ask1");
    settle(&world, &telegram);
    assert_eq!(telegram.screen(OWNER), "got1");
}

#[test]
fn a_bad_token_names_the_cure_and_leaves_discord_running() {
    let world = World::new();
    let (telegram, discord) = (world.add_telegram(), world.add_discord());
    world.configure("telegram.token = '4242:a-token-that-was-revoked'");
    let mut gateway = world.spawn(&["gateway"]);
    gateway.wait_for_log("@BotFather");
    discord.slash(OWNER, discord.dm(OWNER), "status", "");
    discord.wait_for(discord.dm(OWNER), "does not accept the bot token");
    assert!(!gateway.log().contains("revoked"));

    world.configure(&format!("telegram.token = '{TOKEN}'"));
    telegram.write(OWNER, "ask1");
    telegram.wait_for(OWNER, "got1");
}
