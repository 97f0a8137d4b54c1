//! A refusal is blamed on the narrowest thing that explains it.

use serde_json::{Value, json};

use crate::support::calls::{assert_has, assert_lacks};
use crate::support::provider::{Format, Reply, Request, echo};
use crate::support::world::World;

const TOOLS_NEED_RESPONSES: &str = "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions. Use /v1/responses.";

fn has_tool(request: &Request, name: &str) -> bool {
    request.tools.iter().any(|tool| tool == name)
}

#[test]
fn a_model_that_takes_tools_only_through_responses_is_moved_there_for_good() {
    let world = World::new();
    world.use_preset("openai", "gpt-6-astra");
    world.provider.answer(|request| match request.format {
        Format::Chat if !request.tools.is_empty() => Reply::error(400, TOOLS_NEED_RESPONSES),
        _ => echo(request),
    });
    assert_eq!([world.say("ask1"), world.say("ask2")], ["got1", "got2"]);
    let requests = world.provider.requests();
    let formats: Vec<_> = requests.iter().map(|request| request.format).collect();
    assert_eq!(formats, [Format::Chat, Format::Responses, Format::Responses]);
    assert!(requests.iter().all(|request| has_tool(request, "shell")));
}

#[test]
fn a_preset_behind_a_proxy_that_has_only_chat_keeps_working_with_its_tools() {
    for preset in ["openai", "azure"] {
        let world = World::new();
        world.use_preset(preset, "gpt-5.6-luna");
        assert_eq!(world.say("ask1"), "got1");
        assert_eq!(world.provider.last().format, Format::Chat);

        world.provider.answer(|request| match request.format {
            Format::Responses => Reply::error(404, "Not Found"),
            _ if request.body["reasoning_effort"] != "none" => Reply::error(400, TOOLS_NEED_RESPONSES),
            _ => echo(request),
        });
        assert_eq!(world.say("ask2"), "got2");
        assert!(has_tool(&world.provider.last(), "shell"));
    }
}

#[test]
fn a_model_that_runs_without_tools_says_so_in_status_and_doctor() {
    let world = World::new();
    let reports = || [world.say("/status"), world.run(&["doctor"]).stdout];
    reports().iter().for_each(|report| assert_lacks(report, "without tools"));
    world.provider.answer(|request| {
        if request.tools.is_empty() {
            echo(request)
        } else {
            Reply::error(400, "worker does not support tools")
        }
    });
    assert_eq!(world.say("ask1"), "got1");
    reports().iter().for_each(|report| assert_has(report, "without tools"));
}

#[test]
fn a_bad_sample_is_drawn_again_from_the_same_model() {
    let world = World::new();
    let spare = world.add_provider("spare");
    world.configure("model.fallback_chain = ['spare/other']");
    let error = json!({"code": "tool_use_failed", "message": "Failed to call a function."});
    world.provider.script([Reply::raw(400, json!({"error": error}).to_string())]);
    assert_eq!(world.say("ask1"), "got1");
    assert!(has_tool(&world.provider.last(), "shell"));
    assert_eq!(spare.count(), 0);
}

#[test]
fn one_refused_image_is_left_out_and_the_others_stay() {
    let world = World::new();
    for (name, side) in [("good.png", 8), ("bad.png", 9)] {
        image::RgbImage::new(side, side).save(world.workspace.join(name)).unwrap();
    }
    world.provider.answer(|request| {
        let is_bad = |bytes: &Vec<u8>| image::load_from_memory(bytes).unwrap().width() == 9;
        if request.images().iter().any(is_bad) {
            Reply::error(400, "Could not process image")
        } else {
            echo(request)
        }
    });
    for (number, file) in [(1, "good.png"), (2, "bad.png"), (3, "good.png")] {
        assert_eq!(world.say(&format!("ask{number} @{file}")), format!("got{number}"));
    }
    assert_eq!((world.provider.count(), world.provider.last().images().len()), (4, 2));
}

#[test]
fn a_text_only_model_that_never_says_image_is_understood() {
    let world = World::new();
    image::RgbImage::new(8, 8).save(world.workspace.join("dot.png")).unwrap();
    let error = json!({"error": {"code": "1210", "message": "messages.content.type is invalid"}});
    world.provider.answer(move |request| {
        if request.images().is_empty() { echo(request) } else { Reply::raw(400, error.to_string()) }
    });
    assert_eq!([world.say("ask1 @dot.png"), world.say("ask2 @dot.png")], ["got1", "got2"]);
    assert_eq!(world.provider.count(), 3);
}

/// Refuses, in Anthropic's words, the first tool whose JSON holds `flaw`.
fn refuse_schemas_with(world: &World, flaw: &'static str) {
    world.provider.answer(move |request| {
        let tools = request.body["tools"].as_array().unwrap();
        match tools.iter().position(|tool| tool.to_string().contains(flaw)) {
            Some(place) => {
                Reply::error(400, format!("tools.{place}.custom.input_schema: JSON schema is invalid"))
            }
            None => echo(request),
        }
    });
}

