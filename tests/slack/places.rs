//! Direct chats, channels and threads, and what is read from a message.

use serde_json::json;

use super::{mention, occupy, saved, settle, start};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::chat::{ChatPlatform, Place};
use crate::support::slack::{Failure, GROUP, Slack, account};
use crate::support::world::{MEMBER, OWNER, STRANGER, World};
use crate::support::{until, wait_for};

#[test]
fn a_mention_is_answered_once_at_top_level_with_peoples_names_and_other_talk_is_not() {
    let (world, slack, _gateway) = start();
    slack.say(OWNER, &Place::Group, "ask1");
    slack.mention(STRANGER, &Place::Group, "ask2");
    slack.post(OWNER, GROUP, json!({ "text": mention("ask3"), "bot_id": "B0OTHER" }));
    slack.write(OWNER, GROUP, &mention(&format!("ask4 for <@{}> in <#C1|ops>", account(MEMBER))));
    slack.wait_for(GROUP, None, "got4");
    slack.mention(MEMBER, &Place::Group, "ask5");
    settle(&world, &slack, GROUP, None, "got5");
    assert_eq!(slack.texts(&Place::Group), ["got4", "got5"]);
    assert_eq!(world.provider.last().asked(), [4, 5]);
    assert_has(&world.provider.last().text(), "ask4 for @user1002 in #ops");
    assert_has(&world.provider.last().text(), "user1001 (owner)");
    assert_eq!(slack.calls("users.info"), 2);
}

#[test]
fn a_group_dm_is_a_group() {
    let (world, slack, _gateway) = start();
    slack.add_channel("G0THREE");
    slack.write(OWNER, &slack.dm(OWNER), "ask1");
    slack.wait_for(&slack.dm(OWNER), None, "got1");
    slack.write(OWNER, "G0THREE", "ask2");
    slack.write(OWNER, "G0THREE", &mention("ask3"));
    settle(&world, &slack, "G0THREE", None, "got3");
    assert_eq!(world.provider.last().asked(), [3]);
}

#[test]
fn a_thread_brings_its_first_message_and_then_needs_no_mention_even_after_a_restart() {
    let (world, slack, gateway) = start();
    let thread = slack.write(MEMBER, GROUP, "the deploy fails");
    slack.reply(OWNER, GROUP, &thread, "ask1");
    slack.reply(OWNER, GROUP, &thread, &mention("ask2"));
    settle(&world, &slack, GROUP, Some(&thread), "got2");
    until("the thread to be saved", || saved(&world, "since") == 1);
    gateway.crash();
    let _gateway = world.gateway();
    slack.reply(OWNER, GROUP, &thread, &format!("<@{}> ask3", account(MEMBER)));
    slack.say(OWNER, &Place::Thread(thread.clone()), "ask4");
    settle(&world, &slack, GROUP, Some(&thread), "got4");
    assert_eq!(world.provider.last().asked(), [2, 4]);
    assert_eq!(world.provider.last().text().matches("user1002: the deploy fails").count(), 1);
}

#[test]
fn with_mention_only_a_thread_needs_a_mention_except_in_a_direct_chat() {
    let world = World::new();
    let slack = Slack::add_to(&world);
    world.configure("slack.mention_only = true");
    let _gateway = world.gateway();
    let thread = slack.write(MEMBER, GROUP, "a topic");
    for text in [mention("ask1"), "ask2".into(), mention("ask3")] {
        slack.reply(OWNER, GROUP, &thread, &text);
    }
    settle(&world, &slack, GROUP, Some(&thread), "got3");
    assert_eq!(world.provider.last().asked(), [1, 3]);

    let dm = slack.dm(OWNER);
    let thread = slack.write(OWNER, &dm, "!status");
    slack.reply(OWNER, &dm, &thread, "ask4");
    slack.wait_for(&dm, Some(&thread), "got4");
}

#[test]
fn thread_opens_one_thread_though_the_response_is_lost() {
    let (world, slack, _gateway) = start();
    slack.fail_next("chat.postMessage", Failure::LostResponse);
    slack.command(OWNER, &Place::Group, "thread garden");
    let thread = wait_for("the thread", || slack.threads().pop());
    slack.say(OWNER, &thread, "ask1");
    slack.wait_to_show(&thread, "got1");
    assert_eq!(slack.shown(&Place::Group).matches("🧵 garden").count(), 1);
    assert_lacks(&world.provider.last().text(), "🧵");
}

#[test]
fn a_slow_or_failed_lookup_reorders_nothing_and_holds_up_no_other_chat() {
    let (world, slack, _gateway) = start();
    let _never = slack.hold_next("users.info");
    slack.fail_next("conversations.replies", Failure::Outage);
    let thread = slack.write(MEMBER, GROUP, "a topic");
    slack.reply(OWNER, GROUP, &thread, &mention("ask1"));
    slack.reply(MEMBER, GROUP, &thread, &mention("ask2"));
    slack.say(MEMBER, &Place::Direct(MEMBER), "ask3");
    slack.wait_to_show(&Place::Direct(MEMBER), "got3");
    settle(&world, &slack, GROUP, Some(&thread), "got2");
    assert!(world.provider.requests().iter().any(|request| request.asked() == [1, 2]));
    slack.wait_for_acks();
}

#[test]
fn a_waiting_message_gets_eyes_and_an_edit_replaces_it_but_a_preview_is_no_edit() {
    let (world, slack, _gateway) = start();
    let (dm, gate) = (slack.dm(OWNER), occupy(&world, &slack));
    let waiting = slack.write(OWNER, &dm, "ask1");
    until("the reaction", || slack.reactions(&dm, &waiting)[0]["name"] == "eyes");
    slack.edit(&dm, &waiting, "ask2 <https://a.test>");
    slack.wait_for_acks();
    gate.open();
    settle(&world, &slack, &dm, None, "got2");
    assert_eq!(world.provider.last().asked(), [0, 2]);

    let before = slack.screen(&dm, None);
    slack.unfurl(&dm, &waiting);
    slack.wait_for_acks();
    world.settle();
    assert_eq!(slack.screen(&dm, None), before);
    slack.edit(&dm, &waiting, "!reset");
    slack.wait_for(&dm, None, "An edited command");
}

#[test]
fn a_shared_message_is_a_quote_whose_command_and_mention_do_nothing() {
    let (world, slack, _gateway) = start();
    let shared = |text: &str| json!([{ "is_share": true, "author_name": "Kim", "text": text }]);
    slack.post(OWNER, GROUP, json!({ "text": "ask1", "attachments": shared(&mention("hi")) }));
    slack.post(OWNER, GROUP, json!({ "text": mention("ask2"), "attachments": shared("!reset &amp; go") }));
    settle(&world, &slack, GROUP, None, "got2");
    assert_eq!(world.provider.last().asked(), [2]);
    assert_has(&world.provider.last().text(), "> Kim: !reset & go");
}

#[test]
fn listen_brings_the_talk_along_with_its_speakers_names() {
    let (world, slack, _gateway) = start();
    slack.command(OWNER, &Place::Group, "listen on");
    slack.say(STRANGER, &Place::Group, "lunch at <noon>?");
    slack.mention(OWNER, &Place::Group, "ask1");
    settle(&world, &slack, GROUP, None, "got1");
    assert_has(&world.provider.last().text(), "user1666 (guest): lunch at <noon>?");
}
