//! `/thread`: sessions side by side, in topics.

use serde_json::{Value, json};

use super::{settle, start};
use crate::support::calls::{assert_has, assert_lacks, shell};
use crate::support::provider::Reply;
use crate::support::telegram::{Fault, Setting};
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, STRANGER};

const GROUP: i64 = -123;

fn in_topic(topic: i64, text: &str) -> Value {
    json!({"text": format!("/ask {text}"), "message_thread_id": topic, "is_topic_message": true})
}

#[test]
fn a_new_and_an_old_session_each_get_a_topic_and_the_chat_keeps_its_own() {
    let (world, telegram, _gateway) = start();
    telegram.set(OWNER, Setting::Topics);
    world.run(&["-s", "taxes", "-p", "ask1"]).ok();
    for text in ["ask2", "/thread Taxes", "/thread garden plans", "/thread"] {
        telegram.write(OWNER, text);
        settle(&world, &telegram);
    }
    let (topics, names): (Vec<_>, Vec<_>) = telegram.topics(OWNER).into_iter().unzip();
    assert_eq!(names, ["taxes", "garden plans", "New session"]);
    assert_eq!(telegram.wait_for(OWNER, "You: ask1").topic, Some(topics[0]));
    for (topic, history) in topics.into_iter().zip([vec![1, 3], vec![4], vec![5]]) {
        let number = history.last().unwrap();
        telegram.send(OWNER, OWNER, in_topic(topic, &format!("ask{number}")));
        assert_eq!(telegram.wait_for(OWNER, &format!("got{number}")).topic, Some(topic));
        assert_eq!(world.provider.last().asked(), history);
    }
    telegram.write(OWNER, "ask6");
    telegram.wait_for(OWNER, "got6");
    assert_eq!(world.provider.last().asked(), [2, 6]);
    assert_has(&world.run(&["sessions", "events", "garden plans"]).ok(), "got4");
}

#[test]
fn a_new_topic_has_the_folder_and_the_model_of_its_chat() {
    let (world, telegram, _gateway) = start();
    let other = world.add_provider("other");
    telegram.set(GROUP, Setting::Topics);
    let folder = world.put("shed/plan.txt", "plan1").parent().unwrap().to_owned();
    for command in [&*format!("/cd {}", folder.display()), "/model other/large", "/thread"] {
        telegram.write_in(GROUP, OWNER, command);
        settle(&world, &telegram);
    }
    other.script([shell("cat plan.txt"), Reply::say("read it")]);
    telegram.send(GROUP, OWNER, in_topic(telegram.topics(GROUP)[0].0, "look"));
    telegram.wait_for(GROUP, "read it");
    assert_has(&other.last().last_text(), "plan1");
}

#[test]
fn a_private_session_comes_into_a_groups_topic_only_with_its_owners_consent() {
    let (world, telegram, _gateway) = start();
    telegram.set(GROUP, Setting::Topics);
    world.run(&["-s", "diary", "-p", "ask1"]).ok();
    telegram.write_in(GROUP, OWNER, "/thread diary");
    let question = telegram.wait_for(GROUP, "private");
    telegram.press(MEMBER, &question, &question.buttons[0]);
    settle(&world, &telegram);
    assert_lacks(&telegram.screen(GROUP), "ask1");
    assert_eq!(telegram.topics(GROUP), []);
    telegram.press(OWNER, &question, &question.buttons[0]);
    assert_eq!(telegram.wait_for(GROUP, "ask1").topic, Some(telegram.topics(GROUP)[0].0));

    telegram.write_in(GROUP, MEMBER, "/thread diary");
    telegram.write_in(GROUP, OWNER, "/thread diary");
    settle(&world, &telegram);
    assert_eq!(telegram.topics(GROUP).len(), 2);
}

#[test]
fn where_no_topic_can_be_opened_the_reply_says_why_and_nothing_changes() {
    let (world, telegram, _gateway) = start();
    telegram.write(OWNER, "/thread garden");
    telegram.wait_for(OWNER, "@BotFather");
    telegram.write_in(GROUP, OWNER, "/open");
    telegram.write_in(GROUP, OWNER, "/thread garden");
    telegram.wait_for(GROUP, "manage topics");
    telegram.set(GROUP, Setting::Topics);
    telegram.write_in(GROUP, STRANGER, "/thread garden");
    telegram.wait_for(GROUP, "[users]");
    telegram.fail("createForumTopic", std::iter::repeat_n(Fault::Error(503, "Service Unavailable"), 50));
    telegram.write_in(GROUP, OWNER, "/thread garden");
    telegram.wait_for(GROUP, "Service Unavailable");
    assert_lacks(&world.run(&["sessions", "list"]).ok(), "garden");
    assert_eq!(world.start("/thread garden").finish().code, Some(2));
}

#[test]
fn a_topic_that_may_have_been_opened_is_not_opened_again() {
    let (world, telegram, _gateway) = start();
    telegram.set(OWNER, Setting::Topics);
    telegram.fail("createForumTopic", [Fault::Flood(1), Fault::LostResponse]);
    telegram.write(OWNER, "/thread garden");
    settle(&world, &telegram);
    assert_eq!(telegram.topics(OWNER).len(), 1);
    assert_has(&telegram.screen(OWNER), "not known");
}

#[test]
fn a_crash_while_a_topic_is_opened_does_not_open_another() {
    let (world, telegram, gateway) = start();
    telegram.set(OWNER, Setting::Topics);
    telegram.fail("createForumTopic", [Fault::Hang]);
    telegram.write(OWNER, "/thread garden");
    until("the call", || telegram.calls("createForumTopic") == 1);
    gateway.crash();
    let _gateway = world.gateway();
    assert_lacks(&telegram.wait_for(OWNER, "not known").text, "repeat");
    assert_eq!(telegram.calls("createForumTopic"), 1);
}
