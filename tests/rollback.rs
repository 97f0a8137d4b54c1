//! Checkpoints and `/rollback`.

mod attribution;
mod exactness;
mod interrupted;
mod limits;
mod mixed;
mod size;

use std::path::PathBuf;

use serde_json::json;

use crate::support::calls::{assert_has, assert_lacks, shell};
use crate::support::provider::Reply;
use crate::support::world::{OWNER, Process, World};
use crate::support::{until, wait_for};

/// Its signal lies outside the workspace, so that it is no change to that.
const WAIT: &str = "echo waiting; until [ -e ../go ]; do sleep 0.02; done";

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write_file", json!({"path": path, "content": content}))
}

/// A turn whose command has done its work, and is still running.
struct Waiting(Process);

fn start_waiting(world: &World, command: &str) -> Waiting {
    world.provider.script([shell(&format!("{command}; {WAIT}"))]);
    let turn = world.start("go");
    wait_until_waiting(world);
    Waiting(turn)
}

/// The output is then removed, so that a command that crashed is not taken for the next one.
fn wait_until_waiting(world: &World) {
    let outputs = || world.home.join("output").read_dir().into_iter().flatten().flatten();
    let is_waiting = |file: &PathBuf| std::fs::read(file).is_ok_and(|output| output == b"waiting\n");
    let output = wait_for("the command to wait", || outputs().map(|file| file.path()).find(is_waiting));
    std::fs::remove_file(output).unwrap();
}

impl Waiting {
    fn finish(self, world: &World) {
        let go = world.put("../go", "");
        self.0.finish().ok();
        std::fs::remove_file(go).unwrap();
    }
}

fn crash_under_a_command(world: &World, command: &str) {
    start_waiting(world, command).0.crash();
    wait_for_exit_mark(world);
}

/// A test is quicker than any person, and could edit a file within the clock tick of the crash.
fn wait_for_exit_mark(world: &World) {
    let folder = world.home.join("checkpoints");
    let is_mark = |file: &std::fs::DirEntry| file.file_name().to_string_lossy().starts_with("exit-");
    let mark = wait_for("the crash to be noted", || folder.read_dir().unwrap().flatten().find(is_mark));
    let noted = mark.metadata().unwrap().modified().unwrap();
    let now = || tempfile::tempfile_in(&folder).unwrap().metadata().unwrap().modified().unwrap();
    until("the file clock to move on", || now() > noted);
}

fn change(world: &World, message: &str, command: &str) {
    world.provider.script([shell(command)]);
    world.say(message);
    assert_has(&world.tool_result(), "[exit status 0]");
}

#[test]
fn checkpoints_are_listed_shown_undone_and_the_undoing_undone() {
    let world = World::new();
    world.put("a.txt", "one\n");
    assert_has(&world.say("/rollback"), "No checkpoints");
    change(&world, "first", "echo two > a.txt");
    change(&world, "only a look", "ls");
    change(&world, "second", "echo three > a.txt; echo new > b.txt");
    let list = world.say("/rollback");
    assert_has(&list, "1. second");
    assert_has(&list, "2. first");
    assert_lacks(&list, "only a look");
    assert_has(&world.say("/rollback diff 2"), "-one\n+two");
    assert_eq!(world.workspace.read_dir().unwrap().count(), 2, "something was left in the user's folder");

    world.say("/rollback 2");
    assert_eq!((world.text_of("a.txt").unwrap().as_str(), world.text_of("b.txt")), ("one\n", None));
    world.say("what now?");
    assert_has(&world.provider.last().text(), "rolled back changes to files");
    world.say("/rollback 1");
    assert_eq!([world.text_of("a.txt").unwrap(), world.text_of("b.txt").unwrap()], ["three\n", "new\n"]);
    for (argument, why) in [("0", "1 to 4"), ("9", "1 to 4"), ("last", "by its number")] {
        assert_has(&world.start(&format!("/rollback {argument}")).finish().failed(2), why);
    }
}

#[test]
fn what_only_the_user_changed_is_left_alone() {
    let world = World::new();
    for file in ["agents", "users", "both", "deleted"] {
        world.put(file, "old");
    }
    change(&world, "first", "echo agent | tee agents both; mkdir made; touch made/agents");
    world.put("users", "between turns");
    std::fs::remove_file(world.workspace.join("deleted")).unwrap();
    change(&world, "second", "echo again > agents");
    world.put("both", "the user's too");
    world.put("made/users", "after");

    let report = world.say("/rollback 2");
    let texts =
        ["agents", "users", "both", "deleted", "made/agents", "made/users"].map(|file| world.text_of(file));
    assert_eq!(
        texts.each_ref().map(Option::as_deref),
        [Some("old"), Some("between turns"), Some("old"), None, None, Some("after")]
    );
    assert_has(&report, "/rollback 1 brings them back: both");
    world.say("/rollback 1");
    assert_eq!(world.text_of("both").unwrap(), "the user's too");
}

