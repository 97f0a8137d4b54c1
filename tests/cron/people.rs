//! Whose jobs each person reaches.

use serde_json::json;

use super::guests::{GROUP, answer, open_group};
use super::{add, cron};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::world::{MEMBER, OWNER, STRANGER, World};

#[test]
fn the_owner_sees_and_removes_everyones_jobs() {
    let world = World::new();
    let (telegram, _gateway) = open_group(&world);
    add(&world, "news", "@yearly", &["--prompt", "OWNERS"]);
    answer(&telegram, MEMBER, MEMBER, "/cron add news @yearly | SAMS");
    answer(&telegram, GROUP, STRANGER, "/cron add news @yearly | GUESTS");
    for list in [cron(&world, &["list"]), answer(&telegram, OWNER, OWNER, "/cron list")] {
        for wanted in ["OWNERS", "sam/news", "SAMS", "guest:telegram:1666/news", "GUESTS"] {
            assert_has(&list, wanted);
        }
    }
    assert_has(&world.run(&["cron", "run", "sam/news"]).failed(2), "only they can run it");
    assert_has(&cron(&world, &["pause", "sam/news"]), "Paused `sam/news`");

    assert_eq!(cron(&world, &["remove", "news"]), "Removed `news`.");
    assert_has(&world.run(&["cron", "remove", "news"]).failed(2), "Several people");
    assert_has(&answer(&telegram, OWNER, OWNER, "/cron remove sam/news"), "Removed sam/news");
    assert_eq!(cron(&world, &["remove", "news"]), "Removed `guest:telegram:1666/news`.");
    assert_eq!(world.number("SELECT count(*) FROM jobs"), 0);
}

#[test]
fn nobody_else_reaches_anothers_job() {
    let world = World::new();
    let (telegram, _gateway) = open_group(&world);
    answer(&telegram, GROUP, OWNER, "/cron add boss @yearly | hi");
    answer(&telegram, GROUP, MEMBER, "/cron add sams @yearly | hi");
    answer(&telegram, GROUP, STRANGER, "/cron add visit @yearly | hi");
    for (chat, user, names) in
        [(MEMBER, MEMBER, ["owner/boss", "visit"]), (GROUP, STRANGER, ["sam/sams", "boss"])]
    {
        assert_eq!(answer(&telegram, chat, user, "/cron list").lines().count(), 1);
        for verb in ["history", "run", "pause", "remove"] {
            for name in names {
                assert_has(
                    &answer(&telegram, chat, user, &format!("/cron {verb} {name}")),
                    "There is no job",
                );
            }
        }
    }
    assert_eq!(world.number("SELECT count(*) FROM jobs WHERE NOT job ->> 'paused'"), 3);
}

#[test]
fn neither_a_group_nor_the_owners_model_is_shown_what_others_wrote() {
    let world = World::new();
    let (telegram, _gateway) = open_group(&world);
    answer(&telegram, MEMBER, MEMBER, "/cron add diary @yearly | SAMS");
    answer(&telegram, GROUP, STRANGER, "/cron add visit @yearly | GUESTS");
    let list = answer(&telegram, GROUP, OWNER, "/cron list");
    assert_has(&list, "visit");
    assert_lacks(&list, "diary");
    assert_lacks(&list, "GUESTS");
    assert_has(&answer(&telegram, GROUP, OWNER, "/cron history visit"), "in private");

    assert_has(&world.say("/cron list"), "GUESTS");
    assert_has(&world.call("schedule", json!({"action": "list"})), "no scheduled jobs");
    assert_lacks(&world.provider.last().text(), "GUESTS");
}
