//! `delegate`.

use rustix::process::Signal;
use serde_json::json;

use super::{GROUP, results};
use crate::support::calls::{assert_has, assert_lacks, shell, wait_for_death};
use crate::support::provider::{Gate, Reply, Request};
use crate::support::world::{MEMBER, OWNER, SESSION, World};
use crate::support::{until, wait_for};

const ASK: &str = "PARENT";

fn delegating(count: usize) -> Reply {
    (0..count)
        .fold(Reply::say(""), |reply, n| reply.and_call("delegate", json!({"task": format!("TASK-{n}.")})))
}

/// The number of the task, if a subagent made this request.
fn task_of(request: &Request) -> Option<usize> {
    request
        .text()
        .split_once("TASK-")
        .filter(|_| !request.text().contains(ASK))?
        .1
        .split_once('.')?
        .0
        .parse()
        .ok()
}

/// The parent delegates so many tasks, and then repeats the reports. A subagent gives the replies of
/// `steps` for its task, and then reports its last result.
fn play(world: &World, tasks: usize, steps: impl Fn(usize) -> Vec<Reply> + Send + Sync + 'static) {
    world.provider.answer(move |request| match task_of(request) {
        None if request.after_tool() => Reply::say(format!("Reports: {}", results(request).join(" | "))),
        None => delegating(tasks),
        Some(task) => {
            let step = request.turns.iter().filter(|turn| turn.role == "assistant").count();
            let report = || Reply::say(format!("done{task} {}", results(request).pop().unwrap_or_default()));
            steps(task).into_iter().nth(step).unwrap_or_else(report)
        }
    });
}

fn requests_of_subagents(world: &World) -> Vec<Request> {
    world.provider.requests().into_iter().filter(|request| task_of(request).is_some()).collect()
}

fn wait_for_file(name: &str) -> String {
    format!("until [ -e {name} ]; do sleep 0.02; done")
}

#[test]
fn subagents_work_at_once_in_fresh_contexts_and_only_their_reports_reach_the_parent() {
    let world = World::new();
    // Each command ends only once the other has begun.
    play(&world, 2, |n| {
        let command = format!("touch here{n}; {}; echo DETAIL", wait_for_file(&format!("here{}", 1 - n)));
        vec![shell(&command), Reply::say(format!("report{n}"))]
    });
    let events = world.events(ASK);
    assert_eq!(results(&world.provider.last()), ["report0", "report1"]);
    assert_lacks(&world.provider.last().text(), "DETAIL");

    let of_type = |kind: &'static str| events.iter().filter(move |event| event["type"] == kind);
    let mut begun: Vec<_> = of_type("tool").map(|event| event["id"].to_string()).collect();
    let mut ended: Vec<_> = of_type("tool_done").map(|event| event["id"].to_string()).collect();
    begun.sort();
    ended.sort();
    assert_eq!((begun.len(), &begun), (4, &ended));
    let written: String = of_type("delta").map(|event| event["text"].as_str().unwrap()).collect();
    assert!("Reports: report0 | report1".starts_with(&written), "{written}");
    assert_eq!(of_type("reply").count(), 1);
    assert_lacks(&world.run(&["sessions", "list"]).ok(), "TASK");
}

#[test]
fn a_subagent_cannot_delegate_and_has_no_more_tools_than_its_parent() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    play(&world, 1, |_| vec![delegating(1).and_call("shell", json!({"command": "touch ran"}))]);
    telegram.write(MEMBER, ASK);
    assert_has(&telegram.wait_for(MEMBER, "Reports").text, "no tool");
    let mut parents = world.provider.last().tools;
    parents.retain(|tool| tool != "delegate");
    assert_eq!(requests_of_subagents(&world)[0].tools, parents);
    assert_eq!((world.provider.count(), world.text_of("ran")), (4, None));
}

#[test]
fn each_subagents_question_goes_to_the_owner_in_turn() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    world.put("build0/x", "");
    world.put("build1/x", "");
    play(&world, 2, |n| vec![shell(&format!("rm -rf build{n}"))]);
    telegram.write(OWNER, ASK);
    let first = telegram.wait_for(OWNER, "Allow this");
    let (denied, allowed) = if first.text.contains("build0") { (0, 1) } else { (1, 0) };
    telegram.write(OWNER, "/deny");
    telegram.wait_for(OWNER, &format!("rm -rf build{allowed}"));
    wait_for("the second question", || {
        telegram
            .messages(OWNER)
            .into_iter()
            .find(|message| message.id > first.id && !message.buttons.is_empty())
    });
    telegram.write(OWNER, "/approve");
    assert_has(&telegram.wait_for(OWNER, "Reports").text, "Denied by the owner");
    let is_there = |n| world.text_of(&format!("build{n}/x")).is_some();
    assert_eq!((is_there(denied), is_there(allowed)), (true, false));
}

