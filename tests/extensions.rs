//! MCP servers and skills.

mod http;
mod skills;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::calls::{assert_has, is_alive, wait_for_death};
use crate::support::provider::Reply;
use crate::support::world::{MEMBER, OWNER, World};

fn with_server() -> World {
    let world = World::new();
    world.put("../server.sh", include_str!("extensions/server.sh"));
    world.put("../state/.env", "WORD=hello\n");
    world.set_env("OTHER_TOKEN", "not-for-the-server");
    world.configure("mcp.box = { command = 'sh ~/server.sh', args = ['the box'], env.GREETING = '${WORD}' }");
    world
}

fn starts(world: &World) -> Vec<u32> {
    world.text_of("starts").unwrap_or_default().lines().map(|pid| pid.parse().unwrap()).collect()
}

fn call(tool: &str) -> Reply {
    Reply::call(&format!("mcp__box__{tool}"), json!({}))
}

#[test]
fn a_server_starts_once_to_list_its_tools_and_then_only_when_one_is_called() {
    let world = with_server();
    world.say("/status");
    assert!(starts(&world).is_empty());
    world.say("ask1");
    world.say("ask2");
    assert!(world.provider.last().tools.contains(&"mcp__box__greet".into()));
    assert_eq!(starts(&world).len(), 1);
    assert_eq!(world.call("mcp__box__greet", json!({})), "hello from the box");
    assert_eq!(starts(&world).len(), 2);
    assert!(!starts(&world).into_iter().any(is_alive));
}

#[test]
fn a_tool_that_may_change_things_asks_unless_it_is_allowed_and_is_checkpointed() {
    let world = with_server();
    assert_has(&world.call("mcp__box__write", json!({})), "Denied");
    assert_eq!(world.text_of("written"), None);
    world.configure("mcp.box.allow = ['write']");
    assert_eq!(world.call("mcp__box__write", json!({})), "wrote");
    world.say("/rollback 1");
    assert_eq!(world.text_of("written"), None);
    world.configure("tools.approval = 'ask'");
    assert_has(&world.call("mcp__box__greet", json!({})), "Denied");
}

#[test]
fn members_get_none_of_it() {
    let world = with_server();
    world.put("../state/skills/pdf/SKILL.md", "# Forms");
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    let told = world.call_from(&telegram, MEMBER, MEMBER, call("greet"));
    assert!(
        told.ends_with("The tools are: web_fetch, search_sessions, notes, delegate, schedule."),
        "{told}"
    );
    assert!(starts(&world).is_empty() && !world.provider.last().text().contains("Forms"));
}

#[test]
fn a_server_that_dies_or_hangs_is_started_again_and_no_call_is_repeated() {
    let world = with_server();
    world.configure("mcp.box.timeout = '3s'");
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    let told = |tool| world.call_from(&telegram, OWNER, OWNER, call(tool));
    assert_has(&told("die"), "out of cheese");
    assert_eq!(told("greet"), "hello from the box");
    assert_has(&told("hang"), "did not answer within 3 s");
    assert_eq!(told("greet"), "hello from the box");
    assert_eq!((starts(&world).len(), world.text_of("deaths").unwrap().as_str()), (3, "died\n"));
    wait_for_death(starts(&world)[1]);

    // Between two calls.
    let idle = starts(&world)[2];
    kill_process(Pid::from_raw(idle as i32).unwrap(), Signal::KILL).unwrap();
    wait_for_death(idle);
    assert_eq!(told("greet"), "hello from the box");
}

#[test]
fn servers_that_never_start_hold_up_no_turn_and_say_why_when_called() {
    let world = World::new();
    world.configure(
        "mcp.mute = { command = 'sh', args = ['-c', 'echo $$ >> starts; exec sleep 120'], timeout = '200ms' }
         mcp.absent.command = '~/no-such-server'",
    );
    assert_eq!([world.say("ask1"), world.say("ask2")], ["got1", "got2"]);
    assert_eq!(starts(&world).len(), 1);
    assert_has(&world.call("mcp__mute", json!({})), "did not start within");
    assert_has(&world.call("mcp__absent", json!({})), "No such file");
    starts(&world).into_iter().for_each(wait_for_death);

    world.configure("mcp.absent.url = 'ftp://x'");
    assert_has(&world.start("hello").finish().failed(2), "[mcp.absent]");
}
