//! A turn's web searches, which are paid for and explained as its other requests are.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use crate::budget::TurnMeter;
use crate::config::{Config, Settings};
use crate::log::TurnLog;
use crate::provider::Findings;
use crate::recovery::{Backend, Call, Patience, Recovery, Task};
use crate::session::audience::TurnAudience;
use crate::tools::Searcher;

pub struct TurnSearcher {
    pub log: Arc<TurnLog>,
    pub settings: Settings,
    pub recovery: Arc<Recovery>,
    pub meter: Arc<TurnMeter>,
}

#[async_trait]
impl Searcher for TurnSearcher {
    fn backends(&self, config: &Config) -> Result<Vec<Backend>> {
        let (session, person) = (&self.log.turn.session, &self.log.turn.request.person);
        let model = self.log.store.read(|db| db.model_for(&db.session(session)?, person))?;
        Ok(self.recovery.search_backends(config, model.as_deref(), person.is_owner()))
    }

    async fn search(&self, config: &Config, backend: &Backend, query: &str) -> Result<Findings> {
        let call = Call {
            config,
            task: Task::Chat,
            model: None,
            patience: Patience::GiveUp,
            for_owner: self.log.turn.request.person.is_owner(),
            audience: &TurnAudience { log: &self.log, settings: &self.settings },
            meter: &*self.meter,
            emit: &|_| {},
        };
        Ok(self.recovery.search(call, backend, query).await?)
    }
}
