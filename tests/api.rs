//! The HTTP API, as a script uses it.

mod access;
mod limits;
mod outside;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::calls::{assert_has, assert_lacks, shell};
use crate::support::provider::{Gate, Reply};
use crate::support::world::{OWNER, World};
use crate::support::{until, wait_for};

const EVENTS: &str = "/v1/sessions/pay/events";

#[test]
fn a_message_counts_once_and_its_events_resume_after_a_crash() {
    let world = World::new();
    let (api, gateway) = (world.add_api(), world.gateway());
    let accepted = api.send("pay", "m1", "ask1");
    assert_eq!(api.send("pay", "m1", "ask1"), accepted);
    let reply = api.get(EVENTS).next("reply");
    assert_eq!((&reply["text"], &reply["turn"]), (&json!("got1"), &accepted["turn"]));

    gateway.crash();
    world.say("ask2");
    let _gateway = world.gateway();
    api.send("pay", "m1", "ask1");
    api.send("pay", "m3", "ask3");
    let mut events = api.request(
        "GET",
        &format!("{EVENTS}?after=0"),
        &[("Last-Event-ID", &reply["seq"].to_string())],
        b"",
    );
    assert_eq!([(); 2].map(|()| events.next("reply")["text"].clone()), ["got2", "got3"]);
    assert_eq!(world.history(), [1, 2, 3]);
}

#[test]
fn the_stream_holds_the_events_that_the_command_line_prints() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    world.shell("echo hi");
    let mut stream = api.get(&format!("{EVENTS}?follow=false"));
    let streamed: Vec<_> = std::iter::from_fn(|| stream.event()).collect();
    assert!(streamed.len() > 4);
    assert_eq!(streamed, world.run(&["sessions", "events", "pay"]).events());
    let listed: Value = serde_json::from_str(&world.run(&["sessions", "list", "--json"]).ok()).unwrap();
    assert_eq!(api.get("/v1/sessions").json(200), listed);
}

#[test]
fn a_repeat_does_not_bring_back_a_session_under_its_old_name() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    api.send("pay", "m1", "ask1");
    assert_has(api.send("pay", "m2", "/title billing")["text"].as_str().unwrap(), "billing");
    api.send("pay", "m1", "ask1");
    api.get("/v1/sessions/pay").text(404);
    assert_eq!(api.get("/v1/sessions/billing").json(200)["name"], "billing");
}

#[test]
fn a_file_is_stored_with_its_message_and_a_path_reads_nothing_on_the_server() {
    let world = World::new();
    let (api, gateway) = (world.add_api(), world.gateway());
    let (own, gate) = (world.put("own.txt", "the server's"), Gate::new());
    world.provider.script([Reply::say("first").after(&gate)]);
    api.send("pay", "m1", "ask1");
    until("the first request", || world.provider.count() == 1);
    let file = json!({"name": "../notes.txt", "content": STANDARD.encode("herons nest")});
    let message = json!({"id": "m2", "text": format!("ask2 @{}", own.display()), "files": [file]});
    api.post("/v1/sessions/pay/messages", message).json(202);
    gateway.crash();

    let _gateway = world.gateway();
    world.settle();
    let told = world.provider.last().last_text();
    assert_has(&told, "herons nest");
    assert_has(&told, ".cache/baton-uploads/owner/");
    assert_lacks(&told, "the server's");
}

#[test]
fn a_script_answers_a_question_that_it_finds_by_polling() {
    let world = World::new();
    world.configure("tools.approval = 'ask'");
    let (api, _gateway) = (world.add_api(), world.gateway());
    world.provider.script([shell("touch refused"), shell("touch allowed")]);
    api.send("pay", "m1", "ask1");
    let mut answered = Value::Null;
    for answer in [json!({"answer": "deny", "reason": "7 is enough"}), json!({"answer": "once"})] {
        answered = wait_for("a question", || {
            Some(api.get("/v1/sessions/pay").json(200)["approval"]["id"].clone())
                .filter(|id| !id.is_null() && *id != answered)
        });
        api.post(&format!("/v1/sessions/pay/approvals/{answered}"), answer).json(200);
    }
    world.settle();
    assert_has(&world.provider.last().text(), "who said: 7 is enough");
    assert_eq!(["refused", "allowed"].map(|file| world.text_of(file).is_some()), [false, true]);
    api.post(&format!("/v1/sessions/pay/approvals/{answered}"), json!({"answer": "once"})).text(404);
}

#[test]
fn a_reply_goes_to_the_owners_chat_only_if_no_stream_follows_the_session() {
    let world = World::new();
    let (telegram, api, _gateway) = (world.add_telegram(), world.add_api(), world.gateway());
    api.send("pay", "m1", "ask1");
    telegram.wait_for(OWNER, "got1");
    let mut events = api.get(EVENTS);
    events.next("reply");
    api.send("pay", "m2", "ask2");
    events.next("reply");
    world.settle();
    assert_lacks(&telegram.screen(OWNER), "got2");
}

#[test]
fn every_described_route_exists_and_every_schema_is_there() {
    let world = World::new();
    let (api, _gateway) = (world.add_api().with_token(None), world.gateway());
    let description = api.get("/openapi.json").json(200);
    let paths = description["paths"].as_object().unwrap();
    assert!(paths.contains_key("/v1/sessions/{name}/messages"));
    for (path, methods) in paths.iter().filter(|(path, _)| path.starts_with("/v1/")) {
        for method in methods.as_object().unwrap().keys() {
            // Its credential is in its body.
            let body = if path == "/v1/sign-in" { r#"{"code": ""}"# } else { "" };
            api.request(&method.to_uppercase(), &path.replace(['{', '}'], ""), &[], body.as_bytes())
                .text(401);
        }
    }
    for reference in description.to_string().split("\"$ref\":\"#").skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(description.pointer(pointer).is_some(), "{pointer}");
    }
    let parameter = |path: &str, method: &str, name: &str| {
        let all = paths[path][method]["parameters"].as_array().unwrap();
        all.iter().find(|parameter| parameter["name"] == name).unwrap()["schema"].clone()
    };
    assert_eq!(parameter("/v1/sessions/{name}/approvals/{id}", "post", "id")["type"], "integer");
    assert_eq!(parameter("/v1/sessions/{name}/events", "get", "after")["maximum"], u32::MAX);
    assert!(paths["/hooks/{name}"]["post"]["responses"]["200"]["content"]["text/plain"].is_object());
    assert_has(api.get("/v1/nothing").json(404)["error"].as_str().unwrap(), "openapi.json");
}

#[test]
fn the_listener_follows_the_settings_and_warns_off_loopback() {
    let world = World::new();
    let mut gateway = world.gateway();
    let api = world.add_api();
    gateway.wait_for_log("serving the API");
    api.get("/v1/about").json(200);
    assert_lacks(&gateway.log(), "plain HTTP");
    // No machine has this address, so nothing listens off loopback.
    world.configure("server.listen = '192.0.2.1:7070'");
    gateway.wait_for_log("plain HTTP");
    gateway.wait_for_log("Change `server.listen`");
    assert!(std::net::TcpStream::connect(("127.0.0.1", api.port)).is_err());
}
