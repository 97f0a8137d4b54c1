//! The owner keeps /stop, /approve and the choice of model.

use serde_json::json;

use super::{GROUP, Group};
use crate::support::calls::{assert_has, is_alive, wait_for_death};
use crate::support::provider::{Gate, Reply};
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, STRANGER, World};

const CHANNEL: i64 = 42;
const REFUSAL: &str = "can move the group";

#[test]
fn nobody_else_moves_a_channel_off_the_owners_question() {
    let world = World::new();
    let discord = world.add_discord();
    let _gateway = world.gateway();
    world.run(&["-p", "ask9"]).ok();
    discord.slash(MEMBER, CHANNEL, "new", "earlier");
    discord.wait_for(CHANNEL, "Started");
    discord.slash(MEMBER, CHANNEL, "new", "");
    discord.wait_for(CHANNEL, "Started a new");
    world.provider.script([Reply::call("shell", json!({"command": "touch ran", "unsandboxed": true}))]);
    discord.slash(OWNER, CHANNEL, "ask", "ask1");
    discord.wait_for(CHANNEL, "Allow this");

    let moves = [("new", ""), ("new", "mine"), ("fork", ""), ("resume", "earlier"), ("sessions", "earlier")];
    for (earlier, (command, argument)) in moves.into_iter().enumerate() {
        discord.slash(MEMBER, CHANNEL, command, argument);
        until("the refusal", || discord.screen(CHANNEL).matches(REFUSAL).count() > earlier);
    }
    discord.slash(OWNER, CHANNEL, "approve", "");
    discord.wait_for(CHANNEL, "got1");
    assert!(world.text_of("ran").is_some());
    discord.slash(MEMBER, CHANNEL, "new", "mine");
    discord.wait_for(CHANNEL, "Started **mine");
}

#[test]
fn a_queued_turn_of_the_owners_keeps_the_group_on_a_guests_session() {
    let (group, gate) = (Group::open(World::new()), Gate::new());
    let Group { world, telegram, .. } = &group;
    group.say(STRANGER, "/new mine");
    world.provider.script([Reply::say("got1").after(&gate)]);
    telegram.write_in(GROUP, STRANGER, "/ask ask1");
    telegram.write_in(GROUP, OWNER, "/ask ask2");
    telegram.write_in(GROUP, STRANGER, "/unshare");
    telegram.wait_for(GROUP, REFUSAL);
    gate.open();
    telegram.wait_for(GROUP, "got2");
}

#[test]
fn stop_reaches_the_owners_background_process_after_a_guests_new() {
    let group = Group::open(World::new());
    let call = json!({"command": "echo $$ > pid; exec sleep 600", "background": true});
    group.world.provider.script([Reply::call("shell", call)]);
    group.say(OWNER, "/ask ask1");
    let pid = group.world.pid_in("pid");
    assert_has(&group.say(STRANGER, "/new"), REFUSAL);
    assert!(is_alive(pid));
    group.say(OWNER, "/stop");
    wait_for_death(pid);
}

#[test]
fn a_guests_model_never_serves_the_owner() {
    let world = World::new();
    world.configure("model.fallback_chain = ['main/cheap', 'main/best']");
    let group = Group::open(world);
    let model_of = |user| {
        group.say(user, "/ask hello");
        group.world.provider.last().model
    };
    group.say(STRANGER, "/model main/cheap");
    assert_eq!([model_of(STRANGER), model_of(OWNER)], ["cheap", "worker"]);
    group.say(OWNER, "/model main/best");
    assert_eq!(model_of(STRANGER), "best");
    group.say(STRANGER, "/handoff main/cheap");
    group.say(STRANGER, "/fork");
    assert_eq!([model_of(STRANGER), model_of(OWNER)], ["cheap", "best"]);
    group.say(STRANGER, "/fork mine");
    assert_eq!([model_of(STRANGER), model_of(OWNER)], ["cheap", "worker"]);
}

#[test]
fn a_guests_model_does_not_follow_a_session_that_the_owner_takes() {
    let world = World::new();
    world.configure("model.fallback_chain = ['main/cheap']");
    let group = Group::open(world);
    group.say(STRANGER, "/model main/cheap");
    group.say(OWNER, "/title pay");
    group.world.say("ask1");
    assert_eq!(group.world.provider.last().model, "worker");
}
