//! `/baton`, `!command` and buttons.

use super::{mention, saved, settle, start};
use crate::support::calls::{assert_has, shell};
use crate::support::chat::{ChatPlatform, Place};
use crate::support::slack::GROUP;
use crate::support::until;
use crate::support::world::{OWNER, STRANGER, World};

#[test]
fn baton_takes_a_command_or_a_message_and_alone_is_help() {
    let (world, slack, _gateway) = start();
    let dm = slack.dm(OWNER);
    slack.slash(OWNER, &dm, "");
    slack.wait_for(&dm, None, "resume");
    slack.slash(OWNER, &dm, "new garden");
    slack.wait_for(&dm, None, "garden");
    slack.slash(OWNER, GROUP, "ask1 &amp; <http://a.test|a.test>");
    settle(&world, &slack, GROUP, None, "got1");
    assert_has(&world.provider.last().text(), "ask1 & a.test");
    slack.command(OWNER, &Place::Group, "title pond");
    slack.wait_to_show(&Place::Group, "pond");
    slack.wait_for_acks();
}

#[test]
fn advice_that_is_pasted_with_its_code_style_runs() {
    let (world, slack, _gateway) = start();
    slack.write(OWNER, &slack.dm(OWNER), "`!timezone Tokyo`");
    slack.wait_for(&slack.dm(OWNER), None, "Asia/Tokyo");
    assert_eq!(world.provider.count(), 0);
}

#[test]
fn baton_does_nothing_where_the_bot_is_not_and_says_so_to_all_but_strangers() {
    let (world, slack, _gateway) = start();
    slack.expect_refusals("channel_not_found");
    slack.expect_refusals("not_in_channel");
    slack.add_channel("C0OTHER");
    slack.remove_bot("C0OTHER");
    for channel in ["D0TWOPEOPLE", "C0OTHER"] {
        // One that had to wait is acknowledged without a word.
        until("the answer", || {
            let ack = slack.ack_of(&slack.slash(OWNER, channel, "ask1"));
            ack["payload"]["text"].as_str().is_some_and(|text| text.contains("not in this chat"))
        });
        assert!(slack.ack_of(&slack.slash(STRANGER, channel, "ask2"))["payload"].is_null());
    }
    slack.say(OWNER, &Place::Direct(OWNER), "ask3");
    settle(&world, &slack, &slack.dm(OWNER), None, "got3");
    assert_eq!((world.provider.count(), world.provider.last().asked()), (1, vec![3]));
}

#[test]
fn a_press_removes_the_buttons_and_nothing_that_is_delivered_again_counts_twice() {
    let world = World::new();
    let slack = world.add_slack();
    world.configure("tools.approval = 'ask'");
    let _gateway = world.gateway();
    world.provider.script([shell("echo ran >> runs")]);
    slack.write(OWNER, GROUP, &mention("ask1"));
    slack.choose(OWNER, &Place::Group, "Once");
    slack.wait_for(GROUP, None, "got1");
    slack.slash(OWNER, GROUP, "ask2");
    settle(&world, &slack, GROUP, None, "got2");
    let has_buttons = |message: &serde_json::Value| message["blocks"][1]["type"] == "actions";
    until("the buttons to go", || !slack.messages(GROUP, None).iter().any(has_buttons));
    slack.wait_for_acks();

    let before = slack.texts(&Place::Group);
    slack.redeliver();
    slack.wait_for_acks();
    world.settle();
    assert_eq!((slack.texts(&Place::Group), world.text_of("runs")), (before, Some("ran\n".into())));
}

#[test]
fn a_command_behind_a_slow_catch_up_is_acknowledged_and_keeps_its_place_across_a_crash() {
    let (world, slack, gateway) = start();
    gateway.crash();
    slack.write(OWNER, GROUP, &mention("ask1"));
    // Whichever read of the crashed gateway was still on its way, the next one's is held.
    let gates = [(); 2].map(|()| slack.hold_next("conversations.history"));
    let gateway = world.gateway();
    slack.ack_of(&slack.slash(OWNER, GROUP, "ask2"));
    assert_eq!((world.provider.count(), saved(&world, "/action/")), (0, 1));
    gateway.crash();

    gates.iter().for_each(|gate| gate.open());
    slack.write(OWNER, GROUP, &mention("ask3"));
    let _gateway = world.gateway();
    settle(&world, &slack, GROUP, None, "got3");
    assert_eq!(world.provider.last().asked(), [1, 2, 3]);
    until("the command to be forgotten", || saved(&world, "/action/") == 0);
}
