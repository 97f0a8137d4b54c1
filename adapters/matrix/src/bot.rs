//! The signed-in bot, and what it keeps across restarts.

use std::sync::Arc;

use baton_api::{Host, NotStored};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, Notify};

use crate::account;
use crate::api::{Api, Failure};

pub struct Bot {
    pub api: Api,
    pub host: Arc<dyn Host>,
    /// Its account.
    pub me: String,
    pub mention_only: bool,
    /// Held while a direct room is searched for or created, so that nobody gets two.
    pub opening_room: Mutex<()>,
    pub new_chore: Notify,
}

impl Bot {
    pub async fn identify(api: &Api, host: &Arc<dyn Host>, mention_only: bool) -> Result<Bot, Failure> {
        Ok(Bot {
            api: api.clone(),
            host: host.clone(),
            me: account::whoami(api).await?,
            mention_only,
            opening_room: Mutex::default(),
            new_chore: Notify::new(),
        })
    }

    pub fn serves(&self, account: &str) -> bool {
        self.host.accounts().iter().any(|served| served.0 == account)
    }

    /// The account names its server too, so another bot or server starts clean.
    fn key(&self, key: &str) -> String {
        format!("{}/{key}", self.me)
    }

    /// The values under `prefix`, each with the rest of its key.
    pub fn recall_all<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<(String, T)>, NotStored> {
        let prefix = self.key(prefix);
        let read = |(key, value): (String, String)| {
            Some((key.strip_prefix(&prefix)?.to_owned(), serde_json::from_str(&value).ok()?))
        };
        Ok(self.host.recall(&prefix)?.into_iter().filter_map(read).collect())
    }

    pub fn recall<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, NotStored> {
        Ok(self.recall_all(key)?.into_iter().find(|(rest, _)| rest.is_empty()).map(|(_, value)| value))
    }

    pub async fn save(&self, key: &str, value: &impl Serialize) -> Result<(), NotStored> {
        self.host.save(&self.key(key), serde_json::to_string(value).ok()).await
    }

    pub async fn forget(&self, key: &str) -> Result<(), NotStored> {
        self.host.save(&self.key(key), None).await
    }
}
