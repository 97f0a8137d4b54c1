//! `role = "operator"`: host tools for a member, in the sandbox and in a folder of their own.

use serde_json::json;

use crate::support::calls::{assert_has, assert_lacks, is_alive, shell, wait_for_death};
use crate::support::provider::Reply;
use crate::support::telegram::Telegram;
use crate::support::world::{MEMBER, OWNER, World};

const OWN: &str = "../baton-operators/sam";
const GROUP: i64 = -100500;

fn with_operator() -> (World, Telegram) {
    let world = World::new();
    world.configure("users.sam.role = 'operator'");
    let telegram = world.add_telegram();
    (world, telegram)
}

#[test]
fn an_operator_works_and_rolls_back_in_a_folder_of_their_own() {
    let (world, telegram) = with_operator();
    let _gateway = world.gateway();
    let call = |call| world.call_from(&telegram, MEMBER, MEMBER, call);
    call(Reply::call("write_file", json!({"path": "a", "content": "one"})));
    assert_has(&call(shell("t=$(mktemp) && cp a $t && echo two >> $t && mv $t a")), "[exit status 0]");
    assert_eq!(world.text_of(&format!("{OWN}/a")).unwrap(), "onetwo\n");
    telegram.write(MEMBER, "/diff");
    telegram.wait_for(MEMBER, "+onetwo");
    telegram.write(MEMBER, "/rollback 1");
    telegram.wait_for(MEMBER, "Rolled back");
    assert_eq!(world.text_of(&format!("{OWN}/a")).unwrap(), "one");
    telegram.write(MEMBER, "/cd ~");
    telegram.wait_for(MEMBER, "Only the owner");
}

#[test]
fn whatever_the_owner_allows_themselves_an_operator_stays_in_the_sandbox() {
    let (world, telegram) = with_operator();
    world.configure(
        "tools = { approval = 'off', writable = ['~/beside'], keep_env = ['NPM_TOKEN'] }
         users.kit = { role = 'operator', workspace = '~/kit' }
         mcp.files.command = 'false'",
    );
    world.set_env("NPM_TOKEN", "npm-token-value-123");
    let private = ["owners", "../kit/theirs", "../.ssh/id"].map(|path| world.put(path, "PRIVATE"));
    let (beside, temp) = (world.put("../beside/file", "old"), tempfile::NamedTempFile::new().unwrap());
    let _gateway = world.gateway();
    let call = |call| world.call_from(&telegram, MEMBER, MEMBER, call);

    for path in &private {
        assert_lacks(&call(shell(&format!("cat {}", path.display()))), "PRIVATE");
        assert_has(&call(Reply::call("read_file", json!({"path": path}))), "off limits");
    }
    for path in [&*private[0], &beside, temp.path()] {
        call(shell(&format!("echo changed > {}", path.display())));
        call(Reply::call("write_file", json!({"path": path, "content": "changed"})));
        assert_lacks(&std::fs::read_to_string(path).unwrap(), "changed");
    }
    assert_has(&call(shell("echo \"token=${NPM_TOKEN:-none}\"")), "token=none");
    let leaving = json!({"command": "touch ~/outside", "unsandboxed": true});
    assert_has(&call(Reply::call("shell", leaving)), "cannot leave the sandbox");
    let is_of_mcp = |tool: &String| tool.contains("mcp") || tool.starts_with("files");
    let theirs = world.provider.last().tools;
    assert!(!theirs.iter().any(|tool| tool == "screenshot" || is_of_mcp(tool)), "{theirs:?}");
    world.say("hello");
    assert!(world.provider.last().tools.iter().any(is_of_mcp));
}

