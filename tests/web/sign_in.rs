//! A browser's sign-in: its code, its two halves, and how it ends.

mod chat;
mod command_line;

use serde_json::json;

use crate::support::api::{Answer, Api};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::until;
use crate::support::world::World;

const EVENTS: &str = "/v1/sessions/pay/events";
const DAY: i64 = 24 * 60 * 60 * 1000;

fn try_code(port: u16, code: &str, headers: &[(&str, &str)]) -> Answer {
    Api::on(port).request("POST", "/v1/sign-in", headers, json!({ "code": code }).to_string().as_bytes())
}

#[track_caller]
fn about(api: &Api, field: &str) -> String {
    api.get("/v1/about").json(200)[field].as_str().unwrap().into()
}

#[track_caller]
fn assert_signed_out(browser: &Api) {
    assert_has(&browser.get("/v1/sessions").text(401), "not signed in");
}

fn member(world: &World, api: &Api) -> Api {
    api.with_token(Some(&world.run(&["token", "create", "tablet", "--user", "sam"]).ok()))
}

#[test]
fn a_code_works_once_and_no_secret_is_stored_or_logged() {
    let world = World::new();
    world.set_env("BATON_LOG", "trace");
    let (api, gateway) = (world.add_api(), world.gateway());
    let (code, unused) = (api.new_code(), api.new_code());
    let browser = Api::on(api.port).sign_in(&code);
    assert_eq!(about(&browser, "person"), "owner");
    assert_has(&browser.get("/v1/sessions").head, "cache-control: no-store");
    let refusal = try_code(api.port, &code, &[]).text(401);
    assert_has(&refusal, "used or has expired");
    assert_has(&refusal, "baton web");

    let (cookie, key) = (browser.cookie.unwrap(), browser.key.unwrap());
    let files = ["state.db", "state.db-wal"].map(|file| std::fs::read(world.home.join(file)).unwrap());
    let kept = format!("{}{}", String::from_utf8_lossy(&files.concat()), gateway.log());
    for secret in [&code, &unused, &key, cookie.split_once('=').unwrap().1] {
        assert!(!kept.contains(secret));
    }
}

#[test]
fn of_browsers_that_race_for_a_code_one_gets_it() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let body = json!({ "code": api.new_code() }).to_string();
    let begun = [(); 4].map(|()| Api::on(api.port).begin("POST", "/v1/sign-in", &[], body.as_bytes()));
    let mut statuses = begun.map(|stream| Answer::read(stream).status);
    statuses.sort();
    assert_eq!(statuses, [200, 401, 401, 401]);
}

#[test]
fn a_code_lasts_five_minutes_and_a_person_has_five_open() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let sams = member(&world, &api).new_code();
    let codes = [(); 6].map(|()| api.new_code());
    try_code(api.port, &codes[0], &[]).text(401);
    try_code(api.port, &codes[1], &[]).text(200);
    assert_eq!(about(&Api::on(api.port).sign_in(&sams), "person"), "sam");
    world.database().execute("UPDATE sign_in_codes SET expires_at = expires_at - 300001", []).unwrap();
    try_code(api.port, &codes[5], &[]).text(401);
}

#[test]
fn the_cookie_is_this_stores_own_and_secure_over_https() {
    let world = World::new();
    world.configure("server.public_url = 'https://Baton.example.org:8443/agent/'");
    let (api, _gateway) = (world.add_api(), world.gateway());
    let cookie = |headers| try_code(api.port, &api.new_code(), headers).set_cookie.unwrap();
    let own = api.url();
    let plain_headers = [("Origin", &*own)];
    let plain = cookie(&plain_headers);
    assert!(plain.starts_with(&format!("baton-{}=", &about(&api, "identity")[..8])), "{plain}");
    assert_eq!(plain.split_once("; ").unwrap().1, "Max-Age=34560000; HttpOnly; SameSite=Strict");
    let proxied = cookie(&[("Host", "baton.example.org:8443"), ("Origin", "https://baton.example.org:8443")]);
    assert!(proxied.ends_with("; Secure"), "{proxied}");
}

