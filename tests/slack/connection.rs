//! The manifest, the tokens and the socket.

use std::collections::BTreeSet;

use regex::Regex;

use super::{saved, settle, start};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::slack::{APP_TOKEN, Failure, GROUP, TOKEN, manifest, scopes_for};
use crate::support::until;
use crate::support::world::{OWNER, World};

fn doctor(world: &World) -> String {
    let run = world.run(&["doctor"]);
    run.stdout + &run.stderr
}

#[test]
fn the_manifest_has_the_scopes_of_every_method_in_the_source_and_no_others() {
    let method =
        Regex::new(r#""((?:apps|auth|bots|chat|conversations|files|reactions|users)\.[\w.]+)""#).unwrap();
    let kinds = ["channels", "groups", "im", "mpim"];
    let mut needed = BTreeSet::from(["commands", "app_mentions:read"].map(String::from));
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/adapters/slack/src")).unwrap() {
        let source = std::fs::read_to_string(file.unwrap().path()).unwrap();
        for (_, [name]) in method.captures_iter(&source).map(|found| found.extract()) {
            needed.extend(kinds.iter().flat_map(|kind| scopes_for(name, kind).expect(name)));
        }
    }
    assert_eq!(BTreeSet::from_iter(manifest("/oauth_config/scopes/bot")), needed);
    let events = manifest("/settings/event_subscriptions/bot_events");
    assert_eq!(events[1..], kinds.map(|kind| format!("message.{kind}")));
}

#[test]
fn doctor_names_the_bot_and_a_missing_scope_and_opens_no_socket() {
    let (world, slack, _gateway) = start();
    assert_has(&doctor(&world), "@baton in Acme");
    slack.revoke_scope("files:read");
    slack.revoke_scope("reactions:write");
    assert_has(&doctor(&world), "files:read, reactions:write");
    assert_eq!(slack.sockets_opened(), 1);
}

#[test]
fn doctor_says_which_token_is_wrong_and_shows_neither() {
    let world = World::new();
    let slack = world.add_slack();
    slack.move_to_app("A0OTHER");
    for (token, app_token, cause) in [
        (TOKEN, APP_TOKEN, "belong to different apps"),
        (APP_TOKEN, TOKEN, "are swapped"),
        ("xoxp-secret-user", APP_TOKEN, "a user's token"),
        (TOKEN, TOKEN, "not an app-level token"),
        ("xoxb-secret-old", APP_TOKEN, "refuses the bot token (invalid_auth)"),
        (TOKEN, "xapp-secret-old", "refuses the app-level token (invalid_auth)"),
    ] {
        world.configure(&format!("slack = {{ token = '{token}', app_token = '{app_token}' }}"));
        let report = doctor(&world);
        assert_has(&report, cause);
        assert_lacks(&report, "-secret-");
    }
}

#[test]
fn the_old_socket_is_served_until_the_next_is_open() {
    let (world, slack, _gateway) = start();
    let (dm, gate) = (slack.dm(OWNER), slack.hold_next("apps.connections.open"));
    slack.disconnect("refresh_requested");
    until("the request for an address", || slack.calls("apps.connections.open") == 2);
    slack.ack_of(&slack.slash(OWNER, &dm, "ask1"));
    slack.wait_for(&dm, None, "got1");
    gate.open();
    until("the next socket", || slack.sockets_opened() == 2);
    slack.ack_of(&slack.slash(OWNER, &dm, "ask2"));
    settle(&world, &slack, &dm, None, "got2");
}

#[test]
fn a_lost_socket_is_replaced_through_outages_and_what_it_missed_is_answered() {
    let (world, slack, _gateway) = start();
    until("the first catch-up", || saved(&world, GROUP) == 1);
    slack.fail_next("apps.connections.open", Failure::Outage);
    slack.fail_next("apps.connections.open", Failure::Flood);
    slack.drop_sockets();
    slack.write(OWNER, &slack.dm(OWNER), "ask1");
    settle(&world, &slack, &slack.dm(OWNER), None, "got1");
    assert_eq!(slack.sockets_opened(), 2);
}

#[test]
fn what_ends_the_connection_is_logged_with_its_fix() {
    let (_world, slack, mut gateway) = start();
    slack.disconnect("too_many_websockets");
    gateway.wait_for_log("too many connections. Stop other programs");
    until("the next socket", || slack.sockets_opened() == 2);
    slack.disconnect("link_disabled");
    gateway.wait_for_log("Socket Mode is off");
    until("the next socket", || slack.sockets_opened() == 3);
    slack.fail_next("auth.test", Failure::Error("token_revoked"));
    slack.drop_sockets();
    gateway.wait_for_log("refuses the bot token (token_revoked). Copy");
}

#[cfg(target_os = "linux")]
#[test]
fn nothing_is_acknowledged_until_it_is_stored_and_stop_works_meanwhile() {
    use crate::support::calls::{WAIT_FOR_GO, shell, wait_for_death};

    let (world, slack, mut gateway) = start();
    let dm = slack.dm(OWNER);
    world.provider.script([shell(WAIT_FOR_GO)]);
    slack.write(OWNER, &dm, "ask1");
    let command = world.pid_in("waiting");
    slack.wait_for_acks();
    gateway.set_disk_full(true);
    slack.write(OWNER, &dm, "!title kept");
    gateway.wait_for_log("wait until they can be stored");
    slack.write(OWNER, &dm, "!stop");
    wait_for_death(command);
    assert_eq!(slack.unacknowledged(), 2);
    gateway.set_disk_full(false);
    slack.wait_for(&dm, None, "kept");
    slack.wait_for_acks();
}
