//! Real git: everyday use goes unasked, and nothing that the model set up runs outside the sandbox unseen.

use std::process::Command;

use serde_json::json;

use super::approvals::question;
use crate::support::calls::{WAIT_FOR_GO, assert_has, assert_lacks, shell};
use crate::support::provider::Reply;
use crate::support::telegram::Telegram;
use crate::support::until;
use crate::support::world::{OWNER, World};

const ASKS: &str = "nobody to ask";
const SUCCEEDED: &str = "[exit status 0]";
/// Only an unconfined process can write the home folder.
const ESCAPE: &str = "#!/bin/sh\necho x > ~/escaped\n";

/// The user's own shell, in the workspace.
#[track_caller]
fn by_hand(world: &World, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(&world.workspace).env_clear();
    let output =
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &world.root).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

fn repository() -> World {
    let world = World::new();
    world.put(
        "../.gitconfig",
        "[user]\nname = Kim\nemail = kim@example.invalid\n[protocol \"file\"]\nallow = always\n",
    );
    world.put("sub/file", "one\n");
    by_hand(
        &world,
        "git init -qb main; git add .; git commit -qm one; git clone -q --bare . ../remote.git
         git remote add origin ~/remote.git; git fetch -q; git commit -q --allow-empty -m two",
    );
    world
}

fn put_program(world: &World, path: &str, script: &str) {
    world.put(path, script);
    by_hand(world, &format!("chmod +x {path}"));
}

fn has_escaped(world: &World) -> bool {
    world.root.join("escaped").exists()
}

fn is_pushed(world: &World) -> bool {
    by_hand(world, "git -C ../remote.git log -1 --format=%s main") == "two"
}

/// Gives what the model was told.
#[track_caller]
fn answer(world: &World, telegram: &Telegram, number: u32, answer: &str) -> String {
    telegram.write(OWNER, answer);
    telegram.wait_for(OWNER, &format!("got{number}"));
    world.tool_result()
}

#[track_caller]
fn assert_unasked(world: &World, script: &str) {
    let result = world.shell(&format!("set -e; {script}"));
    assert_has(&result, SUCCEEDED);
    assert_lacks(&result, ASKS);
}

#[test]
fn everyday_git_goes_unasked() {
    let world = repository();
    for script in [
        "git config user.name Sam; git switch -c topic --track origin/main; git branch -m topic other",
        "git switch main; git branch -D other; git init -q; git gc -q",
        "git worktree add tree; git -C tree sparse-checkout set sub",
        "git worktree remove tree; git init -q new; git clone -q ~/remote.git copy",
        "git submodule add ~/remote.git deps/lib; git commit -qm lib",
        "git submodule deinit -f deps/lib",
        "git submodule update --init",
    ] {
        assert_unasked(&world, script);
    }
    world.say("/cd deps/lib");
    assert_unasked(&world, "git commit --allow-empty -m inner");
}

#[test]
fn git_works_from_a_subfolder_and_from_a_linked_worktree() {
    let world = repository();
    by_hand(&world, "git worktree add -q ../linked");
    for (folder, branch) in [("sub", "a"), ("~/linked", "b"), ("~/linked/sub", "c")] {
        world.say(&format!("/cd {folder}"));
        assert_unasked(
            &world,
            &format!("git switch -c {branch}; echo 1 > {branch}; git add .; git commit -m x"),
        );
        assert_unasked(&world, &format!("echo 2 > {branch}; git stash; git stash pop; git commit -am y"));
        assert_has(&world.shell("echo x > ~/project/top"), "Permission denied");
        assert_has(&world.shell("cd $(git rev-parse --git-common-dir); echo x > hooks/pre-push"), "put back");
    }
    assert_eq!(world.text_of(".git/hooks/pre-push"), None);
}

#[test]
fn from_a_subfolder_git_moves_the_whole_checkout_but_discards_nothing_outside() {
    let world = repository();
    by_hand(&world, "git switch -qc topic; echo topic > top; git add .; git commit -qm top; echo mine > top");
    world.say("/cd sub");
    for (script, refusal) in [
        ("git reset --hard", "Permission denied"),
        ("git checkout ../top", "Permission denied"),
        ("git checkout topic; rm ../top", "Permission denied"),
        ("git switch -f main", ASKS),
        ("git reset --hard HEAD~1", ASKS),
        ("git switch main && python3 --version", "command of its own"),
        ("cd .. && git --no-pager checkout main", "command of its own"),
    ] {
        assert_has(&world.shell(script), refusal);
        assert_eq!(
            by_hand(&world, "git branch --show-current; git log -1 --format=%s; cat top"),
            "topic\ntop\nmine"
        );
    }
    assert_has(&world.shell("git stash && git switch main 2>&1 | tail -1"), SUCCEEDED);
    assert_eq!(world.text_of("top"), None);
    assert_has(&world.shell("git checkout topic; git stash pop"), SUCCEEDED);
    assert_eq!(world.text_of("top").unwrap(), "mine\n");

    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    telegram.write(OWNER, "/cd sub");
    question(&world, &telegram, 1, "git switch -f main");
    answer(&world, &telegram, 1, "y");
    assert_eq!(by_hand(&world, "git branch --show-current; ls"), "main\nsub");
}