#[test]
fn one_rollback_undoes_what_subagents_did_while_their_calls_overlapped() {
    let world = World::new();
    world.put(".gitignore", "ignored\n");
    world.put("shared", "old\n");
    let write = |path: &str| Reply::call("write_file", json!({"path": path, "content": "written\n"}));
    play(&world, 2, move |n| match n {
        0 => vec![shell(&format!(
            "echo before >> shared; touch begun; {}; echo after >> shared; touch late",
            wait_for_file("over")
        ))],
        _ => vec![
            shell(&wait_for_file("begun")),
            write("shared"),
            write("ignored"),
            write("new/file"),
            write("over"),
        ],
    });
    world.say(ASK);
    assert_eq!(world.text_of("shared").unwrap(), "written\nafter\n");

    assert_lacks(&world.say("/rollback 1"), "force");
    let mut names: Vec<_> =
        world.workspace.read_dir().unwrap().map(|file| file.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, [".gitignore", "shared"]);
    assert_eq!(world.text_of("shared").unwrap(), "old\n");
}

#[test]
fn a_write_that_another_subagents_command_took_back_is_no_change() {
    let world = World::new();
    world.put(".gitignore", "*.log\n");
    world.put("shared", "old\n");
    let write = |path: &str| Reply::call("write_file", json!({"path": path, "content": "written\n"}));
    play(&world, 2, move |n| match n {
        0 => vec![shell(&format!(
            "echo draft > shared; touch begun; {}; echo old > shared; unlink scratch",
            wait_for_file("over")
        ))],
        _ => vec![
            shell(&wait_for_file("begun")),
            write("shared"),
            write("scratch"),
            write("new/a.log"),
            write("over"),
        ],
    });
    world.say(ASK);
    let diff = world.say("/diff");
    assert!(!diff.contains("shared") && !diff.contains("scratch"), "{diff}");
    assert_eq!(diff.matches("new folder").count(), 1, "{diff}");

    world.say("/rollback 1");
    assert_eq!(world.text_of("shared").unwrap(), "old\n");
    assert!(!world.workspace.join("new").exists());
}

#[test]
fn stop_ends_every_subagent_and_its_command() {
    let world = World::new();
    play(&world, 2, |n| vec![shell(&format!("echo $$ > pid{n}; sleep 120"))]);
    let turn = world.start(ASK);
    let pids = ["pid0", "pid1"].map(|file| world.pid_in(file));
    world.say("/stop");
    assert_has(&turn.finish().failed(1), "Stopped");
    pids.into_iter().for_each(wait_for_death);
    assert_eq!((world.provider.count(), world.number("SELECT count(*) FROM inbox")), (3, 0));
}

#[test]
fn after_a_stop_the_parent_has_the_reports_that_were_ready_and_the_others_calls() {
    let world = World::new();
    play(&world, 2, |n| match n {
        0 => vec![shell("echo sent >> mail"), shell("echo $$ > pid; sleep 120")],
        _ => Vec::new(),
    });
    let turn = world.start(ASK);
    world.pid_in("pid");
    until("the quick one's report", || {
        world.number("SELECT count(*) FROM entries WHERE body LIKE '%done1%'") == 1
    });
    world.say("/stop");
    turn.finish().failed(1);
    world.say("/retry");
    let results = results(&world.provider.last());
    assert_has(&results[0], "did not finish");
    assert_has(&results[0], "echo sent >> mail");
    assert_eq!(results[1].trim(), "done1");
}

