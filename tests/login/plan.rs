//! Turns on the ChatGPT plan, and whom it answers.

use super::*;
use crate::support::provider::{Format, Reply};
use crate::support::telegram::BOT_NAME;
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, STRANGER};

const GROUP: i64 = -123;

fn plan_error(status: u16, kind: &str) -> Reply {
    let error = json!({"code": format!("subscription_sharing_{kind}"), "message": "Not on this plan."});
    Reply::raw(status, json!({"error": error}).to_string())
}

#[test]
fn a_turn_with_a_tool_keeps_to_what_the_plan_takes() {
    let (world, accounts) = signed_in();
    world.configure("model.max_tokens = 500");
    world.put("note.txt", "plum");
    world.provider.script([Reply::call("read_file", json!({"path": "note.txt"}))]);
    assert_eq!(world.say("ask1"), "got1");
    assert_has(&world.provider.last().last_text(), "plum");
    assert_has(&world.run(&["doctor"]).stdout, "ok    Model     chatgpt/m");
    assert_eq!(world.provider.count(), 3);
    for request in world.provider.requests() {
        assert_eq!((request.format, &request.key), (Format::Responses, &accounts.memory().valid[0]));
        assert_eq!((&request.body["stream"], &request.body["store"]), (&json!(true), &json!(false)));
        for refused in ["max_output_tokens", "temperature"] {
            assert_eq!(request.body.get(refused), None, "{refused}");
        }
    }
}

#[test]
fn the_plans_errors_are_retried_refreshed_or_explained() {
    let (world, accounts) = signed_in();
    world.provider.script([plan_error(503, "usage_unavailable"), plan_error(401, "invalid_user")]);
    assert_eq!(world.say("ask1"), "got1");
    assert_eq!((world.provider.take_requests().len(), accounts.memory().refreshes), (3, 1));

    world.provider.answer(|_| plan_error(429, "usage_limit_exceeded"));
    assert_has(&world.start("ask2").finish().failed(1), "used up");
    assert_eq!((world.provider.count(), accounts.memory().refreshes), (1, 1));
}

#[test]
fn members_and_guests_never_spend_the_plan() {
    let (world, _accounts) = signed_in();
    let (telegram, spare) = (world.add_telegram(), world.add_provider("spare"));
    let gateway = world.gateway();
    let ask_in_group = |user, text| telegram.write_in(GROUP, user, &format!("@{BOT_NAME} {text}"));
    telegram.write_in(GROUP, OWNER, "/open");
    ask_in_group(OWNER, "ask1");
    telegram.wait_for(GROUP, "got1");

    telegram.write(MEMBER, "ask2");
    telegram.wait_for(MEMBER, "only the owner");
    ask_in_group(STRANGER, "ask3");
    telegram.wait_for(GROUP, "only the owner");
    assert_eq!(world.provider.count(), 1);

    world.settle();
    gateway.crash();
    world.configure("model.fallback_chain = ['spare/m']");
    let _gateway = world.gateway();
    telegram.write(MEMBER, "ask4");
    telegram.wait_for(MEMBER, "got4");
    ask_in_group(STRANGER, "ask5");
    telegram.wait_for(GROUP, "got5");
    assert_eq!((world.provider.count(), spare.count()), (1, 2));

    ask_in_group(OWNER, "ask6");
    telegram.wait_for(GROUP, "got6");
    assert_eq!((world.provider.count(), spare.count()), (2, 2));
}

#[test]
fn a_members_handoff_job_and_summary_do_not_reach_the_plan() {
    let (world, _accounts) = signed_in();
    let (telegram, _spare) = (world.add_telegram(), world.add_provider("spare"));
    world.configure(
        "model.default = 'spare/m'\ntasks.cron.model = 'chatgpt/m'\ntasks.compress.model = 'chatgpt/m'",
    );
    let _gateway = world.gateway();
    let long = "word ".repeat(700);
    let texts = (1..=6).map(|n| format!("ask{n} {long}"));
    let commands = ["/compress", "/cron add tick --schedule @yearly --prompt ask7", "/cron run tick"];
    for text in texts.chain(commands.map(String::from)).chain(["/handoff chatgpt/m".into(), "ask8".into()]) {
        let before = telegram.messages(MEMBER).len();
        telegram.write(MEMBER, &text);
        until("an answer", || telegram.messages(MEMBER).len() > before);
        world.settle();
    }
    assert_eq!(world.provider.count(), 0);
    for answered in ["Summarised", "got7", "only the owner"] {
        telegram.wait_for(MEMBER, answered);
    }
}

#[test]
fn a_provider_of_ones_own_that_is_named_chatgpt_is_not_the_plan() {
    let world = World::new();
    world.use_preset("chatgpt", "m");
    assert_eq!(world.say("ask1"), "got1");
    let request = world.provider.last();
    assert_eq!((request.format, &*request.key), (Format::Chat, "secret-key-chatgpt"));
    assert_has(&world.run(&["login", "openai"]).failed(2), "another name");
}
