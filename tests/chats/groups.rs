//! Groups and their threads.

use super::{DIRECT, GROUP, answered, ask, on_every_platform, start};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::chat::ChatPlatform;
use crate::support::provider::Reply;
use crate::support::world::{MEMBER, OWNER, STRANGER};
use crate::support::{until, wait_for};

on_every_platform!(
    a_group_has_one_session_and_only_what_addresses_the_bot_is_in_it,
    an_open_group_serves_guests,
    listening_brings_the_talk_along,
    a_thread_has_a_session_of_its_own,
    a_reply_pings_nobody,
);

fn a_group_has_one_session_and_only_what_addresses_the_bot_is_in_it<P: ChatPlatform>() {
    let (world, chat, _gateway) = start::<P>();
    ask(&world, &chat, 1);
    chat.say(OWNER, GROUP, "ask2");
    chat.mention(OWNER, GROUP, "ask3");
    chat.wait_to_show(GROUP, "got3");
    chat.mention(MEMBER, GROUP, "ask4");
    chat.wait_to_show(GROUP, "got4");
    world.settle();
    assert_eq!(world.provider.last().asked(), [3, 4]);
    assert_has(&world.provider.last().last_text(), "(sam)");
    assert_eq!((answered(&chat, GROUP), answered(&chat, DIRECT)), (vec![3, 4], vec![1]));
}

fn an_open_group_serves_guests<P: ChatPlatform>() {
    let (world, chat, _gateway) = start::<P>();
    chat.command(OWNER, GROUP, "open on");
    until("the group to be open", || world.number("SELECT count(*) FROM open_spaces") == 1);
    chat.mention(STRANGER, GROUP, "ask1");
    chat.wait_to_show(GROUP, "got1");
    assert_has(&world.provider.last().last_text(), "(guest)");
}

fn listening_brings_the_talk_along<P: ChatPlatform>() {
    let (world, chat, _gateway) = start::<P>();
    chat.say(MEMBER, GROUP, "The old plan was Monday.");
    chat.mention(OWNER, GROUP, "ask1");
    chat.wait_to_show(GROUP, "got1");
    chat.command(OWNER, GROUP, "listen on");
    until("the bot to listen", || world.number("SELECT count(*) FROM chats WHERE listens") == 1);
    chat.say(STRANGER, GROUP, "Lunch is on Friday.");
    chat.mention(OWNER, GROUP, "ask2");
    chat.wait_to_show(GROUP, "got2");
    let shown = world.provider.last().text();
    assert_has(&shown, "Lunch is on Friday.");
    assert_lacks(&shown, "Monday");
}

fn a_thread_has_a_session_of_its_own<P: ChatPlatform>() {
    let (world, chat, gateway) = start::<P>();
    chat.mention(OWNER, GROUP, "ask1");
    chat.wait_to_show(GROUP, "got1");
    chat.command(OWNER, GROUP, "thread garden");
    let thread = &wait_for("a thread", || chat.threads().pop());
    chat.wait_to_show(thread, "garden");
    world.settle();
    gateway.crash();

    let _gateway = world.gateway();
    chat.mention(MEMBER, thread, "ask2");
    chat.wait_to_show(thread, "got2");
    assert_eq!(world.provider.last().asked(), [2]);
    chat.mention(OWNER, GROUP, "ask3");
    chat.wait_to_show(GROUP, "got3");
    world.settle();
    assert_eq!(world.provider.last().asked(), [1, 3]);
    assert_eq!((answered(&chat, GROUP), answered(&chat, thread)), (vec![1, 3], vec![2]));
    assert_eq!(chat.threads().len(), 1);
}

fn a_reply_pings_nobody<P: ChatPlatform>() {
    let (world, chat, _gateway) = start::<P>();
    let account = chat.account(MEMBER);
    world.provider.script([Reply::say(format!(
        "@everyone @here @room <!channel> <!here|here> <@{account}> {account} `<!everyone>` \
         [Sam](tg://user?id={account}) [Sam](https://matrix.to/#/{account}) got1"
    ))]);
    chat.mention(OWNER, GROUP, "ask1");
    chat.wait_to_show(GROUP, "got1");
    world.settle();
    assert_eq!(chat.pings(), 0);
    assert_has(&chat.shown(GROUP), "channel");
}
