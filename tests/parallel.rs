//! Work that goes on side by side: the calls of one reply, subagents and background processes.

mod process_ends;
mod subagents;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::http::Uri;
use serde_json::json;
use tokio::sync::Barrier;

use crate::support::calls::assert_has;
use crate::support::provider::{Reply, Request};
use crate::support::server::Server;
use crate::support::until;
use crate::support::world::World;

const GROUP: i64 = -100500;

fn results(request: &Request) -> Vec<String> {
    request.turns.iter().filter(|turn| turn.role == "tool").map(|turn| turn.text.clone()).collect()
}

/// A site that answers nobody until so many are waiting, and how many have come.
fn site_for(world: &World, visitors: usize) -> (Server, Arc<AtomicUsize>) {
    let (barrier, visits) = (Arc::new(Barrier::new(visitors)), Arc::new(AtomicUsize::new(0)));
    let counter = visits.clone();
    let site = Server::start(Router::new().fallback(move |uri: Uri| async move {
        counter.fetch_add(1, Ordering::Relaxed);
        barrier.wait().await;
        format!("page {uri}")
    }));
    world.configure(&format!("tools.allow_hosts = ['{}']", site.url.trim_start_matches("http://")));
    (site, visits)
}

fn fetching(site: &Server, pages: &[&str]) -> Reply {
    let fetch =
        |reply: Reply, page| reply.and_call("web_fetch", json!({"url": format!("{}/{page}", site.url)}));
    pages.iter().fold(Reply::say(""), fetch)
}

#[test]
fn reading_calls_run_together_and_their_results_keep_their_order() {
    let world = World::new();
    let (site, _) = site_for(&world, 3);
    world.put("note", "a note");
    world.provider.script([fetching(&site, &["a", "b", "c"]).and_call("read_file", json!({"path": "note"}))]);
    world.say("go");
    let results = results(&world.provider.last());
    assert_eq!(results.len(), 4);
    for (result, wanted) in results.iter().zip(["page /a", "page /b", "page /c", "a note"]) {
        assert_has(result, wanted);
    }
}

#[test]
fn a_call_that_changes_things_comes_between_the_reads_around_it() {
    let world = World::new();
    world.put("a", "first");
    let read = || json!({"path": "a"});
    let reply = Reply::call("read_file", read())
        .and_call("shell", json!({"command": "sleep 0.1; printf second > a"}))
        .and_call("read_file", read())
        .and_call("write_file", json!({"path": "a", "content": "third"}))
        .and_call("read_file", read());
    world.provider.script([reply]);
    world.say("go");
    let read: Vec<_> = results(&world.provider.last()).into_iter().step_by(2).collect();
    assert_eq!(read, ["first", "second", "third"]);
}

#[test]
fn after_a_stop_the_model_is_told_which_calls_had_begun() {
    let world = World::new();
    let (site, visits) = site_for(&world, 3);
    world.provider.script([fetching(&site, &["a", "b"]).and_call("shell", json!({"command": "touch ran"}))]);
    let turn = world.start("go");
    until("both fetches", || visits.load(Ordering::Relaxed) == 2);
    world.say("/stop");
    turn.finish().failed(1);
    world.say("ask1");
    let had_begun: Vec<_> =
        results(&world.provider.last()).iter().map(|text| text.contains("unknown")).collect();
    assert_eq!((had_begun, world.text_of("ran")), (vec![true, true, false], None));
}
