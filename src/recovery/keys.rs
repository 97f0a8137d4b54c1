//! Where a provider's keys come from, in the order that they are tried.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use secrecy::ExposeSecret;

use crate::config::{self, Config};
use crate::oauth::Secret;
use crate::oauth::chatgpt::{self, NoToken};
use crate::provider::{Endpoint, Trait};
use crate::{secrets, words};

const COMMAND_TIME: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct Key {
    secret: Secret,
    /// Stands for the key in the store, which never holds the key itself.
    pub fingerprint: String,
}

#[derive(Clone, Debug)]
pub struct Keys {
    /// Never empty: a provider without keys has one blank key.
    pub pool: Vec<Key>,
    pub may_change: bool,
    /// Why `api_key_command` or a sign-in gave no key that works.
    pub problem: Option<String>,
}

/// The last output of each `api_key_command`. Its lock lets many turns share one run.
#[derive(Default)]
pub struct Keyring {
    printed: DashMap<String, Arc<tokio::sync::Mutex<Option<Key>>>>,
}

impl Key {
    pub fn new(secret: &str) -> Key {
        secrets::remember(secret);
        Key::refreshable(secret)
    }

    /// One that a sign-in or a command replaces now and then, and that need not be masked for ever.
    fn refreshable(secret: &str) -> Key {
        let secret = secret.trim();
        let fingerprint = blake3::hash(secret.as_bytes()).to_hex()[..16].to_owned();
        Key { secret: secret.to_owned().into(), fingerprint }
    }

    pub fn expose(&self) -> &str {
        self.secret.expose()
    }
}

impl Keyring {
    /// Reads `.env` afresh. The command runs again only if its last key is the `refused` one, and a sign-in
    /// is refreshed then or near its expiry.
    pub async fn keys(&self, config: &Config, endpoint: &Endpoint, refused: Option<&Key>) -> Keys {
        if endpoint.is(Trait::Subscription) {
            return self.signed_in(config, refused).await;
        }
        let settings = config.providers.get(&endpoint.name);
        let command = settings.and_then(|settings| settings.api_key_command.as_deref());
        let mut keys = Keys { pool: Vec::new(), may_change: command.is_some(), problem: None };
        if let Some(command) = command {
            match self.key_from(command, refused).await {
                Ok(key) => keys.pool.push(key),
                Err(problem) => keys.problem = Some(problem),
            }
        }
        let written =
            settings.into_iter().flat_map(|settings| settings.api_key.iter().chain(&settings.api_keys));
        keys.pool.extend(written.map(|key| Key::new(key.expose_secret())));
        if let Some(variable) = &endpoint.key_variable {
            let file = config::read_env_file(&config.paths);
            let in_file = file.as_ref().unwrap_or(&config.env_file).get(variable);
            keys.may_change |= in_file.is_some();
            keys.pool.extend(std::env::var(variable).ok().map(|key| Key::new(&key)));
            keys.pool.extend(in_file.map(|key| Key::new(key.expose_secret())));
        }
        keys.pool.retain(|key| !key.expose().is_empty());
        if keys.pool.is_empty() {
            keys.pool.push(Key::new(""));
        }
        keys
    }

    async fn signed_in(&self, config: &Config, refused: Option<&Key>) -> Keys {
        let (token, problem) = match chatgpt::access_token(config, refused.map(Key::expose)).await {
            Ok(token) => (Some(token), None),
            // A blank key ends the call. With the stale one, an outage is waited out like any other, and the
            // 401 that follows leads to another refresh.
            Err(NoToken { problem, stale }) => (stale, Some(problem)),
        };
        let key = Key::refreshable(token.as_ref().map_or("", |token| token.expose()));
        Keys { pool: vec![key], may_change: true, problem }
    }

    async fn key_from(&self, command: &str, refused: Option<&Key>) -> Result<Key, String> {
        let slot = self.printed.entry(command.into()).or_default().clone();
        let mut last = slot.lock().await;
        last.take_if(|key| refused.is_some_and(|refused| refused.fingerprint == key.fingerprint));
        match &*last {
            Some(key) => Ok(key.clone()),
            None => {
                Ok(last.insert(run(command).await.map_err(|why| format!("api_key_command {why}."))?).clone())
            }
        }
    }
}

async fn run(command: &str) -> Result<Key, String> {
    let mut shell = tokio::process::Command::new("/bin/sh");
    crate::open_files::restore_limit(&mut shell);
    let running = shell.args(["-c", command]).stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(COMMAND_TIME, running).await;
    let output = output.map_err(|_| format!("took over {}", words::span(COMMAND_TIME)))?;
    let output = output.map_err(|error| format!("could not start: {error}"))?;
    if !output.status.success() {
        let said = secrets::mask(&String::from_utf8_lossy(&output.stderr));
        return Err(format!("failed ({}): {}", output.status, words::one_line(&said, 200)));
    }
    // Password managers print the secret first, and notes after it.
    let printed = String::from_utf8_lossy(&output.stdout);
    printed
        .lines()
        .find(|line| !line.trim().is_empty())
        .map(Key::refreshable)
        .ok_or_else(|| "printed nothing".into())
}
