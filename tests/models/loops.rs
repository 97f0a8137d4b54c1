//! The loop guard.

use serde_json::json;

use crate::support::calls::{assert_has, assert_lacks, shell};
use crate::support::provider::{Reply, Request};
use crate::support::world::World;

const COUNTED: &str = "echo >> runs";

fn runs(world: &World) -> usize {
    world.text_of("runs").unwrap().len()
}

fn was_warned(request: &Request) -> bool {
    request.text().contains("you keep making this call")
}

#[test]
fn a_model_that_heeds_the_warning_goes_on_and_one_that_does_not_is_stopped() {
    let world = World::new();
    world
        .provider
        .answer(|request| if was_warned(request) { Reply::say("I am stuck.") } else { shell(COUNTED) });
    assert_eq!(world.say("ask1"), "I am stuck.");
    assert_eq!(runs(&world), 3);

    world.provider.answer(|_| shell(COUNTED));
    assert_has(&world.start("ask2").finish().failed(1), "repeated");
    assert_eq!(runs(&world), 3 + 5);
}

#[test]
fn two_calls_that_take_turns_are_a_loop() {
    let world = World::new();
    world.provider.answer(|request| shell(if request.turns.len() % 4 == 0 { COUNTED } else { "pwd" }));
    assert_has(&world.start("ask1").finish().failed(1), "repeated");
    assert!(world.provider.count() < 12, "{}", world.provider.count());
}

#[test]
fn a_reply_that_repeats_one_call_runs_it_a_few_times_and_still_runs_the_others() {
    let world = World::new();
    let repeats =
        (0..30).fold(shell(COUNTED), |reply, _| reply.and_call("shell", json!({"command": COUNTED})));
    world.provider.script([repeats.and_call("shell", json!({"command": "touch other"}))]);
    assert_eq!(world.say("ask1"), "got1");
    assert_eq!((runs(&world), world.text_of("other")), (3, Some(String::new())));
    assert!(was_warned(&world.provider.last()));
}

#[test]
fn one_check_after_each_different_edit_is_progress_and_so_is_polling() {
    let world = World::new();
    let edit = |n| Reply::call("write_file", json!({"path": "code", "content": format!("version {n}")}));
    world.provider.script((0..8).flat_map(|n| [edit(n), shell("echo 1 test failed")]));
    world.provider.script((0..8).map(|_| shell("N=0.01\nsleep \"$N\"\necho pending")));
    assert_eq!(world.say("ask1"), "got1");
    assert_eq!(world.provider.count(), 25);
    assert_lacks(&world.provider.last().text(), "you keep");
}
