//! The overview of sessions, exporting one and deleting one.

use serde_json::{Value, json};

use crate::support::api::Api;
use crate::support::calls::{WAIT_FOR_GO, assert_has, assert_lacks, in_background, shell, wait_for_death};
use crate::support::provider::{Gate, Reply, echo};
use crate::support::world::{MEMBER, OWNER, World};
use crate::support::{until, wait_for};

const GROUP: i64 = -5;
const DELETE: &str = "/v1/sessions/pay/delete";

fn member(world: &World, api: &Api) -> Api {
    api.with_token(Some(&world.run(&["token", "create", "tablet", "--user", "sam"]).ok()))
}

#[track_caller]
fn rows(api: &Api, query: &str) -> Vec<Value> {
    api.get(&format!("/v1/overview?{query}")).json(200)["sessions"].as_array().unwrap().clone()
}

#[track_caller]
fn names(api: &Api, query: &str) -> Value {
    rows(api, query).iter().map(|row| row["name"].clone()).collect()
}

/// With a limit of 0, so that no idle session is given.
#[track_caller]
fn wait_for_state(api: &Api, state: &str) -> Value {
    wait_for(state, || rows(api, "limit=0").into_iter().find(|row| row["state"] == state))
}

#[test]
fn sessions_that_are_not_idle_come_first_whatever_the_limit() {
    let world = World::new();
    world.configure("tools.approval = 'ask'");
    let (judge, gate) = (world.add_task("judge"), Gate::new());
    let (api, _gateway) = (world.add_api(), world.gateway());
    world.provider.script([shell("touch asked")]);
    api.send("asking", "m1", "ask1");
    assert_has(wait_for_state(&api, "approval")["approval"]["text"].as_str().unwrap(), "touch asked");
    judge.script([Reply::say(
        json!({"done": false, "reason": "it waits", "blocked": true, "question": "Where?"}).to_string(),
    )]);
    api.send("goal", "m2", "/goal Deploy the site");
    wait_for_state(&api, "question");
    let asked = world.provider.count();
    world.provider.script([Reply::say("late").after(&gate)]);
    api.send("slow", "m3", "ask2");
    until("the slow request", || world.provider.count() > asked);
    for name in ["old", "new"] {
        world.run(&["-s", name, "-p", "ask3"]).ok();
    }

    assert_eq!(names(&api, ""), json!(["asking", "goal", "slow", "new", "old"]));
    assert_eq!(names(&api, "limit=1"), json!(["asking", "goal", "slow"]));
    let more = |limit| api.get(&format!("/v1/overview?limit={limit}")).json(200)["more"].clone();
    assert_eq!([0, 4, 5].map(more), [true, true, false]);
    assert_eq!(names(&member(&world, &api), ""), json!([]));
    world.provider.answer(|_| Reply::error(503, "The model is overloaded"));
    api.send("old", "m4", "ask4");
    assert_eq!(wait_for_state(&api, "parked")["name"], "old");
}

#[test]
fn a_session_is_held_until_the_model_answers_there() {
    let world = World::new();
    world.configure("budget.daily_usd = 1");
    world.provider.answer(|request| echo(request).using(json!({"cost": 1.0})));
    let (api, mut gateway) = (world.add_api(), world.gateway());
    world.say("ask1");
    api.send("pay", "m1", "ask2");
    assert_eq!(wait_for_state(&api, "held")["name"], "pay");
    world.configure("budget.daily_usd = 10");
    gateway.wait_for_log("the settings were reloaded");
    world.say("ask3");
    assert_eq!(rows(&api, "")[0]["state"], "idle");
}

#[test]
fn a_jobs_run_shows_while_it_runs_and_deleting_it_ends_the_run() {
    let world = World::new();
    let (api, _gateway, gate) = (world.add_api(), world.gateway(), Gate::new());
    world
        .provider
        .script([Reply::call("delegate", json!({"task": "ask2"})), Reply::say("late").after(&gate)]);
    world.say("/cron add stretch in 1s | ask1");
    until("the subagent's request", || world.provider.count() == 2);
    let busy = rows(&api, "limit=0");
    assert_eq!(json!([busy.len(), busy[0]["title"], busy[0]["state"]]), json!([1, "stretch", "running"]));
    api.post(&format!("/v1/sessions/{}/delete", busy[0]["id"].as_str().unwrap()), json!({})).text(200);
    until("the run to end", || world.number("SELECT count(*) FROM job_runs WHERE state = 'running'") == 0);
}