#[test]
fn other_sites_large_bodies_and_guesses_neither_sign_in_nor_spend_a_code() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let code = api.new_code();
    try_code(api.port, &code, &[("Origin", "http://127.0.0.1:1")]).text(403);
    try_code(api.port, &code, &[("Host", "other.example.org")]).text(403);
    try_code(api.port, &"0".repeat(2000), &[]).text(413);
    until("wrong codes to reach the limit", || try_code(api.port, "wrong", &[]).status == 429);
    let browser = Api::on(api.port).sign_in(&code);
    browser.request("GET", "/v1/sessions", &[("Origin", "http://127.0.0.1:1")], b"").text(403);
}

#[test]
fn neither_half_passes_alone_or_as_a_token() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let (browser, other) = (api.browser(), api.browser());
    let (cookie, key) = (browser.cookie.clone().unwrap(), browser.key.clone().unwrap());
    let value = cookie.split_once('=').unwrap().1;
    for half in [
        Api { key: None, ..browser.clone() },
        Api { cookie: None, ..browser.clone() },
        Api { cookie: other.cookie, ..browser.clone() },
        Api { key: Some(value.into()), ..browser.clone() },
        Api { key: api.token.clone(), ..browser.clone() },
        api.with_token(Some(&key)),
        api.with_token(Some(value)),
    ] {
        half.get("/v1/sessions").text(401);
    }
    // Other servers on the host add cookies, and a proxy may ask for a password of its own.
    let among_others = format!("theme=grün; {}=stale; {cookie}; flag", cookie.split_once('=').unwrap().0);
    let headers = [("Cookie", &*among_others), ("Authorization", "Basic a2ltOnB3")];
    browser.request("GET", "/v1/sessions", &headers, b"").text(200);

    let document = api.get("/openapi.json").json(200);
    assert_eq!(document["security"][1], json!({ "browserCookie": [], "browserKey": [] }));
    assert_eq!(document["components"]["securitySchemes"]["browserKey"]["name"], "Baton-Key");
}

#[test]
fn signing_out_clears_the_cookie_and_the_pages_later_requests_are_not_wrong_tokens() {
    let world = World::new();
    let (api, gateway) = (world.add_api(), world.gateway());
    let (browser, other) = (api.browser(), api.browser());
    let answer = browser.post("/v1/sign-out", json!({}));
    assert_has(answer.set_cookie.as_ref().unwrap(), "=; Max-Age=0");
    answer.text(200);
    (0..15).for_each(|_| assert_signed_out(&browser));
    assert_lacks(&gateway.log(), "wrong");
    api.with_token(Some("wrong")).get("/v1/sessions").text(401);

    assert_has(&api.post("/v1/sign-out", json!({})).text(400), "baton token revoke");
    assert_eq!([about(&api, "person"), about(&other, "person")], ["owner", "owner"]);
}

#[test]
fn revoking_a_sign_in_ends_its_stream() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let browser = api.browser();
    browser.send("pay", "m1", "ask1");
    let mut events = browser.get(EVENTS);
    assert_eq!(events.next("message")["origin"], "web");
    events.next("turn_ended");
    let name = about(&browser, "token");
    assert!(name.starts_with("web-") && name.len() == 10, "{name}");
    assert_has(&world.run(&["token", "list"]).ok(), &name);
    world.run(&["token", "revoke", &name]).ok();
    assert_eq!(events.event(), None);
    assert_signed_out(&browser);
}

#[test]
fn revoking_a_token_ends_the_sign_ins_and_codes_that_it_asked_for() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let (browser, code, sams) = (api.browser(), api.new_code(), member(&world, &api).browser());
    world.run(&["token", "revoke", "script"]).ok();
    assert_signed_out(&browser);
    try_code(api.port, &code, &[]).text(401);
    assert_eq!(about(&sams, "person"), "sam");
}