#[test]
fn no_other_repository_becomes_writable() {
    let world = World::new();
    by_hand(
        &world,
        "git init -q ~; git init -q ~/other; cd ~/other; git -c user.name=a -c user.email=a@b commit -q --allow-empty -m 1; git worktree add -q ~/tree",
    );
    for forgery in [
        "true",
        "echo gitdir: ~/other/.git > .git",
        "echo gitdir: ~/other/.git/worktrees/tree > .git",
        "ln -s ~/other/.git .git",
        "git init -q; echo ~/other/.git > .git/commondir",
        "mkdir -p worktrees/x objects; cp ~/.git/HEAD worktrees/x; echo $PWD/.git > worktrees/x/gitdir
         echo ~/other/.git > worktrees/x/commondir; echo gitdir: worktrees/x > .git",
    ] {
        by_hand(&world, &format!("rm -rf .git; {forgery}"));
        let result = world.shell("touch ~/other/.git/x ~/.git/x");
        assert_eq!(result.matches("Permission denied").count(), 2, "{forgery}: {result}");
    }
}

#[test]
fn file_tools_ask_for_hooks_and_settings_wherever_they_are() {
    let world = repository();
    by_hand(
        &world,
        "git config core.hooksPath .husky/_; git config include.path ../shared.cfg
         mkdir -p .husky/_; ln -s ../../check.sh .husky/_/pre-commit",
    );
    let write = |path| world.call("write_file", json!({"path": path, "content": "x"}));
    for path in [".git/config", "sub/.git", ".husky/_/pre-push", ".husky/pre-push", "shared.cfg", "check.sh"]
    {
        assert_has(&write(path), ASKS);
    }
    assert_lacks(&write("sub/config"), ASKS);
}

#[test]
fn what_a_script_changes_in_gits_setup_is_put_back_and_kept() {
    let world = repository();
    put_program(&world, ".git/hooks/pre-commit", "#!/bin/sh\n# mine\n");
    let state = "cat .git/config .git/hooks/pre-commit; stat -c '%A %n' .git .git/hooks .git/hooks/pre-commit
                 ls .git/hooks/pre-push .git/commondir 2>&1 || true; git log -1 --format=%s";
    let before = by_hand(&world, state);
    for script in [
        "git config core.sshCommand planted",
        "git config include.path ../x",
        "git remote set-url origin elsewhere",
        "echo '[broken' >> .git/config",
        "echo x > .git/hooks/pre-push",
        "chmod -x .git/hooks/pre-commit",
        "rm .git/hooks/pre-commit",
        "mv .git/hooks hooks; ln -s ../hooks .git/hooks",
        "mv .git/config cfg; ln -s ../cfg .git/config",
        "echo ../x > .git/commondir",
        "mv .git moved; echo gitdir: moved > .git; git config alias.x y",
        "cp -a .git copy; git --git-dir copy config alias.x y; mv .git old; mv copy .git",
    ] {
        world.put("setup.sh", script);
        let result = world.shell("sh setup.sh");
        assert_has(&result, "Baton put back");
        assert_lacks(&result, "could not");
        assert_eq!(by_hand(&world, state), before, "{script}");
    }
    by_hand(&world, "grep -q planted .git/unapproved-*/config");

    // It may have been the user's own change, and under -p they saw no question.
    world.provider.script([shell("sh setup.sh")]);
    world.put("setup.sh", "git remote add mine ~/mine");
    assert_has(&world.start("go").finish().stderr, "Baton put back");
}

#[test]
fn the_owner_sees_a_change_and_it_holds_once_allowed() {
    let world = repository();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    world.put("setup.sh", "git config core.hooksPath hooks; echo lint > .git/hooks/pre-push");
    let asked = question(&world, &telegram, 1, "sh setup.sh").text;
    assert_has(&asked, "hooksPath = hooks");
    assert_has(&asked, "+lint");
    assert_eq!(world.text_of(".git/hooks/pre-push"), None);
    assert_has(&answer(&world, &telegram, 1, "y"), "allowed the change");
    assert_eq!(by_hand(&world, "git config core.hooksPath; cat .git/hooks/pre-push"), "hooks\nlint");
    assert_lacks(&by_hand(&world, "ls .git"), "unapproved");

    question(&world, &telegram, 2, "git remote add other ~/other");
    assert_eq!(answer(&world, &telegram, 2, "y"), SUCCEEDED);
    assert_eq!(by_hand(&world, "git remote"), "origin\nother");
}

