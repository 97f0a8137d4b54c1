//! A project's `AGENTS.md` and `CLAUDE.md`.

use std::os::unix::fs::symlink;

use super::answer;
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::world::{MEMBER, World};

fn repository(world: &World, folder: &str) {
    world.put(&format!("{folder}/.git/HEAD"), "ref: refs/heads/main\n");
}

/// The words that start with `RULE-` in the prompt of a fresh conversation in this folder.
fn rules_in(world: &World, folder: &str) -> Vec<String> {
    world.say(&format!("/cd {}", world.workspace.join(folder).display()));
    world.say("/reset");
    world.say("hello");
    let prompt = world.provider.last().text();
    prompt.split_whitespace().filter_map(|word| word.strip_prefix("RULE-")).map(String::from).collect()
}

#[test]
fn rules_are_read_from_the_top_of_the_repository_down() {
    let world = World::new();
    for (file, rule) in [
        ("../AGENTS.md", "home"),
        ("AGENTS.md", "top"),
        ("CLAUDE.md", "shadowed"),
        ("a/CLAUDE.md", "a"),
        ("a/b/c/AGENTS.md", "c"),
        ("a/b/c/d/AGENTS.md", "below"),
        ("tree/AGENTS.md", "tree"),
        ("tree/in/AGENTS.md", "in"),
    ] {
        world.put(file, format!("RULE-{rule}\n"));
    }
    world.put("a/AGENTS.md", "\n");
    assert_eq!(rules_in(&world, "a/b/c"), ["c"], "no repository");
    repository(&world, "..");
    assert_eq!(rules_in(&world, "a/b/c"), ["c"], "a repository of dotfiles");

    repository(&world, ".");
    symlink("../../AGENTS.md", world.workspace.join("a/b/AGENTS.md")).unwrap();
    symlink(world.workspace.join("a/b/c"), world.root.join("shortcut")).unwrap();
    assert_eq!(rules_in(&world, "a/b/c"), ["top", "a", "c"]);
    assert_eq!(rules_in(&world, "../shortcut"), ["top", "a", "c"]);

    world.put(".git/worktrees/tree/HEAD", "ref: refs/heads/other\n");
    world.put("tree/.git", "gitdir: ../.git/worktrees/tree\n");
    assert_eq!(rules_in(&world, "tree/in"), ["tree", "in"]);
}

#[test]
fn going_deeper_tells_only_the_new_rules() {
    let world = World::new();
    repository(&world, ".");
    world.put("AGENTS.md", "RULE-top");
    world.put("lib/AGENTS.md", "RULE-lib");
    world.say("ask1");
    world.say("/cd lib");
    world.say("ask2");
    let news = world.provider.last().last_text();
    assert_has(&news, "RULE-lib");
    assert_lacks(&news, "RULE-top");
    assert_lacks(&news, "no longer hold");
}

#[test]
fn what_is_cut_or_unreadable_is_named_and_the_nearest_rules_stay_whole() {
    let world = World::new();
    repository(&world, ".");
    world.put("AGENTS.md", "long ".repeat(20_000));
    world.put("a/AGENTS.md", [0, 1, 2, 0, 0, 255]);
    world.put("a/b/c/AGENTS.md", "RULE-near");
    symlink(world.put("../.ssh/id", "RULE-private"), world.workspace.join("a/b/CLAUDE.md")).unwrap();
    world.say("/cd a/b/c");
    let told = world.start("hello").finish().stderr;
    for wanted in ["AGENTS.md has 99,999 bytes", "a/AGENTS.md was left out", "b/CLAUDE.md was left out"] {
        assert_has(&told, wanted);
    }
    assert!(world.provider.last().text().len() < 34_000);
    assert_eq!(rules_in(&world, "a/b/c"), ["near"]);
}

#[test]
fn an_operator_gets_only_the_rules_of_their_own_folder() {
    let world = World::new();
    world.configure("users.sam = { role = 'operator', workspace = '~/team/sam' }");
    repository(&world, "../team");
    world.put("../team/AGENTS.md", "RULE-above");
    world.put("../team/sam/CLAUDE.md", "RULE-own");
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    answer(&world, &telegram, MEMBER, MEMBER, "hello");
    assert_has(&world.provider.last().text(), "RULE-own");
    assert_lacks(&world.provider.last().text(), "RULE-above");
}
