//! What people send besides text, on each surface, and files that the agent sends back.

mod office;
mod outside;
mod pdf;
mod text;
mod uploads;

use std::io::Cursor;
use std::time::Duration;

use image::{DynamicImage, ImageFormat};
use serde_json::{Value, json};

use crate::support::provider::{Format, Reply};
use crate::support::telegram::{Fault, Telegram};
use crate::support::world::{MEMBER, OWNER, Process, World};
use pdf::invoice;

const AT_ONCE: Duration = Duration::ZERO;
const VOICE: &[u8] = b"OggS\0\x02\0\0\0\0\0\0\0\0OpusHead";

pub fn png(width: u32, height: u32) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    DynamicImage::new_rgb8(width, height).write_to(&mut bytes, ImageFormat::Png).unwrap();
    bytes.into_inner()
}

fn on_telegram() -> (World, Telegram, Process) {
    let world = World::new();
    let telegram = world.add_telegram();
    let gateway = world.gateway();
    (world, telegram, gateway)
}

fn document(telegram: &Telegram, name: &str, bytes: &[u8]) -> Value {
    let mut file = telegram.file(bytes, AT_ONCE);
    file["file_name"] = name.into();
    file
}

/// What the terminal's user is told about a file that they attach.
fn attach(world: &World, name: &str, bytes: &[u8]) -> String {
    std::fs::write(world.workspace.join(name), bytes).unwrap();
    let run = world.start(&format!("Look at @{name}, please")).finish();
    assert_eq!(run.code, Some(0), "{run:?}");
    run.stderr
}

/// What the model gets for a file.
fn read(world: &World, name: &str, bytes: &[u8]) -> String {
    attach(world, name, bytes);
    world.provider.last().last_text()
}

#[test]
fn documents_are_read_as_people_save_them() {
    let world = World::new();
    let utf16: Vec<u8> =
        "\u{FEFF}Größe;Preis\r\n3;4 €\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(&str, &[u8], &str); 4] = [
        ("sheet.csv", &utf16, "Größe;Preis\n3;4 €"),
        ("letter.txt", "Le café coûte 3 €\r".as_bytes(), "Le café coûte 3 €"),
        ("readme.md", b"```\ncode\n```", "````\n```\ncode\n```\n````"),
        ("misnamed.bin", &invoice(), "Total due: 42 euros"),
    ];
    for (name, bytes, expected) in cases {
        attach(&world, name, bytes);
        let sent = world.provider.last().last_text();
        assert!(sent.contains(name) && sent.contains(expected), "{sent}");
    }
}

#[test]
fn a_file_that_cannot_be_read_is_named_with_the_cause_and_the_turn_goes_on() {
    let world = World::new();
    world.configure("limits.message_bytes = 2000\nmodel.tools = false");
    let cases: [(&str, &[u8], &str); 3] = [
        ("cut.png", &png(50, 50)[..60], "damaged image"),
        ("long.txt", &[b'a'; 2001], "limits.message_bytes"),
        ("huge.log", &vec![b'a'; (20 << 20) + 1], "20 MB"),
    ];
    for (name, bytes, cause) in cases {
        let told = attach(&world, name, bytes);
        assert!(told.contains(name) && told.contains(cause), "{name}: {told}");
        assert!(world.provider.last().last_text().contains(cause));
    }
}

#[test]
fn batons_own_database_and_keys_are_not_attached() {
    let world = World::new();
    world.say("hello");
    std::fs::hard_link(world.home.join("state.db"), world.workspace.join("copy")).unwrap();
    let run = world.start("see @copy and @../state/bot.toml").finish();
    assert!(run.stderr.contains("Baton's own database"), "{run:?}");
    let sent = world.provider.last().last_text();
    assert!(sent.contains("base_url") && !sent.contains("secret-key-main"), "{sent}");
}

#[test]
fn a_large_image_is_resized_on_every_wire_format() {
    for api in ["openai", "responses", "anthropic"] {
        let world = World::new();
        world.configure(&format!("providers.main.api = '{api}'"));
        attach(&world, "wide.png", &png(9000, 9));
        let sent = image::load_from_memory(&world.provider.last().images()[0]).unwrap();
        assert_eq!((sent.width(), sent.height()), (2000, 2), "{api}");
    }
}

#[test]
fn a_model_that_cannot_see_still_answers_and_the_sender_is_told() {
    let world = World::new();
    world.provider.answer(|request| match request.images().len() {
        0 => Reply::say("fine"),
        _ => Reply::error(400, "This model does not support image input."),
    });
    let told = attach(&world, "cat.png", &png(4, 4));
    assert!(told.contains("image"), "{told}");
    assert_eq!(world.say("and now?"), "fine");
}

#[test]
fn an_album_with_slow_downloads_is_one_turn_in_order() {
    let (world, telegram, _gateway) = on_telegram();
    let photos = [png(3, 3), png(4, 4), png(5, 5)];
    for (photo, delay) in photos.iter().zip([1500, 0, 1500]) {
        let caption = (*photo == photos[0]).then_some("ask1");
        let file = telegram.file(photo, Duration::from_millis(delay));
        telegram.send(OWNER, OWNER, json!({"photo": [file], "media_group_id": "7", "caption": caption}));
    }
    telegram.wait_for(OWNER, "got1");
    world.settle();
    assert_eq!((world.provider.count(), world.provider.last().images()), (1, photos.to_vec()));
}

#[test]
fn a_telegram_document_arrives_though_its_download_fails_at_first() {
    let (world, telegram, _gateway) = on_telegram();
    telegram.fail("getFile", [Fault::Error(502, "Bad Gateway"), Fault::LostResponse]);
    telegram.send(
        OWNER,
        OWNER,
        json!({"document": document(&telegram, "bill.pdf", &invoice()), "caption": "ask1"}),
    );
    telegram.wait_for(OWNER, "got1");
    assert!(world.provider.last().last_text().contains("Total due: 42 euros"));
}

