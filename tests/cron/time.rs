//! People's time zones, and what the model is told of the time and the surface.

use chrono::{FixedOffset, NaiveDateTime, Utc};

use super::{add, cron};
use crate::support::calls::{WAIT_FOR_GO, assert_has, assert_lacks, shell, verdict};
use crate::support::provider::Reply;
use crate::support::telegram::Telegram;
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, World};

#[track_caller]
fn last_stamp(world: &World) -> String {
    world.provider.last().stamps().pop().expect("no stamp")
}

#[track_caller]
fn stamp_in(world: &World, telegram: &Telegram, chat: i64, user: i64, number: u32) -> String {
    telegram.write_in(chat, user, &format!("@baton_test_bot ask{number}"));
    telegram.wait_for(chat, &format!("got{number}"));
    last_stamp(world)
}

#[track_caller]
fn assert_each_begins_with_the_one_before(world: &World) {
    for pair in world.provider.requests().windows(2) {
        assert!(pair[1].parts().starts_with(&pair[0].parts()), "{:#?}", [pair[0].parts(), pair[1].parts()]);
    }
}

fn backdate_the_log(world: &World) {
    world.database().execute("UPDATE entries SET at = at - 3600000", []).unwrap();
}

#[test]
fn the_model_is_told_the_time_on_the_persons_clock() {
    let world = World::new();
    world.set_env("TZ", "Asia/Kathmandu");
    let now = || Utc::now().with_timezone(&FixedOffset::east_opt(345 * 60).unwrap()).naive_local();
    let before = now() - chrono::Duration::minutes(1);
    world.say("ask1");
    let stamp = last_stamp(&world);
    let (told, rest) = NaiveDateTime::parse_and_remainder(&stamp, "[%A %Y-%m-%d %H:%M").unwrap();
    assert!((before..=now()).contains(&told), "{stamp}");
    assert_has(rest, "+05:45 Asia/Kathmandu; terminal");
    assert_lacks(&world.run(&["sessions", "events", "pay"]).ok(), "Kathmandu");
}

#[test]
fn the_zone_comes_from_the_command_the_settings_the_environment_and_the_env_file_in_that_order() {
    let world = World::new();
    let is_in = |zone: &str| {
        assert_has(&world.say("/timezone"), &format!("is {zone}"));
        world.say("hello");
        assert_has(&last_stamp(&world), zone);
        assert_has(&add(&world, zone, "@yearly", &["--prompt", "hi"]), &format!("({zone})"));
        cron(&world, &["remove", zone]);
    };
    std::fs::write(world.home.join(".env"), "TZ=Africa/Lagos\n").unwrap();
    is_in("Africa/Lagos");
    world.set_env("TZ", ":/usr/share/zoneinfo/America/Lima");
    is_in("America/Lima");
    world.configure("users.owner.timezone = 'tokyo'");
    is_in("Asia/Tokyo");
    world.say("/timezone são paulo");
    is_in("America/Sao_Paulo");
    assert_has(&world.start("/timezone IST").finish().failed(2), "Europe/Dublin");
    is_in("America/Sao_Paulo");
    world.say("/timezone reset");
    is_in("Asia/Tokyo");
    assert_each_begins_with_the_one_before(&world);
}

#[test]
fn a_bad_zone_is_an_error_in_the_settings_and_a_warning_in_the_environment() {
    let world = World::new();
    world.set_env("TZ", "Europe/Berln");
    let run = world.start("ask1").finish();
    assert_has(&run.stderr, "Europe/Berlin");
    assert_eq!(run.ok(), "got1");
    world.configure("users.sam.timezone = 'CST'");
    let error = world.start("ask2").finish().failed(2);
    assert!(error.contains("line ") && error.contains("Asia/Shanghai"), "{error}");
}

#[test]
fn jobs_keep_their_zone_and_are_shown_in_the_readers_too() {
    let world = World::new();
    let declare = |schedule: &str, more: &str| {
        world.configure(&format!(
            "cron = [{{ name = 'declared', schedule = '{schedule}', prompt = 'hi'{more} }}]"
        ));
        cron(&world, &["show", "declared"])
    };
    world.say("/timezone Tokyo");
    declare("0 9 1 1 *", "");
    add(&world, "added", "0 9 1 1 *", &["--prompt", "hi"]);
    assert_has(&world.say("/timezone Kolkata"), "Your jobs keep their zones");
    let listed = cron(&world, &["list"]);
    assert_eq!(
        (listed.matches("09:00 (Asia/Tokyo)").count(), listed.matches("05:30 your time").count()),
        (2, 2)
    );
    assert_has(&declare("0 9 1 1 *", ", timezone = 'Lima'"), "America/Lima");
    assert_has(&declare("0 9 1 1 *", ""), "Asia/Kolkata");
    world.say("/timezone Lagos");
    assert_has(&declare("0 9 2 1 *", ""), "Africa/Lagos");
}

