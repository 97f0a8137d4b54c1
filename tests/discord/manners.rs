//! What notifies, replies, reactions and speech, and doing without the permissions for them.

use super::{CHANNEL, mention, occupy, settle, start};
use crate::support::calls::assert_has;
use crate::support::discord::{LOBBY, flag, permission};
use crate::support::provider::{Gate, Reply, audio_of};
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, World};

#[test]
fn the_invite_link_asks_for_every_permission_that_is_used() {
    let world = World::new();
    let _discord = world.add_discord();
    assert_has(&world.run(&["doctor"]).stdout, &format!("&permissions={}", permission::GRANTED));
}

#[test]
fn in_a_server_the_answer_is_a_reply_that_pings_only_who_asked() {
    let (world, discord, _gateway) = start();
    world.provider.script([Reply::say(format!("got1 <@{OWNER}>"))]);
    let question = discord.write(MEMBER, CHANNEL, &mention("ask1"));
    settle(&world, &discord, CHANNEL, "got1");
    let answer = discord.message(discord.wait_for(CHANNEL, "got1"));
    assert_eq!(answer["referenced_message"]["id"], question.to_string());
    assert_eq!(answer["mentions"], serde_json::json!([discord.message(question)["author"]]));

    discord.expect_refusals("permission to read message history");
    discord.deny(CHANNEL, permission::READ_HISTORY);
    discord.write(MEMBER, CHANNEL, &mention("ask2"));
    settle(&world, &discord, CHANNEL, "got2");
    assert!(discord.message(discord.wait_for(CHANNEL, "got2"))["referenced_message"].is_null());
}

#[test]
fn a_slash_commands_preview_is_silent_and_its_answer_notifies() {
    let (world, discord, _gateway) = start();
    discord.write(OWNER, CHANNEL, &mention("ask1"));
    settle(&world, &discord, CHANNEL, "got1");
    let gate = Gate::new();
    world.provider.script([Reply::say("half of").then(&gate, " it")]);
    discord.slash(OWNER, CHANNEL, "retry", "");
    discord.wait_for(CHANNEL, "half of");
    gate.open();
    settle(&world, &discord, CHANNEL, "half of it");
    until("the preview to go", || discord.screen(CHANNEL) == "got1\n`/retry`\nhalf of it");
    assert_eq!(
        (discord.notifications(CHANNEL), discord.unresolved()),
        (vec!["got1".into(), "half of it".into()], 0)
    );
}

#[test]
fn a_queued_message_gets_a_reaction_or_where_that_cannot_be_a_silent_notice() {
    let (world, discord, _gateway) = start();
    let notices = || discord.screen(CHANNEL).matches("Queued").count();
    let gate = occupy(&world, &discord);
    let queued = discord.write(OWNER, CHANNEL, &mention("ask1"));
    until("the reaction", || discord.message(queued)["reactions"][0]["emoji"]["name"] == "👀");
    discord.slash(OWNER, CHANNEL, "ask", "ask2");
    until("the notice", || notices() == 1);
    discord.expect_refusals("Missing Permissions");
    discord.deny(CHANNEL, permission::ADD_REACTIONS);
    discord.write(OWNER, CHANNEL, &mention("ask3"));
    until("the second notice", || notices() == 2);
    until("the end of the thinking", || discord.unresolved() == 0);
    assert_eq!(discord.notifications(CHANNEL), [""; 0]);
    gate.open();
    discord.wait_for(CHANNEL, "got3");
}

/// Two seconds of Ogg Opus, in ASCII bytes so that the fake provider can give it as a string.
fn speech() -> String {
    let page = |position: &str, packet: &str| {
        format!("OggS\0\0{position}{}\x01{}{packet}", "\0".repeat(17), packet.len() as u8 as char)
    };
    let header = format!("OpusHead\x01\x01{}", "\0".repeat(9));
    [page("\0\0\0", &header), page("\0\0\0", "OpusTags"), page("\0\x77\x01", "sound")].concat()
}

#[test]
fn speech_is_a_voice_message_or_else_a_file() {
    let world = World::new();
    let (discord, [transcriber, speaker]) =
        (world.add_discord(), ["transcribe", "speak"].map(|it| world.add_task(it)));
    transcriber.answer(|_| Reply::say("ask1"));
    let (_gateway, thread) = (world.gateway(), discord.thread());
    discord.write(OWNER, thread, &mention("/voice on"));
    let answer_with = |audio: &str| {
        let before = discord.uploads(thread).len();
        speaker.script([Reply::raw(200, audio).header("content-type", "audio/ogg")]);
        discord.attach(OWNER, thread, "", ("voice-message.ogg", "audio/ogg"), &audio_of(""));
        until("the speech", || discord.uploads(thread).len() > before);
        world.settle();
        assert_eq!(
            discord.uploads(thread)[before..].iter().map(|(_, bytes)| &bytes[..]).collect::<Vec<_>>(),
            [audio.as_bytes()]
        );
        let message = discord.message(discord.messages(thread).last().unwrap().0);
        (
            message["flags"].as_u64().unwrap() & flag::VOICE != 0,
            message["attachments"][0]["duration_secs"].as_f64(),
        )
    };
    assert_eq!(answer_with(&speech()), (true, Some(2.0)));
    let cut_short = speech().replace("sound", "");
    assert_eq!(answer_with(&cut_short), (false, None));
    discord.expect_refusals("Missing Permissions");
    discord.deny(LOBBY, permission::SEND_VOICE);
    assert_eq!(answer_with(&speech()), (false, None));
}