#[test]
fn a_voice_note_is_transcribed_and_answered() {
    let world = World::new();
    let (telegram, transcriber) = (world.add_telegram(), world.add_task("transcribe"));
    transcriber.script([Reply::error(500, "busy"), Reply::say("ask1"), Reply::say(" ")]);
    let _gateway = world.gateway();
    telegram.send(OWNER, OWNER, json!({"voice": telegram.file(VOICE, AT_ONCE)}));
    telegram.wait_for(OWNER, "got1");
    let request = transcriber.last();
    assert_eq!(request.format, Format::Transcription);
    assert_eq!(request.body["file"], json!({"name": "audio.ogg", "bytes": VOICE.len()}));

    telegram.send(OWNER, OWNER, json!({"voice": telegram.file(VOICE, AT_ONCE)}));
    telegram.wait_for(OWNER, "No speech was heard");
}

#[test]
fn a_server_that_cannot_decode_a_voice_note_is_not_asked_again_and_gets_its_own_advice() {
    let world = World::new();
    let (telegram, transcriber) = (world.add_telegram(), world.add_task("transcribe"));
    transcriber
        .script([Reply::raw(200, r#"{"error":"failed to read audio data"}"#), Reply::error(400, "No.")]);
    let _gateway = world.gateway();
    for advice in ["--convert", "[tasks.transcribe]"] {
        telegram.send(OWNER, OWNER, json!({"voice": telegram.file(VOICE, AT_ONCE)}));
        telegram.wait_for(OWNER, advice);
    }
    assert!(!telegram.screen(OWNER).contains("/handoff"));
    assert_eq!((transcriber.count(), world.provider.count()), (2, 0));
}

#[test]
fn whatever_cannot_be_read_on_telegram_gets_a_reply_and_costs_no_request() {
    let (world, telegram, _gateway) = on_telegram();
    let cases = [
        (json!({"video": {"file_id": "v"}}), "cannot read this video"),
        (json!({"voice": telegram.file(VOICE, AT_ONCE)}), "tasks.transcribe.model"),
        (
            json!({"document": {"file_id": "0", "file_name": "big.pdf", "file_size": 21 << 20}}),
            "big.pdf is too large",
        ),
        (
            json!({"document": document(&telegram, "<b>*a*.docx", b"\xD0\xCF\x11\xE0\0\0\0")}),
            "<b>*a*.docx is in an old Microsoft format",
        ),
    ];
    for (message, reply) in cases {
        telegram.send(MEMBER, MEMBER, message);
        telegram.wait_for(MEMBER, reply);
    }
    assert_eq!(world.provider.count(), 0);
}

#[test]
fn a_quoted_telegram_message_is_passed_on() {
    let (world, telegram, _gateway) = on_telegram();
    world.provider.script([Reply::say("Take the night train.")]);
    telegram.write(OWNER, "hello");
    let quoted = telegram.wait_for(OWNER, "night train.");
    telegram.send(OWNER, OWNER, json!({"text": "ask1", "reply_to_message": quoted.wire()}));
    telegram.wait_for(OWNER, "got1");
    let sent = world.provider.last().last_text();
    assert!(sent.starts_with("> ") && sent.contains("Take the night train."), "{sent}");
}

#[test]
fn discord_attachments_are_read_and_so_are_forwarded_ones() {
    let world = World::new();
    let (discord, transcriber) = (world.add_discord(), world.add_task("transcribe"));
    transcriber.script([Reply::say("ask3")]);
    let (_gateway, chat) = (world.gateway(), discord.dm(OWNER));
    discord.attach(OWNER, chat, "ask1", ("cat.png", "image/png"), &png(6, 6));
    discord.wait_for(chat, "got1");
    assert_eq!(world.provider.last().images(), [png(6, 6)]);

    let elsewhere =
        discord.attach(OWNER, discord.thread(), "ask2", ("bill.pdf", "application/pdf"), &invoice());
    discord.forward(OWNER, chat, elsewhere);
    discord.wait_for(chat, "got2");
    assert!(world.provider.last().last_text().contains("Total due: 42 euros"));

    discord.attach(OWNER, chat, "", ("voice-message.ogg", "audio/ogg"), VOICE);
    discord.wait_for(chat, "got3");
    let chat = discord.dm(MEMBER);
    discord.attach(MEMBER, chat, "", ("clip.mp4", "video/mp4"), b"\0\0\0\x18ftypisom\0\0\0\0");
    discord.wait_for(chat, "is a video");
}

#[test]
fn the_agent_sends_workspace_files_and_no_others() {
    let world = World::new();
    let (telegram, discord) = (world.add_telegram(), world.add_discord());
    std::fs::write(world.workspace.join("chart.png"), png(2, 2)).unwrap();
    world.provider.answer(|request| match request.after_tool() {
        true => Reply::say("Sent."),
        false => Reply::call("send_file", json!({"path": "../state/bot.toml"}))
            .and_call("send_file", json!({"path": "chart.png"})),
    });
    let (_gateway, chat) = (world.gateway(), discord.dm(OWNER));
    telegram.write(OWNER, "the chart, please");
    discord.write(OWNER, chat, "the chart, please");
    telegram.wait_for(OWNER, "Sent.");
    discord.wait_for(chat, "Sent.");
    world.settle();
    let expected = [("chart.png".to_owned(), png(2, 2))];
    assert_eq!(
        telegram.messages(OWNER).into_iter().filter_map(|message| message.file).collect::<Vec<_>>(),
        expected
    );
    assert_eq!(discord.uploads(chat), expected);
}
