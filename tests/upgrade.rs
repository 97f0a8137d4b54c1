//! Opening what release 1 stored. `fixtures/README.md` says what that is.

use std::fs::File;
use std::process::Command;

use crate::support::calls::{assert_has, assert_lacks, verdict};
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, STRANGER, World};

const GROUP: i64 = -1001234;

/// A world whose home is a copy of the fixture, moved to this world's folders and provider.
fn release_1() -> World {
    let world = World::new();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/release-1/.");
    assert!(Command::new("cp").arg("-R").arg(fixture).arg(&world.home).status().unwrap().success());
    let workspace = world.workspace.to_str().unwrap();
    world.unset("telegram");
    world.configure(&format!(
        "providers.main.base_url = '{}'\ntools.workspace = '{workspace}'",
        world.provider.url()
    ));
    world.put("plan.txt", "new\n");
    let database = world.database();
    database.pragma_update(None, "journal_mode", "WAL").unwrap();
    database.execute("UPDATE sessions SET cwd = ? WHERE cwd NOT NULL", [workspace]).unwrap();
    database
        .execute("UPDATE checkpoints SET folder = ?, at = unixepoch() * 1000", [workspace.as_bytes()])
        .unwrap();
    world
}

const AS_FORMAT_9: &str = "
    INSERT INTO search (rowid, words) SELECT id, body ->> 'text' FROM entries
    WHERE id > (SELECT through FROM search_marks) AND body ->> 'kind' IN ('user', 'assistant');
    DROP TABLE search_marks; ALTER TABLE seen DROP at; ALTER TABLE strangers DROP at; ALTER TABLE requests DROP times;
    CREATE INDEX chat_messages_by_session ON chat_messages (session);
    PRAGMA user_version = 9; PRAGMA wal_checkpoint(TRUNCATE)";

/// Applies the released migrations up to `format`, as the releases in between would have.
fn migrate_to(world: &World, format: i64) {
    let database = world.database();
    for number in format_of(world) + 1..=format {
        let file = format!("{}/src/store/migrations/{number}.sql", env!("CARGO_MANIFEST_DIR"));
        let sql = std::fs::read_to_string(file).unwrap();
        database.execute_batch(&format!("BEGIN; {sql} PRAGMA user_version = {number}; COMMIT")).unwrap();
    }
}

fn format_of(world: &World) -> i64 {
    world.number("PRAGMA user_version")
}

/// Overwrites a table that nothing is rescued from.
pub fn damage(world: &World) {
    let page = world.number("SELECT rootpage FROM sqlite_schema WHERE name = 'strangers'") as usize;
    let (file, size) = (world.home.join("state.db"), world.number("PRAGMA page_size") as usize);
    let mut bytes = std::fs::read(&file).unwrap();
    bytes[(page - 1) * size..page * size].fill(0xff);
    std::fs::write(file, bytes).unwrap();
}

#[test]
fn history_notes_goals_jobs_checkpoints_and_snapshots_open_whole() {
    let world = release_1();
    assert_eq!(world.history(), [1, 2, 5]);
    world.run(&["-s", "copy", "-p", "ask6"]).ok();
    assert_eq!(world.provider.last().asked(), [1, 2, 6]);
    assert_has(&world.say("/memory"), "Keeps bees");
    assert_has(&world.run(&["sessions", "search", "zurich"]).ok(), "pay");
    assert_has(&world.run(&["cron", "history", "digest"]).ok(), "done");

    let judge = world.add_task("judge");
    judge.script([verdict(true, "painted")]);
    world.run(&["-s", "shed", "-p", "/goal resume"]).ok();
    assert_has(&world.provider.last().last_text(), "not yet");
    assert_lacks(&world.run(&["sessions", "events", "shed"]).ok(), "Work on the goal now");

    world.say("/rollback 1");
    assert_eq!(world.text_of("plan.txt").unwrap(), "old\n");
    world.say("/snapshot restore early");
    world.configure(&format!("providers.main.base_url = '{}'", world.provider.url()));
    assert_eq!(world.history(), [1]);
}

#[test]
fn a_sessions_earlier_tokens_stay_in_its_usage_and_out_of_todays() {
    let world = release_1();
    let before = world.number("SELECT requests FROM usage JOIN sessions ON session = id WHERE name = 'pay'");
    world.say("ask6");
    let (report, today) = (world.say("/usage"), world.provider.count() as i64);
    assert_has(&report, &format!("This session: price unknown ({} requests", before + today));
    assert_has(&report, &format!("Today: price unknown ({today} request"));
}

