//! What is sent, and that it is sent once.

use baton_api::Outgoing;

use super::{mention, settle, start};
use crate::support::calls::{assert_has, shell};
use crate::support::chat::{ChatPlatform, Fault, Place};
use crate::support::provider::{Gate, Reply};
use crate::support::slack::{Failure, GROUP};
use crate::support::world::{MEMBER, OWNER, World};
use crate::support::{markers, until};

const DM: Place = Place::Direct(OWNER);

#[test]
fn a_streamed_reply_pings_nobody_and_gets_no_preview_of_its_links() {
    let world = World::new();
    let (slack, first, gate) = (world.add_slack(), Gate::new(), Gate::new());
    let _gateway = world.gateway();
    let pings = "Hi <!channel> @here <@U00001002> & **[docs](https://a.test)**";
    world.provider.script([shell("echo looking"), Reply::say(pings).after(&first).then(&gate, " end")]);
    slack.mention(OWNER, &Place::Group, "ask1");
    slack.wait_to_show(&Place::Group, "echo looking");
    first.open();
    slack.wait_to_show(&Place::Group, "docs");
    gate.open();
    settle(&world, &slack, GROUP, None, "end");
    assert_eq!(slack.texts(&Place::Group), ["Hi <!channel> @here <@U00001002> & docs end"]);
    assert_eq!((slack.pings(), slack.messages(GROUP, None)[0].get("attachments")), (0, None));
}

#[test]
fn a_wait_for_edits_does_not_hold_up_the_answer() {
    let world = World::new();
    let (slack, gates) = (world.add_slack(), [Gate::new(), Gate::new()]);
    let _gateway = world.gateway();
    slack.fail_next("chat.update", Failure::LongFlood);
    world
        .provider
        .script([shell("echo looking"), Reply::say("So far").after(&gates[0]).then(&gates[1], " got1")]);
    slack.say(OWNER, &DM, "ask1");
    slack.wait_to_show(&DM, "echo looking");
    gates[0].open();
    until("the edit", || slack.calls("chat.update") == 1);
    gates[1].open();
    settle(&world, &slack, &slack.dm(OWNER), None, "got1");
    assert_eq!(slack.texts(&DM), ["So far got1"]);
}

#[test]
fn a_long_reply_is_cut_by_its_bytes_once_escaped() {
    let (world, slack, _gateway) = start();
    let reply: String = (0..400).map(|number| format!("part{number} 日本 <&>\n")).collect();
    world.provider.script([Reply::say(reply)]);
    slack.say(OWNER, &DM, "ask1");
    settle(&world, &slack, &slack.dm(OWNER), None, "part399");
    assert_eq!(markers(&slack.shown(&DM), "part"), Vec::from_iter(0..400));
}

#[test]
fn the_notice_of_a_stopped_reply_names_the_command_as_it_is_typed() {
    let (world, slack, _gateway) = start();
    let first_part = slack.hold_next("chat.postMessage");
    world.provider.script([Reply::say("word ".repeat(4000))]);
    slack.say(OWNER, &DM, "ask1");
    slack.wait_to_show(&DM, "word");
    slack.command(OWNER, &DM, "stop");
    slack.wait_for_acks();
    first_part.open();
    slack.wait_to_show(&DM, "unsent");
    assert_has(&slack.shown(&DM), "!stop left");
}

#[test]
fn paths_and_patterns_can_be_copied_as_they_are_and_many_styles_fit() {
    let (world, slack, _gateway) = start();
    let paths = "pkg/_util/_io.py, ~/a, ~/b, *.rs and *.md";
    world.provider.script([Reply::say(paths), Reply::say("**a** b ".repeat(400) + "end")]);
    slack.say(OWNER, &DM, "ask1");
    settle(&world, &slack, &slack.dm(OWNER), None, "pkg/");
    assert_eq!(slack.texts(&DM), [paths]);
    slack.say(OWNER, &DM, "ask2");
    slack.wait_to_show(&DM, "end");
    assert_eq!(slack.shown(&DM).replace('\n', " ").matches("a b").count(), 400);
}

