//! The four ways to make a job, and the commands that manage it.

use serde_json::json;

use super::{add, cron, history_with, lines, wait_for_scheduler};
use crate::support::provider::Reply;
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, World};

#[test]
fn adding_prints_the_next_runs_and_says_when_no_gateway_runs() {
    let world = World::new();
    let repeating =
        ["0 9 * * MON", "@daily", "every 30m", "every 3s", "every day at 9am", "weekdays at 18:30"];
    let once = ["in 20m", "2099-01-02 09:00"];
    for schedule in repeating.into_iter().chain(once) {
        let added = add(&world, schedule, schedule, &["--prompt", "hi"]);
        let runs = added.lines().filter(|line| line.starts_with("- ")).count();
        assert_eq!(runs, if once.contains(&schedule) { 1 } else { 3 }, "{added}");
        assert!(added.contains("No gateway is running"), "{added}");
    }
    assert_eq!(cron(&world, &["list"]).lines().filter(|line| line.starts_with("- ")).count(), 8);
    let _gateway = world.gateway();
    assert!(!add(&world, "later", "@daily", &["--prompt", "hi"]).contains("No gateway"));
}

#[test]
fn bad_input_names_the_bad_part_and_adds_nothing() {
    let world = World::new();
    for (options, part) in [
        (["61 * * * *", "--grace", "1h"], "`61` is not a minute"),
        (["every blursday", "--grace", "1h"], "`blursday`"),
        (["2001-01-01 09:00", "--grace", "1h"], "in the past"),
        (["0 9 31 2 *", "--grace", "1h"], "never comes"),
        (["@daily", "--timezone", "Europe/Berln"], "Europe/Berlin"),
        (["@daily", "--deliver", "pigeon"], "`pigeon`"),
        (["@daily", "--grace", "soon"], "`soon`"),
    ] {
        let error =
            world.run(&[&["cron", "add", "a", "--prompt", "hi", "--schedule"], &options[..]].concat());
        assert!(error.stderr.contains(part) && error.code == Some(2), "{error:?}");
    }
    assert_eq!(cron(&world, &[]), "You have no scheduled jobs.");
    add(&world, "digest", "@daily", &["--prompt", "hi"]);
    assert!(world.run(&["cron", "pause", "digets"]).failed(2).contains("Did you mean `digest`?"));
    let again = world.run(&["cron", "add", "Digest", "--schedule", "@daily", "--prompt", "hi"]);
    assert!(again.failed(2).contains("already"));
}

#[test]
fn a_job_keeps_its_time_zone_which_is_the_systems_by_default() {
    let world = World::new();
    world.set_env("TZ", "America/New_York");
    let added = add(&world, "here", "0 11 * * *", &["--prompt", "hi"]);
    assert!(added.contains("(America/New_York)") && added.matches(" 11:00, in").count() == 3, "{added}");
    add(&world, "there", "2099-01-02T00:00:00Z", &["--prompt", "hi", "--timezone", "tokyo"]);
    world.set_env("TZ", "UTC");
    let list = cron(&world, &["list"]);
    assert!(
        list.contains("11:00 (America/New_York)") && list.contains("2099-01-02 09:00 (Asia/Tokyo)"),
        "{list}"
    );
}

#[test]
fn a_running_gateway_follows_pause_resume_and_remove() {
    let world = World::new();
    let _gateway = world.gateway();
    let still_after = |verb| {
        cron(&world, &[verb, "tick"]);
        wait_for_scheduler(&world);
        let ticks = lines(&world, "ticks").len();
        wait_for_scheduler(&world);
        assert_eq!(lines(&world, "ticks").len(), ticks, "after {verb}");
        ticks
    };
    add(&world, "tick", "every 1s", &["--script", "echo >> ticks"]);
    until("a run", || !lines(&world, "ticks").is_empty());
    let ticks = still_after("pause");
    assert!(cron(&world, &["list"]).contains("Paused"));
    assert!(cron(&world, &["resume", "TICK"]).contains("Next run"));
    until("another run", || lines(&world, "ticks").len() > ticks);
    still_after("remove");
    assert!(!cron(&world, &["list"]).contains("tick"));
}

