//! The snapshot that the gateway takes each day.

use std::fs;

use serde_json::Value;

use super::{damage_the_notes, ids, snapshot};
use crate::support::calls::assert_has;
use crate::support::world::{OWNER, World};

const TAKEN: &str = "took the daily snapshot";

fn listed(world: &World) -> Vec<String> {
    ids(&snapshot(world, &["list"])).into_iter().map(String::from).collect()
}

fn let_a_day_pass(world: &World) {
    for id in listed(world) {
        let file = world.home.join("snapshots").join(id).join("about.json");
        let mut about: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        about["at"] = (about["at"].as_i64().unwrap() - 86_400_000).into();
        fs::write(file, about.to_string()).unwrap();
    }
}

#[test]
fn seven_are_kept_beside_those_that_a_person_took() {
    let world = World::new();
    snapshot(&world, &["create", "daily"]);
    let by_hand = listed(&world).remove(0);
    for day in 1..=9 {
        let_a_day_pass(&world);
        world.gateway().wait_for_log(TAKEN);
        assert_eq!(listed(&world).len(), 1 + day.min(7));
    }
    let before = listed(&world);
    let gateway = world.gateway();
    world.say("ask1");
    assert_eq!(listed(&world), before, "a restart took another");
    gateway.crash();

    snapshot(&world, &["prune", "1"]);
    assert_eq!(listed(&world), [before[0].clone(), by_hand]);
}

#[test]
fn a_damaged_database_is_reported_and_rebuilt_from_the_last_good_one() {
    let world = World::new();
    let telegram = world.add_telegram();
    world.say("ask1");
    world.gateway().wait_for_log(TAKEN);
    let good = listed(&world);
    let_a_day_pass(&world);
    damage_the_notes(&world);
    let gateway = world.gateway();
    telegram.wait_for(OWNER, "state.db is damaged");
    assert_eq!(listed(&world), good);
    gateway.crash();
    assert_has(&snapshot(&world, &["restore"]), &good[0]);
    assert_eq!(world.history(), [1]);
}

#[test]
fn a_rebuild_does_not_give_an_unshared_session_back_to_its_group() {
    let world = World::new();
    let telegram = world.add_telegram();
    world.say("ask1");
    let gateway = world.gateway();
    telegram.write_in(super::GROUP, OWNER, "/resume pay --share");
    telegram.wait_for(super::GROUP, "got1");
    snapshot(&world, &["create", "shared"]);
    world.say("/unshare");
    gateway.crash();
    damage_the_notes(&world);
    snapshot(&world, &["restore", "shared"]);
    assert_eq!(world.start("ask2").finish().stderr, "");
}
