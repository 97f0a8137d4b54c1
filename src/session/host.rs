//! The core as an adapter sees it.

use anyhow::Result;
use async_trait::async_trait;
use baton_api::{Choice, Health, Host, Input, NotStored, Origin, Platform};

use super::{App, access, commands, intake};
use crate::domain::{Address, OWNER};
use crate::store::{self, Db};

pub struct PlatformHost {
    pub app: App,
    pub platform: Platform,
}

impl PlatformHost {
    fn key(&self, key: &str) -> String {
        format!("adapter/{}/{key}", self.platform.key())
    }
}

fn not_stored(error: anyhow::Error) -> NotStored {
    let fix = if store::is_damage(&error) { &format!(". {}", store::DAMAGE_FIX) } else { "" };
    NotStored(format!("state.db: {error:#}{fix}"))
}

#[async_trait]
impl Host for PlatformHost {
    async fn accept(&self, inputs: Vec<Input>) -> Result<(), NotStored> {
        let app = self.app.clone();
        let accept = move |db: &Db| {
            let mut answers = Vec::new();
            for input in inputs {
                app.couriers.learn(&input.origin);
                match db.atomically(|db| intake::from_chat(&app, db, input)) {
                    Ok(answer) => answers.extend(answer),
                    Err(error) if store::is_transient(&error) || store::is_damage(&error) => {
                        return Err(error);
                    }
                    // It would fail again for ever, and hold up everyone else's messages.
                    Err(error) => tracing::error!("an input could not be taken: {error:#}"),
                }
            }
            Ok(answers)
        };
        for answer in self.app.store.write(accept).await.map_err(not_stored)? {
            if let Some(session) = answer.kill_jobs_of {
                let app = self.app.clone();
                tokio::spawn(async move { commands::kill_jobs(&app, &session).await });
            }
        }
        Ok(())
    }

    fn admits(&self, origin: &Origin) -> bool {
        self.app
            .store
            .read(|db| access::person_at(db, &self.app.config(), origin))
            .is_ok_and(|person| person.is_some())
    }

    fn accounts(&self) -> Vec<i64> {
        let config = self.app.config();
        let (owner, members): (Vec<_>, Vec<_>) = config.users.iter().partition(|(name, _)| *name == OWNER);
        owner.into_iter().chain(members).filter_map(|(_, accounts)| accounts.on(self.platform)).collect()
    }

    fn complete(&self, origin: &Origin, command: &str, typed: &str) -> Vec<Choice> {
        let (config, chat) = (self.app.config(), Address::of(origin));
        let choices = self.app.store.read(|db| match access::person_at(db, &config, origin)? {
            Some(person) => commands::complete(
                db,
                &config,
                &person,
                Some(&chat).filter(|chat| !chat.direct),
                command,
                typed,
            ),
            None => Ok(Vec::new()),
        });
        choices.unwrap_or_default()
    }

    async fn migrate(&self, from: i64, to: i64) -> Result<(), NotStored> {
        let [from, to] = [from, to].map(|id| Address::group(self.platform, id));
        self.app.store.write(move |db| db.redirect(&from, &to)).await.map_err(not_stored)
    }

    fn recall(&self, prefix: &str) -> Result<Vec<(String, String)>, NotStored> {
        let facts = self.app.store.read(|db| db.facts_under(&self.key(prefix))).map_err(not_stored)?;
        let own_part = self.key("").len();
        Ok(facts.into_iter().map(|(key, value)| (key[own_part..].to_owned(), value)).collect())
    }

    async fn save(&self, key: &str, value: Option<String>) -> Result<(), NotStored> {
        let key = self.key(key);
        self.app.store.write(move |db| db.set_fact(&key, value.as_deref())).await.map_err(not_stored)
    }

    fn report(&self, health: Health) {
        super::platforms::report(&self.app, self.platform, health);
    }
}
