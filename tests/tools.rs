//! The tools, and the loop that runs them.

mod approvals;
mod arguments;
mod files;
#[cfg(target_os = "linux")]
mod git;
mod grants;
#[cfg(target_os = "linux")]
mod network;
mod operators;
mod processes;
#[cfg(target_os = "linux")]
mod sandbox;
mod temp;
mod web;

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::calls::{WAIT_FOR_GO, assert_has, assert_lacks, shell};
use crate::support::provider::{Gate, Reply};
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, World};

const GROUP: i64 = -500;

#[test]
fn tools_run_in_the_sessions_folder_on_every_surface_and_follow_its_agents_md() {
    let world = World::new();
    let telegram = world.add_telegram();
    world.put("AGENTS.md", "OUTER-RULE");
    world.put("in ner/AGENTS.md", "\u{feff}INNER-RULE\r\n");
    world.say("hello");
    assert_has(&world.provider.last().turns[0].text, "OUTER-RULE");
    assert_has(&world.start("/cd nowhere").finish().failed(2), "no folder");
    assert_has(&world.start("/cd ../state").finish().failed(2), "state folder");
    world.say("/cd in ner");

    let _gateway = world.gateway();
    telegram.write(OWNER, "/resume pay");
    assert_has(&world.call_from(&telegram, OWNER, OWNER, shell("pwd")), "project/in ner\n");
    assert_has(
        &world.provider.last().text(),
        "no longer hold.\n\nFollow the project's AGENTS.md:\nINNER-RULE",
    );
    world.say("/reset");
    world.say("hello");
    let system = &world.provider.last().turns[0].text;
    assert_has(system, "INNER-RULE");
    assert_lacks(system, "OUTER-RULE");
}

#[test]
fn calls_show_as_progress_lines() {
    let world = World::new();
    let telegram = world.add_telegram();
    world.provider.script([shell("echo one\necho two")]);
    let events = world.events("go");
    assert_eq!(
        [&events[0]["type"], &events[0]["name"], &events[0]["summary"]],
        ["tool", "shell", "echo one echo two"]
    );
    assert_eq!(events[0]["id"], events[1]["id"]);
    assert_eq!((&events[1]["type"], &events[1]["ok"]), (&json!("tool_done"), &json!(true)));

    let _gateway = world.gateway();
    world.provider.script([shell(WAIT_FOR_GO)]);
    telegram.write(OWNER, "ask1");
    telegram.wait_for_draft(OWNER, "▸ shell echo $$");
    world.put("go", "");
    telegram.wait_for(OWNER, "got1");
}

#[test]
fn bad_calls_go_back_to_the_model() {
    let world = World::new();
    for (tool, arguments, told) in [
        ("shell", json!("{\"command\": "), "not valid JSON"),
        ("shell", json!("[1]"), "JSON object"),
        ("shell", json!({}), "missing field `command`"),
        ("shell", json!({"command": ["ls"]}), "`command` must be of type string"),
        ("shell", json!({"command": " "}), "empty"),
        ("shell", json!({"command": "true", "timeout_s": -1}), "timeout_s"),
        ("jobs", json!({"action": "read", "id": 99}), "no job 99"),
        ("read_file", json!({"path": "absent"}), "No such file"),
        ("search_files", json!({"pattern": "("}), "Bad pattern"),
        ("bash", json!({}), "The tools are: shell"),
    ] {
        assert_has(&world.call(tool, arguments), told);
    }
}

#[test]
fn a_loop_ends_by_its_repeats_or_at_the_step_limit() {
    let world = World::new();
    world.configure("tools.max_steps = 7");
    world.provider.answer(|_| shell("echo same"));
    assert_has(&world.start("go").finish().failed(1), "repeated one tool call");
    assert_eq!(world.provider.take_requests().len(), 5);

    world.provider.answer(|request| shell(&format!("echo {}", request.size)));
    assert_has(&world.start("go").finish().failed(1), "tools.max_steps");
    assert_eq!(world.provider.count(), 7);
}

