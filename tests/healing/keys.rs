//! Refreshing and rotating keys, and the cooldowns that all processes share.

use super::{add_spare, healed};
use crate::support::calls::assert_has;
use crate::support::provider::{Provider, Reply, echo};
use crate::support::until;
use crate::support::world::{OWNER, World};

fn without_a_key() -> World {
    let world = World::new();
    world.unset("providers.main.api_key");
    world
}

fn keys_used(world: &World) -> Vec<String> {
    world.provider.take_requests().into_iter().map(|request| request.key).collect()
}

#[test]
fn a_pool_is_used_in_order_and_spent_keys_rest() {
    let world = without_a_key();
    world.configure("providers.main.api_keys = ['key-expired', 'key-broke', 'key-busy', 'key-good']");
    world.provider.answer(|request| match &*request.key {
        "key-expired" => Reply::error(401, "Incorrect API key"),
        "key-broke" => Reply::error(402, "Payment required"),
        "key-busy" => Reply::error(429, "Rate limit reached").header("retry-after", 300),
        _ => echo(request),
    });
    assert_eq!(healed(&world, 1), ["auth rotate", "billing rotate", "rate_limit rotate"]);
    assert!(healed(&world, 2).is_empty());
    assert_eq!(keys_used(&world), ["key-expired", "key-broke", "key-busy", "key-good", "key-good"]);
    assert!(world.say("/status").contains("a key is on cooldown"));
    let stored = std::fs::read(world.home.join("state.db")).unwrap();
    assert!(!String::from_utf8_lossy(&stored).contains("key-expired"));
}

#[test]
fn a_refused_key_is_fetched_again_from_its_command() {
    let world = without_a_key();
    let token = world.root.join("token");
    std::fs::write(&token, "old-token\n").unwrap();
    world.configure(&format!("providers.main.api_key_command = 'cat {}'", token.display()));
    world.provider.answer(move |request| {
        std::fs::write(&token, "new-token\n").unwrap();
        if request.key == "new-token" { echo(request) } else { Reply::error(401, "Token expired") }
    });
    assert_eq!(healed(&world, 1), ["auth refresh"]);
}

#[test]
fn a_parked_turn_takes_up_a_key_that_is_mended_in_the_env_file() {
    let world = without_a_key();
    world.configure("providers.main.api_key_env = 'MAIN_KEY'");
    std::fs::write(world.home.join(".env"), "MAIN_KEY=old-token\n").unwrap();
    world.provider.require_key("new-token");
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    telegram.write(OWNER, "ask1");
    telegram.wait_for(OWNER, "Put a working key in MAIN_KEY");
    std::fs::write(world.home.join(".env"), "MAIN_KEY=new-token\n").unwrap();
    telegram.wait_for(OWNER, "got1");
}

#[test]
fn no_process_hits_a_spent_bucket_again_and_the_primary_comes_back() {
    let world = World::new();
    let spare = add_spare(&world);
    world.provider.script([Reply::error(429, "Rate limit reached").header("retry-after", 300)]);
    assert_eq!(healed(&world, 1), ["rate_limit fallback"]);
    let run = world.run(&["-p", "ask2"]);
    assert!(run.stderr.contains("Answered by spare/other."), "{run:#?}");
    assert_eq!((world.provider.count(), spare.count()), (1, 2));

    let world = World::new();
    let _spare = add_spare(&world);
    world.provider.script([Reply::error(429, "Rate limit reached").header("retry-after", 1)]);
    until("the primary to be used again", || world.say("ask1") == "got1" && world.provider.count() == 2);
}

#[test]
fn nous_portals_hourly_reset_rests_every_model() {
    let world = World::new();
    let nous = world.add_provider("nous");
    world.configure("model = { default = 'nous/large', fallback_chain = ['nous/small', 'main/worker'] }");
    let spent = Reply::error(429, "Too many requests")
        .header("x-ratelimit-remaining-requests-1h", 0)
        .header("x-ratelimit-reset-requests-1h", 1800)
        .header("x-ratelimit-reset-requests", 20);
    nous.answer(move |_| spent.clone());
    assert_eq!(healed(&world, 1), ["rate_limit fallback"]);
    assert_eq!(nous.count(), 1);
    assert!(world.say("/status").contains("on cooldown for 29 min"));
}

#[test]
fn a_key_in_the_base_url_is_masked_too() {
    let world = World::new();
    world.configure(&format!(
        "providers.main.base_url = '{}?api-key=secret-in-the-url'",
        world.provider.url()
    ));
    world.provider.script([Reply::error(400, "Malformed request to /v1?api-key=secret-in-the-url")]);
    assert!(world.start("ask1").finish().failed(1).contains("api-key=[secret]"));
}

#[test]
fn a_redirect_to_another_server_gets_no_key_and_is_named() {
    let world = World::new();
    let other = Provider::start();
    let moved = format!("{}/chat/completions", other.url());
    world.provider.answer(move |_| Reply::raw(307, "").header("location", &moved));
    let advice = world.run(&["-p", "ask1"]).failed(1);
    assert_has(&advice, &format!("redirected to {}", other.url().trim_end_matches("/v1")));
    assert_has(&advice, "base_url");
    assert_eq!(other.count(), 0);
}

#[test]
fn a_redirect_within_the_server_is_followed_with_the_key() {
    let world = World::new();
    world.provider.script([Reply::raw(307, "").header("location", "/v1/chat/completions")]);
    assert!(healed(&world, 1).is_empty());
    assert_eq!(keys_used(&world), ["secret-key-main"; 2]);
}
