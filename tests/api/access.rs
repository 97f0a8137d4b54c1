//! Tokens, hosts and origins.

use std::io::Write;

use serde_json::json;

use super::EVENTS;
use crate::support::api::Answer;
use crate::support::calls::{assert_has, assert_lacks, shell};
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, World};

#[test]
fn a_token_is_not_kept_and_stops_working_at_once_on_an_open_stream_too() {
    let world = World::new();
    let (api, gateway) = (world.add_api(), world.gateway());
    world.say("ask1");
    let mut events = api.get(EVENTS);
    events.next("turn_ended");
    assert_has(&world.run(&["token", "list"]).ok(), "script");
    let token = api.token.as_deref().unwrap();
    for file in ["state.db", "state.db-wal"] {
        assert_lacks(&String::from_utf8_lossy(&std::fs::read(world.home.join(file)).unwrap()), token);
    }

    world.run(&["token", "revoke", "script"]).ok();
    assert!(api.get("/v1/sessions").head.contains("www-authenticate: bearer"));
    world.say("ask2");
    assert_eq!(events.event(), None);
    assert_lacks(&gateway.log(), token);
}

#[test]
fn a_snapshots_restore_does_not_bring_a_token_back() {
    let world = World::new();
    let api = world.add_api();
    world.run(&["snapshot", "create", "early"]).ok();
    world.run(&["token", "revoke", "script"]).ok();
    world.run(&["snapshot", "restore", "early"]).ok();
    let _gateway = world.gateway();
    api.get("/v1/sessions").text(401);
}

#[test]
fn the_token_commands_say_what_is_wrong() {
    let world = World::new();
    world.add_api();
    assert_has(&world.run(&["token", "create", "Script"]).failed(2), "already");
    assert_has(&world.run(&["token", "create", "my laptop"]).failed(2), "letters");
    assert_has(&world.run(&["token", "create", "tablet", "--user", "nobody"]).failed(2), "[users.nobody]");
    assert_has(&world.run(&["token", "revoke", "tablet"]).failed(2), "token list");
}

#[test]
fn a_member_reaches_neither_the_owners_sessions_nor_the_host() {
    let world = World::new();
    let (owner, _gateway) = (world.add_api(), world.gateway());
    let sam = owner.with_token(Some(&world.run(&["token", "create", "tablet", "--user", "sam"]).ok()));
    world.say("ask1");
    let id = owner.get("/v1/sessions/pay").json(200)["id"].as_str().unwrap().to_owned();
    assert_eq!(sam.get("/v1/sessions").json(200), json!([]));
    for name in ["pay", &id] {
        for route in ["", "/recap", "/events"] {
            sam.get(&format!("/v1/sessions/{name}{route}")).text(404);
        }
        sam.post(&format!("/v1/sessions/{name}/ops"), json!({"id": "a", "op": {"type": "interrupt"}}))
            .text(404);
    }
    sam.post(&format!("/v1/sessions/{id}/messages"), json!({"id": "m1", "text": "ask2"})).text(404);
    sam.post("/v1/sessions", json!({"choice": {"existing": id}})).text(400);

    world.provider.script([shell("touch made")]);
    sam.send("pay", "m1", "ask3");
    sam.get(EVENTS).next("turn_ended");
    assert_eq!((world.provider.last().asked(), world.text_of("made")), (vec![3], None));
    assert_eq!(sam.get("/v1/sessions/pay").json(200)["folder"], "");
    sam.post("/v1/sessions/pay/ops", json!({"id": "b", "op": {"type": "run", "command": "touch made"}}))
        .text(400);
    let offer = json!({"machine": "laptop", "identity": "", "kind": "service", "folders": ["/"], "home": "/", "has_browser": false});
    sam.post("/v1/lending", json!({"lender": 1, "link": 1, "offer": offer})).text(403);
}

#[test]
fn removing_a_person_ends_their_streams() {
    let world = World::new();
    let (owner, _gateway) = (world.add_api(), world.gateway());
    let sam = owner.with_token(Some(&world.run(&["token", "create", "tablet", "--user", "sam"]).ok()));
    sam.send("pay", "m1", "ask1");
    let mut events = sam.get(EVENTS);
    events.next("turn_ended");
    world.unset("users.sam");
    assert_eq!(events.event(), None);
    sam.get("/v1/sessions").text(401);
}

#[test]
fn other_hosts_and_other_sites_pages_are_refused_despite_a_token() {
    let world = World::new();
    world.configure("server.hosts = ['https://Baton.example.org/']");
    let (api, _gateway) = (world.add_api(), world.gateway());
    let with = |name, value| api.request("GET", "/v1/sessions", &[(name, value)], b"");
    assert_has(&with("Host", "other.example.org").text(403), "server.hosts");
    with("Origin", "https://other.example.org").text(403);
    with("Host", "baton.example.org").text(200);
    with("Origin", &api.url()).text(200);
}

#[test]
fn versions_that_cannot_work_together_say_which_to_upgrade() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let speaking = |protocol| api.request("GET", "/v1/about", &[("Baton-Protocol", protocol)], b"");
    assert_has(&speaking("0").text(400), "Upgrade Baton on this machine");
    assert_has(&speaking("99").text(400), "Upgrade Baton on the server");
}

#[test]
fn a_request_that_was_begun_before_the_revocation_is_not_carried_out() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let body = json!({"id": "m1", "text": "ask1"}).to_string();
    let mut begun =
        api.begin("POST", "/v1/sessions/pay/messages", &[("Content-Length", &body.len().to_string())], b"");
    until("the token's first use", || world.number("SELECT count(used_at) FROM tokens") == 1);
    world.run(&["token", "revoke", "script"]).ok();
    begun.write_all(body.as_bytes()).unwrap();
    Answer::read(begun).text(401);
    assert_eq!(world.number("SELECT count(*) FROM sessions"), 0);
}

#[test]
fn a_member_does_not_read_what_the_owners_tools_gave_in_their_session() {
    let world = World::new();
    let (telegram, owner, _gateway) = (world.add_telegram(), world.add_api(), world.gateway());
    let sam = owner.with_token(Some(&world.run(&["token", "create", "tablet", "--user", "sam"]).ok()));
    telegram.write_in(-5, MEMBER, "/new@baton_test_bot pay");
    telegram.wait_for(-5, "Started");
    assert_has(&world.call_from(&telegram, -5, OWNER, shell("echo herons | tr a-z A-Z")), "HERONS");
    assert_lacks(&sam.get(EVENTS).next("tool_done").to_string(), "HERONS");
}