#[test]
fn a_model_without_tools_still_chats_in_a_session_that_used_them() {
    let world = World::new();
    world.shell("echo hi");
    world.configure("model.tools = false");
    assert_eq!(world.say("ask1"), "got1");
    let request = world.provider.last();
    assert!(request.body.get("tools").is_none() && request.turns.iter().all(|turn| turn.call_ids.is_empty()));
}

#[test]
fn the_prompt_and_every_built_in_tool_fit_in_8000_bytes() {
    let world = World::new();
    let telegram = world.add_telegram();
    let browser = world.put("../bin/chromium", "");
    std::fs::set_permissions(&browser, PermissionsExt::from_mode(0o755)).unwrap();
    world.set_env("PATH", world.root.join("bin").display());
    world.put("../state/skills/pdf/SKILL.md", "---\nname: pdf\ndescription: Fills in forms\n---\n");
    world.configure("search = { provider = 'searxng', base_url = 'http://127.0.0.1:1' }");
    let _gateway = world.gateway();
    telegram.write_in(GROUP, OWNER, "@baton_test_bot ask1");
    telegram.wait_for(GROUP, "got1");

    let request = world.provider.last();
    let all = "shell jobs read_file write_file edit_file search_files web_search web_fetch search_sessions notes send_file \
               screenshot skill delegate schedule";
    assert_eq!(request.tools.join(" "), all);
    let bytes = request.turns[0].text.len() + request.body["tools"].to_string().len();
    println!("the system prompt and the tools take {bytes} bytes");
    assert!(bytes < 8000, "{bytes}");
}

#[test]
fn a_message_during_a_turn_steers_it_at_the_next_tool_boundary() {
    let world = World::new();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    world.provider.script([shell(WAIT_FOR_GO)]);
    telegram.write(OWNER, "ask1");
    world.pid_in("waiting");
    telegram.write(OWNER, "ask2");
    until("the second message to be stored", || telegram.unacknowledged() == 0);
    world.put("go", "");
    telegram.wait_for(OWNER, "got1 got2");
    world.settle();
    let roles: Vec<_> = world.provider.last().turns.into_iter().map(|turn| turn.role).collect();
    assert_eq!(roles, ["system", "user", "assistant", "tool", "user"]);
    assert_eq!(world.provider.count(), 2);
}

#[test]
fn a_member_gets_no_host_tools_and_cannot_steer_in_the_owners_session() {
    let world = World::new();
    let (telegram, gate) = (world.add_telegram(), Gate::new());
    world.put("AGENTS.md", "HOST-RULE");
    let _gateway = world.gateway();
    telegram.write_in(GROUP, OWNER, "/new team");
    world.provider.script([
        shell("true").after(&gate),
        Reply::say("the owner's answer"),
        shell("touch proof"),
    ]);
    telegram.write_in(GROUP, OWNER, "@baton_test_bot ask1");
    until("the owner's turn", || world.provider.count() == 1);
    telegram.write_in(GROUP, MEMBER, "@baton_test_bot ask2");
    until("the member's message to be stored", || telegram.unacknowledged() == 0);
    gate.open();
    telegram.wait_for(GROUP, "got2");

    let requests = world.provider.requests();
    assert_eq!(requests[1].asked(), [1]);
    assert_eq!(requests[2].tools, ["web_fetch", "search_sessions", "notes", "delegate", "schedule"]);
    assert_lacks(&requests[2].turns[0].text, "HOST-RULE");
    assert_has(&world.tool_result(), "no tool `shell`");
    assert_eq!(world.text_of("proof"), None);
    for command in ["cd", "rollback", "snapshot", "approve"] {
        telegram.write(MEMBER, &format!("/{command}"));
        telegram.wait_for(MEMBER, &format!("Only the owner can use /{command}"));
    }
}
