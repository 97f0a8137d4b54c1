//! Reviewing checkpoints, and rolling back to one by its id.

use serde_json::{Value, json};

use crate::remote::Two;
use crate::support::api::Api;
use crate::support::calls::{WAIT_FOR_GO, assert_has, assert_lacks, shell};
use crate::support::provider::{Gate, Reply};
use crate::support::until;
use crate::support::world::World;

const LIST: &str = "/v1/sessions/pay/checkpoints";

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write_file", json!({"path": path, "content": content}))
}

#[track_caller]
fn rows(api: &Api) -> Vec<Value> {
    api.get(LIST).json(200)["checkpoints"].as_array().unwrap().clone()
}

#[track_caller]
fn latest(api: &Api) -> Value {
    api.get(&format!("{LIST}/{}", rows(api)[0]["id"])).json(200)
}

#[track_caller]
fn file<'a>(diff: &'a Value, path: &str) -> &'a Value {
    diff["files"].as_array().unwrap().iter().find(|file| file["path"] == path).expect(path)
}

#[track_caller]
fn roll_back(api: &Api, checkpoint: &Value, input: &str) -> Value {
    api.post(&format!("{LIST}/{checkpoint}/rollback"), json!({"id": input})).json(202)
}

/// The result of the turn that was accepted.
#[track_caller]
fn result_of(api: &Api, accepted: &Value) -> String {
    let mut events = api.get("/v1/sessions/pay/events");
    let is_result = |event: &Value| event["type"] == "command_result" || event["type"] == "failed";
    let result =
        std::iter::from_fn(|| events.event()).find(|it| it["turn"] == accepted["turn"] && is_result(it));
    result.unwrap()["text"].as_str().unwrap().into()
}

#[test]
fn each_file_has_its_hunks_and_a_note_on_what_those_do_not_show() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    for (path, content) in [("edited", "one\ntwo\n"), ("gone", "old\n"), ("script", "true\n")] {
        world.put(path, content);
    }
    world.shell(
        "printf 'one\\n2\\n3\\n' > edited; rm gone; chmod 755 script; ln -s edited link; mkdir empty sub
         printf 'a\\0b' > binary; echo secret-key-main > sub/key",
    );
    let last_seq = || api.get("/v1/sessions/pay").json(200)["last_seq"].clone();
    let (before, diff) = (last_seq(), latest(&api));
    assert_eq!(last_seq(), before);
    assert_eq!(api.get(LIST).json(200)["folder"], json!(world.workspace));

    let row = &diff["checkpoint"];
    assert_eq!(
        json!([row["number"], row["label"], row["own"], row["rollback"], row["files"], row["paths"]]),
        json!([1, "use a tool", true, false, 7, ["binary", "edited", "empty"]])
    );
    let hunks = "@@ -1,2 +1,3 @@\n one\n-two\n+2\n+3\n";
    assert_eq!(
        *file(&diff, "edited"),
        json!({"path": "edited", "change": "modified", "added": 2, "removed": 1, "note": null, "diff": hunks})
    );
    assert_eq!([&file(&diff, "gone")["change"], &file(&diff, "sub/key")["change"]], ["deleted", "added"]);
    for (path, note) in
        [("binary", "binary"), ("script", "755"), ("link", "link to edited"), ("empty", "folder")]
    {
        assert_has(file(&diff, path)["note"].as_str().unwrap(), note);
    }
    assert_eq!(file(&diff, "sub/key")["added"], 1);
    assert_lacks(&diff.to_string(), "secret-key-main");
    assert_has(&api.get(&format!("{LIST}/999")).text(404), "no checkpoint @999");
    api.post(&format!("{LIST}/999/rollback"), json!({"id": "r1"})).text(404);
}

#[test]
fn what_does_not_fit_is_counted() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    world.shell("for name in $(seq 10 21); do seq 50000 > $name; done");
    let diff = latest(&api);
    assert_eq!((diff["files"].as_array().unwrap().len(), &diff["omitted"]), (10, &json!(2)));
    let first = file(&diff, "10");
    let hunks = first["diff"].as_str().unwrap();
    let shown = hunks.lines().count() - 1;
    assert!(hunks.len() <= 200_000 && hunks.ends_with(&format!("\n+{shown}\n")));
    assert_eq!(first["added"], 50_000);
    assert_has(
        &first["note"].to_string().replace(',', ""),
        &format!("cut short with {} more", 50_000 - shown),
    );
}

#[test]
fn a_rollback_that_waits_behind_another_change_keeps_its_checkpoint() {
    let world = World::new();
    let (api, _gateway, gate) = (world.add_api(), world.gateway(), Gate::new());
    for path in ["kept", "chosen"] {
        world.call("write_file", json!({"path": path, "content": "text"}));
    }
    world.provider.script([write("later", "text").after(&gate)]);
    api.send("pay", "m1", "ask1");
    let chosen = rows(&api)[0]["id"].clone();
    let accepted = roll_back(&api, &chosen, "r1");
    assert_eq!(roll_back(&api, &chosen, "r1"), accepted);
    gate.open();
    let undo = format!("/rollback @{}", accepted["turn"]);
    assert_has(&result_of(&api, &accepted), &format!("`{undo}` undoes this"));
    let there = || ["kept", "chosen", "later"].map(|path| world.text_of(path).is_some());
    assert_eq!(there(), [true, false, false]);

    let rows = rows(&api);
    assert_eq!(
        json!([rows.len(), rows[0]["rollback"], rows[2]["id"], rows[2]["number"]]),
        json!([4, true, chosen, 3])
    );
    world.say(&undo);
    assert_eq!(there(), [true; 3]);
}

