//! Streaming and splitting, and sends that go wrong.

use super::{CHANNEL, mention, settle, start};
use crate::support::discord::{Call, Fault};
use crate::support::provider::{Gate, Reply};
use crate::support::world::{MEMBER, OWNER};
use crate::support::{markers, until};

/// The fake counts a send or an edit that leaves mentions on as a refusal.
#[test]
fn a_reply_takes_over_from_its_preview_is_split_into_whole_blocks_and_pings_nobody() {
    let (world, discord, _gateway) = start();
    let (gate, lines) = (Gate::new(), (0..300).map(|n| format!("line{n} = 12345;\n")).collect::<String>());
    let reply =
        Reply::say(format!("@everyone <@{MEMBER}> look")).then(&gate, &format!("\n```rust\n{lines}```"));
    world.provider.script([reply]);
    discord.write(OWNER, CHANNEL, &mention("ask1"));
    let preview = discord.wait_for(CHANNEL, "look");
    gate.open();
    settle(&world, &discord, CHANNEL, "line299");
    let parts = discord.messages(CHANNEL);
    assert!(parts[0].0 > preview && discord.notifications(CHANNEL) == [parts[0].1.clone()]);
    assert_eq!(markers(&discord.screen(CHANNEL), "line"), Vec::from_iter(0..300));
    assert!(parts[1..].iter().all(|(_, text)| text.starts_with("```rust\n") && text.ends_with("```")));
}

#[test]
fn floods_errors_and_lost_responses_neither_lose_nor_repeat_a_reply() {
    let (world, discord, _gateway) = start();
    for fault in [Fault::Flood(1.5), Fault::Status(502), Fault::LostResponse] {
        discord.fail_next(Call::Send, fault);
    }
    discord.write(OWNER, CHANNEL, &mention("ask1"));
    settle(&world, &discord, CHANNEL, "got1");
    assert_eq!((discord.screen(CHANNEL).as_str(), discord.calls(Call::Send)), ("got1", 4));
}

#[test]
fn a_flood_limit_on_the_answer_is_waited_out_and_the_preview_still_goes() {
    let (world, discord, _gateway) = start();
    let gate = Gate::new();
    world.provider.script([Reply::say("half of").then(&gate, " it")]);
    discord.write(OWNER, CHANNEL, &mention("ask1"));
    discord.wait_for(CHANNEL, "half of");
    discord.fail_next(Call::Send, Fault::Flood(1.5));
    gate.open();
    settle(&world, &discord, CHANNEL, "half of it");
    assert_eq!((discord.screen(CHANNEL).as_str(), discord.calls(Call::Send)), ("half of it", 3));
}

#[test]
fn a_preview_whose_response_was_lost_is_removed_even_after_a_crash() {
    let (world, discord, gateway) = start();
    discord.fail_next(Call::Send, Fault::LostResponse);
    world.provider.script([Reply::say("half of").then(&Gate::new(), " it")]);
    discord.write(OWNER, CHANNEL, &mention("ask1"));
    discord.wait_for(CHANNEL, "half of");
    gateway.crash();
    let _gateway = world.gateway();
    settle(&world, &discord, CHANNEL, "got1");
    assert_eq!(discord.screen(CHANNEL), "got1");
}

#[test]
fn a_channel_that_is_closed_to_the_bot_is_explained_and_shown_in_the_status() {
    let (world, discord, _gateway) = start();
    discord.expect_refusals("Missing Access");
    discord.shut_out(CHANNEL);
    discord.slash(OWNER, CHANNEL, "ask", "ask1");
    until("the explanation", || discord.whispers(OWNER).iter().any(|text| text.contains("Send Messages")));
    until("the status", || world.say("/status").contains("Missing Access"));
    discord.write(OWNER, CHANNEL + 1, &mention("ask2"));
    discord.wait_for(CHANNEL + 1, "got2");
    assert_eq!(discord.calls(Call::Send), 2);
}
