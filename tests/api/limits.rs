//! Bad and oversized requests, and clients that take too much.

use serde_json::json;

use super::EVENTS;
use crate::support::calls::assert_has;
use crate::support::provider::Reply;
use crate::support::until;
use crate::support::world::World;

const MESSAGES: &str = "/v1/sessions/pay/messages";

#[test]
fn a_bad_body_is_refused_with_its_cause_and_makes_no_turn() {
    let world = World::new();
    world.configure("limits.message_bytes = 100");
    let (api, _gateway) = (world.add_api(), world.gateway());
    for (body, cause) in [
        (json!({"text": "hi"}), "missing field"),
        (json!({"id": "", "text": "hi"}), "1 to 200"),
        (json!({"id": "m1", "text": " "}), "empty"),
        (json!({"id": "m1", "text": "hi", "file": []}), "unknown field"),
        (json!({"id": "m1", "text": "hi", "files": [{"name": "a", "content": "not base64"}]}), "base64"),
        (json!({"id": "m1", "text": "hi", "files": [{"name": "a".repeat(5000), "content": ""}]}), "Shorten"),
        (json!({"id": "m1", "text": "x".repeat(101)}), "limits.message_bytes"),
    ] {
        assert_has(api.post(MESSAGES, body).json(400)["error"].as_str().unwrap(), cause);
    }
    assert_has(&api.request("POST", MESSAGES, &[], b"{\"id\":\"m1\",\"text\":\"\xA35\"}").text(400), "UTF-8");
    // None of it is sent, so the answer cannot have waited for it.
    api.request("POST", MESSAGES, &[("Content-Length", "40000000")], b"").text(413);
    let file = json!({"name": "a", "content": "AAAA"});
    api.post(MESSAGES, json!({"id": "m0", "text": "/timezone", "files": [file]})).json(202);
    assert_eq!((world.provider.count(), world.number("SELECT count(*) FROM sent_files")), (0, 0));
    assert_has(&api.get(&format!("{EVENTS}?after=99")).text(400), "from 0");

    api.request("POST", MESSAGES, &[], "\u{FEFF}{\"id\":\"m1\",\r\n\"text\":\"ask1\"}".as_bytes()).json(202);
    assert_eq!(api.get(EVENTS).next("reply")["text"], "got1");
}

#[test]
fn wrong_tokens_are_slowed_and_lock_no_right_one_out() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let statuses: Vec<_> =
        (0..12).map(|_| api.with_token(Some("baton_wrong")).get("/v1/sessions").status).collect();
    assert_eq!(statuses, [[401; 10].as_slice(), &[429; 2]].concat());
    api.get("/v1/sessions").json(200);
}

#[test]
fn connections_past_the_limit_are_turned_away_until_one_closes() {
    let world = World::new();
    world.configure("server.max_connections = 2");
    let (api, _gateway) = (world.add_api(), world.gateway());
    world.say("ask1");
    let mut streams = vec![api.get(EVENTS), api.get(EVENTS)];
    assert_has(&api.get("/v1/sessions").text(503), "max_connections");
    streams.pop();
    until("room for another", || api.get("/v1/sessions").status == 200);
}

#[test]
fn a_member_has_a_limit_on_streams_and_on_messages() {
    let world = World::new();
    world.configure("limits.member_messages_per_minute = 1");
    let (owner, _gateway) = (world.add_api(), world.gateway());
    let sam = owner.with_token(Some(&world.run(&["token", "create", "tablet", "--user", "sam"]).ok()));
    sam.send("pay", "m1", "ask1");
    sam.post(MESSAGES, json!({"id": "m2", "text": "ask2"})).text(429);
    sam.send("pay", "m1", "ask1");
    sam.send("pay", "m3", "/stop");
    let (mut unfinished, is_served) = (Vec::new(), || sam.get("/v1/sessions").status == 200);
    until("the limit on requests", || {
        unfinished.push(sam.begin("POST", MESSAGES, &[("Content-Length", "9")], b"{"));
        !is_served()
    });
    drop(unfinished);
    until("the requests to end", is_served);
    let mut streams: Vec<_> = (0..20).map(|_| sam.get(EVENTS)).collect();
    assert!(streams.iter().all(|stream| stream.status == 200));
    sam.get(EVENTS).text(429);
    streams.pop();
    until("room for another", || sam.get(EVENTS).status == 200);
}

#[test]
fn a_reader_that_has_stopped_holds_up_no_turn_and_no_other_reader() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    world.say("ask1");
    let (_stopped, mut reading) = (api.get(EVENTS), api.get(EVENTS));
    reading.next("turn_ended");
    // With its deltas, more than the sockets between them hold.
    for round in 0..6 {
        world.provider.script([Reply::say("x".repeat(1 << 20))]);
        api.send("pay", &format!("m{round}"), "a long one");
        assert_eq!(reading.next("reply")["text"].as_str().unwrap().len(), 1 << 20);
        api.send("pay", &format!("r{round}"), "/reset");
        reading.next("command_result");
    }
}
