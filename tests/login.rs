//! `baton login`, and what becomes of a sign-in afterwards.

mod accounts;
mod browser;
mod plan;
mod refresh;
mod setup;

use std::fs::read_to_string;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::json;
use url::Url;

use crate::support::calls::{assert_has, assert_lacks};
use crate::support::server::RUNTIME;
use crate::support::wait_for;
use crate::support::world::{Process, Run, World};
use accounts::Accounts;

/// A world with no default model, whose provider stands in for the APIs of both services.
fn start() -> (World, Accounts) {
    let world = World::new();
    let accounts = Accounts::start(&world.provider);
    for name in ["chatgpt", "openrouter"] {
        let (api, auth) = (world.provider.url(), accounts.url());
        world.configure(&format!("providers.{name} = {{ base_url = '{api}', auth_url = '{auth}' }}"));
    }
    world.unset("model.default");
    (world, accounts)
}

fn signed_in() -> (World, Accounts) {
    let (world, accounts) = start();
    log_in(&world, "openai").ok();
    (world, accounts)
}

/// The last address that `output` asks the user to open.
fn page_in(output: &str) -> Option<Url> {
    let (_, rest) = output.rsplit_once("to sign in:")?;
    rest.split_once("Waiting")?.0.split_whitespace().next()?.parse().ok()
}

fn page_of(login: &Process) -> Url {
    wait_for("the address of the sign-in page", || page_in(&login.stdout()))
}

fn get(url: &Url) -> reqwest::Response {
    let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    RUNTIME.block_on(async { client.build().unwrap().get(url.clone()).send().await.unwrap() })
}

/// Where the sign-in page sends the browser.
fn consent(page: &Url) -> Url {
    get(page).headers()["location"].to_str().unwrap().parse().unwrap()
}

/// With a browser on this machine, and standard input closed.
fn log_in(world: &World, provider: &str) -> Run {
    let login = world.spawn(&["login", provider]);
    assert_eq!(get(&consent(&page_of(&login))).status(), 200);
    let run = login.finish();
    assert_lacks(&format!("{run:?}"), "secret-");
    run
}

fn credential_file(world: &World) -> PathBuf {
    world.home.join("credentials/chatgpt.json")
}

fn mode_of(path: PathBuf) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn openrouter_gives_a_key_that_is_saved_used_and_removed() {
    let (world, accounts) = start();
    let env_file = world.home.join(".env");
    std::fs::write(&env_file, "# Mine\nOTHER=1\n").unwrap();
    assert_has(&log_in(&world, "OpenRouter").ok(), "The model is openrouter/m.");
    let key = accounts.memory().valid[0].clone();
    assert_eq!(read_to_string(&env_file).unwrap(), format!("# Mine\nOTHER=1\nOPENROUTER_API_KEY={key}\n"));
    assert_eq!(mode_of(env_file.clone()), 0o600);
    assert_eq!((world.say("ask1"), world.provider.last().key), ("got1".into(), key));

    world.run(&["login", "openrouter", "--logout"]).ok();
    assert_eq!(read_to_string(&env_file).unwrap(), "# Mine\nOTHER=1\nOPENROUTER_API_KEY=\n");
    assert_has(&world.run(&["login", "openrouter", "--logout"]).ok(), "There is no OPENROUTER_API_KEY");
}

#[test]
fn a_login_leaves_a_chosen_model_alone_and_warns_of_a_key_that_outranks_it() {
    let (world, _accounts) = start();
    world.configure("model.default = 'main/worker'\nproviders.openrouter.api_key = 'older-key'");
    let settings = read_to_string(world.config_path()).unwrap();
    let said = log_in(&world, "openrouter").ok();
    assert_has(&said, "/model openrouter/m");
    assert_has(&said, "[providers.openrouter]");
    assert_eq!(read_to_string(world.config_path()).unwrap(), settings);
}

