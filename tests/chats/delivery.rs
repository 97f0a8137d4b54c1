//! Replies and files arrive whole and once, whatever breaks.

use baton_api::Outgoing;
use serde_json::json;

use super::{DIRECT, GROUP, answered, ask, on_every_platform, start};
use crate::support::calls::{assert_has, shell};
use crate::support::chat::{ChatPlatform, Fault, Place};
use crate::support::provider::{Gate, Reply};
use crate::support::world::{MEMBER, OWNER, World};
use crate::support::{markers, until};

on_every_platform!(
    a_slow_reply_streams_and_leaves_one_message,
    stop_ends_a_turn,
    a_long_reply_arrives_whole_and_in_order,
    files_go_both_ways,
    downtime_is_caught_up_in_order_and_once,
    a_wait_or_an_outage_loses_nothing,
    a_lost_response_repeats_nothing_unmarked,
);

fn a_slow_reply_streams_and_leaves_one_message<P: ChatPlatform>() {
    let (world, chat, _gateway) = start::<P>();
    let (first, second) = (Gate::new(), Gate::new());
    world.provider.script([shell("echo looking"), Reply::say("So far").after(&first).then(&second, " got1")]);
    chat.say(OWNER, DIRECT, "ask1");
    chat.wait_to_show(DIRECT, "echo looking");
    first.open();
    chat.wait_to_show(DIRECT, "So far");
    second.open();
    world.settle();
    assert_eq!(chat.texts(DIRECT), ["So far got1"]);
}

fn stop_ends_a_turn<P: ChatPlatform>() {
    let (world, chat, _gateway) = start::<P>();
    world.provider.script([Reply::say("never").after(&Gate::new())]);
    chat.say(OWNER, DIRECT, "hello");
    until("the request", || world.provider.count() == 1);
    chat.command(OWNER, DIRECT, "stop");
    until("the turn to end", || world.number("SELECT count(*) FROM inbox") == 0);
    ask(&world, &chat, 1);
}

fn a_long_reply_arrives_whole_and_in_order<P: ChatPlatform>() {
    let (world, chat, _gateway) = start::<P>();
    let line = |number| format!("line{number} 日本語 <a & b>\n");
    let (prose, code): (String, String) = ((0..200).map(line).collect(), (200..400).map(line).collect());
    world.provider.script([Reply::say(format!("{prose}\n```\n{code}```\n\ngot1"))]);
    ask(&world, &chat, 1);
    assert_eq!(markers(&chat.shown(DIRECT), "line"), Vec::from_iter(0..400));
    assert_has(&chat.shown(DIRECT), "line399 日本語 <a & b>");
}

fn files_go_both_ways<P: ChatPlatform>() {
    let (world, chat, _gateway) = start::<P>();
    let bytes: Vec<u8> = (0..=255).collect();
    world.put("résumé 1.bin", &bytes);
    world.provider.script([Reply::call("send_file", json!({"path": "résumé 1.bin"}))]);
    chat.send_file(OWNER, "notes.txt", b"The code is heron.", "ask1");
    chat.wait_to_show(DIRECT, "got1");
    world.settle();
    assert_has(&world.provider.last().text(), "The code is heron.");
    assert_eq!(chat.files(DIRECT), [("résumé 1.bin".into(), bytes)]);
}

fn downtime_is_caught_up_in_order_and_once<P: ChatPlatform>() {
    let (world, chat, gateway) = start::<P>();
    let theirs = &Place::Direct(MEMBER);
    ask(&world, &chat, 1);
    chat.mention(OWNER, GROUP, "ask2");
    chat.wait_to_show(GROUP, "got2");
    world.settle();
    gateway.crash();

    for number in [3, 4, 5] {
        chat.say(OWNER, DIRECT, &format!("ask{number}"));
    }
    chat.mention(MEMBER, GROUP, "ask6");
    // More than one page of any platform's history.
    (0..120).for_each(|_| chat.say(MEMBER, GROUP, "talk"));
    chat.say(MEMBER, theirs, "ask7");
    let gateway = world.gateway();
    for (place, last) in [(DIRECT, "got5"), (GROUP, "got6"), (theirs, "got7")] {
        chat.wait_to_show(place, last);
    }
    world.settle();
    gateway.crash();

    let _gateway = world.gateway();
    ask(&world, &chat, 8);
    assert_eq!(world.provider.last().asked(), [1, 3, 4, 5, 8]);
    let answers = [DIRECT, GROUP, theirs].map(|place| answered(&chat, place));
    assert_eq!(answers, [vec![1, 3, 4, 5, 8], vec![2, 6], vec![7]]);
}

fn a_wait_or_an_outage_loses_nothing<P: ChatPlatform>() {
    let (world, chat, _gateway) = start::<P>();
    for (number, fault) in [(1, Fault::Flood), (2, Fault::Outage)] {
        chat.break_next_send(fault);
        ask(&world, &chat, number);
    }
    assert_eq!(answered(&chat, DIRECT), [1, 2]);
}

fn a_lost_response_repeats_nothing_unmarked<P: ChatPlatform>() {
    let world = World::new();
    let chat = P::add_to(&world);
    // On a slow machine a preview would take the fault.
    world.configure(&format!("{}.previews = false", chat.key()));
    let _gateway = world.gateway();
    chat.break_next_send(Fault::LostResponse);
    ask(&world, &chat, 1);
    let (marked, plain): (Vec<_>, Vec<_>) =
        chat.texts(DIRECT).into_iter().partition(|text| text.contains(Outgoing::REPEAT_MARK));
    assert_eq!(plain, ["got1"]);
    assert_eq!(marked.len(), usize::from(chat.key() == "telegram"), "only Telegram cannot prevent a repeat");
}