#[test]
fn a_search_gives_each_session_once_with_its_newest_hit() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    for (name, text) in [
        ("Über-herons", "ask1"),
        ("birds", "ask2"),
        ("birds", "herons fish"),
        ("birds", "grey herons nest"),
        ("fish", "ask3"),
    ] {
        world.run(&["-s", name, "-p", text]).ok();
    }
    let found = rows(&api, "search=HERON");
    assert_eq!(names(&api, "search=HERON"), json!(["birds", "Über-herons"]));
    assert_eq!([&found[0]["excerpt"], &found[1]["excerpt"]], [&json!("grey herons nest"), &Value::Null]);
    let events = world.run(&["sessions", "events", "birds"]).events();
    assert_eq!(events.iter().find(|it| it["seq"] == found[0]["seq"]).unwrap()["text"], "grey herons nest");
    assert_eq!(names(&api, "search=%C3%BCber"), json!(["Über-herons"]));
    assert_eq!(names(&api, "search=%22%00*%20OR"), json!([]));
    assert_eq!(names(&member(&world, &api), "search=herons"), json!([]));
}

#[test]
fn an_export_is_what_the_command_line_prints() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    world.shell("echo herons | tr a-z A-Z");
    let markdown = api.get("/v1/sessions/pay/export");
    assert_has(&markdown.head, "text/markdown");
    let markdown = markdown.text(200);
    assert_has(&markdown, "HERONS");
    assert_eq!(markdown, world.run(&["sessions", "export", "pay"]).stdout);
    let printed = world.run(&["sessions", "export", "pay", "--json"]).ok();
    assert_eq!(api.get("/v1/sessions/pay/export?format=json").text(200), printed);
    assert_has(&api.get("/v1/sessions/pay/export?format=pdf").text(400), "markdown");
    let (sam, id) = (member(&world, &api), rows(&api, "")[0]["id"].as_str().unwrap().to_owned());
    sam.get(&format!("/v1/sessions/{id}/export")).text(404);
    sam.post(&format!("/v1/sessions/{id}/delete"), json!({})).text(404);
}

#[test]
fn a_member_neither_exports_nor_finds_what_the_owners_tools_handled() {
    let world = World::new();
    let (telegram, owner, _gateway) = (world.add_telegram(), world.add_api(), world.gateway());
    let sam = member(&world, &owner);
    telegram.write_in(GROUP, MEMBER, "/new@baton_test_bot pay");
    telegram.wait_for(GROUP, "Started");
    let write = Reply::call("write_file", json!({"path": "birds", "content": "herons\n"}));
    for call in [write, shell("cat birds"), in_background("until [ -e go ]; do sleep 0.02; done; cat birds")]
    {
        world.call_from(&telegram, GROUP, OWNER, call);
    }
    let asked = world.provider.count();
    world.put("go", "");
    until("the command's end to be reported", || world.provider.count() > asked);
    assert_has(&world.provider.last().last_text(), "herons");
    world.settle();
    for format in ["markdown", "json"] {
        let export = sam.get(&format!("/v1/sessions/pay/export?format={format}")).text(200);
        ["use a tool", "write_file"].iter().for_each(|shown| assert_has(&export, shown));
        ["herons", "stamp", world.root.to_str().unwrap()]
            .iter()
            .for_each(|hidden| assert_lacks(&export, hidden));
    }
    assert_eq!([names(&sam, "search=herons"), names(&sam, "search=done")], [json!([]), json!(["pay"])]);
}

