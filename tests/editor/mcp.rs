//! The MCP servers that an editor gives.

use serde_json::{Value, json};

use crate::support::calls::{WAIT_FOR_GO, assert_has, wait_for_death};
use crate::support::provider::Reply;
use crate::support::world::World;

pub fn server(world: &World, name: &str) -> Value {
    let script = world.put("server.sh", include_str!("../extensions/server.sh"));
    json!({"name": name, "command": "sh", "args": [script, "${HOME}"], "env": [{"name": "GREETING", "value": "hi"}]})
}

fn offers_a_server(world: &World) -> bool {
    world.provider.last().tools.iter().any(|tool| tool.starts_with("mcp"))
}

#[test]
fn a_server_runs_in_the_project_for_its_session_alone() {
    let world = World::new();
    let mut editor = world.editor();
    editor.servers = json!([server(&world, "my tools")]);
    let first = editor.new_session_in(&world.workspace.join("inner"));
    world.provider.script([Reply::call("mcp__my_tools__greet", json!({}))]);
    editor.prompt("go");
    assert_has(&world.tool_result(), "hi from ${HOME}");

    world.provider.script([Reply::call("mcp__my_tools__write", json!({}))]);
    let request = editor.start("go");
    let question = editor.question();
    editor.choose(&question, "reject_once");
    editor.result(&request);
    assert_eq!(world.text_of("inner/written"), None);

    editor.servers = json!([]);
    editor.new_session();
    editor.prompt("go");
    assert!(!offers_a_server(&world));
    editor.call("session/close", json!({"sessionId": first}));
    wait_for_death(world.pid_in("inner/starts"));
}

#[test]
fn a_load_and_a_resume_replace_the_servers_which_end_with_baton() {
    let world = World::new();
    world.say("ask1");
    let mut editor = world.editor();
    editor.servers = json!([server(&world, "old")]);
    editor.load("pay");
    editor.prompt("go");
    assert!(offers_a_server(&world));
    editor.servers = json!([server(&world, "new")]);
    editor.resume("pay");
    editor.prompt("go");
    let tools = world.provider.last().tools.join(" ");
    assert!(tools.contains("mcp__new__greet") && !tools.contains("mcp__old"), "{tools}");
    editor.quit();
    let starts = world.text_of("starts").unwrap();
    assert_eq!(starts.lines().count(), 2);
    starts.lines().for_each(|pid| wait_for_death(pid.parse().unwrap()));
}

#[test]
fn each_server_that_is_not_connected_gets_a_line() {
    let world = World::new();
    let mut editor = world.editor();
    editor.servers = json!([
        {"name": "missing", "command": world.root.join("nothing"), "args": [], "env": []},
        {"name": "dying", "command": "sh", "args": ["-c", "echo no licence for $API_TOKEN >&2"],
         "env": [{"name": "API_TOKEN", "value": "q8Zr4vN2xK7mW1pL9sT3"}]},
        {"type": "http", "name": "hosted", "url": world.provider.url(), "headers": []},
        server(&world, "twin"),
        server(&world, "twin"),
    ]);
    editor.new_session();
    editor.prompt("ask1");
    let said = editor.said();
    let lines: Vec<_> = said.split("\n\n").collect();
    assert_eq!(lines.len(), 5, "{said}");
    for (line, words) in
        lines.iter().zip(["hosted", "`missing`", "no licence for [secret]", "`twin`", "got1"])
    {
        assert_has(line, words);
    }
    assert!(offers_a_server(&world));
}

#[test]
fn a_prompt_that_waits_for_a_server_to_start_is_cancelled_and_never_sent() {
    let world = World::new();
    let mut editor = world.editor();
    editor.servers = json!([{"name": "slow", "command": "sh", "args": ["-c", WAIT_FOR_GO], "env": []}]);
    editor.new_session();
    let request = editor.start("ask1");
    editor.cancel();
    assert_eq!(
        (&*editor.stop_reason(&request), editor.said().trim()),
        ("cancelled", "That message was not sent.")
    );
    world.put("go", "");
    editor.prompt("ask2");
    assert_eq!(world.provider.last().asked(), [2]);
}

#[test]
fn servers_last_until_the_last_thread_on_their_session_is_closed() {
    let world = World::new();
    let mut editor = world.editor();
    editor.servers = json!([server(&world, "tools")]);
    let first = editor.new_session();
    editor.prompt("/new pay");
    editor.load("pay");
    editor.prompt("/status");
    editor.call("session/close", json!({"sessionId": first}));
    editor.prompt("go");
    assert!(offers_a_server(&world));
    editor.call("session/close", json!({"sessionId": editor.session}));
    world.text_of("starts").unwrap().lines().for_each(|pid| wait_for_death(pid.parse().unwrap()));
}
