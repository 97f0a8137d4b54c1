//! The bot's token, and its homeserver's address.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::IntoResponse;
use baton_api::Login;
use secrecy::ExposeSecret;
use serde_json::json;

use super::{ask, on_both_servers, world};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::matrix::{BOT, Matrix, PASSWORD};
use crate::support::server::{RUNTIME, Server};
use crate::support::world::{OWNER, World};

on_both_servers!(
    a_refused_token_is_explained_and_a_password_gets_a_new_one,
    a_position_that_the_homeserver_does_not_know_is_dropped,
);

fn sign_in(url: &str, user: String, password: &str) -> Result<String, String> {
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let login = Login { url: url.into(), user, password: password.into(), http };
    let token = RUNTIME.block_on(baton_matrix::SPEC.sign_in.unwrap()(login));
    token.map(|token| token.expose_secret().into()).map_err(|refusal| refusal.0)
}

fn a_refused_token_is_explained_and_a_password_gets_a_new_one(world: &World, matrix: &Matrix) {
    world.configure("matrix.token = 'wrong-key-1234'");
    let mut gateway = world.spawn(&["gateway"]);
    gateway.wait_for_log("The Matrix access token was refused");
    assert_has(&gateway.log(), "baton setup");
    assert_lacks(&gateway.log(), "wrong-key");

    assert_has(&sign_in(matrix.url(), matrix.name(BOT), "guess").unwrap_err(), "user name and password");
    let token = sign_in(matrix.url(), matrix.name(BOT), PASSWORD).unwrap();
    world.configure(&format!("matrix.token = '{token}'"));
    ask(world, matrix, &matrix.direct(OWNER), 1);
}

fn a_position_that_the_homeserver_does_not_know_is_dropped(world: &World, matrix: &Matrix) {
    world.gateway().crash();
    let spoil =
        "UPDATE facts SET value = json_set(value, '$.since', 'elsewhere') WHERE key LIKE '%/position'";
    assert_eq!(world.database().execute(spoil, []), Ok(1));
    let gateway = world.gateway();
    assert_has(&gateway.log(), "does not know the saved position");
    ask(world, matrix, &matrix.group, 1);
}

#[test]
fn a_domain_whose_homeserver_is_elsewhere_gets_no_secret_and_names_the_address_to_set() {
    let world = world();
    let matrix = world.add_matrix();
    let (seen, known) =
        (Arc::new(Mutex::new(String::new())), json!({"m.homeserver": {"base_url": matrix.url()}}));
    let record = seen.clone();
    let site = Server::start(axum::Router::new().fallback(
        async move |uri: Uri, headers: HeaderMap, body: String| {
            *record.lock().unwrap() += &format!("{uri} {:?} {body}\n", headers.get("authorization"));
            match uri.path() {
                "/.well-known/matrix/client" => known.to_string().into_response(),
                _ => StatusCode::NOT_FOUND.into_response(),
            }
        },
    ));
    world.configure(&format!("matrix.homeserver = '{}'", site.url));
    let advice = format!("Set matrix.homeserver to {}", matrix.url());
    assert_has(&world.run(&["doctor"]).stdout, &advice);
    assert_has(&sign_in(&site.url, matrix.name(BOT), PASSWORD).unwrap_err(), &advice);
    [PASSWORD, "Bearer"].iter().for_each(|secret| assert_lacks(&seen.lock().unwrap(), secret));
    world.spawn(&["gateway"]).wait_for_log(&advice);
}

#[test]
fn a_domain_may_describe_its_homeserver_on_another_server() {
    let world = world();
    let matrix = world.add_matrix();
    let known = json!({"m.homeserver": {"base_url": matrix.url()}}).to_string();
    let other = Server::start(axum::Router::new().fallback(async move || known.clone()));
    let redirect = axum::response::Redirect::temporary(&other.url);
    let route = axum::routing::get(async move || redirect.clone());
    let site = Server::start(axum::Router::new().route("/.well-known/matrix/client", route));
    world.configure(&format!("matrix.homeserver = '{}'", site.url));
    assert_has(&world.run(&["doctor"]).stdout, &format!("Set matrix.homeserver to {}", matrix.url()));
}

#[test]
fn the_owners_own_token_is_explained() {
    let world = world();
    let matrix = world.add_matrix();
    world.configure(&format!("matrix.token = '{}'", matrix.token(OWNER)));
    world.spawn(&["gateway"]).wait_for_log("Register another account for the bot");
}
