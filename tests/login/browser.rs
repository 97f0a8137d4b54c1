//! The ways in which the browser's answer comes back.

use std::io::Write;
use std::net::TcpStream;

use super::*;
use crate::support::until;

fn with_state(url: &Url, state: &str) -> Url {
    let others = url.query_pairs().filter(|(name, _)| name != "state");
    let mut changed = url.clone();
    changed.query_pairs_mut().clear().extend_pairs(others).append_pair("state", state);
    changed
}

#[test]
fn over_ssh_the_address_is_pasted_and_a_wrong_one_can_be_corrected() {
    for provider in ["openai", "openrouter"] {
        let (world, _accounts) = start();
        let (input, mut keyboard) = std::io::pipe().unwrap();
        let mut command = world.command(&["login", provider]);
        command.stdin(input);
        let login = Process::start(command);
        let page = page_of(&login);
        let redirect = consent(&page);
        write!(keyboard, "\n{page}\n").unwrap();
        until("the correction", || login.stdout().contains("That is not the address"));
        // The end of the input ends the line too.
        write!(keyboard, " {redirect}").unwrap();
        drop(keyboard);
        login.finish().ok();
        assert_eq!(world.say("ask1"), "got1");
    }
}

#[test]
fn stray_requests_and_a_wrong_state_neither_end_the_wait_nor_sign_in() {
    let (world, accounts) = start();
    let login = world.spawn(&["login", "openai"]);
    let redirect = consent(&page_of(&login));
    let connect = || TcpStream::connect(("127.0.0.1", redirect.port().unwrap())).unwrap();
    let _silent = connect();
    connect().write_all(b"\xff\x00 not HTTP\r\n\r\n").unwrap();
    for path in ["/favicon.ico", "/auth/callback", "/?code=other"] {
        assert_eq!(get(&redirect.join(path).unwrap()).status(), 404);
    }
    assert_eq!(get(&with_state(&redirect, "from-an-old-tab")).status(), 400);
    until("the warning", || login.stdout().contains("another sign-in"));
    assert!(accounts.memory().valid.is_empty());
    assert_eq!(get(&redirect).status(), 200);
    login.finish().ok();
    assert_eq!(world.say("ask1"), "got1");
}

#[test]
fn openrouters_code_counts_only_at_its_random_path() {
    let (world, _accounts) = start();
    let login = world.spawn(&["login", "openrouter"]);
    let redirect = consent(&page_of(&login));
    assert_eq!(get(&redirect.join("guessed?code=other").unwrap()).status(), 404);
    assert_eq!(get(&redirect).status(), 200);
    login.finish().ok();
}

#[test]
fn a_port_in_use_gives_way_to_a_free_one() {
    let (world, _accounts) = start();
    // Other tests' logins take the port for a moment each.
    let _holder = wait_for("port 1455", || std::net::TcpListener::bind("127.0.0.1:1455").ok());
    assert_has(&log_in(&world, "openai").ok(), "1455 is in use");
    assert_eq!(world.say("ask1"), "got1");
}

#[test]
fn the_first_program_in_browser_that_exists_gets_the_address() {
    let (world, _accounts) = start();
    let script = world.put("my browser", "printf '%s\\n' \"$1\" > opened");
    world.set_env("BROWSER", format!("no-such-browser:sh '{}'", script.display()));
    let login = world.spawn(&["login", "openai"]);
    let opened = wait_for("the browser", || world.text_of("opened").filter(|text| text.ends_with('\n')));
    assert_eq!(opened.trim(), page_of(&login).as_str());
}