#[test]
fn jobs_in_the_settings_follow_edits_without_a_restart() {
    let world = World::new();
    let telegram = world.add_telegram();
    let declare = |schedule: &str, word: &str| {
        world.configure(&format!(
            "cron = [{{ name = 'say', schedule = '{schedule}', no_agent = true, script = 'echo {word}' }}]"
        ));
    };
    declare("every 1s", "first");
    let _gateway = world.gateway();
    telegram.wait_for(OWNER, "first");
    assert!(world.run(&["cron", "remove", "say"]).failed(2).contains("bot.toml"));
    declare("every 1s", "second");
    telegram.wait_for(OWNER, "second");
    declare("every blursday", "third");
    assert!(telegram.wait_for(OWNER, "The old settings stay in force").text.contains("blursday"));
    assert!(world.run(&["cron", "list"]).failed(2).contains("[[cron]] \"say\""));
    world.unset("cron");
    until("the job to go", || cron(&world, &["list"]) == "You have no scheduled jobs.");
}

#[test]
fn the_slash_command_works_on_every_surface_and_delivers_to_the_chat_that_made_the_job() {
    let world = World::new();
    let (telegram, discord, group, channel) = (world.add_telegram(), world.add_discord(), -77, 88);
    let _gateway = world.gateway();
    world.say("/cron add a in 1s | ask1");
    telegram.write_in(group, OWNER, "/cron add b in 1s | ask2");
    discord.slash(OWNER, channel, "cron", "add c in 1s | ask3");
    discord.write(MEMBER, discord.dm(MEMBER), "/cron add d --schedule “in 1s” --prompt ask4");
    telegram.wait_for(OWNER, "got1");
    telegram.wait_for(group, "got2");
    discord.wait_for(channel, "got3");
    discord.wait_for(discord.dm(MEMBER), "got4");
    assert_eq!(telegram.screen(OWNER), "got1");

    telegram.write_in(group, OWNER, "/cron list");
    let listed = telegram.wait_for(group, "Finished").text;
    assert!(listed.contains("ask2") && !listed.contains("ask1"), "a group is shown private jobs: {listed}");
    telegram.write(OWNER, "/cron run a");
    history_with(&world, "a", "done, on request");
}

#[test]
fn a_member_gets_no_scripts_and_nobody_elses_jobs_or_chats() {
    let world = World::new();
    let telegram = world.add_telegram();
    add(&world, "private", "@daily", &["--prompt", "hi"]);
    let _gateway = world.gateway();
    for (line, refusal) in [
        ("/cron add a --schedule @daily --script id", "Only the owner"),
        ("/cron run private", "There is no job named"),
        ("/cron add a @daily | hi --deliver telegram:1001", "You cannot have a job deliver"),
        ("/cron list", "You have no scheduled jobs"),
    ] {
        telegram.write(MEMBER, line);
        telegram.wait_for(MEMBER, refusal);
    }
}

#[test]
fn the_model_sets_a_reminder_but_a_script_needs_approval() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    let reminder = json!({"action": "add", "schedule": "in 2s", "prompt": "ask5"});
    world.provider.answer(move |request| match request.last_text() {
        _ if request.after_tool() => Reply::say("Noted."),
        text if text.contains("remind me") => Reply::call("schedule", reminder.clone()),
        text if text.contains("ask5") => Reply::say("got5"),
        name => Reply::call(
            "schedule",
            json!({"action": "add", "name": name, "schedule": "in 1s", "script": "echo from-$((6*7))"}),
        ),
    });
    telegram.write(MEMBER, "remind me in two seconds");
    telegram.wait_for(MEMBER, "got5");

    for (name, button) in [("denied", 2), ("allowed", 0)] {
        let asked = || telegram.messages(OWNER).into_iter().filter(|it| it.text.contains("Allow this"));
        let before = asked().count();
        telegram.write(OWNER, name);
        until("the question", || asked().count() > before);
        assert_eq!(world.number("SELECT count(*) FROM jobs WHERE person = 'owner'"), 0);
        let question = asked().next_back().unwrap();
        telegram.press(OWNER, &question, &question.buttons[button]);
        until("the answer", || telegram.unacknowledged() == 0);
        world.settle();
    }
    telegram.wait_for(OWNER, "from-42");
    assert!(!cron(&world, &["list"]).contains("denied"));
}
