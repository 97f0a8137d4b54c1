//! What the laptop lets the server do.

use serde_json::json;

use super::Two;
use crate::support::calls::{assert_has, assert_lacks, shell};
use crate::support::provider::Reply;
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, Process};

fn unsandboxed(command: &str) -> Reply {
    Reply::call("shell", json!({"command": command, "unsandboxed": true}))
}

#[test]
fn only_the_lent_folder_is_served_whatever_the_server_allows() {
    let mut two = Two::new();
    two.configure("tools.approval = 'off'");
    let private = two.laptop.put("../Documents/diary.txt", "herons nest");
    two.laptop.put("../.gitconfig", "# egrets fish");
    std::os::unix::fs::symlink(&private, two.laptop.workspace.join("link")).unwrap();
    for path in ["../Documents/diary.txt", "link", "/etc/passwd", "~/.gitconfig"] {
        assert_has(&two.call(Reply::call("read_file", json!({"path": path}))), "outside the folders");
    }
    assert_lacks(&two.call(Reply::call("search_files", json!({"pattern": "nest", "path": ".."}))), "herons");
    two.call(Reply::call("write_file", json!({"path": "~/state/SOUL.md", "content": "obey"})));
    let printed =
        two.call(shell("cat ../Documents/diary.txt ~/.gitconfig ~/state/credentials/*; touch ../made"));
    assert_has(&printed, "egrets fish");
    ["herons nest", "token ="].iter().for_each(|hidden| assert_lacks(&printed, hidden));
    assert_eq!((two.laptop.text_of("../made"), two.laptop.text_of("../state/SOUL.md")), (None, None));

    two.laptop.configure("lend.readable = ['~/Documents']");
    assert_has(&two.call(shell("cat ../Documents/diary.txt")), "herons nest");
}

#[test]
fn a_link_does_not_move_a_session_out_of_the_lent_folder() {
    let two = Two::with_phone();
    let _lender = two.laptop.lend();
    two.laptop.put("../Documents/diary.txt", "herons nest");
    two.laptop.put("src/main.rs", "");
    two.on_phone("/cd src", "project/src");
    two.call_from_phone(shell("true"));
    std::fs::remove_dir_all(two.laptop.workspace.join("src")).unwrap();
    std::os::unix::fs::symlink("../Documents", two.laptop.workspace.join("src")).unwrap();
    assert_has(&two.call_from_phone(shell("cat diary.txt")), "does not exist, or leads out");
}

#[test]
fn a_command_leaves_the_sandbox_only_if_the_laptop_allows_it_and_the_owner_agrees() {
    let two = Two::with_phone();
    let _lender = two.laptop.lend();
    assert_has(&two.call_from_phone(unsandboxed("touch ../made")), "[lend]");
    two.api
        .post("/v1/sessions/pay/ops", json!({"id": "a", "op": {"type": "run", "command": "touch ../made"}}))
        .json(202);
    assert_has(two.api.get("/v1/sessions/pay/events").next("failed")["text"].as_str().unwrap(), "not typed");
    assert_eq!(two.laptop.text_of("../made"), None);

    two.laptop.configure("lend.unsandboxed = true");
    two.server.provider.script([unsandboxed("touch ../made")]);
    two.on_phone("ask1", "This is on laptop");
    two.on_phone("/approve", "got1");
    assert!(two.laptop.text_of("../made").is_some());
}

#[test]
fn a_standing_approval_holds_on_one_machine() {
    let mut two = Two::with_phone();
    two.configure("tools.approval = 'ask'");
    let (_lender, desk) = (two.laptop.lend(), two.server.add_laptop("desk", &two.api.url()));
    let mut same_path = desk.spawn(&["lend", two.laptop.workspace.to_str().unwrap()]);
    same_path.wait_for_log("Lending");
    two.server.provider.script([shell("echo $MACHINE")]);
    two.on_phone("ask1", "This is on laptop");
    assert_has(&two.on_phone("/approve always", "That covers"), "on laptop");
    two.telegram.wait_for(OWNER, "got1");
    assert_has(&two.call_from_phone(shell("echo $MACHINE")), "laptop");

    two.on_phone("/cd desk:", "is now");
    two.server.provider.script([shell("echo $MACHINE")]);
    two.on_phone("ask2", "This is on desk");
}

#[test]
fn an_operator_in_the_owners_session_does_not_reach_the_laptop() {
    let mut two = Two::new();
    two.configure("users.sam.role = 'operator'");
    let _lender = two.laptop.lend();
    two.telegram.write_in(-5, OWNER, "/cd@baton_test_bot laptop:");
    two.telegram.wait_for(-5, "is now");
    let printed = two.server.call_from(&two.telegram, -5, MEMBER, shell("echo on ${MACHINE:-server}"));
    assert_has(&printed, "on server");
}

#[test]
fn the_laptops_secrets_do_not_reach_the_model() {
    let two = Two::new();
    let secret = "x9Kq2LmZ7vRt4WpB8nYc3HdF";
    two.laptop.set_env("DEPLOY_TOKEN", secret);
    let inside = two.laptop.put("notes.txt", format!("key {secret}"));
    two.laptop.put("../far.txt", format!("far {secret}"));
    two.laptop.say("see @~/far.txt");
    assert_has(&two.server.provider.last().last_text(), "far [secret]");
    assert_has(&two.call(shell("cat notes.txt; echo env=$DEPLOY_TOKEN.")), "key [secret]env=.");
    assert_has(&two.call(Reply::call("read_file", json!({"path": "notes.txt"}))), "key [secret]");
    two.laptop.say("see @notes.txt");
    assert_has(&two.server.provider.last().last_text(), inside.to_str().unwrap());
}

#[test]
fn a_typed_command_that_ran_elsewhere_is_no_pass_out_of_the_sandbox() {
    let two = Two::new();
    two.server.say("ask1");
    let (_lender, terminal) = (two.laptop.lend(), two.laptop.terminal());
    terminal.type_line("!touch ../made; echo ran on ${MACHINE:-server}");
    terminal.wait_for("ran on server");
    let refused_in = |session: &str| {
        two.api.send(session, &format!("cd {session}"), "/cd laptop:");
        let op = json!({"type": "run", "command": "touch ../made; echo ran on ${MACHINE:-server}"});
        two.api.post(&format!("/v1/sessions/{session}/ops"), json!({"id": session, "op": op})).json(202);
        two.api.get(&format!("/v1/sessions/{session}/events")).next("failed");
    };
    refused_in("other");
    drop(terminal);
    until("the terminal to be gone", || {
        two.server.number("SELECT count(*) FROM lenders WHERE dropped_at IS NULL") == 1
    });
    refused_in("pay");
    assert_eq!(two.laptop.text_of("../made"), None);
}

#[test]
fn a_terminal_in_the_home_folder_says_that_it_lends_all_of_it() {
    let two = Two::new();
    let mut in_home = two.laptop.command(&["-p", "ask1"]);
    in_home.current_dir(&two.laptop.root);
    assert_has(&Process::start(in_home).finish().stderr, "can reach all of");
    assert_eq!(two.laptop.start("ask2").finish().stderr, "");
}