#[test]
fn the_advice_to_force_names_the_id_and_another_sessions_words_stay_out() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    world.provider.script([shell(&format!("touch own; {WAIT_FOR_GO}"))]);
    api.send("pay", "m1", "ask1");
    world.pid_in("waiting");
    world.provider.script([shell("touch contested")]);
    world.run(&["-s", "other", "-p", "private words"]).ok();
    world.put("go", "");
    world.settle();
    let rows = rows(&api);
    assert_eq!(json!([rows[1]["own"], rows[1]["label"]]), json!([false, "another session"]));
    assert_has(latest(&api)["notes"].as_str().unwrap(), "`contested`");

    let id = &rows[0]["id"];
    assert_has(&result_of(&api, &roll_back(&api, id, "r1")), &format!("`/rollback @{id} force`"));
    assert_eq!(["own", "contested"].map(|path| world.text_of(path).is_some()), [false, true]);
    result_of(
        &api,
        &api.post(&format!("{LIST}/{id}/rollback"), json!({"id": "r2", "force": true})).json(202),
    );
    assert_eq!(world.text_of("contested"), None);
}

#[test]
fn an_operator_reaches_their_own_folder_and_a_member_none() {
    let world = World::new();
    world.configure("users.sam.role = 'operator'\nusers.kim.telegram = 1003");
    let (owner, _gateway) = (world.add_api(), world.gateway());
    let [sam, kim] = ["sam", "kim"]
        .map(|name| owner.with_token(Some(&world.run(&["token", "create", name, "--user", name]).ok())));
    world.call("write_file", json!({"path": "owners", "content": "text"}));
    let (id, session) =
        (rows(&owner)[0]["id"].clone(), owner.get("/v1/sessions/pay").json(200)["id"].clone());
    world.provider.script([write("sams", "text")]);
    sam.send("pay", "m1", "ask1");
    world.settle();
    kim.send("pay", "m1", "ask2");
    assert_eq!(rows(&sam).iter().map(|row| &row["paths"]).collect::<Vec<_>>(), [&json!(["sams"])]);
    for (api, status) in [(&sam, 404), (&kim, 403)] {
        api.get(&format!("/v1/sessions/{}/checkpoints", session.as_str().unwrap())).text(404);
        api.get(&format!("{LIST}/{id}")).text(status);
        api.post(&format!("{LIST}/{id}/rollback"), json!({"id": "r1"})).text(status);
    }
    kim.get(LIST).text(403);
    assert_has(&result_of(&sam, &sam.send("pay", "m2", &format!("/rollback @{id}"))), "no checkpoint");
    assert!(world.text_of("owners").is_some());
}

#[test]
fn a_lent_folder_is_reviewed_beside_its_running_command_until_it_is_away() {
    let two = Two::new();
    two.call(write("made", "text\n"));
    let lender = two.laptop.lend();
    two.server.provider.script([shell(&format!("{WAIT_FOR_GO}; echo undisturbed"))]);
    two.api.send("pay", "m1", "ask1");
    two.laptop.pid_in("waiting");
    assert_eq!(two.api.get(LIST).json(200)["folder"], two.folder());
    let diff = latest(&two.api);
    assert_eq!(file(&diff, "made")["diff"], "@@ -0,0 +1 @@\n+text\n");
    let accepted = roll_back(&two.api, &diff["checkpoint"]["id"], "r1");
    two.laptop.put("go", "");
    assert_has(&result_of(&two.api, &accepted), "Rolled back");
    assert_has(&two.server.tool_result(), "undisturbed");
    assert_eq!(two.laptop.text_of("made"), None);

    lender.crash();
    until("the lender to be gone", || {
        two.server.number("SELECT count(*) FROM lenders WHERE dropped_at IS NULL") == 0
    });
    assert_has(&two.api.get(LIST).text(409), "its machine is away");
}

#[test]
fn an_older_lender_is_sent_nothing_that_it_cannot_read() {
    let two = Two::new();
    two.call(write("made", "text\n"));
    let offer = json!({
        "machine": "laptop", "identity": "", "kind": "service", "folders": [two.laptop.workspace],
        "home": "/", "has_browser": false,
    });
    until("the first lender to be gone", || {
        two.server.number("SELECT count(*) FROM lenders WHERE dropped_at IS NULL") == 0
    });
    let mut frames = two.api.post("/v1/lending", json!({"lender": 1, "link": 1, "offer": offer}));
    assert_has(&two.api.get(LIST).text(409), "too old");
    let accepted = two.api.send("pay", "m1", "/rollback @1");
    let is_a_call = |frame: &String| frame.contains("Look") || frame.contains("Call");
    let first = std::iter::from_fn(|| frames.event()).map(|frame| frame.to_string()).find(is_a_call);
    assert_has(&first.unwrap(), "EndTurn");
    drop(frames);
    assert_has(&result_of(&two.api, &accepted), "too old");
}
