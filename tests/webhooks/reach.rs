//! What a stranger's text can reach through the owner's turn.

use serde_json::json;

use super::{add_hook, drain, set_hook};
use crate::support::calls::{assert_has, assert_lacks, in_background, shell, wait_for_death};
use crate::support::provider::{Gate, Reply};
use crate::support::until;
use crate::support::world::{OWNER, World};

fn with_mcp() -> World {
    let world = World::new();
    world.put("../server.sh", include_str!("../extensions/server.sh"));
    world.configure("mcp.box.command = 'sh ~/server.sh'");
    world
}

#[test]
fn by_default_the_turn_has_no_tools_and_is_told_nothing_private() {
    let world = with_mcp();
    world.put("AGENTS.md", "RULES");
    world.call("notes", json!({"add": "NOTED"}));
    world.say("hello");
    let private = ["RULES", "NOTED", world.root.to_str().unwrap()];
    private.iter().for_each(|text| assert_has(&world.provider.last().text(), text));
    world.configure("tools.approval = 'off'");
    let sender = add_hook(&world, "standard", "");
    let _gateway = world.gateway();
    world.provider.take_requests();
    let calls = shell("touch made")
        .and_call("notes", json!({"add": "PLANTED"}))
        .and_call("search_sessions", json!({"words": "hello"}))
        .and_call("schedule", json!({"action": "list"}))
        .and_call("delegate", json!({"task": "touch made"}))
        .and_call("mcp__box__write", json!({}));
    world.provider.script([calls]);
    sender.ask(1).text(202);
    drain(&world);
    for request in world.provider.requests() {
        assert_eq!(request.tools, [""; 0]);
        private.iter().for_each(|text| assert_lacks(&request.text(), text));
    }
    assert_eq!(world.provider.last().text().matches("There is no tool").count(), 6);
    assert_eq!((world.text_of("made"), world.text_of("written")), (None, None));
}

#[test]
fn each_grant_gives_its_own_tools_and_no_others() {
    let world = with_mcp();
    let sender = add_hook(&world, "standard", "");
    let host = ["shell", "jobs", "read_file", "write_file", "edit_file", "search_files", "skill"];
    for (number, group) in (1..).zip(["host", "web", "mcp"]) {
        set_hook(&world, "standard", &format!("tools = ['{group}']"));
        let _gateway = world.gateway();
        sender.ask(number).text(202);
        drain(&world);
        let tools = world.provider.last().tools;
        match group {
            "host" => assert_eq!(tools, host),
            "web" => assert_eq!(tools, ["web_fetch"]),
            _ => {
                assert!(!tools.is_empty() && tools.iter().all(|tool| tool.starts_with("mcp__")), "{tools:?}")
            }
        }
    }
}

#[test]
fn a_grant_that_is_taken_back_ends_within_the_turn() {
    let (world, answer) = (World::new(), Gate::new());
    let sender = add_hook(&world, "standard", "tools = ['host']");
    world.provider.script([shell("touch first"), shell("touch second").after(&answer)]);
    let mut gateway = world.gateway();
    sender.ask(1).text(202);
    until("the second request", || world.provider.count() == 2);
    set_hook(&world, "standard", "");
    gateway.wait_for_log("reloaded");
    answer.open();
    drain(&world);
    assert_eq!((world.text_of("first").is_some(), world.text_of("second")), (true, None));
}

#[test]
fn host_tools_get_no_standing_approval_and_leave_no_process() {
    let (world, end) = (World::new(), Gate::new());
    let telegram = world.add_telegram();
    let sender = add_hook(&world, "standard", "tools = ['host']");
    let _gateway = world.gateway();
    world.provider.script([shell("rm -rf build"), Reply::say("removed")]);
    telegram.write(OWNER, "clean up");
    telegram.wait_for(OWNER, "rm -rf build");
    telegram.write(OWNER, "/approve always");
    telegram.wait_for(OWNER, "removed");
    assert_lacks(&world.shell("rm -rf build"), "Denied");

    let kept = world.put("build/kept", "");
    let lingers = in_background("echo $$ > pid; exec sleep 600");
    world.provider.script([lingers, shell("rm -rf build"), Reply::say("done").after(&end)]);
    sender.ask(1).text(202);
    let pid = world.pid_in("pid");
    end.open();
    drain(&world);
    assert_has(&world.tool_result(), "Denied");
    assert!(kept.exists());
    wait_for_death(pid);
}

#[test]
fn neither_the_payload_nor_the_reply_reaches_the_owners_later_turns() {
    let world = World::new();
    let telegram = world.add_telegram();
    let sender = add_hook(&world, "standard", "");
    let _gateway = world.gateway();
    world.provider.script([Reply::say("PLANTED in the reply")]);
    sender.standard("1", r#"{"type": "PLANTED", "text": "PLANTED in the payload"}"#).text(202);
    drain(&world);
    telegram.wait_for(OWNER, "PLANTED in the reply");
    let run: String =
        world.database().query_row("SELECT session FROM job_runs", [], |row| row.get(0)).unwrap();
    world.run(&["-r", &run, "-p", "a question in the run's own session"]).ok();

    let calls = Reply::call("search_sessions", json!({"words": "planted"}))
        .and_call("schedule", json!({"action": "list"}))
        .and_call("schedule", json!({"action": "history"}));
    world.call_from(&telegram, OWNER, OWNER, calls);
    let seen = world.provider.last().text();
    assert_has(&seen, "The webhook \"hook\" sent a message");
    assert_has(&seen, "Nothing found");
    assert_lacks(&seen, "PLANTED");
}
