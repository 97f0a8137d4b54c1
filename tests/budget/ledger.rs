//! Every request is recorded, and `/usage` reports it.

use serde_json::json;

use super::{GROUP, ask, charge, line_with, today, with_telegram};
use crate::support::calls::{assert_has, assert_lacks, verdict};
use crate::support::provider::{Gate, Reply};
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, World};

const PRICES: &str =
    "models.'main/worker' = { input_usd = 10, cached_usd = 1, cache_write_usd = 20, output_usd = 0 }";

#[test]
fn each_formats_counts_are_priced_alike() {
    let details = json!({"cached_tokens": 100_000, "cache_write_tokens": 50_000});
    for (api, usage) in [
        ("openai", json!({"prompt_tokens": 180_000, "prompt_tokens_details": details})),
        ("responses", json!({"input_tokens": 180_000, "input_tokens_details": details})),
        (
            "anthropic",
            json!({"input_tokens": 30_000, "cache_read_input_tokens": 100_000, "cache_creation_input_tokens": 50_000}),
        ),
    ] {
        let world = World::new();
        world.configure(&format!("{PRICES}\nproviders.main.api = '{api}'"));
        world.provider.script([Reply::say("fine").using(usage)]);
        world.say("ask1");
        // $0.30 fresh, $0.10 read from the cache and $1.00 written to it.
        assert_has(&today(&world), "about $1.40");
    }
}

#[test]
fn the_providers_figure_outranks_a_price_and_an_unknown_price_is_not_zero() {
    let world = World::new();
    world.say("ask1");
    assert_has(&today(&world), "unknown");
    assert_lacks(&world.say("/usage"), "$");

    world.configure(PRICES);
    world.provider.script([Reply::say("fine").using(json!({"cost": 0.25}))]);
    world.say("ask2");
    world.provider.script([Reply::say("fine").using(json!({"cost_in_usd_ticks": 5_000_000_000_u64}))]);
    world.say("ask3");
    assert_has(&today(&world), " $0.75, plus 1 request at an unknown price");
}

#[test]
fn the_owner_sees_models_people_and_jobs_and_others_see_their_own() {
    let world = World::new();
    let jobs = world.add_task("cron");
    let (telegram, _gateway) = with_telegram(&world);
    charge(&world.provider, 0.11);
    ask(&telegram, OWNER, OWNER, 1);
    charge(&world.provider, 0.22);
    ask(&telegram, MEMBER, MEMBER, 2);
    charge(&jobs, 0.4);
    world
        .run(&["cron", "add", "digest", "--schedule", "in 1s", "--prompt", "ask3", "--deliver", "telegram"])
        .ok();
    telegram.wait_for(OWNER, "got3");

    telegram.write(OWNER, "/usage");
    for report in [telegram.wait_for(OWNER, "This month").text, world.run(&["usage"]).ok()] {
        for (name, usd) in [
            ("Today", "0.73"),
            ("month", "0.73"),
            ("cron/helper", "0.40"),
            ("sam", "0.22"),
            ("digest", "0.40"),
        ] {
            assert_has(&line_with(&report, name), &format!("${usd}"));
        }
    }
    for (chat, user, own) in [(MEMBER, MEMBER, "$0.22"), (GROUP, OWNER, "$0.51")] {
        telegram.write_in(chat, user, "/usage");
        let report = telegram.wait_for(chat, "This month").text;
        assert_has(&line_with(&report, "Today"), own);
        assert_lacks(&report, "sam");
    }
}

#[test]
fn judges_summaries_checks_and_wasted_samples_count_but_refusals_do_not() {
    let world = World::new();
    let paid = |reply: Reply| reply.using(json!({"cost": 1}));
    let (judge, summariser) = (world.add_task("judge"), world.add_task("compress"));
    for provider in [&world.provider, &judge, &summariser] {
        charge(provider, 1.0);
    }
    world.provider.script([Reply::error(500, "Oops"), paid(Reply::say("").thinking("Hmm").at_limit())]);
    world.say("ask1");
    judge.script([paid(verdict(true, "done"))]);
    world.say("/goal Paint the shed.");
    world.say("/compress here 1");
    world.run(&["doctor"]);
    let answered = world.provider.count() - 1 + judge.count() + summariser.count();
    assert_eq!(answered, 8);
    world.run(&["sessions", "delete", "pay"]).ok();
    assert_has(&today(&world), "$8.00 (8 requests");
}

#[test]
fn a_request_that_a_crash_cut_off_still_counts_its_prompt() {
    let world = World::new();
    world.configure("models.'main/worker' = { input_usd = 1000, output_usd = 0 }");
    world.provider.script([Reply::say("never").after(&Gate::new())]);
    let terminal = world.start(&"word ".repeat(4000));
    until("the request", || world.provider.count() == 1);
    terminal.crash();
    let usd: f64 = today(&world).split(['$', '(']).nth(1).unwrap().trim().parse().unwrap();
    assert!((5.0..7.0).contains(&usd), "{usd}");
}

#[test]
fn a_stream_that_breaks_before_any_word_counts() {
    let world = World::new();
    world.provider.script([Reply::say("").cut()]);
    world.say("ask1");
    assert_has(&today(&world), "2 requests");
}

#[test]
fn the_owner_hears_of_each_doubling_once() {
    let world = World::new();
    let (telegram, _gateway) = with_telegram(&world);
    charge(&world.provider, 3.0);
    (1..=7).for_each(|number| ask(&telegram, MEMBER, MEMBER, number));
    world.settle();
    let told = telegram.screen(OWNER);
    assert_eq!(
        ["$5.00", "$10.00", "$20.00", "$"].map(|mark| told.matches(mark).count()),
        [1, 1, 1, 3],
        "{told}"
    );
    assert_lacks(&telegram.screen(MEMBER), "$");
}