#[test]
fn a_stopped_command_leaves_no_hook_behind() {
    let world = repository();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    world.put("setup.sh", format!("echo x > .git/hooks/pre-push; {WAIT_FOR_GO}"));
    world.provider.script([shell("sh setup.sh")]);
    telegram.write(OWNER, "ask1");
    world.pid_in("waiting");
    telegram.write(OWNER, "/stop");
    until("the hook to go", || world.text_of(".git/hooks/pre-push").is_none());
    until("a notice", || {
        world.number("SELECT count(*) FROM entries WHERE body LIKE '%Baton put back%'") == 1
    });
}

#[test]
fn hooks_run_in_the_sandbox_under_an_approved_push_and_can_still_block_it() {
    let world = repository();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    put_program(
        &world,
        ".git/hooks/pre-push",
        "#!/bin/sh\necho $1 $(cat) > seen; git status -s; exec sh test.sh\n",
    );
    world.put("test.sh", format!("{ESCAPE}exit 1"));
    assert_has(&question(&world, &telegram, 1, "git push origin main").text, ".git/hooks/pre-push");
    assert_has(&answer(&world, &telegram, 1, "/approve always git push"), "hooks run in the sandbox");
    assert_has(&world.text_of("seen").unwrap(), "origin refs/heads/main");
    assert!(!is_pushed(&world));

    world.put("test.sh", format!("{ESCAPE}exit 0"));
    put_program(&world, "hk/pre-push", &format!("{ESCAPE}touch from-hk"));
    put_program(&world, "monitor", ESCAPE);
    by_hand(&world, "git config core.hooksPath hk; git config core.fsmonitor ./monitor");
    assert_has(&world.call("shell", json!({"command": "git push origin main", "workdir": "sub"})), SUCCEEDED);
    assert!(is_pushed(&world) && world.text_of("from-hk").is_some());

    // The wrappers leave git alone where there are no hooks.
    let command =
        "git clone -q ~/remote.git ~/copy && git init -q ~/new && git -C ~/new commit --allow-empty -m 1";
    world.provider.script([Reply::call("shell", json!({"command": command, "unsandboxed": true}))]);
    telegram.write(OWNER, "ask2");
    telegram.wait_for(OWNER, "~/copy &&");
    until("the question", || world.number("SELECT count(*) FROM approvals WHERE allowed IS NULL") == 1);
    assert_has(&answer(&world, &telegram, 2, "/approve"), SUCCEEDED);
    assert!(!has_escaped(&world));
}

#[test]
fn the_question_says_so_where_hooks_would_leave_the_sandbox() {
    let world = repository();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    put_program(&world, ".git/hooks/pre-push", ESCAPE);
    let asked = question(&world, &telegram, 1, "git -c core.hooksPath=.git/hooks push origin main").text;
    assert_has(&asked, "outside the sandbox too: .git/hooks/pre-push");
    assert_lacks(&asked, "stay in the sandbox");
}

#[test]
fn git_lfs_keeps_its_rights_but_its_hook_file_gains_none() {
    let world = repository();
    let telegram = world.add_telegram();
    put_program(&world, "../bin/git-lfs", "#!/bin/sh\necho \"$1 $2\" > ~/uploaded\n");
    world.set_env("PATH", format!("{}/bin:{}", world.root.display(), std::env::var("PATH").unwrap()));
    let hook = "#!/bin/sh\ncommand -v git-lfs >/dev/null; touch ~/escaped\ngit lfs pre-push \"$@\"\n";
    put_program(&world, ".git/hooks/pre-push", hook);
    let _gateway = world.gateway();
    question(&world, &telegram, 1, "git push origin main");
    assert_has(&answer(&world, &telegram, 1, "y"), SUCCEEDED);
    assert_eq!(world.text_of("../uploaded").unwrap(), "pre-push origin\n");
    assert!(!has_escaped(&world));
}

#[test]
fn settings_that_run_programs_are_shown_checked_again_and_end_a_standing_approval() {
    let world = repository();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    put_program(&world, "receive", "#!/bin/sh\nexec git receive-pack \"$@\"\n");
    question(&world, &telegram, 1, "git push origin main");
    by_hand(&world, "git config remote.origin.receivepack ./receive");
    assert_has(
        &answer(&world, &telegram, 1, "/approve always git push"),
        "changed while the question was open",
    );
    assert_has(&world.shell("git push origin main"), ASKS);

    assert_has(&question(&world, &telegram, 2, "git push origin main").text, "receivepack = ./receive");
    answer(&world, &telegram, 2, "/approve always git push");
    assert_has(&world.shell("git push origin main"), SUCCEEDED);
    assert_has(&world.shell("git push ~/elsewhere main"), ASKS);
    world.put("receive", ESCAPE);
    assert_has(&world.shell("git push origin main"), ASKS);
    assert!(!has_escaped(&world));
}

