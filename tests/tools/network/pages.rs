//! `web_fetch` under `ask`.

use axum::Router;
use axum::response::Redirect;
use serde_json::json;

use super::{Chat, Site, world_with};
use crate::support::calls::assert_has;
use crate::support::provider::Reply;
use crate::support::server::Server;
use crate::support::world::MEMBER;

fn fetch(url: &str) -> Reply {
    Reply::call("web_fetch", json!({"url": url}))
}

#[test]
fn each_redirect_to_another_host_asks() {
    for allow_private_network in [false, true] {
        let (world, site) = (world_with("ask"), Site::start());
        world.configure(&format!("tools.allow_private_network = {allow_private_network}"));
        let first = Server::start(Router::new().fallback(Redirect::to(&site.url)));
        let mut chat = Chat::open(&world);
        chat.begin(fetch(&first.url));
        chat.answer(&first.url.replace("http://", ""), "/approve");
        chat.answer(&site.host, "/deny");
        assert_has(&chat.result(), &format!("Refused {}: Denied", site.host));
        assert_eq!(site.visits().len(), 0);

        chat.begin(fetch(&first.url));
        chat.answer(&site.host, "/approve");
        assert_has(&chat.result(), "served");
    }
}

#[test]
fn a_member_raises_no_question_and_gets_none_of_the_owners_hosts() {
    let (world, site, listed) = (world_with("ask"), Site::start(), Site::start());
    world.configure(&format!("tools = {{ allow_hosts = ['{0}'], network_hosts = ['{0}'] }}", listed.host));
    let mut chat = Chat::open(&world);
    chat.begin(fetch(&site.url));
    chat.answer(&site.host, "/approve always");
    chat.result();
    for url in [&site.url, &listed.url] {
        assert_has(&world.call_from(&chat.telegram, MEMBER, MEMBER, fetch(url)), "Refused");
    }
    assert_eq!((chat.questions().len(), site.visits().len(), listed.visits().len()), (1, 1, 0));
}
