//! Voice notes against a real whisper.cpp server, which `scripts/local-whisper` installs on first use.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use serde_json::json;

use super::AT_ONCE;
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::provider::Reply;
use crate::support::until;
use crate::support::world::{OWNER, Process, World};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/local-whisper");

/// Makes it the world's transcriber.
fn whisper(world: &World, options: &[&str]) -> Process {
    assert!(Command::new(SCRIPT).arg("install").status().unwrap().success());
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut command = Command::new(SCRIPT);
    // A short window of sound makes it three times as fast.
    command.args(["serve", &port.to_string(), "--audio-ctx", "512"]).args(options).current_dir(&world.root);
    let server = Process::start(command);
    until("whisper.cpp to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    world.configure(&format!(
        "providers.whisper.base_url = 'http://127.0.0.1:{port}/v1'
         tasks.transcribe.model = 'whisper/tiny'"
    ));
    server
}

/// In Ogg Opus, as phones record them.
fn voice_note(words: &str) -> Vec<u8> {
    let record =
        r#"espeak-ng -v en-us -s 130 --stdout "$0" | ffmpeg -loglevel error -i - -c:a libopus -f ogg -"#;
    let recorded = Command::new("sh").args(["-c", record, words]).output().unwrap();
    assert!(recorded.stdout.starts_with(b"OggS"), "{recorded:?}");
    recorded.stdout
}

#[test]
#[ignore = "needs whisper.cpp, ffmpeg and espeak-ng"]
fn whisper_transcribes_an_ogg_voice_note() {
    let world = World::new();
    let (_whisper, telegram) = (whisper(&world, &["--convert"]), world.add_telegram());
    world.provider.script([Reply::say("I will.")]);
    let _gateway = world.gateway();
    let note = voice_note("Please remember to water the garden tomorrow morning.");
    telegram.send(OWNER, OWNER, json!({"voice": telegram.file(&note, AT_ONCE)}));
    telegram.wait_for(OWNER, "I will.");
    for heard in [world.provider.last().last_text(), telegram.screen(OWNER)] {
        assert_has(&heard.to_lowercase(), "tomorrow morning");
    }
}

#[test]
#[ignore = "needs whisper.cpp, ffmpeg and espeak-ng"]
fn a_whisper_server_that_cannot_read_ogg_gets_the_option_that_lets_it() {
    let world = World::new();
    let (_whisper, telegram) = (whisper(&world, &[]), world.add_telegram());
    let _gateway = world.gateway();
    telegram.send(OWNER, OWNER, json!({"voice": telegram.file(&voice_note("Hello."), AT_ONCE)}));
    telegram.wait_for(OWNER, "--convert");
    assert_lacks(&telegram.screen(OWNER), "/handoff");
    assert_eq!(world.provider.count(), 0);
}
