//! Gaps, limits, lost responses and crashes.

use serde_json::json;

use super::{answered, ask, on_both_servers, world};
use crate::support::calls::assert_has;
use crate::support::chat::Fault;
use crate::support::matrix::{BOT, Matrix, in_thread};
use crate::support::provider::{Gate, Reply};
use crate::support::wire::Wire;
use crate::support::world::{MEMBER, OWNER, World};
use crate::support::{markers, until};

on_both_servers!(
    a_gap_after_downtime_is_filled,
    a_burst_meets_the_rate_limit_and_loses_nothing,
    a_lost_response_repeats_nothing_even_across_a_crash,
    crashes_lose_and_repeat_nothing,
    the_largest_parts_and_previews_fit_in_an_event,
);

fn a_gap_after_downtime_is_filled(world: &World, matrix: &Matrix) {
    let (gateway, room) = (world.gateway(), &matrix.group);
    ask(world, matrix, room, 1);
    gateway.crash();

    let root = matrix.send(OWNER, room, matrix.mentioning("ask2"));
    matrix.send(OWNER, room, in_thread(&root, matrix.mentioning("ask3")));
    (0..210).for_each(|_| _ = matrix.write(MEMBER, room, "talk"));
    matrix.send(OWNER, room, matrix.mentioning("ask4"));
    let theirs = &matrix.direct(MEMBER);
    matrix.write(MEMBER, theirs, "ask5");
    let _gateway = world.gateway();
    for (room, last) in [(room, "got3"), (room, "got4"), (theirs, "got5")] {
        matrix.wait_for(room, last);
    }
    ask(world, matrix, room, 6);
    assert_eq!(world.provider.last().asked(), [1, 2, 4, 6]);
}

fn a_burst_meets_the_rate_limit_and_loses_nothing(world: &World, matrix: &Matrix) {
    let people = 3000..3004;
    for user in people.clone() {
        world.configure(&format!("users.member{user}.matrix = '{}'", matrix.id(user)));
    }
    let (gate, mut gateway) = (Gate::new(), world.gateway());
    let three_parts: String = (0..400).map(|number| format!("got{number} {}\n", "x".repeat(90))).collect();
    world.provider.script(people.clone().map(|_| Reply::say(&three_parts).after(&gate)));
    people.clone().for_each(|user| _ = matrix.write(user, &matrix.direct(user), "hello"));
    until("every request", || world.provider.count() == 4);
    gate.open();
    gateway.wait_for_log("asks for a wait");
    world.settle();
    people.for_each(|user| assert_eq!(answered(matrix, &matrix.direct(user)), Vec::from_iter(0..400)));
}

fn a_lost_response_repeats_nothing_even_across_a_crash(world: &World, matrix: &Matrix) {
    let wire = Wire::to(matrix.url().rsplit(':').next().unwrap().parse().unwrap());
    world.configure(&format!("matrix.homeserver = '{}'", wire.url()));
    let (gateway, gate, room) = (world.gateway(), Gate::new(), &matrix.direct(OWNER));
    world.put("notes.txt", "heron");
    world.provider.script([Reply::call("send_file", json!({"path": "notes.txt"})).after(&gate)]);
    matrix.write(OWNER, room, "ask1");
    until("the request", || world.provider.count() == 1);
    // Only the answer to a send begins so.
    wire.go_down_at("{\"event_id\":");
    gate.open();
    until("the response to be lost", || wire.has_sprung());
    matrix.wait_for(room, "notes.txt");
    gateway.crash();

    wire.set_down(false);
    let _gateway = world.gateway();
    matrix.wait_for(room, "got1");
    world.settle();
    assert_eq!(matrix.screen(room), "notes.txt\ngot1");
}

fn crashes_lose_and_repeat_nothing(world: &World, matrix: &Matrix) {
    let room = &matrix.direct(OWNER);
    for number in 1..=6 {
        let gateway = world.gateway();
        let requests = world.provider.count();
        matrix.write(OWNER, room, &format!("ask{number}"));
        match number % 3 {
            0 => drop(matrix.wait_for(room, &format!("got{number}"))),
            1 => {}
            _ => until("a request", || world.provider.count() > requests),
        }
        gateway.crash();
    }
    let _gateway = world.gateway();
    ask(world, matrix, room, 7);
    let all = Vec::from_iter(1..=7);
    assert_eq!((answered(matrix, room), world.provider.last().asked()), (all.clone(), all));
}

fn the_largest_parts_and_previews_fit_in_an_event(world: &World, matrix: &Matrix) {
    world.configure("matrix.previews = true");
    let (_gateway, room) = (world.gateway(), &matrix.direct(OWNER));
    let lines: String = (0..700).map(|number| format!("line{number} 😀😀😀 \"<&>\" 日本語\n")).collect();
    let (first, second) = (Gate::new(), Gate::new());
    world.provider.script([Reply::say("So far ").then(&first, &lines).then(&second, "got1")]);
    matrix.write(OWNER, room, "ask1");
    let preview = matrix.wait_for(room, "So far");
    first.open();
    assert_eq!(matrix.wait_for(room, "line100 ").id, preview.id);
    second.open();
    world.settle();
    assert_eq!(markers(&matrix.screen(room), "line"), Vec::from_iter(0..700));
    assert_has(&matrix.screen(room), "line699 😀😀😀 \"<&>\" 日本語");
}

