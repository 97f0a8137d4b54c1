//! Catching up from history, since Slack keeps no events for an app that is away.

use super::{mention, saved, settle, start};
use crate::support::chat::ChatPlatform;
use crate::support::slack::{Failure, GROUP};
use crate::support::world::{MEMBER, OWNER, World};
use crate::support::{markers, until};

#[test]
fn the_first_start_answers_no_old_history_nor_does_a_bot_in_another_workspace() {
    let world = World::new();
    let slack = world.add_slack();
    let dm = slack.dm(OWNER);
    slack.write(OWNER, &dm, "ask1");
    let gateway = world.gateway();
    slack.write(OWNER, &dm, "ask2");
    settle(&world, &slack, &dm, None, "got2");
    gateway.crash();

    slack.move_to_team("T0OTHER");
    slack.write(OWNER, &dm, "ask3");
    let _gateway = world.gateway();
    slack.write(OWNER, &dm, "ask4");
    settle(&world, &slack, &dm, None, "got4");
    assert_eq!((world.provider.last().asked(), saved(&world, "T0ACME")), (vec![2, 4], 0));
}

#[test]
fn missed_messages_are_answered_once_and_before_live_ones_through_pages_and_faults() {
    let (world, slack, gateway) = start();
    slack.write(OWNER, GROUP, &mention("ask0"));
    settle(&world, &slack, GROUP, None, "got0");
    gateway.crash();
    for number in 1..=3 {
        slack.write(OWNER, GROUP, &mention(&format!("ask{number}")));
        (0..120).for_each(|_| drop(slack.write(MEMBER, GROUP, "talk")));
    }
    slack.fail_next("conversations.history", Failure::Flood);
    slack.fail_next("conversations.history", Failure::Outage);
    let _gateway = world.gateway();
    slack.write(OWNER, GROUP, &mention("ask4"));
    settle(&world, &slack, GROUP, None, "got4");
    assert_eq!(world.provider.last().asked(), [0, 1, 2, 3, 4]);
    assert_eq!(markers(&slack.screen(GROUP, None).join(" "), "got"), [0, 1, 2, 3, 4]);
}

#[test]
fn new_chats_are_found_and_what_a_channel_said_before_the_invitation_is_left() {
    let (world, slack, gateway) = start();
    gateway.crash();
    slack.write(MEMBER, &slack.dm(MEMBER), "ask1");
    slack.add_channel("C0NEW");
    slack.write(OWNER, "C0NEW", "!ask ask2");
    slack.invite_bot("C0NEW");
    slack.write(OWNER, "C0NEW", &mention("ask3"));
    slack.fail_next("users.conversations", Failure::Outage);
    let _gateway = world.gateway();
    slack.wait_for(&slack.dm(MEMBER), None, "got1");
    settle(&world, &slack, "C0NEW", None, "got3");
    assert_eq!(slack.screen("C0NEW", None), ["got3"]);
}

#[test]
fn old_threads_and_new_ones_under_recent_messages_are_caught_up() {
    let (world, slack, gateway) = start();
    let old = slack.write(MEMBER, GROUP, "an old topic");
    slack.reply(OWNER, GROUP, &old, &mention("ask1"));
    settle(&world, &slack, GROUP, Some(&old), "got1");
    (0..300).for_each(|_| drop(slack.write(MEMBER, GROUP, "talk")));
    let recent = slack.write(MEMBER, GROUP, "a recent topic");
    until("the cursor", || saved(&world, &recent) == 1);
    gateway.crash();

    slack.reply(OWNER, GROUP, &old, "ask2");
    for text in ["ask3".into(), mention("ask4"), "ask5".into()] {
        slack.reply(OWNER, GROUP, &recent, &text);
    }
    let _gateway = world.gateway();
    slack.wait_for(GROUP, Some(&old), "got2");
    settle(&world, &slack, GROUP, Some(&recent), "got5");
    assert_eq!(markers(&slack.screen(GROUP, Some(&recent)).join(" "), "got"), [4, 5]);
}

