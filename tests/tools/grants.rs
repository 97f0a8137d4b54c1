//! Standing approvals: for a prefix or for good, and taking them back.

use serde_json::json;

use super::GROUP;
use super::approvals::question;
use crate::support::calls::{assert_has, assert_lacks, shell};
use crate::support::world::{MEMBER, OWNER, World};

const ASKS: &str = "nobody to ask";

/// Every command asks, and git has no repository to push from.
fn asking_world() -> World {
    let world = World::new();
    world.configure("tools.approval = 'ask'");
    world.set_env("GIT_CEILING_DIRECTORIES", world.root.display());
    world
}

#[test]
fn a_prefix_covers_one_plain_command_with_no_new_risk_in_its_folder() {
    let world = asking_world();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    let asked = question(&world, &telegram, 1, "git push origin main");
    assert_eq!(asked.buttons[5].label, "Any “git push”, always");
    telegram.press(OWNER, &asked, &asked.buttons[5]);
    let reply = telegram.wait_for(OWNER, "Allowed for good").text;
    assert_has(&reply, &format!("git push, outside the sandbox, in {}", world.workspace.display()));
    telegram.wait_for(OWNER, "got1");

    world.put("sub/file", "");
    assert_lacks(&world.shell("git push -u origin 'other' 2>&1"), ASKS);
    assert_lacks(&world.call("shell", json!({"command": "git push", "workdir": "sub"})), ASKS);
    assert_has(&world.call("shell", json!({"command": "git push", "workdir": ".."})), ASKS);
    for command in [
        "git push; touch ran",
        "git push $(touch ran)",
        "git push > ran",
        "git pushy",
        "A=1 git push",
        "git -c a.b=c push",
        "git push --force",
        "git push origin :main",
        "git push --receive-pack='touch ran'",
    ] {
        assert_has(&world.shell(command), ASKS);
    }
    world.say("/cd sub");
    assert_has(&world.shell("git push"), ASKS);
}

#[test]
fn a_typed_prefix_must_fit_and_stays_in_its_session_and_in_the_sandbox() {
    let world = asking_world();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    question(&world, &telegram, 1, "echo One; echo two");
    assert_has(&world.start("/approve session echo").finish().failed(2), "one plain command");
    telegram.write(OWNER, "3");
    telegram.wait_for(OWNER, "got1");

    question(&world, &telegram, 2, "echo One two");
    assert_has(&world.start("/approve session echo On").finish().failed(2), "does not start with");
    telegram.write(OWNER, "/approve session echo One");
    telegram.wait_for(OWNER, "got2");
    assert_has(&world.call_from(&telegram, OWNER, OWNER, shell("echo One more")), "One more");
    assert_has(&world.shell("echo One more"), ASKS);

    question(&world, &telegram, 3, "echo other");
    telegram.write(OWNER, "6");
    telegram.wait_for(OWNER, "got3");
    assert_has(&world.shell("echo anything"), "anything");
    if cfg!(target_os = "linux") {
        assert_has(&world.call("shell", json!({"command": "echo out", "unsandboxed": true})), ASKS);
    }
}

#[test]
fn approvals_keep_their_numbers_and_are_the_owners_to_see_and_revoke() {
    let world = asking_world();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    for (number, command) in [(1, "echo first"), (2, "echo second")] {
        question(&world, &telegram, number, command);
        telegram.write(OWNER, "/approve always");
        telegram.wait_for(OWNER, &format!("got{number}"));
    }
    assert_lacks(&world.shell("echo first"), ASKS);
    assert_has(&world.shell("echo first again"), ASKS);
    telegram.write(MEMBER, "/approvals");
    telegram.wait_for(MEMBER, "Only the owner");
    telegram.write_in(GROUP, OWNER, "/approvals");
    assert_lacks(&telegram.wait_for(GROUP, "direct chat").text, "echo");

    world.say("/approvals revoke 1");
    assert_has(&world.shell("echo first"), ASKS);
    assert_has(&world.say("/approvals"), "2 · always · exactly echo second");
    assert_has(&world.start("/approvals revoke 1").finish().failed(2), "no approval 1");

    world.database().execute("UPDATE grants SET person = 'sam'", []).unwrap();
    assert_has(&world.shell("echo second"), ASKS);
    assert_has(&world.say("/approvals"), "on sam's turns");
    assert_has(&world.say("/approvals revoke all"), "Revoked 1");
    assert_has(&world.say("/approvals"), "No standing approvals");
}
