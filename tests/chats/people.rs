//! Who is served, the commands, and approvals.

use baton_api::commands::TABLE;

use super::{DIRECT, GROUP, answered, ask, on_every_platform, start};
use crate::support::calls::{assert_has, assert_lacks, shell};
use crate::support::chat::{ChatPlatform, Place};
use crate::support::provider::Reply;
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, STRANGER, World};

on_every_platform!(
    a_stranger_is_served_only_after_pairing,
    doctor_checks_the_bot,
    every_command_is_answered_without_the_model,
    advice_can_be_typed_as_it_reads_and_the_models_words_stay,
    an_approval_is_the_owners_to_give,
    a_denial_reaches_the_model,
);

fn a_stranger_is_served_only_after_pairing<P: ChatPlatform>() {
    let (world, chat, _gateway) = start::<P>();
    let theirs = &Place::Direct(STRANGER);
    chat.mention(STRANGER, GROUP, "ask1");
    chat.mention(OWNER, GROUP, "ask2");
    chat.wait_to_show(GROUP, "got2");
    assert_eq!((chat.texts(GROUP).len(), world.provider.last().asked()), (1, vec![2]));

    let line = world.run(&["pair", "kim"]).ok();
    chat.say(STRANGER, theirs, "ask3");
    chat.wait_to_show(theirs, "private");
    chat.command(STRANGER, theirs, line.strip_prefix('/').unwrap());
    let settings = || std::fs::read_to_string(world.config_path()).unwrap();
    until("the account in bot.toml", || settings().contains(&chat.account(STRANGER)));
    chat.say(STRANGER, theirs, "ask4");
    chat.wait_to_show(theirs, "got4");
    assert_eq!(world.provider.last().asked(), [4]);
}

fn doctor_checks_the_bot<P: ChatPlatform>() {
    let world = World::new();
    let chat = P::add_to(&world);
    let finding = || {
        let report = world.run(&["doctor"]).stdout.to_lowercase();
        report.lines().find(|line| line.split_whitespace().nth(1) == Some(chat.key())).unwrap().to_owned()
    };
    assert!(finding().starts_with("ok") && finding().contains("bot"), "{}", finding());
    world.configure(&format!("{}.token = 'xoxb-1:wrong-key-1234'", chat.key()));
    assert!(finding().starts_with("fail") && finding().contains("token"), "{}", finding());
    assert_lacks(&finding(), "wrong-key");
}

/// Each command comes from a person of its own, so that no chat's pace holds the others up.
fn every_command_is_answered_without_the_model<P: ChatPlatform>() {
    let world = World::new();
    let chat = P::add_to(&world);
    chat.lift_limits(&world);
    let senders = || (3000..).zip(TABLE.iter().filter(|spec| spec.name != "ask"));
    for (user, _) in senders() {
        world.configure(&format!("users.member{user}.{} = '{}'", chat.key(), chat.account(user)));
    }
    let _gateway = world.gateway();
    for (user, spec) in senders() {
        let argument = if spec.needs_argument() { " something" } else { "" };
        chat.command(user, &Place::Direct(user), &format!("{}{argument}", spec.name));
    }
    for (user, spec) in senders() {
        until(&format!("an answer to {}", spec.name), || !chat.texts(&Place::Direct(user)).is_empty());
    }
    world.settle();
    assert_eq!(world.provider.count(), 0);
}

fn advice_can_be_typed_as_it_reads_and_the_models_words_stay<P: ChatPlatform>() {
    let (world, chat, _gateway) = start::<P>();
    world.provider.script([Reply::say("got1 Try GET /status first.")]);
    chat.say(OWNER, DIRECT, "ask1 is /usage or /web_app down?");
    chat.wait_to_show(DIRECT, "Try GET /status first.");
    let stamp = world.provider.last().stamps().remove(0);
    assert_eq!(stamp.contains('!'), chat.command_prefix() == '!', "{stamp}");
    chat.command(OWNER, DIRECT, "search down");
    chat.wait_to_show(DIRECT, "is /usage or /web_app");
    chat.command(OWNER, DIRECT, "resume ls /web");
    chat.wait_to_show(DIRECT, "ls /web");

    chat.command(OWNER, DIRECT, "help");
    chat.wait_to_show(DIRECT, "timezone");
    let shown = chat.shown(DIRECT);
    let advised = shown.split_whitespace().find(|word| word.ends_with("timezone")).unwrap();
    assert_eq!(advised, format!("{}timezone", chat.command_prefix()));
    chat.say(OWNER, DIRECT, &format!("{advised} Tokyo"));
    chat.wait_to_show(DIRECT, "Asia/Tokyo");
    assert_eq!(world.provider.count(), 1);
}

fn an_approval_is_the_owners_to_give<P: ChatPlatform>() {
    let (world, chat, _gateway) = start::<P>();
    world.put("build/old", "x");
    world.provider.script([shell("echo ran >> runs; rm -r build; ls /web")]);
    chat.mention(OWNER, GROUP, "ask1");
    chat.wait_to_show(GROUP, "rm -r build; ls /web");
    chat.choose(MEMBER, GROUP, "Once");
    chat.command(MEMBER, GROUP, "timezone Tokyo");
    chat.wait_to_show(GROUP, "Asia/Tokyo");
    assert_eq!(world.text_of("runs"), None);

    chat.choose(OWNER, GROUP, "Once");
    chat.wait_to_show(GROUP, "got1");
    world.settle();
    assert_eq!((world.text_of("runs"), world.text_of("build/old")), (Some("ran\n".into()), None));
}

fn a_denial_reaches_the_model<P: ChatPlatform>() {
    let (world, chat, _gateway) = start::<P>();
    ask(&world, &chat, 1);
    world.put("build/kept", "x");
    world.provider.script([shell("rm -r build")]);
    chat.say(OWNER, DIRECT, "ask2");
    chat.choose(OWNER, DIRECT, "Deny");
    chat.wait_to_show(DIRECT, "got2");
    assert_has(&world.tool_result(), "Denied by the owner");
    assert_eq!((world.text_of("build/kept"), answered(&chat, DIRECT)), (Some("x".into()), vec![1, 2]));
}