#[test]
fn no_fault_repeats_or_loses_a_reply_in_a_chat_or_a_thread() {
    let (world, slack, _gateway) = start();
    let thread = Place::Thread(slack.write(MEMBER, GROUP, "a topic"));
    for place in [DM, thread] {
        for (number, fault) in [Fault::LostResponse, Fault::Outage, Fault::Flood].into_iter().enumerate() {
            slack.break_next_send(fault);
            slack.mention(OWNER, &place, &format!("ask{number}"));
            slack.wait_to_show(&place, &format!("got{number}"));
            world.settle();
        }
        assert_eq!(slack.texts(&place), ["got0", "got1", "got2"]);
    }
}

#[test]
fn after_a_crash_a_sent_reply_is_found_beyond_the_first_page_though_the_lookup_fails_at_first() {
    let (world, slack, gateway) = start();
    let _never = slack.hold_next("chat.postMessage");
    slack.write(OWNER, GROUP, &mention("ask1"));
    slack.wait_for(GROUP, None, "got1");
    gateway.crash();
    (0..250).for_each(|_| drop(slack.write(MEMBER, GROUP, "talk")));
    slack.break_history(GROUP, true);
    let mut gateway = world.gateway();
    gateway.wait_for_log("delivery failed");
    slack.break_history(GROUP, false);
    world.settle();
    assert_eq!(slack.texts(&Place::Group), ["got1"]);
}

#[test]
fn where_history_may_not_be_read_a_repeat_is_marked() {
    let (world, slack, _gateway) = start();
    slack.expect_refusals("missing_scope");
    slack.revoke_scope("im:history");
    slack.break_next_send(Fault::LostResponse);
    slack.say(OWNER, &DM, "ask1");
    settle(&world, &slack, &slack.dm(OWNER), None, Outgoing::REPEAT_MARK);
    assert_eq!(slack.texts(&DM), ["got1".into(), format!("got1\n\n{}", Outgoing::REPEAT_MARK)]);
}

#[test]
fn an_error_that_may_follow_a_send_is_no_reason_to_give_up() {
    let (world, slack, _gateway) = start();
    slack.fail_next("chat.postMessage", Failure::Error("internal_error"));
    slack.say(OWNER, &DM, "ask1");
    settle(&world, &slack, &slack.dm(OWNER), None, "got1");
    assert_eq!(slack.texts(&DM), ["got1"]);
}

#[test]
fn a_channel_that_removed_the_bot_is_blocked_until_it_writes_again() {
    let (world, slack, _gateway) = start();
    slack.expect_refusals("not_in_channel");
    let gate = Gate::new();
    world.provider.script([Reply::say("got1").after(&gate)]);
    slack.write(OWNER, GROUP, &mention("ask1"));
    until("the request", || world.provider.count() == 1);
    slack.remove_bot(GROUP);
    gate.open();
    until("the block", || world.number("SELECT count(*) FROM chats WHERE blocked NOT NULL") == 1);
    assert_has(&world.say("/status"), "/invite");
    slack.invite_bot(GROUP);
    slack.write(OWNER, GROUP, &mention("ask2"));
    slack.wait_for(GROUP, None, "got2");
}

#[test]
fn a_job_reaches_an_account_that_never_wrote_and_a_channel() {
    let (world, slack, _gateway) = start();
    assert_eq!((slack.key(), slack.account(OWNER)), ("slack", "U00001001".into()));
    for (name, to, place) in [("one", "slack", DM), ("two", "slack:C0GENERAL", Place::Group)] {
        world.run(&["cron", "add", name, "--schedule", "in 1s", "--prompt", "ask1", "--deliver", to]).ok();
        slack.wait_to_show(&place, "got1");
    }
}
