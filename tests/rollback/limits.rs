//! Changes that cannot be undone are named, and no turn is passed over in silence.

use super::{change, write};
use crate::support::calls::{assert_has, assert_lacks, shell};
use crate::support::world::World;

const COMMIT: &str = "git -c user.name=Kim -c user.email=kim@example.invalid commit -q --allow-empty -m";

#[test]
fn a_turn_that_changed_only_what_is_ignored_is_still_checkpoint_1() {
    let world = World::new();
    world.put(".gitignore", ".env\n*.log\nbuild/\n");
    world.put(".env", "mine");
    world.put("build/deep/out", "old");
    change(&world, "feature", "touch feature");
    for (command, named) in [
        ("echo sample > .env", ".env"),
        ("touch new.log", "new.log"),
        ("echo new > build/deep/out", "build"),
        ("rm build/deep/out", "build"),
    ] {
        change(&world, "ignored", command);
        assert_has(&world.say("/rollback 1"), &format!("changed {named}: ignored"));
        assert!(world.text_of("feature").is_some(), "after {command}, the turn before was undone");
    }
}

#[test]
fn a_change_in_the_depths_of_a_huge_folder_is_named() {
    let world = World::new();
    world.configure("checkpoints.max_store_mib = 1");
    (0..300).for_each(|number| drop(world.put(&format!("deep/{number}"), "old")));
    change(&world, "deep", "echo new > deep/99");
    assert_has(&world.say("/rollback 1"), "cannot undo the change to deep/99");
}

#[test]
fn a_new_ignore_rule_takes_no_cover_from_the_rest_of_the_turn() {
    let world = World::new();
    world.put("data", "old");
    world.provider.script([shell("true"), write(".gitignore", "data"), shell("rm data")]);
    world.say("go");
    world.say("/rollback 1");
    assert_eq!(world.text_of("data").unwrap(), "old");
}

#[test]
fn a_dropped_stash_and_what_a_renamed_folder_took_along_are_named() {
    let world = World::new();
    world.put(".gitignore", ".env\n");
    world.put("app/.env", "KEY=1");
    world.put("app/code", "one");
    let setup = "git init -q; git config user.name T; git config user.email t@example.com; git add .
                 git commit -qm one; for n in 1 2; do echo $n > app/code; git stash -q; done
                 git rev-parse --short=7 'stash@{1}' > ../older; git init -q app";
    world.configure("tools.approval = 'off'");
    change(&world, "set up", setup);
    change(&world, "tidy", "git stash drop 'stash@{1}'");
    let older = world.text_of("../older").unwrap();
    assert_has(&world.say("/rollback 1"), &format!("removed the stash {}", older.trim()));

    change(&world, "rename", "mv app web");
    let reply = world.say("/rollback 1");
    assert_has(&reply, "moved app/.env, app/.git to web/.env, web/.git");
    assert!(!reply.contains("deleted") && !reply.contains("no copy"), "{reply}");
    assert_eq!(["app/code", "web/.env"].map(|path| world.text_of(path).is_some()), [true, true]);
}

#[test]
fn commits_and_branches_that_a_turn_moved_are_named() {
    let world = World::new();
    change(&world, "set up", &format!("git init -qb main app && cd app && {COMMIT} one && git branch old"));
    let first = world.shell("cd app && git pack-refs --all && git rev-parse HEAD")[..7].to_owned();
    change(
        &world,
        "commit",
        &format!("cd app && {COMMIT} two && git switch -qc topic && git branch -qD old"),
    );
    let reply = world.say("/rollback 1");
    for named in
        [&*format!("moved main from {first}"), "created topic", &format!("deleted old, which was at {first}")]
    {
        assert_has(&reply, named);
    }
    assert_has(&reply, "HEAD from main to topic");
}

#[test]
fn later_turns_that_a_rollback_does_not_reach_are_mentioned() {
    let world = World::new();
    world.put("../other/file", "");
    change(&world, "first", "touch made");
    world.provider.script([write("scratch", "x"), shell("rm scratch")]);
    world.say("scribble");
    world.say("/cd ../other");
    change(&world, "there", "touch made");
    world.say("/cd ../project");
    let reply = world.say("/rollback 1");
    assert_eq!((world.text_of("made"), world.text_of("../other/made").is_some()), (None, true));
    assert_has(&reply, "scribble");
    assert_has(&reply, "/other too");
}

#[test]
fn diff_shows_the_last_turn_and_diff_all_the_session_without_the_users_edits() {
    let world = World::new();
    world.put("a", "one\n");
    assert_has(&world.say("/diff"), "changed no files");
    change(&world, "first", "echo two > a");
    world.put("mine", "the user's\n");
    world.provider.script([write("b", "secret-key-main\n"), shell("echo three > a")]);
    world.say("second");
    let last = world.say("/diff");
    assert_has(&last, "-two\n+three");
    assert_has(&last, "+[secret]");
    world.say("just talk");
    assert_has(&world.say("/diff"), "changed no files");
    let all = world.say("/diff all");
    assert_has(&all, "-one\n+three");
    assert_lacks(&all, "the user's");
    assert_has(&world.start("/diff everything").finish().failed(2), "/diff all");
}

/// It needs `unshare`, and the right to make a namespace.
mod outside {
    use std::process::Command;

    use super::*;
    use crate::support::world::Process;

    #[test]
    #[ignore]
    fn a_checkpoint_that_does_not_fit_gives_its_room_back_and_the_turn_goes_on() {
        let world = World::new();
        (0..1000).for_each(|number| drop(world.put(&number.to_string(), number.to_string())));
        world.put("../state/checkpoints/mount-point", "");
        world.provider.script([shell("touch made"), shell("touch too"), write("0", "new")]);
        let baton = world.command(&[]);
        let script = r#"store=$BATON_HOME/checkpoints; mount -t tmpfs -o size=2m small "$store" || exit
            "$0" -s pay -p ask1 && echo "kept: $(ls "$store/objects" | wc -l)." && "$0" -s pay -p '/rollback 1'"#;
        let mut command = Command::new("unshare");
        command.args(["-rm", "sh", "-c", script]).arg(baton.get_program()).current_dir(&world.workspace);
        command.env_clear().envs(baton.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let run = Process::start(command).finish();

        assert_eq!(run.stderr.matches("no room").count(), 1, "{run:#?}");
        let told = run.ok();
        assert_has(&told, "got1");
        // The written file's two contents, and the two trees that name them.
        assert_has(&told, "kept: 4.");
        assert_has(&told, "could not be taken");
        assert_eq!((world.text_of("0").unwrap().as_str(), world.text_of("too").is_some()), ("0", true));
    }
}