#[test]
fn each_person_has_their_own_zone_and_each_surface_its_name() {
    let world = World::new();
    world.configure("users.owner.timezone = 'Asia/Tokyo'");
    let (telegram, discord) = (world.add_telegram(), world.add_discord());
    let _gateway = world.gateway();
    telegram.write(MEMBER, "/timezone lima");
    telegram.wait_for(MEMBER, "America/Lima");
    assert_has(&stamp_in(&world, &telegram, MEMBER, MEMBER, 1), "America/Lima; Telegram direct chat]");
    assert_has(&stamp_in(&world, &telegram, -5, OWNER, 2), "Asia/Tokyo; Telegram group]");
    discord.write(OWNER, discord.dm(OWNER), "ask3");
    discord.wait_for(discord.dm(OWNER), "got3");
    assert_has(&last_stamp(&world), "Discord direct chat]");
    telegram.write(MEMBER, "/cron add a in 1s | ask4");
    telegram.wait_for(MEMBER, "got4");
    assert_has(&last_stamp(&world), "America/Lima; scheduled job]");
}

#[test]
fn a_handoff_and_a_crash_keep_the_prefix() {
    let world = World::new();
    let telegram = world.add_telegram();
    let gateway = world.gateway();
    world.say("ask1");
    world.say("/handoff telegram");
    assert_has(&stamp_in(&world, &telegram, OWNER, OWNER, 2), "Telegram");
    world.settle();
    gateway.crash();
    let _gateway = world.gateway();
    stamp_in(&world, &telegram, OWNER, OWNER, 3);
    assert_eq!(world.provider.last().stamps().len(), 3);
    assert_each_begins_with_the_one_before(&world);
}

#[test]
fn a_message_that_waited_says_since_when_and_one_that_steers_has_a_stamp_too() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    world.provider.script([shell(WAIT_FOR_GO)]);
    telegram.write(OWNER, "ask1");
    world.pid_in("waiting");
    telegram.write(OWNER, "ask2");
    until("it to be queued", || world.number("SELECT count(*) FROM inbox") == 2);
    world.database().execute("UPDATE inbox SET queued_at = 1000000000000", []).unwrap();
    world.put("go", "");
    telegram.wait_for(OWNER, "got2");
    let stamps = world.provider.last().stamps();
    assert_lacks(&stamps[0], "2001");
    assert_has(&stamps[1], "2001-09-0");
}

#[test]
fn the_time_is_told_again_after_a_slow_tool_and_on_a_late_retry() {
    let world = World::new();
    world.provider.script([shell(WAIT_FOR_GO), shell("true")]);
    let turn = world.start("ask1");
    world.pid_in("waiting");
    backdate_the_log(&world);
    world.put("go", "");
    turn.finish().ok();
    world.say("ask2");
    assert_has(&world.provider.requests()[1].last_text(), "It is now");
    assert_eq!(world.provider.last().text().matches("It is now").count(), 1);
    assert_each_begins_with_the_one_before(&world);

    backdate_the_log(&world);
    assert_eq!(world.say("/retry"), "got2");
    assert_has(&world.provider.last().last_text(), "ask2\n\n[It is now");
    world.say("/undo");
    assert_eq!(world.history(), [1]);
    assert_lacks(&world.provider.last().last_text(), "It is now");
}

#[test]
fn each_iteration_of_a_goal_has_a_stamp() {
    let world = World::new();
    let judge = world.add_task("judge");
    judge.script([verdict(false, "more"), verdict(true, "done")]);
    world.provider.answer(|_| Reply::say("Painted."));
    world.say("/goal paint the shed");
    let stamps = world.provider.last().stamps();
    assert!(stamps.len() == 2 && stamps.iter().all(|stamp| stamp.contains("goal, terminal")), "{stamps:?}");
}
