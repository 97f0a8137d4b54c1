//! `web_search` through the model provider's own tool.

use std::time::Duration;

use serde_json::{Value, json};

use super::{search, spent};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::provider::{Format, Gate, Reply, Request};
use crate::support::until;
use crate::support::world::World;

const URL: &str = "https://ferries.example/times";

fn stream(events: impl IntoIterator<Item = Value>) -> Reply {
    let body: String = events.into_iter().map(|event| format!("data: {event}\n\n")).collect();
    Reply::raw(200, body).header("content-type", "text/event-stream")
}

/// Each block is given as it starts, with its deltas.
fn anthropic(blocks: Vec<(Value, Vec<Value>)>, stop_reason: &str, searches: u32) -> Reply {
    let mut events = vec![json!({"type": "message_start", "message": {"usage": {"input_tokens": 50}}})];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let usage = json!({"input_tokens": 9000, "output_tokens": 100, "server_tool_use": {"web_search_requests": searches}});
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}));
    stream(events.into_iter().chain([json!({"type": "message_stop"})]))
}

fn searching(content: Value) -> Vec<(Value, Vec<Value>)> {
    let pieces = ["{\"query\": \"fer", "ries\"}"]
        .map(|piece| json!({"type": "input_json_delta", "partial_json": piece}));
    vec![
        (json!({"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {}}), pieces.into()),
        (json!({"type": "web_search_tool_result", "tool_use_id": "srv_1", "content": content}), vec![]),
    ]
}

fn responses(searches: u32) -> Reply {
    let call = |id: u32, action| json!({"type": "web_search_call", "id": id.to_string(), "status": "completed", "action": {"type": action}});
    let citation = json!({"type": "url_citation", "url": URL, "title": "Timetable"});
    let text = json!({"type": "output_text", "text": "They run hourly.", "annotations": [citation]});
    let calls = (0..searches).map(|id| call(id, "search")).chain([call(99, "open_page")]);
    let output: Vec<_> = calls.chain([json!({"type": "message", "content": [text]})]).collect();
    let done = output.iter().map(|item| json!({"type": "response.output_item.done", "item": item}));
    let response = json!({"output": output, "usage": {"input_tokens": 9000, "output_tokens": 100}});
    stream(done.chain([json!({"type": "response.completed", "response": response})]))
}

fn chat(delta: Value, usage: Value) -> Reply {
    let end = json!({"choices": [{"delta": {"content": "They run hourly."}, "finish_reason": "stop"}], "usage": usage});
    stream([json!({"choices": [{"delta": delta}]}), end])
}

/// The result of a search that gets these replies, and its requests.
fn search_with(world: &World, replies: impl IntoIterator<Item = Reply>) -> (String, Vec<Request>) {
    world.provider.take_requests();
    world
        .provider
        .script([Reply::call("web_search", json!({"query": "ferries"}))].into_iter().chain(replies));
    world.say("PRIVATE-TALK");
    let requests = world.provider.requests().into_iter().filter(|request| request.tools.is_empty());
    (world.tool_result(), requests.collect())
}

#[test]
fn a_search_that_anthropic_pauses_is_continued_and_counted_whole() {
    let world = World::new();
    world.use_preset("anthropic", "some-model");
    world.configure("models.'anthropic/some-model' = { input_usd = 1, output_usd = 1 }");
    let results = json!([
        {"type": "web_search_result", "url": "https://other.example/", "title": "Other", "encrypted_content": "SEALED"},
        {"type": "web_search_result", "url": URL, "title": "Timetable", "encrypted_content": "SEALED"},
    ]);
    let citation = json!({"type": "web_search_result_location", "url": URL, "title": "Timetable", "cited_text": "On the hour"});
    let deltas = vec![
        json!({"type": "citations_delta", "citation": citation}),
        json!({"type": "text_delta", "text": "They run hourly."}),
    ];
    let answer = vec![(json!({"type": "text", "text": ""}), deltas)];
    let (found, requests) = search_with(
        &world,
        [anthropic(searching(results.clone()), "pause_turn", 2), anthropic(answer, "end_turn", 0)],
    );
    assert_eq!(
        found,
        format!("They run hourly.\n\n1. Timetable\n{URL}\nOn the hour\n\n2. Other\nhttps://other.example/")
    );
    assert_eq!(requests[0].body["tools"][0]["type"], "web_search_20250305");
    assert_lacks(&requests[0].text(), "PRIVATE-TALK");
    let sent_back = &requests[1].body["messages"][1]["content"];
    assert_eq!((&sent_back[0]["input"], &sent_back[1]["content"]), (&json!({"query": "ferries"}), &results));
    assert_lacks(&world.provider.last().body.to_string(), "SEALED");
    assert_eq!(spent(&world, "anthropic/web_search"), 20_000);
    assert_eq!(world.number("SELECT sum(usd) / 1000 FROM requests WHERE input = 9000"), 18_200);
}

#[test]
fn the_other_providers_search_in_their_own_ways() {
    let annotation = json!({"type": "url_citation", "url_citation": {"url": URL, "title": "Timetable"}});
    let executed = json!({"index": 0, "type": "browser_search", "search_results": {"results": [{"url": URL, "title": "Timetable"}]}});
    let usage = json!({"prompt_tokens": 9000, "completion_tokens": 100});
    let with_cost = json!({"prompt_tokens": 9000, "completion_tokens": 100, "cost": 0.03});
    for (preset, model, tool, format, reply, fee) in [
        ("openai", "some-model", "web_search", Format::Responses, responses(2), 20_000),
        ("azure", "some-model", "web_search", Format::Responses, responses(1), 10_000),
        ("xai", "some-model", "web_search", Format::Responses, responses(1), 10_000),
        (
            "openrouter",
            "some/model",
            "openrouter:web_search",
            Format::Chat,
            chat(json!({"annotations": [annotation]}), with_cost),
            0,
        ),
        (
            "groq",
            "openai/gpt-oss-120b",
            "browser_search",
            Format::Chat,
            chat(json!({"executed_tools": [executed]}), usage),
            10_000,
        ),
    ] {
        let world = World::new();
        world.use_preset(preset, model);
        let (found, requests) = search_with(&world, [reply]);
        assert_eq!(found, format!("They run hourly.\n\n1. Timetable\n{URL}"), "{preset}");
        assert_eq!((requests[0].format, &requests[0].body["tools"][0]["type"]), (format, &json!(tool)));
        assert_eq!(spent(&world, &format!("{preset}/web_search")), fee, "{preset}");
        assert_eq!(world.number("SELECT count(*) FROM requests WHERE input = 9000"), 1);
    }
}

#[test]
fn what_was_not_searched_is_no_result_and_costs_no_fee() {
    let world = World::new();
    world.use_preset("anthropic", "some-model");
    let error = json!({"type": "web_search_tool_result_error", "error_code": "unavailable"});
    for (reply, wanted) in [
        (Reply::say("From memory: hourly."), "without searching"),
        (anthropic(searching(error), "end_turn", 0), "unavailable"),
        (Reply::error(400, "Web search is not enabled for this organization"), "[search]"),
    ] {
        let (told, _) = search_with(&world, [reply]);
        assert_has(&told, wanted);
        assert_lacks(&told, "hourly");
    }
    assert_eq!(spent(&world, "anthropic/web_search"), 0);
}

#[test]
fn a_spare_model_or_a_named_one_searches_for_a_model_that_cannot() {
    let world = World::new();
    let (first, second, named) =
        (world.add_provider("xai"), world.add_provider("openai"), world.add_provider("proxy"));
    world.configure("model.fallback_chain = ['xai/some-model', 'openai/some-model']");
    first.answer(|_| Reply::error(503, "Overloaded"));
    second.script([responses(1)]);
    assert_has(&search(&world, "ferries"), URL);
    assert_eq!((first.count(), second.count()), (2, 1));

    world.configure("search.model = 'proxy/cheap'");
    named.script([responses(1)]);
    assert_has(&search(&world, "ferries"), URL);
    assert_eq!((second.count(), &*named.last().model), (1, "cheap"));
}

#[test]
fn a_search_is_counted_before_it_is_sent_and_refused_at_a_cap() {
    let (world, gate) = (World::new(), Gate::new());
    let searcher = world.add_provider("openai");
    world.configure("search = { model = 'openai/some-model', usd = 0.6 }\nbudget.daily_usd = 1");
    searcher.script([responses(1).after(&gate)]);
    let call = Reply::call("web_search", json!({"query": "ferries"}));
    world.provider.script([call]);
    let turn = world.start("ask1");
    until("the search", || searcher.count() == 1);
    turn.crash();
    assert_eq!(spent(&world, "openai/web_search"), 600_000);

    world.provider.script([Reply::call("web_search", json!({"query": "buses"}))]);
    assert_has(&world.run(&["-s", "other", "-p", "ask2"]).failed(1), "budget.daily_usd");
    assert_eq!(searcher.count(), 1);
}

#[test]
fn searches_of_one_reply_pass_a_cap_by_one_of_them_at_most() {
    let world = World::new();
    let searcher = world.add_provider("openai");
    world.configure(
        "search.model = 'openai/some-model'
         models.'openai/some-model' = { input_usd = 0, output_usd = 7000 }
         budget.daily_usd = 1",
    );
    // Each costs 70 cents, and lasts long enough for the others to begin.
    searcher.answer(|_| responses(1).delayed(Duration::from_millis(300)));
    let more = |reply: Reply, query| reply.and_call("web_search", json!({"query": query}));
    world.provider.script([["a", "b", "c", "d"].into_iter().fold(Reply::say(""), more)]);
    assert_has(&world.start("ask1").finish().failed(1), "budget.daily_usd");
    assert_eq!(searcher.count(), 2);
}
