//! What Baton removes from temp folders, and what it must leave there.

use std::fs::{File, FileTimes};
#[cfg(target_os = "linux")]
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::world::World;

fn with_own_temp_folder() -> World {
    let world = World::new();
    world.set_env("TMPDIR", world.root.join("temp").display());
    world
}

/// A file that has gone unused for over a month, as has the folder that holds it.
fn put_unused(world: &World, folder: &str) -> PathBuf {
    let file = world.put(&format!("{folder}/file"), "old");
    let long_ago = SystemTime::now() - Duration::from_hours(31 * 24);
    for path in file.ancestors().take(2) {
        let times = FileTimes::new().set_accessed(long_ago).set_modified(long_ago);
        File::open(path).unwrap().set_times(times).unwrap();
    }
    file
}

#[cfg(target_os = "linux")]
#[test]
fn unused_caches_are_removed_and_nothing_beside_them() {
    let world = with_own_temp_folder();
    let scratch = format!("../temp/baton-{}", rustix::process::geteuid().as_raw());
    let used = world.put(&format!("{scratch}/gocache/new"), "cached");
    let [unused, beside_used, work] =
        ["pip_cache_dir", "gocache", "work"].map(|name| put_unused(&world, &format!("{scratch}/{name}")));
    // As Go leaves its modules.
    std::fs::set_permissions(unused.parent().unwrap(), PermissionsExt::from_mode(0o555)).unwrap();
    let linked = put_unused(&world, "../own");
    symlink(world.root.join("own"), world.workspace.join(scratch).join("uv_cache_dir")).unwrap();
    world.shell("true");
    assert!(!unused.exists());
    assert_eq!([used, beside_used, work, linked].map(|file| file.exists()), [true; 4]);
}

#[cfg(target_os = "linux")]
#[test]
fn an_operators_temp_folder_is_cleared_but_never_through_a_link() {
    let world = with_own_temp_folder();
    world.configure("users.sam.role = 'operator'");
    let sweep = || {
        world.database().execute("UPDATE checkpoint_sweep SET at = 0", []).unwrap();
        world.shell("true");
    };
    world.say("hello");
    let unused = put_unused(&world, "../.cache/baton-operators/sam/build");
    sweep();
    assert!(!unused.exists());

    let own = put_unused(&world, "../homes/sam/photos");
    for (link, target) in [(".cache/baton-operators/sam", "homes/sam"), (".cache/baton-operators", "homes")] {
        std::fs::remove_dir_all(world.root.join(link)).unwrap();
        symlink(world.root.join(target), world.root.join(link)).unwrap();
        sweep();
        assert!(own.exists(), "deleted through {link}");
    }
}

#[test]
fn old_copies_of_skills_are_removed_and_what_is_only_named_alike_stays() {
    let world = with_own_temp_folder();
    world.put("../state/skills/report/SKILL.md", "---\nname: report\ndescription: Reports.\n---\nRun it.");
    world.put("../state/skills/report/run.sh", "true");
    let folders = ["0123456789ab", "weather", "github"].map(|name| format!("../temp/baton-skill-{name}"));
    let files = folders.map(|folder| put_unused(&world, &folder));
    world.call("skill", json!({"name": "report"}));
    assert_eq!(files.map(|file| file.exists()), [false, true, true]);
}