#[test]
fn after_a_crash_subagents_continue_and_nothing_is_done_twice() {
    let world = World::new();
    let telegram = world.add_telegram();
    let gateway = world.gateway();
    play(&world, 2, |n| match n {
        0 => vec![shell("echo ran >> runs; echo $$ > pid; sleep 120")],
        _ => vec![shell("echo ran >> quick")],
    });
    world.provider.script([delegating(2).and_call("shell", json!({"command": "touch last"}))]);
    telegram.write(OWNER, ASK);
    world.pid_in("pid");
    until("the quick one's report", || {
        world.number("SELECT count(*) FROM entries WHERE body LIKE '%done1%'") == 1
    });
    gateway.crash();

    let _gateway = world.gateway();
    telegram.wait_for(OWNER, "Reports");
    let results = results(&world.provider.last());
    assert_has(&results[0], "done0 Outcome unknown");
    assert_has(&results[1], "done1");
    assert_has(&results[2], "Outcome unknown");
    let ran = ["runs", "quick", "last"].map(|file| world.text_of(file).unwrap_or_default().lines().count());
    assert_eq!((ran, requests_of_subagents(&world).len()), ([1, 1, 0], 4));
}

#[test]
fn a_terminal_that_closes_hands_its_subagents_to_the_gateway() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    let gate = Gate::new();
    let held = gate.clone();
    play(&world, 2, move |n| vec![shell(&format!("echo ran >> runs{n}")), Reply::say("over").after(&held)]);
    let mut terminal = world.terminal();
    terminal.type_line(ASK);
    until("both second steps", || requests_of_subagents(&world).len() == 4);
    terminal.signal(Signal::HUP);
    terminal.exit_code();
    gate.open();
    telegram.wait_for(OWNER, "Reports: over | over");
    assert_eq!(["runs0", "runs1"].map(|file| world.text_of(file).unwrap()), ["ran\n", "ran\n"]);
}

#[test]
fn subagents_that_start_together_cannot_all_spend_the_last_dollar() {
    let world = World::new();
    world.configure(
        "budget.daily_usd = 1\nmodels.'main/worker' = { input_usd = 0, output_usd = 10, output_limit = 100000 }",
    );
    let gate = Gate::new();
    let held = gate.clone();
    play(&world, 3, move |_| {
        vec![Reply::say("dear").using(json!({"completion_tokens": 100_000})).after(&held)]
    });
    let mut turn = world.start(ASK);
    turn.wait_for_log("waits for other requests");
    gate.open();
    assert_has(&turn.finish().failed(1), "budget.daily_usd");
    assert_eq!(world.provider.count(), 2);
    let of_parent = format!(
        "SELECT count(*) FROM requests JOIN sessions ON sessions.id = session WHERE name = '{SESSION}'"
    );
    assert_eq!(world.number(&of_parent), 2);
}

#[test]
fn a_subagent_that_fails_is_reported_and_the_others_go_on() {
    let world = World::new();
    world.configure("tools.max_steps = 3");
    play(&world, 2, |n| match n {
        0 => (0..3)
            .map(|step| Reply::say("Halfway.").and_call("shell", json!({"command": format!("echo {step}")})))
            .collect(),
        _ => Vec::new(),
    });
    world.say(ASK);
    let results = results(&world.provider.last());
    assert_has(&results[0], "did not finish");
    assert_has(&results[0], "Halfway.");
    assert_has(&results[1], "done1");
}

#[test]
fn a_turn_has_only_so_many_subagents() {
    let world = World::new();
    play(&world, 22, |_| Vec::new());
    world.say(ASK);
    let refused = results(&world.provider.last()).iter().filter(|text| text.starts_with("Not run")).count();
    assert_eq!((requests_of_subagents(&world).len(), refused), (20, 2));
}

#[test]
fn deleting_a_session_deletes_its_subagents_too() {
    let world = World::new();
    play(&world, 2, |_| Vec::new());
    world.say(ASK);
    assert_has(&world.run(&["sessions", "search", "TASK"]).ok(), "Subagent");
    world.run(&["sessions", "delete", SESSION]).ok();
    assert_eq!(world.number("SELECT count(*) FROM entries"), 0);
}

#[test]
fn a_subagents_session_belongs_to_whoever_has_its_parent() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    world.say("ask1");
    telegram.write_in(GROUP, OWNER, "/resume pay --share");
    telegram.wait_for(GROUP, "Resumed");
    play(&world, 1, |_| Vec::new());
    telegram.write_in(GROUP, MEMBER, &format!("/ask {ASK}"));
    telegram.wait_for(GROUP, "Reports");
    telegram.write(MEMBER, "/search done0");
    telegram.wait_for(MEMBER, "Nothing");
    assert_has(&world.say("/search done0"), "Subagent");
}
