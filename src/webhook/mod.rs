//! Signed webhooks: verifying a delivery and storing it. From there it is a run of a job.

mod admit;
mod answer;
mod check;
mod excerpt;
mod payload;
mod signature;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::{HeaderMap, StatusCode};

pub use answer::Answer;
pub use check::{check, warnings};

use crate::config::{Config, WebhookSettings};
use crate::domain::Time;
use crate::store::Store;
use crate::sync::lock;
use payload::Incoming;
use signature::Key;

pub const MAX_BODY_BYTES: usize = 2 << 20;

/// Anyone can send a bad request, so a webhook's are logged no more often than this.
const LOG_REJECTION_EVERY: Duration = Duration::from_mins(1);

/// An answer of 2xx means that the delivery is on the disk, or is not to be run.
pub async fn receive(
    store: &Store,
    config: Arc<Config>,
    hook: WebhookSettings,
    headers: HeaderMap,
    body: Vec<u8>,
) -> Answer {
    let name = hook.name.clone();
    let verified = {
        let (config, hook) = (config.clone(), hook.clone());
        tokio::task::spawn_blocking(move || open(&config, &hook, &headers, &body)).await
    };
    let incoming = match verified.unwrap_or(Err(Answer::NotStored)) {
        Ok(incoming) => incoming,
        Err(answer) => {
            log_rejection(&name, answer.status(), &answer.to_string());
            return answer;
        }
    };
    let event = incoming.delivery.event.clone();
    let answer =
        store.write(move |db| admit::admit(db, &config, &hook, &incoming)).await.unwrap_or_else(|error| {
            tracing::error!(webhook = %name, "cannot store a delivery: {error:#}");
            Answer::NotStored
        });
    tracing::info!(webhook = %name, ?event, status = answer.status().as_u16(), "a delivery came: {answer}");
    answer
}

/// Nothing of the body is parsed before its signature holds.
fn open(
    config: &Config,
    hook: &WebhookSettings,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<Incoming, Answer> {
    let key = key_of(config, hook).ok_or(Answer::NoSecret)?;
    let id = key.verify(headers, body, Time::now()).map_err(Answer::Unverified)?;
    payload::read(hook.kind, id, headers, body).map_err(Answer::Malformed)
}

fn key_of(config: &Config, hook: &WebhookSettings) -> Option<Key> {
    Key::new(hook.kind, &config.webhook_secret(hook)?).ok()
}

pub fn log_rejection(name: &str, status: StatusCode, why: &str) {
    static LOGGED: Mutex<BTreeMap<String, Instant>> = Mutex::new(BTreeMap::new());
    let mut logged = lock(&LOGGED);
    if logged.get(name).is_none_or(|at| at.elapsed() >= LOG_REJECTION_EVERY) {
        logged.insert(name.into(), Instant::now());
        tracing::warn!(webhook = %name, status = status.as_u16(), "a request was rejected: {why}");
    }
}
