//! Reading a session from its end, with its pictures, queue and goal.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::api::Api;
use crate::support::calls::{shell, verdict};
use crate::support::provider::{Gate, Reply};
use crate::support::wait_for;
use crate::support::world::World;

fn events_of(page: &Value) -> Vec<Value> {
    page["events"].as_array().unwrap().clone()
}

fn transcript(api: &Api) -> Vec<Value> {
    events_of(&api.get("/v1/sessions/pay/transcript").json(200))
}

fn member_of(world: &World, api: &Api) -> Api {
    world.configure("users.kim = {}");
    api.with_token(Some(&world.run(&["token", "create", "kims", "--user", "kim"]).ok()))
}

pub fn png() -> Vec<u8> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    let picture =
        image::RgbImage::from_fn(320, 180, |x, y| image::Rgb([30, 90 + (y / 2) as u8, 90 + (x / 2) as u8]));
    picture.write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    bytes.into_inner()
}

#[test]
fn the_pages_of_a_transcript_make_up_its_events() {
    let world = World::new();
    let api = world.add_api();
    let _gateway = world.gateway();
    for number in 0..60 {
        api.send("pay", &format!("m{number}"), &format!("msg{number}"));
        world.settle();
    }
    let mut pages = vec![api.get("/v1/sessions/pay/transcript").json(200)];
    while let Some(before) = pages[0]["earlier"].as_i64() {
        pages.insert(0, api.get(&format!("/v1/sessions/pay/transcript?before={before}")).json(200));
    }
    let mut stream = api.get("/v1/sessions/pay/events?follow=false");
    let all: Vec<_> = std::iter::from_fn(|| stream.event()).collect();
    assert_eq!(pages.len(), 3);
    assert_eq!(pages.iter().flat_map(events_of).collect::<Vec<_>>(), all);
    assert_eq!(pages[0]["last_seq"], all.last().unwrap()["seq"]);
    assert!(all.iter().all(|event| event["at"].is_i64()));
    member_of(&world, &api).get("/v1/sessions/pay/transcript").text(404);
}

#[test]
fn a_picture_is_served_to_its_sessions_person_and_a_prompt_to_nobody() {
    let world = World::new();
    let api = world.add_api();
    let member = member_of(&world, &api);
    let _gateway = world.gateway();
    let files = json!([{ "name": "a.png", "content": STANDARD.encode(png()) }]);
    api.post("/v1/sessions/pay/messages", json!({ "id": "m1", "text": "look", "files": files })).json(202);
    world.settle();

    let message = transcript(&api).into_iter().find(|event| event["type"] == "message").unwrap();
    let hash = message["pictures"][0].as_str().unwrap();
    let id = api.get("/v1/sessions/pay").json(200)["id"].as_str().unwrap().to_owned();
    let picture = api.get(&format!("/v1/sessions/{id}/pictures/{hash}"));
    assert!(picture.status == 200 && picture.head.contains("content-type: image/"), "{}", picture.head);
    member.get(&format!("/v1/sessions/{id}/pictures/{hash}")).text(404);

    let sql = "SELECT hash FROM blobs WHERE hash != ?";
    let prompt: String = world.database().query_row(sql, [hash], |row| row.get(0)).unwrap();
    api.get(&format!("/v1/sessions/pay/pictures/{prompt}")).text(404);
}

#[test]
fn a_call_names_its_subagent_and_keeps_a_long_command() {
    let world = World::new();
    let api = world.add_api();
    let _gateway = world.gateway();
    let script = format!("echo one\necho {}", "x".repeat(200));
    let delegate = Reply::call("delegate", json!({ "task": "Count" }));
    world.provider.script([delegate, shell(&script), Reply::say("two"), Reply::say("done")]);
    api.send("pay", "m1", "go");
    world.settle();

    let calls: Vec<_> = transcript(&api).into_iter().filter(|event| event["type"] == "tool").collect();
    assert_eq!((&calls[0]["parent"], &calls[0]["detail"]), (&Value::Null, &Value::Null));
    assert_eq!((&calls[1]["parent"], &calls[1]["detail"]), (&calls[0]["id"], &json!(script)));
}

#[test]
fn activity_shows_what_is_queued_and_the_goal() {
    let world = World::new();
    let (api, judge, gate) = (world.add_api(), world.add_task("judge"), Gate::new());
    let _gateway = world.gateway();
    let activity = || api.get("/v1/sessions/pay/activity").json(200);
    world.provider.script([Reply::say("Tidied").after(&gate)]);
    judge.script([verdict(true, "It is tidy")]);
    let turn = api.send("pay", "m1", "/goal Tidy up\ncheck: true")["turn"].clone();
    api.send("pay", "m2", "/diff");

    let busy = activity();
    assert_eq!(busy["turn"], turn);
    assert_eq!((&busy["queued"][0]["text"], &busy["queued"][0]["input"]), (&json!("/diff"), &json!("m2")));
    assert_eq!((&busy["goal"]["state"], &busy["goal"]["checks"]), (&json!("active"), &json!(["true"])));
    gate.open();
    let idle = wait_for("the end", || Some(activity()).filter(|it| it["turn"].is_null()));
    assert_eq!((&idle["goal"]["state"], &idle["queued"]), (&json!("done"), &json!([])));
}

#[test]
fn a_member_is_offered_only_commands_that_they_may_use() {
    let world = World::new();
    let api = world.add_api();
    let member = member_of(&world, &api);
    let _gateway = world.gateway();
    let offers = |api: &Api, name: &str| {
        api.get("/v1/commands").json(200).as_array().unwrap().iter().any(|command| command["name"] == name)
    };
    assert!(offers(&api, "rollback") && offers(&member, "undo") && !offers(&member, "rollback"));
}

#[test]
fn a_sent_file_is_served_as_bytes_to_its_sessions_person() {
    let world = World::new();
    let api = world.add_api();
    let member = member_of(&world, &api);
    let _gateway = world.gateway();
    world.put("report.html", "<h1>Totals</h1>");
    world.provider.script([Reply::call("send_file", json!({ "path": "report.html" }))]);
    api.browser().send("pay", "m1", "ask1");
    world.settle();

    let seq = transcript(&api).iter().find(|event| event["type"] == "file").unwrap()["seq"].as_i64().unwrap();
    let id = api.get("/v1/sessions/pay").json(200)["id"].as_str().unwrap().to_owned();
    let address = |seq: i64| format!("/v1/sessions/{id}/files/{seq}");
    let file = api.get(&address(seq));
    assert!(file.head.contains("content-type: application/octet-stream"), "{}", file.head);
    assert_eq!(file.text(200), "<h1>Totals</h1>");
    member.get(&address(seq)).text(404);
    for other in [seq - 1, seq + 1, i64::MIN] {
        api.get(&address(other)).text(404);
    }
}
