//! The three wire formats, and histories that move between them.

use serde_json::json;

use super::add_picture;
use crate::support::provider::Reply;
use crate::support::world::World;

const APIS: [&str; 3] = ["openai", "responses", "anthropic"];

#[test]
fn a_history_written_in_one_format_is_valid_in_each_other() {
    let world = World::new();
    add_picture(&world);
    let providers = APIS.map(|api| {
        let provider = world.add_provider(&format!("speaks-{api}"));
        world.configure(&format!("providers.speaks-{api}.api = '{api}'"));
        (api, provider)
    });
    for (number, place) in (1..).zip([0, 1, 2, 0, 2, 1, 0]) {
        let (api, provider) = &providers[place];
        world.say(&format!("/handoff speaks-{api}/model-{api}"));
        let calls =
            Reply::call("shell", json!({"command": "echo é"})).and_call("read_file", json!("{not json"));
        provider
            .script([calls.thinking("a secret plan"), Reply::say(format!("got{number}")).thinking("more")]);
        let run = world.run(&["-s", "pay", "-p", &format!("ask{number} @dot.png"), "--json"]);
        assert!(
            super::faults(&run.events()).is_empty() && !run.stdout.contains("secret plan"),
            "{api}: {run:#?}"
        );
        let last = provider.last();
        assert_eq!((last.asked(), last.images().len()), ((1..=number).collect(), number as usize), "{api}");
        assert_eq!(
            last.turns.iter().filter(|turn| turn.role == "tool").count(),
            2 * number as usize,
            "{api}"
        );
    }
    let usage = world.say("/usage");
    for (api, provider) in &providers {
        let requests = provider.count();
        let line = usage.lines().find(|line| line.contains(api)).unwrap();
        assert!(
            line.contains(&format!("{requests} requests"))
                && line.contains(&format!(", {} out", requests * 5)),
            "{line}"
        );
    }
}

#[test]
fn anthropic_gets_cache_marks_and_its_own_thinking_back() {
    let world = World::new();
    world.configure("providers.main = { api = 'anthropic', thinking = 2048 }");
    world.provider.script([Reply::call("shell", json!({"command": "true"})).thinking("a plan")]);
    assert_eq!(world.say("ask1"), "got1");
    let last = world.provider.last();
    assert_eq!(last.headers["x-api-key"], "secret-key-main");
    assert_eq!(last.body["thinking"]["budget_tokens"], 2048);
    assert_eq!(last.body["messages"][1]["content"][0]["thinking"], "a plan");
    assert!(last.body.to_string().contains("cache_control"));
}

#[test]
fn responses_stores_nothing_and_gets_its_reasoning_back() {
    let world = World::new();
    world.configure("providers.main.api = 'responses'");
    world.provider.script([Reply::call("shell", json!({"command": "true"})).thinking("a plan")]);
    assert_eq!(world.say("ask1"), "got1");
    let body = world.provider.last().body;
    assert_eq!(body["store"], false);
    assert_eq!(body["input"][1]["encrypted_content"], "signed-by-worker");
}

#[test]
fn reasoning_is_never_the_reply() {
    let world = World::new();
    world.provider.script([
        Reply::say("<think>a long and secret plan, in pieces</think>\n\nThe answer").thinking("more")
    ]);
    assert_eq!(world.say("ask1"), "The answer");
}

#[test]
fn a_provider_without_tools_hears_of_none_even_in_the_history() {
    let world = World::new();
    world.provider.script([Reply::call("shell", json!({"command": "echo seen"}))]);
    world.say("ask1");
    world.configure("providers.main = { tools = false, context_window = 1024 }");
    let run = world.start("ask2").finish();
    assert_eq!((run.stderr.as_str(), run.stdout.as_str()), ("", "got2\n"));
    let last = world.provider.last();
    assert!(last.tools.is_empty() && last.turns.iter().all(|turn| turn.call_ids.is_empty()));
    assert!(!last.turns[0].text.contains("tool"), "{}", last.turns[0].text);
    assert!(last.text().contains("seen") && !last.text().contains("Use your tools"));
}

/// A Chat Completions stream with these events ahead of a clean finish.
fn stream(events: &[String]) -> Reply {
    let finish = json!({"choices": [{"delta": {}, "finish_reason": "stop"}]}).to_string();
    let events = events.iter().map(String::as_str).chain([&*finish, "[DONE]"]);
    Reply::raw(200, events.map(|event| format!("data: {event}\n\n")).collect::<String>())
}

fn chunk(escaped: &str) -> String {
    format!(r#"{{"choices":[{{"delta":{{"content":"{escaped}"}}}}]}}"#)
}

#[test]
fn an_emoji_split_between_events_is_joined() {
    let world = World::new();
    world.provider.script([stream(&[chunk(r"a \\ud83d \ud83d"), "ping".into(), chunk(r"\ude00 b \ude00")])]);
    assert_eq!(world.say("ask1"), "a \\ud83d 😀 b \u{fffd}");
}

#[test]
fn an_event_that_cannot_be_read_leaves_no_hole_in_the_reply() {
    let world = World::new();
    world.provider.script([stream(&[chunk("do"), chunk(" not").replace("}]}", ""), chunk(" delete it")])]);
    let events = world.events("ask1");
    assert!(events.iter().any(|event| event["reason"] == "stream_drop"), "{events:?}");
    assert_eq!(events.last().unwrap()["text"], "got1");
}

#[test]
fn an_anthropic_stream_is_whole_only_with_its_last_event() {
    let world = World::new();
    world.configure("providers.main.api = 'anthropic'");
    let events = [
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "cut"}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
    ];
    let body = events.map(|event| format!("data: {event}\n\n")).concat();
    world.provider.script([Reply::raw(200, body).header("content-type", "text/event-stream")]);
    assert_eq!(super::healed(&world, 1), ["stream_drop retry"]);
}
