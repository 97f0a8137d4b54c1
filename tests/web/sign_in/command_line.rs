//! `baton web`.

use std::net::TcpListener;

use axum::Json;
use axum::http::StatusCode;
use rustix::process::Signal;
use serde_json::json;

use super::{EVENTS, about, assert_signed_out};
use crate::support::api::{Api, free_port};
use crate::support::calls::{assert_has, shell};
use crate::support::provider::Provider;
use crate::support::server::Server;
use crate::support::ssh::OverSsh;
use crate::support::wait_for;
use crate::support::world::{Process, World};

const WEB: &[&str] = &["web", "--no-open"];

/// A `baton web` that listens, and a browser that has opened its link.
#[track_caller]
fn listening(world: &World) -> (Process, Api) {
    let mut web = world.spawn(WEB);
    web.wait_for_log("until Ctrl-C");
    let browser = Api::from_link(web.stdout().strip_suffix('\n').unwrap());
    (web, browser)
}

#[track_caller]
fn stop(web: Process, signal: Signal) {
    web.signal(signal);
    web.finish().ok();
}

/// Another test may be given a port that the system chose, as soon as it is free.
fn remember_port(world: &World, port: u16) {
    world.run(&["token", "list"]).ok();
    world
        .database()
        .execute("INSERT OR REPLACE INTO facts VALUES ('web port', ?)", [port.to_string()])
        .unwrap();
}

#[test]
fn with_no_gateway_it_runs_turns_and_a_browser_can_approve() {
    let world = World::new();
    world.configure("tools.approval = 'ask'");
    let (web, browser) = listening(&world);
    Api::on(browser.port).get("/v1/sessions").text(401);
    world.provider.script([shell("touch made")]);
    browser.send("pay", "m1", "use a tool");
    let mut events = browser.get(EVENTS);
    let id = events.next("approval")["id"].clone();
    browser.post(&format!("/v1/sessions/pay/approvals/{id}"), json!({"answer": "once"})).text(200);
    events.next("turn_ended");
    assert_eq!(world.text_of("made").unwrap(), "");

    let second = Api::from_link(&world.run(WEB).ok());
    assert_eq!(second.port, browser.port);
    assert_eq!(world.number("SELECT 0 + value FROM facts WHERE key = 'web port'"), i64::from(browser.port));
    stop(web, Signal::INT);
}

#[test]
fn a_sign_in_and_its_port_survive_restarts() {
    let (world, port) = (World::new(), free_port());
    remember_port(&world, port);
    let (mut web, browser) = listening(&world);
    for signal in [Signal::TERM, Signal::HUP] {
        stop(web, signal);
        web = listening(&world).0;
        assert_eq!(about(&browser, "person"), "owner");
    }
    web.crash();
    assert_eq!(listening(&world).1.port, port);
}

#[test]
fn it_moves_off_a_port_that_is_taken_or_is_the_gateways() {
    let world = World::new();
    let (api, taken) = (world.add_api(), TcpListener::bind("127.0.0.1:0").unwrap());
    for port in [api.port, taken.local_addr().unwrap().port()] {
        remember_port(&world, port);
        assert_ne!(listening(&world).1.port, port);
    }
}

#[test]
fn it_serves_with_no_model_and_finds_one_if_it_can() {
    let (world, local) = (World::new(), Provider::start());
    std::fs::write(world.config_path(), "model.discover = false").unwrap();
    let (web, browser) = listening(&world);
    browser.send("pay", "m1", "ask1");
    assert_has(&browser.get(EVENTS).next("failed").to_string(), "baton setup");
    stop(web, Signal::TERM);

    let url = local.url();
    world.configure(&format!(
        "model.discover = true
         providers = {{ ollama.base_url = '{url}', llamacpp.base_url = '{url}', lmstudio.base_url = '{url}' }}"
    ));
    let (_web, browser) = listening(&world);
    browser.send("found", "m2", "ask2");
    assert_eq!(browser.get("/v1/sessions/found/events").next("reply")["text"], "got2");
}

