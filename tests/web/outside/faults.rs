//! The page through lost connections and restarts.

use crate::support::api::Api;
use crate::support::calls::assert_has;
use crate::support::provider::{Gate, Reply};
use crate::support::until;
use crate::support::wire::Wire;
use crate::support::world::World;

#[test]
#[ignore = "needs Chromium"]
fn after_a_restart_it_catches_up_and_keeps_what_was_typed() {
    let world = World::new();
    let (api, gateway) = (world.add_api(), world.gateway());
    let page = world.conversation(&api);
    gateway.crash();
    page.wait_for("Reconnecting");
    world.say("ask2");
    page.say("ask3");
    page.wait_for("Not confirmed");
    page.type_text("half a thought");

    let _gateway = world.gateway();
    page.wait_for("got3");
    page.wait_until_gone("Reconnecting");
    assert_has(&page.text(), "got2");
    assert_eq!((page.count(".message"), world.provider.last().asked()), (3, vec![1, 2, 3]));
    page.wait_for_draft("half a thought");
    page.reload();
    page.wait_for_draft("half a thought");
}

#[test]
#[ignore = "needs Chromium"]
fn a_message_whose_answer_is_lost_counts_once_and_a_cut_stream_repeats_nothing() {
    let world = World::new();
    let (api, _gateway, gate) = (world.add_api(), world.gateway(), Gate::new());
    let wire = Wire::to(api.port);
    let page = world.conversation(&Api { port: wire.port(), ..api.clone() });
    world.provider.script([Reply::say("First half, ").then(&gate, "second half.")]);
    wire.cut_at("202 Accepted");
    page.say("ask2");
    page.wait_for("First half");
    assert!(wire.has_sprung());
    let streams = || page.requests().iter().filter(|address| address.contains("/events")).count();
    let before = streams();
    wire.cut();
    until("a new stream", || streams() > before);
    page.wait_until("document.querySelector('.step .markdown').innerText.trim() === 'First half,'");
    gate.open();
    page.wait_for("First half, second half.");
    world.settle();
    page.wait_until("document.querySelector('.viewport').innerText.split('First half').length === 2");
    assert_eq!((page.count(".message"), world.history()), (2, vec![1, 2]));
}

#[test]
#[ignore = "needs Chromium"]
fn it_opens_while_the_server_is_away_and_offers_what_was_not_sent() {
    let world = World::new();
    let (api, gateway) = (world.add_api(), world.gateway());
    let page = world.conversation(&api);
    page.wait_until("caches.match('app.js').then(Boolean)");
    assert_eq!(page.call("Page.getAppManifest", serde_json::json!({}))["errors"], serde_json::json!([]));
    gateway.crash();
    page.say("ask2");
    page.wait_for("Not confirmed");
    page.reload();
    page.wait_for("Send again");

    let _gateway = world.gateway();
    page.wait_for("got1");
    assert_eq!(world.provider.count(), 1);
    page.click("Send again");
    page.wait_for("got2");
}

#[test]
#[ignore = "needs Chromium"]
fn baton_web_alone_serves_the_page_and_its_sign_in_outlasts_a_restart() {
    let world = World::new();
    let serve = || {
        let mut web = world.spawn(&["web", "--no-open"]);
        web.wait_for_log("Serving");
        web
    };
    let (web, page) = (serve(), world.browser());
    page.open(web.stdout().trim());
    page.click("New session");
    page.say("ask1");
    page.wait_for("got1");
    web.crash();
    page.say("ask2");
    let _web = serve();
    page.wait_for("got2");
    page.click("Jobs");
    page.wait_for("The gateway is not running");
}

#[test]
#[ignore = "needs Chromium"]
fn a_hidden_page_does_not_count_as_watching() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let page = world.conversation(&api);
    let set_hidden = |is_hidden: bool| {
        page.eval(&format!(
            "Object.defineProperty(document, 'hidden', {{ value: {is_hidden}, configurable: true }});
             document.dispatchEvent(new Event('visibilitychange'))"
        ))
    };
    let watchers = || world.number("SELECT count(*) FROM watchers");
    until("a watcher", || watchers() == 1);
    set_hidden(true);
    until("no watcher", || watchers() == 0);
    world.say("ask2");
    set_hidden(false);
    page.wait_for("got2");
}

#[test]
#[ignore = "needs Chromium"]
fn a_session_that_is_deleted_elsewhere_says_so() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let page = world.conversation(&api);
    world.run(&["sessions", "delete", "pay"]).ok();
    page.wait_for("You have no session");
}

#[test]
#[ignore = "needs Chromium"]
fn a_message_that_is_taken_back_leaves_every_tab_and_is_owned_up_to_if_it_had_arrived() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let wire = Wire::to(api.port);
    let page = world.conversation(&Api { port: wire.port(), ..api.clone() });
    let other = page.new_tab();
    other.open(page.eval("location.href").as_str().unwrap());
    other.wait_for("got1");
    page.call("Page.bringToFront", serde_json::json!({}));

    wire.go_down_at("202 Accepted");
    page.say("ask2");
    other.wait_for("Send again");
    page.click("Edit");
    other.wait_until_gone("Send again");
    other.wait_for_draft("ask2");
    wire.set_down(false);
    page.wait_for("had arrived");
}
