//! What Hermes knows of its owner: `SOUL.md`, the memories and the time zone.

use super::import;
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::hermes::Hermes;
use crate::support::world::World;

const SOUL: &str = "../state/SOUL.md";

#[test]
fn the_soul_and_memories_come_over_once_and_what_is_deleted_stays_so() {
    let world = World::new();
    let hermes = Hermes::new(&world);
    hermes.write("SOUL.md", "\u{feff}Be a PIRATE.\r\n");
    hermes.write("memories/USER.md", "Keeps BEES\r\n§\r\nCites § 12:\r\n- often");
    hermes.write("memories/MEMORY.md", "Drinks tea\n§\nThe NAS is upstairs\n");
    world.say("/memory add Drinks tea");
    let rehearsal = world.run(&["import", "hermes", "--dry-run"]).ok();
    assert_eq!((world.text_of(SOUL), world.number("SELECT count(*) FROM notes")), (None, 1));
    for report in [rehearsal, import(&world)] {
        for wanted in ["- SOUL.md\n", "2 notes from memories/USER.md", "1 note from memories/MEMORY.md"] {
            assert_has(&report, wanted);
        }
    }
    world.say("hello");
    let prompt = world.provider.last().text();
    assert_has(&prompt, "Be a PIRATE.\n");
    assert_has(&prompt, "1. Drinks tea\n2. Keeps BEES\n3. Cites § 12:\n   - often\n4. The NAS is upstairs\n");
    assert_eq!(world.number("SELECT count(*) FROM notes WHERE NOT private"), 0);

    world.say("/memory forget 2");
    std::fs::remove_file(world.workspace.join(SOUL)).unwrap();
    assert!(import(&world).starts_with("There is nothing new"));
    assert_eq!((world.text_of(SOUL), world.number("SELECT count(*) FROM notes")), (None, 3));
}

#[test]
fn the_owners_soul_is_kept_and_what_does_not_fit_or_decode_is_reported() {
    let world = World::new();
    let hermes = Hermes::new(&world);
    world.put(SOUL, "Mine.");
    hermes.write("SOUL.md", "Theirs.");
    hermes.write("memories/USER.md", [0, 1, 2, 0, 0, 255]);
    // One entry, as when the file is written by hand.
    let lines: String = (0..22).map(|number| format!("LINE{number} {}\n", "x".repeat(990))).collect();
    hermes.write("memories/MEMORY.md", lines);
    for report in [world.run(&["import", "hermes", "--dry-run"]).ok(), import(&world)] {
        for wanted in ["SOUL.md: Baton has another", "memories/USER.md: ", "10 notes from", "memory is full"]
        {
            assert_has(&report, wanted);
        }
    }
    assert_eq!(world.text_of(SOUL).unwrap(), "Mine.");
    world.say("/memory forget 1");
    assert_lacks(&import(&world), "memory is full");
    assert_has(&world.say("/memory"), "LINE21");
}

#[test]
fn the_owner_gets_the_zone_of_hermes_unless_they_have_one() {
    let world = World::new();
    let hermes = Hermes::new(&world);
    hermes.write("config.yaml", "timezone: Asia/Kathmandu");
    assert_has(&import(&world), "users.owner.timezone");
    assert_has(&world.say("/timezone"), "Asia/Kathmandu");
    assert_lacks(&import(&world), "Kathmandu");

    hermes.write(".env", "HERMES_TIMEZONE=Europe/Paris");
    assert_has(&import(&world), "Europe/Paris: Baton has another");
    assert_has(&world.say("/timezone"), "Asia/Kathmandu");
}
