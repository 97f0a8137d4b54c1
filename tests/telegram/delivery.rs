//! Formatting and splitting, and sends that go wrong.

use std::time::Duration;

use serde_json::json;

use super::{settle, start, wait_for_flood_wait};
use crate::support::provider::Reply;
use crate::support::telegram::Fault;
use crate::support::world::{MEMBER, OWNER};
use crate::support::{markers, until};

const REPEAT: &str = "may be a repeat";

fn long_code() -> String {
    let lines: String = (0..400).map(|n| format!("    line{n} = a < b && c;\n")).collect();
    format!("```rust\n{lines}```")
}

#[test]
fn crossed_tags_and_tables_arrive_readable() {
    let (world, telegram, _gateway) = start();
    world.provider.script([Reply::say("**a *b** c* <br>\n\n| Fruit | Kg |\n|---|--:|\n| Quince | 120 |")]);
    telegram.write(OWNER, "ask1");
    settle(&world, &telegram);
    let html = telegram.wait_for(OWNER, "Quince").html;
    assert!(html.contains("<pre>Fruit  |  Kg\n") && html.ends_with("\nQuince | 120</pre>"), "{html}");
}

#[test]
fn markup_that_is_refused_is_sent_as_plain_text() {
    let (world, telegram, _gateway) = start();
    telegram.fail("sendMessage", [Fault::Error(400, "Bad Request: can't parse entities: new rule")]);
    world.provider.script([Reply::say("**a** < b")]);
    telegram.write(OWNER, "ask1");
    assert_eq!(telegram.wait_for(OWNER, "b").html, "a < b");
}

#[test]
fn long_code_is_split_into_whole_blocks_and_a_failed_part_alone_is_sent_again() {
    let (world, telegram, _gateway) = start();
    telegram.fail("sendMessage", [Fault::Pass, Fault::Error(503, "Service Unavailable")]);
    world.provider.script([Reply::say(long_code())]);
    telegram.write(OWNER, "ask1");
    settle(&world, &telegram);
    let parts = telegram.messages(OWNER);
    assert_eq!((parts.len(), markers(&telegram.screen(OWNER), "line")), (3, (0..400).collect()));
    for part in parts {
        assert!(part.html.starts_with("<pre><code class=\"language-rust\">    line"), "{}", part.html);
        assert!(part.html.ends_with(";</code></pre>"), "{}", part.html);
    }
}

#[test]
fn the_buttons_of_a_split_message_are_on_its_last_part() {
    let (world, telegram, _gateway) = start();
    world.configure("tools.approval = 'ask'");
    let script = format!("# {}", "long ".repeat(1800));
    let job = json!({"action": "add", "schedule": "@yearly", "script": script});
    world.provider.script([Reply::call("schedule", job)]);
    telegram.write(OWNER, "ask1");
    until("the buttons", || telegram.messages(OWNER).iter().any(|part| !part.buttons.is_empty()));
    let mut parts = telegram.messages(OWNER);
    parts.retain(|part| part.text.contains("long long") && !part.text.starts_with('▸'));
    assert_eq!(parts.iter().map(|part| part.buttons.len()).collect::<Vec<_>>(), [0, 0, 4]);
}

#[test]
fn only_a_send_that_may_have_arrived_is_marked_as_a_repeat() {
    let (world, telegram, _gateway) = start();
    telegram
        .fail("sendMessage", [Fault::Error(503, "Service Unavailable"), Fault::Pass, Fault::LostResponse]);
    telegram.write(OWNER, "/usage");
    telegram.write(OWNER, "/title");
    settle(&world, &telegram);
    let marked: Vec<_> = telegram.messages(OWNER).iter().map(|sent| sent.text.contains(REPEAT)).collect();
    assert_eq!(marked, [false, false, true]);
}

#[test]
fn a_long_penalty_outlasts_a_restart_and_keeps_the_answer() {
    let (world, telegram, gateway) = start();
    telegram.fail("sendMessage", [Fault::Flood(1000)]);
    telegram.write(OWNER, "ask1");
    wait_for_flood_wait(&world);
    gateway.crash();

    let gateway = world.gateway();
    world.provider.script([Reply::say("got2, slowly").paced(Duration::from_millis(400))]);
    telegram.write(OWNER, "ask2");
    until("the second answer", || world.say("/status").contains("Outbox: 2 messages"));
    telegram.write(MEMBER, "ask3");
    telegram.wait_for(MEMBER, "got3");
    assert_eq!(telegram.unwelcome_calls(OWNER), 0);
    gateway.crash();

    telegram.end_flood(OWNER);
    world.database().execute("UPDATE chats SET flood_until = 0", []).unwrap();
    let _gateway = world.gateway();
    settle(&world, &telegram);
    assert_eq!(markers(&telegram.screen(OWNER), "got"), [1, 2]);
}

#[test]
fn one_stuck_chat_delays_no_other() {
    let (_world, telegram, gateway) = start();
    telegram.fail("sendMessage", [Fault::Hang]);
    telegram.write(OWNER, "ask1");
    until("the send", || telegram.calls("sendMessage") == 1);
    telegram.write(MEMBER, "ask2");
    telegram.wait_for(MEMBER, "got2");
    assert!(!gateway.log().contains("delivery failed"), "the answer waited for the stuck send to time out");
}

#[test]
fn a_chat_that_blocked_the_bot_is_left_alone_and_shown_until_it_writes_again() {
    let (world, telegram, gateway) = start();
    telegram.set_blocked(MEMBER, true);
    telegram.write(MEMBER, "/usage");
    until("the status", || world.say("/status").contains("Blocked: telegram:@1002"));
    gateway.crash();
    let _gateway = world.gateway();
    telegram.write(OWNER, "/status");
    assert!(telegram.wait_for(OWNER, "Blocked").text.contains("blocked by the user"));
    assert_eq!(telegram.unwelcome_calls(MEMBER), 1);

    telegram.set_blocked(MEMBER, false);
    telegram.write(MEMBER, "ask1");
    settle(&world, &telegram);
    let messages = telegram.messages(MEMBER);
    assert!(messages.len() == 2 && messages[0].text.contains("no tokens yet") && messages[1].text == "got1");
    assert!(!world.say("/status").contains("Blocked"));
}

#[test]
fn a_message_that_is_refused_for_good_is_explained_and_holds_up_nothing() {
    let (world, telegram, _gateway) = start();
    telegram.fail("sendMessage", [Fault::Error(400, "Bad Request: SOMETHING_NEW")]);
    telegram.write(OWNER, "/usage");
    telegram.write(OWNER, "ask1");
    settle(&world, &telegram);
    let screen = telegram.screen(OWNER);
    assert!(screen.contains("SOMETHING_NEW") && screen.contains("got1"), "{screen}");
}
