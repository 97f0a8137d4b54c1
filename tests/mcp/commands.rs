//! `baton mcp list` and `baton mcp call`.

use serde_json::json;

use super::{add_local, offered, reading_tool, received};
use crate::support::calls::assert_has;
use crate::support::world::World;

fn with_server() -> World {
    let world = World::new();
    add_local(
        &world,
        "near",
        "newer",
        ["weigh", "fail", "drop_all"].map(|name| reading_tool(name, "Does it")),
    );
    world.configure("mcp.near.hide = ['drop_*', 'wiegh']");
    world
}

#[test]
fn the_list_shows_every_server_even_if_one_fails() {
    let world = with_server();
    world.configure("mcp.absent.command = '~/no-such-server'");
    let run = world.run(&["mcp", "list"]);
    assert_eq!(run.code, Some(1));
    for part in
        ["No such file", "near: 2 tools, MCP 2026-07-28", "weigh  Does it", "Hidden: drop_all", "wiegh"]
    {
        assert_has(&run.stdout, part);
    }
    let listed = world.run(&["mcp", "list", "near", "--json"]).events();
    assert_eq!(listed.len(), 1);
    assert_eq!(listed[0]["tools"][1], reading_tool("weigh", "Does it"));
    assert_has(&world.run(&["mcp", "list", "far"]).failed(2), "absent, near");
}

#[test]
fn listing_renews_what_turns_are_offered() {
    let world = with_server();
    world.say("hello");
    add_local(&world, "near", "newer", [reading_tool("measure", "")]);
    world.run(&["mcp", "list"]).ok();
    world.say("hello");
    assert_eq!(offered(&world), ["mcp__near__measure"]);
}

#[test]
fn a_call_prints_the_result_and_bad_ones_reach_no_server() {
    let world = with_server();
    let call = |tool, arguments| world.run(&["mcp", "call", "near", tool, arguments]);
    assert_has(&call("drop_all", "{}").failed(2), "mcp.near.hide");
    assert_has(&call("absent", "{}").failed(2), "baton mcp list near");
    assert_has(&call("weigh", "count=3").failed(2), "not JSON");
    assert_has(&call("weigh", r#"{"count": "many"}"#).failed(2), "integer");
    assert!(received(&world, "near", "tools/call").is_empty());

    assert_eq!(call("weigh", r#"{"count": 3}"#).ok(), "near ran it");
    assert_eq!(received(&world, "near", "tools/call")[0]["arguments"], json!({"count": 3}));
    let failed = call("fail", "{}");
    assert_eq!((failed.code, failed.stdout.trim()), (Some(1), "no luck"));
}