#[test]
fn ignored_and_large_files_are_skipped_and_reported() {
    let world = World::new();
    world.configure("checkpoints.max_file_mib = 1");
    world.put(".gitignore", "*.log\r\n");
    world.put("run.log", "old");
    world.put(".git/HEAD", "old");
    world.put("video", vec![1; 2 << 20]);
    world.put("moved", vec![2; 2 << 20]);
    let command = "echo new | tee run.log .git/HEAD video; mv moved renamed; rm .gitignore";
    world.provider.script([shell(command)]);
    let run = world.start("go").finish();
    assert_has(&run.stderr, "cannot undo the change to");
    assert_has(&run.stderr, "video");
    let list = world.say("/rollback");
    assert_has(&list, "max_file_mib: renamed, video");
    assert_has(&list, "ignored: .git, run.log");

    assert_has(&world.say("/rollback 1"), "also changed run.log: ignored");
    assert!(world.text_of(".gitignore").is_some() && world.text_of("renamed").is_some());
    assert!(["run.log", ".git/HEAD", "video"].iter().all(|file| world.text_of(file).unwrap() == "new\n"));
}

#[test]
fn the_store_keeps_to_its_size_by_dropping_the_oldest() {
    let world = World::new();
    world.configure("checkpoints.max_store_mib = 2");
    for round in 0..10 {
        change(&world, &format!("round{round}"), &format!("yes {round} | head -c 400000 > data"));
    }
    let objects = world.home.join("checkpoints/objects").read_dir().unwrap();
    assert!(objects.map(|object| object.unwrap().metadata().unwrap().len()).sum::<u64>() <= 2 << 20);
    assert_lacks(&world.say("/rollback"), "round1");
    world.say("/rollback 2");
    assert!(world.text_of("data").unwrap().starts_with("7\n"));
}

#[test]
fn a_folder_past_the_limits_is_covered_from_the_top_and_says_so() {
    let world = World::new();
    world.configure("checkpoints.max_store_mib = 1");
    world.put("top", "old");
    (0..300).for_each(|number| drop(world.put(&format!("deep/er/{number}"), number.to_string())));
    world.provider.script([shell("echo new > top")]);
    assert_has(&world.start("go").finish().stderr, "too large for checkpoints to cover all");
    world.say("/rollback 1");
    assert_eq!(world.text_of("top").unwrap(), "old");
    assert_eq!(world.workspace.join("deep/er").read_dir().unwrap().count(), 300);
}

#[test]
fn in_the_home_folder_batons_own_state_is_not_rolled_back() {
    let world = World::new();
    world.say("/cd ~");
    world.shell("echo x > note");
    world.say("ask1");
    assert_lacks(&world.say("/rollback diff 1"), "state");
    world.say("/rollback 1");
    assert_eq!((world.text_of("../note"), world.history()), (None, vec![1]));
}

#[test]
fn a_rollback_never_writes_through_a_link() {
    let world = World::new();
    world.put("docs/page", "old");
    world.put("../elsewhere/page", "not the workspace's");
    change(&world, "edit", "echo new > docs/page");
    std::fs::remove_dir_all(world.workspace.join("docs")).unwrap();
    std::os::unix::fs::symlink("../elsewhere", world.workspace.join("docs")).unwrap();
    assert_has(&world.say("/rollback 1"), "now a link");
    assert_eq!(world.text_of("../elsewhere/page").unwrap(), "not the workspace's");
}

#[test]
fn a_turn_that_was_stopped_or_crashed_is_rolled_back_too() {
    let world = World::new();
    let telegram = world.add_telegram();
    world.put("a", "old");
    let hang = || world.provider.script([shell("echo new > a; echo $$ > pid; sleep 120")]);
    let is_undone = || world.text_of("a").unwrap() == "old" && world.text_of("pid").is_none();
    hang();
    let terminal = world.start("go");
    world.pid_in("pid");
    world.say("/stop");
    terminal.finish().failed(1);
    world.say("/rollback 1");
    assert!(is_undone());

    let gateway = world.gateway();
    hang();
    telegram.write(OWNER, "go");
    world.pid_in("pid");
    gateway.crash();
    let _gateway = world.gateway();
    telegram.write(OWNER, "/rollback 1");
    telegram.wait_for(OWNER, "Rolled back");
    assert!(is_undone());
}

#[test]
fn a_new_session_in_the_same_folder_can_roll_back() {
    let world = World::new();
    change(&world, "make it", "touch made");
    assert_has(&world.run(&["-p", "/rollback 1"]).ok(), "Removed: made");
    assert_eq!(world.text_of("made"), None);
}

#[test]
fn checkpoints_can_be_turned_off() {
    let world = World::new();
    world.configure("checkpoints.enabled = false");
    change(&world, "make it", "touch made");
    assert!(!world.home.join("checkpoints").exists());
    assert_has(&world.say("/rollback"), "Checkpoints are off");
}

#[test]
fn credentials_in_the_home_folder_are_not_copied() {
    let world = World::new();
    world.put("../.ssh/id", "PRIVATE-KEY");
    world.put("../note", "PLAIN-NOTE");
    world.say("/cd ~");
    world.shell("echo x > note");
    let objects = world.home.join("checkpoints/objects").read_dir().unwrap();
    let kept: Vec<_> = objects.map(|object| std::fs::read(object.unwrap().path()).unwrap()).collect();
    assert!(kept.contains(&b"PLAIN-NOTE".to_vec()) && !kept.contains(&b"PRIVATE-KEY".to_vec()));
}
