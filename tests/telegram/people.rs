//! Who is served: strangers, pairing, open groups and other people's sessions.

use serde_json::json;

use super::groups::mention;
use super::{settle, start};
use crate::support::provider::Reply;
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, STRANGER};

const GROUP: i64 = -123;

#[test]
fn a_stranger_gets_one_short_hint_ever_and_nothing_in_a_group() {
    let (world, telegram, gateway) = start();
    ["ask1", "/start", "/sessions"].into_iter().for_each(|text| telegram.write(STRANGER, text));
    settle(&world, &telegram);
    gateway.crash();
    let _gateway = world.gateway();
    telegram.write(STRANGER, "ask2");
    telegram.write_in(GROUP, STRANGER, &mention("ask3"));
    telegram.write_in(GROUP, STRANGER, "/open");
    settle(&world, &telegram);
    let [hint] = &telegram.messages(STRANGER)[..] else { panic!("{}", telegram.screen(STRANGER)) };
    assert!(hint.text.contains("/pair") && hint.text.len() < 120);
    assert_eq!((telegram.screen(GROUP).as_str(), world.provider.count()), ("", 0));
}

#[test]
fn a_code_links_one_account_once() {
    let (world, telegram, _gateway) = start();
    let line = world.run(&["pair", "kim"]).ok();
    telegram.write(STRANGER, &line.to_lowercase());
    telegram.write(STRANGER, "ask1");
    telegram.write(STRANGER + 1, &line);
    telegram.write(STRANGER + 1, "ask2");
    settle(&world, &telegram);
    assert!(telegram.screen(STRANGER).starts_with("Paired as kim"));
    assert!(telegram.screen(STRANGER + 1).contains("wrong, used or expired"));
    assert_eq!((world.provider.count(), world.provider.last().asked()), (1, vec![1]));
    assert!(!world.provider.last().tools.contains(&"shell".into()));
    assert!(std::fs::read_to_string(world.config_path()).unwrap().contains(&STRANGER.to_string()));
}

#[test]
fn a_code_is_no_use_once_it_has_expired_or_been_seen_by_a_group() {
    let (world, telegram, _gateway) = start();
    let expired = world.run(&["pair", "kim"]).ok();
    world.database().execute("UPDATE pair_codes SET expires_at = expires_at - 601000", []).unwrap();
    telegram.write(STRANGER, &expired);
    settle(&world, &telegram);
    for sender in [MEMBER, STRANGER + 1] {
        let seen = world.run(&["pair", "kim"]).ok();
        telegram.write_in(GROUP, sender, &seen);
        telegram.write(STRANGER, &seen);
        settle(&world, &telegram);
    }
    let screen = telegram.screen(STRANGER);
    assert_eq!(screen.matches("wrong, used or expired").count(), 3, "{screen}");
}

#[test]
fn the_link_pairs_with_one_tap_unless_a_group_has_seen_it() {
    let (world, telegram, _gateway) = start();
    let links = [(); 2].map(|()| {
        let shown = world.run(&["pair", "kim"]).stderr;
        shown.split_whitespace().find(|word| word.starts_with("https://t.me/")).unwrap().to_owned()
    });
    telegram.write_in(GROUP, OWNER, &format!("Tap {}!", links[0]));
    for link in &links {
        telegram.write(STRANGER, &format!("/start {}", link.split_once("?start=").unwrap().1));
    }
    settle(&world, &telegram);
    let paired: Vec<_> =
        telegram.messages(STRANGER).iter().map(|it| it.text.contains("Paired as kim")).collect();
    assert_eq!(paired, [false, true]);
}

#[test]
fn after_five_wrong_codes_not_even_the_right_one_is_taken() {
    let (world, telegram, _gateway) = start();
    let line = world.run(&["pair"]).ok();
    (0..5).for_each(|number| telegram.write(STRANGER, &format!("/pair WRONG{number}")));
    (0..3).for_each(|_| telegram.write(STRANGER, &line));
    settle(&world, &telegram);
    let answers = telegram.messages(STRANGER);
    assert!(answers.len() == 6 && answers[5].text.contains("Too many tries"), "{answers:?}");
    assert!(!std::fs::read_to_string(world.config_path()).unwrap().contains(&format!("= {STRANGER}")));
}

