//! What the model knows of its owner, searching what was said, and deleting for good.

mod rules;
mod self_edit;
mod soul;

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::calls::{assert_has, assert_lacks, shell};
use crate::support::provider::Reply;
use crate::support::pty::Pty;
use crate::support::telegram::Telegram;
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, SESSION, World};

const GROUP: i64 = -500;

/// All that the bot writes in answer.
fn answer(world: &World, telegram: &Telegram, chat: i64, user: i64, text: &str) -> String {
    let earlier = telegram.messages(chat).len();
    telegram.write_in(chat, user, text);
    until("an answer", || telegram.messages(chat).len() > earlier);
    world.settle();
    telegram.messages(chat).into_iter().skip(earlier).map(|message| message.text).collect()
}

#[test]
fn words_are_found_in_any_script() {
    let world = World::new();
    let cases = [
        ("The invoices for the Café are late", "cafe INVOICE"),
        ("Встреча в Москве завтра", "москве"),
        ("明天在北京开会", "北京"),
        ("来週は東京タワーに行きます", "タワー"),
        ("내일 서울에서 만나요", "서울"),
        ("พรุ่งนี้ไปกรุงเทพกัน", "กรุงเทพ"),
        ("कल दिल्ली में बैठक है", "दिल्ली"),
        ("الاجتماع في القاهرة غدا", "القاهرة"),
        ("Use NEAR(x) or \"y\" in main.rs", "NEAR(x) \"y main.rs *"),
    ];
    cases.iter().for_each(|(said, _)| drop(world.say(said)));
    for (said, words) in cases {
        let found = world.run(&["sessions", "search", words]).ok();
        assert!(found.ends_with(said) && found.lines().count() == 1, "{words}: {found}");
    }
    assert_has(&world.say("/search 北京"), "明天在北京开会");
    assert_has(&world.say("/search invoices москве"), "Nothing holds");
    assert_has(&world.call("search_sessions", json!({"words": "서울"})), "user: 내일 서울에서");
}

#[test]
fn a_search_finds_only_ones_own_and_in_a_group_only_the_groups() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    let places = [(OWNER, OWNER, "OWNERS"), (MEMBER, MEMBER, "MEMBERS"), (GROUP, OWNER, "GROUPS")];
    for (chat, user, mark) in places {
        answer(&world, &telegram, chat, user, &format!("@baton_test_bot zebra {mark}"));
        answer(&world, &telegram, chat, user, "/new");
    }
    for (chat, user, mark) in places {
        let search = Reply::call("search_sessions", json!({"words": "zebra"}));
        let by_command = answer(&world, &telegram, chat, user, "/search zebra");
        for found in [by_command, world.call_from(&telegram, chat, user, search)] {
            let marks: Vec<_> =
                places.iter().map(|place| place.2).filter(|mark| found.contains(mark)).collect();
            assert_eq!(marks, [mark], "{found}");
        }
    }
}

#[test]
fn notes_last_across_sessions_until_they_are_deleted() {
    let world = World::new();
    let prompt = || {
        world.run(&["-p", "hello"]).ok();
        world.provider.last().turns[0].text.clone()
    };
    for note in ["Drinks tea", "Lives in Oslo", "Drinks tea", "Has a cat"] {
        world.call("notes", json!({"add": note}));
    }
    assert_has(&world.call("notes", json!({"add": "x".repeat(2501)})), "at most 2,500");
    assert_has(&prompt(), "1. Drinks tea\n2. Lives in Oslo\n3. Has a cat\n\n");
    world.call("notes", json!({"forget": 3}));
    world.say("/memory forget 1");
    assert!(world.say("/memory").starts_with("• 2 Lives in Oslo\n\n"));
    assert_has(&world.start("/memory forget 1").finish().failed(2), "no note 1");
    world.say("/memory clear");
    assert_lacks(&prompt(), "Oslo");
}

#[test]
fn a_note_of_several_lines_is_added_by_command_and_a_full_memory_loses_nothing() {
    let world = World::new();
    world.say("/memory add Deploys:\r\n- never on <b>Friday</b>\r\n\r\n- with secret-key-main");
    assert_has(&world.say("/memory"), "never on <b>Friday</b>");
    for line in ["/memory add", "/memory clear the cache on Mondays"] {
        assert_has(&world.start(line).finish().failed(2), "Usage");
    }
    let long = |number: u32| format!("{number}{}", "é".repeat(2399));
    (0..8).for_each(|number| drop(world.say(&format!("/memory add {}", long(number)))));
    assert_has(&world.start(&format!("/memory add {}", long(8))).finish().failed(2), "full");
    assert_has(&world.call("notes", json!({"forget": 1, "add": long(8)})), "full");

    world.run(&["-p", "hello"]).ok();
    let prompt = world.provider.last().text();
    assert_has(&prompt, "1. Deploys:\n   - never on <b>Friday</b>\n   - with [secret]\n");
    assert_eq!((0..9).filter(|number| prompt.contains(&long(*number))).count(), 8);
    assert_has(&world.call("notes", json!({"forget": 2, "add": long(8)})), "Kept as note");

    world.configure("providers.main.context_window = 16000");
    assert_has(&world.start("ask1").finish().stderr, "of your 9 notes");
    assert_has(&world.provider.last().turns[0].text, &long(8));
}

