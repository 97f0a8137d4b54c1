//! A delivery as the run of a job: gates, crashes, failures and pauses.

use serde_json::json;

use super::{add_hook, asked, drain, history, set_hook};
use crate::support::calls::{WAIT_FOR_GO, assert_has, assert_lacks, shell, wait_for_death};
use crate::support::provider::{Gate, Reply, echo};
use crate::support::world::{OWNER, World};
use crate::support::{markers, until};

#[test]
fn a_gate_reads_the_whole_payload_and_decides() {
    let world = World::new();
    let gate =
        r#"cat > payload; printf %s "$BATON_EVENT" > event; if grep -q urgent payload; then echo SEEN; fi"#;
    let sender = add_hook(&world, "standard", &format!("gate = '{gate}'"));
    let _gateway = world.gateway();
    let event = "$(touch made)";
    let body = json!({"type": event, "text": "x".repeat(1 << 20)}).to_string();
    sender.standard("1", &body).text(202);
    drain(&world);
    assert!(world.text_of("payload") == Some(body));
    assert_eq!((world.text_of("event").as_deref(), world.text_of("made")), (Some(event), None));
    assert_eq!(world.provider.count(), 0);
    assert_has(&history(&world), "silent");

    sender.standard("2", "urgent ask2").text(202);
    drain(&world);
    assert_eq!(asked(&world), [2]);
    assert_has(&world.provider.last().last_text(), "SEEN");
}

#[test]
fn a_gate_that_fails_without_reading_alerts_once_and_asks_no_model() {
    let world = World::new();
    let telegram = world.add_telegram();
    let sender = add_hook(&world, "standard", "gate = 'echo no route >&2; exit 3'");
    let _gateway = world.gateway();
    for id in ["1", "2"] {
        sender.standard(id, &"x".repeat(1 << 20)).text(202);
    }
    drain(&world);
    assert_eq!((telegram.screen(OWNER).matches("no route").count(), world.provider.count()), (1, 0));
    assert_eq!(history(&world).matches("exit status 3").count(), 2);
}

#[test]
fn kills_in_the_gate_and_in_a_tool_lose_no_delivery_and_repeat_no_call() {
    let world = World::new();
    let telegram = world.add_telegram();
    let sender = add_hook(&world, "standard", &format!("tools = ['host']\ngate = '{WAIT_FOR_GO}; echo yes'"));
    world.provider.script([shell("echo $$ >> calls; exec sleep 600")]);
    let gateway = world.gateway();
    assert_eq!([1, 2].map(|number| sender.ask(number).status), [202, 202]);
    let gate = world.pid_in("waiting");
    gateway.crash();

    let gateway = world.gateway();
    wait_for_death(gate);
    world.put("go", "");
    let call = world.pid_in("calls");
    gateway.crash();

    let _gateway = world.gateway();
    assert_eq!([1, 2].map(|number| sender.ask(number).status), [200, 200]);
    drain(&world);
    assert_eq!(markers(&telegram.screen(OWNER), "got"), [1, 2]);
    assert_eq!(world.pid_in("calls"), call);
}

#[test]
fn a_kill_just_after_each_answer_leaves_every_delivery_with_one_run() {
    let world = World::new();
    let sender = add_hook(&world, "standard", "deliver = 'none'");
    for number in 1..=12 {
        let gateway = world.gateway();
        sender.ask(number).text(202);
        gateway.crash();
        let _gateway = world.gateway();
        sender.ask(number).text(200);
        drain(&world);
    }
    let replies = "SELECT group_concat(detail, ' ' ORDER BY id) FROM job_runs WHERE state = 'done'";
    let replies: String = world.database().query_row(replies, [], |row| row.get(0)).unwrap();
    assert_eq!(markers(&replies, "got"), Vec::from_iter(1..=12));
    assert_eq!(world.number("SELECT count(*) FROM sessions"), 12);
}

#[test]
fn a_gate_that_is_cut_short_three_times_is_given_up_with_an_alert() {
    let world = World::new();
    let telegram = world.add_telegram();
    let sender = add_hook(&world, "standard", "gate = 'echo >> starts; exec sleep 600'");
    let starts = || world.text_of("starts").unwrap_or_default().len();
    for start in 1..=3 {
        let _gateway = world.gateway();
        assert_eq!(sender.ask(1).status / 100, 2);
        until("the gate to start", || starts() == start);
    }
    let _gateway = world.gateway();
    telegram.wait_for(OWNER, "interrupted");
    assert_eq!((starts(), world.provider.count()), (3, 0));
}

#[test]
fn silence_a_timeout_and_the_budget_work_as_for_a_job() {
    let world = World::new();
    let telegram = world.add_telegram();
    let sender = add_hook(&world, "standard", "timeout = '3s'");
    world.configure("budget.daily_usd = 1");
    world.provider.script([
        Reply::say("never").after(&Gate::new()),
        Reply::say("[SILENT]").using(json!({"cost": 2.0})),
    ]);
    let _gateway = world.gateway();
    assert_eq!([1, 2, 3].map(|number| sender.ask(number).status), [202; 3]);
    drain(&world);
    assert_eq!(asked(&world), [1, 2]);
    let screen = telegram.screen(OWNER);
    assert_has(&screen, "timed out");
    assert_has(&screen, "budget.daily_usd");
    assert_lacks(&screen, "SILENT");
    assert_has(&history(&world), "silent");
}

#[test]
fn a_pause_refuses_new_deliveries_and_holds_the_queue() {
    let (world, first) = (World::new(), Gate::new());
    let sender = add_hook(&world, "standard", "");
    let held = first.clone();
    world.provider.answer(move |request| echo(request).after(&held));
    let _gateway = world.gateway();
    assert_eq!([1, 2].map(|number| sender.ask(number).status), [202, 202]);
    until("the first to begin", || world.provider.count() == 1);
    world.say("/cron pause hook");
    sender.ask(3).text(503);
    first.open();
    until("the first to end", || history(&world).contains("got1"));
    set_hook(&world, "standard", "timeout = '7m'");
    until("the new settings", || world.say("/cron show hook").contains("7 min"));
    assert_has(&world.say("/cron list"), "Paused");
    assert_has(&history(&world), "waiting");

    world.say("/cron resume hook");
    sender.ask(3).text(202);
    drain(&world);
    assert_eq!(asked(&world), [1, 2, 3]);
    for command in [&["run", "hook"][..], &["remove", "hook"], &["edit", "hook", "--prompt", "x"]] {
        assert_has(&world.run(&[&["cron"], command].concat()).failed(2), "webhook");
    }
}

#[test]
fn a_snapshot_that_holds_a_queue_runs_none_of_it_again() {
    let (world, first) = (World::new(), Gate::new());
    let sender = add_hook(&world, "standard", "");
    let held = first.clone();
    world.provider.answer(move |request| echo(request).after(&held));
    let gateway = world.gateway();
    assert_eq!([1, 2].map(|number| sender.ask(number).status), [202, 202]);
    until("the first to begin", || world.provider.count() == 1);
    world.run(&["snapshot", "create"]).ok();
    first.open();
    drain(&world);
    gateway.crash();

    std::fs::write(world.home.join("state.db"), "").unwrap();
    world.run(&["snapshot", "restore"]).ok();
    let _gateway = world.gateway();
    sender.ask(3).text(202);
    drain(&world);
    assert_eq!(asked(&world), [1, 2, 3]);
    assert_has(&history(&world), "skipped");
}
