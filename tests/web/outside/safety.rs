//! What text, other sites and other people cannot do with the page.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::HeaderMap;
use axum::response::Html;
use serde_json::json;

use crate::support::api::Api;
use crate::support::calls::{assert_has, assert_lacks, shell};
use crate::support::provider::Reply;
use crate::support::server::Server;
use crate::support::world::World;

/// Another site on this host, and the cookies of each request that it gets.
fn other_site() -> (Server, Arc<Mutex<Vec<String>>>) {
    let cookies = Arc::new(Mutex::new(Vec::new()));
    let seen = cookies.clone();
    let answer = async move |headers: HeaderMap| {
        let cookie = headers.get("cookie").map_or("", |value| value.to_str().unwrap());
        seen.lock().unwrap().push(cookie.to_owned());
        Html("<!doctype html><title>Other</title>")
    };
    (Server::start(Router::new().fallback(answer)), cookies)
}

#[test]
#[ignore = "needs Chromium"]
fn text_stays_text_and_fetches_nothing() {
    let world = World::new();
    let (api, _gateway, (site, requests)) = (world.add_api(), world.gateway(), other_site());
    let url = &site.url;
    let html = format!("<img src={url}/a><b id=made>");
    world.provider.script([
        Reply::call("write_file", json!({ "path": "<b id=made>.txt", "content": html })),
        shell(&format!("echo '{html}'")),
        Reply::say(format!("{html}\n\n![picture]({url}/b) [press](javascript:print()) | {html}\n\nThe end")),
    ]);
    world.say(&html);
    world.say("/title <b id=made>");
    let page = world.page(&api);
    let assert_inert = || {
        assert_has(&page.text(), "<b id=made>");
        assert_eq!(page.count("#made, main img, [href^=javascript]"), 0);
    };
    page.click_in("main", "<b id=made>*");
    page.click("Done write_file*");
    page.click("Done shell*");
    page.wait_for_element(&format!("a[href='{url}/b']"));
    assert_inert();
    page.click("Changes");
    page.click_in("main", "1. *");
    page.wait_for_element(".diff");
    assert_inert();

    // The policy holds even if the page's own code were to slip.
    page.eval(&format!(
        "new Promise((done) => Object.assign(new Image(), {{ onerror: () => done(), src: '{url}/c' }}))"
    ));
    page.expect_error("img-src");
    assert_eq!(*requests.lock().unwrap(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn another_site_on_the_same_host_can_do_nothing_with_the_cookie() {
    let world = World::new();
    let (api, _gateway, (site, cookies)) = (world.add_api(), world.gateway(), other_site());
    let page = world.page(&api);
    assert_eq!(page.eval("document.cookie"), "");
    page.open(&format!("{}/v1/", site.url));
    page.eval(&format!(
        "fetch('{}/v1/sessions/pay/messages', {{
            method: 'POST', mode: 'no-cors', credentials: 'include', body: '{{\"id\": \"m1\", \"text\": \"ask1\"}}'
        }}).then(() => null, () => null)",
        api.url()
    ));
    assert_eq!(api.get("/v1/sessions").json(200), json!([]));

    let cookie = cookies.lock().unwrap()[0].clone();
    assert_has(&cookie, "baton");
    Api::on(api.port).request("GET", "/v1/sessions", &[("Cookie", &cookie)], b"").text(401);
}

#[test]
#[ignore = "needs Chromium"]
fn a_sign_in_ends_when_it_is_revoked_or_signed_out() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    world.say("ask1");
    let page = world.page(&api);
    assert_lacks(&page.eval("location.href").to_string(), "sign-in");
    page.click_in("main", "pay*");
    page.wait_for("got1");
    page.fill("Message", "a draft");
    world.say("/web revoke");
    page.wait_for("Or paste the link");
    assert_lacks(&page.text(), "pay");

    page.fill("Or paste the link here", &format!("{}/#/sign-in/{}", api.url(), api.new_code()));
    page.press("Enter");
    page.wait_for_draft("a draft");
    page.click("Sign out*");
    page.click_in("dialog", "Sign out");
    page.wait_for("Or paste the link");
    assert_eq!(page.eval("localStorage.length"), 0);
    assert_lacks(&world.run(&["token", "list"]).ok(), "web-");
}

#[test]
#[ignore = "needs Chromium"]
fn a_member_sees_only_their_own_things() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    for text in ["ask1", "/cron add private daily | ask2"] {
        world.say(text);
    }
    let owners = api.get("/v1/sessions/pay").json(200)["id"].as_str().unwrap().to_owned();
    let page =
        world.page(&api.with_token(Some(&world.run(&["token", "create", "sams", "--user", "sam"]).ok())));
    for (address, text) in
        [("/", "No sessions yet"), ("/jobs", "No jobs yet"), ("/spending", "Nothing spent")]
    {
        page.go(address);
        page.wait_for(text);
    }
    assert_lacks(&page.text(), "Health");
    for address in ["/health".into(), format!("/sessions/{owners}"), format!("/sessions/{owners}/changes")] {
        page.go(&address);
        page.wait_for_element("[role=alert]");
    }
    page.click("New session");
    page.say("ask3");
    page.wait_for("got3");
    assert_eq!(page.count("[aria-label=Changes]"), 0);
    assert_lacks(&page.text(), world.workspace.to_str().unwrap());
}
