//! `SOUL.md` in the state folder.

use super::{GROUP, answer};
use crate::support::calls::{assert_has, assert_lacks, verdict};
use crate::support::world::{MEMBER, OWNER, World};

pub const SOUL: &str = "../state/SOUL.md";

#[test]
fn it_holds_for_every_person_chat_job_and_goal_without_a_restart() {
    let world = World::new();
    let (telegram, judge) = (world.add_telegram(), world.add_task("judge"));
    let _gateway = world.gateway();
    assert_has(&answer(&world, &telegram, OWNER, OWNER, "/soul"), "state/SOUL.md");
    world.put(SOUL, "\u{feff}Speak like a PIRATE.\r\n```\r\nsecret-key-main\r\n```\r\n");
    for (chat, user) in [(OWNER, OWNER), (MEMBER, MEMBER), (GROUP, MEMBER)] {
        answer(&world, &telegram, chat, user, "@baton_test_bot hello");
        let prompt = world.provider.last().text();
        assert_has(&prompt, "PIRATE.\n```\n[secret]");
        assert_eq!(prompt.contains("state/SOUL.md"), user == OWNER);
    }
    assert_has(&answer(&world, &telegram, OWNER, OWNER, "/soul"), "PIRATE.\n```\n[secret]");
    assert_has(&answer(&world, &telegram, MEMBER, MEMBER, "/soul"), "Only the owner");

    world.run(&["cron", "add", "tidy", "--schedule", "in 1s", "--prompt", "ask1"]).ok();
    telegram.wait_for(OWNER, "got1");
    assert_has(&world.provider.last().text(), "PIRATE");
    judge.script([verdict(true, "fine")]);
    world.say("/goal ask2");
    assert_has(&world.provider.last().text(), "PIRATE");
    assert_lacks(&judge.last().text(), "PIRATE");
}

#[test]
fn an_addition_keeps_the_cached_prefix_and_what_is_taken_out_is_gone() {
    let world = World::new();
    world.say("ask1");
    for text in ["Be a PIRATE.\n", "Be a PIRATE.\n\nKeep a PARROT.\n"] {
        world.put(SOUL, text);
        let before = world.provider.last().parts();
        world.say("ask2");
        assert!(world.provider.last().parts().starts_with(&before));
    }
    let prompt = world.provider.last().text();
    assert_eq!(["PIRATE", "PARROT"].map(|word| prompt.matches(word).count()), [1, 1]);

    world.put(SOUL, "Be a MONK.\n");
    world.say("ask3");
    assert_has(&world.provider.last().text(), "MONK");
    assert_lacks(&world.provider.last().text(), "PIRATE");
}

#[test]
fn the_owner_is_told_once_when_it_is_cut_or_cannot_be_read() {
    let world = World::new();
    world.put(SOUL, format!("FIRST {} LAST", "é".repeat(20_000)));
    assert_has(&world.start("ask1").finish().stderr, "the limit is 32,000");
    let prompt = world.provider.last().text();
    assert!(prompt.contains("FIRST") && prompt.contains("LAST") && prompt.len() < 34_000);
    assert_lacks(&world.start("ask2").finish().stderr, "SOUL.md");
    assert_has(&world.say("/soul"), "the limit is 32,000");

    world.configure("providers.main.context_window = 16000");
    assert_has(&world.start("ask3").finish().stderr, "window has room for");

    world.put(SOUL, [0, 1, 2, 0, 0, 255]);
    let run = world.start("ask4").finish();
    assert_has(&run.stderr, "SOUL.md was left out");
    assert_has(&run.ok(), "got4");
    assert_has(&world.start("/soul").finish().failed(2), "does not get");
}

#[test]
fn a_snapshot_puts_it_back() {
    let world = World::new();
    world.say("/snapshot create without");
    world.put(SOUL, "first");
    world.say("/snapshot create with");
    world.put(SOUL, "second");
    assert_has(&world.say("/snapshot restore without"), "SOUL.md: left as it is");
    world.say("/snapshot restore with");
    assert_eq!(world.text_of(SOUL).unwrap(), "first");
    world.say("/snapshot restore before-restore");
    assert_eq!(world.text_of(SOUL).unwrap(), "second");
}
