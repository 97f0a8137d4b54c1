//! The core as an adapter sees it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::Result;
use async_trait::async_trait;
use baton_api::{Chat, Choice, Health, Host, Id, Input, NotStored, Origin};

use super::Gateway;
use super::intake::{self, Intake};
use crate::commands::{self, Caller};
use crate::domain::{Address, OWNER, Person, Platform};
use crate::session::access;
use crate::store::{self, Db, StopKind};

pub struct PlatformHost {
    pub gateway: Arc<Gateway>,
    pub platform: Platform,
}

impl PlatformHost {
    fn key(&self, key: &str) -> String {
        format!("adapter/{}/{key}", self.platform.key())
    }

    fn person_at(&self, db: &Db, origin: &Origin) -> Result<Option<Person>> {
        access::person_at(db, &self.gateway.settings.current(), self.platform, origin)
    }

    async fn write<T: Send + 'static>(
        &self,
        write: impl FnOnce(&Db) -> Result<T> + Send + 'static,
    ) -> Result<T, NotStored> {
        let written = self.gateway.store.write(write).await;
        self.gateway.cannot_store.store(written.is_err(), Ordering::Relaxed);
        written.map_err(not_stored)
    }

    fn stop_without_writing(&self, input: &Input) {
        let found = |db: &Db| {
            let session = db.chat(&Address::of(self.platform, &input.origin))?.session;
            Ok(self.person_at(db, &input.origin)?.zip(session))
        };
        let store = self.gateway.store.clone();
        if let Ok(Some((person, session))) = store.read(found) {
            let source = intake::source_of(self.platform, &input.origin, &input.id, &person);
            let caller = Caller::new(&self.gateway.settings, person, source, session);
            tokio::spawn(async move {
                commands::stop_without_writing(&store, &caller, StopKind::Stop, None).await
            });
        }
    }
}

fn is_stop(input: &Input) -> bool {
    !input.overheard && input.edited_at.is_none() && commands::is_stop(&input.text)
}

fn not_stored(error: anyhow::Error) -> NotStored {
    NotStored(format!("state.db: {}", store::explain(&error).replace("\n\n", ". ")))
}

#[async_trait]
impl Host for PlatformHost {
    async fn accept(&self, inputs: Vec<Input>) -> Result<(), NotStored> {
        let stops: Vec<_> = inputs.iter().filter(|input| is_stop(input)).cloned().collect();
        let (gateway, platform) = (self.gateway.clone(), self.platform);
        let accept = move |db: &Db| {
            let mut intake = Intake::new(db, &gateway.settings, &gateway.rates);
            for input in inputs {
                gateway.delivery.learn(platform, &input.origin);
                intake.isolated(|intake| intake.take(platform, &input))?;
            }
            Ok(intake.follow_ups)
        };
        let accepted = self.write(accept).await;
        self.gateway.input_came.notify_one();
        for follow_up in
            accepted.inspect_err(|_| stops.iter().for_each(|stop| self.stop_without_writing(stop)))?
        {
            tokio::spawn(follow_up.run(self.gateway.store.clone()));
        }
        Ok(())
    }

    fn arrived(&self, input: &Input) {
        if self.gateway.cannot_store.load(Ordering::Relaxed) && is_stop(input) {
            self.stop_without_writing(input);
        }
    }

    fn admits(&self, origin: &Origin) -> bool {
        self.gateway.store.read(|db| self.person_at(db, origin)).is_ok_and(|person| person.is_some())
    }

    fn listens(&self, chat: &Chat) -> bool {
        let chat = Address { topic: chat.topic.clone(), ..Address::group(self.platform, &chat.id) };
        self.gateway.store.read(|db| db.chat(&chat)).is_ok_and(|state| state.listens)
    }

    fn accounts(&self) -> Vec<Id> {
        let config = self.gateway.settings.current();
        let (owner, members): (Vec<_>, Vec<_>) = config.users.iter().partition(|(name, _)| *name == OWNER);
        owner
            .into_iter()
            .chain(members)
            .filter_map(|(_, accounts)| accounts.on(self.platform).cloned())
            .collect()
    }

    fn is_pairing(&self) -> bool {
        self.gateway.store.read(|db| db.has_pair_code()).unwrap_or(false)
    }

    fn complete(&self, origin: &Origin, command: &str, typed: &str) -> Vec<Choice> {
        let (config, chat) = (self.gateway.settings.current(), Address::of(self.platform, origin));
        let group = (!chat.direct).then_some(&chat);
        let choices = self.gateway.store.read(|db| match self.person_at(db, origin)? {
            Some(person) => commands::complete(db, &config, &person, group, command, typed),
            None => Ok(Vec::new()),
        });
        choices.unwrap_or_default()
    }

    async fn migrate(&self, from: Id, to: Id) -> Result<(), NotStored> {
        let [from, to] = [from, to].map(|id| Address::group(self.platform, &id));
        self.write(move |db| db.redirect(&from, &to)).await
    }

    fn recall(&self, prefix: &str) -> Result<Vec<(String, String)>, NotStored> {
        let facts = self.gateway.store.read(|db| db.facts_under(&self.key(prefix))).map_err(not_stored)?;
        let own_part = self.key("").len();
        Ok(facts.into_iter().map(|(key, value)| (key[own_part..].to_owned(), value)).collect())
    }

    async fn save(&self, key: &str, value: Option<String>) -> Result<(), NotStored> {
        let key = self.key(key);
        self.write(move |db| db.set_fact(&key, value.as_deref())).await
    }

    fn report(&self, health: Health) {
        self.gateway.report(self.platform, health);
    }
}
