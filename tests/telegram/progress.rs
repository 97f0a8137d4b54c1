//! What shows while a turn runs, and what makes a sound.

use std::time::Duration;

use serde_json::json;

use super::groups::mention;
use super::{occupy, settle, start};
use crate::support::calls::{assert_has, assert_lacks, shell, verdict};
use crate::support::provider::{Gate, Reply};
use crate::support::telegram::{Fault, Setting};
use crate::support::until;
use crate::support::world::{OWNER, World};

const GROUP: i64 = -123;

#[test]
fn a_direct_chat_gets_typing_and_drafts_and_then_one_message() {
    let (world, telegram, _gateway) = start();
    let gate = Gate::new();
    world
        .provider
        .script([shell("true"), Reply::say("<think>hidden</think>So **far").then(&gate, "** so good")]);
    telegram.write(OWNER, "ask1");
    telegram.wait_for_draft(OWNER, "far");
    let draft = telegram.draft(OWNER).unwrap();
    assert!(draft.contains("shell true") && !draft.contains("hidden"), "{draft}");
    until("typing", || telegram.calls("sendChatAction") > 0);

    telegram.write(OWNER, "/usage");
    until("the answer that dismisses the draft", || telegram.messages(OWNER).len() == 1);
    telegram.wait_for_draft(OWNER, "far");
    gate.open();
    settle(&world, &telegram);
    let [_, reply] = &telegram.messages(OWNER)[..] else { panic!("{}", telegram.screen(OWNER)) };
    assert_eq!((&*reply.html, reply.silent, reply.reply_to), ("So <b>far</b> so good", false, None));
    assert_eq!((telegram.draft(OWNER), telegram.calls("editMessageText")), (None, 0));
}

#[test]
fn without_drafts_a_silent_preview_gives_way_to_an_answer_that_notifies_even_after_a_crash() {
    for chat in [GROUP, OWNER] {
        let (world, telegram, gateway) = start();
        telegram.set(OWNER, Setting::NoDrafts);
        world.provider.script([Reply::say("So far").then(&Gate::new(), "never")]);
        let asked = telegram.send(chat, OWNER, json!({"text": mention("ask1")}));
        assert!(telegram.wait_for(chat, "So far").silent);
        until("the preview to be recorded", || world.number("SELECT count(message) FROM previews") == 1);
        gateway.crash();
        let _gateway = world.gateway();
        settle(&world, &telegram);
        let [reply] = &telegram.messages(chat)[..] else { panic!("{}", telegram.screen(chat)) };
        assert_eq!(
            (&*reply.text, reply.silent, reply.reply_to),
            ("got1", false, (chat == GROUP).then_some(asked))
        );
    }
}

#[test]
fn streaming_waits_out_a_429_and_the_answer_arrives_whole() {
    let (world, telegram, _gateway) = start();
    let (text, gate) = ("word ".repeat(100), Gate::new());
    telegram.fail("sendMessageDraft", [Fault::Pass, Fault::Flood(2)]);
    world.provider.script([Reply::say(&text).paced(Duration::from_millis(170)).then(&gate, "end")]);
    telegram.write(OWNER, "ask1");
    until("the refused draft", || telegram.calls("sendMessageDraft") >= 2);
    gate.open();
    settle(&world, &telegram);
    assert_eq!((telegram.screen(OWNER), telegram.unwelcome_calls(OWNER)), (format!("{text}end"), 0));
}

#[test]
fn with_previews_off_only_a_wait_for_the_provider_is_shown() {
    let world = World::new();
    let telegram = world.add_telegram();
    world.configure("telegram.previews = false");
    let (gate, _gateway) = (Gate::new(), world.gateway());
    let limited = Reply::error(429, "Rate limit reached").header("retry-after", 3);
    world.provider.script([limited, Reply::say("So far").then(&gate, " so good")]);
    telegram.write(OWNER, "ask1");
    assert!(telegram.wait_for(OWNER, "Next try").silent);
    until("the wait to go", || telegram.messages(OWNER).is_empty());
    gate.open();
    settle(&world, &telegram);
    assert_has(&telegram.notifications(OWNER)[0], "So far so good");
    assert_eq!((telegram.calls("sendMessage"), telegram.calls("sendMessageDraft")), (2, 0));
}

#[test]
fn a_queued_or_steering_message_gets_a_reaction_or_else_a_silent_notice() {
    let (world, telegram, _gateway) = start();
    let gate = Gate::new();
    world.provider.script([shell("true").after(&gate)]);
    telegram.write(OWNER, "ask1");
    until("the request", || world.provider.count() == 1);
    let steering = telegram.send(OWNER, OWNER, json!({"text": "ask2"}));
    until("the reaction", || telegram.reaction(OWNER, steering).is_some());
    gate.open();
    settle(&world, &telegram);
    assert_eq!(telegram.screen(OWNER), "got1 got2");

    telegram.set(GROUP, Setting::NoReactions);
    let _gate = occupy(&world, &telegram, GROUP);
    telegram.write_in(GROUP, OWNER, &mention("ask3"));
    assert!(telegram.wait_for(GROUP, "Queued").silent);
}

#[test]
fn a_question_and_the_end_of_a_goal_notify_and_its_other_iterations_do_not() {
    let world = World::new();
    let (telegram, judge) = (world.add_telegram(), world.add_task("judge"));
    world.configure("tools.approval = 'ask'");
    judge.script([verdict(false, "not yet"), verdict(true, "painted")]);
    world.provider.script([Reply::say("first coat"), shell("rm -rf tins"), Reply::say("second coat")]);
    let _gateway = world.gateway();
    telegram.write(OWNER, "/goal paint the shed");
    until("the question", || telegram.messages(OWNER).iter().any(|message| !message.buttons.is_empty()));
    telegram.write(OWNER, "yes");
    settle(&world, &telegram);
    let notified = telegram.notifications(OWNER).join("\n");
    ["rm -rf tins", "second coat", "painted"].iter().for_each(|text| assert_has(&notified, text));
    assert_has(&telegram.screen(OWNER), "first coat");
    assert_lacks(&notified, "first coat");
}

#[test]
fn a_preview_that_cannot_be_deleted_holds_up_no_answer() {
    let (world, telegram, _gateway) = start();
    let failures = std::iter::repeat_n(Fault::Error(500, "Internal Server Error"), 2);
    telegram.fail("deleteMessage", failures.chain([Fault::Error(403, "Forbidden")]));
    let gate = Gate::new();
    world.provider.script([Reply::say("So far").then(&gate, " got1")]);
    telegram.write_in(GROUP, OWNER, &mention("ask1"));
    telegram.wait_for(GROUP, "So far");
    gate.open();
    settle(&world, &telegram);
    assert_eq!(telegram.calls("deleteMessage"), 3);
    assert_lacks(&world.say("/status"), "Blocked");
}

#[test]
fn an_iteration_that_answers_a_message_notifies() {
    let world = World::new();
    let (telegram, judge, gate) = (world.add_telegram(), world.add_task("judge"), Gate::new());
    judge.script([verdict(false, "not yet"), verdict(true, "painted")]);
    world.provider.script([shell("true").after(&gate), Reply::say("It is four.")]);
    let _gateway = world.gateway();
    telegram.write(OWNER, "/goal paint the shed");
    until("the request", || world.provider.count() == 1);
    telegram.write(OWNER, "what is 2+2?");
    until("the reaction", || telegram.calls("setMessageReaction") == 1);
    gate.open();
    assert!(!telegram.wait_for(OWNER, "It is four.").silent);
}