#[test]
fn it_opens_a_link_to_a_gateway_that_answers_and_listens_if_that_does_not() {
    let world = World::new();
    let (api, gateway) = (world.add_api(), world.gateway());
    world.set_env("BROWSER", "sh -c 'echo \"$0\" >> opened'");
    world.run(WEB).ok();
    let link = world.run(&["web"]).ok();
    assert!(link.starts_with(&format!("{}/#/sign-in/", api.url())), "{link}");
    let opened = wait_for("the browser", || world.text_of("opened").filter(|text| text.ends_with('\n')));
    assert_eq!(opened.trim(), link);
    assert_eq!(about(&Api::from_link(&link), "person"), "owner");

    gateway.signal(Signal::STOP);
    assert_ne!(listening(&world).1.port, api.port);
}

#[test]
fn a_connected_machine_gets_a_link_to_its_server_that_ends_with_its_token() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let laptop = world.add_laptop("laptop", &api.url());
    let browser = Api::from_link(&laptop.run(WEB).ok());
    assert_eq!(about(&browser, "identity"), about(&api, "identity"));
    assert!(!laptop.home.join("state.db").exists());
    world.run(&["token", "revoke", "laptop"]).ok();
    assert_signed_out(&browser);
    assert_has(&laptop.run(WEB).failed(2), "revoked");
}

#[test]
fn a_server_without_the_route_is_called_too_old() {
    let refusal = json!({"error": "There is no such route. `/openapi.json` lists them."});
    let older =
        Server::start(axum::Router::new().fallback(|| async { (StatusCode::NOT_FOUND, Json(refusal)) }));
    let world = World::new();
    world.set_env("BATON_TOKEN", "baton_any");
    assert_has(&world.run(&["web", "--server", &older.url]).failed(2), "too old to have a web page");
}

#[test]
fn over_ssh_a_browser_is_screened_as_on_the_network_and_outlasts_the_connection() {
    check_forwarding(&OverSsh::stand_in().connected());
}

mod outside {
    use super::*;

    #[test]
    #[ignore = "needs OpenSSH"]
    fn a_browser_reaches_its_server_through_openssh() {
        check_forwarding(&OverSsh::real().connected());
    }
}

fn check_forwarding(pair: &OverSsh) {
    let (web, browser) = listening(&pair.laptop);
    let stranger = Api::on(browser.port);
    stranger.get("/v1/sessions").text(401);
    stranger.post("/v1/sign-in-links", json!({})).text(401);
    stranger.request("CONNECT", &format!("127.0.0.1:{}", browser.port), &[], b"").text(404);
    browser.request("GET", "/v1/sessions", &[("Host", "other.example.org")], b"").text(403);
    browser.request("GET", "/v1/sessions", &[("Origin", "https://other.example.org")], b"").text(403);

    browser.send("pay", "m1", "ask1");
    let mut events = browser.get(EVENTS);
    assert_eq!(events.next("reply")["text"], "got1");
    events.next("turn_ended");
    assert_has(&pair.server.run(&["token", "list"]).ok(), &about(&browser, "token"));

    let started = std::fs::read_to_string(pair.server.root.join("started")).unwrap();
    let serving = rustix::process::Pid::from_raw(started.lines().last().unwrap().parse().unwrap()).unwrap();
    rustix::process::kill_process(serving, Signal::TERM).unwrap();
    assert_eq!(events.event(), None);
    // As a page does, since a connection that meets the old pipe is dropped.
    let is_back = |stream: &std::net::TcpStream| stream.peek(&mut [0]).is_ok_and(|read| read == 1);
    wait_for("the server", || Some(browser.begin("GET", "/v1/about", &[], b"")).filter(is_back));
    assert_eq!(about(&browser, "person"), "owner");
    stop(web, Signal::INT);
    pair.assert_nothing_is_left();
}
