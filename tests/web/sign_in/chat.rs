//! `/web`.

use regex::Regex;
use serde_json::json;

use super::{about, assert_signed_out, member, try_code};
use crate::support::api::Api;
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::world::{MEMBER, OWNER, World};

/// Its underscores would be emphasis, if it were taken for Markdown.
const BASE: &str = "https://baton.example.org:8443/_my_agent_";
const GROUP: i64 = -5;

fn public_world() -> (World, Api) {
    let world = World::new();
    world.configure(&format!("server.public_url = '{BASE}/'"));
    let api = world.add_api();
    (world, api)
}

#[track_caller]
fn code_in(text: &str) -> String {
    let link = Regex::new(&format!("{}/#/sign-in/([0-9a-f]{{32}})", regex::escape(BASE))).unwrap();
    link.captures(text).unwrap_or_else(|| panic!("no link in {text:?}"))[1].into()
}

#[test]
fn a_direct_chat_and_the_terminal_get_a_whole_link_for_their_person() {
    let (world, api) = public_world();
    let (telegram, discord, _gateway) = (world.add_telegram(), world.add_discord(), world.gateway());
    let person = |text: &str| about(&Api::on(api.port).sign_in(&code_in(text)), "person");

    telegram.write(MEMBER, "/web");
    let message = telegram.wait_for(MEMBER, "sign-in");
    assert_has(&message.html, &format!("<a href=\"{BASE}/#/sign-in/{}\">", code_in(&message.text)));
    assert_eq!(person(&message.text), "sam");

    let direct = discord.dm(OWNER);
    discord.slash(OWNER, direct, "web", "");
    discord.wait_for(direct, "sign-in");
    assert_eq!(person(&discord.screen(direct)), "owner");
    assert_eq!(person(&world.say("/web")), "owner");
}

#[test]
fn a_link_reaches_no_log_and_no_model_even_when_it_is_quoted_or_pasted() {
    let (world, api) = public_world();
    world.set_env("BATON_LOG", "trace");
    let (telegram, gateway) = (world.add_telegram(), world.gateway());
    telegram.write(OWNER, "/new pay");
    telegram.wait_for(OWNER, "Started");
    telegram.write(OWNER, "/web");
    let message = telegram.wait_for(OWNER, "sign-in");
    let code = code_in(&message.text);
    telegram.send(OWNER, OWNER, json!({"text": "ask1", "reply_to_message": message.wire()}));
    telegram.wait_for(OWNER, "got1");
    let quoted = world.provider.last().last_text();
    world.say(&format!("ask2 {}", message.text));
    let pasted = world.provider.last().last_text();
    let log = world.run(&["sessions", "export", "pay", "--json"]).ok();
    for text in [quoted, pasted, log] {
        assert_has(&text, "/#/sign-in/[secret]");
        assert_lacks(&text, &code);
    }
    assert_lacks(&gateway.log(), &code);
    try_code(api.port, &code, &[]).text(200);
}

#[test]
fn a_group_gets_no_link_and_one_that_is_posted_there_stops_working() {
    let (world, api) = public_world();
    let (telegram, _gateway) = (world.add_telegram(), world.gateway());
    let code = api.new_code();
    telegram.write_in(GROUP, OWNER, &format!("Look: {BASE}/#/sign-in/{code}"));
    telegram.write_in(GROUP, OWNER, "/web@baton_test_bot");
    telegram.wait_for(GROUP, "in a direct chat");
    assert_eq!(world.number("SELECT count(*) FROM sign_in_codes"), 0);
}

#[test]
fn revoke_signs_out_all_of_that_persons_browsers_from_anywhere() {
    let (world, api) = public_world();
    let (telegram, _gateway) = (world.add_telegram(), world.gateway());
    let sam = member(&world, &api);
    let (phone, desk, code, owners) = (sam.browser(), sam.browser(), sam.new_code(), api.browser());
    telegram.write_in(GROUP, MEMBER, "/web@baton_test_bot revoke");
    telegram.wait_for(GROUP, "Signed out 2 browsers");
    [phone, desk].iter().for_each(assert_signed_out);
    try_code(api.port, &code, &[]).text(401);
    assert_eq!(about(&sam, "token"), "tablet");

    assert_has(&owners.send("pay", "m1", "/web revoke").to_string(), "Signed out 1 browser.");
    assert_signed_out(&owners);
}

#[test]
fn with_no_public_address_the_owner_learns_what_to_set_and_a_member_whom_to_ask() {
    let world = World::new();
    let (telegram, gateway) = (world.add_telegram(), world.gateway());
    telegram.write(MEMBER, "/web");
    assert_lacks(&telegram.wait_for(MEMBER, "Ask the owner").text, "bot.toml");
    gateway.crash();
    let refusal = |text| world.start(text).finish().failed(2);
    assert_has(&refusal("/web"), "Set listen = 7070 and public_url");
    world.add_api();
    assert_has(&refusal("/web"), "Set public_url");
    world.configure(&format!("server.public_url = '{BASE}'"));
    assert_has(&refusal("/web"), "baton gateway");
    assert_has(&refusal("/web everything"), "Usage");
    for unfit in
        ["baton.example.org", "ftp://example.org", "https://kim@example.org", "https://example.org/#/"]
    {
        world.configure(&format!("server.public_url = '{unfit}'"));
        assert_has(&refusal("/web"), "expected an address such as");
    }
}

#[test]
fn a_sign_in_from_a_chat_ends_when_its_account_changes_hands() {
    let (world, api) = public_world();
    let (telegram, _gateway) = (world.add_telegram(), world.gateway());
    telegram.write(MEMBER, "/web");
    let browser = Api::on(api.port).sign_in(&code_in(&telegram.wait_for(MEMBER, "sign-in").text));
    browser.send("pay", "m1", "ask1");
    let stream = browser.get("/v1/sessions/pay/events");
    world.configure("users.sam.telegram = 4242");
    stream.text(200);
    assert_signed_out(&browser);
}
