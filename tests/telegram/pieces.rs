//! What clients send in several pieces or in a shape of its own: forwards, pastes and plain data.

use serde_json::json;

use super::groups::mention;
use super::{occupy, settle, start};
use crate::support::calls::{assert_has, assert_lacks, shell, verdict};
use crate::support::provider::{Gate, Reply};
use crate::support::telegram::{BOT_NAME, Fault};
use crate::support::world::{MEMBER, OWNER, World};
use crate::support::{markers, until};

const GROUP: i64 = -123;
/// The date of messages that were sent together, however long the test takes between them.
const AT_ONCE: u64 = 4_000_000_000;

#[test]
fn a_comment_and_its_forwards_are_one_turn_that_answers_the_comment() {
    let world = World::new();
    let telegram = world.add_telegram();
    let comment = telegram.send(GROUP, OWNER, json!({"text": mention("ask1 sum up")}));
    for text in ["news1", "/reset", "news2", "news2"] {
        telegram.forward(GROUP, OWNER, text);
    }
    telegram.forward(GROUP, MEMBER, "news9");
    let _gateway = world.gateway();
    settle(&world, &telegram);
    assert_eq!(
        (world.provider.count(), markers(&world.provider.last().last_text(), "news")),
        (1, vec![1, 2, 2])
    );
    assert_eq!(telegram.wait_for(GROUP, "got1").reply_to, Some(comment));
}

#[test]
fn a_comment_is_not_delayed_and_a_forward_that_follows_it_restarts_its_turn() {
    let (world, telegram, _gateway) = start();
    world.provider.script([Reply::say("too early").after(&Gate::new())]);
    telegram.send(OWNER, OWNER, json!({"text": "ask1", "date": AT_ONCE}));
    until("the request", || world.provider.count() == 1);
    let source = json!({"type": "hidden_user", "sender_user_name": "Someone"});
    telegram.send(OWNER, OWNER, json!({"text": "news1", "date": AT_ONCE, "forward_origin": source}));
    settle(&world, &telegram);
    let request = world.provider.last();
    assert_eq!((request.asked(), markers(&request.last_text(), "news")), (vec![1], vec![1]));
    assert_eq!(telegram.screen(OWNER), "got1");
}

#[test]
fn a_turn_that_has_called_a_tool_is_not_restarted() {
    let (world, telegram, _gateway) = start();
    let gate = Gate::new();
    world.provider.script([shell("echo paid >> ledger"), Reply::say("got1").after(&gate)]);
    telegram.send(OWNER, OWNER, json!({"text": "ask1", "date": AT_ONCE}));
    until("the second request", || world.provider.count() == 2);
    let source = json!({"type": "hidden_user", "sender_user_name": "Someone"});
    telegram.send(OWNER, OWNER, json!({"text": "ask2", "date": AT_ONCE, "forward_origin": source}));
    until("the forward to be taken", || telegram.unacknowledged() == 0);
    gate.open();
    settle(&world, &telegram);
    assert_eq!(
        (markers(&telegram.screen(OWNER), "got"), world.provider.last().asked()),
        (vec![1, 2], vec![1, 2])
    );
    assert_eq!(world.text_of("ledger").unwrap(), "paid\n");
}

#[test]
fn forwards_join_a_comment_that_is_still_queued() {
    let (world, telegram, _gateway) = start();
    let gate = occupy(&world, &telegram, OWNER);
    telegram.send(OWNER, OWNER, json!({"text": "ask1", "date": AT_ONCE}));
    until("the comment to be taken", || telegram.unacknowledged() == 0);
    let source = json!({"type": "hidden_user", "sender_user_name": "Someone"});
    telegram.send(OWNER, OWNER, json!({"text": "news1", "date": AT_ONCE, "forward_origin": source}));
    until("the forward to be taken", || telegram.unacknowledged() == 0);
    gate.open();
    settle(&world, &telegram);
    assert_eq!(world.provider.count(), 2);
    assert_eq!(world.provider.last().last_text(), "> Forwarded from Someone: news1\n\nask1");
}