#[test]
fn chatgpt_answers_with_a_model_of_the_plan_and_its_token_is_private() {
    let (world, accounts) = start();
    world.provider.models([json!({"slug": "plan-model"})]);
    assert_has(&log_in(&world, "chatgpt").ok(), "The model is chatgpt/plan-model.");
    assert_eq!(world.say("ask1"), "got1");
    let request = world.provider.last();
    assert_eq!((&*request.model, &request.key), ("plan-model", &accounts.memory().valid[0]));
    assert_eq!(accounts.memory().refreshes, 0);
    assert_eq!((mode_of(credential_file(&world)), mode_of(world.home.join("credentials"))), (0o600, 0o700));

    let file = credential_file(&world);
    assert_has(&world.call("read_file", json!({"path": file})), "off limits");
    let printed = world.shell(&format!("cat {}", file.display()));
    assert_lacks(&printed, "host_id");
    // A copy that the owner made is readable, but its tokens are masked.
    world.put("copy.json", read_to_string(&file).unwrap());
    let copy = world.call("read_file", json!({"path": "copy.json"}));
    assert_has(&copy, "host_id");
    assert_lacks(&copy, "secret-");
}

#[test]
fn the_client_id_lasts_until_a_sign_out_and_the_host_id_for_good() {
    let (world, accounts) = signed_in();
    log_in(&world, "openai").ok();
    let live = accounts.memory().refresh_tokens.len();
    assert_has(&world.run(&["login", "openai", "--logout"]).ok(), "Signed out of ChatGPT");
    assert_eq!(accounts.memory().refresh_tokens.len(), live - 1);
    assert_lacks(&read_to_string(credential_file(&world)).unwrap(), "secret-");
    assert_has(&world.start("ask1").finish().failed(1), "baton login openai");
    assert_eq!(world.provider.count(), 0);
    assert_has(&world.run(&["login", "openai", "--logout"]).ok(), "not signed in");

    log_in(&world, "openai").ok();
    assert_has(&world.say("ask2"), "got2");
    let visits = accounts.memory().visits.clone();
    let clients: Vec<_> = visits.iter().map(|visit| &visit["client_id"]).collect();
    assert_eq!(clients, ["dynamic_agent_client", "oaiapp_0", "dynamic_agent_client"]);
    assert_eq!(visits[0]["ext_agent_host_id"], visits[2]["ext_agent_host_id"]);
    assert_ne!(visits[0]["state"], visits[2]["state"]);
}

#[test]
fn a_sign_out_deletes_the_tokens_even_if_openai_is_down() {
    let (world, accounts) = signed_in();
    accounts.memory().failure = Some((503, "server_error"));
    let said = world.run(&["login", "openai", "--logout"]).ok();
    assert_has(&said, "did not confirm");
    assert_lacks(&(said + &read_to_string(credential_file(&world)).unwrap()), "secret-");
}

#[test]
fn a_failed_sign_in_says_why_and_changes_nothing() {
    let (world, accounts) = signed_in();
    let files = || [credential_file(&world), world.config_path()].map(|file| read_to_string(file).unwrap());
    let before = files();
    accounts.memory().withholds_plan = true;
    assert_has(&log_in(&world, "openai").failed(1), "your ChatGPT plan");
    accounts.memory().failure = Some((400, "invalid_grant"));
    for provider in ["openai", "openrouter"] {
        assert_has(&log_in(&world, provider).failed(1), "invalid_grant: Cannot take [secret]");
    }
    accounts.memory().denies_consent = true;
    for provider in ["openai", "openrouter"] {
        assert_has(&log_in(&world, provider).failed(1), "You said no (access_denied)");
    }
    assert_eq!(files(), before);
    assert!(!world.home.join(".env").exists());
}

#[test]
fn signing_in_again_mends_a_damaged_file() {
    let (world, _accounts) = signed_in();
    std::fs::write(credential_file(&world), r#"{"tokens": "secret-half"#).unwrap();
    let said = world.start("ask1").finish().failed(1);
    assert_has(&said, "baton login openai");
    assert_lacks(&said, "secret-");
    log_in(&world, "openai").ok();
    assert_has(&world.say("ask2"), "got2");
}

#[test]
fn other_providers_are_told_what_to_do_instead() {
    let world = World::new();
    for (provider, fix) in [
        ("anthropic", "ANTHROPIC_API_KEY"),
        ("ollama", "needs no sign-in"),
        ("openruter", "Did you mean `openrouter`?"),
        ("main", "`baton setup`"),
        ("", "`openrouter`, or `openai`"),
    ] {
        assert_has(&world.run(&["login", provider]).failed(2), fix);
    }
}
