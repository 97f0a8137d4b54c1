//! Tools that are hidden, and tools that are found on demand.

use serde_json::{Value, json};

use super::{add_local, offered, reading_tool, received};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::provider::Reply;
use crate::support::world::{MEMBER, OWNER, World};

const PAIR: [&str; 2] = ["mcp_search", "mcp_call"];

fn lookups(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|n| reading_tool(&format!("lookup_{n}"), "Looks up a record in the warehouse"))
}

fn with_large_server() -> World {
    let world = World::new();
    let schema =
        json!({"type": "object", "properties": {"note": {"type": "string"}}, "additionalProperties": false});
    let write = json!({"name": "write", "inputSchema": schema});
    add_local(
        &world,
        "shop",
        "silent",
        lookups(300).chain([reading_tool("refund", "Pays a customer back"), write]),
    );
    world
}

fn through_pair(tool: &str, arguments: Value) -> Value {
    json!({"name": format!("mcp__shop__{tool}"), "arguments": arguments})
}

#[test]
fn a_hidden_tool_is_neither_offered_nor_found_nor_called() {
    let world = with_large_server();
    world.configure("mcp.shop = { allow = ['*'], hide = ['refund'] }");
    for query in ["refund", "customer", ""] {
        assert_lacks(&world.call("mcp_search", json!({"query": query})), "refund");
    }
    assert_has(&world.call("mcp_call", through_pair("refund", json!({}))), "no MCP tool");
    assert_has(&world.call("mcp__shop__refund", json!({})), "no tool");

    // What is hidden does not count towards the limit.
    world.configure("mcp.shop.hide = ['refund', 'look*_*']");
    assert_has(&world.call("mcp__shop__lookup_7", json!({})), "no tool");
    assert_eq!(offered(&world), ["mcp__shop__write"]);
    assert!(received(&world, "shop", "tools/call").is_empty());
    assert_eq!(received(&world, "shop", "initialize").len(), 1);
}

#[test]
fn a_tool_is_found_and_called_while_the_list_of_tools_stays_the_same() {
    let world = with_large_server();
    let found = world.call("mcp_search", json!({"query": "pay the customer back"}));
    let best: Value = serde_json::from_str(found.lines().next().unwrap()).unwrap();
    assert_eq!(best["description"], "Pays a customer back");
    assert_eq!(best["parameters"]["properties"]["count"]["type"], "integer");

    assert_eq!(
        world.call("mcp_call", json!({"name": best["name"], "arguments": {"count": "30"}})),
        "shop ran it"
    );
    assert_eq!(world.call("mcp__shop__refund", json!({"count": 30})), "shop ran it");
    let calls = received(&world, "shop", "tools/call");
    assert_eq!(calls.len(), 2);
    assert!(calls.iter().all(|call| call["name"] == "refund" && call["arguments"] == json!({"count": 30})));

    assert_eq!(offered(&world), PAIR);
    let requests = world.provider.requests();
    assert!(requests.iter().all(|request| request.body["tools"] == requests[0].body["tools"]));
    assert_has(&requests[0].body["tools"].to_string(), "shop");
}

#[test]
fn a_call_through_the_pair_is_checked_approved_shown_and_checkpointed() {
    let world = with_large_server();
    let write = through_pair("write", json!({"note": "for Kim"}));
    assert_has(&world.call("mcp_call", write.clone()), "Denied");
    world.configure("mcp.shop.allow = ['write']");
    assert_has(&world.call("mcp_call", through_pair("write", json!({"append": true}))), "`append`");
    assert_has(&world.call("mcp_call", through_pair("wirte", json!({}))), "mcp__shop__write");
    assert!(received(&world, "shop", "tools/call").is_empty());

    world.provider.script([Reply::call("mcp_call", write)]);
    let shown = world.events("write it").into_iter().find(|event| event["type"] == "tool").unwrap();
    assert_eq!(shown["summary"], "mcp__shop__write for Kim");
    assert!(world.text_of("written").is_some());
    world.say("/rollback 1");
    assert_eq!(world.text_of("written"), None);

    world.configure("tools.approval = 'ask'");
    assert_has(&world.call("mcp_call", through_pair("refund", json!({}))), "Denied");
}

#[test]
fn members_get_no_search() {
    let world = with_large_server();
    world.say("hello");
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    for call in
        [Reply::call("mcp_search", json!({})), Reply::call("mcp_call", through_pair("refund", json!({})))]
    {
        assert_has(&world.call_from(&telegram, MEMBER, MEMBER, call), "There is no tool");
        assert!(offered(&world).is_empty());
    }
}

#[test]
fn a_short_request_stays_small_on_both_sides_of_the_limit() {
    let world = World::new();
    add_local(
        &world,
        "shop",
        "silent",
        (10..70).map(|n| json!({"name": format!("t{n}"), "inputSchema": {}})),
    );
    // A chat and a skill each add one of Baton's own tools.
    world.put("../state/skills/pdf/SKILL.md", "# Forms");
    let telegram = world.add_telegram();
    // The search ends by trying the counts on both sides of the limit.
    let fewest_hidden = Vec::from_iter(0..60).partition_point(|hidden| {
        let hide: Vec<_> = (10..10 + hidden).map(|n| format!("t{n}")).collect();
        world.configure(&format!("mcp.shop.hide = {hide:?}"));
        // A running gateway would take the new setting only after a moment.
        let _gateway = world.gateway();
        telegram.write(OWNER, "/new");
        telegram.write(OWNER, &format!("ask{}", 100 + hidden));
        telegram.wait_for(OWNER, &format!("got{}", 100 + hidden));
        let request = world.provider.last();
        assert!(request.size < 12_000 && request.tools.len() < 64, "{}: {:?}", request.size, request.tools);
        world.settle();
        offered(&world) == PAIR
    });
    assert!((1..40).contains(&fewest_hidden), "{fewest_hidden} tools had to be hidden");
}

#[test]
fn any_number_of_servers_that_fail_keeps_requests_small_and_each_can_say_why() {
    let world = World::new();
    let name = |n| format!("a-server-with-a-long-name-{n:03}");
    let servers: Vec<_> = (0..200).map(|n| format!("mcp.{}.url = '${{UNSET}}'", name(n))).collect();
    world.configure(&servers.join("\n"));
    world.say("hello");
    assert_eq!(offered(&world), PAIR);
    assert!(world.provider.last().size < 8_000, "{}", world.provider.last().size);
    let starter = format!("mcp__{}", name(199));
    assert_has(&world.call("mcp_search", json!({"query": "199"})), &starter);
    assert_has(&world.call("mcp_call", json!({"name": starter})), "UNSET is not set");
}
