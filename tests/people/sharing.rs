//! A session that a group can read is marked, and /unshare ends that.

use serde_json::{Value, json};

use super::{GROUP, Group};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::provider::{Gate, Reply};
use crate::support::pty::Pty;
use crate::support::until;
use crate::support::world::{OWNER, STRANGER, World};

/// The owner's session `pay` is in the group.
fn shared() -> Group {
    let group = Group::open(World::new());
    group.world.say("ask1 platypus");
    group.say(OWNER, "/resume pay --share");
    group
}

#[test]
fn it_is_marked_wherever_it_is_shown_until_it_is_unshared() {
    let group = shared();
    let world = &group.world;
    group.say(OWNER, "/new");
    for is_shared in [true, false] {
        let run = world.start("ask2").finish();
        assert_eq!(run.stdout.trim(), "got2");
        let mut shown = vec![run.stderr];
        shown.extend(["/status", "/sessions", "/resume pay", "/search platypus"].map(|line| world.say(line)));
        shown.extend(["/resume pay", "ask3"].map(|line| group.say_in(OWNER, OWNER, line)));
        for arguments in [&["list"][..], &["search", "platypus"], &["export", "pay"]] {
            shown.push(world.run(&[&["sessions"], arguments].concat()).ok());
        }
        let terminal = Pty::spawn(&world.command(&["-s", "pay"]));
        let screen = terminal.wait_for("· main/worker");
        shown.extend(screen.lines().filter(|line| line.contains("· main/worker")).map(String::from));
        for text in shown {
            assert_eq!(text.contains("a group") || text.contains("A group"), is_shared, "{text}");
        }
        let listed: Value = serde_json::from_str(&world.run(&["sessions", "list", "--json"]).ok()).unwrap();
        assert_eq!(listed[0]["shared"], is_shared);
        world.say("/unshare");
    }
}

#[test]
fn an_open_terminal_is_told_when_its_session_is_shared() {
    let group = Group::open(World::new());
    let terminal = group.world.terminal();
    group.say(OWNER, "/resume pay --share");
    terminal.wait_for("pay (shared with a group)");
}

#[test]
fn after_unshare_the_group_has_no_way_to_it() {
    let group = shared();
    let world = &group.world;
    group.say(OWNER, "/mirror on");
    assert_has(&group.say(STRANGER, "/unshare"), "Only the person");
    assert_has(&group.say(STRANGER, "/search platypus"), "ask1");
    world.run(&["-p", "/unshare pay"]).ok();
    world.say("ask2 platypus");
    world.say("/fork later");

    for command in ["/search platypus", "/sessions", "/resume pay", "/resume later", "/status"] {
        assert_lacks(&group.say(STRANGER, command), "ask");
    }
    assert_has(&group.say(OWNER, "/resume pay"), "is private");
    world.provider.script([Reply::call("search_sessions", json!({"words": "platypus"}))]);
    group.say(OWNER, "/ask ask3");
    assert_eq!((world.provider.last().asked(), world.tool_result()), (vec![3], "Nothing found.".into()));
    assert_lacks(&group.telegram.screen(GROUP), "got2");
}

#[test]
fn unshare_stops_what_the_group_had_asked_and_names_the_forks_it_keeps() {
    let (group, gate) = (shared(), Gate::new());
    let Group { world, telegram, .. } = &group;
    group.say(OWNER, "/fork copy");
    group.say(OWNER, "/resume pay");
    world.provider.script([Reply::say("got2").after(&gate)]);
    telegram.write_in(GROUP, STRANGER, "/ask ask2");
    until("the turn", || world.provider.count() == 2);
    telegram.write_in(GROUP, OWNER, "/ask ask3");
    until("the reaction", || telegram.calls("setMessageReaction") == 1);
    assert_has(&world.say("/unshare"), "still shared");
    world.settle();
    assert_eq!(world.provider.count(), 2);
    assert_lacks(&telegram.screen(GROUP), "got2");
}
