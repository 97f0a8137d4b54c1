//! Voice notes and video notes, and `/voice`.

use std::time::Duration;

use serde_json::json;

use super::{settle, start};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::provider::{Gate, Provider, Reply, audio_of};
use crate::support::telegram::{Kind, Setting, Telegram};
use crate::support::until;
use crate::support::world::{OWNER, Process, World};

fn start_with_speech() -> (World, Telegram, [Provider; 2], Process) {
    let world = World::new();
    let (telegram, tasks) = (world.add_telegram(), ["transcribe", "speak"].map(|task| world.add_task(task)));
    tasks[0].answer(|_| Reply::say("ask1"));
    let gateway = world.gateway();
    (world, telegram, tasks, gateway)
}

fn speak(telegram: &Telegram) {
    telegram.send(OWNER, OWNER, json!({"voice": telegram.file(&audio_of(""), Duration::ZERO)}));
}

#[test]
fn a_video_note_is_transcribed_and_the_transcript_is_shown_before_the_answer() {
    let world = World::new();
    let (telegram, transcriber) = (world.add_telegram(), world.add_task("transcribe"));
    transcriber.script([Reply::say("ask1 *now*")]);
    let (gate, _gateway) = (Gate::new(), world.gateway());
    world.provider.script([Reply::say("got1").after(&gate)]);
    let file = telegram.file(b"\0\0\0\x18ftypisom\0\0\0\0", Duration::ZERO);
    telegram.send(OWNER, OWNER, json!({"video_note": file}));
    telegram.wait_for(OWNER, "ask1 *now*");
    gate.open();
    settle(&world, &telegram);
    assert_eq!(
        (telegram.notifications(OWNER), world.provider.last().asked()),
        (vec!["got1".into()], vec![1])
    );
    assert_eq!(transcriber.last().body["file"]["name"], "audio.mp4");
}

#[test]
fn with_voice_on_a_voice_note_is_answered_with_speech_too_and_a_text_is_not() {
    let (world, telegram, [_transcriber, speaker], _gateway) = start_with_speech();
    speak(&telegram);
    settle(&world, &telegram);
    telegram.write(OWNER, "/voice on");
    telegram.write(OWNER, "ask2");
    settle(&world, &telegram);
    world.provider.script([Reply::say("It is **ready**.")]);
    speak(&telegram);
    settle(&world, &telegram);
    assert_eq!(speaker.spoken(), ["It is ready."]);
    let [.., text, voice] = &telegram.messages(OWNER)[..] else { panic!("{}", telegram.screen(OWNER)) };
    assert_eq!((&*text.text, voice.kind), ("It is ready.", Kind::Voice));
    assert_eq!(voice.file.as_ref().unwrap().1, audio_of("It is ready."));

    speaker.script([Reply::raw(200, "ID3 and sound").header("content-type", "audio/mpeg")]);
    speak(&telegram);
    settle(&world, &telegram);
    let mp3 = telegram.messages(OWNER).pop().unwrap();
    assert_eq!((mp3.kind, &*mp3.file.unwrap().0), (Kind::Voice, "answer.mp3"));

    telegram.set(OWNER, Setting::NoVoiceMessages);
    speak(&telegram);
    settle(&world, &telegram);
    assert_eq!(telegram.messages(OWNER).last().unwrap().kind, Kind::Document);
}

#[test]
fn the_text_neither_waits_for_speech_nor_fails_with_it() {
    let (world, telegram, [_transcriber, speaker], _gateway) = start_with_speech();
    let gate = Gate::new();
    speaker.script([Reply::error(400, "no such voice").after(&gate)]);
    telegram.write(OWNER, "/voice on");
    speak(&telegram);
    telegram.wait_for(OWNER, "got1");
    until("the request for speech", || speaker.count() == 1);
    gate.open();
    assert_has(&telegram.wait_for(OWNER, "no such voice").text, "/voice off");
    telegram.write(OWNER, "ask2");
    telegram.wait_for(OWNER, "got2");
    assert_lacks(&world.provider.last().text(), "no such voice");
}

#[test]
fn voice_stays_off_until_a_model_can_speak() {
    let (world, telegram, _gateway) = start();
    telegram.write(OWNER, "/voice on");
    telegram.write(OWNER, "/voice");
    settle(&world, &telegram);
    let [refusal, state] = &telegram.messages(OWNER)[..] else { panic!("{}", telegram.screen(OWNER)) };
    assert_has(&refusal.text, "tasks.speak.model");
    assert_eq!(state.buttons[0].data, "/voice on");
}
