//! Signed webhooks: what is accepted, how it runs, and what a stranger's text can reach.

mod outside;
mod reach;
mod receiving;
mod runs;
mod settings;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::hmac;
use serde_json::Value;

use crate::support::api::{Answer, Api};
use crate::support::until;
use crate::support::world::World;

const KEY: &str = "plover-plover-plover-plover";

/// The sender of the webhook `hook`.
struct Sender {
    api: Api,
    key: &'static str,
}

fn standard_secret(key: &str) -> String {
    format!("whsec_{}", STANDARD.encode(key))
}

/// Makes `hook` the only webhook. `more` is further lines of its table.
fn set_hook(world: &World, kind: &str, more: &str) {
    let secret = if kind == "github" { KEY.into() } else { standard_secret(KEY) };
    world.configure(&format!(
        "[[webhook]]\nname = 'hook'\nkind = '{kind}'\nsecret = '{secret}'\nprompt = 'Look at this.'\n{more}"
    ));
}

fn add_hook(world: &World, kind: &str, more: &str) -> Sender {
    // Else replies would wait in the outbox for a platform that is not set up.
    if !std::fs::read_to_string(world.config_path()).unwrap().contains("[telegram]") {
        world.unset("users");
    }
    let api = world.add_api().with_token(None);
    set_hook(world, kind, more);
    Sender { api, key: KEY }
}

impl Sender {
    fn with_key(&self, key: &'static str) -> Sender {
        Sender { api: self.api.clone(), key }
    }

    fn sign(&self, text: &str) -> hmac::Tag {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, self.key.as_bytes()), text.as_bytes())
    }

    /// As a reverse proxy passes it on.
    fn post(&self, headers: &[(&str, &str)], body: &str) -> Answer {
        let proxied = [("Host", "hooks.example.org"), ("X-Forwarded-Proto", "https")];
        self.api.request("POST", "/hooks/hook", &[&proxied, headers].concat(), body.as_bytes())
    }

    fn standard_at(&self, seconds: i64, id: &str, body: &str) -> Answer {
        let signature = format!("v1,{}", STANDARD.encode(self.sign(&format!("{id}.{seconds}.{body}"))));
        let time = seconds.to_string();
        self.post(
            &[("webhook-id", id), ("webhook-timestamp", &time), ("webhook-signature", &signature)],
            body,
        )
    }

    fn standard(&self, id: &str, body: &str) -> Answer {
        self.standard_at(chrono::Utc::now().timestamp(), id, body)
    }

    /// A Standard delivery, which the fake provider answers with `gotN`.
    fn ask(&self, number: u32) -> Answer {
        self.standard(&format!("m{number}"), &format!(r#"{{"type": "disk.full", "text": "ask{number}"}}"#))
    }

    fn github(&self, id: &str, event: &str, body: &str) -> Answer {
        let hex: String = self.sign(body).as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        let signature = format!("sha256={hex}");
        self.post(
            &[("X-GitHub-Delivery", id), ("X-GitHub-Event", event), ("X-Hub-Signature-256", &signature)],
            body,
        )
    }
}

#[track_caller]
fn history(world: &World) -> String {
    world.run(&["cron", "history", "hook"]).ok()
}

/// Waits until every accepted delivery has run, and its reply has been sent.
#[track_caller]
fn drain(world: &World) {
    let open = "SELECT count(*) FROM job_runs WHERE state IN ('waiting', 'running')";
    until("the deliveries to run", || world.number(open) == 0);
    world.settle();
}

/// The N of the `askN` in each request to the model.
fn asked(world: &World) -> Vec<u32> {
    world.provider.requests().iter().flat_map(|request| request.asked()).collect()
}

/// The JSON that a prompt holds.
#[track_caller]
fn payload_in(prompt: &str) -> Value {
    serde_json::from_str(prompt.lines().find(|line| line.starts_with('{')).unwrap()).unwrap()
}