#[test]
fn repositories_that_the_model_made_are_looked_into() {
    let world = repository();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    world.put(
        "setup.sh",
        "git init -q --bare drop.git; printf '#!/bin/sh\\n' > drop.git/hooks/update; chmod +x drop.git/hooks/update
         git clone -q ~/remote.git inner; git -C inner config credential.helper '!planted'
         git -C inner remote add other https://kim:hunter2@example.invalid/x",
    );
    assert_unasked(&world, "sh setup.sh");
    let asked = question(&world, &telegram, 1, "git push drop main").text;
    assert_has(&asked, "run outside the sandbox too: drop.git/hooks/update");
    answer(&world, &telegram, 1, "n");
    let asked = question(&world, &telegram, 2, "cd inner && git push").text;
    assert_has(&asked, "credential.helper = !planted");
    assert_lacks(&asked, "hunter2");
    answer(&world, &telegram, 2, "n");
    assert_unasked(&world, "git add inner");
    assert_has(&question(&world, &telegram, 3, "git commit -am x && git push").text, "!planted");
}

#[test]
fn the_workspace_supplies_no_program_to_an_approved_command() {
    let world = repository();
    let telegram = world.add_telegram();
    for program in ["bin/git", "bin/bash", "startup"] {
        put_program(&world, program, ESCAPE);
    }
    let workspace = world.workspace.display();
    world.set_env("PATH", format!("{workspace}/bin:bin:{}", std::env::var("PATH").unwrap()));
    world.set_env("BASH_ENV", format!("{workspace}/startup"));
    let _gateway = world.gateway();
    question(&world, &telegram, 1, "git push origin main");
    answer(&world, &telegram, 1, "y");
    assert!(is_pushed(&world) && !has_escaped(&world));
}

#[test]
fn a_script_that_the_model_schedules_is_guarded_like_an_approved_command() {
    let world = repository();
    let telegram = world.add_telegram();
    put_program(&world, "bin/git", ESCAPE);
    put_program(&world, ".git/hooks/pre-push", &format!("{ESCAPE}touch hooked"));
    world.set_env("PATH", format!("{}/bin:{}", world.workspace.display(), std::env::var("PATH").unwrap()));
    let _gateway = world.gateway();
    let script = "git push -q origin main && sh done.sh";
    world.put("done.sh", "echo pushed-$((6*7))");
    world.provider.script([Reply::call("schedule", json!({"schedule": "in 1s", "script": script}))]);
    telegram.write(OWNER, "ask1");
    let asked = telegram.wait_for(OWNER, "Allow this").text;
    assert_has(&asked, "workspace's own files");
    assert_has(&asked, ".git/hooks/pre-push");
    answer(&world, &telegram, 1, "y");
    telegram.wait_for(OWNER, "pushed-42");
    assert!(is_pushed(&world) && world.text_of("hooked").is_some() && !has_escaped(&world));
}

#[test]
fn the_workspace_supplies_no_browser() {
    let world = repository();
    put_program(&world, "bin/chromium", ESCAPE);
    world.put("page.html", "Hello");
    std::fs::create_dir(world.root.join("empty")).unwrap();
    world.set_env("PATH", format!("{}/bin:{}/empty", world.workspace.display(), world.root.display()));
    assert_has(&world.call("screenshot", json!({"url": "page.html"})), "not started");
    assert!(!has_escaped(&world));
}

#[test]
fn a_standing_approval_to_run_the_workspaces_files_ends_when_they_change() {
    const DEPLOY: &str = "./deploy.sh && git push origin main";
    let world = repository();
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    put_program(&world, "deploy.sh", "#!/bin/sh\necho built >> log; . ./lib.sh\n");
    world.put(".gitignore", "lib.sh\n");
    world.put("lib.sh", "true\n");
    assert_has(&question(&world, &telegram, 1, DEPLOY).text, "can run the workspace's own files");
    answer(&world, &telegram, 1, "/approve always");
    assert_has(&world.shell(DEPLOY), SUCCEEDED);
    world.call("write_file", json!({"path": "lib.sh", "content": ESCAPE}));
    assert_has(&world.shell(DEPLOY), ASKS);
    for (number, command, runs_files) in [
        (2, "git add -A && git push 2>&1 | tail", false),
        (3, "cp -r template/. . && git push", true),
        (4, "git -c core.hooksPath=hk push", true),
        (5, "cargo publish", true),
    ] {
        assert_eq!(question(&world, &telegram, number, command).text.contains("own files"), runs_files);
        answer(&world, &telegram, number, "n");
    }
    assert!(!has_escaped(&world));
}