#[test]
fn a_preview_whose_response_was_lost_catches_up_with_the_turn() {
    let world = World::new();
    let (matrix, _gateway) = (world.add_matrix(), world.gateway());
    let (gate, room) = (Gate::new(), &matrix.direct(OWNER));
    world.provider.script([Reply::say("So far").then(&gate, " so good").then(&Gate::new(), "never")]);
    matrix.fake().break_next_send(Fault::LostResponse);
    matrix.write(OWNER, room, "ask1");
    matrix.wait_for(room, "So far");
    gate.open();
    until("one preview with all the text", || matrix.screen(room) == "So far so good");
}

#[test]
fn a_room_that_cannot_be_read_holds_up_no_other_and_loses_nothing() {
    let world = world();
    let (matrix, mut gateway) = (world.add_matrix(), world.gateway());
    matrix.fake().set_broken(&matrix.group, true);
    matrix.send(OWNER, &matrix.group, matrix.mentioning("ask1"));
    gateway.wait_for_log("wait until they can be read");
    matrix.fake().fail_next_poll();
    ask(&world, &matrix, &matrix.direct(OWNER), 2);
    matrix.send(OWNER, &matrix.group, matrix.mentioning("ask3"));
    ask(&world, &matrix, &matrix.direct(OWNER), 4);
    gateway.crash();

    matrix.fake().set_broken(&matrix.group, false);
    let _gateway = world.gateway();
    matrix.wait_for(&matrix.group, "got3");
    assert_eq!(answered(&matrix, &matrix.group), [1, 3]);
}

#[test]
fn a_group_that_has_removed_the_bot_keeps_its_answer_until_the_bot_is_back() {
    let world = world();
    let (matrix, _gateway) = (world.add_matrix(), world.gateway());
    let (gate, room) = (Gate::new(), &matrix.group);
    world.provider.script([Reply::say("got1").after(&gate)]);
    matrix.send(OWNER, room, matrix.mentioning("ask1"));
    until("the request", || world.provider.count() == 1);
    matrix.kick(OWNER, room, BOT);
    gate.open();
    until("the chat to be blocked", || {
        world.number("SELECT count(*) FROM chats WHERE blocked NOT NULL") == 1
    });
    matrix.invite(OWNER, room, BOT);
    ask(&world, &matrix, room, 2);
    assert_eq!(answered(&matrix, room), [1, 2]);
    matrix.fake().take_refusals().iter().for_each(|refusal| assert_has(refusal, "not in room"));
}

#[test]
fn a_message_that_a_spam_filter_refuses_blocks_no_other_and_a_muted_bot_keeps_its_answer() {
    let world = world();
    let (matrix, _gateway) = (world.add_matrix(), world.gateway());
    let room = &matrix.group;
    world.provider.script([Reply::say("buy-now")]);
    matrix.send(OWNER, room, matrix.mentioning("ask1"));
    matrix.wait_for(room, "rejected as probable spam");

    let set_level = |level: i32| {
        matrix.set_state(OWNER, room, "m.room.power_levels", json!({"users": {matrix.id(BOT): level}}))
    };
    set_level(-1);
    matrix.send(OWNER, room, matrix.mentioning("ask2"));
    until("the chat to be blocked", || {
        world.number("SELECT count(*) FROM chats WHERE blocked NOT NULL") == 1
    });
    set_level(0);
    ask(&world, &matrix, room, 3);
    assert_eq!(answered(&matrix, room), [2, 3]);
    assert_eq!(matrix.fake().take_refusals().len(), 2);
}

#[cfg(target_os = "linux")]
mod full_disk {
    use super::*;
    use crate::support::calls::{WAIT_FOR_GO, shell, wait_for_death};

    on_both_servers!(messages_wait_in_order_and_stop_gets_through);

    fn messages_wait_in_order_and_stop_gets_through(world: &World, matrix: &Matrix) {
        let (mut gateway, room) = (world.gateway(), &matrix.direct(OWNER));
        world.provider.script([shell(WAIT_FOR_GO)]);
        matrix.write(OWNER, room, "hello");
        let command = world.pid_in("waiting");
        gateway.set_disk_full(true);
        matrix.send(OWNER, &matrix.group, matrix.mentioning("ask1"));
        gateway.wait_for_log("until they can be stored");
        matrix.write(OWNER, room, "!stop");
        wait_for_death(command);
        matrix.send(OWNER, &matrix.group, matrix.mentioning("ask2"));
        gateway.set_disk_full(false);
        matrix.wait_for(&matrix.group, "got2");
        assert_eq!(answered(matrix, &matrix.group), [1, 2]);
    }
}
