//! Revision 2026-07-28 beside the older ones.

use serde_json::json;

use super::remote::{Manner, Remote};
use super::{add_local, offered, reading_tool, received};
use crate::support::provider::Reply;
use crate::support::until;
use crate::support::world::{OWNER, World};

#[test]
fn a_local_server_of_the_newer_revision_is_asked_the_older_way_only_once() {
    let world = World::new();
    add_local(&world, "near", "newer", [reading_tool("weigh", "")]);
    world.say("hello");
    assert_eq!(offered(&world), ["mcp__near__weigh"]);
    assert_eq!(world.call("mcp__near__weigh", json!({})), "near ran it");
    assert_eq!(received(&world, "near", "initialize").len(), 1);
}

#[test]
fn an_older_local_server_never_sees_the_probe() {
    for manner in ["silent", "exits"] {
        let world = World::new();
        add_local(&world, "near", manner, [reading_tool("weigh", "")]);
        world.say("hello");
        assert_eq!(offered(&world), ["mcp__near__weigh"]);
        assert!(received(&world, "near", "server/discover").is_empty());
    }
}

#[test]
fn a_local_server_that_goes_back_to_an_older_revision_still_starts() {
    let world = World::new();
    add_local(&world, "near", "newer", [reading_tool("weigh", "")]);
    world.say("hello");
    let older = include_str!("stdio.sh").replace("manner=$2", "manner=exits");
    world.put("../stdio.sh", older);
    assert_eq!(world.call("mcp__near__weigh", json!({})), "near ran it");
}

#[test]
fn an_older_remote_server_is_in_time_for_the_first_turn_and_is_probed_once() {
    let refusals = [202, 400, 403, 404, 500].map(Manner::Refuses);
    for manner in refusals.into_iter().chain([Manner::Hangs]) {
        let (world, remote) = (World::new(), Remote::new(manner));
        let _server = remote.add_to(&world);
        world.say("hello");
        assert_eq!(offered(&world), ["mcp__far__weigh"], "{manner:?}");
        assert_eq!(world.call("mcp__far__weigh", json!({})), "3 kg");
        assert_eq!(remote.count("server/discover"), 1, "{manner:?}");
    }
}

#[test]
fn a_remote_server_that_moves_to_the_newer_revision_is_followed() {
    let (world, remote) = (World::new(), Remote::new(Manner::Refuses(400)));
    let _server = remote.add_to(&world);
    world.say("hello");
    *remote.manner.lock().unwrap() = Manner::Newer;
    assert_eq!(world.call("mcp__far__weigh", json!({})), "3 kg");
    assert_eq!(remote.count("tools/call"), 1);
}

#[test]
fn a_newer_remote_server_can_add_a_tool_while_it_is_connected() {
    let (world, remote) = (World::new(), Remote::new(Manner::Newer));
    let (_server, telegram) = (remote.add_to(&world), world.add_telegram());
    let _gateway = world.gateway();
    let call = |tool| world.call_from(&telegram, OWNER, OWNER, Reply::call(tool, json!({})));
    assert_eq!(call("mcp__far__weigh"), "3 kg");
    remote.add_tool("measure");
    until("the new list", || world.number("SELECT count(*) FROM facts WHERE value LIKE '%measure%'") == 1);
    assert_eq!(call("mcp__far__measure"), "3 kg");
    assert_eq!(offered(&world), ["mcp__far__measure", "mcp__far__weigh"]);
}

#[test]
fn a_newer_server_that_needs_a_second_round_gets_its_state_back() {
    let (world, remote) = (World::new(), Remote::new(Manner::Newer));
    remote.add_tool("in_two_rounds");
    let _server = remote.add_to(&world);
    assert_eq!(world.call("mcp__far__in_two_rounds", json!({})), "3 kg");
    assert_eq!(remote.count("tools/call"), 2);
}

#[test]
fn a_list_that_release_1_stored_is_used_without_starting_the_server() {
    let world = World::new();
    add_local(&world, "near", "silent", [reading_tool("weigh", "")]);
    world.say("hello");
    let as_then = "UPDATE facts SET value = json_remove(value, '$.handshake') WHERE key = 'mcp:near'";
    assert_eq!(world.database().execute(as_then, []), Ok(1));
    world.say("hello");
    assert_eq!(offered(&world), ["mcp__near__weigh"]);
    assert_eq!(received(&world, "near", "initialize").len(), 1);
}