#[test]
fn deleting_stops_the_turn_frees_the_chat_and_overwrites_the_text() {
    let world = World::new();
    let (telegram, api, mut gateway) = (world.add_telegram(), world.add_api(), world.gateway());
    world.say("ask1 about herons");
    let history = world.home.join("history");
    std::fs::write(&history, "ask1 about herons\nother\n").unwrap();
    telegram.write(OWNER, "/resume pay");
    telegram.wait_for(OWNER, "got1");
    world.provider.script([shell(WAIT_FOR_GO)]);
    telegram.write(OWNER, "ask2");
    let command = world.pid_in("waiting");

    let text = api.post(DELETE, json!({})).text(200);
    ["Deleted **pay**", "turn was stopped", "A chat", "snapshot prune"]
        .iter()
        .for_each(|it| assert_has(&text, it));
    api.post(DELETE, json!({})).text(404);
    wait_for_death(command);
    assert_eq!(std::fs::read_to_string(history).unwrap(), "other\n");
    gateway.wait_for_log("a deleted session has been overwritten");
    telegram.write(OWNER, "ask3");
    telegram.wait_for(OWNER, "got3");
    assert_eq!(world.provider.last().asked(), [3]);
    world.settle();
    for file in ["state.db", "state.db-wal"] {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(world.home.join(file)).unwrap()).contains("herons"),
            "{file}"
        );
    }
}

#[test]
fn a_members_deletion_touches_neither_the_owners_turn_nor_their_typed_history() {
    let world = World::new();
    let (telegram, owner, _gateway) = (world.add_telegram(), world.add_api(), world.gateway());
    let (sam, gate, history) = (member(&world, &owner), Gate::new(), world.home.join("history"));
    telegram.write_in(GROUP, MEMBER, "/new@baton_test_bot pay");
    telegram.wait_for(GROUP, "Started");
    std::fs::write(&history, "ask1\n").unwrap();
    sam.send("pay", "m1", "ask1");
    world.settle();
    world.provider.script([Reply::say("late").after(&gate)]);
    telegram.write_in(GROUP, OWNER, "@baton_test_bot ask2");
    wait_for_state(&sam, "running");
    assert_has(&sam.post(DELETE, json!({})).text(409), "work under way");
    gate.open();
    world.settle();
    assert_lacks(&sam.post(DELETE, json!({})).text(200), "baton");
    assert_eq!(std::fs::read_to_string(history).unwrap(), "ask1\n");
}

#[test]
fn a_member_cannot_delete_the_checkpoints_of_the_owners_files() {
    let world = World::new();
    let (telegram, owner, _gateway) = (world.add_telegram(), world.add_api(), world.gateway());
    telegram.write_in(GROUP, MEMBER, "/new@baton_test_bot pay");
    telegram.wait_for(GROUP, "Started");
    world.call_from(&telegram, GROUP, OWNER, shell("touch made"));
    world.settle();
    assert_has(&member(&world, &owner).post(DELETE, json!({})).text(409), "roll that back");
    world.say("/rollback 1 force");
    assert_eq!(world.text_of("made"), None);
}

#[test]
fn the_owner_alone_finds_and_answers_a_question_in_a_members_session() {
    let world = World::new();
    world.configure("tools.approval = 'ask'");
    let (telegram, owner, _gateway) = (world.add_telegram(), world.add_api(), world.gateway());
    let sam = member(&world, &owner);
    telegram.write_in(GROUP, MEMBER, "/new@baton_test_bot pay");
    telegram.wait_for(GROUP, "Started");
    world.provider.script([shell("touch made")]);
    telegram.write_in(GROUP, OWNER, "@baton_test_bot ask1");
    let others = |api: &Api| api.get("/v1/overview").json(200)["other_approvals"].clone();
    let question = wait_for("the question", || others(&owner).get(0).cloned());
    assert_eq!(
        (others(&sam), &question["choices"][0]),
        (json!([]), &json!({ "number": 1, "label": "Once" }))
    );

    let answer = |api: &Api, line: &str| {
        api.post(&format!("/v1/approvals/{}", question["id"]), json!({ "line": line }))
    };
    answer(&sam, "1").text(404);
    answer(&owner, "/reset").text(400);
    answer(&owner, "1").text(200);
    answer(&owner, "3").text(404);
    world.settle();
    assert!(world.text_of("made").is_some());
}
