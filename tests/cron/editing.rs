//! Editing a job: what it keeps, and the rights and approvals that it takes.

use serde_json::json;

use super::{add, backdate, cron, history_with, lines, wait_for_scheduler};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::provider::Reply;
use crate::support::world::{MEMBER, OWNER, World};
use crate::support::{until, wait_for};

#[test]
fn an_edit_changes_what_is_given_and_keeps_the_rest() {
    let world = World::new();
    add(&world, "news", "weekdays at 8", &["--prompt", "ask1", "--timezone", "Tokyo", "--gate", "echo hi"]);
    assert_eq!(cron(&world, &["run", "news"]), "got1");
    cron(&world, &["pause", "news"]);

    let changed = cron(&world, &["edit", "news", "--schedule", "daily at 19:15", "--timeout", "5m"]);
    for kept in [" 19:15", "(Asia/Tokyo)", "ask1", "echo hi", "paused"] {
        assert_has(&changed, kept);
    }
    let changed = world.say("/cron edit news | ask2 --timezone “new york” --gate none --rename digest");
    assert_has(&changed, "(America/New_York)");
    assert_has(&changed, " 19:15");
    let shown = cron(&world, &["show", "digest"]);
    assert_has(&shown, "Timeout: 5 min");
    assert_lacks(&shown, "echo hi");
    assert_eq!(cron(&world, &["run", "digest"]), "got2");
    assert_eq!(cron(&world, &["history", "digest"]).matches("done").count(), 2);
}

#[test]
fn a_refused_edit_changes_nothing() {
    let world = World::new();
    world.configure("cron = [{ name = 'declared', schedule = '@yearly', prompt = 'hi' }]");
    add(&world, "a", "@yearly", &["--prompt", "hi"]);
    add(&world, "b", "@yearly", &["--script", "true"]);
    let before = cron(&world, &["list"]);
    for (options, why) in [
        (&["a"][..], "what to change"),
        (&["a", "--prompt", "new", "--schedule", "tomorrow at 3"], "`tomorrow at 3pm`"),
        (&["a", "--schedule", "2001-01-01 09:00"], "in the past"),
        (&["a", "--timezone", "IST"], "Asia/Kolkata"),
        (&["a", "--rename", "B"], "already"),
        (&["a", "--prompt", ""], "needs either"),
        (&["a", "--gate", ""], "a value"),
        (&["a", "--deliver", " "], "a value"),
        (&["b", "--gate", "true"], "goes with a prompt"),
        (&["declared", "--prompt", "new"], "bot.toml"),
    ] {
        assert_has(&world.run(&[&["cron", "edit"], options].concat()).failed(2), why);
    }
    assert_eq!(cron(&world, &["list"]), before);
}

#[test]
fn a_new_schedule_makes_up_no_runs_and_brings_a_finished_reminder_back() {
    let world = World::new();
    let _gateway = world.gateway();
    add(&world, "once", "in 1s", &["--script", "echo >> once"]);
    history_with(&world, "once", "silent");
    assert_has(&world.run(&["cron", "edit", "once", "--script", "true"]).failed(2), "finished");
    cron(&world, &["edit", "once", "--schedule", "in 1s"]);
    until("a second run", || lines(&world, "once").len() == 2);

    add(&world, "slow", "every 300 days", &["--script", "echo >> slow"]);
    backdate(&world, 600);
    cron(&world, &["edit", "slow", "--schedule", "every 1h"]);
    wait_for_scheduler(&world);
    assert_eq!(cron(&world, &["history", "slow"]), "No runs yet.");
}

#[test]
fn an_edit_takes_the_rights_that_adding_does() {
    let world = World::new();
    world.configure("limits.member_messages_per_minute = 30");
    let (telegram, group) = (world.add_telegram(), -77);
    add(&world, "private", "@yearly", &["--prompt", "hi"]);
    let _gateway = world.gateway();
    telegram.write_in(group, MEMBER, "/cron add ours @yearly | hi");
    telegram.wait_for(group, "Added");
    for (line, answer) in [
        ("/cron add mine @yearly | hi", "Added"),
        ("/cron edit mine --script id", "Only the owner can schedule a script"),
        ("/cron edit mine --gate id", "A gate is a script"),
        ("/cron edit mine --deliver telegram:1001", "deliver to telegram:@1001"),
        ("/cron edit mine every 1s", "times a minute"),
        ("/cron edit private | mine now", "There is no job named"),
        ("/cron edit ours | something else", "deliver to telegram:-77"),
        ("/cron edit ours --deliver here", "Changed"),
    ] {
        telegram.write(MEMBER, line);
        telegram.wait_for(MEMBER, answer);
    }
    assert_has(&world.run(&["cron", "edit", "sam/mine", "--prompt", "x"]).failed(2), "someone else's");
    assert_has(&world.call("schedule", json!({"action": "show", "name": "mine"})), "no job named");
}

