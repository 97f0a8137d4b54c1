//! The least time between the runs of a guest's jobs.

use serde_json::json;

use super::{cron, history_with, wait_for_scheduler};
use crate::support::calls::assert_has;
use crate::support::provider::Reply;
use crate::support::telegram::Telegram;
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, Process, STRANGER, World};

pub const GROUP: i64 = -77;
const SETTING: &str = "budget.guest_job_interval";

/// A gateway that serves everyone in [`GROUP`].
pub fn open_group(world: &World) -> (Telegram, Process) {
    let telegram = world.add_telegram();
    let gateway = world.gateway();
    answer(&telegram, GROUP, OWNER, "/open");
    (telegram, gateway)
}

/// The next message in the chat after this one.
#[track_caller]
pub fn answer(telegram: &Telegram, chat: i64, user: i64, text: &str) -> String {
    let before = telegram.messages(chat).len();
    telegram.write_in(chat, user, text);
    until("the answer", || telegram.messages(chat).len() > before);
    telegram.messages(chat).swap_remove(before).text
}

fn reschedule_stored_jobs(world: &World, schedule: &str) {
    world.database().execute("UPDATE jobs SET job = json_set(job, '$.schedule', ?)", [schedule]).unwrap();
}

#[test]
fn a_tight_schedule_is_refused_to_a_guest_alone() {
    let world = World::new();
    let (telegram, _gateway) = open_group(&world);
    let add_as = |user, schedule| answer(&telegram, GROUP, user, &format!("/cron add a {schedule} | hi"));
    for schedule in ["every 1s", "every 14m", "* * * * *", "*/25 * * * *", "0,5 9 1 1 *"] {
        assert_has(&add_as(STRANGER, schedule), SETTING);
    }
    let call = Reply::call("schedule", json!({"schedule": "every 5m", "prompt": "hi"}));
    assert_has(&world.call_from(&telegram, GROUP, STRANGER, call), SETTING);
    assert_eq!(world.number("SELECT count(*) FROM jobs"), 0);
    assert_has(&add_as(STRANGER, "every 15m"), "Added");
    assert_has(&add_as(MEMBER, "every 5m"), "Added");
}

#[test]
fn more_jobs_buy_a_guest_no_more_runs() {
    let world = World::new();
    let (telegram, _gateway) = open_group(&world);
    let guest = |text| answer(&telegram, GROUP, STRANGER, text);
    assert_has(&guest("/cron add a in 1s | ask1"), "Added");
    telegram.wait_for(GROUP, "got1");
    assert_has(&guest("/cron run a"), SETTING);
    assert_has(&guest("/cron remove a"), "Removed");
    assert_has(&guest("/cron add a in 1s | ask2"), SETTING);

    assert_has(&guest("/cron add b in 60m | ask3"), "Added");
    for text in ["/cron add c in 50m | hi", "/cron add c in 70m | hi", "/cron add c every 61m | hi"] {
        assert_has(&guest(text), "Your job b runs");
    }
    assert_has(&guest("/cron add c in 80m | hi"), "Added");
    assert_eq!(world.provider.count(), 1);
}

#[test]
fn stored_jobs_keep_to_the_interval_across_a_pause_and_a_restart() {
    let world = World::new();
    let (telegram, gateway) = open_group(&world);
    let guest = |text| answer(&telegram, GROUP, STRANGER, text);
    guest("/cron add a every 2h | ask1");
    guest("/cron add b every 3h | ask1");
    world.settle();
    gateway.crash();
    reschedule_stored_jobs(&world, "every 1s");

    let gateway = world.gateway();
    telegram.wait_for(GROUP, "got1");
    assert_has(&guest("/cron pause a"), "Paused");
    assert_has(&guest("/cron resume a"), "Resumed");
    gateway.crash();
    let _gateway = world.gateway();
    wait_for_scheduler(&world);
    wait_for_scheduler(&world);
    assert_eq!(world.provider.count(), 1);

    world.configure(&format!("{SETTING} = '1s'"));
    assert_has(&history_with(&world, "b", SETTING), "skipped");
}

#[test]
fn reminders_that_fall_due_together_arrive_an_interval_apart() {
    let world = World::new();
    world.configure(&format!("{SETTING} = '2s'"));
    let (telegram, gateway) = open_group(&world);
    for hours in 1..=3 {
        answer(&telegram, GROUP, STRANGER, &format!("/cron add r{hours} in {hours}h | ask{hours}"));
    }
    world.settle();
    gateway.crash();
    reschedule_stored_jobs(&world, "in 1s");

    let _gateway = world.gateway();
    for reply in ["got1", "got2", "got3"] {
        telegram.wait_for(GROUP, reply);
    }
    let gaps = "SELECT started_at - lag(started_at) OVER (ORDER BY id) AS gap FROM job_runs";
    let shortest = world.number(&format!("SELECT min(gap) FROM ({gaps})"));
    assert!(shortest > 1500, "{shortest} ms");
}

#[test]
fn a_guests_run_cannot_schedule_the_next() {
    let world = World::new();
    world.configure(&format!("{SETTING} = '0s'"));
    let (telegram, _gateway) = open_group(&world);
    let again = Reply::call("schedule", json!({"name": "next", "schedule": "in 1h", "prompt": "again"}));
    world.provider.script([again, Reply::say("Tried.")]);
    answer(&telegram, GROUP, STRANGER, "/cron add first in 1s | Schedule this again");
    telegram.wait_for(GROUP, "Tried.");
    assert_eq!(cron(&world, &["list"]).lines().count(), 1);
}
