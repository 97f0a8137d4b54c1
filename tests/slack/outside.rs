//! Slack's own SDK against the fake, and Baton against an emulator that others wrote. `.ci/run` installs both.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::support::calls::{assert_has, shell};
use crate::support::chat::{ChatPlatform, Place};
use crate::support::provider::{Gate, Reply};
use crate::support::server::{RUNTIME, Server};
use crate::support::slack::{APP_TOKEN, Slack, TOKEN, manifest};
use crate::support::world::{OWNER, Process, World};
use crate::support::{until, wait_for};

const PERSON_TOKEN: &str = "xoxp-kim";

fn program(world: &World, name: &str, arguments: &[&str]) -> Process {
    let mut command = Command::new(name);
    command.args(arguments).current_dir(&world.root).stdin(Stdio::null()).env_clear();
    command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &world.root);
    Process::start(command)
}

#[test]
#[ignore = "needs slack-sdk"]
fn slacks_own_sdk_works_with_the_fake() {
    let (world, slack, dm) = (World::new(), Slack::start(), Place::Direct(OWNER));
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/slack_sdk_client.py");
    let _client = program(&world, "python3", &[script, &slack.url(), TOKEN, APP_TOKEN]);
    until("the socket", || slack.sockets_opened() == 1);
    slack.say(OWNER, &dm, "hello");
    slack.wait_to_show(&dm, "hello is message 1");
    slack.slash(OWNER, &slack.dm(OWNER), "a report");
    slack.choose(OWNER, &dm, "Upload");
    assert_eq!(wait_for("the file", || slack.files(&dm).pop()), ("report.txt".into(), b"figures".into()));
    slack.wait_for_acks();

    slack.disconnect("refresh_requested");
    until("the next socket", || slack.sockets_opened() == 2);
    slack.say(OWNER, &dm, "again");
    slack.wait_to_show(&dm, "again is message 5");
    slack.wait_for_acks();
}

/// Stands between Baton and the emulator, which has no Socket Mode.
struct Relay {
    emulator: String,
    fake: String,
    loses_next_post: AtomicBool,
    /// The methods that the emulator has answered, each with its error if there was one.
    answered: Mutex<BTreeSet<String>>,
}

fn http() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

async fn relay(
    State(relay): State<Arc<Relay>>,
    verb: Method,
    uri: Uri,
    mut headers: HeaderMap,
    body: Bytes,
) -> Response {
    let method = uri.path().strip_prefix("/api/");
    let url = match method {
        Some("apps.connections.open") => format!("{}/apps.connections.open", relay.fake),
        // The emulator lacks it. This one has the same arguments, and lists other channels too.
        Some("users.conversations") => format!("{}/api/conversations.list", relay.emulator),
        _ => format!("{}{uri}", relay.emulator),
    };
    headers.remove("host");
    let response = http().request(verb, &url).headers(headers).body(body).send().await.unwrap();
    let (status, body) = (response.status(), response.bytes().await.unwrap());
    if let Some(method) = method.filter(|method| url == format!("{}/api/{method}", relay.emulator)) {
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let outcome = if answer["ok"] == true { method.into() } else { format!("{method}: {answer}") };
        relay.answered.lock().unwrap().insert(outcome);
        if method == "chat.postMessage" && relay.loses_next_post.swap(false, Ordering::SeqCst) {
            return StatusCode::BAD_GATEWAY.into_response();
        }
    }
    (status, body).into_response()
}

/// A person in the emulator's workspace.
struct Person<'a> {
    emulator: &'a str,
    slack: &'a Slack,
}

impl Person<'_> {
    fn try_call(&self, token: &str, method: &str, arguments: Value) -> Option<Value> {
        let request =
            http().post(format!("{}/api/{method}", self.emulator)).bearer_auth(token).json(&arguments);
        let answer: Value = RUNTIME.block_on(async { request.send().await?.json().await }).ok()?;
        assert_eq!(answer["ok"], true, "{method}: {answer}");
        Some(answer)
    }

    fn call(&self, method: &str, arguments: Value) -> Value {
        self.try_call(PERSON_TOKEN, method, arguments).unwrap()
    }

    fn announce(&self, channel: &Value, mut message: Value) -> Value {
        message["channel"] = channel.clone();
        self.slack.ack_of(&self.slack.send_event(message.clone()));
        message
    }

    fn write(&self, channel: &Value, thread: &Value, text: &str) -> Value {
        let posted =
            self.call("chat.postMessage", json!({ "channel": channel, "thread_ts": thread, "text": text }));
        self.announce(channel, posted["message"].clone())
    }

    fn history(&self, channel: &Value) -> Vec<Value> {
        self.call("conversations.history", json!({ "channel": channel }))["messages"]
            .as_array()
            .unwrap()
            .clone()
    }

    #[track_caller]
    fn wait_to_read(&self, channel: &Value, text: &str) -> Value {
        wait_for(text, || {
            self.history(channel).into_iter().find(|message| message.to_string().contains(text))
        })
    }
}