#[test]
fn a_goal_gets_its_forwards_and_the_rest_of_its_paste_but_not_the_next_message() {
    let world = World::new();
    let (telegram, judge) = (world.add_telegram(), world.add_task("judge"));
    judge.answer(|_| verdict(true, "fine"));
    telegram.write(OWNER, &format!("/goal part1 {}", "a".repeat(2100)));
    telegram.write(OWNER, "part2");
    telegram.forward(OWNER, OWNER, "part3");
    telegram.write(MEMBER, "/goal part4");
    telegram.write(MEMBER, "ask5");
    let _gateway = world.gateway();
    settle(&world, &telegram);
    let mut asked: Vec<_> = world.provider.requests().iter().map(|request| request.last_text()).collect();
    asked.sort_by_key(|text| markers(text, "part"));
    assert_eq!(
        asked.iter().map(|text| markers(text, "part")).collect::<Vec<_>>(),
        [vec![], vec![1, 2, 3], vec![4]]
    );
    assert_lacks(&asked[2], "ask5");
}

#[test]
fn a_command_that_has_no_use_for_forwards_leaves_them_to_the_model() {
    let world = World::new();
    let telegram = world.add_telegram();
    telegram.write(OWNER, "/new inbox");
    telegram.forward(OWNER, OWNER, "ask1");
    telegram.write(OWNER, "/title");
    let _gateway = world.gateway();
    settle(&world, &telegram);
    assert_has(&telegram.wait_for(OWNER, "This session is").text, "inbox");
    assert_has(&world.run(&["sessions", "events", "inbox"]).ok(), "got1");
}

#[test]
fn a_held_piece_is_answered_after_a_crash() {
    let world = World::new();
    let telegram = world.add_telegram();
    telegram.fail("getUpdates", [Fault::Pass, Fault::Hang]);
    telegram.forward(OWNER, OWNER, "ask1");
    let gateway = world.gateway();
    until("the next poll", || telegram.polls() == 2);
    gateway.crash();
    let _gateway = world.gateway();
    settle(&world, &telegram);
    assert_eq!(world.provider.last().asked(), [1]);
    assert_has(&telegram.screen(OWNER), "got1");
}

#[test]
fn a_paste_that_is_too_long_is_refused_once_and_as_a_whole() {
    let world = World::new();
    let telegram = world.add_telegram();
    world.configure("limits.message_bytes = 5000");
    (0..4).for_each(|_| telegram.write(OWNER, &"a".repeat(4000)));
    telegram.write(OWNER, "the end");
    let _gateway = world.gateway();
    settle(&world, &telegram);
    assert_eq!((telegram.messages(OWNER).len(), world.provider.count()), (1, 0));
    assert_has(&telegram.screen(OWNER), "limits.message_bytes");
}

#[test]
fn a_formatted_paste_can_mention_the_bot_and_can_be_quoted() {
    let (world, telegram, _gateway) = start();
    let paste = |text| json!({"blocks": [{"type": "heading", "size": 1, "text": "Rota"}, {"type": "paragraph", "text": text}]});
    let named = json!({"type": "mention", "text": format!("@{BOT_NAME}"), "username": BOT_NAME});
    telegram.send(GROUP, OWNER, json!({"rich_message": paste(json!("ask9 among ourselves"))}));
    telegram.send(GROUP, OWNER, json!({"rich_message": paste(json!(["ask1 ", named]))}));
    telegram.wait_for(GROUP, "got1");
    assert_has(&world.provider.last().last_text(), "# Rota\n\nask1");

    let quoted =
        json!({"from": {"id": 6, "first_name": "Other"}, "rich_message": paste(json!("night shift"))});
    telegram.send(GROUP, OWNER, json!({"text": mention("ask2"), "reply_to_message": quoted}));
    telegram.wait_for(GROUP, "got2");
    assert_has(&world.provider.last().last_text(), "> night shift");
    assert_eq!(world.provider.last().asked(), [1, 2]);
}

