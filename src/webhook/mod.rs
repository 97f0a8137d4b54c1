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

use anyhow::{Context, Result};
use axum::http::HeaderMap;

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
    name: &str,
    headers: HeaderMap,
    body: Vec<u8>,
) -> Answer {
    let Some(name) = config.webhook_named(name).map(|hook| hook.name.clone()) else {
        return Answer::NoSuchWebhook;
    };
    let verified = {
        let (config, name) = (config.clone(), name.clone());
        tokio::task::spawn_blocking(move || open(&config, &name, &headers, &body)).await
    };
    let incoming = match verified.unwrap_or(Err(Answer::NotStored)) {
        Ok(incoming) => incoming,
        Err(answer) => {
            log_rejection(&name, &answer);
            return answer;
        }
    };
    let event = incoming.delivery.event.clone();
    let answer = admit(store, config, name.clone(), incoming).await.unwrap_or_else(|error| {
        tracing::error!(webhook = %name, "cannot store a delivery: {error:#}");
        Answer::NotStored
    });
    tracing::info!(webhook = %name, ?event, status = answer.status().as_u16(), "a delivery came: {answer}");
    answer
}

/// Nothing of the body is parsed before its signature holds.
fn open(config: &Config, name: &str, headers: &HeaderMap, body: &[u8]) -> Result<Incoming, Answer> {
    let hook = config.webhook_named(name).ok_or(Answer::NoSuchWebhook)?;
    let key = key_of(config, hook).ok_or(Answer::NoSecret)?;
    let id = key.verify(headers, body, Time::now()).map_err(Answer::Unverified)?;
    payload::read(hook.kind, id, headers, body).map_err(Answer::Malformed)
}

fn key_of(config: &Config, hook: &WebhookSettings) -> Option<Key> {
    Key::new(hook.kind, &config.webhook_secret(hook)?).ok()
}

async fn admit(store: &Store, config: Arc<Config>, name: String, incoming: Incoming) -> Result<Answer> {
    let admit = store.write(move |db| {
        let hook = config.webhook_named(&name).context("The webhook is gone")?;
        admit::admit(db, &config, hook, &incoming)
    });
    admit.await
}

fn log_rejection(name: &str, answer: &Answer) {
    static LOGGED: Mutex<BTreeMap<String, Instant>> = Mutex::new(BTreeMap::new());
    let mut logged = lock(&LOGGED);
    if logged.get(name).is_none_or(|at| at.elapsed() >= LOG_REJECTION_EVERY) {
        logged.insert(name.into(), Instant::now());
        tracing::warn!(webhook = %name, status = answer.status().as_u16(), "a request was rejected: {answer}");
    }
}
