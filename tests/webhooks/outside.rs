//! The published signers, and GitHub's example payloads. `.ci/run` installs them.

use std::collections::HashSet;
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use super::{KEY, add_hook, asked, drain, payload_in, standard_secret};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::world::World;

/// `.ci/run` has the programs of its npm packages on `PATH`.
fn node_modules() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let mut folders = std::env::split_paths(&path).filter_map(|folder| Some(folder.parent()?.to_owned()));
    folders.find(|folder| folder.join("@octokit").is_dir()).expect("@octokit's packages are not installed")
}

#[track_caller]
fn output(command: &mut Command, input: &str) -> String {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).and_then(|()| file.rewind()).unwrap();
    let output = command.stdin(file).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs standardwebhooks"]
fn the_standard_webhooks_library_signs_a_delivery() {
    const SIGN: &str = "import sys, datetime, standardwebhooks; _, secret, time = sys.argv; print(standardwebhooks\
        .Webhook(secret).sign('m1', datetime.datetime.fromtimestamp(int(time), datetime.timezone.utc), \
        sys.stdin.buffer.read().decode()))";
    let world = World::new();
    let sender = add_hook(&world, "standard", "");
    let _gateway = world.gateway();
    let (body, time) = ("{ \"text\": \"ask1 é 日本\" }\r\n", chrono::Utc::now().timestamp().to_string());
    let sign = |key| output(Command::new("python3").args(["-c", SIGN, &standard_secret(key), &time]), body);
    let post = |signature: &str| {
        let signature = ("webhook-signature", signature.trim());
        sender.post(&[("webhook-id", "m1"), ("webhook-timestamp", &time), signature], body).status
    };
    let (old, new) = (sign("an-older-key"), sign(KEY));
    assert_eq!([post(&old), post(&format!("{} {new}", old.trim())), post(&new)], [401, 202, 200]);
    drain(&world);
    assert_eq!(asked(&world), [1]);
}

/// Each with the name of its event.
fn examples() -> Vec<(String, Value)> {
    let file = node_modules().join("@octokit/webhooks-examples/api.github.com/index.json");
    let events: Vec<Value> = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let of_event = |event: &Value| {
        let name = event["name"].as_str().unwrap();
        Vec::from_iter(
            event["examples"].as_array().unwrap().iter().map(|example| (name.into(), example.clone())),
        )
    };
    events.iter().flat_map(of_event).collect()
}

fn signed_by_octokit(bodies: &[String]) -> Vec<String> {
    const SIGN: &str = "import { sign } from '@octokit/webhooks-methods'; import { readFileSync } from 'node:fs'; \
        for (const body of JSON.parse(readFileSync(0, 'utf8'))) console.log(await sign(process.argv[1], body))";
    let mut node = Command::new("node");
    node.args(["--input-type=module", "-e", SIGN, KEY]).current_dir(node_modules().parent().unwrap());
    output(&mut node, &serde_json::to_string(bodies).unwrap()).lines().map(String::from).collect()
}

/// Where a payload says what happened, and where to read more.
const TELLING: &str = "/action /ref /repository/full_name /issue/title /issue/body /issue/html_url /comment/body \
    /pull_request/title /pull_request/body /pull_request/html_url /review/state /head_commit/message /release/tag_name \
    /workflow_run/conclusion /check_run/conclusion /discussion/title /alert/html_url /client_payload";

#[test]
#[ignore = "needs @octokit/webhooks-methods and @octokit/webhooks-examples"]
fn each_of_githubs_examples_reaches_the_model_with_what_matters() {
    let world = World::new();
    let sender = add_hook(&world, "github", "max_per_hour = 1000");
    let _gateway = world.gateway();
    let examples = examples();
    assert!(examples.len() > 300);
    let body = |(place, (_, example)): (usize, &(String, Value))| match place % 2 {
        0 => example.to_string(),
        _ => url::form_urlencoded::Serializer::new(String::new())
            .append_pair("payload", &example.to_string())
            .finish(),
    };
    let bodies: Vec<_> = examples.iter().enumerate().map(body).collect();
    let (signatures, mut seen) = (signed_by_octokit(&bodies), HashSet::new());
    for (place, (event, example)) in examples.iter().enumerate() {
        let id = place.to_string();
        let headers = [
            ("X-GitHub-Event", &**event),
            ("X-GitHub-Delivery", &id),
            ("X-Hub-Signature-256", &signatures[place]),
        ];
        let runs = seen.insert(example.to_string()) && event != "ping";
        sender.post(&headers, &bodies[place]).text(if runs { 202 } else { 200 });
        drain(&world);
        let requests = world.provider.take_requests();
        assert_eq!(requests.len(), usize::from(runs), "{event}");
        let Some(prompt) = requests.first().map(|request| request.last_text()) else { continue };
        assert_has(&prompt, &format!("Event: {event}"));
        assert_lacks(&prompt, "left out …]");
        let given = payload_in(&prompt);
        for pointer in TELLING.split_whitespace() {
            assert_eq!(given.pointer(pointer), example.pointer(pointer), "{event} {pointer}");
        }
        assert!(given.to_string().len() < 8000, "{event}: {given}");
    }
}