#[test]
fn places_contacts_stickers_and_polls_reach_the_model() {
    let (world, telegram, _gateway) = start();
    let place = json!({"latitude": 47.3125, "longitude": -8.5});
    let options = json!([{"text": "Soup", "voter_count": 2}, {"text": "Pie", "voter_count": 0}]);
    let cases = [
        (json!({"location": place}), vec!["47.3125", "-8.5"]),
        (
            json!({"location": place, "venue": {"location": place, "title": "Mill", "address": "4 Lane"}}),
            vec!["Mill", "4 Lane", "47.3125"],
        ),
        (
            json!({"contact": {"phone_number": "+15550100", "first_name": "Front", "last_name": "Desk"}}),
            vec!["Front Desk", "+15550100"],
        ),
        (json!({"sticker": {"file_id": "s", "emoji": "🦆"}}), vec!["🦆"]),
        (json!({"poll": {"question": "Lunch?", "options": options}}), vec!["Lunch?", "Soup", "2", "Pie"]),
    ];
    for (message, facts) in cases {
        telegram.send(OWNER, OWNER, message);
        settle(&world, &telegram);
        facts.iter().for_each(|fact| assert_has(&world.provider.last().last_text(), fact));
    }
}

#[test]
fn in_a_group_a_mention_at_the_end_of_a_paste_addresses_its_start_too() {
    let (world, telegram, _gateway) = start();
    telegram.write_in(GROUP, OWNER, "/listen on");
    telegram.send(GROUP, OWNER, json!({"text": format!("part1 {}", "a".repeat(2500)), "date": AT_ONCE}));
    settle(&world, &telegram);
    telegram.send(GROUP, OWNER, json!({"text": format!("part2 {}", mention("ask1")), "date": AT_ONCE}));
    telegram.wait_for(GROUP, "got1");
    assert_eq!(markers(&world.provider.last().text(), "part"), [1, 2]);
}

#[test]
fn what_someone_tells_the_group_right_after_addressing_the_bot_is_not_for_the_bot() {
    let world = World::new();
    let telegram = world.add_telegram();
    telegram.write_in(GROUP, OWNER, "/title");
    telegram.forward(GROUP, OWNER, "ask8");
    telegram.write_in(GROUP, MEMBER, &mention(""));
    telegram.forward(GROUP, MEMBER, "ask1");
    [OWNER, MEMBER].iter().for_each(|user| telegram.write_in(GROUP, *user, "ask9 among ourselves"));
    let _gateway = world.gateway();
    settle(&world, &telegram);
    assert_eq!((world.provider.count(), world.provider.last().asked()), (1, vec![1]));

    telegram.write_in(GROUP - 1, OWNER, &mention(""));
    telegram.wait_for(GROUP - 1, "/sessions");
}

#[test]
fn a_members_forwards_count_against_their_limit_only_when_they_restart_a_turn() {
    let world = World::new();
    let telegram = world.add_telegram();
    world.configure("limits.member_messages_per_minute = 2");
    world.provider.answer(|_| Reply::say("never").after(&Gate::new()));
    let forward = json!({"text": "news", "date": AT_ONCE, "forward_origin": {"type": "hidden_user"}});
    (0..5).for_each(|_| _ = telegram.send(MEMBER, MEMBER, forward.clone()));
    let _gateway = world.gateway();
    for requests in [1, 2] {
        until("the request", || world.provider.count() == requests);
        telegram.send(MEMBER, MEMBER, forward.clone());
    }
    telegram.wait_for(MEMBER, "in a minute");
    assert_eq!(world.provider.last().last_text().matches("news").count(), 6);
}