#[test]
fn an_operators_question_goes_to_the_owner_and_the_command_stays_confined() {
    let (world, telegram) = with_operator();
    let _gateway = world.gateway();
    world.provider.script([shell("touch ran ~/outside; git push")]);
    telegram.write(MEMBER, "ask1");
    let question = telegram.wait_for(OWNER, "Allow this for sam");
    assert_has(&question.text, "in the sandbox");
    assert!(telegram.wait_for(MEMBER, "owner has been asked").buttons.is_empty());
    telegram.write(MEMBER, "/approve");
    telegram.wait_for(MEMBER, "Only the owner");
    assert_eq!(world.text_of(&format!("{OWN}/ran")), None);

    telegram.write(OWNER, "/approve always");
    telegram.wait_for(MEMBER, "got1");
    assert_eq!((world.text_of(&format!("{OWN}/ran")).is_some(), world.text_of("../outside")), (true, None));
    assert_has(&world.shell("touch ran ~/outside; git push"), "nobody to ask");
}

#[test]
fn in_a_shared_session_an_operator_reaches_only_their_own_processes() {
    let (world, telegram) = with_operator();
    let _gateway = world.gateway();
    let start = |user, file: &str| {
        let command = format!("echo $$ > pid; echo output-of-{user}; exec sleep 600");
        world.call_from(
            &telegram,
            GROUP,
            user,
            Reply::call("shell", json!({"command": command, "background": true})),
        );
        world.pid_in(file)
    };
    let (owners, own) = (start(OWNER, "pid"), start(MEMBER, &format!("{OWN}/pid")));
    for action in ["read", "kill"] {
        let call = Reply::call("jobs", json!({"action": action, "id": 1}));
        assert_has(&world.call_from(&telegram, GROUP, MEMBER, call), "no job 1");
    }
    telegram.write_in(GROUP, MEMBER, "/stop");
    wait_for_death(own);
    assert!(is_alive(owners));
    telegram.write_in(GROUP, OWNER, "/stop");
    wait_for_death(owners);
}

#[test]
fn another_member_neither_stops_an_operators_turn_nor_moves_the_group_off_it() {
    let (world, telegram) = with_operator();
    world.configure("users.kit.telegram = 1003");
    let _gateway = world.gateway();
    world.provider.script([shell("echo $$ > pid; exec sleep 600")]);
    telegram.write_in(GROUP, MEMBER, "@baton_test_bot ask1");
    let pid = world.pid_in(&format!("{OWN}/pid"));
    for (command, refusal) in [("/stop", "can stop it"), ("/new", "can move the group")] {
        telegram.write_in(GROUP, 1003, command);
        telegram.wait_for(GROUP, refusal);
    }
    assert!(is_alive(pid));
    telegram.write_in(GROUP, OWNER, "/stop");
    wait_for_death(pid);
}

#[test]
fn an_operator_neither_sees_nor_undoes_what_the_owner_changed_outside_their_folder() {
    let (world, telegram) = with_operator();
    world.configure("tools.approval = 'off'");
    world.put(&format!("{OWN}/file"), "");
    let owners = world.put("owners", "PRIVATE");
    world.say("/cd ~/baton-operators/sam");
    world.call("write_file", json!({"path": owners, "content": "new"}));
    let _gateway = world.gateway();
    telegram.write(MEMBER, "/rollback diff 1");
    telegram.write(MEMBER, "/rollback 1 force");
    telegram.wait_for(MEMBER, "Nothing to undo");
    assert_lacks(&telegram.screen(MEMBER), "PRIVATE");
    assert_eq!(world.text_of("owners").unwrap(), "new");
}

#[test]
fn a_role_that_makes_no_sense_is_refused_with_its_fix() {
    for (settings, fix) in [
        ("users.sam.role = 'admin'", "operator"),
        ("users.sam.rol = 'operator'", "role"),
        ("users.owner.role = 'operator'", "tools.workspace"),
        ("users.'../x'.role = 'operator'", "letters"),
    ] {
        let world = World::new();
        world.configure(settings);
        assert_has(&world.start("hello").finish().failed(2), fix);
    }
}
