//! A rollback is never left half done.

use rustix::process::Signal;

use super::change;
use crate::support::calls::assert_has;
use crate::support::world::{Process, World};

const FILES: usize = 2000;

fn restored(world: &World) -> usize {
    (0..FILES).filter(|number| world.text_of(&format!("{number:04}")).unwrap() == "old").count()
}

/// A rollback that is suspended with some of the files restored.
fn halfway(world: &World) -> Process {
    (0..FILES).for_each(|number| drop(world.put(&format!("{number:04}"), "old")));
    // It can get to its end before the signal comes.
    for _ in 0..10 {
        change(world, "empty them", "truncate -s 0 *");
        let rollback = world.start("/rollback 1");
        crate::support::until("the rollback to begin", || world.text_of("0000").unwrap() == "old");
        rollback.signal(Signal::STOP);
        if world.text_of(&format!("{:04}", FILES - 2)).unwrap().is_empty() {
            return rollback;
        }
        rollback.signal(Signal::CONT);
        rollback.finish().ok();
    }
    panic!("no rollback was caught halfway");
}

#[test]
fn ctrl_c_lets_it_finish() {
    let world = World::new();
    let rollback = halfway(&world);
    rollback.signal(Signal::INT);
    rollback.signal(Signal::CONT);
    assert_has(&rollback.finish().ok(), "Rolled back");
    assert_eq!(restored(&world), FILES);
}

#[test]
fn after_a_crash_it_is_finished_and_repeating_it_does_not_undo_it() {
    let world = World::new();
    halfway(&world).crash();
    let last = format!("{:04}", FILES - 1);
    world.put(&last, "saved while Baton was off");

    assert_has(&world.say("/rollback 1"), "has been finished");
    assert_eq!(restored(&world), FILES - 1);
    assert_eq!(world.workspace.read_dir().unwrap().count(), FILES, "a draft was left behind");
    world.say("/rollback 1");
    assert_eq!((restored(&world), world.text_of(&last).unwrap().as_str()), (0, "saved while Baton was off"));
}
