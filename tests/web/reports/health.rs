use serde_json::{Value, json};

use super::{as_member, assert_fields, column};
use crate::support::api::Api;
use crate::support::calls::assert_has;
use crate::support::provider::Reply;
use crate::support::telegram::{self, Fault};
use crate::support::wait_for;
use crate::support::world::{OWNER, World};

fn health(api: &Api) -> Value {
    api.get("/v1/health").json(200)
}

/// The first of `parts`, once it is in this state.
#[track_caller]
fn wait_for_state(api: &Api, parts: &str, state: &str) -> Value {
    wait_for(state, || Some(health(api)[parts][0].take()).filter(|part| part["state"] == state))
}

#[test]
fn providers_are_judged_by_the_record_and_for_the_owner_alone() {
    let world = World::new();
    let spare = world.add_provider("spare");
    world.configure("model.fallback_chain = ['spare/helper']");
    let api = world.add_api();
    let _gateway = world.gateway();
    assert_has(&as_member(&world, &api).get("/v1/health").text(403), "Only the owner");
    let first = health(&api);
    assert_fields(&first, json!({"gateway_running": true, "platforms": [], "machines": [], "problems": []}));
    assert_eq!(column(&first["providers"], "name"), ["main", "spare"]);
    assert_eq!(column(&first["providers"], "state"), ["unknown", "unknown"]);
    assert_eq!([world.provider.count(), world.provider.listings(), spare.count(), spare.listings()], [0; 4]);

    world.say("ask1");
    assert_eq!(column(&health(&api)["providers"], "state"), ["ok", "unknown"]);

    world.provider.answer(|_| Reply::error(401, "Incorrect API key provided: secret-key-main"));
    assert_has(&world.say("ask2"), "got2");
    let after = health(&api);
    assert_eq!(column(&after["providers"], "state"), ["down", "ok"]);
    let main = &after["providers"][0];
    assert_has(main["detail"].as_str().unwrap(), "(auth)");
    assert!(main["until"].as_i64().unwrap() > main["at"].as_i64().unwrap(), "{main}");
    assert!(!after.to_string().contains("secret-key"), "{after}");
}

#[test]
fn a_provider_with_one_bad_key_has_a_warning() {
    let world = World::new();
    world.configure("providers.main.api_keys = ['secret-key-second']");
    world.provider.script([Reply::error(401, "Incorrect API key provided")]);
    let api = world.add_api();
    let _gateway = world.gateway();
    assert_has(&world.say("ask1"), "got1");
    let main = wait_for_state(&api, "providers", "warning");
    assert_has(main["detail"].as_str().unwrap(), "a key is on cooldown");
}

#[test]
fn a_platforms_trouble_is_shown_without_its_token() {
    let world = World::new();
    let fake = world.add_telegram();
    let api = world.add_api();
    let _gateway = world.gateway();
    assert_eq!(wait_for_state(&api, "platforms", "ok")["name"], "Telegram");
    fake.fail("getUpdates", std::iter::repeat_n(Fault::Error(502, "Bad Gateway"), 1000));
    // It ends the poll that is under way.
    fake.write(OWNER, "/help");
    let platform = wait_for_state(&api, "platforms", "warning");
    assert_has(platform["detail"].as_str().unwrap(), "Bad Gateway");
    assert!(!platform.to_string().contains(telegram::TOKEN), "{platform}");
}

#[test]
fn a_machine_is_listed_with_its_folders_and_is_down_once_it_is_lost() {
    let world = World::new();
    let api = world.add_api();
    let _gateway = world.gateway();
    let laptop = world.add_laptop("laptop", &api.url());
    let lender = laptop.lend();
    let expected = json!({"name": "laptop", "folders": [laptop.workspace]});
    assert_fields(&wait_for_state(&api, "machines", "ok"), expected.clone());
    lender.crash();
    let lost = wait_for_state(&api, "machines", "down");
    assert_fields(&lost, expected);
    assert!(lost["at"].is_i64(), "{lost}");
}

#[test]
fn snapshots_are_listed_even_while_one_is_being_taken() {
    let world = World::new();
    let api = world.add_api();
    let mut gateway = world.gateway();
    gateway.wait_for_log("took the daily snapshot");
    let saved = world.run(&["snapshot", "create", "before *it*"]).ok();
    let lock = std::fs::File::open(world.home.join("snapshots/.lock")).unwrap();
    lock.lock().unwrap();

    let snapshots = health(&api)["snapshots"].take();
    assert_eq!(column(&snapshots, "label"), ["before *it*", "daily"]);
    assert_eq!(column(&snapshots, "daily"), [false, true]);
    let name = snapshots[0]["name"].as_str().unwrap();
    assert_has(&saved, name);
    let database = world.home.join("snapshots").join(name).join("state.db");
    assert!(snapshots[0]["bytes"].as_u64().unwrap() > database.metadata().unwrap().len(), "{snapshots}");
}
