//! What checkpoints write, and when they give the room back.

use super::{change, crash_under_a_command, start_waiting};
use crate::support::calls::{assert_has, bytes_in};
use crate::support::until;
use crate::support::world::World;

fn stored(world: &World) -> u64 {
    bytes_in(&world.home.join("checkpoints"))
}

fn holds(world: &World, content: &str) -> bool {
    world.home.join("checkpoints/objects").join(blake3::hash(content.as_bytes()).to_string()).exists()
}

fn a_day_passes(world: &World) {
    world.database().execute("UPDATE checkpoint_sweep SET at = at - 25 * 3600000", []).unwrap();
}

#[test]
fn a_few_changes_in_a_large_folder_store_little_and_are_undone_exactly() {
    let world = World::new();
    (0..3000).for_each(|number| drop(world.put(&format!("part{}/{number}", number / 100), "old")));
    change(&world, "first", "true");
    change(&world, "once the newest files' times can be trusted", "true");
    let before = stored(&world);
    world.put("part3/mine", "the user's");
    change(&world, "edit", "echo new > part7/700; rm part29/2999; mv part12/1200 part12/moved");
    let added = stored(&world) - before;
    assert!(added < 120_000 && before > 300_000, "{added} bytes on top of {before}");

    a_day_passes(&world);
    change(&world, "sweep", "true");
    change(&world, "after the sweep", "echo new > part20/2000");
    world.say("/rollback 2");
    for file in ["part7/700", "part29/2999", "part12/1200", "part20/2000"] {
        assert_eq!(world.text_of(file).unwrap(), "old", "{file}");
    }
    assert_eq!(["part12/moved", "part3/mine"].map(|file| world.text_of(file).is_some()), [false, true]);
}

#[test]
fn deleting_a_session_removes_the_copies_that_no_other_needs() {
    let world = World::new();
    world.put("both", "shared");
    world.put("../other/own", "private");
    world.put("../other/both", "shared");
    change(&world, "here", "echo new > both");
    world.run(&["-s", "second", "-p", "/cd ../other"]).ok();
    world.provider.script([super::shell("rm own both")]);
    world.run(&["-s", "second", "-p", "there"]).ok();
    assert!(holds(&world, "private"));

    world.run(&["sessions", "delete", "second"]).ok();
    assert!(!holds(&world, "private"));
    world.say("/rollback 1");
    assert_eq!(world.text_of("both").unwrap(), "shared");

    crash_under_a_command(&world, "touch made");
    world.run(&["sessions", "delete", "pay"]).ok();
    let left = world.home.join("checkpoints").read_dir().unwrap().map(|file| file.unwrap().file_name());
    assert_eq!(left.filter(|name| !name.to_string_lossy().ends_with("lock")).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_session_deleted_under_its_command_takes_no_cover_from_the_next() {
    let world = World::new();
    world.put("kept", "old");
    let turn = start_waiting(&world, "touch made");
    world.run(&["sessions", "delete", "pay"]).ok();
    turn.0.finish();
    change(&world, "next", "echo new > kept");
    world.say("/rollback 1");
    assert_eq!(world.text_of("kept").unwrap(), "old");
}

#[test]
fn the_gateway_removes_the_scan_of_a_folder_that_is_gone_and_then_its_checkpoints() {
    let world = World::new();
    world.put("../other/untouched", "only scanned");
    world.put("../other/edited", "replaced");
    world.say("/cd ../other");
    change(&world, "edit", "echo new > edited");
    std::fs::remove_dir_all(world.root.join("other")).unwrap();
    assert!(holds(&world, "only scanned"));

    a_day_passes(&world);
    let gateway = world.gateway();
    until("the scan to go", || !holds(&world, "only scanned"));
    assert!(holds(&world, "replaced"));
    gateway.crash();

    world.database().execute("UPDATE checkpoints SET at = at - 91 * 24 * 3600000", []).unwrap();
    a_day_passes(&world);
    let _gateway = world.gateway();
    until("the checkpoint to go", || stored(&world) == 0);
    assert_has(&world.say("/rollback"), "No checkpoints");
}