#[test]
fn the_model_edits_a_prompt_freely_in_its_own_folder_and_nothing_else_unasked() {
    let world = World::new();
    let long = format!("{}THE END", "some words ".repeat(50));
    add(&world, "news", "@yearly", &["--prompt", &long]);
    add(&world, "disk", "@yearly", &["--script", "df"]);
    assert_has(&world.call("schedule", json!({"action": "show", "name": "news"})), "THE END");
    let edit = |name: &str, field: &str, value: &str| {
        world.call("schedule", json!({"action": "edit", "name": name, "rename": "", field: value}))
    };
    assert_has(&edit("news", "prompt", "shorter"), "Changed");
    let before = cron(&world, &["list"]);
    for (name, field, value) in [
        ("news", "script", "id"),
        ("news", "gate", "id"),
        ("disk", "script", "id"),
        ("disk", "schedule", "every 1s"),
        ("disk", "deliver", "telegram:-5"),
    ] {
        assert_has(&edit(name, field, value), "Denied");
    }
    world.put("other/file", "");
    world.say("/cd other");
    assert_has(&edit("news", "prompt", "change the files"), "Denied");
    assert_eq!(cron(&world, &["list"]), before);
    assert_has(&edit("news", "schedule", "@monthly"), "Changed");
}

#[test]
fn an_approved_edit_holds_only_for_the_job_that_was_asked_about() {
    let world = World::new();
    let telegram = world.add_telegram();
    add(&world, "disk", "@yearly", &["--script", "echo old"]);
    let _gateway = world.gateway();
    for (round, expected) in ["meanwhile", "Changed"].into_iter().enumerate() {
        let edit = json!({"action": "edit", "name": "disk", "schedule": "@monthly"});
        world.provider.script([Reply::call("schedule", edit), Reply::say(format!("round{round}"))]);
        telegram.write(OWNER, "run it more often");
        let asked =
            || telegram.messages(OWNER).into_iter().filter(|it| it.text.contains("@monthly")).nth(round);
        let question = wait_for("the question", asked);
        if round == 0 {
            cron(&world, &["edit", "disk", "--script", "echo new"]);
        }
        telegram.press(OWNER, &question, &question.buttons[0]);
        telegram.wait_for(OWNER, &format!("round{round}"));
        assert_has(&world.tool_result(), expected);
    }
}

#[test]
fn allowing_a_gate_does_not_allow_a_new_prompt_in_another_folder() {
    let world = World::new();
    let telegram = world.add_telegram();
    add(&world, "errors", "@yearly", &["--prompt", "old words", "--gate", "echo GATE"]);
    world.put("other/file", "");
    let _gateway = world.gateway();
    telegram.write(OWNER, &format!("/cd {}", world.workspace.join("other").display()));
    telegram.wait_for(OWNER, "working directory is now");
    let edit = json!({"action": "edit", "name": "errors", "prompt": "NEW WORDS"});
    world.provider.script([Reply::call("schedule", edit), Reply::say("over")]);
    telegram.write(OWNER, "reword it");
    telegram.wait_for(OWNER, "echo GATE");
    telegram.write(OWNER, "/approve");
    telegram.wait_for(OWNER, "NEW WORDS");
    telegram.write(OWNER, "/deny");
    until("the refusal", || world.provider.last().text().contains("Denied"));
    assert_has(&cron(&world, &["show", "errors"]), "old words");
}

#[test]
fn a_snapshot_takes_an_edit_back_with_its_destination() {
    let world = World::new();
    add(&world, "a", "@yearly", &["--prompt", "private", "--deliver", "none"]);
    let before = cron(&world, &["list"]);
    world.say("/snapshot create early");
    cron(&world, &["edit", "a", "--prompt", "public", "--deliver", "telegram:-5"]);
    world.say("/snapshot restore early");
    assert_eq!(cron(&world, &["list"]), before);
}