#[test]
fn removing_a_person_ends_their_sign_ins_and_codes() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let sam = member(&world, &api);
    let (browser, code) = (sam.browser(), sam.new_code());
    world.unset("users.sam");
    until("the sign-in to end", || browser.get("/v1/sessions").status == 401);
    try_code(api.port, &code, &[]).text(401);
}

#[test]
fn signing_in_again_replaces_the_browsers_sign_in() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let first = api.browser();
    // A page on another port has the cookie, but not the key.
    let second = Api { key: None, ..first.clone() }.sign_in(&api.new_code());
    assert_signed_out(&first);
    assert_eq!(about(&second, "person"), "owner");
    assert_eq!(world.run(&["token", "list"]).ok().matches("web-").count(), 1);
}

#[test]
fn a_sign_in_lapses_after_thirty_days_without_use_and_a_token_does_not() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let browser = api.browser();
    let pass = |days: i64| {
        let sql = "UPDATE tokens SET created_at = created_at - ?1, used_at = used_at - ?1";
        world.database().execute(sql, [days * DAY]).unwrap();
    };
    let used_today = format!(
        "SELECT count(*) FROM tokens WHERE cookie_hash NOT NULL AND used_at > unixepoch() * 1000 - {DAY}"
    );
    for _ in 0..2 {
        pass(29);
        browser.get("/v1/sessions").text(200);
        until("the use to be noted", || world.number(&used_today) == 1);
    }
    pass(31);
    assert_signed_out(&browser);
    assert_lacks(&world.run(&["token", "list"]).ok(), "web-");
    api.get("/v1/sessions").text(200);
}

#[test]
fn a_browser_neither_lends_nor_makes_links_nor_passes_for_a_terminal() {
    let world = World::new();
    world.configure("server.public_url = 'https://baton.example.org'");
    let (api, _gateway) = (world.add_api(), world.gateway());
    let browser = api.browser();
    let offer = json!({"machine": "laptop", "identity": "", "kind": "service", "folders": ["/"], "home": "/", "has_browser": false});
    let lend = json!({"lender": 1, "link": 1, "offer": offer});
    assert_has(&browser.post("/v1/lending", lend).text(403), "browser");
    browser.post("/v1/sign-in-links", json!({})).text(403);
    for (client, id) in [(&browser, "m1"), (&api, "m2")] {
        let answer = client.post("/v1/sessions/pay/messages", json!({"id": id, "text": "/web"}));
        assert_has(&answer.text(400), "baton web");
    }
    assert_eq!(world.number("SELECT count(*) FROM sign_in_codes"), 0);

    let terminal = json!({"interactive": false, "folder": "laptop:/project"});
    browser.post("/v1/sessions", json!({"choice": {"named": "lent"}, "terminal": terminal})).text(200);
    let sessions = browser.get("/v1/sessions").json(200);
    let lent = sessions.as_array().unwrap().iter().find(|session| session["name"] == "lent").unwrap();
    assert_eq!((&lent["origin"], &lent["cwd"]), (&json!("web"), &json!(null)));
}

#[test]
fn a_snapshot_brings_back_no_sign_in_or_code_even_in_place_of_a_damaged_database() {
    let world = World::new();
    let (api, gateway) = (world.add_api(), world.gateway());
    let (browser, code) = (api.browser(), api.new_code());
    world.run(&["snapshot", "create", "early"]).ok();
    assert_has(&world.say("/web revoke"), "Signed out 1 browser.");
    gateway.crash();
    for is_damaged in [false, true] {
        if is_damaged {
            world.database().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
            std::fs::write(world.home.join("state.db"), [0xff; 8192]).unwrap();
        }
        world.run(&["snapshot", "restore", "early"]).ok();
        let _gateway = world.gateway();
        assert_signed_out(&browser);
        try_code(api.port, &code, &[]).text(401);
    }
}
