//! A file that is sent in a chat is kept for the sender's tools, and for nobody else's.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::{AT_ONCE, document, on_telegram, png};
use crate::support::calls::{assert_has, assert_lacks, shell};
use crate::support::provider::{Gate, Reply};
use crate::support::telegram::Telegram;
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, World};

const ARCHIVE: &[u8] = b"\x1F\x8B\x08\0\0\0 PRIVATE";

/// What the model gets.
fn send(world: &World, telegram: &Telegram, user: i64, name: &str, bytes: &[u8]) -> String {
    let done = format!("seen {}.", world.provider.count());
    world.provider.script([Reply::say(&done)]);
    telegram.send(user, user, json!({"document": document(telegram, name, bytes)}));
    telegram.wait_for(user, &done);
    world.provider.last().last_text()
}

fn path_in(text: &str) -> PathBuf {
    text.split('`').find(|part| part.starts_with('/')).unwrap_or_else(|| panic!("no path in {text}")).into()
}

fn cat(path: &Path) -> Reply {
    shell(&format!("cat {}", path.display()))
}

#[test]
fn any_file_is_saved_outside_the_workspace_and_opens_in_the_sandbox() {
    let (world, telegram, _gateway) = on_telegram();
    let path = path_in(&send(&world, &telegram, OWNER, "../../my $(logs).tar.gz", ARCHIVE));
    assert_eq!(path.file_name().unwrap(), "my_logs_.tar.gz");
    assert_lacks(&telegram.screen(OWNER), "Unpack it");
    assert_has(&world.call_from(&telegram, OWNER, OWNER, cat(&path)), "PRIVATE");
    let list = Reply::call("search_files", json!({"path": path.ancestors().nth(2)}));
    assert_has(&world.call_from(&telegram, OWNER, OWNER, list), "my_logs_.tar.gz");
    assert_eq!(world.workspace.read_dir().unwrap().count(), 0);

    let other = path_in(&send(&world, &telegram, OWNER, "my $(logs).tar.gz", &png(3, 3)));
    assert_eq!((fs::read(path).unwrap(), fs::read(other).unwrap()), (ARCHIVE.to_vec(), png(3, 3)));

    let mut video = telegram.file(b"\0\0\0\x18ftypisom\0\0\0\0", AT_ONCE);
    video["mime_type"] = "video/mp4".into();
    telegram.send(OWNER, OWNER, json!({"video": video, "caption": "ask1"}));
    telegram.wait_for(OWNER, "got1");
    let video = path_in(&world.provider.last().last_text());
    assert!(video.ends_with("video.mp4") && video.is_file(), "{video:?}");
}

#[test]
fn an_operator_opens_their_own_files_and_not_the_owners() {
    let world = World::new();
    world.configure("users.sam.role = 'operator'");
    let (telegram, _gateway) = (world.add_telegram(), world.gateway());
    let [owners, own] = [OWNER, MEMBER].map(|user| path_in(&send(&world, &telegram, user, "a.gz", ARCHIVE)));
    let call = |call| world.call_from(&telegram, MEMBER, MEMBER, call);
    assert_has(&call(cat(&own)), "PRIVATE");
    assert_lacks(&call(cat(&owners)), "PRIVATE");
    assert_has(&call(Reply::call("read_file", json!({"path": owners}))), "off limits");
}

#[test]
fn a_long_file_is_a_preview_for_those_with_tools_and_whole_for_the_others() {
    let (world, telegram, _gateway) = on_telegram();
    let log: String = (1..=5000).map(|line| format!("this is line {line}.\n")).collect();
    assert_has(&send(&world, &telegram, MEMBER, "app.log", log.as_bytes()), "line 5000.");
    assert!(!world.root.join(".cache/baton-uploads/sam").exists());

    let sent = send(&world, &telegram, OWNER, "app.log", log.as_bytes());
    assert!(sent.len() < 3000 && sent.contains("line 1.") && sent.contains("5,000 lines"), "{sent}");
    let read = Reply::call("read_file", json!({"path": path_in(&sent), "offset": 5000}));
    assert_eq!(world.call_from(&telegram, OWNER, OWNER, read), "this is line 5000.\n");

    assert!(super::read(&world, "app.log", log.as_bytes()).len() < 3000);
    world.configure("providers.main.tools = false");
    assert_has(&super::read(&world, "app.log", log.as_bytes()), "line 5000.");
}

#[test]
fn the_path_holds_after_a_crash() {
    let (world, telegram, gateway) = on_telegram();
    world.provider.script([Reply::say("lost").after(&Gate::new())]);
    telegram.send(OWNER, OWNER, json!({"document": document(&telegram, "a.gz", ARCHIVE), "caption": "ask1"}));
    until("the request", || world.provider.count() == 1);
    gateway.crash();
    let _gateway = world.gateway();
    telegram.wait_for(OWNER, "got1");
    assert_eq!(fs::read(path_in(&world.provider.last().last_text())).unwrap(), ARCHIVE);
}

#[test]
fn files_are_cleared_by_age_and_by_their_total_size() {
    let (world, telegram, gateway) = on_telegram();
    let send = |name| path_in(&send(&world, &telegram, OWNER, name, ARCHIVE));
    let age = |path: &Path, days: u64| {
        let then = SystemTime::now() - Duration::from_hours(24 * days);
        File::open(path.parent().unwrap()).unwrap().set_modified(then).unwrap();
    };
    let (old, huge, recent) = (send("old"), send("huge"), send("recent"));
    age(&huge, 29);
    age(&recent, 28);
    File::create(&huge).unwrap().set_len(1 << 30).unwrap();
    let new = send("new");
    assert_eq!([&old, &huge, &recent, &new].map(|path| path.exists()), [true, false, true, true]);

    age(&old, 31);
    drop(gateway);
    let _gateway = world.gateway();
    until("the old file to go", || !old.exists());
    assert!(recent.exists());
}

#[test]
fn a_file_is_deleted_with_the_last_session_that_has_it() {
    let (world, telegram, _gateway) = on_telegram();
    let open = |name: &str| {
        telegram.send(OWNER, OWNER, json!({"text": format!("/new {name}")}));
        telegram.wait_for(OWNER, name);
    };
    let send = |name| path_in(&send(&world, &telegram, OWNER, name, ARCHIVE));
    open("first-one");
    let (own, shared) = (send("own.gz"), send("shared.gz"));
    open("second-one");
    send("shared.gz");
    world.settle();
    world.run(&["sessions", "delete", "first-one"]).ok();
    assert!(!own.exists() && shared.exists());
    world.run(&["sessions", "delete", "second-one"]).ok();
    assert!(!shared.exists());
}

#[test]
fn a_file_that_cannot_be_saved_is_still_read() {
    let (world, telegram, _gateway) = on_telegram();
    world.put("../.cache/baton-uploads", "not a folder");
    assert_has(&send(&world, &telegram, OWNER, "a.txt", b"the text"), "the text");
    telegram.wait_for(OWNER, "could not be saved");
}
