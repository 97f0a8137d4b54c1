//! What is kept across restarts, under the bot's account.

use std::collections::BTreeMap;
use std::sync::Arc;

use baton_api::http::backoff;
use baton_api::{Health, Host, NotStored};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::identity::Identity;
use crate::ts::Ts;

/// When the bot's chats were last listed. A chat that is found later is read from then on.
pub const LISTED: &str = "listed";
/// Before a channel's id, for its [`Channel`].
pub const CHANNEL: &str = "channel/";
/// Before an action's id, for one that is acknowledged and still waits for its turn.
pub const ACTION: &str = "action/";
const MAX_THREADS: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Channel {
    /// Every message up to this one has been handled, in the channel and in its threads.
    pub cursor: Ts,
    /// The threads that the bot takes part in, by their first message.
    pub threads: BTreeMap<Ts, Joined>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Joined {
    pub since: Ts,
    pub active: Ts,
}

impl Channel {
    pub fn join(&mut self, thread: Ts, at: Ts) {
        let joined = self.threads.entry(thread).or_insert(Joined { since: at, active: at });
        joined.active = joined.active.max(at);
        if self.threads.len() > MAX_THREADS {
            let idlest =
                self.threads.iter().min_by_key(|(_, joined)| joined.active).map(|(thread, _)| *thread);
            self.threads.retain(|thread, _| Some(*thread) != idlest);
        }
    }

    pub fn had_joined(&self, thread: Ts, at: Ts) -> bool {
        self.threads.get(&thread).is_some_and(|joined| joined.since <= at)
    }
}

pub struct Store {
    host: Arc<dyn Host>,
    prefix: String,
}

impl Store {
    /// Forgets what another bot has left.
    pub async fn open(host: Arc<dyn Host>, me: &Identity) -> Store {
        let prefix = format!("{}/{}/", me.team, me.user);
        for (key, _) in host.recall("").unwrap_or_default() {
            if !key.starts_with(&prefix) {
                host.save(&key, None).await.ok();
            }
        }
        Store { host, prefix }
    }

    /// The values whose keys start with `kind`, each with the rest of its key.
    pub async fn recall<T: DeserializeOwned>(&self, kind: &str) -> BTreeMap<String, T> {
        let prefix = format!("{}{kind}", self.prefix);
        let saved = retrying(&*self.host, || async { self.host.recall(&prefix) }).await;
        let read = |(key, value): (String, String)| {
            Some((key.strip_prefix(&prefix)?.to_owned(), serde_json::from_str(&value).ok()?))
        };
        saved.into_iter().filter_map(read).collect()
    }

    pub async fn save(&self, kind: &str, id: &str, value: &impl Serialize) -> Result<(), NotStored> {
        self.host.save(&format!("{}{kind}{id}", self.prefix), serde_json::to_string(value).ok()).await
    }

    /// What cannot be deleted now is found again after a restart.
    pub async fn forget(&self, kind: &str, id: &str) {
        self.host.save(&format!("{}{kind}{id}", self.prefix), None).await.ok();
    }
}

pub async fn retrying<T, F: Future<Output = Result<T, NotStored>>>(
    host: &dyn Host,
    attempt: impl Fn() -> F,
) -> T {
    let mut failures = 0;
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(error) if failures == 0 => {
                tracing::warn!("Slack's messages wait until they can be stored: {error}");
                host.report(Health::Trouble(error.to_string()));
            }
            Err(error) => host.report(Health::Trouble(error.to_string())),
        }
        tokio::time::sleep(backoff(failures)).await;
        failures = (failures + 1).min(3);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_idlest_thread_is_forgotten_and_talk_from_before_joining_stays_talk() {
        let mut channel = Channel::default();
        (1..=200).for_each(|number| channel.join(Ts(number), Ts(1000 + number)));
        channel.join(Ts(1), Ts(2000));
        channel.join(Ts(201), Ts(2001));
        assert_eq!(
            [1, 2, 3, 201].map(|thread| channel.had_joined(Ts(thread), Ts(3000))),
            [true, false, true, true]
        );
        assert_eq!([1000, 1500].map(|at| channel.had_joined(Ts(1), Ts(at))), [false, true]);
    }
}
