//! Schemathesis makes requests from `/openapi.json`, and checks the answers against it. `.ci/run` installs it.

use std::process::Command;

use serde_json::json;

use crate::support::api::Api;
use crate::support::calls::shell;
use crate::support::world::World;

const STEERING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/api-fuzz/steering.py");
const CHECKS: &str = "not_a_server_error,status_code_conformance,content_type_conformance,\
                      response_headers_conformance,response_schema_conformance,unsupported_method";
/// A generated request has no signature, open link, code, cookie or file, and seldom a valid offer or answer.
const NEVER_DONE: &[&str] = &[
    "get /v1/sessions/{name}/files/{id}",
    "get /v1/sessions/{name}/pictures/{hash}",
    "post /hooks/{name}",
    "post /v1/approvals/{id}",
    "post /v1/lending",
    "post /v1/lending/{link}",
    "post /v1/sign-in",
    "post /v1/sign-out",
];

fn world_to_fuzz() -> (World, Api) {
    let world = World::new();
    // The first turn leaves the checkpoint with the id 1.
    world.call("write_file", json!({"path": "made", "content": "text"}));
    world.configure(
        "tools.approval = 'ask'
         limits.member_messages_per_minute = 100000
         [[webhook]]
         name = 'pay'
         kind = 'github'
         secret = 'plover-plover-plover-plover'
         prompt = 'Look at this.'",
    );
    let api = world.add_api();
    (world, api)
}

/// Gives the operations that never succeeded.
fn fuzz(world: &World, api: &Api) -> Vec<String> {
    api.send("doomed", "last", "/status");
    api.send("pay", "first", "ask1");
    api.get("/v1/sessions/pay/events").next("reply");
    let mut command = Command::new("schemathesis");
    command.args(["run", &format!("{}/openapi.json", api.url()), "--checks", CHECKS]);
    command.args(["--header", &format!("Authorization: Bearer {}", api.token.as_ref().unwrap())]);
    command
        .args("--seed 1 --max-examples 100 --phases coverage,fuzzing --generation-database none".split(' '));
    // The stream of a valid offer has no `follow`. It ends once its lender has been silent for 15 seconds.
    command.args("--request-timeout 60 --suppress-health-check too_slow --no-color".split(' '));
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &world.root);
    command.env("SCHEMATHESIS_HOOKS", STEERING).env("PYTHONPYCACHEPREFIX", world.root.join("cache"));
    for name in ["JOB_TO_KEEP", "JOB_TO_REMOVE"] {
        let job = api.post("/v1/jobs", json!({"name": name, "schedule": "0 9 1 7 *", "prompt": "hello"}));
        command.env(name, job.json(200)["id"].as_str().unwrap());
    }
    // Not in the workspace, where a generated rollback could take lines out of its record.
    let output = command.current_dir(&world.root).output().unwrap();
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{report}");
    assert!(world.provider.count() > 10, "hardly a message became a turn:\n{report}");

    let answers = std::fs::read_to_string(world.root.join("answers")).unwrap();
    let document = api.get("/openapi.json").json(200);
    let done: Vec<_> = answers.lines().filter(|line| line.starts_with('2')).map(|line| &line[4..]).collect();
    let operations = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods.as_object().unwrap().keys().map(move |method| format!("{method} {path}"))
    });
    // Schemathesis leaves out the document's own route.
    let is_missed = |operation: &String| !done.contains(&&**operation) && operation != "get /openapi.json";
    operations.filter(is_missed).filter(|operation| !NEVER_DONE.contains(&&**operation)).collect()
}

#[test]
#[ignore = "needs schemathesis"]
fn the_owners_answers_fit_the_description() {
    let (world, api) = world_to_fuzz();
    let _gateway = world.gateway();
    world.provider.script([shell("echo asked")]);
    api.send("asking", "question", "use a tool");
    assert_eq!(api.get("/v1/sessions/asking/events").next("approval")["id"], 1);
    assert_eq!(fuzz(&world, &api), [""; 0]);

    let events = world.run(&["sessions", "events", "pay"]).events();
    let commands: Vec<_> =
        events.iter().filter(|event| event["type"] == "tool" && event["name"] == "shell").collect();
    assert!(!commands.is_empty() && commands.iter().all(|event| event["summary"] == "true"), "{commands:?}");
}

#[test]
#[ignore = "needs schemathesis"]
fn a_members_answers_fit_the_description() {
    let (world, api) = world_to_fuzz();
    let _gateway = world.gateway();
    let api = api.with_token(Some(&world.run(&["token", "create", "tablet", "--user", "sam"]).ok()));
    api.send("asking", "question", "hello");
    let out_of_reach = [
        "get /v1/health",
        "post /v1/sessions/{name}/approvals/{id}",
        "get /v1/sessions/{name}/checkpoints",
        "get /v1/sessions/{name}/checkpoints/{id}",
        "post /v1/sessions/{name}/checkpoints/{id}/rollback",
    ];
    assert_eq!(fuzz(&world, &api), out_of_reach);
}