#[test]
fn only_the_owner_opens_a_group_and_then_everyone_in_it_is_a_member_there_alone() {
    let (world, telegram, _gateway) = start();
    telegram.write_in(GROUP - 1, MEMBER, "/open");
    telegram.write_in(GROUP, OWNER, "/open");
    telegram.write_in(GROUP - 1, STRANGER, &mention("ask1"));
    telegram.write(STRANGER, "ask2");
    telegram.write_in(GROUP, STRANGER, &mention("ask3"));
    settle(&world, &telegram);
    telegram.write_in(GROUP, OWNER, "/open off");
    telegram.write_in(GROUP, STRANGER, &mention("ask4"));
    settle(&world, &telegram);
    let [request] = &world.provider.requests()[..] else { panic!("not one request") };
    assert!(request.asked() == [3] && !request.tools.contains(&"shell".into()));
}

#[test]
fn a_picker_offers_untitled_sessions_and_its_buttons_resume_them() {
    let (world, telegram, _gateway) = start();
    (1..=3).for_each(|number| drop(world.run(&["-p", &format!("ask{number}")]).ok()));
    telegram.write(OWNER, "/resume");
    let picker = telegram.wait_for(OWNER, "ask1");
    assert_eq!(picker.text.matches("terminal, ").count(), 3, "{}", picker.text);
    telegram.press(OWNER, &picker, picker.buttons.iter().find(|button| button.label == "ask2").unwrap());
    telegram.wait_for(OWNER, "got2");
    telegram.write(OWNER, "ask4");
    settle(&world, &telegram);
    assert_eq!(world.provider.last().asked(), [2, 4]);
    until("the button's spinner to stop", || telegram.calls("answerCallbackQuery") == 1);
}

#[test]
fn only_its_owner_can_confirm_that_a_private_session_comes_into_a_group() {
    let (world, telegram, _gateway) = start();
    world.say("ask1");
    telegram.write_in(GROUP, OWNER, "/resume pay");
    let question = telegram.wait_for(GROUP, "private");
    [STRANGER, MEMBER].into_iter().for_each(|user| telegram.press(user, &question, &question.buttons[0]));
    settle(&world, &telegram);
    assert!(!telegram.screen(GROUP).contains("ask1"));
    telegram.press(OWNER, &question, &question.buttons[0]);
    telegram.wait_for(GROUP, "got1");
}

#[test]
fn a_members_mirror_does_not_carry_over_to_a_session_that_the_owner_brings_in() {
    let (world, telegram, _gateway) = start();
    world.say("ask1");
    telegram.write_in(GROUP, MEMBER, "/mirror on");
    telegram.write_in(GROUP, OWNER, "/resume pay --share");
    telegram.wait_for(GROUP, "got1");
    world.say("ask2");
    settle(&world, &telegram);
    assert!(!telegram.screen(GROUP).contains("got2"));
}

#[test]
fn only_the_owner_can_press_an_approval_button() {
    let (world, telegram, _gateway) = start();
    let job = json!({"action": "add", "name": "planted", "schedule": "@yearly", "script": "true"});
    world.provider.script([Reply::call("schedule", job)]);
    telegram.write_in(GROUP, OWNER, &mention("ask1"));
    let question = telegram.wait_for(GROUP, "Allow this");
    [STRANGER, MEMBER].into_iter().for_each(|user| telegram.press(user, &question, &question.buttons[0]));
    telegram.press(OWNER, &question, &question.buttons[2]);
    settle(&world, &telegram);
    assert!(world.provider.last().last_text().contains("Denied by the owner"));
    assert!(!world.run(&["cron", "list"]).ok().contains("planted"));
}
