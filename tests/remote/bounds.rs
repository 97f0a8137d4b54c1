//! What the laptop lets the server do.

use serde_json::json;

use super::Two;
use crate::support::calls::{assert_has, assert_lacks, shell};
use crate::support::provider::Reply;
use crate::support::world::OWNER;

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
    assert_has(&two.call_from_phone(shell("cat diary.txt")), "lends no folder");
}

#[test]
fn a_command_leaves_the_sandbox_only_if_the_laptop_allows_it_and_the_owner_agrees() {
    let two = Two::with_phone();
    let _lender = two.laptop.lend();
    assert_has(&two.call_from_phone(unsandboxed("touch ../made")), "[lend]");
    two.api
        .post("/v1/sessions/pay/ops", json!({"id": "a", "op": {"type": "run", "command": "touch ../made"}}))
        .json(202);
    assert_has(
        two.api.get("/v1/sessions/pay/events").next("failed")["text"].as_str().unwrap(),
        "not typed on laptop",
    );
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
    use crate::support::world::MEMBER;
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
    two.laptop.put("notes.txt", format!("key {secret}"));
    assert_has(&two.call(shell("cat notes.txt; echo env=$DEPLOY_TOKEN.")), "key [secret]env=.");
    assert_has(&two.call(Reply::call("read_file", json!({"path": "notes.txt"}))), "key [secret]");
}