#[test]
fn a_message_between_two_pages_of_history_is_not_skipped_while_there_is_no_socket() {
    let (world, slack, _gateway) = start();
    let old = slack.write(MEMBER, GROUP, "an old topic");
    (0..99).for_each(|_| _ = slack.write(MEMBER, GROUP, "talk"));
    let last = slack.write(MEMBER, GROUP, "talk");
    until("the cursor", || saved(&world, &last) == 1);
    let (first_page, reads) =
        (slack.hold_next("conversations.history"), slack.calls("conversations.history"));
    slack.drop_sockets();
    until("the first page", || slack.calls("conversations.history") > reads);

    let next_socket = slack.hold_next("apps.connections.open");
    slack.drop_sockets();
    slack.write(OWNER, GROUP, &mention("ask1"));
    slack.reply(OWNER, GROUP, &old, &mention("ask2"));
    first_page.open();
    slack.wait_for(GROUP, Some(&old), "got2");
    next_socket.open();
    settle(&world, &slack, GROUP, None, "got1");
    assert_eq!(slack.screen(GROUP, Some(&old)), ["got2"]);
}

#[test]
fn a_mention_that_was_edited_in_meanwhile_is_answered() {
    let (world, slack, gateway) = start();
    let message = slack.write(OWNER, GROUP, "ask1");
    until("the cursor", || saved(&world, &message) == 1);
    gateway.crash();
    slack.edit(GROUP, &message, &mention("ask1"));
    let _gateway = world.gateway();
    slack.wait_for(GROUP, None, "got1");
}

#[test]
fn a_channel_whose_history_fails_holds_up_no_other_and_in_the_end_goes_on_and_loses_nothing() {
    let (world, slack, gateway) = start();
    gateway.crash();
    slack.write(OWNER, GROUP, &mention("ask1"));
    slack.write(OWNER, &slack.dm(OWNER), "ask2");
    slack.break_history(GROUP, true);
    let _gateway = world.gateway();
    slack.write(OWNER, GROUP, &mention("ask3"));
    slack.wait_for(&slack.dm(OWNER), None, "got2");
    slack.wait_for(GROUP, None, "got3");
    slack.break_history(GROUP, false);
    slack.drop_sockets();
    settle(&world, &slack, GROUP, None, "got1");
    assert_eq!(slack.screen(GROUP, None), ["got3", "got1"]);
}

#[test]
fn a_channel_that_the_bot_has_left_is_forgotten() {
    let (world, slack, _gateway) = start();
    slack.expect_refusals("not_in_channel");
    until("the cursor", || saved(&world, GROUP) == 1);
    slack.remove_bot(GROUP);
    slack.drop_sockets();
    until("the cursor to go", || saved(&world, GROUP) == 0);
}

#[test]
fn dozens_of_chats_lose_and_repeat_nothing_through_crashes_and_lost_sockets() {
    let world = World::new();
    let (slack, people) = (world.add_slack(), 2000..2024);
    slack.lift_limits(&world);
    for person in people.clone() {
        world.configure(&format!("users.p{person}.slack = '{}'", slack.account(person)));
    }
    let mut gateway = world.gateway();
    for round in 0..6 {
        people
            .clone()
            .for_each(|person| drop(slack.write(person, &slack.dm(person), &format!("ask{round}"))));
        slack.wait_for(&slack.dm(2000 + round * 4), None, &format!("got{round}"));
        if round % 3 == 1 {
            slack.drop_sockets();
        } else {
            gateway.crash();
            gateway = world.gateway();
        }
    }
    people.clone().for_each(|person| slack.wait_for(&slack.dm(person), None, "got5"));
    world.settle();
    for person in people {
        assert_eq!(markers(&slack.screen(&slack.dm(person), None).join(" "), "got"), [0, 1, 2, 3, 4, 5]);
    }
}
