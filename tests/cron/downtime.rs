//! Crashes, restarts and time spent switched off.

use rustix::process::Signal;

use super::scripts::{WAITS, is_alive};
use super::{add, backdate, cron, history_with, lines, wait_for_scheduler};
use crate::support::provider::{Gate, Reply};
use crate::support::until;
use crate::support::world::{OWNER, World};

#[test]
fn missed_occurrences_become_one_late_run_that_no_restart_repeats() {
    let world = World::new();
    add(&world, "hourly", "every 1h", &["--script", "echo >> runs"]);
    backdate(&world, 3 * 60 + 30);
    for _ in 0..2 {
        let gateway = world.gateway();
        wait_for_scheduler(&world);
        gateway.crash();
    }
    let history = cron(&world, &["history", "hourly"]);
    assert!(history.contains("silent, 30") && history.contains("skipped 2 times"), "{history}");
    assert_eq!((lines(&world, "runs").len(), history.lines().count()), (1, 2));
}

#[test]
fn past_its_grace_a_job_is_skipped_but_a_reminder_is_delivered_late() {
    let world = World::new();
    let telegram = world.add_telegram();
    add(&world, "stale", "every 6h", &["--script", "echo stale"]);
    add(&world, "patient", "every 6h", &["--script", "echo patient", "--grace", "3h"]);
    add(&world, "reminder", "in 20m", &["--prompt", "ask1"]);
    backdate(&world, 8 * 60);
    let _gateway = world.gateway();
    assert!(telegram.wait_for(OWNER, "got1").text.contains("This is late"));
    telegram.wait_for(OWNER, "patient");
    assert!(history_with(&world, "stale", "skipped").contains("its grace period"));
    assert!(!telegram.screen(OWNER).contains("stale"));
}

#[test]
fn a_script_that_is_cut_short_is_killed_recorded_and_not_run_again() {
    for signal in [Signal::KILL, Signal::TERM] {
        let world = World::new();
        let telegram = world.add_telegram();
        add(&world, "once", "in 1s", &["--script", WAITS]);
        let gateway = world.gateway();
        until("the script", || !lines(&world, "pids").is_empty());
        gateway.signal(signal);
        gateway.finish();
        let _gateway = world.gateway();
        telegram.wait_for(OWNER, "was interrupted");
        wait_for_scheduler(&world);
        let pids = lines(&world, "pids");
        assert!(pids.len() == 1 && !is_alive(&pids[0]), "{pids:?}");
        assert!(cron(&world, &["history", "once"]).contains("interrupted"));
    }
}

#[test]
fn an_agents_run_goes_on_after_a_crash_and_is_delivered_once() {
    let world = World::new();
    let (telegram, never) = (world.add_telegram(), Gate::new());
    world.provider.script([Reply::say("never").after(&never)]);
    add(&world, "once", "in 1s", &["--prompt", "ask1"]);
    let gateway = world.gateway();
    until("the request", || world.provider.count() == 1);
    gateway.crash();
    let _gateway = world.gateway();
    telegram.wait_for(OWNER, "got1");
    wait_for_scheduler(&world);
    assert_eq!((telegram.messages(OWNER).len(), world.provider.last().asked()), (1, vec![1]));
    assert_eq!(cron(&world, &["history", "once"]).lines().count(), 1);
}
