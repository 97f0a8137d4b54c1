//! Text that is not UTF-8 is never guessed at, and never damaged.

use std::fs;

use serde_json::json;

use super::attach;
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::world::{Process, World};

const LATIN: &[u8] = b"item,price\r\ntea,\xA35\r\n";

#[test]
fn the_sender_and_the_model_are_told_where_a_file_does_not_decode() {
    let world = World::new();
    let told = attach(&world, "prices.csv", LATIN);
    let sent = world.provider.last().last_text();
    let read = world.call("read_file", json!({"path": "prices.csv"}));
    for text in [&told, &sent, &read] {
        assert_has(text, "not valid UTF-8, first on line 2");
        assert_has(text, "save it as UTF-8");
    }
    assert_has(&sent, "tea,\u{FFFD}5");
}

#[test]
fn piped_text_that_is_cut_in_a_character_keeps_the_others() {
    let world = World::new();
    let whole = "Größe: 3 €".as_bytes();
    let mut command = world.command(&["-p", "ask1"]);
    command.stdin(fs::File::open(world.put("piped", &whole[..whole.len() - 1])).unwrap());
    assert_has(&Process::start(command).finish().stderr, "cut short");
    assert_has(&world.provider.last().last_text(), "Größe: 3 \u{FFFD}");
}

#[test]
fn a_file_that_does_not_decode_is_changed_only_by_replacing_all_of_it() {
    let world = World::new();
    for (bytes, cause) in [(LATIN, "not valid UTF-8"), (b"t\0e\0a\0", "UTF-16")] {
        let file = world.put("prices", bytes);
        for (tool, arguments) in [
            ("edit_file", json!({"path": "prices", "old": "t", "new": "T"})),
            ("write_file", json!({"path": "prices", "content": "more", "append": true})),
            ("write_file", json!({"path": "prices", "content": "tea,\u{FFFD}6"})),
        ] {
            assert_has(&world.call(tool, arguments), cause);
            assert_eq!(fs::read(&file).unwrap(), bytes);
        }
        assert_has(&world.call("write_file", json!({"path": "prices", "content": "£6"})), "UTF-8 now");
        assert_eq!(world.text_of("prices").unwrap(), "£6");
    }
}

#[test]
fn a_search_names_the_files_in_which_it_may_have_missed_something() {
    let world = World::new();
    world.put("latin.csv", LATIN);
    world.put("bill.pdf", super::invoice());
    world.put("logo.png", super::png(2, 2));
    world.put("wide.txt", "\u{FEFF}tea £".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let found = world.call("search_files", json!({"pattern": "tea|due"}));
    for wanted in ["latin.csv:2: tea", "wide.txt:1: tea £", "UTF-8: latin.csv", "names it): bill.pdf"] {
        assert_has(&found, wanted);
    }
    assert_lacks(&found, "logo.png");
    assert_has(&world.call("search_files", json!({"pattern": "due", "path": "bill.pdf"})), "Total due: 42");
    world.put("cut.pdf", &super::invoice()[..200]);
    assert_has(&world.call("search_files", json!({"pattern": "due", "path": "cut.pdf"})), "as unreadable");
}

#[test]
fn a_diff_says_when_a_change_may_be_in_bytes_that_do_not_decode() {
    let world = World::new();
    world.put("prices", LATIN);
    world.shell(r"printf 'item,price\r\ntea,\2455\r\n' > prices");
    assert_has(&world.say("/diff"), "not valid UTF-8");
}
