//! The signed-in bot.

use std::sync::Arc;

use baton_api::{Host, Store};
use tokio::sync::{Mutex, Notify};

use crate::account;
use crate::api::{Api, Failure};

pub struct Bot {
    pub api: Api,
    pub host: Arc<dyn Host>,
    pub store: Store,
    /// Its account.
    pub me: String,
    pub mention_only: bool,
    /// Held while a direct room is searched for or created, so that nobody gets two.
    pub opening_room: Mutex<()>,
    pub new_chore: Notify,
}

impl Bot {
    pub async fn identify(api: &Api, host: &Arc<dyn Host>, mention_only: bool) -> Result<Bot, Failure> {
        let me = account::whoami(api).await?;
        Ok(Bot {
            api: api.clone(),
            host: host.clone(),
            // The account names its server too, so another bot or server starts clean.
            store: Store::new(host.clone(), format!("{me}/")),
            me,
            mention_only,
            opening_room: Mutex::default(),
            new_chore: Notify::new(),
        })
    }

    pub fn serves(&self, account: &str) -> bool {
        self.host.accounts().iter().any(|served| served.0 == account)
    }
}