#[test]
fn an_export_adds_no_count_that_release_1_did_not_keep() {
    let export = release_1().run(&["sessions", "export", "pay", "--json"]).ok();
    let export: serde_json::Value = serde_json::from_str(&export).unwrap();
    let usage = export["entries"].as_array().unwrap().iter().find_map(|entry| entry["usage"].as_object());
    let mut counts: Vec<_> = usage.unwrap().keys().collect();
    counts.sort();
    assert_eq!(counts, ["cached", "input", "output"]);
}

#[test]
fn work_in_hand_is_finished_with_its_remark_and_no_call_repeated() {
    let world = release_1();
    let telegram = world.add_telegram();
    world.provider.answer(|request| {
        crate::support::provider::Reply::say(format!("got{}", request.asked().last().unwrap()))
    });
    let _gateway = world.gateway();
    telegram.write_in(GROUP, STRANGER, "/ask ask6");
    telegram.wait_for(MEMBER, "got4");
    assert_eq!(telegram.wait_for(OWNER, "got5").text, "Let me note that.\n\ngot5");
    telegram.wait_for(GROUP, "got6");
    assert_eq!(world.say("/memory").matches("Likes tea").count(), 1);
}

#[test]
fn a_file_that_waits_in_the_outbox_arrives_whole() {
    let world = release_1();
    let telegram = world.add_telegram();
    let bytes: Vec<u8> = (0..=255).cycle().take(100_000).collect();
    let attach = "UPDATE outbox SET file = ?, letter = json_set(letter, '$.file_name', 'report.bin')";
    assert_eq!(world.database().execute(attach, [&bytes]), Ok(1));
    let _gateway = world.gateway();
    let sent = || telegram.messages(MEMBER).into_iter().find_map(|message| message.file);
    until("the file", || sent().is_some());
    assert!(sent() == Some(("report.bin".into(), bytes)));
}

#[test]
fn the_preview_of_a_turn_in_hand_is_deleted_after_its_answer() {
    let world = release_1();
    let previews = "INSERT OR REPLACE INTO previews SELECT id, 'nonce', 77, 0 FROM inbox";
    assert_eq!(world.database().execute(previews, []), Ok(1));
    let (telegram, _gateway) = (world.add_telegram(), world.gateway());
    world.settle();
    assert_eq!((telegram.calls("deleteMessage"), telegram.notifications(OWNER).len()), (1, 1));
}

#[test]
fn a_snapshot_in_the_old_format_is_taken_first() {
    let world = release_1();
    let entries = world.number("SELECT count(*) FROM entries");
    world.run(&["snapshot", "create"]).ok();
    assert_eq!(world.run(&["snapshot", "list"]).ok().matches("before-format-10").count(), 1);
    let snapshots = world.home.join("snapshots").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let is_it = |about: String| about.contains("before-format-10");
    let mut taken =
        snapshots.filter(|folder| std::fs::read_to_string(folder.join("about.json")).is_ok_and(is_it));
    let copy = rusqlite::Connection::open(taken.next().unwrap().join("state.db")).unwrap();
    let sql = "SELECT user_version, (SELECT count(*) FROM entries) FROM pragma_user_version";
    assert_eq!(copy.query_row(sql, [], |row| <(i64, i64)>::try_from(row)), Ok((1, entries)));
    assert_eq!(format_of(&world), 10);
}

#[test]
fn a_kill_in_the_middle_of_the_migration_loses_nothing() {
    let world = release_1();
    // The migration updates the inbox after it has changed several tables, and this keeps it there.
    let database = world.database();
    let endless = "CREATE TRIGGER endless BEFORE UPDATE ON inbox BEGIN
                   SELECT max(n) FROM (WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT n FROM c); END";
    database.execute_batch(endless).unwrap();
    database.busy_timeout(std::time::Duration::ZERO).unwrap();
    let migrating = world.spawn(&["sessions", "list"]);
    let mut refusals = 0;
    until("the migration to hold the write lock", || {
        refusals = if database.execute_batch("BEGIN IMMEDIATE; ROLLBACK").is_ok() { 0 } else { refusals + 1 };
        refusals > 10
    });
    migrating.crash();
    assert_eq!((format_of(&world), world.number("SELECT count(*) FROM rests")), (1, 0));
    database.execute_batch("DROP TRIGGER endless").unwrap();
    assert_eq!(world.history(), [1, 2, 5]);
}

