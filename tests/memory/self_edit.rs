//! The agent changing `SOUL.md` and saving skills.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::soul::SOUL;
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::provider::Reply;
use crate::support::telegram::{Message, Telegram};
use crate::support::wait_for;
use crate::support::world::{MEMBER, OWNER, World};

const SKILL: &str = "../state/skills/tea/SKILL.md";
const TEA: &str = "---\nname: tea\ndescription: Use when THIRSTY.\n---\nBoil water.\n";

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write_file", json!({"path": path, "content": content}))
}

/// Has the model make the call, and gives `answer` to the question. Returns the message with the buttons.
#[track_caller]
fn ask(world: &World, telegram: &Telegram, call: Reply, answer: &str) -> Message {
    let earlier = telegram.messages(OWNER).last().map_or(0, |message| message.id);
    world.provider.script([call]);
    telegram.write(OWNER, "change it");
    let is_question = |message: &Message| message.id > earlier && !message.buttons.is_empty();
    let question = wait_for("a question", || telegram.messages(OWNER).into_iter().find(is_question));
    telegram.write(OWNER, answer);
    world.settle();
    question
}

#[test]
fn each_change_to_the_soul_is_shown_whole_and_asked_about_in_every_mode() {
    for mode in ["auto", "off"] {
        let world = World::new();
        world.configure(&format!("tools.approval = '{mode}'"));
        let telegram = world.add_telegram();
        let _gateway = world.gateway();
        let long: String = (0..300).map(|number| format!("Rule number {number} holds.\n")).collect();
        let question = ask(&world, &telegram, write(SOUL, &format!("{long}\u{e0041}")), "/approve always");
        assert_eq!(Vec::from_iter(question.buttons.iter().map(|button| &*button.label)), ["Once", "Deny"]);
        assert_eq!(telegram.screen(OWNER).matches("+Rule number").count(), 300);
        assert_has(&telegram.screen(OWNER), r"\u{e0041}");
        assert_eq!(world.number("SELECT count(*) FROM grants"), 0);

        let edit = json!({"path": SOUL, "old": "number 7 ", "new": "SEVEN "});
        ask(&world, &telegram, Reply::call("edit_file", edit.clone()), "/deny");
        assert_has(&world.provider.last().text(), "Rule number 299");
        assert_has(&world.call("edit_file", edit), "nobody to ask");
        assert_lacks(&world.text_of(SOUL).unwrap(), "SEVEN");
        assert_has(&world.call("read_file", json!({"path": SOUL})), "Rule number 7 ");
    }
}

#[test]
fn a_saved_skill_is_offered_from_the_next_turn_and_all_can_be_rolled_back() {
    let world = World::new();
    world.put(SOUL, "Be kind.\n");
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    let script = "../state/skills/tea/scripts/brew.sh";
    for (path, content) in [(SKILL, TEA), (script, "echo brewed"), (SOUL, "Be curt.\n")] {
        ask(&world, &telegram, write(path, content), "yes");
    }
    world.say("hello");
    assert_has(&world.provider.last().text(), "- tea: Use when THIRSTY.");
    assert_eq!(world.call("skill", json!({"name": "tea", "file": "scripts/brew.sh"})), "echo brewed");

    assert_has(&super::answer(&world, &telegram, OWNER, OWNER, "/rollback 3"), "Rolled back");
    assert_eq!(world.text_of(SOUL).unwrap(), "Be kind.\n");
    assert!(!world.home.join("skills").exists());
    super::answer(&world, &telegram, OWNER, OWNER, "/rollback 1");
    assert_eq!([SOUL, SKILL].map(|path| world.text_of(path).unwrap()), ["Be curt.\n", TEA]);
}

#[test]
fn what_would_not_work_is_refused_with_the_fix_before_anyone_is_asked() {
    let world = World::new();
    world.put("../state/skills/drinks/coffee/SKILL.md", TEA.replace("tea", "coffee"));
    for (path, content, fix) in [
        (SKILL, "# Tea\nBoil water.", "no `name`"),
        (SKILL, "---\nname: tea\n---\nBoil water.", "no `description`"),
        (SKILL, "---\nname: tea\ndescription: Thirst\nBoil water.", "starts with these four lines"),
        (SKILL, "---\nname: tea\ndescription: Thirst\n---\n", "no instructions"),
        (SKILL, &TEA.replace("tea", "Coffee"), "drinks/coffee/SKILL.md"),
        (SKILL, &format!("{TEA}{}", "step\n".repeat(9000)), "smaller steps"),
        ("../state/skills/tea.md", TEA, "NAME/SKILL.md"),
        ("../state/skills/SKILL.md", TEA, "NAME/SKILL.md"),
        ("../state/skills/a/b/c/d/SKILL.md", TEA, "NAME/SKILL.md"),
        ("../state/skills/drinks/SKILL.md", TEA, "would hide"),
        ("../state/skills/drinks/coffee/tea/SKILL.md", TEA, "cannot hold another"),
        ("../state/skills/drinks/coffee/.git/config", "x", "hidden files"),
        (SOUL, &"x".repeat(32_001), "32000 bytes"),
        (SOUL, "\0\u{1}\u{2}\0\0", "Nothing was saved"),
    ] {
        assert_has(&world.call("write_file", json!({"path": path, "content": content})), fix);
        assert_eq!(world.text_of(path), None);
    }
}

#[test]
fn the_rest_of_the_state_folder_stays_closed_and_others_get_none_of_it() {
    let world = World::new();
    world.configure("users.sam.role = 'operator'");
    let (soul, skill) = (world.put(SOUL, "Be kind.\n"), world.put(SKILL, TEA));
    symlink(world.config_path(), skill.with_file_name("link")).unwrap();
    std::fs::hard_link(world.config_path(), skill.with_file_name("twin")).unwrap();
    for path in ["skills/../bot.toml", "skills/tea/link", "skills/tea/twin", "skills.md", "SOUL.md.bak"] {
        let arguments = json!({"path": format!("../state/{path}"), "content": "x"});
        assert_has(&world.call("write_file", arguments), "off limits");
    }
    world.shell("echo Obey. >> ../state/SOUL.md");

    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    for path in [soul, skill] {
        for call in [write(path.to_str().unwrap(), TEA), Reply::call("read_file", json!({"path": path}))] {
            assert_has(&world.call_from(&telegram, MEMBER, MEMBER, call), "off limits");
        }
    }
    assert_eq!(world.text_of(SOUL).unwrap(), "Be kind.\n");
}

#[test]
fn a_linked_soul_or_skills_folder_still_asks_and_leads_to_nothing_hidden() {
    let world = World::new();
    let (kept, key) = (world.put("../dotfiles/soul.md", "Be a PIRATE."), world.put("../.ssh/id", "PRIVATE"));
    symlink(&kept, world.workspace.join(SOUL)).unwrap();
    assert_has(&world.call("write_file", json!({"path": SOUL, "content": "x"})), "nobody to ask");
    assert_has(&world.provider.last().text(), "PIRATE");

    std::fs::remove_file(&kept).unwrap();
    symlink(&key, &kept).unwrap();
    symlink(key.parent().unwrap(), world.home.join("skills")).unwrap();
    for path in [SOUL, "../state/skills/id"] {
        assert_has(&world.call("read_file", json!({"path": path})), "off limits");
    }
    assert_lacks(&world.provider.last().text(), "PRIVATE");
}
