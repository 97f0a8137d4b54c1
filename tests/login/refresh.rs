//! Keeping the ChatGPT sign-in alive. The fake fails any test that uses a refresh token twice.

use std::time::{SystemTime, UNIX_EPOCH};

use rustix::process::Signal;
use serde_json::Value;

use super::*;
use crate::support::until;
use crate::support::world::OWNER;

/// Ages the saved token of an hour.
fn leave_seconds(world: &World, seconds: i64) {
    let mut saved: Value = serde_json::from_str(&read_to_string(credential_file(world)).unwrap()).unwrap();
    let end = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64 + seconds * 1000;
    saved["tokens"]["issued_at"] = json!(end - 3_600_000);
    saved["tokens"]["expires_at"] = json!(end);
    std::fs::write(credential_file(world), saved.to_string()).unwrap();
}

fn expire(world: &World, accounts: &Accounts) {
    leave_seconds(world, -1);
    accounts.memory().valid.clear();
}

#[test]
fn a_token_is_refreshed_before_it_expires_and_after_a_401() {
    let (world, accounts) = signed_in();
    leave_seconds(&world, 90);
    assert_eq!(world.say("ask1"), "got1");
    assert_eq!(world.provider.last().key, accounts.memory().valid[1]);
    assert_eq!(world.say("ask2"), "got2");
    assert_eq!((accounts.memory().refreshes, world.provider.count()), (1, 2));

    accounts.memory().valid.clear();
    assert_eq!(world.say("ask3"), "got3");
    assert_eq!((accounts.memory().refreshes, world.provider.count()), (2, 4));
}

#[cfg(target_os = "linux")]
#[test]
fn processes_that_need_a_token_at_once_share_one_refresh() {
    let (world, accounts) = signed_in();
    world.say("hello");
    let is_at_the_lock = |process: &Process| {
        let open = std::fs::read_dir(format!("/proc/{}/fd", process.pid())).unwrap().flatten();
        open.flat_map(|file| file.path().read_link()).any(|path| path.ends_with("credential-chatgpt"))
    };
    // The token is first past its time, and then only refused.
    for round in 1..=2 {
        leave_seconds(&world, if round == 1 { -1 } else { 3000 });
        accounts.memory().valid.clear();
        accounts.memory().holds_refreshes.send_replace(true);
        let chats: Vec<_> = (1..=5).map(|n| world.spawn(&["-p", &format!("ask{n}")])).collect();
        until("every process to want the lock", || chats.iter().all(is_at_the_lock));
        accounts.memory().holds_refreshes.send_replace(false);
        for (n, chat) in (1..).zip(chats) {
            assert_eq!(chat.finish().ok(), format!("got{n}"));
        }
        assert_eq!(accounts.memory().refreshes, round);
    }
}

#[test]
fn a_turn_that_is_stopped_in_the_middle_of_a_refresh_keeps_the_sign_in() {
    let (world, accounts) = signed_in();
    let telegram = world.add_telegram();
    let gateway = world.gateway();
    expire(&world, &accounts);
    accounts.memory().holds_refreshes.send_replace(true);
    telegram.write(OWNER, "ask1");
    until("the refresh", || accounts.memory().refreshes == 1);
    telegram.write(OWNER, "/stop");
    until("the turn to end", || world.number("SELECT count(*) FROM inbox") == 0);
    accounts.memory().holds_refreshes.send_replace(false);
    telegram.write(OWNER, "ask2");
    telegram.wait_for(OWNER, "got2");
    assert_eq!(accounts.memory().refreshes, 1);
    assert_lacks(&gateway.log(), "secret-");
}

/// A chat whose refresh has reached the server, which holds back its answer.
fn chat_in_mid_refresh(world: &World, accounts: &Accounts) -> Process {
    expire(world, accounts);
    accounts.memory().holds_refreshes.send_replace(true);
    let chat = world.start("ask1");
    until("the refresh", || accounts.memory().refreshes == 1);
    chat
}

#[test]
fn a_process_that_is_told_to_end_saves_its_refresh_first() {
    let (world, accounts) = signed_in();
    let chat = chat_in_mid_refresh(&world, &accounts);
    chat.signal(Signal::INT);
    until("the turn to end", || world.number("SELECT count(*) FROM inbox") == 0);
    // Closing the store is the last thing before the exit.
    until("the store to close", || !world.home.join("state.db-wal").exists());
    accounts.memory().holds_refreshes.send_replace(false);
    chat.finish();
    assert_has(&world.say("ask2"), "got2");
    assert_eq!(accounts.memory().refreshes, 1);
}

