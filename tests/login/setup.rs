//! Signing in from `baton setup`.

use super::*;
use crate::onboarding::answer;
use crate::support::provider::Reply;
use crate::support::pty::Pty;

const REST: [(&str, &str); 7] = [
    ("takes over", ""),
    ("Telegram bot", ""),
    ("Discord bot", ""),
    ("Matrix homeserver", ""),
    ("Connect Slack?", ""),
    ("Daily cap", ""),
    ("Network", ""),
];

/// Where the browser is sent by the sign-in page that is shown for the `nth` time.
fn redirect(terminal: &Pty, nth: usize) -> Url {
    terminal.wait_until("the sign-in page", |screen| screen.matches("Waiting").count() == nth);
    consent(&page_in(&terminal.raw()).unwrap())
}

#[test]
fn setup_signs_in_to_chatgpt_and_asks_for_no_address_or_key() {
    let (world, accounts) = start();
    accounts.memory().denies_consent = true;
    let mut terminal = Pty::spawn(&world.command(&["setup"]));
    answer(&terminal, &[("Provider", "chatgpt")]);
    get(&redirect(&terminal, 1));
    terminal.wait_for("access_denied");
    accounts.memory().denies_consent = false;
    answer(&terminal, &[("Provider", "")]);
    terminal.type_line(redirect(&terminal, 2).as_str());
    answer(&terminal, &[("Model [m]", "")]);
    answer(&terminal, &REST);
    assert_eq!(terminal.exit_code(), 0);
    assert!(!terminal.screen().contains("API key (") && !terminal.screen().contains("Address"));

    let mut terminal = Pty::spawn(&world.command(&["setup"]));
    answer(
        &terminal,
        &[("Change the model", "y"), ("Provider", ""), ("again? [y/N]", ""), ("Model", "other")],
    );
    answer(&terminal, &REST);
    assert_eq!(terminal.exit_code(), 0);
    assert_eq!((world.say("ask1"), world.provider.last().model), ("got1".into(), "other".into()));
}

#[test]
fn setup_gets_an_openrouter_key_from_the_browser_and_later_a_new_one() {
    let (world, accounts) = start();
    let first = [("Provider", "openrouter"), ("Enter signs in", "")];
    let again = [("Change the model or its key? [Y/n]", ""), ("Provider", ""), ("Enter uses", "login")];
    for dialogue in [&first[..], &again] {
        accounts.memory().valid.clear();
        let mut terminal = Pty::spawn(&world.command(&["setup"]));
        answer(&terminal, dialogue);
        get(&redirect(&terminal, 1));
        answer(&terminal, &[("Model [m]", "")]);
        answer(&terminal, &REST);
        assert_eq!(terminal.exit_code(), 0);
        let saved = read_to_string(world.home.join(".env")).unwrap();
        assert_eq!(saved, format!("OPENROUTER_API_KEY={}\n", accounts.memory().valid[0]));
        assert_lacks(&terminal.raw(), saved.trim().split_once('=').unwrap().1);
        assert_eq!(world.say("ask1"), "got1");
    }
}

#[test]
fn a_key_from_the_browser_is_kept_even_if_the_account_has_no_credit() {
    let (world, accounts) = start();
    world.provider.script([Reply::error(402, "Insufficient credits")]);
    let terminal = Pty::spawn(&world.command(&["setup"]));
    answer(&terminal, &[("Provider", "openrouter"), ("Enter signs in", "")]);
    get(&redirect(&terminal, 1));
    answer(&terminal, &[("Model [m]", ""), ("Use it anyway?", ""), ("Provider", "")]);
    answer(&terminal, &[("Enter uses OPENROUTER_API_KEY", ""), ("Model [m]", "")]);
    terminal.wait_for("The model is openrouter/m.");
    assert_eq!([world.provider.last().key], *accounts.memory().valid);
}