fn add_tools(world: &World, tools: Value) {
    world.put("../stdio.sh", include_str!("../mcp/stdio.sh"));
    world.put("../shop.json", tools.to_string());
    world.configure("mcp.shop.command = 'sh ~/stdio.sh shop exits'\nproviders.main.api = 'anthropic'");
}

#[test]
fn a_refused_schema_is_simplified_or_else_costs_only_its_own_tool() {
    let world = World::new();
    let schema = |id: Value| json!({"type": "object", "properties": {"id": id}});
    add_tools(
        &world,
        json!([
            {"name": "picky", "inputSchema": schema(json!({"type": "string", "format": "uri"}))},
            {"name": "hopeless", "inputSchema": schema(json!({"type": "string"}))},
        ]),
    );
    refuse_schemas_with(&world, "\"format\":\"uri\"");
    assert_eq!(world.say("ask1"), "got1");
    let all = world.provider.last().tools;
    assert!(all.contains(&"mcp__shop__picky".into()));

    refuse_schemas_with(&world, "hopeless");
    assert_eq!(world.say("ask2"), "got2");
    world.provider.take_requests();
    assert_eq!(world.say("ask3"), "got3");
    assert_eq!((world.provider.count(), world.provider.last().tools.len()), (1, all.len() - 1));
    assert_has(&world.say("/status"), "hopeless");
}

#[test]
fn a_refused_model_leaves_its_key_in_use_and_the_advice_names_the_model() {
    let world = World::new();
    world.provider.answer(|request| match &*request.model {
        "worker" => Reply::error(404, "The model `worker` does not exist or you do not have access to it."),
        _ => echo(request),
    });
    let advice = world.start("ask1").finish().failed(1);
    assert_has(&advice, "model's name");
    assert_lacks(&advice, "base_url");
    world.say("/model main/other");
    assert_has(&world.say("ask2"), "got2");
}

#[test]
fn only_a_missing_route_is_blamed_on_the_address() {
    let world = World::new();
    world.provider.answer(|_| Reply::error(400, "Something about this is wrong."));
    assert_lacks(&world.start("ask1").finish().failed(1), "base_url");
    world.configure(&format!("providers.main.base_url = '{}/typo'", world.provider.url()));
    assert_has(&world.start("ask2").finish().failed(1), "base_url");
}

#[test]
fn a_refusal_by_the_accounts_settings_says_so() {
    let world = World::new();
    world.provider.answer(|_| Reply::error(404, "No endpoints available matching your data policy."));
    assert_has(&world.start("ask1").finish().failed(1), "account's plan or settings");
    world.provider.answer(|_| Reply::error(404, "Item with id 'rs_1' not found."));
    assert_lacks(&world.start("ask2").finish().failed(1), "base_url");
}

#[test]
fn a_schema_refusal_that_names_no_tool_costs_no_innocent_one() {
    let world = World::new();
    let tool =
        |name| json!({"name": name, "inputSchema": {"type": "object", "properties": {"n": {"minimum": 1}}}});
    add_tools(&world, json!([tool("first"), tool("hopeless"), tool("last")]));
    world.provider.answer(|request| match has_tool(request, "mcp__shop__hopeless") {
        true => Reply::error(400, "JSON schema conversion failed"),
        false => echo(request),
    });
    assert_eq!([world.say("ask1"), world.say("ask2")], ["got1", "got2"]);
    let tools = world.provider.last().tools;
    assert_eq!(
        Vec::from_iter(tools.iter().filter(|it| it.starts_with("mcp"))),
        ["mcp__shop__first", "mcp__shop__last"]
    );
}

#[test]
fn a_refusal_that_names_nothing_costs_the_images_only_if_they_were_its_cause() {
    let world = World::new();
    image::RgbImage::new(8, 8).save(world.workspace.join("dot.png")).unwrap();
    world.say("ask1 @dot.png");
    let vague = || Reply::error(400, "Bad request.");
    world.provider.script([vague(), vague()]);
    world.start("ask2").finish().failed(1);
    world.say("ask3");
    assert_eq!(world.provider.last().images().len(), 1);

    world.provider.script([vague()]);
    world.say("ask4");
    world.say("ask5");
    assert_eq!(world.provider.last().images().len(), 0);
}

#[test]
fn one_bad_request_neither_takes_a_model_off_responses_nor_lowers_its_cap_for_good() {
    let world = World::new();
    world.provider.script([Reply::error(400, TOOLS_NEED_RESPONSES)]);
    world.say("ask1");
    world.provider.script([Reply::error(400, "Invalid 'input[3].name'.")]);
    world.start("ask2").finish().failed(1);
    world.say("ask3");
    assert_eq!(world.provider.last().format, Format::Responses);

    world.use_preset("anthropic", "claude-sonnet-5-5");
    let too_long = "input length and `max_tokens` exceed context limit: 182000 + 32768 > 200000";
    world.provider.script([Reply::error(400, too_long)]);
    world.say("ask4");
    assert_eq!(world.provider.last().cap(), Some(18_000));
    world.say("ask5");
    assert_eq!(world.provider.last().cap(), Some(32_768));
}
