//! Reading, writing, searching and sending files.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::support::calls::{assert_has, assert_lacks};
use crate::support::provider::Reply;
use crate::support::world::{OWNER, World};
use crate::support::{until, wait_for};

#[test]
fn a_file_is_written_edited_found_and_read_by_the_page() {
    let world = World::new();
    world.put(".gitignore", "build/\n");
    world.put("build/copy.txt", "three\n");
    world.call("write_file", json!({"path": "a/b.txt", "content": "one\ntwo\nfour\n"}));
    world.call("edit_file", json!({"path": "a/b.txt", "old": "two\n", "new": "two\nthree\n"}));
    assert_eq!(world.call("search_files", json!({"pattern": "thr.e"})), "a/b.txt:3: three\n");
    assert_eq!(world.call("search_files", json!({"glob": "*.txt"})), "a/b.txt\n");
    assert_eq!(
        world.call("read_file", json!({"path": "a/b.txt", "offset": 2, "limit": 2})),
        "two\nthree\n[Lines 2 to 3 of 4. Continue with offset 4.]"
    );
}

#[test]
fn an_edit_keeps_the_files_encoding_line_ends_and_mode() {
    let world = World::new();
    let savings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for save in savings {
        let file = world.put("menu.txt", save("le café est très bon\r\nthé\r\n"));
        fs::set_permissions(&file, PermissionsExt::from_mode(0o750)).unwrap();
        world.call("edit_file", json!({"path": "menu.txt", "old": "bon\nthé", "new": "bon\ncrème\nthé"}));
        assert_eq!(fs::read(&file).unwrap(), save("le café est très bon\r\ncrème\r\nthé\r\n"));
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o750);
    }
}

#[test]
fn file_tools_keep_their_bounds_through_dots_and_links() {
    let world = World::new();
    world.say("hello");
    let key = world.put("../.ssh/id_test", "PRIVATE");
    symlink(&key, world.workspace.join("key")).unwrap();
    symlink(&key, world.workspace.join("AGENTS.md")).unwrap();
    symlink("..", world.workspace.join("up")).unwrap();
    symlink("../dangling", world.workspace.join("ahead")).unwrap();
    fs::hard_link(world.config_path(), world.workspace.join("twin")).unwrap();

    for path in
        ["~/.ssh/id_test", "../.ssh/id_test", "key", "up/state/state.db", "x/../../state/bot.toml", "twin"]
    {
        assert_has(&world.call("read_file", json!({"path": path})), "off limits");
    }
    for path in ["../outside", "up/outside", "ahead"] {
        assert_has(&world.call("write_file", json!({"path": path, "content": "x"})), "outside the workspace");
    }
    assert_eq!(
        world.call("search_files", json!({"path": "~", "pattern": "PRIVATE|api_key"})),
        "Nothing found."
    );
    assert_lacks(&world.provider.last().text(), "PRIVATE");
    assert_eq!((world.text_of("../outside"), world.text_of("../dangling")), (None, None));
}

#[test]
fn a_masked_key_is_never_written_over_the_real_one() {
    let world = World::new();
    world.put("settings", "key = secret-key-main\n");
    let seen = world.call("read_file", json!({"path": "settings"}));
    assert_eq!(seen, "key = [secret]\n");
    assert_has(&world.call("write_file", json!({"path": "settings", "content": seen})), "real key");
    assert_eq!(world.text_of("settings").unwrap(), "key = secret-key-main\n");
}

#[test]
fn a_workspace_file_is_sent_to_the_chat_that_asked() {
    let world = World::new();
    let (telegram, discord) = (world.add_telegram(), world.add_discord());
    let report = ("résumé 1.bin".to_owned(), vec![0, 159, 146, 150, 255]);
    world.put("out/résumé 1.bin", &report.1);
    let send = |path: &str| Reply::call("send_file", json!({"path": path}));
    let _gateway = world.gateway();
    world.call_from(&telegram, OWNER, OWNER, send("out/résumé 1.bin"));
    let sent = wait_for("the file", || telegram.messages(OWNER).into_iter().find_map(|message| message.file));
    assert_eq!(sent, report);

    let dm = discord.dm(OWNER);
    fs::File::create(world.workspace.join("large")).unwrap().set_len(11 << 20).unwrap();
    world.provider.script([send("out/résumé 1.bin"), send("large")]);
    discord.write(OWNER, dm, "ask1");
    discord.wait_for(dm, "got1");
    assert_has(&world.tool_result(), "over 10 MiB");
    until("the file on Discord", || discord.uploads(dm) == [report.clone()]);

    world.put("empty", "");
    world.put("keys", "secret-key-main");
    // A large file is searched a mebibyte at a time, and this key lies across the first one's end.
    let text = format!("\u{FEFF}{} secret-key-main", "x".repeat((1 << 19) - 8));
    world.put("wide", text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    world.put("../diary", "mine");
    for (path, why) in [
        ("empty", "empty"),
        ("keys", "holds a key"),
        ("wide", "holds a key"),
        ("../diary", "outside"),
        ("out", "folder"),
    ] {
        assert_has(&world.call_from(&telegram, OWNER, OWNER, send(path)), why);
    }
    assert_eq!(telegram.calls("sendDocument"), 1);
}
