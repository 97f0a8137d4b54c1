//! Pictures and very long replies going out, and files of a self-hosted server coming in.

use std::time::Duration;

use serde_json::json;

use super::{settle, start};
use crate::attachments::png;
use crate::support::calls::{assert_has, assert_lacks, verdict};
use crate::support::markers;
use crate::support::provider::Reply;
use crate::support::telegram::{Kind, Setting, TOKEN, Telegram};
use crate::support::world::{OWNER, World};

fn kinds(telegram: &Telegram) -> Vec<Kind> {
    telegram.messages(OWNER).iter().map(|message| message.kind).collect()
}

fn paragraphs(count: u32) -> String {
    (0..count).map(|number| format!("part{number} {}", "a".repeat(3000))).collect::<Vec<_>>().join("\n\n")
}

#[test]
fn a_picture_goes_as_a_photo_unless_telegram_would_not_take_it_as_one() {
    let (world, telegram, _gateway) = start();
    let files = [("Chart.PNG", png(40, 30)), ("strip.png", png(900, 9)), ("broken.jpg", b"oops".to_vec())];
    let mut calls = Reply::say("");
    for (name, bytes) in &files {
        world.put(name, bytes);
        calls = calls.and_call("send_file", json!({"path": name}));
    }
    world.provider.script([calls, Reply::say("Sent.")]);
    telegram.write(OWNER, "the charts");
    settle(&world, &telegram);
    let mut sent: Vec<_> =
        telegram.messages(OWNER).into_iter().filter_map(|sent| Some((sent.file?.0, sent.kind))).collect();
    sent.sort_by(|one, other| one.0.cmp(&other.0));
    let expected =
        [("Chart.PNG", Kind::Photo), ("broken.jpg", Kind::Document), ("strip.png", Kind::Document)];
    assert_eq!(sent, expected.map(|(name, kind)| (name.to_owned(), kind)));
}

#[test]
fn a_very_long_reply_goes_as_its_start_and_a_file_and_a_verdict_is_still_shown() {
    let world = World::new();
    let (telegram, judge) = (world.add_telegram(), world.add_task("judge"));
    judge.script([verdict(true, "all there")]);
    world.provider.answer(|_| Reply::say(paragraphs(11)));
    let _gateway = world.gateway();
    telegram.write(OWNER, "write");
    settle(&world, &telegram);
    assert_eq!(
        (kinds(&telegram), markers(&telegram.screen(OWNER), "part")),
        (vec![Kind::Text, Kind::Document], vec![0])
    );
    assert_eq!(telegram.messages(OWNER)[1].file, Some(("reply.md".into(), paragraphs(11).into())));

    world.provider.script([
        Reply::say(paragraphs(11)).and_call("shell", json!({"command": "true"})),
        Reply::say("In short, yes."),
    ]);
    telegram.write(OWNER, "ramble");
    settle(&world, &telegram);
    assert_eq!(telegram.notifications(OWNER).last().unwrap(), "In short, yes.");

    telegram.write(OWNER, "/goal write more");
    settle(&world, &telegram);
    assert_has(telegram.notifications(OWNER).last().unwrap(), "all there");
}

#[test]
fn a_chat_that_takes_no_files_gets_every_part_and_one_notification() {
    let (world, telegram, _gateway) = start();
    telegram.set(OWNER, Setting::NoDocuments);
    world.provider.script([Reply::say(paragraphs(11))]);
    telegram.write(OWNER, "write");
    settle(&world, &telegram);
    assert_eq!(
        (markers(&telegram.screen(OWNER), "part"), telegram.notifications(OWNER).len()),
        ((0..11).collect(), 1)
    );
}

#[test]
fn a_self_hosted_servers_files_are_read_only_beneath_the_folder_in_the_settings() {
    for is_local in [true, false] {
        let world = World::new();
        let telegram = world.add_telegram();
        let [folder, other] =
            ["server/x", "other/x"].map(|path| world.put(path, "").parent().unwrap().to_owned());
        telegram.self_host(&folder, is_local);
        let send = || {
            let _gateway = world.gateway();
            telegram.send(OWNER, OWNER, json!({"document": telegram.file(b"ask1", Duration::ZERO)}));
            settle(&world, &telegram);
            telegram.messages(OWNER).pop().unwrap().text
        };
        assert_has(&send(), "telegram.files_dir");
        world.configure(&format!("telegram.files_dir = '{}'", other.display()));
        assert_has(&send(), "telegram.files_dir");
        world.configure(&format!("telegram.files_dir = '{}'", folder.display()));
        assert_eq!(send(), "got1");
        assert_lacks(&telegram.screen(OWNER), TOKEN.split(':').next_back().unwrap());
    }
}
