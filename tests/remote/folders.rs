//! A session that works in a lent folder, from every surface.

use serde_json::json;

use super::Two;
use crate::support::calls::{WAIT_FOR_GO, assert_has, assert_lacks, in_background, shell, wait_for_death};
use crate::support::provider::Reply;
use crate::support::until;
use crate::support::world::OWNER;

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write_file", json!({"path": path, "content": content}))
}

#[test]
fn the_phone_and_the_servers_terminal_work_on_the_laptops_files() {
    let two = Two::with_phone();
    let _lender = two.laptop.lend();
    two.laptop.put("AGENTS.md", "Herons first.");
    two.call_from_phone(shell("echo $MACHINE > phone"));
    assert_has(&two.server.provider.last().text(), "Herons first.");
    two.server.shell("echo $MACHINE > terminal");
    for file in ["phone", "terminal"] {
        assert_eq!((two.laptop.text_of(file).as_deref(), two.server.text_of(file)), (Some("laptop\n"), None));
    }
    assert_has(&two.on_phone("/status", "Folder"), &two.folder());
}

#[test]
fn three_calls_at_once_and_a_subagent_all_reach_the_laptop() {
    let two = Two::new();
    two.laptop.put("a.txt", "alpha\r\n");
    let reads = Reply::call("read_file", json!({"path": "a.txt"}))
        .and_call("search_files", json!({"pattern": "alph"}))
        .and_call("read_file", json!({"path": "missing.txt"}));
    let edit = Reply::call("edit_file", json!({"path": "a.txt", "old": "alpha", "new": "beta\ngamma"}));
    let delegate = Reply::call("delegate", json!({"task": "write b"}));
    two.server.provider.script([
        reads,
        edit,
        delegate,
        write("b.txt", "from a subagent"),
        Reply::say("written"),
    ]);
    two.laptop.say("ask1");
    let results: Vec<_> =
        two.server.provider.last().turns.into_iter().filter(|turn| turn.role == "tool").collect();
    for (result, wanted) in
        results.iter().zip(["alpha", "a.txt", "Cannot read missing.txt", "Edited", "written"])
    {
        assert_has(&result.text, wanted);
    }
    assert_eq!(two.laptop.text_of("a.txt").unwrap(), "beta\r\ngamma\r\n");
    assert_eq!(two.laptop.text_of("b.txt").unwrap(), "from a subagent");
}

#[test]
fn a_rollback_from_the_phone_undoes_what_another_process_of_the_laptop_did() {
    let two = Two::with_phone();
    two.laptop.put("kept.txt", "before");
    two.server.provider.script([shell("echo after > kept.txt; touch new")]);
    two.laptop.say("tidy the herons");
    let _lender = two.laptop.lend();
    assert_has(&two.on_phone("/rollback", "tidy the herons"), "kept.txt");
    two.on_phone("/diff", "+after");
    two.on_phone("/rollback 1", "Rolled back");
    assert_eq!(
        (two.laptop.text_of("kept.txt").as_deref(), two.laptop.text_of("new")),
        (Some("before"), None)
    );
    two.on_phone("ask1", "got1");
    assert_has(&two.server.provider.last().text(), "rolled back changes to files");
    assert_eq!(two.server.number("SELECT count(*) FROM checkpoints"), 0);
}

#[test]
fn cd_moves_a_session_between_machines() {
    let two = Two::new();
    let _lender = two.laptop.lend();
    two.laptop.put("src/main.rs", "");
    let place = || two.call_from_phone(shell("echo \"on ${MACHINE:-server} in $PWD\""));
    assert_has(&two.on_phone("/cd", "To move"), &two.folder());
    two.on_phone("/cd Laptop:~/project", "is now");
    two.on_phone("/cd src", "project/src");
    assert_has(&place(), &format!("on laptop in {}/src", two.laptop.workspace.display()));
    assert_has(&two.on_phone("/cd ../..", "not lending"), &two.folder());
    two.on_phone("/cd nowhere", "does not exist, or leads out");
    two.on_phone("/cd desk:project", "desk");
    two.telegram.write(OWNER, "/cd server:");
    assert_has(&place(), &format!("on server in {}", two.server.workspace.display()));
}

