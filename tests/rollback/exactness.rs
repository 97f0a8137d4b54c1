//! Random changes to a folder are rolled back exactly.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::start_waiting;
use crate::support::world::World;

/// Few, so that changes often meet. `a.b` sorts between `a` and `a/a`.
const NAMES: [&[u8]; 4] = [b"a", b"a.b", "é \n`".as_bytes(), b"-\xff"];

#[derive(Clone, Debug)]
enum Change {
    Write(PathBuf, Vec<u8>),
    Folder(PathBuf),
    Link(PathBuf, PathBuf),
    Remove(PathBuf),
    Rename(PathBuf, PathBuf),
    Mode(PathBuf, u32),
}

fn changes() -> impl Strategy<Value = Vec<Change>> {
    let path =
        || vec(select(&NAMES[..]), 1..4).prop_map(|names| names.into_iter().map(OsStr::from_bytes).collect());
    let change = prop_oneof![
        3 => (path(), vec(any::<u8>(), 0..3)).prop_map(|(path, bytes)| Change::Write(path, bytes)),
        1 => path().prop_map(Change::Folder),
        1 => (path(), path()).prop_map(|(path, target)| Change::Link(path, target)),
        1 => path().prop_map(Change::Remove),
        2 => (path(), path()).prop_map(|(from, to)| Change::Rename(from, to)),
        2 => (path(), select(&[0o700, 0o751, 0o777][..])).prop_map(|(path, mode)| Change::Mode(path, mode)),
    ];
    vec(change, 1..25)
}

/// Clears the way for something new at `path`.
fn vacate(path: PathBuf) -> io::Result<PathBuf> {
    fs::create_dir_all(path.parent().unwrap())?;
    fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).ok();
    Ok(path)
}

/// A change that does not fit what is there is passed over.
fn apply(root: &Path, changes: &[Change]) {
    let at = |path: &PathBuf| root.join(path);
    let apply = |change: &Change| match change {
        Change::Write(path, bytes) => {
            fs::write(at(path), bytes).or_else(|_| fs::write(vacate(at(path))?, bytes))
        }
        Change::Folder(path) => fs::create_dir(vacate(at(path))?),
        Change::Link(path, target) => symlink(target, vacate(at(path))?),
        Change::Remove(path) => vacate(at(path)).map(drop),
        Change::Rename(from, to) => fs::rename(at(from), vacate(at(to))?),
        Change::Mode(path, mode) => fs::set_permissions(at(path), PermissionsExt::from_mode(*mode)),
    };
    changes.iter().map(apply).for_each(drop);
}

/// Each path's kind and mode, and its content or target.
fn survey(folder: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let mut found = BTreeMap::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let metadata = path.symlink_metadata().unwrap();
        if metadata.is_dir() {
            found.extend(survey(&path));
        }
        let target = path.read_link().map(|target| target.as_os_str().as_bytes().to_vec());
        let content = target.or_else(|_| fs::read(&path)).unwrap_or_default();
        found.insert(path, (metadata.permissions().mode(), content));
    }
    found
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 20,
        rng_seed: RngSeed::Fixed(4),
        max_shrink_iters: 50,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_turns_are_undone_and_redone_exactly(start in changes(), turns in vec(changes(), 1..4), back in 0..3usize) {
        let world = World::new();
        apply(&world.workspace, &start);
        let mut states = vec![survey(&world.workspace)];
        for changes in turns {
            // Whatever happens while a command runs is its doing.
            let turn = start_waiting(&world, "true");
            apply(&world.workspace, &changes);
            turn.finish(&world);
            states.push(survey(&world.workspace));
        }
        // A turn that changed nothing leaves no checkpoint.
        states.dedup();
        prop_assume!(states.len() > 1);
        let (last, number) = (states.len() - 1, 1 + back % (states.len() - 1));
        prop_assume!(states[last - number] != states[last]);

        world.say(&format!("/rollback {number}"));
        prop_assert_eq!(&survey(&world.workspace), &states[last - number]);
        world.say("/rollback 1");
        prop_assert_eq!(&survey(&world.workspace), &states[last]);
    }
}
