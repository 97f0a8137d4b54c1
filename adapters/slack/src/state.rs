//! What is kept across restarts, under the bot's account.

use std::collections::BTreeMap;
use std::sync::Arc;

use baton_api::{Host, Store};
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

/// Forgets what another bot has left.
pub async fn open(host: Arc<dyn Host>, me: &Identity) -> Store {
    let prefix = format!("{}/{}/", me.team, me.user);
    for (key, _) in host.recall("").unwrap_or_default() {
        if !key.starts_with(&prefix) {
            host.save(&key, None).await.ok();
        }
    }
    Store::new(host, prefix)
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