#[test]
fn nothing_is_migrated_under_an_older_process() {
    let world = release_1();
    std::fs::create_dir(world.home.join("run")).unwrap();
    let older = File::create(world.home.join("run/00000000000000a1.lock")).unwrap();
    older.lock().unwrap();
    for arguments in [&["-p", "ask6"][..], &["sessions", "list"], &["snapshot", "create"]] {
        assert_has(&world.run(arguments).failed(2), "restart its gateway");
    }
    assert_eq!(format_of(&world), 1);
    drop(older);
    assert_eq!(world.history(), [1, 2, 5]);
}

#[test]
fn a_damaged_database_in_the_old_format_still_gives_up_its_newer_sessions() {
    let world = release_1();
    let inputs_and_chats = "SELECT (SELECT count(*) FROM seen) * 100 + (SELECT count(*) FROM chats)";
    let known = world.number(inputs_and_chats);
    damage(&world);
    assert_has(&world.run(&["snapshot", "restore"]).ok(), "Rescued");
    assert_has(&world.run(&["sessions", "export", "copy"]).ok(), "ask2");
    assert_eq!(world.number("SELECT count(*) FROM outbox"), 1);
    assert_eq!(world.number(inputs_and_chats), known);
}

#[test]
fn an_approval_for_a_session_still_covers_that_command_there() {
    let world = release_1();
    let grants = format!("shell in the sandbox in {}\nrm -rf build", world.workspace.display());
    let sql = "INSERT INTO grants SELECT id, ? FROM sessions WHERE name = 'pay'";
    world.database().execute(sql, [grants]).unwrap();
    assert_has(&world.say("/approvals"), "in session pay · exactly rm -rf build");
    if cfg!(target_os = "linux") {
        assert_eq!(world.shell("rm -rf build"), "[exit status 0]");
    }
    assert_has(&world.shell("rm -rf build other"), "Denied");
}

#[test]
fn a_token_from_before_browsers_works_after_the_migration_and_after_a_rescue() {
    for is_damaged in [false, true] {
        let world = World::new();
        let api = world.add_api();
        world.run(&["snapshot", "create"]).ok();
        world.database().execute_batch(AS_FORMAT_9).unwrap();
        let as_format_8 =
            "ALTER TABLE tokens DROP cookie_hash; ALTER TABLE tokens DROP parent; ALTER TABLE tokens DROP chat;
             DROP TABLE sign_in_codes;
                           PRAGMA user_version = 8; PRAGMA wal_checkpoint(TRUNCATE)";
        world.database().execute_batch(as_format_8).unwrap();
        if is_damaged {
            damage(&world);
            world.run(&["snapshot", "restore"]).ok();
        }
        let _gateway = world.gateway();
        assert_eq!(api.browser().get("/v1/about").json(200)["person"], "owner");
    }
}

#[test]
fn every_earlier_format_keeps_its_words_and_inputs_and_gets_small_pages() {
    for format in 1..=9 {
        let world = release_1();
        migrate_to(&world, format);
        let seen = world.number("SELECT count(*) FROM seen");
        assert_has(&world.run(&["sessions", "search", "zurich"]).ok(), "pay");
        assert_eq!((format_of(&world), world.number("PRAGMA page_size")), (10, 1024), "from {format}");
        assert_eq!(world.number("SELECT count(*) FROM seen WHERE at > 0"), seen);
        assert_eq!(world.number("SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
    }
}

#[test]
fn deleting_shrinks_a_database_of_release_1_even_if_another_program_had_it_open_for_the_upgrade() {
    for is_open_elsewhere in [false, true] {
        let world = release_1();
        let other = world.database();
        let pictures =
            "INSERT INTO blobs SELECT id, 'picture', zeroblob(3000000) FROM sessions WHERE name = 'copy'";
        assert_eq!(other.execute(pictures, []), Ok(1));
        let _other = is_open_elsewhere.then_some(other);
        world.run(&["sessions", "list"]).ok();
        assert!(world.database_bytes() > 3_000_000);
        world.run(&["sessions", "delete", "copy"]).ok();
        assert!(world.database_bytes() < 500_000, "{}", world.database_bytes());
        assert_eq!(world.history(), [1, 2, 5]);
    }
}

#[test]
fn the_ledger_and_the_inputs_are_rescued_from_a_damaged_database_in_format_9() {
    let world = World::new();
    world.say("ask1");
    world.run(&["snapshot", "create"]).ok();
    world.say("ask2");
    let counts = "SELECT (SELECT count(*) FROM seen) * 100 + (SELECT count(*) FROM requests)";
    world.database().execute_batch(AS_FORMAT_9).unwrap();
    damage(&world);
    world.run(&["snapshot", "restore"]).ok();
    assert_eq!(world.number(counts), 202);
}
