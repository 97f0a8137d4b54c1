//! What an adapter keeps across restarts.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::http::backoff;
use crate::{Health, Host, NotStored};

/// The host's values under one prefix, as JSON. A value that cannot be read counts as missing.
pub struct Store {
    host: Arc<dyn Host>,
    prefix: String,
}

impl Store {
    pub fn new(host: Arc<dyn Host>, prefix: String) -> Store {
        Store { host, prefix }
    }

    pub fn recall<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, NotStored> {
        Ok(self.recall_all(key)?.remove(""))
    }

    /// The values whose keys start with `prefix`, each by the rest of its key.
    pub fn recall_all<T: DeserializeOwned>(&self, prefix: &str) -> Result<BTreeMap<String, T>, NotStored> {
        let prefix = self.key(prefix);
        let read = |(key, value): (String, String)| {
            Some((key.strip_prefix(&prefix)?.to_owned(), serde_json::from_str(&value).ok()?))
        };
        Ok(self.host.recall(&prefix)?.into_iter().filter_map(read).collect())
    }

    pub async fn save(&self, key: &str, value: &impl Serialize) -> Result<(), NotStored> {
        self.host.save(&self.key(key), serde_json::to_string(value).ok()).await
    }

    pub async fn forget(&self, key: &str) -> Result<(), NotStored> {
        self.host.save(&self.key(key), None).await
    }

    /// As the host knows it.
    pub fn key(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }
}

/// Repeats `attempt` while the database is locked or full, at least every two seconds.
pub async fn until_stored<T, F>(host: &dyn Host, attempt: impl Fn() -> F) -> T
where
    F: Future<Output = Result<T, NotStored>>,
{
    let mut failures = 0;
    loop {
        let trouble = match attempt().await {
            Ok(value) => return value,
            Err(error) => format!("messages wait until they can be stored: {error}"),
        };
        if failures == 0 {
            tracing::warn!("{trouble}");
        }
        host.report(Health::Trouble(trouble));
        tokio::time::sleep(backoff(failures)).await;
        failures = (failures + 1).min(3);
    }
}
