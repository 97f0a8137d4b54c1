//! `web_fetch` and `web_search`, against servers of the test's own.

mod hosted;
mod outside;
mod pages;
mod services;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::http::StatusCode;
use axum::response::{Html, Redirect};
use axum::routing::get;
use serde_json::json;

use crate::support::calls::{assert_has, assert_lacks};
use crate::support::provider::Reply;
use crate::support::server::Server;
use crate::support::world::{MEMBER, World};

fn fetch(world: &World, url: &str) -> String {
    world.call("web_fetch", json!({"url": url}))
}

fn allow(world: &World, server: &Server) {
    world.configure(&format!("tools.allow_hosts = ['{}']", server.url.trim_start_matches("http://")));
}

fn world_without_browser(server: &Server) -> World {
    let world = World::new();
    world.set_env("PATH", world.root.display());
    allow(&world, server);
    world
}

fn search(world: &World, query: &str) -> String {
    world.call("web_search", json!({"query": query}))
}

/// What the ledger holds under this name, in millionths of a dollar.
fn spent(world: &World, name: &str) -> i64 {
    world.number(&format!("SELECT coalesce(sum(usd), 0) / 1000 FROM requests WHERE model = '{name}'"))
}

/// A server, and how often it was visited.
fn counting() -> (Server, Arc<AtomicUsize>) {
    let visits = Arc::new(AtomicUsize::new(0));
    let counter = visits.clone();
    let visit = move || std::future::ready(format!("visit {}", counter.fetch_add(1, Ordering::Relaxed) + 1));
    (Server::start(Router::new().fallback(visit)), visits)
}

#[test]
fn pages_come_as_markdown_and_failures_name_their_cause() {
    let page = "<h1>Prices</h1><script>track()</script><ul><li><a href='/buy'>Buy</a> <b>now</b></ul>";
    let latin = ([("content-type", "text/html; charset=iso-8859-1")], &b"<p>caf\xe9"[..]);
    let server = Server::start(
        Router::new()
            .route("/", get(Html(page)))
            .route("/moved", get(Redirect::to("/")))
            .route("/latin", get(latin))
            .route("/long", get("word ".repeat(6000) + "END"))
            .route("/huge", get("x".repeat(6 << 20)))
            .route("/loop", get(Redirect::to("/loop")))
            .route("/gone", get((StatusCode::GONE, "It left."))),
    );
    let world = world_without_browser(&server);
    for (path, wanted) in [
        ("/latin", "café"),
        ("/long", "Continue with offset 24000"),
        ("/huge", "over 5 MiB"),
        ("/loop", "redirects more than"),
        ("/gone", "HTTP 410 Gone\nIt left."),
        ("/moved", "# Prices"),
    ] {
        assert_has(&fetch(&world, &format!("{}{path}", server.url)), wanted);
    }
    assert_has(&world.tool_result(), "[Buy](/buy) **now**");
    assert_lacks(&world.tool_result(), "track");
    assert!(
        world
            .call("web_fetch", json!({"url": format!("{}/long", server.url), "offset": 24000}))
            .ends_with("END")
    );
    assert_has(&fetch(&world, &format!("file://{}", world.put("page", "x").display())), "Only http");
}

#[test]
fn loopback_is_refused_however_it_is_spelled_and_after_a_redirect() {
    let (world, (closed, visits)) = (World::new(), counting());
    for host in ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"] {
        assert_has(&fetch(&world, &closed.url.replace("127.0.0.1", host)), "Refused");
    }
    let open = Server::start(Router::new().route("/", get(Redirect::to(&closed.url))));
    allow(&world, &open);
    assert_has(&fetch(&world, &open.url), "Refused");
    assert_eq!(visits.load(Ordering::Relaxed), 0);

    world.configure("tools.allow_private_network = true");
    assert_has(&fetch(&world, &open.url), "visit 1");
}

#[test]
fn what_the_owner_allows_stays_closed_to_members() {
    let (world, (server, visits)) = (World::new(), counting());
    world.configure("tools.allow_private_network = true");
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    let call = Reply::call("web_fetch", json!({"url": server.url}));
    assert_has(&world.call_from(&telegram, MEMBER, MEMBER, call), "Refused");
    assert_eq!(visits.load(Ordering::Relaxed), 0);
}