#[test]
#[ignore = "needs emulate"]
fn the_emulator_takes_batons_calls_with_the_manifests_scopes() {
    let world = World::new();
    let slack = world.add_slack();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let (emulator, (loses_next_post, answered)) = (format!("http://127.0.0.1:{port}"), Default::default());
    let state = Arc::new(Relay { emulator: emulator.clone(), fake: slack.url(), loses_next_post, answered });
    let server = Server::start(axum::Router::new().fallback(relay).with_state(state.clone()));
    let seed = json!({ "slack": {
        "strict_scopes": true,
        "users": [{ "name": "baton" }, { "name": "kim" }],
        "channels": [{ "name": "ops" }],
        "tokens": [
            { "token": TOKEN, "type": "bot", "user": "baton", "scopes": manifest("/oauth_config/scopes/bot") },
            { "token": PERSON_TOKEN, "type": "user", "user": "kim" },
        ],
    }});
    std::fs::write(world.root.join("seed.json"), seed.to_string()).unwrap();
    let arguments =
        ["start", "--service", "slack", "--seed", "seed.json", "--port", &port, "--base-url", &server.url];
    let _emulator = program(&world, "emulate", &arguments);

    let kim = Person { emulator: &emulator, slack: &slack };
    let account =
        |token| wait_for("the emulator", || kim.try_call(token, "auth.test", json!({})))["user_id"].take();
    let (bot, owner, top) = (account(TOKEN), account(PERSON_TOKEN), &Value::Null);
    let dm = &kim.call("conversations.open", json!({ "users": bot }))["channel"]["id"];
    world.configure(&format!(
        "slack.api_url = '{}/api'\nusers.owner.slack = {owner}\ntools.approval = 'ask'",
        server.url
    ));
    let gateway = world.gateway();

    // A reply whose response is lost.
    state.loses_next_post.store(true, Ordering::SeqCst);
    kim.write(dm, top, "!title garden");
    until("the lost response", || !state.loses_next_post.load(Ordering::SeqCst));
    world.settle();
    assert_eq!(kim.history(dm).iter().filter(|message| message["user"] == bot).count(), 1);

    // Progress, a reaction, and a question whose buttons go.
    let gate = Gate::new();
    world.provider.script([Reply::say("thinking").then(&gate, " done"), shell("true")]);
    kim.write(dm, top, "ask1");
    kim.wait_to_read(dm, "thinking");
    kim.write(dm, top, "ask2");
    kim.wait_to_read(dm, "eyes");
    gate.open();
    kim.wait_to_read(dm, "For this session");
    kim.write(dm, top, "!approve");
    kim.wait_to_read(dm, "got2");
    until("the buttons to go", || kim.history(dm).iter().all(|message| message["blocks"][1].is_null()));
    world.settle();

    // A file goes out, and comes back by its id.
    world.put("report.txt", "figures");
    world.provider.script([Reply::call("send_file", json!({ "path": "report.txt" }))]);
    kim.write(dm, top, "ask3");
    kim.wait_to_read(dm, "got3");
    let files = json!([{ "id": kim.wait_to_read(dm, "url_private")["files"][0]["id"] }]);
    let mut message =
        kim.call("chat.postMessage", json!({ "channel": dm, "text": "ask4" }))["message"].take();
    message["files"] = files;
    kim.announce(dm, message);
    kim.wait_to_read(dm, "got4");
    assert_has(&world.provider.last().last_text(), "figures");
    world.settle();

    // A thread in a channel is begun while the gateway is down.
    gateway.crash();
    let channels = kim.call("conversations.list", json!({}))["channels"].take();
    let ops = &channels.as_array().unwrap().iter().find(|channel| channel["name"] == "ops").unwrap()["id"];
    let first =
        kim.call("chat.postMessage", json!({ "channel": ops, "text": "the deploy fails" }))["ts"].take();
    let text = format!("<@{}> ask5", bot.as_str().unwrap());
    kim.call("chat.postMessage", json!({ "channel": ops, "thread_ts": first, "text": text }));
    let _gateway = world.gateway();
    let thread = json!({ "channel": ops, "ts": first });
    until("the answer", || kim.call("conversations.replies", thread.clone()).to_string().contains("got5"));
    assert_has(&world.provider.last().text(), "kim: the deploy fails");

    // After a restart, the direct chat is found by its account.
    world.run(&["cron", "add", "one", "--schedule", "in 1s", "--prompt", "ask6", "--deliver", "slack"]).ok();
    kim.wait_to_read(dm, "got6");
    let expected = "auth.test chat.delete chat.postMessage chat.update conversations.history conversations.open \
        conversations.replies files.completeUploadExternal files.getUploadURLExternal files.info reactions.add users.info";
    assert_eq!(Vec::from_iter(state.answered.lock().unwrap().clone()).join(" "), expected);
}