#[test]
fn a_crash_before_the_refresh_token_is_spent_loses_nothing() {
    let (world, accounts) = signed_in();
    accounts.memory().failure = Some((503, "server_error"));
    chat_in_mid_refresh(&world, &accounts).crash();
    accounts.memory().failure = None;
    accounts.memory().holds_refreshes.send_replace(false);
    assert_has(&world.say("ask2"), "got2");
    assert_eq!(accounts.memory().refreshes, 2);
}

#[test]
fn a_crash_that_loses_the_new_tokens_ends_in_advice_to_sign_in() {
    let (world, accounts) = signed_in();
    chat_in_mid_refresh(&world, &accounts).crash();
    accounts.memory().expects_reuse = true;
    accounts.memory().holds_refreshes.send_replace(false);
    let said = world.run(&["-p", "ask2"]).failed(1);
    assert_has(&said, "This token has been used");
    assert_has(&said, "baton login openai");
    log_in(&world, "openai").ok();
    assert_has(&world.say("ask3"), "got3");
    assert_eq!(accounts.memory().refreshes, 2);
}

#[test]
fn an_outage_of_the_sign_in_server_is_waited_out() {
    let (world, accounts) = signed_in();
    accounts.memory().failure = Some((503, "server_error"));
    leave_seconds(&world, 90);
    assert_eq!(world.say("ask1"), "got1", "the old token still works");

    expire(&world, &accounts);
    let telegram = world.add_telegram();
    let gateway = world.gateway();
    telegram.write(OWNER, "ask2");
    until("several tries", || accounts.memory().refreshes >= 4);
    accounts.memory().failure = None;
    telegram.wait_for(OWNER, "got2");
    assert_has(&gateway.log(), "could not be refreshed");
    assert_lacks(&gateway.log(), "secret-");
}

#[test]
fn a_refresh_that_cannot_connect_keeps_the_sign_in() {
    let (world, accounts) = signed_in();
    expire(&world, &accounts);
    // Bound but not listening, so that connections are refused.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    world.configure(&format!("providers.chatgpt.auth_url = 'http://{}'", closed.local_addr().unwrap()));
    assert_has(&world.run(&["doctor"]).stdout, "could not be reached");
    world.configure(&format!("providers.chatgpt.auth_url = '{}'", accounts.url()));
    assert_eq!(world.say("ask1"), "got1");
}

#[test]
fn a_dead_refresh_token_is_tried_once_and_a_new_login_reaches_a_running_gateway() {
    for (code, client) in [("refresh_token_expired", "oaiapp_0"), ("invalid_client", "dynamic_agent_client")]
    {
        let (world, accounts) = signed_in();
        let telegram = world.add_telegram();
        let gateway = world.gateway();
        accounts.memory().valid.clear();
        accounts.memory().failure = Some((401, code));
        telegram.write(OWNER, "ask1");
        telegram.wait_for(OWNER, "baton login openai");
        assert_has(&world.start("hello").finish().failed(1), "baton login openai");
        assert_eq!(accounts.memory().refreshes, 1);

        accounts.memory().failure = None;
        log_in(&world, "openai").ok();
        assert_eq!(accounts.memory().visits[1]["client_id"], client);
        telegram.write(OWNER, "ask2");
        telegram.wait_for(OWNER, "got2");
        assert_lacks(&gateway.log(), "secret-");
    }
}

#[test]
fn a_snapshot_neither_holds_a_token_nor_brings_back_a_used_one() {
    let (world, accounts) = signed_in();
    world.say("ask1");
    world.run(&["snapshot", "create", "before"]).ok();
    expire(&world, &accounts);
    world.say("ask2");
    world.run(&["snapshot", "restore", "before"]).ok();
    expire(&world, &accounts);
    assert_eq!(world.say("ask3"), "got3");
    let copies = ignore::WalkBuilder::new(world.home.join("snapshots")).standard_filters(false).build();
    let copies: Vec<_> = copies.flatten().flat_map(|file| std::fs::read(file.path())).collect();
    assert!(!copies.is_empty());
    assert!(copies.iter().all(|bytes| !String::from_utf8_lossy(bytes).contains("secret-refresh")));
}
