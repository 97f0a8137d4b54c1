//! What a turn writes, what is kept, and what a deletion gives back.

use crate::support::calls::assert_has;
use crate::support::fill::PAGE;
use crate::support::world::{OWNER, World};
use crate::support::{markers, until};
use crate::upgrade::damage;

/// SQL for the text of message `i`, with a word that only its session has.
fn page_with(word: &str) -> String {
    format!("'{word} ' || {PAGE}")
}

fn holds(world: &World, word: &str) -> bool {
    let files =
        ["state.db", "state.db-wal"].into_iter().filter_map(|name| std::fs::read(world.home.join(name)).ok());
    files.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).contains(word))
}

fn search(world: &World, words: &str) -> String {
    world.run(&["sessions", "search", words]).ok()
}

fn assert_sound(world: &World) {
    assert_eq!(world.number("SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
}

#[test]
fn a_plain_turn_adds_under_45_kb_to_the_write_ahead_log() {
    const TURNS: u64 = 40;
    let world = World::new();
    let telegram = world.add_telegram();
    world.configure("telegram.sends_per_second = 1000000");
    let users = 10_000..10_000 + TURNS as i64 / 2;
    world.configure(&users.clone().map(|id| format!("users.user{id}.telegram = {id}\n")).collect::<String>());
    let _gateway = world.gateway();
    let round = |number| {
        for user in users.clone() {
            telegram.write(user, &format!("ask{number}"));
            telegram.wait_for(user, &format!("got{number}"));
        }
    };
    // A reader keeps the log from starting over.
    let reader = world.database();
    reader.execute_batch("BEGIN; SELECT count(*) FROM entries").unwrap();
    round(1);
    let before = world.database_bytes();
    (2..=3).for_each(round);
    let each = (world.database_bytes() - before) / TURNS;
    assert!((10_000..45_000).contains(&each), "{each}");
}

#[test]
fn a_search_finds_the_same_before_and_after_a_message_is_indexed() {
    let world = World::new();
    let is_waiting = || world.number("SELECT max(id) > (SELECT through FROM search_marks) FROM entries") == 1;
    world.say("ask1 about Zürich and 東京都");
    assert_eq!(world.number("SELECT through FROM search_marks"), 0);
    for words in ["zuri", "京都 about"] {
        assert_eq!(markers(&search(&world, words), "ask"), [1]);
    }
    world.say(&format!("ask2 zurich {}", "at length ".repeat(300)));
    world.say("ask3 zurich");
    assert!(world.number("SELECT count(*) FROM search('zurich')") == 2 && is_waiting());
    assert_eq!(markers(&search(&world, "zuri"), "ask"), [3, 2, 1]);
    assert_eq!(markers(&search(&world, "京都 about"), "ask"), [1]);
}

#[test]
fn an_entry_that_cannot_be_read_holds_up_no_other_session() {
    let world = World::new();
    world.run(&["-s", "other", "-p", "ask1"]).ok();
    world.database().execute("UPDATE entries SET body = '{}'", []).unwrap();
    assert_eq!(search(&world, "okapi"), "");
    world.say(&format!("ask2 okapi {}", "at length ".repeat(300)));
    assert_eq!(markers(&search(&world, "okapi"), "ask"), [2]);
}

#[test]
fn a_deletion_of_any_size_leaves_no_word_and_gives_the_space_back() {
    // The short one's words are overwritten in the index, and the long one gets a new index.
    for length in [4, 200] {
        let world = World::new();
        world.say("ask1 okapi");
        world.fill("first", 1, 20, &page_with("tapir"));
        let before = world.database_bytes();
        world.fill("doomed", 1, length, &page_with("quagga"));
        world.run(&["-s", "doomed1", "-p", "one more quagga"]).ok();
        world.say("ask2 okapi");
        assert!(holds(&world, "uagga") && world.database_bytes() > before + u64::from(length) * 3000);

        world.run(&["sessions", "delete", "doomed1"]).ok();
        assert!(!holds(&world, "uagga"));
        assert!(world.database_bytes() < before + 16_000, "{before}, then {}", world.database_bytes());
        assert_eq!(markers(&search(&world, "okapi"), "ask"), [2, 1]);
        assert_eq!(world.number("SELECT count(*) FROM search('tapir')"), 20);
        assert_eq!(world.number("SELECT count(*) FROM search('quagga')"), 0);
        assert_sound(&world);
    }
}

#[test]
fn a_new_index_that_was_cut_short_is_finished_with_all_that_happened_meanwhile() {
    let world = World::new();
    world.say("ask1 okapi");
    world.fill("small", 1, 2, "'a tapir'");
    world.fill("kept", 1, 160, PAGE);
    world.fill("doomed", 1, 40, &page_with("quagga"));
    let crash =
        "CREATE TRIGGER broken BEFORE UPDATE ON search_marks WHEN old.name != 'search' AND old.through > 0
                 BEGIN SELECT raise(ABORT, 'crash'); END";
    world.database().execute_batch(crash).unwrap();
    world.run(&["sessions", "delete", "doomed1"]).failed(1);
    // Its words are in both indexes by now.
    world.run(&["sessions", "delete", "small1"]).failed(1);
    assert_eq!(world.number("SELECT count(*) FROM search_next('tapir')"), 2);
    world.say("ask2 okapi");
    world.say("/fork copy");
    assert_eq!(markers(&search(&world, "okapi"), "ask"), [2, 1, 2, 1]);
    assert_sound(&world);

    world.database().execute_batch("DROP TRIGGER broken").unwrap();
    let gateway = world.gateway();
    until("the purge", || world.number("SELECT count(*) FROM sessions WHERE owner LIKE ':%'") == 0);
    drop(gateway);
    assert_eq!(markers(&search(&world, "okapi"), "ask"), [2, 1, 2, 1]);
    assert!(!holds(&world, "uagga") && !holds(&world, "apir"));
    assert_sound(&world);
}

#[test]
fn old_inputs_strangers_offers_and_logs_are_bounded_and_recent_ones_stay() {
    let world = World::new();
    let telegram = world.add_telegram();
    world.say("ask1");
    let rows = |count| format!("WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})");
    let sql = format!(
        "{} INSERT INTO seen SELECT 'old' || i, NULL, i FROM n;
         {} INSERT INTO strangers (account, at) SELECT 'new' || i, unixepoch() * 1000 - i FROM n;
         INSERT INTO strangers (account, at) VALUES ('old', 1);
         {} INSERT INTO job_clocks SELECT 'gone' || i, i, NULL FROM n;
         INSERT INTO raises (setting, period, person, amount, granted)
         VALUES ('daily_usd', '2020-01-01', '', 1, 0), ('daily_usd', '2020-01-01', '', 1, 1), ('daily_usd', date(), '', 1, 0);",
        rows(103_000),
        rows(10_005),
        rows(10_005)
    );
    world.database().execute_batch(&sql).unwrap();
    let log = world.home.join("gateway.log");
    std::fs::File::create(&log).unwrap().set_len(11 << 20).unwrap();

    let _gateway = world.gateway();
    until("the log to be emptied", || log.metadata().unwrap().len() == 0);
    assert_eq!(world.home.join("gateway.log.1").metadata().unwrap().len(), 11 << 20);
    let counts = ["seen", "strangers", "job_clocks", "raises"]
        .map(|table| world.number(&format!("SELECT count(*) FROM {table}")));
    assert_eq!(counts, [100_000, 10_005, 10_000, 2]);
    assert_eq!(world.number("SELECT min(at) FROM seen"), 3002);
    telegram.write(OWNER, "ask2");
    telegram.wait_for(OWNER, "got2");
}

#[test]
fn a_deleted_sessions_old_requests_are_summed_and_no_total_changes_even_after_a_rescue() {
    let world = World::new();
    let api = world.add_api();
    world.configure("models.'main/worker' = { input_usd = 2.0, output_usd = 10.0 }");
    for session in ["gone", "gone", "gone", "pay", "pay"] {
        world.run(&["-s", session, "-p", "ask1"]).ok();
    }
    let long_ago =
        "UPDATE requests SET day = '2020-01-15'; DELETE FROM daily_spending WHERE day = '2020-01-15';
                    UPDATE daily_spending SET day = '2020-01-15'";
    world.database().execute_batch(long_ago).unwrap();
    world.run(&["snapshot", "create"]).ok();
    let totals = || {
        let sums =
            ["times FROM requests", "usd FROM requests", "tokens FROM requests", "usd FROM daily_spending"];
        sums.map(|sum| {
            world.number(&format!("SELECT sum(value) FROM (SELECT {})", sum.replacen(' ', " AS value ", 1)))
        })
    };
    let report = || {
        let _gateway = world.gateway();
        api.get("/v1/spending?month=2020-01").json(200)
    };
    let (before, reported) = (totals(), report());
    assert!(
        before.iter().all(|sum| *sum > 0) && reported.to_string().contains("\"requests\":5"),
        "{reported}"
    );

    world.run(&["sessions", "delete", "gone"]).ok();
    assert_eq!((world.number("SELECT count(*) FROM requests"), totals()), (3, before));
    assert_has(&world.run(&["usage"]).ok(), "2 requests");
    damage(&world);
    world.run(&["snapshot", "restore"]).ok();
    assert_eq!((totals(), report()), (before, reported));
}