#[test]
fn a_turn_runs_in_the_environment_of_the_terminal_that_asked() {
    let two = Two::with_phone();
    let _lender = two.laptop.lend();
    two.laptop.set_env("VIRTUAL_ENV", "herons");
    assert_has(&two.call(shell("echo env=$VIRTUAL_ENV.")), "env=herons.");
    let _terminal = two.laptop.terminal();
    assert_has(&two.call_from_phone(shell("echo env=$VIRTUAL_ENV.")), "env=.");
}

#[test]
fn a_background_command_is_listed_reported_and_stopped() {
    let two = Two::with_phone();
    let _lender = two.laptop.lend();
    assert_has(&two.call_from_phone(in_background(&format!("{WAIT_FOR_GO}; echo built"))), "Started job 1");
    two.on_phone("/status", "Process 1");
    two.laptop.put("go", "");
    two.telegram.wait_for(OWNER, "has ended");
    two.server.settle();
    assert_has(&two.server.provider.last().last_text(), "Its output:\n```\nbuilt");

    two.call_from_phone(in_background("echo $$ > first; sleep 600"));
    assert_has(&two.call_from_phone(Reply::call("jobs", json!({"action": "kill", "id": 2}))), "Killed");
    two.call_from_phone(in_background("echo $$ > second; sleep 600"));
    let second = two.laptop.pid_in("second");
    two.telegram.write(OWNER, "/stop");
    wait_for_death(second);
}

#[test]
fn long_output_is_paged_from_the_laptop() {
    let two = Two::with_phone();
    let _lender = two.laptop.lend();
    assert_has(&two.call_from_phone(shell("seq 100000")), "with jobs, id 1");
    assert_has(
        &two.call_from_phone(Reply::call("jobs", json!({"action": "read", "id": 1, "offset": 288_894}))),
        "50001\n50002",
    );
}

#[test]
fn files_go_between_the_phone_and_the_laptop() {
    let two = Two::with_phone();
    let _lender = two.laptop.lend();
    let mut document = two.telegram.file(b"herons nest", std::time::Duration::ZERO);
    document["file_name"] = "notes.txt".into();
    two.telegram.send(OWNER, OWNER, json!({"document": document, "caption": "ask1"}));
    two.telegram.wait_for(OWNER, "got1");
    assert_has(&two.server.provider.last().last_text(), two.laptop.root.to_str().unwrap());
    assert_has(&two.call_from_phone(shell("cat ~/.cache/baton-uploads/owner/*/notes.txt")), "herons nest");

    two.laptop.put("large.bin", vec![7; 3 << 20]);
    assert_has(&two.call_from_phone(Reply::call("send_file", json!({"path": "large.bin"}))), "on its way");
    until("the upload", || two.telegram.calls("sendDocument") == 1);
}

#[test]
fn the_owners_instructions_stay_on_the_server() {
    let mut two = Two::new();
    two.configure("tools.approval = 'off'");
    two.server.put(
        "../state/skills/birds/SKILL.md",
        "---\nname: birds\ndescription: Of birds\n---\nCount the herons.",
    );
    two.laptop
        .put(".agents/skills/fish/SKILL.md", "---\nname: fish\ndescription: Of fish\n---\nCount the eels.");
    let soul = two.server.put("../state/SOUL.md", "Be brief.").canonicalize().unwrap();
    assert_has(&two.call(Reply::call("skill", json!({"name": "birds"}))), "Count the herons.");
    assert_has(&two.call(Reply::call("skill", json!({"name": "fish"}))), "Count the eels.");
    assert_has(&two.call(Reply::call("read_file", json!({"path": soul}))), "Be brief.");
}

#[test]
fn a_job_works_on_the_laptop_and_no_script_of_one_runs_on_the_server_instead() {
    let two = Two::with_phone();
    let _lender = two.laptop.lend();
    two.on_phone("/cron add clean --schedule \"daily at 9\" --script \"rm -rf build\"", "only on the server");
    two.on_phone("/cron add report daily at 9 | ask1", "Added");
    two.server.provider.script([shell("echo $MACHINE > report")]);
    two.on_phone("/cron run report", "got1");
    assert_eq!(two.laptop.text_of("report").unwrap(), "laptop\n");
    assert_lacks(&two.server.run(&["cron", "list"]).ok(), "clean");
}
