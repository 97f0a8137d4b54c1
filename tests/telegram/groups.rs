//! Groups, forum topics and a group's upgrade.

use serde_json::{Value, json};

use super::{settle, start, wait_for_flood_wait};
use crate::support::telegram::{BOT_NAME, Fault};
use crate::support::world::{MEMBER, OWNER, STRANGER, World};
use crate::support::{markers, until};

const GROUP: i64 = -123;
const UPGRADED: i64 = -1_000_000_000_123;

pub fn mention(text: &str) -> String {
    format!("@{BOT_NAME} {text}")
}

fn in_topic(topic: i64, text: &str) -> Value {
    json!({"text": mention(text), "message_thread_id": topic, "is_topic_message": true})
}

#[test]
fn a_group_shares_a_session_and_only_mentions_replies_and_commands_are_answered() {
    let (world, telegram, _gateway) = start();
    telegram.write_in(GROUP, OWNER, "ask9 among ourselves");
    telegram.write_in(GROUP, OWNER, "/help@another_bot");
    let asked = telegram.send(GROUP, OWNER, json!({"text": mention("ask1")}));
    let answer = telegram.wait_for(GROUP, "got1");
    assert_eq!(answer.reply_to, Some(asked));
    // A chain of replies has a thread id too, and is no topic.
    let reply = json!({"text": "ask2", "reply_to_message": answer.wire(), "message_thread_id": asked});
    telegram.send(GROUP, MEMBER, reply);
    telegram.write_in(GROUP, MEMBER, &format!("/title@{}", BOT_NAME.to_uppercase()));
    settle(&world, &telegram);

    let request = world.provider.last();
    assert_eq!(request.asked(), [1, 2]);
    assert!(request.text().contains("User1001 (owner)") && request.last_text().contains("User1002 (sam)"));
    telegram.wait_for(GROUP, "This session is");
    assert!(!telegram.screen(GROUP).contains("/resume"), "another bot's command was answered");
}

#[test]
fn the_log_says_what_privacy_mode_hides() {
    let world = World::new();
    let _telegram = world.add_telegram();
    world.gateway().wait_for_log("/setprivacy");
}

#[test]
fn each_topic_has_its_own_session() {
    let (world, telegram, _gateway) = start();
    for (topic, number, history) in [(7, 1, vec![1]), (8, 2, vec![2]), (7, 3, vec![1, 3])] {
        telegram.send(GROUP, OWNER, in_topic(topic, &format!("ask{number}")));
        assert_eq!(telegram.wait_for(GROUP, &format!("got{number}")).topic, Some(topic));
        assert_eq!(world.provider.last().asked(), history);
    }
}

#[test]
fn topics_share_a_flood_wait() {
    let (world, telegram, _gateway) = start();
    telegram.fail("sendMessage", [Fault::Flood(3)]);
    telegram.send(GROUP, OWNER, in_topic(7, "/usage"));
    wait_for_flood_wait(&world);
    telegram.send(GROUP, OWNER, in_topic(8, "ask1"));
    telegram.wait_for(GROUP, "got1");
    assert_eq!(telegram.unwelcome_calls(GROUP), 0);
}

#[test]
fn a_topic_that_is_not_found_once_keeps_its_session_and_its_jobs() {
    let (world, telegram, _gateway) = start();
    telegram.send(OWNER, OWNER, in_topic(7, "/cron add tick --schedule @yearly --script echo tock$((6*7))"));
    settle(&world, &telegram);
    telegram.lose_next_topic();
    for (number, topic) in [(1, None), (2, Some(7))] {
        telegram.send(OWNER, OWNER, in_topic(7, &format!("ask{number}")));
        assert_eq!(telegram.wait_for(OWNER, &format!("got{number}")).topic, topic);
    }
    assert_eq!(world.provider.last().asked(), [1, 2]);
    world.run(&["cron", "run", "tick"]).ok();
    world.settle();
    assert_eq!(telegram.wait_for(OWNER, "tock42").topic, Some(7));

    telegram.delete_topic(OWNER, 7);
    world.run(&["cron", "run", "tick"]).ok();
    world.settle();
    assert_eq!(telegram.wait_for(OWNER, "tock42").topic, None);
}

#[test]
fn an_upgrade_moves_the_session_the_access_the_jobs_and_what_is_unsent() {
    for has_notice in [true, false] {
        let (world, telegram, _gateway) = start();
        telegram.write_in(GROUP, OWNER, "/open");
        telegram.write_in(GROUP, OWNER, "/cron add tick --schedule @yearly --script echo $((6*7))nd");
        settle(&world, &telegram);
        telegram.fail("sendMessage", [Fault::Flood(2)]);
        telegram.write_in(GROUP, STRANGER, &mention("ask1"));
        until("the refused send", || telegram.calls("sendMessage") == 3);
        telegram.migrate(GROUP, UPGRADED);
        if has_notice {
            telegram.send(UPGRADED, OWNER, json!({"migrate_from_chat_id": GROUP}));
            telegram.send(GROUP, OWNER, json!({"migrate_to_chat_id": UPGRADED}));
        }
        telegram.wait_for(UPGRADED, "got1");

        world.run(&["cron", "run", "tick"]).ok();
        telegram.write_in(UPGRADED, STRANGER, &mention("ask2"));
        settle(&world, &telegram);
        assert_eq!(world.provider.last().asked(), [1, 2]);
        assert_eq!(markers(&telegram.screen(UPGRADED), "got"), [1, 2]);
        assert!(telegram.screen(UPGRADED).contains("42nd"));
    }
}