#[test]
fn notes_are_per_person_and_private_ones_stay_out_of_groups() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    let notes =
        |chat, user, arguments| world.call_from(&telegram, chat, user, Reply::call("notes", arguments));
    notes(OWNER, OWNER, json!({"add": "PRIVATE"}));
    notes(GROUP, OWNER, json!({"add": "PUBLIC"}));
    notes(MEMBER, MEMBER, json!({"add": "SAMS"}));
    for (chat, user) in [(MEMBER, MEMBER), (GROUP, OWNER)] {
        assert_has(&notes(chat, user, json!({"forget": 1})), "no note 1");
    }
    assert_has(&answer(&world, &telegram, MEMBER, MEMBER, "/memory forget 2"), "no note 2");

    let seen = |text: &str| ["PRIVATE", "PUBLIC", "SAMS"].map(|note| text.contains(note));
    for (chat, user, wanted) in [
        (OWNER, OWNER, [true, true, false]),
        (GROUP, OWNER, [false, true, false]),
        (MEMBER, MEMBER, [false, false, true]),
        (GROUP, MEMBER, [false, false, false]),
    ] {
        assert_eq!(seen(&answer(&world, &telegram, chat, user, "/memory")), wanted);
        answer(&world, &telegram, chat, user, "@baton_test_bot hello");
        let told = world.provider.last().turns.into_iter().filter(|turn| turn.role != "tool");
        assert_eq!(seen(&told.map(|turn| turn.text).collect::<String>()), wanted);
    }

    // What the terminal says in a group's session is read there too.
    answer(&world, &telegram, GROUP, OWNER, "/new pay");
    world.say("hello");
    assert_eq!(seen(&world.provider.last().text()), [false, true, false]);
}

fn files_holding(folder: &Path, word: &str) -> Vec<PathBuf> {
    let files = ignore::WalkBuilder::new(folder)
        .standard_filters(false)
        .build()
        .map(|entry| entry.unwrap().into_path());
    let holds =
        |file: &PathBuf| String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).contains(word);
    files.filter(holds).collect()
}

#[test]
fn deleting_a_session_leaves_its_text_in_no_file_while_a_gateway_runs() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    world.run(&["-s", "other", "-p", "keep the okapi"]).ok();
    let mut terminal = Pty::spawn(&world.command(&["-s", SESSION]));
    terminal.wait_for("main/worker");
    world.provider.script([shell("touch made; yes quagga | head -c 99999"), Reply::say("A quagga indeed")]);
    terminal.type_line("/help");
    terminal.type_line("about the quagga");
    terminal.wait_for("indeed");
    terminal.type_line("/quit");
    terminal.exit_code();
    answer(&world, &telegram, OWNER, OWNER, "/resume pay");
    answer(&world, &telegram, OWNER, OWNER, "one more quagga");
    assert!(files_holding(&world.home, "quagga").len() >= 3);

    world.run(&["sessions", "delete", SESSION]).ok();
    assert_eq!(files_holding(&world.home, "uagga"), [] as [PathBuf; 0]);
    assert_eq!(world.run(&["sessions", "search", "quagga"]).ok(), "");
    assert_has(&world.run(&["sessions", "search", "okapi"]).ok(), "keep the okapi");
    assert_has(&world.text_of("../state/history").unwrap(), "/help\n");
    assert_eq!(answer(&world, &telegram, OWNER, OWNER, "ask1"), "got1");
}

#[test]
fn instructions_in_another_encoding_still_hold_and_the_owner_is_told() {
    for file in ["AGENTS.md", "../state/SOUL.md"] {
        let world = World::new();
        world.put(file, b"Indent with okapi spaces.\r\nSpend at most \xA35.");
        let told = world.start("hello").finish().stderr;
        assert!(told.contains("UTF-8") && told.contains("line 2"), "{told}");
        assert!(world.provider.last().text().contains("okapi"));
    }
}
