//! Slash commands, autocomplete and buttons, and who may use them.

use super::{CHANNEL, mention, settle, start};
use crate::support::discord::{Call, Fault};
use crate::support::provider::{Gate, Reply};
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, STRANGER};

#[test]
fn a_slow_command_is_deferred_and_its_answer_notifies() {
    let (world, discord, _gateway) = start();
    let (dm, gate) = (discord.dm(OWNER), Gate::new());
    discord.slash(OWNER, dm, "ask", "ask1");
    settle(&world, &discord, dm, "got1");
    world.provider.script([Reply::say("second try").after(&gate)]);
    discord.slash(OWNER, dm, "retry", "");
    discord.wait_for(dm, "`/retry`");
    gate.open();
    settle(&world, &discord, dm, "second try");
    assert_eq!(
        (discord.screen(dm).as_str(), discord.unresolved()),
        (">>> ask1\ngot1\n`/retry`\nsecond try", 0)
    );
    assert_eq!(discord.notifications(dm), ["got1", "second try"]);
}

#[test]
fn a_command_that_was_thinking_at_a_crash_is_resolved_and_answered_once() {
    let (world, discord, gateway) = start();
    let dm = discord.dm(OWNER);
    discord.write(OWNER, dm, "ask1");
    settle(&world, &discord, dm, "got1");
    world.provider.script([Reply::say("never").after(&Gate::new()), Reply::say("second try")]);
    discord.slash(OWNER, dm, "retry", "");
    until("the deferral", || discord.messages(dm).len() == 2 && world.provider.count() == 2);
    gateway.crash();
    let _gateway = world.gateway();
    settle(&world, &discord, dm, "second try");
    until("the end of the thinking", || discord.unresolved() == 0);
    assert_eq!(discord.screen(dm).replace("`/retry`\n", ""), "got1\nsecond try");
}

#[test]
fn an_answer_that_fails_to_replace_the_thinking_leaves_none_behind() {
    let (world, discord, _gateway) = start();
    let dm = discord.dm(OWNER);
    discord.fail_next(Call::Edit, Fault::Flood(7.0));
    discord.slash(OWNER, dm, "usage", "");
    settle(&world, &discord, dm, "no tokens yet");
    until("the end of the thinking", || discord.unresolved() == 0);
    assert_eq!(discord.messages(dm).iter().filter(|(_, text)| text.contains("no tokens yet")).count(), 1);
}

#[test]
fn a_command_whose_deferral_failed_is_still_answered() {
    let (_world, discord, _gateway) = start();
    discord.expect_refusals("Unknown Webhook");
    discord.fail_next(Call::Callback, Fault::Status(400));
    discord.slash(OWNER, CHANNEL, "usage", "");
    discord.wait_for(CHANNEL, "no tokens yet");
}

#[test]
fn autocomplete_offers_ones_own_sessions_within_discords_limits() {
    let (world, discord, _gateway) = start();
    for number in 0..30 {
        world.run(&["-s", &format!("{}-{number}", "🦀".repeat(45)), "-p", "hi"]).ok();
    }
    world.say("ask1");
    assert_eq!(discord.complete(OWNER, CHANNEL, "resume", "").len(), 25);
    assert_eq!(discord.complete(OWNER, CHANNEL, "resume", "PA"), ["pay"]);
    for other in [MEMBER, STRANGER] {
        assert_eq!(discord.complete(other, CHANNEL, "resume", ""), [""; 0]);
    }

    let dm = discord.dm(OWNER);
    discord.slash(OWNER, dm, "resume", "");
    discord.press(OWNER, dm, "pay");
    settle(&world, &discord, dm, "got1");
}

#[test]
fn a_strangers_commands_and_presses_are_refused_in_private() {
    let (world, discord, _gateway) = start();
    world.say("ask1");
    discord.slash(OWNER, CHANNEL, "resume", "pay");
    discord.press(STRANGER, CHANNEL, "Yes");
    discord.slash(STRANGER, CHANNEL, "ask", "ask2");
    discord.write(STRANGER, CHANNEL, &mention("ask3"));
    until("both refusals", || discord.whispers(STRANGER).len() == 2);
    discord.write(OWNER, CHANNEL, &mention("ask4"));
    settle(&world, &discord, CHANNEL, "got4");
    assert_eq!((discord.messages(CHANNEL).len(), world.provider.last().asked()), (2, vec![4]));
}

#[test]
fn a_stranger_gets_one_hint_and_can_pair_by_slash_command() {
    let (world, discord, _gateway) = start();
    let dm = discord.dm(STRANGER);
    discord.write(STRANGER, dm, "ask1");
    discord.write(STRANGER, dm, "ask2");
    discord.wait_for(dm, "private");
    let line = world.run(&["pair", "kim"]).ok();
    discord.slash(STRANGER, dm, "pair", line.trim_start_matches("/pair "));
    discord.wait_for(dm, "Paired as");
    discord.write(STRANGER, dm, "ask3");
    settle(&world, &discord, dm, "got3");
    assert_eq!((discord.messages(dm).len(), world.provider.last().asked()), (3, vec![3]));
}

#[test]
fn an_open_server_serves_everyone_in_each_of_its_channels() {
    let (world, discord, _gateway) = start();
    discord.slash(OWNER, CHANNEL, "open", "");
    discord.wait_for(CHANNEL, "Everyone here");
    discord.slash(STRANGER, CHANNEL + 1, "ask", "ask1");
    settle(&world, &discord, CHANNEL + 1, "got1");
    assert!(!world.provider.last().tools.contains(&"shell".into()));
}
