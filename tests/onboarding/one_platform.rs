//! `baton setup PLATFORM`, and a platform whose settings are incomplete.

use std::fs::read_to_string;

use super::{answer, code_for};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::chat::{ChatPlatform, Place};
use crate::support::matrix::{BOT, PASSWORD};
use crate::support::pty::Pty;
use crate::support::slack;
use crate::support::world::{OWNER, World};

const DIRECT: &Place = &Place::Direct(OWNER);

/// Sends the line that setup shows, and checks that the owner is then served. Gives all that was shown.
fn pair(world: &World, mut terminal: Pty, chat: &dyn ChatPlatform, label: &str) -> String {
    let line = format!("!pair {}", code_for(&terminal, label));
    assert_has(&terminal.screen(), &line);
    chat.say(OWNER, DIRECT, &line);
    assert_eq!(terminal.exit_code(), 0);
    let _gateway = world.gateway();
    chat.say(OWNER, DIRECT, "ask1");
    chat.wait_to_show(DIRECT, "got1");
    terminal.raw()
}

#[test]
fn matrix_trades_a_password_for_a_token_and_keeps_only_that() {
    let world = World::new();
    let matrix = world.add_matrix();
    ["matrix", "users.owner.matrix"].into_iter().for_each(|key| world.unset(key));
    let (terminal, name) = (Pty::spawn(&world.command(&["setup", "Matrix"])), matrix.name(BOT));
    answer(&terminal, &[("homeserver", "not an address"), ("homeserver", matrix.url())]);
    answer(&terminal, &[("user name", &name), ("password", "wrong-guess")]);
    assert_lacks(&read_to_string(world.config_path()).unwrap(), "homeserver");
    answer(&terminal, &[("homeserver", ""), ("user name", &name), ("password", PASSWORD)]);

    let shown = pair(&world, terminal, &matrix, "Matrix");
    let variables = read_to_string(world.home.join(".env")).unwrap();
    assert_has(&variables, "MATRIX_ACCESS_TOKEN");
    assert_lacks(&shown, &matrix.token(BOT));
    for text in [shown, variables, read_to_string(world.config_path()).unwrap()] {
        assert_lacks(&text, PASSWORD);
    }
}

#[test]
fn slack_prints_its_manifest_and_notices_swapped_tokens() {
    let world = World::new();
    let slack = world.add_slack();
    ["slack.token", "slack.app_token", "users.owner.slack"].into_iter().for_each(|key| world.unset(key));
    let terminal = Pty::spawn(&world.command(&["setup", "slack"]));
    answer(&terminal, &[("Slack bot", slack::APP_TOKEN), ("Slack app", slack::TOKEN)]);
    answer(&terminal, &[("Slack bot", slack::TOKEN), ("Slack app", slack::APP_TOKEN)]);

    let shown = pair(&world, terminal, &slack, "Slack");
    let manifest = &shown[shown.find("\n{").unwrap()..shown.rfind("\n}").unwrap() + 2];
    let manifest: serde_json::Value = serde_json::from_str(manifest).unwrap();
    assert_eq!(manifest["settings"]["socket_mode_enabled"], true);
    assert_lacks(&shown, "secret-");
}

#[test]
fn an_api_url_that_is_no_web_address_is_refused_with_its_fix() {
    for setting in ["discord.api_url = '127.0.0.1:9'", "telegram.api_url = 'http://'"] {
        let world = World::new();
        world.configure(setting);
        assert_has(&world.run(&["gateway"]).failed(2), "starts with http:// or https://");
    }
}

#[test]
fn a_platform_that_lacks_a_setting_stays_off_and_says_which() {
    let world = World::new();
    world.configure(
        "matrix.token = 'secret-1234'\nslack = { token = 'xoxb-secret', api_url = 'http://127.0.0.1:9' }",
    );
    let (report, mut gateway) = (world.run(&["doctor"]).stdout, world.spawn(&["gateway"]));
    for key in ["matrix.homeserver", "slack.app_token"] {
        assert_has(&report, key);
        gateway.wait_for_log(key);
    }
    assert_has(&world.run(&["setup", "signal"]).failed(2), "matrix, slack");
}
